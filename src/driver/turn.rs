//! One turn of an engine: take what is due, run it, and say when to come back.
//!
//! A turn resets the bell before it reads what the shards have posted, as the bell's protocol
//! asks. A turn that ran anything leaves the bell due, so another follows at once. Until that one,
//! the timers that the woken tasks arm cost them no system call.

use super::{batching::Quiet, engine::Engine, job::Job, shard::Shard, stats::Stats};
use crate::{
    clock::{self, MICROSECOND, MILLISECOND, NEVER},
    util::{contain, sync::Ordering::Relaxed},
};
use std::mem;

/// Wakers taken from one wheel in one turn. It bounds how long its owner can be kept waiting.
/// The models fill a batch, so theirs is small.
pub(crate) const BATCH: usize = if cfg!(tickwheel_loom) { 4 } else { 1024 };

/// How far ahead in a batch to start loading tasks. Waking one is mostly a cache miss.
const LOOK_AHEAD: usize = 6;

/// What only the turning thread needs.
pub(super) struct Turner<J: 'static> {
    shards: Vec<&'static Shard<J>>,
    /// Empty: kept for its allocation.
    batch: Vec<J>,
    quiet: Quiet,
    /// When the engine woke, if the last turn asked for another at once.
    awake_since: Option<u64>,
    pub(super) stats: Stats,
}

impl<J: Job> Turner<J> {
    pub(super) fn new() -> Self {
        let (quiet, stats) = Default::default();
        Self {
            shards: Vec::new(),
            batch: Vec::new(),
            quiet,
            awake_since: None,
            stats,
        }
    }

    fn take_wakers(&mut self, due: u64, now: u64) {
        for shard in self
            .shards
            .iter()
            .filter(|shard| shard.posted.visit.load(Relaxed) <= due)
        {
            if let Some(mut locked) = shard.lock_unless_stalled() {
                locked.visit(due, BATCH, |deadline, job| {
                    self.stats.lateness.record(now - deadline);
                    self.batch.push(job);
                });
            }
        }
    }

    /// Claims the earliest callback of all the shards, if it is due.
    fn take_callback(&mut self, now: u64) {
        while self.batch.is_empty() {
            let (mut earliest, mut visit, mut others) = (None, NEVER, NEVER);
            for &shard in &self.shards {
                let posted = shard.posted.visit.load(Relaxed);
                others = others.min(posted.max(visit));
                if posted < visit {
                    (earliest, visit) = (Some(shard), posted);
                }
            }
            // Order is promised, so this does wait for a stalled thread.
            let Some(mut locked) = earliest.filter(|_| visit <= now).and_then(Shard::lock) else {
                return;
            };
            locked.visit(now.min(others), 1, |deadline, job| {
                self.stats.lateness.record(now - deadline);
                self.batch.push(job);
            });
        }
    }

    /// When the shards next need a turn, if all that was due at `due` has been taken.
    fn next_turn(&self, due: u64, now: u64) -> u64 {
        let each = self
            .shards
            .iter()
            .map(|shard| match shard.posted.visit.load(Relaxed) {
                visit if visit <= due => retry_time(now, now - visit),
                visit => self
                    .quiet
                    .wake_time(visit, shard.posted.short.load(Relaxed)),
            });
        each.min().unwrap_or(NEVER)
    }
}

/// When to try a stalled lock again. Sleeping until then lets its holder have the core.
fn retry_time(now: u64, overdue: u64) -> u64 {
    now + overdue.clamp(20 * MICROSECOND, MILLISECOND)
}

impl<J: Job> Engine<J> {
    /// Returns whether another turn should follow at once. The caller syncs the bell.
    pub(super) fn turn(&self) -> bool {
        let mut guard = self.turner.lock();
        let turner = &mut *guard;
        let expected = self.bell.reset(NEVER);
        let now = clock::system_now();
        let woke = turner.awake_since.unwrap_or_else(|| {
            turner.stats.wakeups += 1;
            if self.batching {
                turner.quiet.count_wakeup(now);
            }
            now
        });
        // Wakers that fall due meanwhile wait, or a dense stream would never form batches.
        let due = if J::IS_CALLBACK { now } else { woke };

        let mut stalled = self.joined.load(Relaxed) && !self.update_roster(turner);
        if J::IS_CALLBACK {
            turner.take_callback(now);
        } else {
            turner.take_wakers(due, now);
        }
        let again = !turner.batch.is_empty();
        if self.batching {
            turner.quiet.count_fired(due, turner.batch.len());
        }
        let next = if again {
            now
        } else {
            self.post_quiet(turner.quiet);
            if self.is_closing() || turner.shards.iter().any(|shard| seems_spent(shard)) {
                stalled |= !self.update_roster(turner);
            }
            turner.next_turn(due, now).min(if stalled {
                retry_time(now, 100 * MICROSECOND)
            } else {
                NEVER
            })
        };
        turner.awake_since = again.then_some(woke);
        self.bell.note(next);
        let mut batch = mem::take(&mut turner.batch);
        drop(guard);

        if next < expected {
            // The ring for this may come too late to lower the bell, and so tell nobody.
            self.bell.tell_waker();
        }
        if let Some(standby) = &self.standby {
            standby.expect_turn_by(next);
        }
        let began = (J::IS_CALLBACK && again).then(clock::system_now);
        let mut jobs = batch.drain(..);
        while let Some(job) = jobs.next() {
            jobs.as_slice()
                .get(LOOK_AHEAD)
                .inspect(|later| later.prefetch());
            contain(|| job.run());
        }
        drop(jobs);
        let mut turner = self.turner.lock();
        turner.batch = batch;
        if let Some(began) = began {
            turner.stats.record_callback(clock::system_now() - began);
        }
        again
    }

    /// Pools the shards that are spent, and copies the roster. False if a lock was stalled.
    #[cold]
    fn update_roster(&self, turner: &mut Turner<J>) -> bool {
        let Some(mut guard) = self.roster.try_lock() else {
            return false;
        };
        let (roster, closing) = (&mut *guard, self.is_closing());
        let mut complete = true;
        roster.shards.retain(|&shard| {
            if !closing && !seems_spent(shard) {
                return true;
            }
            let Some(mut locked) = shard.lock_unless_stalled() else {
                complete = false;
                return true;
            };
            if closing {
                locked.set_leased(false);
            }
            if locked.is_leased() || !locked.state.wheel.is_empty() {
                return true;
            }
            let Some(mut pool) = J::pool().try_lock() else {
                complete = false;
                return true;
            };
            roster.departed.count(&locked.state);
            locked.detach();
            pool.push(shard);
            false
        });
        turner.shards.clone_from(&roster.shards);
        self.joined.store(false, Relaxed);
        complete
    }
}

fn seems_spent<J>(shard: &Shard<J>) -> bool {
    !shard.posted.leased.load(Relaxed) && shard.posted.visit.load(Relaxed) == NEVER
}
