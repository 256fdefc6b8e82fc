//! Ticks at a fixed period, for tasks.

use super::{
    missed::{MissedTickBehavior, checked_period},
    sleep::{Sleep, sleep, sleep_until},
};
use crate::clock::{self, Instant};
use std::{
    future::poll_fn,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

/// Ticks now, and then once every `period`.
///
/// # Panics
///
/// If `period` is zero.
///
/// # Examples
///
/// ```
/// use tickwheel::Duration;
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let mut interval = tickwheel::interval(Duration::from_micros(500));
/// let first = interval.tick().await;
/// assert_eq!(interval.tick().await, first + Duration::from_micros(500));
/// # }
/// ```
#[track_caller]
pub fn interval(period: Duration) -> Interval {
    Interval::new(sleep(Duration::ZERO), period)
}

/// Ticks at `start`, and then once every `period`.
///
/// # Panics
///
/// If `period` is zero.
#[track_caller]
pub fn interval_at(start: impl Into<Instant>, period: Duration) -> Interval {
    Interval::new(sleep_until(start), period)
}

/// The ticks of [`interval`] and [`interval_at`], also as a [`Stream`](futures_core::Stream).
///
/// It does not drift: unless it is reset or set to [`MissedTickBehavior::Delay`], every tick is due
/// a whole number of periods after the start. Each has the precision of a [`Sleep`].
#[derive(Debug)]
pub struct Interval {
    sleep: Sleep,
    period: Duration,
    behavior: MissedTickBehavior,
    /// The last reading of the clock. A burst catches up to it without another.
    seen: u64,
}

impl Interval {
    #[track_caller]
    fn new(sleep: Sleep, period: Duration) -> Self {
        checked_period(period);
        Self {
            sleep,
            period,
            behavior: MissedTickBehavior::default(),
            seen: 0,
        }
    }

    /// Waits for the next tick, and returns the instant that it was scheduled for.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped before it completes, no tick is consumed.
    ///
    /// # Panics
    ///
    /// As [`Sleep`] does.
    #[inline]
    pub async fn tick(&mut self) -> Instant {
        poll_fn(|cx| self.poll_tick(cx)).await
    }

    /// Takes the next tick if it is due. If not, the latest `cx` is woken when it is.
    ///
    /// # Panics
    ///
    /// As [`Sleep`] does.
    #[inline]
    pub fn poll_tick(&mut self, cx: &mut Context<'_>) -> Poll<Instant> {
        ready!(Pin::new(&mut self.sleep).poll(cx));
        let (scheduled, period) = (self.deadline(), clock::nanos(self.period));
        if self.behavior != MissedTickBehavior::Burst
            || scheduled.0.saturating_add(period) > self.seen
        {
            self.seen = self.sleep.now();
        }
        let next = self.behavior.next(scheduled.0, self.seen, period);
        self.sleep.restart(next, next.saturating_sub(self.seen));
        Poll::Ready(scheduled)
    }

    /// Starts again, with the next tick one period from now.
    pub fn reset(&mut self) {
        self.reset_after(self.period);
    }

    /// Starts again, with the next tick now.
    pub fn reset_immediately(&mut self) {
        self.reset_after(Duration::ZERO);
    }

    /// Starts again, with the next tick `after` from now.
    pub fn reset_after(&mut self, after: Duration) {
        let length = clock::nanos(after);
        self.sleep
            .restart(self.sleep.deadline_after(length), length);
    }

    /// Starts again, with the next tick at `deadline`.
    pub fn reset_at(&mut self, deadline: impl Into<Instant>) {
        Pin::new(&mut self.sleep).reset(deadline);
    }

    /// What it does after a late tick.
    pub fn missed_tick_behavior(&self) -> MissedTickBehavior {
        self.behavior
    }

    /// Sets what it does after a late tick. The default is [`MissedTickBehavior::Burst`].
    pub fn set_missed_tick_behavior(&mut self, behavior: MissedTickBehavior) {
        self.behavior = behavior;
    }

    /// The time between ticks.
    pub fn period(&self) -> Duration {
        self.period
    }

    /// When the next tick is due.
    #[inline]
    pub fn deadline(&self) -> Instant {
        self.sleep.deadline()
    }
}

impl futures_core::Stream for Interval {
    type Item = Instant;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Instant>> {
        self.get_mut().poll_tick(cx).map(Some)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (usize::MAX, None)
    }
}
