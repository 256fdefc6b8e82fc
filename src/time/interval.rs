//! Ticks at a fixed period, for tasks.

use super::{
    cadence::Cadence,
    fused,
    missed::MissedTickBehavior,
    sleep::{Sleep, sleep, sleep_until},
};
use crate::{
    clock::{self, Instant, NEVER},
    driver::handle::Driver,
};
use futures_core::{FusedFuture, FusedStream, Stream};
use std::{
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

impl Driver {
    /// Like [`interval`], on this driver as [`sleep`](Self::sleep) is. [`Interval::reset_at`] gives
    /// it another start.
    ///
    /// # Panics
    ///
    /// If `period` is zero.
    ///
    /// # Examples
    ///
    /// ```
    /// use tickwheel::{Driver, Duration};
    ///
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> std::io::Result<()> {
    /// let driver = Driver::builder().thread_name("my-library").build()?;
    /// let mut flushes = driver.interval(Duration::from_millis(5));
    /// flushes.tick().await;
    /// # Ok(()) }
    /// ```
    #[track_caller]
    pub fn interval(&self, period: Duration) -> Interval {
        Interval::new(self.sleep(Duration::ZERO), period)
    }
}

/// The ticks of [`interval`] and [`interval_at`], also as a [`Stream`].
///
/// It does not drift: unless it is reset or set to [`MissedTickBehavior::Delay`], every tick is due
/// a whole number of periods after the one before. Each has the precision of a [`Sleep`].
#[derive(Debug)]
pub struct Interval {
    sleep: Sleep,
    cadence: Cadence,
    /// The last reading of the clock. A burst catches up to it without another.
    seen: u64,
}

impl Interval {
    #[track_caller]
    fn new(sleep: Sleep, period: Duration) -> Self {
        Self {
            cadence: Cadence::new(sleep.deadline().0, period),
            sleep,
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
    #[must_use = "futures do nothing unless they are awaited or polled"]
    pub fn tick(&mut self) -> impl FusedFuture<Output = Instant> + Unpin {
        fused::poll_fn(|cx| self.poll_tick(cx))
    }

    /// Takes the next tick if it is due. If not, the latest `cx` is woken when it is.
    ///
    /// # Panics
    ///
    /// As [`Sleep`] does.
    #[inline]
    pub fn poll_tick(&mut self, cx: &mut Context<'_>) -> Poll<Instant> {
        ready!(Pin::new(&mut self.sleep).poll(cx));
        if !self.cadence.is_catching_up(self.seen) {
            self.seen = self.sleep.now();
        }
        let scheduled = self.cadence.take_tick(self.sleep.deadline().0, self.seen);
        let next = self.cadence.next();
        self.sleep.restart(next, next.saturating_sub(self.seen));
        if next > self.seen && self.cadence.has_slack() {
            self.sleep.add_slack(self.cadence.slack());
        }
        Poll::Ready(Instant(scheduled))
    }

    /// Changes the period and keeps the phase: the next tick is due `period` after the last one was.
    /// Giving the period that it already has changes nothing, however often that is done.
    ///
    /// A first tick, or one that was given its own time by [`reset_at`](Self::reset_at) or the
    /// like, stays where it is. If a shorter period puts the next tick more than 5 ms in the past,
    /// one tick is due at once, and no burst makes up for the time before the change.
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
    /// # tickwheel::ManualClock::new().block_on(async {
    /// let per_byte = Duration::from_nanos(80);
    /// let mut pacer = tickwheel::interval(per_byte);
    /// let start = pacer.deadline();
    /// for packet_size in [1200, 300, 1000] {
    ///     pacer.tick().await;
    ///     pacer.change_period(per_byte * packet_size);
    /// }
    /// assert_eq!(pacer.tick().await, start + per_byte * 2500);
    /// # });
    /// ```
    #[doc(alias = "set_period")]
    #[track_caller]
    pub fn change_period(&mut self, period: Duration) {
        if self.cadence.change_period(period, || self.sleep.now()) {
            self.follow_cadence();
        }
    }

    /// Lets each tick come up to `tolerance` late, so that it can share a wake-up with other timers,
    /// as [`Sleep::with_slack`] does. At most half the period is used.
    ///
    /// The schedule does not drift for it, and [`tick`](Self::tick) still returns the instant that
    /// was scheduled. A tick that is already due is not delayed.
    ///
    /// ```
    /// use tickwheel::Duration;
    ///
    /// let heartbeat = tickwheel::interval(Duration::from_secs(30)).with_slack(Duration::from_secs(1));
    /// ```
    #[must_use]
    pub fn with_slack(mut self, tolerance: Duration) -> Self {
        self.cadence.set_slack(tolerance);
        self.follow_cadence();
        self
    }

    /// How many ticks [`Skip`](MissedTickBehavior::Skip) and [`Delay`](MissedTickBehavior::Delay)
    /// have dropped so far. It rises when the late tick before them is taken.
    ///
    /// ```
    /// use tickwheel::{Duration, MissedTickBehavior};
    ///
    /// # tickwheel::ManualClock::new().block_on(async {
    /// let mut frames = tickwheel::interval(Duration::from_millis(10));
    /// frames.set_missed_tick_behavior(MissedTickBehavior::Skip);
    /// tickwheel::sleep(Duration::from_millis(35)).await;
    /// frames.tick().await;
    /// assert_eq!(frames.missed_ticks(), 3);
    /// # });
    /// ```
    #[doc(alias = "skipped")]
    pub fn missed_ticks(&self) -> u64 {
        self.cadence.missed()
    }

    /// Starts again, with the next tick one period from now.
    pub fn reset(&mut self) {
        let length = clock::nanos(self.period());
        self.cadence
            .restart_from(match self.sleep.deadline_after(length) {
                NEVER => self.sleep.now(),
                next => next - length,
            });
        self.sleep.restart(self.cadence.next(), length);
        self.add_slack();
    }

    /// Starts again, with the next tick now.
    pub fn reset_immediately(&mut self) {
        self.reset_after(Duration::ZERO);
    }

    /// Starts again, with the next tick `after` from now.
    pub fn reset_after(&mut self, after: Duration) {
        let length = clock::nanos(after);
        self.cadence.restart_at(self.sleep.deadline_after(length));
        self.sleep.restart(self.cadence.next(), length);
        self.add_slack();
    }

    /// Starts again, with the next tick at `deadline`.
    pub fn reset_at(&mut self, deadline: impl Into<Instant>) {
        self.cadence.restart_at(deadline.into().0);
        self.follow_cadence();
    }

    /// What it does after a late tick.
    pub fn missed_tick_behavior(&self) -> MissedTickBehavior {
        self.cadence.behavior
    }

    /// Sets what it does after a late tick. The default is [`MissedTickBehavior::Burst`].
    pub fn set_missed_tick_behavior(&mut self, behavior: MissedTickBehavior) {
        self.cadence.behavior = behavior;
    }

    /// The time between ticks.
    pub fn period(&self) -> Duration {
        self.cadence.period()
    }

    /// When the next tick is due, with any [slack](Self::with_slack).
    #[inline]
    pub fn deadline(&self) -> Instant {
        self.sleep.deadline()
    }

    fn follow_cadence(&mut self) {
        Pin::new(&mut self.sleep).reset(Instant(self.cadence.next()));
        self.add_slack();
    }

    fn add_slack(&mut self) {
        if self.cadence.has_slack() && !self.sleep.is_elapsed() {
            self.sleep.add_slack(self.cadence.slack());
        }
    }
}

impl Stream for Interval {
    type Item = Instant;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Instant>> {
        self.get_mut().poll_tick(cx).map(Some)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (usize::MAX, None)
    }
}

impl FusedStream for Interval {
    fn is_terminated(&self) -> bool {
        false
    }
}
