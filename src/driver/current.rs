//! Which driver a thread's timers go to.
//!
//! It is the one that the thread has entered, or else the one whose thread it is, or else that of
//! the runtime that it runs in, or else the process's default. A driver that has been shut down, or
//! that belongs to the parent of a `fork`, is passed over.

use super::{local, settings::Settings, state::DriverState, threads::cannot_start};
use crate::{
    sys::PerProcess,
    util::{
        Scope, Scopes,
        sync::{Mutex, thread_local},
    },
};
use std::sync::{Arc, OnceLock};

type FindDriver = fn() -> Option<Arc<DriverState>>;

static DEFAULT: PerProcess<Mutex<Option<Arc<DriverState>>>> = PerProcess::new();

/// Finds the driver of the runtime that this thread is running in.
static FIND_HOSTED: OnceLock<FindDriver> = OnceLock::new();

thread_local! {
    static ENTERED: Scopes<Arc<DriverState>> = const { Scopes::new() };
}

/// # Panics
///
/// If the default driver has to be started and cannot be.
pub(super) fn driver() -> Arc<DriverState> {
    let sources: [FindDriver; 3] = [
        || ENTERED.try_with(Scopes::innermost).ok()?,
        DriverState::home,
        || FIND_HOSTED.get()?(),
    ];
    let mut candidates = sources.into_iter().filter_map(|source| source());
    let chosen = candidates.find(|driver| driver.is_running());
    chosen.unwrap_or_else(|| {
        default_or(|| {
            DriverState::start(Settings::new()).unwrap_or_else(|error| cannot_start(&error))
        })
    })
}

/// The default driver. If there is none, `new` gives it.
pub(super) fn default_or(new: impl FnOnce() -> Arc<DriverState>) -> Arc<DriverState> {
    let mut default = DEFAULT.get().lock();
    let stopped = default.take_if(|driver| !driver.is_running());
    let driver = default.get_or_insert_with(new).clone();
    drop((default, stopped));
    driver
}

/// Tells all threads that a runtime has begun to host a driver.
#[cfg(runtime_hosts)]
pub(crate) fn announce_host(find: FindDriver) {
    FIND_HOSTED.get_or_init(|| find);
    local::clear_cache();
    let default = DEFAULT.get().lock().clone();
    for engine in default.iter().flat_map(|driver| driver.engines()) {
        engine.registry.disown_all();
    }
}

/// Keeps a driver current on this thread until it is dropped.
#[derive(Debug)]
#[must_use = "the driver is current only while the guard lives"]
pub struct DriverGuard(Option<Scope>);

pub(super) fn enter(driver: Arc<DriverState>) -> DriverGuard {
    local::clear_cache();
    DriverGuard(ENTERED.try_with(|entered| entered.enter(driver)).ok())
}

impl Drop for DriverGuard {
    fn drop(&mut self) {
        local::clear_cache();
        drop(ENTERED.try_with(|entered| entered.leave(self.0.as_ref()?)));
    }
}
