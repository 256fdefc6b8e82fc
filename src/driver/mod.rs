//! One wheel for each thread, shared safely, and fired by a thread of ours or by a host.

mod batching;
mod builder;
mod engine;
mod host;
mod job;
mod lease;
mod shard;
pub(crate) mod simulation;
mod standby;
mod stats;
mod ticket;
pub(crate) mod turn;
pub(crate) mod wall;

pub use builder::DriverBuilder;
pub use host::Host;
pub use lease::DriverGuard;
pub use stats::{Lateness, Stats};

pub(crate) use batching::is_short;
pub(crate) use job::Callback;
#[cfg(runtime_hosts)]
pub(crate) use lease::announce_host;
pub(crate) use ticket::{CallbackTicket, Found, WakerTicket};

use crate::{error::DefaultAlreadySet, util::Startable};
use engine::Engine;
use std::{fmt, io, sync::Arc, task::Waker};

/// What fires sleeps, timeouts, intervals and callbacks.
///
/// Most programs never name one: the first timer starts the process's default driver. Build your
/// own to choose how it waits, or to pin or prioritise its thread.
///
/// Each thread that arms timers has its own wheel in the driver, so threads do not contend. One
/// thread sleeps until the earliest of them all, and a second starts with the first callback. A
/// sleep belongs to the driver of the thread that last polled it, and a callback to that of the
/// thread that armed it.
///
/// This is a handle, and cheap to clone. The threads end with the last handle and the last timer.
/// In a child of `fork`, the parent's drivers are ignored and a new default one starts.
///
/// ```
/// use tickwheel::{Driver, Duration, Wait};
///
/// let driver = Driver::builder().wait(Wait::Precise).thread_name("timers").build()?;
/// let _guard = driver.enter();
///
/// let alarm = tickwheel::call_after(Duration::from_secs(60), || println!("a minute"));
/// assert_eq!(driver.stats().pending, 1);
/// alarm.cancel();
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone)]
pub struct Driver(Arc<Handle>);

struct Handle {
    sleeps: Arc<Engine<Waker>>,
    callbacks: Startable<Arc<Engine<Callback>>>,
    settings: DriverBuilder,
}

impl Driver {
    /// Starts from the default settings.
    pub fn builder() -> DriverBuilder {
        DriverBuilder::new()
    }

    /// The driver that this thread's timers go to: the one it has [entered](Self::enter), or else
    /// the one that its tokio runtime hosts, or else the process's default.
    ///
    /// # Panics
    ///
    /// If the default has yet to start, and the system refuses its thread or descriptors. The next
    /// call tries again. To handle the error, build a driver and [`set_default`](Self::set_default).
    pub fn current() -> Self {
        lease::current_driver().unwrap_or_else(|error| lease::cannot_start(&error))
    }

    /// Makes this the thread's driver until the guard is dropped.
    pub fn enter(&self) -> DriverGuard {
        lease::enter(self.clone())
    }

    /// Makes this the driver of every thread that has no other, for the rest of the process.
    ///
    /// # Errors
    ///
    /// If another is already the default, which the first timer that needs one starts.
    pub fn set_default(&self) -> Result<(), DefaultAlreadySet> {
        lease::set_default(self)
    }

    /// The driver's counts so far. This locks each thread's wheel for a few nanoseconds.
    pub fn stats(&self) -> Stats {
        let mut stats = self.0.sleeps.stats();
        if let Some(callbacks) = self.0.callbacks.get() {
            stats.add(&callbacks.stats());
        }
        stats
    }

    fn callbacks(&self) -> io::Result<Arc<Engine<Callback>>> {
        let start = || self.0.settings.start_engine(Arc::downgrade(&self.0));
        self.0.callbacks.get_or_start(start).cloned()
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.sleeps.close();
        self.callbacks.get().inspect(|callbacks| callbacks.close());
    }
}

impl fmt::Debug for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Driver").field(&self.0.settings).finish()
    }
}
