//! A driver that someone else's event loop turns.

use super::{Driver, engine::Engine, lease};
use crate::clock::{Instant, NEVER};
use std::{io, sync::Arc, task::Waker};

/// Turns of the engine in one of the host's, which is at most two thousand wakers for each thread.
const TURNS: usize = 2;

/// The turning end of a [`Driver`] that has no thread, for authors of runtimes.
///
/// [Enter](Driver::enter) the [`driver`](Self::driver) on each thread that polls tasks, and call
/// [`turn`](Self::turn) when timers are due. There are two ways to know when:
///
/// - A host from [`build_hosted`](crate::DriverBuilder::build_hosted) has a descriptor that becomes
///   readable. It is a [`mio::event::Source`] and has `AsFd`, for level- and edge-triggered pollers.
/// - Any host can sleep until [`next_deadline`](Self::next_deadline). One from
///   [`build_hosted_with`](crate::DriverBuilder::build_hosted_with) is told when that changes.
///
/// Dropping the host while timers or handles remain starts a thread that takes over. Callbacks
/// always have a thread of their own.
///
/// # Panics
///
/// Dropping it panics if the system refuses that thread. Asking a host from `build_hosted_with` for
/// its descriptor panics, since it has none.
///
/// # Examples
///
/// ```
/// use std::{pin::pin, task::{Context, Waker}};
/// use tickwheel::{Driver, Duration};
///
/// let host = Driver::builder().build_hosted_with(Waker::noop().clone());
/// let _guard = host.driver().enter();
///
/// let mut task = pin!(tickwheel::sleep(Duration::from_millis(2)));
/// while task.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {
///     if let Some(deadline) = host.next_deadline() {
///         tickwheel::blocking::sleep_until(deadline);
///     }
///     host.turn();
/// }
/// ```
#[derive(Debug)]
pub struct Host {
    driver: Driver,
}

impl Host {
    pub(super) fn new(driver: Driver) -> Self {
        Self { driver }
    }

    /// The driver whose timers this host fires.
    pub fn driver(&self) -> &Driver {
        &self.driver
    }

    /// Wakes the tasks whose timers are due. It is harmless at any time.
    ///
    /// The work in one call is bounded: if more is due, the host is at once due again. It never
    /// sleeps, but under [`Wait::Precise`](crate::Wait::Precise) the host is called a little early
    /// and this spins for the rest. Under `Yield` and `Spin` the host is always due while a timer
    /// is less than a second away.
    pub fn turn(&self) {
        let Some(engine) = self.engine() else { return };
        if let Some(standby) = &engine.standby {
            standby.host_turned();
        }
        engine.bell.spin_if_near();
        let _ = (0..TURNS).all(|_| engine.turn());
        engine.bell.sync();
    }

    /// When to call [`turn`](Self::turn) next, or `None` if there is no need. It can be in the past.
    pub fn next_deadline(&self) -> Option<Instant> {
        let engine = self.engine()?;
        // The bell is blank in the middle of another thread's turn.
        let _between_turns = engine.turner.lock();
        Some(Instant(engine.bell.wake_time())).filter(|at| at.0 != NEVER)
    }

    /// `None` in a child of `fork`.
    fn engine(&self) -> Option<&Engine<Waker>> {
        Some(&*self.driver.0.sleeps).filter(|engine| engine.process.is_current())
    }

    /// Starts the thread that turns the engine once the host is gone.
    pub(super) fn start_heir(&self) -> io::Result<()> {
        let handle = &self.driver.0;
        handle
            .settings
            .spawn(&handle.sleeps, Arc::downgrade(handle), |engine| {
                engine.bell.block()
            })
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let Some(engine) = self.engine() else { return };
        if let Some(standby) = &engine.standby {
            return standby.host_left();
        }
        // A callback could still reach the driver through its thread.
        let unreachable =
            Arc::strong_count(&self.driver.0) == 1 && Arc::weak_count(&self.driver.0) == 0;
        if unreachable {
            engine.close();
            engine.turn();
        }
        if !engine.is_finished() {
            self.start_heir()
                .unwrap_or_else(|error| lease::cannot_start(&error));
        }
    }
}

#[cfg(alarm_fd)]
impl std::os::fd::AsFd for Host {
    fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
        let alarm = self.driver.0.sleeps.bell.alarm();
        alarm
            .expect("only a host from `build_hosted` has a descriptor")
            .as_fd()
    }
}

#[cfg(alarm_fd)]
crate::sys::source_from_fd!(<> Host);
