//! Exact sleeps and tickers for plain threads, with no driver and no descriptor.
//!
//! By default these sleep in the kernel until shortly before the deadline and spin for the rest,
//! which on an idle machine lands within about a microsecond. Each thread learns its own margin.
//! They leave the thread's timer slack as it was.
//!
//! They always wait in real time. On a thread that is on a test clock, a deadline is a reading of
//! that clock, and the wait is for the time that is left on it.

use super::{cadence::Cadence, missed::MissedTickBehavior};
use crate::{
    clock::{self, Instant, current::on_system_clock},
    park::{
        thread::{Stop, block_until},
        wait::Wait,
    },
};
use std::{fmt, sync::Arc, time::Duration};

/// Blocks the thread for `duration`, and never less.
///
/// ```
/// use std::time::{Duration, Instant};
///
/// let start = Instant::now();
/// tickwheel::blocking::sleep(Duration::from_micros(200));
/// assert!(start.elapsed() >= Duration::from_micros(200));
/// ```
#[doc(alias = "Sleep")]
pub fn sleep(duration: Duration) {
    let deadline = clock::system_now().saturating_add(clock::nanos(duration));
    block_until(deadline, Wait::Precise, None);
}

/// Blocks the thread until `deadline`.
pub fn sleep_until(deadline: impl Into<Instant>) {
    sleep_until_with(deadline, Wait::Precise);
}

/// Blocks the thread until `deadline`, waiting in the given way.
pub fn sleep_until_with(deadline: impl Into<Instant>, wait: Wait) {
    block_until(on_system_clock(deadline.into().0), wait, None);
}

/// Ends a [`Ticker`] from any thread.
#[derive(Clone)]
pub struct Stopper(Arc<Stop>);

impl Stopper {
    /// Wakes the ticker if it is waiting. From now on it gives `None`, even for ticks that are due.
    #[doc(alias = "Stop")]
    pub fn stop(&self) {
        self.0.set();
    }
}

impl fmt::Debug for Stopper {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stopper")
            .field("stopped", &self.0.is_set())
            .finish()
    }
}

/// One tick of a [`Ticker`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tick {
    /// When it was due.
    pub scheduled: Instant,
    /// How many ticks were dropped between the last one and this. Always 0 under
    /// [`MissedTickBehavior::Burst`].
    pub missed: u64,
}

/// An iterator that blocks the thread until each tick of a fixed period, with no drift.
///
/// ```
/// use tickwheel::{Duration, MissedTickBehavior, blocking::Ticker};
///
/// let mut ticker = Ticker::new(Duration::from_micros(100));
/// ticker.set_missed_tick_behavior(MissedTickBehavior::Skip);
/// for tick in ticker.take(10) {
///     println!("{:?} late, {} missed", tick.scheduled.elapsed(), tick.missed);
/// }
/// ```
#[derive(Debug)]
#[doc(alias = "NewTicker")]
pub struct Ticker {
    cadence: Cadence,
    /// How many dropped ticks have been reported in a `Tick`.
    reported: u64,
    wait: Wait,
    stopper: Stopper,
}

impl Ticker {
    /// Ticks now, as an [`interval`](crate::interval()) does, and then once every `period`.
    ///
    /// # Panics
    ///
    /// If `period` is zero.
    #[track_caller]
    pub fn new(period: Duration) -> Self {
        Self::starting_at(Instant::now(), period)
    }

    /// Ticks at `start`, and then once every `period`.
    ///
    /// # Panics
    ///
    /// If `period` is zero.
    #[track_caller]
    pub fn starting_at(start: impl Into<Instant>, period: Duration) -> Self {
        Self {
            cadence: Cadence::new(on_system_clock(start.into().0), period),
            reported: 0,
            wait: Wait::Precise,
            stopper: Stopper(Arc::default()),
        }
    }

    /// The time between ticks.
    pub fn period(&self) -> Duration {
        self.cadence.period()
    }

    /// Starts again with a new period. The next tick is one such period from now. To keep the
    /// phase, use [`change_period`](Self::change_period).
    ///
    /// # Panics
    ///
    /// If `period` is zero.
    #[doc(alias = "Reset")]
    #[track_caller]
    pub fn set_period(&mut self, period: Duration) {
        let now = clock::system_now();
        self.cadence.change_period(period, || now);
        self.cadence.restart_from(now);
        self.reported = self.cadence.missed();
    }

    /// Changes the period and keeps the phase, as
    /// [`Interval::change_period`](crate::Interval::change_period) does.
    ///
    /// # Panics
    ///
    /// If `period` is zero.
    ///
    /// # Examples
    ///
    /// ```
    /// use tickwheel::{Duration, blocking::Ticker};
    ///
    /// let mut ticker = Ticker::new(Duration::from_micros(100));
    /// let first = ticker.next().unwrap().scheduled;
    /// ticker.change_period(Duration::from_micros(250));
    /// assert_eq!(ticker.next().unwrap().scheduled, first + Duration::from_micros(250));
    /// ```
    #[track_caller]
    pub fn change_period(&mut self, period: Duration) {
        self.cadence.change_period(period, clock::system_now);
    }

    /// How many ticks have been dropped so far, as
    /// [`Interval::missed_ticks`](crate::Interval::missed_ticks) counts them.
    #[doc(alias = "skipped")]
    pub fn missed_ticks(&self) -> u64 {
        self.cadence.missed()
    }

    /// Sets what it does after a late tick. The default is [`MissedTickBehavior::Burst`].
    pub fn set_missed_tick_behavior(&mut self, behavior: MissedTickBehavior) {
        self.cadence.behavior = behavior;
    }

    /// Sets how it waits. The default is [`Wait::Precise`].
    pub fn set_wait(&mut self, wait: Wait) {
        self.wait = wait;
    }

    /// A handle that ends this ticker.
    pub fn stopper(&self) -> Stopper {
        self.stopper.clone()
    }
}

impl Iterator for Ticker {
    type Item = Tick;

    fn next(&mut self) -> Option<Tick> {
        let scheduled = self.cadence.next();
        let now = block_until(scheduled, self.wait, Some(&self.stopper.0));
        if self.stopper.0.is_set() {
            return None;
        }
        let missed = self.cadence.missed() - self.reported;
        self.reported = self.cadence.missed();
        let scheduled = Instant(self.cadence.take_tick(scheduled, now));
        Some(Tick { scheduled, missed })
    }
}

impl std::iter::FusedIterator for Ticker {}
