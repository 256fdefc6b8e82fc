//! Lets a tokio runtime fire the timers itself.
//!
//! That is not needed to use tickwheel under tokio. With this feature, which is on by default,
//! timers also let I/O go first as tokio's do, respect its cooperative budget and follow its paused
//! clock, and the two libraries' `Instant`s convert.

#[cfg(alarm_fd)]
mod host;

use crate::{
    ClockGuard, Driver, DriverBuilder, Instant,
    clock::entered::{Entered, enter},
};
use std::io;

/// Makes this thread's timers follow tokio's clock even before it is paused, until the guard is
/// dropped.
///
/// Timers and [`Instant`] follow a paused clock without this. What it adds is for a test that makes
/// a callback first and calls `tokio::time::pause` later: that callback would stay on the system's
/// clock. With the guard, timers have tokio's resolution of 1 ms, and callbacks run on the runtime's
/// thread. It has no effect where the clock cannot be paused.
///
/// # Panics
///
/// Timers panic as tokio's do if the runtime has no time driver.
///
/// # Examples
///
/// ```
/// use tickwheel::Duration;
///
/// #[tokio::main(flavor = "current_thread")]
/// async fn main() {
///     let _guard = tickwheel::tokio::follow_clock();
///     let (sender, rung) = tokio::sync::oneshot::channel();
///     tickwheel::call_after(Duration::from_secs(3600), || _ = sender.send(()));
///     tokio::time::pause();
///     rung.await.unwrap();
/// }
/// ```
pub fn follow_clock() -> ClockGuard {
    enter(Entered::Tokio)
}

/// Makes the current runtime's own poller fire the timers that its tasks await.
///
/// A timer then wakes its task on the runtime's thread, with one wake-up instead of two. Call this
/// once at start-up, in each runtime that wants it; calling it again returns the same driver. It
/// covers every thread of the runtime, in both flavours, and needs no time driver.
///
/// A watchdog thread stands by. If the runtime shuts down, that fires what is left, on time. If the
/// runtime is idle or blocked, it steps in after 20 ms, and stays until the runtime is back.
///
/// On Windows and other systems with no timer descriptor there is nothing for tokio to watch, so
/// this only returns the [current](Driver::current) driver.
///
/// # Errors
///
/// If it is called outside a runtime or in one that was built without I/O, or the system refuses
/// the thread or the descriptor. tokio reveals that it has no I/O only by panicking, so
/// the panic hook reports that one too, and it aborts if panics do.
///
/// # Panics
///
/// Where there is no timer descriptor, as [`Driver::current`] does.
///
/// # Examples
///
/// ```
/// #[tokio::main]
/// async fn main() -> std::io::Result<()> {
///     tickwheel::tokio::host()?;
///     tickwheel::sleep(tickwheel::Duration::from_micros(200)).await;
///     Ok(())
/// }
/// ```
pub fn host() -> io::Result<Driver> {
    start(None)
}

/// Like [`host`], with settings.
///
/// With [`Wait::Precise`](crate::Wait::Precise), a worker spins before each deadline, for some tens
/// of microseconds and on Linux at most 250, and runs no task meanwhile.
///
/// # Errors
///
/// As [`host`], and [`AlreadyExists`](io::ErrorKind::AlreadyExists) if the runtime already hosts a
/// driver, since the settings could not take effect.
pub fn host_with(settings: DriverBuilder) -> io::Result<Driver> {
    start(Some(settings))
}

fn start(settings: Option<DriverBuilder>) -> io::Result<Driver> {
    let runtime = ::tokio::runtime::Handle::try_current().map_err(io::Error::other)?;
    #[cfg(alarm_fd)]
    return host::start(&runtime, settings);
    #[cfg(not(alarm_fd))]
    {
        drop((runtime, settings));
        Ok(Driver::current())
    }
}

impl From<::tokio::time::Instant> for Instant {
    fn from(instant: ::tokio::time::Instant) -> Self {
        Self::from_std(instant.into_std())
    }
}

impl From<Instant> for ::tokio::time::Instant {
    fn from(instant: Instant) -> Self {
        Self::from_std(instant.into_std())
    }
}
