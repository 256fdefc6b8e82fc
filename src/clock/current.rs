//! Which clock this thread is on: the test clock that it entered last, or else that of a tokio
//! runtime that has been paused, or else the system's.

use super::{
    entered::{self, Entered},
    simulation::Simulation,
    system::system_now,
    tokio::{self, Pausable},
};
use std::sync::Arc;

pub(crate) enum TestClock {
    Simulated(Arc<Simulation>),
    /// The system's clock for now, in a runtime that may yet be paused.
    Pausable(Pausable),
}

/// False if the thread is certainly on the system's clock. Unless the build can pause tokio's
/// clock, this is all that a timer pays for test clocks.
#[inline(always)]
fn may_be_testing() -> bool {
    tokio::CAN_PAUSE || entered::any()
}

/// Whether a test clock on this thread could only be that of a tokio runtime.
#[inline(always)]
pub(crate) fn may_be_tokios() -> bool {
    tokio::CAN_PAUSE && !entered::any()
}

#[inline(always)]
pub(crate) fn test_clock() -> Option<TestClock> {
    if may_be_testing() { find() } else { None }
}

#[cold]
fn find() -> Option<TestClock> {
    let simulation = match entered::innermost() {
        Some(Entered::Simulation(simulation)) => simulation,
        Some(Entered::Tokio) => Pausable::current()?.simulation(),
        None => match Pausable::current()? {
            runtime if runtime.has_been_paused() => runtime.simulation(),
            runtime => return Some(TestClock::Pausable(runtime)),
        },
    };
    Some(TestClock::Simulated(simulation))
}

/// The test clock, if its time is not the system's.
#[inline(always)]
pub(crate) fn simulation() -> Option<Arc<Simulation>> {
    match test_clock()? {
        TestClock::Simulated(simulation) => Some(simulation),
        TestClock::Pausable(_) => None,
    }
}

#[inline]
pub(crate) fn now() -> u64 {
    simulation().map_or_else(system_now, |simulation| simulation.now())
}

/// The reading of the system's clock that is as far ahead as `deadline` is on this thread's.
pub(crate) fn on_system_clock(deadline: u64) -> u64 {
    simulation().map_or(deadline, |simulation| {
        system_now().saturating_add(deadline.saturating_sub(simulation.now()))
    })
}

/// `now` as std's instant, which on the system's clock needs no conversion.
#[cfg(all(any(feature = "hyper", feature = "quinn"), not(web)))]
#[inline]
pub(crate) fn std_now() -> std::time::Instant {
    simulation().map_or_else(std::time::Instant::now, |simulation| {
        super::system::to_std(simulation.now())
    })
}
