//! Threads, atomics and locks.
//!
//! With `--cfg tickwheel_loom` they are loom's instead of std's, so that the models in `src/loom`
//! check the code that is shipped. A protocol that is modelled takes all of its parts from here.

#[cfg(not(tickwheel_loom))]
mod native;

#[cfg(tickwheel_loom)]
use crate::loom::sync as parts;
#[cfg(not(tickwheel_loom))]
use native as parts;

pub(crate) use parts::{
    ArrayQueue, AtomicBool, AtomicPtr, AtomicU64, Backoff, Condvar, MutexGuard, OnceLock,
    UnsafeCell, fence, leak, spin_loop, thread, thread_local,
};
pub(crate) use std::sync::atomic::Ordering;

use std::sync::PoisonError;

/// A mutex without poisoning: no user code runs under ours, so a panic leaves nothing half done.
#[derive(Default)]
pub(crate) struct Mutex<T>(parts::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(parts::Mutex::new(value))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        unpoison(self.0.lock())
    }
}

pub(crate) fn unpoison<T>(result: Result<T, PoisonError<T>>) -> T {
    result.unwrap_or_else(PoisonError::into_inner)
}
