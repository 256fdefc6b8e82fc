//! A sleep's timer on a test clock.

use crate::{
    clock::test::TestClock,
    driver::simulation::{Action, Simulation},
    wheel::Key,
};
use std::{sync::Arc, task::Waker};

pub(super) struct SimulatedTimer {
    pub(super) simulation: Arc<Simulation>,
    key: Option<Key>,
    pub(super) yielded: bool,
}

impl SimulatedTimer {
    /// A timer on this thread's test clock, if it has one.
    #[inline(always)]
    pub(super) fn on_current_clock() -> Option<Box<Self>> {
        Simulation::current().map(Self::new)
    }

    #[cold]
    fn new(simulation: Arc<Simulation>) -> Box<Self> {
        Box::new(Self {
            simulation,
            key: None,
            yielded: false,
        })
    }

    pub(super) fn now(&self) -> u64 {
        self.simulation.now()
    }

    pub(super) fn is_armed(&self) -> bool {
        self.key.is_some()
    }

    /// Returns whether the deadline has come. If not, `waker` will be woken then.
    pub(super) fn poll(&mut self, deadline: u64, waker: &Waker) -> bool {
        if deadline > self.simulation.now() {
            let wake = || Action::Wake(waker.clone());
            if !self
                .key
                .is_some_and(|key| self.simulation.replace(key, wake()))
            {
                self.key = Some(self.simulation.arm(deadline, wake()));
            }
        }
        // Looked at again, because another thread may have advanced the clock meanwhile.
        let due = deadline <= self.simulation.now();
        if due {
            self.cancel();
        }
        due
    }

    pub(super) fn reset(&mut self, deadline: u64) {
        self.yielded = false;
        let Some(key) = self.key else { return };
        if !self.simulation.reset(key, deadline) || deadline <= self.simulation.now() {
            if let Some(Action::Wake(waker)) = self.cancel() {
                waker.wake();
            }
        }
    }

    pub(super) fn cancel(&mut self) -> Option<Action> {
        self.simulation.cancel(self.key.take()?)
    }
}

impl Drop for SimulatedTimer {
    fn drop(&mut self) {
        self.cancel();
    }
}
