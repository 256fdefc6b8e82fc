//! When the ticks of a repeating timer are due. It has no clock and does no waiting.

use super::missed::{JITTER, MissedTickBehavior, checked_period};
use crate::clock;
use std::time::Duration;

#[derive(Debug)]
pub(super) struct Cadence {
    next: u64,
    /// The time that `next` is one period after, unless `next` was given outright.
    base: Option<u64>,
    period: Duration,
    slack: u64,
    missed: u64,
    pub(super) behavior: MissedTickBehavior,
}

impl Cadence {
    #[track_caller]
    pub(super) fn new(first: u64, period: Duration) -> Self {
        checked_period(period);
        Self {
            next: first,
            base: None,
            period,
            slack: 0,
            missed: 0,
            behavior: MissedTickBehavior::default(),
        }
    }

    /// When the next tick is scheduled, before any slack.
    #[inline]
    pub(super) fn next(&self) -> u64 {
        self.next
    }

    pub(super) fn period(&self) -> Duration {
        self.period
    }

    /// How many ticks have been dropped.
    pub(super) fn missed(&self) -> u64 {
        self.missed
    }

    pub(super) fn set_slack(&mut self, tolerance: Duration) {
        self.slack = clock::nanos(tolerance);
    }

    #[inline]
    pub(super) fn has_slack(&self) -> bool {
        self.slack > 0
    }

    pub(super) fn slack(&self) -> Duration {
        slack_within(Duration::from_nanos(self.slack), self.period)
    }

    /// Whether `take_tick` can do with this old reading of the clock, as a burst has yet to reach it.
    #[inline]
    pub(super) fn is_catching_up(&self, seen: u64) -> bool {
        self.behavior == MissedTickBehavior::Burst
            && self.next.saturating_add(clock::nanos(self.period)) <= seen
    }

    /// Takes the next tick at `now`, and returns when it was scheduled. With its slack it was `due`,
    /// and only the time since then counts as lateness.
    #[inline]
    pub(super) fn take_tick(&mut self, due: u64, now: u64) -> u64 {
        let (scheduled, period) = (self.next, clock::nanos(self.period));
        let base = match self.behavior {
            MissedTickBehavior::Delay if self.behavior.base(due, now, period) == due => scheduled,
            behavior => behavior.base(scheduled, now, period),
        };
        if base != scheduled {
            self.missed += (base - scheduled) / period;
        }
        self.restart_from(base);
        scheduled
    }

    /// Returns whether the period is a new one.
    #[track_caller]
    pub(super) fn change_period(&mut self, period: Duration, now: impl FnOnce() -> u64) -> bool {
        let length = checked_period(period);
        if std::mem::replace(&mut self.period, period) == period {
            return false;
        }
        let Some(base) = &mut self.base else {
            return true;
        };
        // The old period owed no tick before `self.next`, so a shorter one gets no backlog there.
        let next = base.saturating_add(length);
        if self.next.saturating_sub(next) > JITTER {
            let overdue = now().min(self.next).saturating_sub(next);
            if overdue > JITTER {
                *base += overdue - overdue % length;
            }
        }
        self.next = base.saturating_add(length);
        true
    }

    pub(super) fn restart_at(&mut self, next: u64) {
        (self.next, self.base) = (next, None);
    }

    /// Starts again, with the next tick one period after `base`.
    #[inline]
    pub(super) fn restart_from(&mut self, base: u64) {
        self.base = Some(base);
        self.next = base.saturating_add(clock::nanos(self.period));
    }
}

/// The slack that a repeating timer uses. With more, a tick could be rounded onto the next.
pub(super) fn slack_within(tolerance: Duration, period: Duration) -> Duration {
    tolerance.min(period / 2)
}
