//! Timers that fire and start again, over and over.

use std::time::{Duration, Instant};

use crate::measure::{Dice, Lengths, Round, ms, observe, tally};
use crate::peers::rig::Rig;
use crate::peers::timers::Sleeps;
use crate::suite::Entrant;

/// Only this many of a crowd note their lateness, or reading the clock would be much of the cost.
const WATCHED: usize = 200;

#[derive(Clone, Copy)]
pub struct Crowd {
    pub size: usize,
    shortest: Duration,
    longest: Duration,
}

impl Crowd {
    /// Lengths vary, so that they do not lock on to a library's ticks.
    pub const fn new(size: usize, shortest: Duration, longest: Duration) -> Self {
        Self {
            size,
            shortest,
            longest,
        }
    }

    /// Timers of about 100 ms, of which `rate` fire each second.
    pub const fn firing(rate: usize) -> Self {
        Self::new(rate / 10, ms(50), ms(150))
    }

    pub fn lengths(self) -> Lengths {
        Lengths::Uniform(self.shortest, self.longest)
    }

    /// When a member's timer of this length, started now, is due; if that member is watched.
    #[inline]
    pub fn deadline(member: usize, length: Duration) -> Option<Instant> {
        (member < WATCHED).then(|| Instant::now() + length)
    }

    /// Counts a firing.
    #[inline]
    pub fn fired(deadline: Option<Instant>) {
        if let Some(deadline) = deadline {
            tally::delay(tally::lateness(deadline));
        }
        tally::add(1);
    }

    /// Measures once the first timers, which are shorter to put the members out of step, are over.
    pub fn steady_state(self) -> Round {
        observe(self.longest.max(ms(20)), self.size)
    }

    /// Makes each member a task that sleeps.
    pub fn sleep<T: Sleeps>(self, entrant: &Entrant<T>, workers: usize) -> Round {
        let (rig, lengths) = (Rig::new(entrant.mode, workers), self.lengths());
        for member in 0..self.size {
            rig.handle.spawn(async move {
                let mut dice = Dice::new(member);
                let mut length = dice.remainder(lengths);
                loop {
                    let deadline = Self::deadline(member, length);
                    T::sleep(length).await;
                    Self::fired(deadline);
                    length = dice.length(lengths);
                }
            });
        }
        self.steady_state()
    }
}
