//! A driver's settings, and the threads that they start.

use super::{Driver, Handle, Host, engine::Engine, job::Job, lease, standby::Standby};
use crate::{
    reactor::{
        bell::{Bell, Ringer},
        poller::Poller,
        wait::Wait,
    },
    util::{
        Startable, contain,
        sync::{Mutex, thread},
    },
};
use std::{
    fmt, io,
    sync::{Arc, Weak},
    task::Waker,
};

/// Settings for a [`Driver`].
#[derive(Clone)]
pub struct DriverBuilder {
    wait: Wait,
    batching: bool,
    thread_name: String,
    on_thread_start: Option<Arc<dyn Fn() + Send + Sync>>,
}

impl DriverBuilder {
    pub(super) fn new() -> Self {
        let thread_name = "tickwheel".into();
        Self {
            wait: Wait::Sleep,
            batching: true,
            thread_name,
            on_thread_start: None,
        }
    }

    /// How the driver waits. The default is [`Wait::Sleep`], and only that one batches.
    #[must_use]
    pub fn wait(self, wait: Wait) -> Self {
        Self { wait, ..self }
    }

    /// Whether timers that crowd together may be fired up to 1 ms late, to share wake-ups. It is on
    /// by default.
    ///
    /// Batching begins above about 1,000 wake-ups a second. Timers armed less than 4 ms ahead, up to
    /// eight at a time on each thread, stay exact until about 50,000 timers fire a second.
    #[must_use]
    pub fn batching(self, batching: bool) -> Self {
        Self { batching, ..self }
    }

    /// The name of the thread that wakes sleeps, `tickwheel` by default. The thread that runs
    /// callbacks has `-call` added.
    #[must_use]
    pub fn thread_name(self, name: impl Into<String>) -> Self {
        Self {
            thread_name: name.into(),
            ..self
        }
    }

    /// Runs first on each thread that the driver starts: the place to pin or prioritise it.
    #[must_use]
    pub fn on_thread_start(self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        Self {
            on_thread_start: Some(Arc::new(hook)),
            ..self
        }
    }

    /// Starts a driver with a thread of its own.
    ///
    /// # Errors
    ///
    /// If the system refuses the thread or one of its two descriptors.
    pub fn build(self) -> io::Result<Driver> {
        let poller = Poller::new(self.wait)?;
        let driver = self.driver(poller.bell.clone(), None);
        driver
            .0
            .settings
            .start(&driver.0.sleeps, poller, Arc::downgrade(&driver.0))?;
        Ok(driver)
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
        Ok(self.host(Ringer::Alarm(crate::sys::Alarm::new()?), None))
    }

    /// Makes a driver with no thread and no descriptor, for an event loop that sleeps until
    /// [`Host::next_deadline`]. `waker` is woken whenever that moves earlier.
    pub fn build_hosted_with(self, waker: Waker) -> Host {
        self.host(Ringer::Waker(waker, Mutex::new(None)), None)
    }

    /// Like `build_hosted`, with a thread that steps in whenever the host is late.
    #[cfg(runtime_hosts)]
    pub(crate) fn build_hosted_with_standby(self) -> io::Result<Host> {
        let ringer = || crate::sys::Alarm::new().map(Ringer::Alarm);
        let host = self.host(
            ringer()?,
            Some(Standby::new(Bell::new(ringer()?, Wait::Sleep))),
        );
        host.start_heir()?;
        Ok(host)
    }

    fn host(self, ringer: Ringer, standby: Option<Standby>) -> Host {
        let bell = Arc::new(Bell::new(ringer, self.wait));
        Host::new(self.driver(bell, standby))
    }

    fn driver(self, bell: Arc<Bell>, standby: Option<Standby>) -> Driver {
        let sleeps = self.engine(bell, standby);
        Driver(Arc::new(Handle {
            sleeps,
            callbacks: Startable::default(),
            settings: self,
        }))
    }

    fn engine<J: Job>(&self, bell: Arc<Bell>, standby: Option<Standby>) -> Arc<Engine<J>> {
        Engine::new(bell, standby, self.batching && self.wait == Wait::Sleep)
    }

    /// Makes another engine for a driver, with its thread.
    pub(super) fn start_engine<J: Job>(&self, home: Weak<Handle>) -> io::Result<Arc<Engine<J>>> {
        let poller = Poller::new(self.wait)?;
        let engine = self.engine(poller.bell.clone(), None);
        self.start(&engine, poller, home)?;
        Ok(engine)
    }

    fn start<J: Job>(
        &self,
        engine: &Arc<Engine<J>>,
        mut poller: Poller,
        home: Weak<Handle>,
    ) -> io::Result<()> {
        let mut events = mio::Events::with_capacity(2);
        self.spawn(engine, home, move |_| poller.wait_for_bell(&mut events))
    }

    /// Starts a thread that waits and turns until the engine is finished.
    pub(super) fn spawn<J: Job>(
        &self,
        engine: &Arc<Engine<J>>,
        home: Weak<Handle>,
        mut wait: impl FnMut(&Engine<J>) + Send + 'static,
    ) -> io::Result<()> {
        let (engine, hook) = (engine.clone(), self.on_thread_start.clone());
        let name = self.thread_name.replace('\0', "") + if J::IS_CALLBACK { "-call" } else { "" };
        let run = move || {
            lease::set_home(home);
            contain(|| hook.into_iter().for_each(|hook| hook()));
            if let Some(standby) = &engine.standby {
                standby.watch(&engine);
            }
            while !engine.is_finished() {
                wait(&engine);
                while engine.turn() {}
            }
        };
        thread::Builder::new().name(name).spawn(run).map(drop)
    }
}

impl fmt::Debug for DriverBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DriverBuilder")
            .field("wait", &self.wait)
            .field("batching", &self.batching)
            .field("thread_name", &self.thread_name)
            .finish_non_exhaustive()
    }
}
