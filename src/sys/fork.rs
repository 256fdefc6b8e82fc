//! Tells a child of `fork` from its parent.
//!
//! The child has none of our threads, may have inherited a held lock, and shares the parent's
//! timer descriptors. So it touches nothing of the parent's: everything shared remembers the
//! [`Process`] that made it, and the child starts afresh.

use std::{
    marker::PhantomData,
    ptr,
    sync::atomic::{
        AtomicPtr, AtomicU32,
        Ordering::{AcqRel, Acquire, Relaxed},
    },
};

static FORKS: AtomicU32 = AtomicU32::new(0);

#[derive(Clone, Copy)]
pub(crate) struct Process(u32);

impl Process {
    pub(crate) fn current() -> Self {
        #[cfg(unix)]
        count_forks();
        Self(FORKS.load(Relaxed))
    }

    #[inline(always)]
    pub(crate) fn is_current(self) -> bool {
        self.0 == FORKS.load(Relaxed)
    }
}

#[cfg(unix)]
fn count_forks() {
    use std::sync::atomic::{AtomicBool, Ordering::Release};

    extern "C" fn in_child() {
        FORKS.fetch_add(1, Relaxed);
    }

    // Not a `Once`, which a fork could leave held. Registering twice is harmless.
    static REGISTERED: AtomicBool = AtomicBool::new(false);
    if !REGISTERED.load(Acquire) {
        // SAFETY: the handler only adds to an atomic, which is safe straight after a fork.
        let failed = unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        REGISTERED.store(failed == 0, Release);
    }
}

/// A global that each process makes for itself on first use, and never frees.
pub(crate) struct PerProcess<T>(AtomicPtr<(Process, T)>, PhantomData<T>);

impl<T: Default + Send + Sync> PerProcess<T> {
    pub(crate) const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()), PhantomData)
    }

    pub(crate) fn get(&self) -> &T {
        loop {
            let old = self.0.load(Acquire);
            // SAFETY: the pointer is null, or a box that was published below and is never freed.
            match unsafe { old.as_ref() } {
                Some((process, value)) if process.is_current() => return value,
                _ => {}
            }
            let new = Box::into_raw(Box::new((Process::current(), T::default())));
            if self.0.compare_exchange(old, new, AcqRel, Acquire).is_err() {
                // SAFETY: the exchange failed, so no other thread has seen this box.
                drop(unsafe { Box::from_raw(new) });
            }
        }
    }
}
