//! The one door to threads and shared memory.

pub(crate) use crossbeam_queue::ArrayQueue;
pub(crate) use std::{
    sync::{
        Condvar, MutexGuard,
        atomic::{AtomicBool, AtomicU64, Ordering, fence},
    },
    thread, thread_local,
};

use std::sync::{PoisonError, TryLockError};

/// A mutex without poisoning: no user code runs under ours, so a panic leaves nothing half done.
#[derive(Default)]
pub(crate) struct Mutex<T>(std::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(std::sync::Mutex::new(value))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        unpoison(self.0.lock())
    }

    pub(crate) fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        match self.0.try_lock() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(error)) => Some(error.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }
}

pub(crate) fn unpoison<T>(result: Result<T, PoisonError<T>>) -> T {
    result.unwrap_or_else(PoisonError::into_inner)
}
