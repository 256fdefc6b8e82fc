//! What a driver has done so far.

use crate::util::sync::{Ordering::Relaxed, unmodelled::AtomicU64};
use std::{
    array, fmt,
    ops::{AddAssign, Sub},
    time::Duration,
};

/// A snapshot of a [`Driver`](crate::Driver)'s counts, for sleeps and callbacks together.
///
/// `armed` is always `pending + fired + cancelled`. A sleep is armed when it is first polled, and
/// not at all if it is due by then. One that is polled on another thread moves there, which counts
/// as cancelling it and arming another.
///
/// Subtracting an earlier snapshot gives the counts and the lateness of the time in between. The
/// difference keeps the later snapshot's `pending` and durations.
///
/// ```
/// let driver = tickwheel::Driver::builder().build()?;
/// let before = driver.stats();
/// let last_period = &driver.stats() - &before;
/// assert_eq!((last_period.fired, last_period.lateness.quantile(0.99)), (0, None));
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Stats {
    /// Timers that are waiting now.
    pub pending: u64,
    /// Timers that have been armed.
    pub armed: u64,
    /// Timers that have fired.
    pub fired: u64,
    /// Timers that were cancelled or dropped before they fired.
    pub cancelled: u64,
    /// Times that the driver's threads, or its host, woke to look for due timers.
    pub wakeups: u64,
    /// Callbacks and wakers that have panicked.
    pub panics: u64,
    /// How long after their deadlines the driver took up the timers that it fired.
    pub lateness: Lateness,
    /// How long ago the driver should have looked at a wheel that still has timers. More than a
    /// millisecond or two means that a callback, the host or the machine is holding it up.
    pub overdue: Duration,
    /// How long the callback that is running now has run, or zero if there is none.
    pub running_callback: Duration,
    /// The longest that a callback has run, or is running. Later callbacks wait for it.
    pub longest_callback: Duration,
}

impl Stats {
    pub(super) fn combine(sleeps: Self, callbacks: Self) -> Self {
        Self {
            pending: sleeps.pending + callbacks.pending,
            overdue: sleeps.overdue.max(callbacks.overdue),
            ..callbacks.with_counts(&sleeps, u64::saturating_add)
        }
    }

    fn with_counts(&self, other: &Self, operation: fn(u64, u64) -> u64) -> Self {
        let bucket = |index: usize| operation(self.lateness.0[index], other.lateness.0[index]);
        Self {
            armed: operation(self.armed, other.armed),
            fired: operation(self.fired, other.fired),
            cancelled: operation(self.cancelled, other.cancelled),
            wakeups: operation(self.wakeups, other.wakeups),
            panics: operation(self.panics, other.panics),
            lateness: Lateness(array::from_fn(bucket)),
            ..*self
        }
    }
}

impl Sub for &Stats {
    type Output = Stats;

    fn sub(self, earlier: Self) -> Stats {
        self.with_counts(earlier, u64::saturating_sub)
    }
}

impl Sub for Stats {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        &self - &earlier
    }
}

/// How late timers fired, counted in buckets that each reach twice as far as the one before.
#[derive(Clone)]
pub struct Lateness([u64; 64]);

impl Lateness {
    /// Each bucket that is not empty, in order: its upper bound, and how many timers it counts.
    pub fn buckets(&self) -> impl Iterator<Item = (Duration, u64)> {
        let bounds = (0..64)
            .rev()
            .map(|shift| Duration::from_nanos(u64::MAX >> shift));
        bounds.zip(self.0).filter(|&(_, count)| count > 0)
    }

    /// A lateness that the given share of timers, from 0.0 to 1.0, did not exceed. It is up to
    /// twice the true figure, and `None` if no timer has fired.
    pub fn quantile(&self, share: f64) -> Option<Duration> {
        let wanted = share.clamp(0.0, 1.0) * self.0.iter().sum::<u64>() as f64;
        let mut seen = 0;
        self.buckets().find_map(|(bound, count)| {
            seen += count;
            (seen as f64 >= wanted).then_some(bound)
        })
    }
}

impl Default for Lateness {
    fn default() -> Self {
        Self([0; 64])
    }
}

impl fmt::Debug for Lateness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.buckets()).finish()
    }
}

/// The counts of one or more shards. They follow from the wheel's own, so arming counts nothing.
#[derive(Clone, Copy, Default)]
pub(super) struct Totals {
    pub(super) armed: u64,
    pub(super) pending: u64,
    pub(super) fired: u64,
    /// The earliest next expiration of those that have timers.
    pub(super) next: Option<u64>,
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.armed += other.armed;
        self.pending += other.pending;
        self.fired += other.fired;
        self.next = self.next.into_iter().chain(other.next).min();
    }
}

/// An engine's own counts. They are atomic so that a reader takes no lock that a turn needs.
pub(super) struct Counters {
    wakeups: AtomicU64,
    panics: AtomicU64,
    lateness: [AtomicU64; 64],
    /// When the batch that is being fired began, or zero.
    batch_began: AtomicU64,
    longest_batch: AtomicU64,
}

impl Default for Counters {
    fn default() -> Self {
        let zero = || AtomicU64::new(0);
        Self {
            wakeups: zero(),
            panics: zero(),
            lateness: array::from_fn(|_| zero()),
            batch_began: zero(),
            longest_batch: zero(),
        }
    }
}

impl Counters {
    pub(super) fn count_wakeup(&self) {
        self.wakeups.fetch_add(1, Relaxed);
    }

    pub(super) fn count_panic(&self) {
        self.panics.fetch_add(1, Relaxed);
    }

    #[inline]
    pub(super) fn record_lateness(&self, nanos: u64) {
        self.lateness[(nanos | 1).ilog2() as usize].fetch_add(1, Relaxed);
    }

    pub(super) fn begin_batch(&self, now: u64) {
        self.batch_began.store(now, Relaxed);
    }

    pub(super) fn end_batch(&self, nanos: u64) {
        self.longest_batch.fetch_max(nanos, Relaxed);
        self.batch_began.store(0, Relaxed);
    }

    /// The figures for callbacks are those of a batch, which is one callback.
    pub(super) fn read(&self, now: u64, totals: Totals) -> Stats {
        let since =
            |time: Option<u64>| Duration::from_nanos(now.saturating_sub(time.unwrap_or(now)));
        let running = since(Some(self.batch_began.load(Relaxed)).filter(|&began| began > 0));
        Stats {
            pending: totals.pending,
            armed: totals.armed,
            fired: totals.fired,
            cancelled: totals.armed - totals.pending - totals.fired,
            wakeups: self.wakeups.load(Relaxed),
            panics: self.panics.load(Relaxed),
            lateness: Lateness(self.lateness.each_ref().map(|count| count.load(Relaxed))),
            overdue: since(totals.next),
            running_callback: running,
            longest_callback: running.max(Duration::from_nanos(self.longest_batch.load(Relaxed))),
        }
    }
}
