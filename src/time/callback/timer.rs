//! One run of a callback, on a driver or on a test clock.

use crate::{
    clock::{self, current, simulation::Simulation, start},
    driver::{Tolerance, handle::Driver, registration::CallbackKey},
    wheel::Key,
};
use std::{
    sync::{Arc, Weak},
    task::Waker,
};

#[derive(Clone)]
pub(super) enum Timer {
    System(CallbackKey),
    /// Weak, because the simulation owns the callback, which may own this.
    Simulated(Weak<Simulation>, Key),
}

impl Timer {
    #[inline]
    pub(super) fn on_system_clock(deadline: u64, length: u64, callback: Waker) -> Self {
        let tolerance = Tolerance::for_length(length);
        Self::System(CallbackKey::arm(deadline, tolerance, callback))
    }

    #[cold]
    pub(super) fn simulated(simulation: &Arc<Simulation>, deadline: u64, callback: Waker) -> Self {
        let key = simulation.arm(deadline, callback);
        Self::Simulated(Arc::downgrade(simulation), key)
    }

    /// This and the resets return false if the timer has fired or is gone.
    #[inline]
    pub(super) fn cancel(&self) -> bool {
        match self {
            Self::System(key) => key.cancel().is_some(),
            Self::Simulated(simulation, key) => simulation
                .upgrade()
                .is_some_and(|clock| clock.cancel(*key).is_some()),
        }
    }

    #[inline]
    pub(super) fn reset(&self, deadline: u64, length: u64) -> bool {
        match self {
            Self::System(key) => key.reset(deadline, Tolerance::for_length(length)),
            Self::Simulated(simulation, key) => simulation
                .upgrade()
                .is_some_and(|clock| clock.reset(*key, deadline)),
        }
    }

    #[inline]
    pub(super) fn reset_after(&self, length: u64) -> bool {
        let deadline = match self {
            Self::System(_) => start::deadline_after(length),
            Self::Simulated(simulation, _) => time_of(simulation).saturating_add(length),
        };
        self.reset(deadline, length)
    }
}

/// Where all the runs of one callback are armed.
pub(super) enum Source {
    /// The handle keeps the driver open for the next run.
    Driver(Driver),
    Simulation(Weak<Simulation>),
}

impl Source {
    /// This thread's test clock, or else the driver.
    pub(super) fn test_clock_or(driver: impl FnOnce() -> Driver) -> Self {
        match current::simulation() {
            None => Self::Driver(driver()),
            Some(simulation) => Self::Simulation(Arc::downgrade(&simulation)),
        }
    }

    /// False once the driver has been shut down, or the test clock is gone.
    #[inline]
    pub(super) fn is_running(&self) -> bool {
        match self {
            Self::Driver(driver) => driver.0.is_running(),
            Self::Simulation(simulation) => simulation.strong_count() > 0,
        }
    }

    pub(super) fn now(&self) -> u64 {
        match self {
            Self::Driver(_) => clock::system_now(),
            Self::Simulation(simulation) => time_of(simulation),
        }
    }

    #[inline]
    pub(super) fn deadline_after(&self, length: u64) -> u64 {
        match self {
            Self::Driver(_) => start::deadline_after(length),
            Self::Simulation(simulation) => time_of(simulation).saturating_add(length),
        }
    }

    /// Where the grid for slack starts.
    pub(super) fn origin(&self) -> u64 {
        match self {
            Self::Driver(_) => 0,
            Self::Simulation(simulation) => simulation.upgrade().map_or(0, |it| it.origin),
        }
    }

    /// Drops `callback` and returns `None` if the source is not running.
    pub(super) fn arm(&self, deadline: u64, length: u64, callback: Waker) -> Option<Timer> {
        match self {
            Self::Driver(driver) => {
                let tolerance = Tolerance::for_length(length);
                CallbackKey::arm_on(driver, deadline, tolerance, callback).map(Timer::System)
            }
            Self::Simulation(simulation) => {
                Some(Timer::simulated(&simulation.upgrade()?, deadline, callback))
            }
        }
    }

    /// Keeps a test clock alive, so that its timers, which own user code, are not dropped under a lock.
    #[inline]
    pub(super) fn keep_alive(&self) -> Option<Arc<Simulation>> {
        match self {
            Self::Driver(_) => None,
            Self::Simulation(simulation) => simulation.upgrade(),
        }
    }
}

fn time_of(simulation: &Weak<Simulation>) -> u64 {
    simulation.upgrade().map_or(0, |it| it.now())
}
