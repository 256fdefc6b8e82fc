//! Which test clock, if any, this thread reads instead of the system's.

use crate::util::{Scope, Scopes};
use std::{any::Any, cell::Cell, sync::Arc};

pub(crate) trait TestClock: Send + Sync {
    fn now(&self) -> u64;
    fn into_any(self: Arc<Self>) -> Arc<dyn Any + Send + Sync>;
}

thread_local! {
    /// The length of `CLOCKS`, without a destructor, so that the real clock pays one load.
    static ENTERED: Cell<usize> = const { Cell::new(0) };
    static CLOCKS: Scopes<Arc<dyn TestClock>> = const { Scopes::new() };
}

#[inline(always)]
pub(crate) fn is_entered() -> bool {
    ENTERED.try_with(Cell::get).is_ok_and(|entered| entered > 0)
}

#[cold]
pub(crate) fn current() -> Option<Arc<dyn TestClock>> {
    CLOCKS.try_with(Scopes::innermost).ok()?
}

/// Keeps a test clock current on this thread until it is dropped.
#[derive(Debug)]
#[must_use = "the clock is current only while the guard lives"]
pub struct ClockGuard(Option<Scope>);

pub(crate) fn enter(clock: Arc<dyn TestClock>) -> ClockGuard {
    ENTERED.set(ENTERED.get() + 1);
    ClockGuard(CLOCKS.try_with(|clocks| clocks.enter(clock)).ok())
}

impl Drop for ClockGuard {
    fn drop(&mut self) {
        ENTERED.set(ENTERED.get() - 1);
        drop(CLOCKS.try_with(|clocks| clocks.leave(self.0.as_ref()?)));
    }
}
