//! The public handle of a driver.

use super::{
    current::{self, DriverGuard},
    state::DriverState,
    stats::Stats,
};
use crate::error::DefaultAlreadySet;
use std::{fmt, sync::Arc};

/// What fires sleeps, timeouts, intervals and callbacks.
///
/// Most programs never name one: the first timer starts the process's default driver. Build your
/// own to choose how it waits, to pin or prioritise its thread, or to keep a library's timers apart
/// from its application's.
///
/// Each thread that arms timers has its own wheel in the driver, so threads do not contend. One
/// thread sleeps until the earliest of them all, and a second starts with the first callback. A
/// sleep belongs to the driver of the thread that last polled it, and a callback to that of the
/// thread that armed it, unless a method such as [`sleep`](Self::sleep) made it on a given driver.
///
/// This is a handle, and cheap to clone. The threads end with the last handle and the last timer,
/// or with [`shutdown`](Self::shutdown). In a child of `fork`, the parent's drivers are ignored and
/// a new default one starts.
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
pub struct Driver(pub(crate) Arc<DriverState>);

impl Driver {
    /// The driver that this thread's timers go to: the one it has [entered](Self::enter), or else
    /// the one that its tokio runtime hosts, or else the process's default, which this starts.
    ///
    /// # Panics
    ///
    /// If the default has yet to start, and the system refuses its thread. The next call tries
    /// again. To handle the error, build a driver and [`set_default`](Self::set_default).
    pub fn current() -> Self {
        Self(current::driver())
    }

    /// Every driver of this process that has a handle and has not been shut down, hosted ones
    /// included. This starts none, so it suits a thread that gathers metrics.
    ///
    /// ```
    /// let pending: u64 = tickwheel::Driver::all().iter().map(|it| it.stats().pending).sum();
    /// println!("{pending} timers are pending");
    /// ```
    pub fn all() -> Vec<Self> {
        DriverState::all_running().into_iter().map(Self).collect()
    }

    /// Makes this the thread's driver until the guard is dropped.
    pub fn enter(&self) -> DriverGuard {
        current::enter(self.0.clone())
    }

    /// Makes this the driver of every thread that has no other, until it is shut down.
    ///
    /// # Errors
    ///
    /// If another is already the default, which the first timer that needs one starts.
    pub fn set_default(&self) -> Result<(), DefaultAlreadySet> {
        // A driver that is not running is ignored, as it is when entered.
        let ignored = !self.0.is_running();
        if ignored || Arc::ptr_eq(&current::default_or(|| self.0.clone()), &self.0) {
            return Ok(());
        }
        Err(DefaultAlreadySet(()))
    }

    /// The driver's counts so far. This locks each thread's wheel for a few nanoseconds.
    pub fn stats(&self) -> Stats {
        self.0.stats()
    }

    /// Stops the driver for every handle, and waits for its threads to end.
    ///
    /// Callbacks that have not begun are dropped, and one that is running on the driver's thread
    /// finishes first. Called on one of the driver's own threads, this waits for nothing.
    ///
    /// Tasks that wait for a sleep are woken, and the sleep moves to the [current](Self::current)
    /// driver when it is next polled, so none is lost. If this was the default driver, the next
    /// timer that needs one starts another.
    ///
    /// ```
    /// use tickwheel::{Driver, Duration};
    ///
    /// let driver = Driver::builder().build()?;
    /// let _guard = driver.enter();
    /// let beat = tickwheel::call_every(Duration::from_secs(1), || println!("beat"));
    /// driver.shutdown();
    /// assert_eq!(driver.stats().pending, 0);
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn shutdown(&self) {
        self.0.shutdown();
    }
}

impl fmt::Debug for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.threads.settings.show("Driver", f)
    }
}
