//! A function in the shape of a waker.
//!
//! The waker owns a `Box`. The safe way, through `Wake`, needs an `Arc`, whose counts make arming and
//! cancelling a callback much slower (benchmark C1).

use std::task::{RawWakerVTable, Waker};

/// A waker that runs `callback`. It must be woken by value: cloning it, or waking it by reference,
/// panics.
#[inline]
pub(crate) fn callback_waker<F: FnOnce() + Send + 'static>(callback: F) -> Waker {
    let table = &const {
        RawWakerVTable::new(
            |_| unreachable!("a callback is never cloned"),
            // SAFETY: `data` is the box below. Waking consumes the only waker, without dropping it.
            |data| unsafe { unbox::<F>(data)() },
            |_| unreachable!("a callback is never woken by reference"),
            // SAFETY: `data` is the box below, and the only waker is being dropped.
            |data| drop(unsafe { unbox::<F>(data) }),
        )
    };
    let data = Box::into_raw(Box::new(callback));
    // SAFETY: the table frees the box exactly once. Any thread may do so, since `F` is `Send`, and a
    // shared reference to the waker gives no access to it.
    unsafe { Waker::new(data.cast_const().cast(), table) }
}

/// # Safety
///
/// `data` must come from a `Box<F>`, and must not be used again.
unsafe fn unbox<F>(data: *const ()) -> F {
    // SAFETY: the caller's promise.
    *unsafe { Box::from_raw(data.cast_mut().cast()) }
}
