//! When ticks are due, counted from the start of a run.

use std::time::Duration;

use tickwheel::MissedTickBehavior;

/// Each timer ticks once a period, from its first tick up to and including `duration`.
#[derive(Clone, Copy)]
pub struct Schedule {
    pub period: Duration,
    pub duration: Duration,
    pub timers: u32,
    pub missed: MissedTickBehavior,
}

impl Schedule {
    /// The timers' first ticks, which divide the first period evenly. None is at the very start.
    pub fn first_ticks(self) -> impl Iterator<Item = Duration> {
        let soonest = Duration::from_nanos(1);
        (1..=self.timers).map(move |nth| (self.period * nth / self.timers).max(soonest))
    }

    /// How many ticks fall due in the first `elapsed` of a run.
    pub fn due(self, elapsed: Duration) -> u64 {
        self.first_ticks()
            .filter_map(|first| elapsed.min(self.duration).checked_sub(first))
            .map(|rest| (rest.as_nanos() / self.period.as_nanos()) as u64 + 1)
            .fold(0, u64::saturating_add)
    }
}
