//! What a driver has done so far.

use super::shard::State;
use std::{fmt, time::Duration};

/// A snapshot of a [`Driver`](crate::Driver)'s counts, for sleeps and callbacks together.
///
/// `armed` is always `pending + fired + cancelled`. A sleep is armed when it is first polled, and
/// not at all if it is due by then. One that is polled on another thread moves there, which counts
/// as cancelling it and arming another.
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
    /// How long after their deadlines the driver took up the timers that it fired.
    pub lateness: Lateness,
    /// The longest that a callback has run. Later callbacks wait for it; sleeps do not.
    pub longest_callback: Duration,
}

impl Stats {
    pub(super) fn count<J>(&mut self, shard: &State<J>) {
        let (armed, pending) = (
            shard.wheel.inserted() - shard.inserted_before,
            shard.wheel.len() as u64,
        );
        self.pending += pending;
        self.armed += armed;
        self.fired += shard.fired;
        self.cancelled += armed - pending - shard.fired;
    }

    pub(super) fn record_callback(&mut self, nanos: u64) {
        self.longest_callback = self.longest_callback.max(Duration::from_nanos(nanos));
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.pending += other.pending;
        self.armed += other.armed;
        self.fired += other.fired;
        self.cancelled += other.cancelled;
        self.wakeups += other.wakeups;
        self.longest_callback = self.longest_callback.max(other.longest_callback);
        for (count, other) in self.lateness.0.iter_mut().zip(other.lateness.0) {
            *count += other;
        }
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
