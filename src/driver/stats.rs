//! What a driver has done so far.

use std::{array, fmt, ops::Sub, time::Duration};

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
        Self {
            armed: operation(self.armed, other.armed),
            fired: operation(self.fired, other.fired),
            cancelled: operation(self.cancelled, other.cancelled),
            wakeups: operation(self.wakeups, other.wakeups),
            panics: operation(self.panics, other.panics),
            lateness: self.lateness.combine(&other.lateness, operation),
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
    #[inline]
    pub(super) fn record(&mut self, nanos: u64) {
        self.0[(nanos | 1).ilog2() as usize] += 1;
    }

    pub(super) fn combine(&self, other: &Self, operation: fn(u64, u64) -> u64) -> Self {
        Self(array::from_fn(|at| operation(self.0[at], other.0[at])))
    }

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
