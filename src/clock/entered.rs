//! The test clocks that this thread has entered.

use super::simulation::Simulation;
use crate::util::{Scope, Scopes};
use std::{cell::Cell, sync::Arc};

#[derive(Clone)]
pub(crate) enum Entered {
    Simulation(Arc<Simulation>),
    /// The clock of whichever tokio runtime is current, paused or not.
    #[cfg_attr(not(feature = "tokio"), allow(dead_code))]
    Tokio,
}

thread_local! {
    /// The length of `CLOCKS`, without a destructor, so that the system's clock pays one load.
    static COUNT: Cell<usize> = const { Cell::new(0) };
    static CLOCKS: Scopes<Entered> = const { Scopes::new() };
}

#[inline(always)]
pub(crate) fn any() -> bool {
    COUNT.try_with(Cell::get).is_ok_and(|count| count > 0)
}

pub(super) fn innermost() -> Option<Entered> {
    any().then(|| CLOCKS.try_with(Scopes::innermost).ok()?)?
}

/// Keeps a test clock current on this thread until it is dropped.
#[derive(Debug)]
#[must_use = "the clock is current only while the guard lives"]
pub struct ClockGuard(Option<Scope>);

pub(crate) fn enter(clock: Entered) -> ClockGuard {
    COUNT.set(COUNT.get() + 1);
    ClockGuard(CLOCKS.try_with(|clocks| clocks.enter(clock)).ok())
}

impl Drop for ClockGuard {
    fn drop(&mut self) {
        COUNT.set(COUNT.get() - 1);
        drop(CLOCKS.try_with(|clocks| clocks.leave(self.0.as_ref()?)));
    }
}
