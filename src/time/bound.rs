//! The timer of a sleep that was made on a test clock or on a given driver, and keeps to it.

use super::{budget::Yields, system::SystemTimer};
use crate::{
    clock::{self, NEVER, current::TestClock, simulation::Simulation},
    driver::handle::Driver,
    wheel::Key,
};
use std::{
    sync::Arc,
    task::{Context, Poll},
};

pub(super) struct BoundTimer {
    clock: Option<TestClock>,
    driver: Option<Driver>,
    /// On a simulated clock this is always `Due`, and only counts the yields.
    system: SystemTimer,
    /// The timer in the simulation, while it is armed there.
    simulated: Option<Key>,
}

impl BoundTimer {
    /// The timer is due until it is reset.
    pub(super) fn new(clock: Option<TestClock>, driver: Option<Driver>) -> Box<Self> {
        Box::new(Self {
            clock,
            driver,
            system: SystemTimer::new(0),
            simulated: None,
        })
    }

    pub(super) fn simulation(&self) -> Option<Arc<Simulation>> {
        match self.clock.as_ref()? {
            TestClock::Simulated(simulation) => Some(simulation.clone()),
            TestClock::Pausable(runtime) => runtime.has_been_paused().then(|| runtime.simulation()),
        }
    }

    pub(super) fn now(&self) -> u64 {
        self.simulation()
            .map_or_else(clock::system_now, |simulation| simulation.now())
    }

    pub(super) fn poll(&mut self, deadline: u64, cx: &mut Context<'_>) -> Poll<u64> {
        if let Some(simulation) = self.simulation() {
            return self.poll_simulated(simulation, deadline, cx);
        }
        let poll = self.system.poll(deadline, self.driver.as_ref(), cx);
        if let Some(TestClock::Pausable(runtime)) = &mut self.clock {
            match self.system {
                SystemTimer::Armed(_) => runtime.watch(deadline, cx),
                _ => runtime.cancel(),
            }
        }
        poll
    }

    fn poll_simulated(
        &mut self,
        simulation: Arc<Simulation>,
        deadline: u64,
        cx: &mut Context<'_>,
    ) -> Poll<u64> {
        // The runtime has been paused since the timer was made, so it leaves the system's clock.
        if let Some(TestClock::Pausable(_)) = self.clock {
            self.system.disarm(deadline);
            self.system = SystemTimer::new(0);
            self.clock = Some(TestClock::Simulated(simulation.clone()));
        }
        let waited = self.simulated.is_some();
        if deadline > simulation.now() {
            let replace = |key| simulation.replace(key, cx.waker().clone());
            if !self.simulated.is_some_and(replace) {
                self.simulated = Some(simulation.arm(deadline, cx.waker().clone()));
            }
        }
        // The time is read again, because another thread may have advanced the clock meanwhile.
        if deadline > simulation.now() {
            return Poll::Pending;
        }
        self.disarm(deadline);
        self.system.complete(NEVER, waited, cx)
    }

    pub(super) fn yields(&self) -> Yields {
        self.system.yields()
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.simulated.is_some() || self.system.is_waiting()
    }

    /// As [`SystemTimer::reset`].
    pub(super) fn reset(&mut self, old: u64, new: u64, length: impl FnOnce() -> u64) {
        let simulation = match &mut self.clock {
            Some(TestClock::Simulated(simulation)) => simulation,
            Some(TestClock::Pausable(runtime)) => {
                runtime.reset(new);
                return self.system.reset(old, new, length);
            }
            None => return self.system.reset(old, new, length),
        };
        self.system = SystemTimer::new(0);
        let moved = |key| new > simulation.now() && simulation.reset(key, new);
        // The time is read again, as in `poll_simulated`.
        if let Some(key) = (self.simulated).take_if(|key| !moved(*key) || new <= simulation.now()) {
            simulation.cancel(key).into_iter().for_each(|it| it.wake());
        }
    }

    pub(super) fn disarm(&mut self, deadline: u64) {
        self.system.disarm(deadline);
        match (&mut self.clock, self.simulated.take()) {
            (Some(TestClock::Simulated(simulation)), Some(key)) => drop(simulation.cancel(key)),
            (Some(TestClock::Pausable(runtime)), _) => runtime.cancel(),
            _ => {}
        }
    }
}
