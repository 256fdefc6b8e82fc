//! Builds drivers.

use super::{handle::Driver, host::Host, settings::Settings, state::DriverState};
use crate::park::{wait::Wait, wakeup::Signal};
use std::{fmt, io, sync::Arc, task::Waker};

/// Settings for a [`Driver`].
#[derive(Clone)]
pub struct DriverBuilder(Settings);

impl Driver {
    /// Starts from the default settings.
    pub fn builder() -> DriverBuilder {
        DriverBuilder(Settings::new())
    }
}

impl DriverBuilder {
    /// How the driver waits. The default is [`Wait::Sleep`], and only that one batches.
    #[must_use]
    pub fn wait(mut self, wait: Wait) -> Self {
        self.0.wait = wait;
        self
    }

    /// Whether timers that crowd together may be late, to save CPU. It is on by default.
    ///
    /// Above about 1,000 wake-ups a second, a timer may wait for 1/32 of its length, and 1 ms at
    /// most, to share a wake-up with others. And while a thread starts timers within microseconds of
    /// each other, a duration of 100 ms or more may be counted from up to 100 µs after the call.
    /// While any driver in the process does not batch, every duration is counted from its call.
    #[must_use]
    pub fn batching(mut self, batching: bool) -> Self {
        self.0.batching = batching;
        self
    }

    /// Whether a [`Host`] runs callbacks too, in its [`turn`](Host::turn). By default they have a
    /// thread of their own. A driver that is not hosted ignores this.
    ///
    /// They still run one at a time, however many threads turn the host. One that blocks holds up
    /// its loop, and [`Driver::shutdown`] does not wait for it.
    #[must_use]
    pub fn hosted_callbacks(mut self, hosted: bool) -> Self {
        self.0.hosted_callbacks = hosted;
        self
    }

    /// The name of the thread that wakes sleeps, `tickwheel` by default. The thread that runs
    /// callbacks has `-call` added.
    #[must_use]
    pub fn thread_name(mut self, name: impl Into<String>) -> Self {
        self.0.thread_name = name.into();
        self
    }

    /// Runs first on each thread that the driver starts: the place to pin or prioritise it.
    #[must_use]
    pub fn on_thread_start(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.0.on_thread_start = Some(Arc::new(hook));
        self
    }

    /// Starts a driver with a thread of its own.
    ///
    /// # Errors
    ///
    /// If the system refuses the thread.
    pub fn build(self) -> io::Result<Driver> {
        DriverState::start(self.0).map(Driver)
    }

    /// Makes a driver with no thread, for an event loop that watches its descriptor.
    ///
    /// This exists on Linux, Android, FreeBSD and Apple's systems. Elsewhere, use
    /// [`build_hosted_with`](Self::build_hosted_with).
    ///
    /// # Errors
    ///
    /// If the system refuses the descriptor.
    #[cfg(alarm_fd)]
    pub fn build_hosted(self) -> io::Result<Host> {
        let alarm = crate::sys::Alarm::new()?;
        Ok(Host::new(self.0, Signal::Alarm(alarm), None))
    }

    /// Makes a driver with no thread and no descriptor, for an event loop that sleeps until
    /// [`Host::next_deadline`]. `waker` is woken whenever that moves earlier.
    pub fn build_hosted_with(self, waker: Waker) -> Host {
        Host::new(self.0, Signal::Waker(waker), None)
    }

    /// Like `build_hosted`, with a watchdog that fires timers whenever the host is late.
    #[cfg(runtime_hosts)]
    pub(crate) fn build_for_runtime(
        self,
        is_inside: Option<super::shard::IsInside>,
    ) -> io::Result<Host> {
        let host = Host::new(self.0, Signal::Alarm(crate::sys::Alarm::new()?), is_inside);
        host.start_watchdog()?;
        Ok(host)
    }
}

impl fmt::Debug for DriverBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.show("DriverBuilder", f)
    }
}
