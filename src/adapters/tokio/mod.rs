//! Lets a tokio runtime fire the timers itself, and lets its paused clock govern them.
//!
//! Neither is needed to use tickwheel under tokio. This feature also makes timers that are already
//! due respect tokio's cooperative budget, and converts between the two libraries' `Instant`s.

mod clock;
#[cfg(alarm_fd)]
mod host;

pub use clock::follow_clock;

use crate::{Driver, DriverBuilder, Instant};
use std::io;

/// Makes the current runtime's own poller fire the timers that its tasks await.
///
/// A timer then wakes its task on the runtime's thread, with one wake-up instead of two. Call this
/// once at start-up, in each runtime that wants it; calling it again returns the same driver. It
/// covers every thread of the runtime, in both flavours, and needs no time driver.
///
/// A thread of ours stands by. If the runtime shuts down, that fires what is left, on time. If the
/// runtime is idle or blocked, it steps in after 20 ms, and stays until the runtime is back. That
/// can include the first timers that a thread arms after the runtime's `block_on` has returned.
///
/// On Windows and other systems with no timer descriptor there is nothing for tokio to watch, so
/// this only returns the [current](Driver::current) driver.
///
/// # Errors
///
/// If it is called outside a runtime or in one that was built without I/O, or the system refuses
/// the thread or one of the two descriptors. tokio reveals that it has no I/O only by panicking, so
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
    host_with(Driver::builder())
}

/// Like [`host`], with settings, which are ignored if the runtime already hosts a driver.
///
/// With [`Wait::Precise`](crate::Wait::Precise), a worker spins before each deadline, for some tens
/// of microseconds and on Linux at most 250, and runs no task meanwhile.
///
/// # Errors
///
/// As [`host`].
pub fn host_with(settings: DriverBuilder) -> io::Result<Driver> {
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
