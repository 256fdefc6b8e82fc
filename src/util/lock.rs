//! A lock that is nearly always taken by the same thread.
//!
//! Taking it is one swap and releasing it one plain store, which is half the cost of
//! `std::sync::Mutex`, and arming and dropping a timer each take it. The price is that a release
//! wakes nobody, so a waiter spins, then yields, then sleeps and tries again. Sleeping is what
//! lets a preempted holder run, whatever the two threads' priorities.

use super::sync::{
    AtomicBool,
    Ordering::{Acquire, Relaxed, Release},
    UnsafeCell, spin_loop, thread,
    unmodelled::AtomicU64,
};
use std::{
    marker::PhantomData,
    ops::{Deref, DerefMut},
    time::Duration,
};

/// Spinning this often takes some microseconds, which is longer than a running thread holds the
/// lock. Under loom each try multiplies the states to explore, so there is only one.
const SPINS: u32 = if cfg!(tickwheel_loom) { 1 } else { 256 };
const YIELDS: u32 = 16;

pub(crate) struct Lock<T> {
    held: AtomicBool,
    /// Only the holder writes this.
    releases: AtomicU64,
    value: UnsafeCell<T>,
}

// SAFETY: `value` is reached only through a `Guard`, and `held` admits one of those at a time.
unsafe impl<T: Send> Sync for Lock<T> {}

// No user code runs under the lock, so a user's panic leaves nothing half done.
impl<T> std::panic::RefUnwindSafe for Lock<T> {}

impl<T> Lock<T> {
    pub(crate) fn new(value: T) -> Self {
        Self {
            held: AtomicBool::new(false),
            releases: AtomicU64::new(0),
            value: UnsafeCell::new(value),
        }
    }

    #[inline(always)]
    pub(crate) fn lock(&self) -> Guard<'_, T> {
        if self.held.swap(true, Acquire) {
            self.wait();
        }
        Guard {
            lock: self,
            access: PhantomData,
        }
    }

    /// How often the lock has been released. While that stays the same, what the last holder saw is
    /// still true, or a change to it has yet to finish.
    #[inline(always)]
    pub(crate) fn releases(&self) -> u64 {
        self.releases.load(Relaxed)
    }

    /// Spins for the lock, and gives up if its holder seems to have been preempted.
    pub(crate) fn lock_unless_stalled(&self) -> Option<Guard<'_, T>> {
        self.spin().then(|| Guard {
            lock: self,
            access: PhantomData,
        })
    }

    fn spin(&self) -> bool {
        (0..SPINS).any(|_| {
            let taken = !self.held.load(Relaxed) && !self.held.swap(true, Acquire);
            if !taken {
                spin_loop();
            }
            taken
        })
    }

    #[cold]
    fn wait(&self) {
        let mut rounds = 0u32;
        while !self.spin() {
            match rounds.checked_sub(YIELDS) {
                None => thread::yield_now(),
                Some(sleeps) => thread::sleep(Duration::from_micros(16 << sleeps.min(6))),
            }
            rounds = rounds.saturating_add(1);
        }
    }
}

pub(crate) struct Guard<'a, T> {
    lock: &'a Lock<T>,
    /// Makes the guard `Sync` only if `T` is.
    access: PhantomData<&'a mut T>,
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: a guard is made only after a swap found `held` false, so it is the only one.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as in `deref`, and the guard is borrowed mutably.
        unsafe { &mut *self.lock.value.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.lock.releases.store(self.lock.releases() + 1, Relaxed);
        self.lock.held.store(false, Release);
    }
}
