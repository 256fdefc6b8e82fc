//! The two kinds of timer that a driver runs: wakers and callbacks. They share all the machinery,
//! but each kind has its own wheels and its own thread, so a slow callback delays no sleep.

use super::{Driver, engine::Engine, lease::Lease, shard::Pool};
use crate::{
    sys::{self, PerProcess},
    util::sync::thread_local,
};
use std::{io, sync::Arc, task::Waker};

pub(crate) type Callback = Box<dyn FnOnce() + Send>;

pub(crate) trait Job: Send + Sized + 'static {
    /// Callbacks are claimed one at a time and in order across all wheels. Wakers are taken in
    /// batches, wheel by wheel.
    const IS_CALLBACK: bool;

    fn run(self);
    /// Starts loading what `run` will touch.
    fn prefetch(&self) {}
    fn engine(driver: &Driver) -> io::Result<Arc<Engine<Self>>>;
    fn with_lease<R>(f: impl FnOnce(&Lease<Self>) -> R) -> R;
    fn pool() -> &'static Pool<Self>;
}

/// Gives a kind its own thread-local lease and its own pool, which generic code cannot declare.
macro_rules! statics {
    ($job:ty) => {
        #[inline(always)]
        fn with_lease<R>(f: impl FnOnce(&Lease<Self>) -> R) -> R {
            thread_local!(static LEASE: Lease<$job> = const { Lease::new() });
            // Unlike `with`, this is always inlined.
            LEASE.try_with(f).expect("a lease has no destructor")
        }

        fn pool() -> &'static Pool<Self> {
            static POOL: PerProcess<Pool<$job>> = PerProcess::new();
            POOL.get()
        }
    };
}

impl Job for Waker {
    const IS_CALLBACK: bool = false;

    #[inline]
    fn run(self) {
        self.wake();
    }

    /// A waker usually points at its task: the scheduler's header, and then the future.
    #[inline]
    fn prefetch(&self) {
        for offset in [0, 64, 128] {
            sys::prefetch(self.data().wrapping_byte_add(offset));
        }
    }

    fn engine(driver: &Driver) -> io::Result<Arc<Engine<Self>>> {
        Ok(driver.0.sleeps.clone())
    }

    statics!(Waker);
}

impl Job for Callback {
    const IS_CALLBACK: bool = true;

    fn run(self) {
        self();
    }

    fn engine(driver: &Driver) -> io::Result<Arc<Engine<Self>>> {
        driver.callbacks()
    }

    statics!(Callback);
}
