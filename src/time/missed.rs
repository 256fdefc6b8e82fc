//! What a repeating timer does when it falls behind.

use crate::clock::{self, Instant, MILLISECOND};
use std::time::Duration;

/// Lateness below this is jitter, unless the period is shorter still.
pub(super) const JITTER: u64 = 5 * MILLISECOND;

/// What an [`Interval`](crate::Interval) or a [`Ticker`](crate::blocking::Ticker) does after a tick
/// that was taken late: by more than 5 ms or one period, whichever is less.
///
/// The late tick itself is always delivered. With a period of 10 ms, if the tick due at 10 is taken
/// at 35, the next ones are due at:
///
/// | | |
/// |---|---|
/// | `Burst` | 20, 30, 40, 50 |
/// | `Delay` | 45, 55, 65, 75 |
/// | `Skip` | 40, 50, 60, 70 |
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum MissedTickBehavior {
    /// Deliver every tick, as fast as they are taken, until back on schedule.
    #[default]
    Burst,
    /// Start the schedule again from the moment that the late tick was taken.
    Delay,
    /// Drop the ticks that have passed, and keep to the schedule.
    Skip,
}

impl MissedTickBehavior {
    /// When the next tick is due, if the one `scheduled` was taken at `now`. This is the rule that
    /// intervals follow, for repeating timers on a [`Reactor`](crate::Reactor).
    ///
    /// # Panics
    ///
    /// If `period` is zero.
    ///
    /// # Examples
    ///
    /// ```
    /// use tickwheel::{Duration, Instant, MissedTickBehavior};
    ///
    /// let (start, ms) = (Instant::now(), Duration::from_millis);
    /// let next = MissedTickBehavior::Skip.next_tick(start + ms(10), start + ms(35), ms(10));
    /// assert_eq!(next, start + ms(40));
    /// ```
    #[inline]
    #[track_caller]
    pub fn next_tick(
        self,
        scheduled: impl Into<Instant>,
        now: impl Into<Instant>,
        period: Duration,
    ) -> Instant {
        Instant(self.next(scheduled.into().0, now.into().0, checked_period(period)))
    }

    #[inline]
    pub(super) fn next(self, scheduled: u64, now: u64, period: u64) -> u64 {
        self.base(scheduled, now, period).saturating_add(period)
    }

    /// The time that the next tick is one period after.
    #[inline]
    pub(super) fn base(self, scheduled: u64, now: u64, period: u64) -> u64 {
        let late = now.saturating_sub(scheduled);
        match self {
            _ if late <= JITTER.min(period) => scheduled,
            Self::Burst => scheduled,
            Self::Delay => now,
            Self::Skip => now - late % period,
        }
    }
}

#[inline]
#[track_caller]
pub(super) fn checked_period(period: Duration) -> u64 {
    assert!(!period.is_zero(), "a timer's period must not be zero");
    clock::nanos(period)
}
