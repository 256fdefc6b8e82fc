//! A driver that someone else's event loop turns.

use super::{
    Engine, Turn,
    current::DriverGuard,
    handle::Driver,
    settings::Settings,
    shard::{IsInside, Kind, Shared},
    state::DriverState,
    threads::{Threads, cannot_start},
    watchdog::HostedEngines,
};
use crate::{
    clock::{self, Instant, NEVER},
    park::wakeup::{Signal, WaiterGuard, Wakeup},
    util::sync::{OnceLock, Ordering::Relaxed},
};
use std::{fmt, sync::Arc};

/// The most sleeps, and the most callbacks, that one turn fires, give or take a batch.
const MOST_IN_A_TURN: usize = 2048;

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
/// Dropping the host while timers or handles remain starts a thread that takes over, unless the
/// driver has been [shut down](Driver::shutdown). Callbacks have a thread of their own, unless they
/// are [hosted](crate::DriverBuilder::hosted_callbacks) too.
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
/// let _guard = host.enter();
///
/// let mut task = pin!(tickwheel::sleep(Duration::from_millis(2)));
/// while task.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {
///     if let Some(deadline) = host.next_deadline() {
///         tickwheel::blocking::sleep_until(deadline);
///     }
///     host.turn();
/// }
/// ```
pub struct Host {
    /// Dropped first, so that `fallback` sees whether it was the last handle.
    driver: Driver,
    fallback: Fallback,
}

/// Keeps a host's driver current on the host's own thread until it is dropped.
#[must_use = "the driver is current only while the guard lives"]
pub struct HostGuard {
    _driver: DriverGuard,
    _waiter: WaiterGuard,
}

impl Host {
    pub(super) fn new(settings: Settings, signal: Signal, is_inside: Option<IsInside>) -> Self {
        let mut sleeps = Shared::new(Kind::Sleeps, signal, &settings);
        sleeps.is_inside_host = is_inside;
        let callbacks = settings.hosted_callbacks.then(|| {
            let no_waiter = Signal::Unpark(OnceLock::new());
            let callbacks = Shared::new(Kind::Callbacks, no_waiter, &settings);
            callbacks.wakeup.set_backup(sleeps.wakeup.clone(), 0);
            Engine::new(callbacks)
        });
        let driver = DriverState::new(settings, sleeps);
        if let Some(callbacks) = &callbacks {
            driver.callbacks.get_or_init(|| callbacks.clone());
        }
        let (sleeps, threads) = (driver.sleeps.clone(), driver.threads.clone());
        let engines = HostedEngines::new(sleeps, callbacks);
        Self {
            driver: Driver(driver),
            fallback: Fallback { engines, threads },
        }
    }

    /// The driver whose timers this host fires.
    pub fn driver(&self) -> &Driver {
        &self.driver
    }

    /// Enters the [`driver`](Self::driver) on the thread that waits for it.
    ///
    /// The host's waker is then not woken for timers that this thread arms, so the loop must read
    /// [`next_deadline`](Self::next_deadline) after it has run its tasks and before it sleeps.
    pub fn enter(&self) -> HostGuard {
        HostGuard {
            _driver: self.driver.enter(),
            _waiter: self.wakeup().wait_on_this_thread(),
        }
    }

    /// Wakes the tasks whose timers are due. It is harmless at any time.
    ///
    /// The work in one call is bounded: if more is due, the host is at once due again. It never
    /// sleeps, but under [`Wait::Precise`](crate::Wait::Precise) the host is called a little early
    /// and this spins for the rest. Under `Yield` and `Spin` the host is always due while a timer
    /// is less than a second away.
    pub fn turn(&self) {
        self.turn_after_io(None);
    }

    /// Like [`turn`](Self::turn), for a loop that has just read the clock and calls this every time
    /// round. If nothing is due at `now` it costs a few loads, unless the host has a descriptor,
    /// which it must then set again. A wrong `now` can make timers late, but never early.
    #[inline]
    pub fn turn_at(&self, now: impl Into<Instant>) {
        if self.fallback.engines.may_be_due(now.into().0) || self.wakeup().alarm().is_some() {
            self.turn();
        }
    }

    /// If the runtime says when it last polled I/O, this fires only what was due by then.
    pub(crate) fn turn_after_io(&self, polled: Option<u64>) {
        let (engines, wakeup) = (&self.fallback.engines, self.wakeup());
        if !engines.is_of_this_process() {
            return;
        }
        let spins = wakeup.spin_if_near();
        let now = clock::system_now();
        engines.reset_watchdog(now);
        let through = match polled {
            // The runtime woke the host for this deadline, a few microseconds ahead of it.
            Some(polled) if spins && wakeup.wake_time() <= polled => polled.max(wakeup.due()),
            polled => polled.unwrap_or(now),
        };
        let turn = Turn {
            through: through.min(now),
            most: MOST_IN_A_TURN,
            after_io: polled.is_some(),
        };
        engines.turn(turn, now);
    }

    /// When to call [`turn`](Self::turn) next, or `None` if there is no need. It can be in the past.
    pub fn next_deadline(&self) -> Option<Instant> {
        let at = self.fallback.engines.wake_time();
        (at != NEVER).then_some(Instant(at))
    }

    #[cfg(runtime_hosts)]
    pub(super) fn start_watchdog(&self) -> std::io::Result<()> {
        let Fallback { engines, threads } = &self.fallback;
        engines.start_watchdog(
            threads,
            crate::park::wait::Wait::Sleep,
            super::watchdog::GRACE,
        )
    }

    fn wakeup(&self) -> &Arc<Wakeup> {
        self.fallback.engines.wakeup()
    }
}

/// When it is dropped, leaves the engines to a thread unless they are finished.
struct Fallback {
    engines: HostedEngines,
    threads: Arc<Threads>,
}

impl Drop for Fallback {
    fn drop(&mut self) {
        let Self { engines, threads } = self;
        if !engines.is_of_this_process() {
            return;
        }
        if let Some(watchdog) = engines.wakeup().backup() {
            engines.wakeup().grace.store(0, Relaxed);
            return watchdog.notify(0);
        }
        // This fires nothing, and lets go of the empty shards if the driver has no handle left.
        engines.turn(Turn::until_idle(0), clock::system_now());
        if !engines.is_finished() {
            let started = engines.start_watchdog(threads, threads.settings.wait, 0);
            started.unwrap_or_else(|error| cannot_start(&error));
        }
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Host").field(&self.driver).finish()
    }
}

impl fmt::Debug for HostGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostGuard").finish_non_exhaustive()
    }
}

#[cfg(alarm_fd)]
impl std::os::fd::AsFd for Host {
    fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
        let alarm = self.wakeup().alarm();
        alarm
            .expect("only a host from `build_hosted` has a descriptor")
            .as_fd()
    }
}

#[cfg(alarm_fd)]
crate::sys::source_from_fd!(<> Host);
