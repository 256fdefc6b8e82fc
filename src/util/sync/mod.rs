//! Threads, atomics and locks.
//!
//! With `--cfg tickwheel_loom` they are loom's instead of std's, so that the models in `src/loom`
//! check the code that is shipped. A protocol that is modelled takes all of its primitives from here.

#[cfg(not(tickwheel_loom))]
mod native;

#[cfg(tickwheel_loom)]
use crate::loom::sync as imp;
#[cfg(not(tickwheel_loom))]
use native as imp;

pub(crate) use imp::{
    ArrayQueue, AtomicBool, AtomicPtr, AtomicU64, Backoff, Condvar, MutexGuard, OnceLock,
    UnsafeCell, fence, leak, spin_loop, thread, thread_local,
};
pub(crate) use std::sync::atomic::Ordering;

/// For statics and statistics, which the models leave out. Some 32-bit targets have none in std.
pub(crate) mod unmodelled {
    #[cfg(not(target_has_atomic = "64"))]
    pub(crate) use portable_atomic::AtomicU64;
    #[cfg(target_has_atomic = "64")]
    pub(crate) use std::sync::atomic::AtomicU64;
}

use std::sync::PoisonError;

/// A mutex without poisoning: no user code runs under ours, so a panic leaves nothing half done.
#[derive(Default)]
pub(crate) struct Mutex<T>(imp::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(imp::Mutex::new(value))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        unpoison(self.0.lock())
    }
}

pub(crate) fn unpoison<T>(result: Result<T, PoisonError<T>>) -> T {
    result.unwrap_or_else(PoisonError::into_inner)
}
