//! Small tools that know nothing of timers.

mod lock;
mod scope;
pub(crate) mod stack;
pub(crate) mod sync;

pub(crate) use lock::{Guard, Lock};
pub(crate) use scope::{Scope, Scopes};

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Mutex},
    task::{Wake, Waker},
};

/// A waker that runs `callback`. It must be woken by value, and never cloned.
#[inline]
pub(crate) fn callback_waker(callback: impl FnOnce() + Send + 'static) -> Waker {
    /// The mutex is never locked. It only makes the callback `Sync`.
    struct Callback<F>(Mutex<F>);

    impl<F: FnOnce()> Wake for Callback<F> {
        fn wake(self: Arc<Self>) {
            let Self(callback) = Arc::into_inner(self).expect("the waker has no clone");
            sync::unpoison(callback.into_inner())();
        }
    }

    Arc::new(Callback(Mutex::new(callback))).into()
}

/// Runs user code so that a panic, which the panic hook has reported by then, goes no further.
/// Returns whether there was one.
#[inline]
pub(crate) fn contain(user_code: impl FnOnce()) -> bool {
    let Err(payload) = catch_unwind(AssertUnwindSafe(user_code)) else {
        return false;
    };
    // The payload's destructor is user code too.
    let _ = catch_unwind(AssertUnwindSafe(|| drop(payload))).map_err(std::mem::forget);
    true
}
