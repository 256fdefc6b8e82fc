//! How a thread finds its driver, and its shard there.
//!
//! A thread's driver is the one it entered, or else the one whose thread it is, or else that of the
//! runtime it runs in, or else the process's default. The answer is cached as a lease on a shard.
//! The cache is checked under the shard's lock, which arming takes anyway, and the question is
//! asked again when the lease has been ended, and for a timer that would be the shard's earliest:
//! that one rings a bell, so it must be the right driver's.

use super::{
    Driver, Handle,
    job::{Callback, Job},
    shard::{Locked, Shard},
};
use crate::{
    error::DefaultAlreadySet,
    sys::PerProcess,
    util::{Scope, Scopes, Startable, sync::thread_local},
};
use std::{
    cell::{Cell, OnceCell},
    io, ptr,
    sync::{Arc, OnceLock, Weak},
    task::Waker,
};

/// It has no destructor, so it can be read at any time and at no cost. `Context` ends it.
pub(crate) struct Lease<J: 'static>(Cell<Option<(&'static Shard<J>, u64)>>);

impl<J> Lease<J> {
    pub(super) const fn new() -> Self {
        Self(Cell::new(None))
    }
}

struct Context {
    entered: Scopes<Driver>,
    /// On a driver's own thread, which must not keep it alive.
    home: OnceCell<Weak<Handle>>,
}

impl Drop for Context {
    fn drop(&mut self) {
        end_leases();
    }
}

thread_local! {
    static CONTEXT: Context = const { Context { entered: Scopes::new(), home: OnceCell::new() } };
}

static DEFAULT: PerProcess<Startable<Driver>> = PerProcess::new();

/// Finds the driver of the runtime that this thread is running in.
static FIND_HOST: OnceLock<fn() -> Option<Driver>> = OnceLock::new();

/// Tells all threads that a runtime has begun to host a driver.
#[cfg(runtime_hosts)]
pub(crate) fn announce_host(find: fn() -> Option<Driver>) {
    FIND_HOST.get_or_init(|| find);
    if let Some(driver) = DEFAULT.get().get() {
        driver.0.sleeps.end_leases();
        driver
            .0
            .callbacks
            .get()
            .inspect(|callbacks| callbacks.end_leases());
    }
}

pub(super) fn current_driver() -> io::Result<Driver> {
    let own = CONTEXT.try_with(|context| {
        context
            .entered
            .innermost()
            .or_else(|| context.home.get()?.upgrade().map(Driver))
    });
    let chosen = own.ok().flatten().or_else(|| FIND_HOST.get()?());
    if let Some(driver) = chosen.filter(|driver| driver.0.sleeps.process.is_current()) {
        return Ok(driver);
    }
    DEFAULT
        .get()
        .get_or_start(|| Driver::builder().build())
        .cloned()
}

pub(super) fn set_default(driver: &Driver) -> Result<(), DefaultAlreadySet> {
    // A parent's driver has no thread here, so it is ignored, as it is when entered.
    if !driver.0.sleeps.process.is_current() {
        return Ok(());
    }
    match DEFAULT.get().get_or_start(|| Ok(driver.clone())) {
        Ok(default) if Arc::ptr_eq(&default.0, &driver.0) => Ok(()),
        _ => Err(DefaultAlreadySet(())),
    }
}

pub(super) fn set_home(handle: Weak<Handle>) {
    CONTEXT.with(|context| _ = context.home.set(handle));
}

/// Keeps a driver current on this thread until it is dropped.
#[derive(Debug)]
#[must_use = "the driver is current only while the guard lives"]
pub struct DriverGuard(Option<Scope>);

pub(super) fn enter(driver: Driver) -> DriverGuard {
    end_leases();
    DriverGuard(
        CONTEXT
            .try_with(|context| context.entered.enter(driver))
            .ok(),
    )
}

impl Drop for DriverGuard {
    fn drop(&mut self) {
        end_leases();
        drop(CONTEXT.try_with(|context| context.entered.leave(self.0.as_ref()?)));
    }
}

fn end_leases() {
    end_lease::<Waker>();
    end_lease::<Callback>();
}

fn end_lease<J: Job>() {
    if let Some(mut locked) = leased::<J>() {
        locked.set_leased(false);
        locked.leave_if_empty();
    }
    J::with_lease(|lease| lease.0.set(None));
}

/// Whether this thread holds the lease on that shard.
#[inline(always)]
pub(super) fn is_own<J: Job>(locked: &Locked<J>) -> bool {
    J::with_lease(|lease| lease.0.get()).is_some_and(|(shard, tenancy)| {
        ptr::eq(shard, locked.shard) && tenancy == locked.state.tenancy
    })
}

/// This thread's shard, if it has a lease that still holds.
#[inline(always)]
pub(super) fn leased<J: Job>() -> Option<Locked<J>> {
    let (shard, tenancy) = J::with_lease(|lease| lease.0.get())?;
    shard
        .lock()
        .filter(|locked| locked.state.tenancy == tenancy)
}

/// Calls `arm` with this thread's shard in the driver that is current now.
///
/// # Panics
///
/// If that driver has to be started and cannot be.
pub(super) fn with_current<J: Job, R>(arm: impl FnOnce(Locked<J>) -> R) -> R {
    let found = current_driver().and_then(|driver| Ok((J::engine(&driver)?, driver)));
    let (engine, _driver) = found.unwrap_or_else(|error| cannot_start(&error));
    let is_current = |locked: &Locked<J>| {
        locked
            .state
            .engine
            .as_ref()
            .is_some_and(|own| Arc::ptr_eq(own, &engine))
    };
    let result = loop {
        if let Some(locked) = leased().filter(is_current) {
            break arm(locked);
        }
        end_lease::<J>();
        let new = engine.lease();
        J::with_lease(|lease| lease.0.set(Some(new)));
    };
    // In a thread-local's destructor, nothing may be left to end the lease later.
    if CONTEXT.try_with(|_| ()).is_err() {
        end_lease::<J>();
    }
    result
}

pub(super) fn cannot_start(error: &io::Error) -> ! {
    panic!("tickwheel could not start its timer thread: {error}")
}
