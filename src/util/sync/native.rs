//! The primitives of an ordinary build, from std and crossbeam.

pub(crate) use super::unmodelled::AtomicU64;
pub(crate) use crossbeam_queue::ArrayQueue;
pub(crate) use crossbeam_utils::Backoff;
pub(crate) use std::{
    cell::UnsafeCell,
    hint::spin_loop,
    sync::{
        Condvar, Mutex, MutexGuard, OnceLock,
        atomic::{AtomicBool, AtomicPtr, fence},
    },
    thread, thread_local,
};

/// Keeps a value for the rest of the process.
pub(crate) fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}
