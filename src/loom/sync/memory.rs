//! Shared memory, where loom's own types do not fit.

use crate::loom::world::unexplored;
use loom::sync::atomic::AtomicU8;
use std::{
    ops::Deref,
    sync::atomic::Ordering::{self, Acquire, Relaxed, Release},
};

/// Reads the latest value and writes nothing, by an exchange that cannot succeed.
fn latest(atomic: &AtomicU8, order: Ordering) -> u8 {
    let never = u8::MAX;
    let failed = atomic.compare_exchange(never, never, order, order);
    failed.expect_err("no flag holds that value")
}

/// A point where loom may switch threads. It tries both orders of any two that take the same step,
/// and the step itself orders no memory.
#[derive(Default)]
pub(crate) struct Step(AtomicU8);

impl Step {
    pub(crate) fn take(&self) {
        latest(&self.0, Relaxed);
    }
}

#[derive(Default)]
pub(crate) struct AtomicBool(AtomicU8);

impl AtomicBool {
    pub(crate) fn new(value: bool) -> Self {
        Self(AtomicU8::new(value.into()))
    }

    pub(crate) fn load(&self, order: Ordering) -> bool {
        self.0.load(order) == 1
    }

    pub(crate) fn swap(&self, value: bool, order: Ordering) -> bool {
        self.0.swap(value.into(), order) == 1
    }

    /// loom leaves a store unordered with another thread's earlier swap, so a lock could seem held
    /// for ever. Looking at the latest value, with no switch before the store, orders them.
    pub(crate) fn store(&self, value: bool, order: Ordering) {
        latest(&self.0, Relaxed);
        unexplored(|| self.0.store(value.into(), order));
    }
}

#[derive(Default)]
pub(crate) struct AtomicU64(loom::sync::atomic::AtomicU64);

impl AtomicU64 {
    pub(crate) fn new(value: u64) -> Self {
        Self(loom::sync::atomic::AtomicU64::new(value))
    }

    /// A swap, because loom can fail an assertion of its own on stores that it has left unordered.
    pub(crate) fn store(&self, value: u64, order: Ordering) {
        self.0.swap(value, order);
    }
}

impl Deref for AtomicU64 {
    type Target = loom::sync::atomic::AtomicU64;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

pub(crate) struct UnsafeCell<T>(loom::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(loom::cell::UnsafeCell::new(value))
    }

    /// Fails the model unless every earlier call happened before this one.
    pub(crate) fn get(&self) -> *mut T {
        self.0.with_mut(|value| value)
    }
}

pub(crate) struct OnceLock<T> {
    value: std::sync::OnceLock<T>,
    set: AtomicU8,
}

impl<T> OnceLock<T> {
    pub(crate) fn new() -> Self {
        Self {
            value: std::sync::OnceLock::new(),
            set: AtomicU8::new(0),
        }
    }

    /// Never stale, because an owner's destructor relies on `Arc` for that.
    pub(crate) fn get(&self) -> Option<&T> {
        latest(&self.set, Acquire);
        self.value.get()
    }

    pub(crate) fn get_or_init(&self, init: impl FnOnce() -> T) -> &T {
        let value = init();
        self.set.swap(1, Release);
        self.value.get_or_init(|| value)
    }
}
