//! The parts that loom can see. Each has as much of its namesake's interface as the crate uses.
//!
//! loom has no time, so everything that blocks, for a time or for another thread, does so in
//! [`world`]. `Arc` stays std's, since loom's has no `Weak`: its counts order nothing in a model.

mod locks;
mod memory;
mod queue;
pub(crate) mod thread;

pub(crate) use super::world::leak;
pub(crate) use locks::{Condvar, Mutex, MutexGuard};
pub(crate) use loom::{
    hint::spin_loop,
    sync::atomic::{AtomicPtr, fence},
};
pub(crate) use memory::{AtomicBool, AtomicU64, OnceLock, Step, UnsafeCell};
pub(crate) use queue::{ArrayQueue, Backoff};
pub(crate) use thread::local as thread_local;
