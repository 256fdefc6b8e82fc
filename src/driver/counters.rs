//! What engines and shards count, from which `Stats` are made.

use super::stats::{Lateness, Stats};
use crate::util::sync::{Ordering::Relaxed, unmodelled::AtomicU64};
use std::{ops::AddAssign, time::Duration};

/// The counts of one or more shards. They follow from the wheel's own, so arming counts nothing.
#[derive(Clone, Default)]
pub(super) struct Totals {
    pub(super) armed: u64,
    pub(super) pending: u64,
    pub(super) fired: u64,
    pub(super) lateness: Lateness,
    /// The earliest next expiration of those that have timers.
    pub(super) next: Option<u64>,
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.armed += other.armed;
        self.pending += other.pending;
        self.fired += other.fired;
        self.lateness = self.lateness.combine(&other.lateness, u64::saturating_add);
        self.next = self.next.into_iter().chain(other.next).min();
    }
}

/// An engine's own counts. They are atomic so that a reader takes no lock that a turn needs.
#[derive(Default)]
pub(super) struct Counters {
    wakeups: AtomicU64,
    panics: AtomicU64,
    /// When the batch that is being fired began, or zero.
    batch_began: AtomicU64,
    longest_batch: AtomicU64,
}

impl Counters {
    pub(super) fn count_wakeup(&self) {
        self.wakeups.fetch_add(1, Relaxed);
    }

    pub(super) fn count_panic(&self) {
        self.panics.fetch_add(1, Relaxed);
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
            lateness: totals.lateness,
            overdue: since(totals.next),
            running_callback: running,
            longest_callback: running.max(Duration::from_nanos(self.longest_batch.load(Relaxed))),
        }
    }
}
