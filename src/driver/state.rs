//! What a driver's handles share: its two engines and its threads.

use super::{
    Engine,
    settings::Settings,
    shard::{Kind, Phase, Shared},
    stats::Stats,
    threads::{Threads, cannot_start},
};
use crate::{
    clock::start::ExactStarts,
    park::wakeup::Signal,
    sys::PerProcess,
    util::{
        contain,
        sync::{Mutex, OnceLock, thread_local},
    },
};
use std::{
    cell::OnceCell,
    io, mem,
    sync::{Arc, Weak},
    task::Waker,
};

static ALL: PerProcess<Mutex<Vec<Weak<DriverState>>>> = PerProcess::new();

thread_local! {
    /// On a driver's own thread, which must not keep it alive.
    static HOME: OnceCell<Weak<DriverState>> = const { OnceCell::new() };
}

pub(crate) struct DriverState {
    pub(super) sleeps: Arc<Engine>,
    /// Started by the first callback, unless a host runs them.
    pub(super) callbacks: OnceLock<Arc<Engine>>,
    /// Held to start the engine for callbacks.
    starting: Mutex<()>,
    pub(super) threads: Arc<Threads>,
    /// Held by a driver that does not batch.
    _exact: Option<ExactStarts>,
}

impl DriverState {
    /// A driver whose sleeps nothing fires yet.
    pub(super) fn new(settings: Settings, sleeps: Shared) -> Arc<Self> {
        let driver = Arc::new_cyclic(|driver: &Weak<Self>| {
            let driver = driver.clone();
            let set_home = move || HOME.with(|home| _ = home.set(driver.clone()));
            Self {
                sleeps: Engine::new(sleeps),
                callbacks: OnceLock::new(),
                starting: Mutex::new(()),
                _exact: (!settings.batches()).then(ExactStarts::new),
                threads: Threads::new(settings, Arc::new(set_home)),
            }
        });
        let mut all = ALL.get().lock();
        all.retain(|driver| driver.strong_count() > 0);
        all.push(Arc::downgrade(&driver));
        drop(all);
        driver
    }

    /// A driver with a thread of its own.
    pub(super) fn start(settings: Settings) -> io::Result<Arc<Self>> {
        let sleeps = Shared::new(Kind::Sleeps, Signal::for_thread(), &settings);
        let driver = Self::new(settings, sleeps);
        driver.sleeps.clone().start(&driver.threads, "")?;
        Ok(driver)
    }

    pub(super) fn all_running() -> Vec<Arc<Self>> {
        let all = ALL.get().lock().clone();
        let live = all.iter().filter_map(Weak::upgrade);
        live.filter(|driver| driver.is_running()).collect()
    }

    /// The driver that started this thread.
    pub(super) fn home() -> Option<Arc<Self>> {
        HOME.try_with(|home| home.get()?.upgrade()).ok()?
    }

    /// False in a child of `fork`.
    pub(super) fn is_of_this_process(&self) -> bool {
        self.sleeps.shared.process.is_current()
    }

    pub(crate) fn is_running(&self) -> bool {
        self.is_of_this_process() && self.sleeps.shared.phase() == Phase::Running
    }

    /// `None` unless the driver is running.
    ///
    /// # Panics
    ///
    /// If the engine's thread has to be started and cannot be.
    pub(super) fn engine(&self, kind: Kind) -> Option<&Arc<Engine>> {
        match kind {
            _ if !self.is_running() => None,
            Kind::Sleeps => Some(&self.sleeps),
            Kind::Callbacks => self.callbacks.get().or_else(|| self.start_callbacks()),
        }
    }

    #[cold]
    fn start_callbacks(&self) -> Option<&Arc<Engine>> {
        let _starting = self.starting.lock();
        if self.callbacks.get().is_none() && self.is_running() {
            let (signal, settings) = (Signal::for_thread(), &self.threads.settings);
            let engine = Engine::new(Shared::new(Kind::Callbacks, signal, settings));
            let started = engine.clone().start(&self.threads, "-call");
            started.unwrap_or_else(|error| cannot_start(&error));
            self.callbacks.get_or_init(|| engine);
        }
        self.callbacks.get()
    }

    pub(super) fn engines(&self) -> impl Iterator<Item = &Arc<Engine>> {
        let both = [Some(&self.sleeps), self.callbacks.get()];
        (both.into_iter().flatten()).filter(|engine| engine.shared.process.is_current())
    }

    pub(super) fn stats(&self) -> Stats {
        if !self.is_of_this_process() {
            return Stats::default();
        }
        let callbacks = self.callbacks.get().map(|engine| engine.stats());
        Stats::combine(self.sleeps.stats(), callbacks.unwrap_or_default())
    }

    pub(super) fn shutdown(&self) {
        if !self.is_of_this_process() {
            return;
        }
        // A sleep whose entry is gone counts as fired, so the entries stay until their sleeps move.
        let sleepers = self.sleeps.stop(|locked, wakers| {
            locked.state.wheel.retain(|_, _, waker| {
                wakers.push(mem::replace(waker, Waker::noop().clone()));
                true
            });
        });
        // An engine for callbacks has started by the time that this lock is free, or never will.
        drop(self.starting.lock());
        let callbacks = self.callbacks.get().map(|engine| {
            engine.stop(|locked, callbacks| {
                let wheel = &mut locked.state.wheel;
                let keys: Vec<_> = wheel.iter().map(|(key, ..)| key).collect();
                callbacks.extend(keys.into_iter().filter_map(|key| wheel.cancel(key)));
            })
        });
        for waker in sleepers {
            contain(|| waker.wake());
        }
        for callback in callbacks.into_iter().flatten() {
            contain(|| drop(callback));
        }
        self.threads.join();
    }
}

impl Drop for DriverState {
    fn drop(&mut self) {
        self.engines()
            .for_each(|engine| engine.shared.enter_phase(Phase::Closing));
    }
}
