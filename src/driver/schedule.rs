//! An engine's shards, in order of their next expiration. A turn looks only at the first few, so
//! idle threads cost it nothing (benchmark C3).

use super::{
    batching::{Budget, Expiration},
    shard::Shard,
};
use crate::{clock::NEVER, util::sync::Ordering::Relaxed};
use std::{collections::BTreeMap, ptr};

/// The key is `Shard::scheduled` and the shard's address. A shard with nothing to do is absent.
#[derive(Default)]
pub(super) struct Schedule(BTreeMap<(u64, usize), (&'static Shard, Expiration)>);

impl Schedule {
    pub(super) fn update(&mut self, shard: &'static Shard, expiration: Expiration) {
        let address = ptr::from_ref(shard).addr();
        self.0.remove(&(shard.scheduled.load(Relaxed), address));
        shard.scheduled.store(expiration.next, Relaxed);
        if expiration.next != NEVER {
            self.0
                .insert((expiration.next, address), (shard, expiration));
        }
    }

    pub(super) fn visit_now(&mut self, shard: &'static Shard) {
        self.update(shard, Expiration::exactly(0));
    }

    pub(super) fn remove(&mut self, shard: &'static Shard) {
        self.update(shard, Expiration::exactly(NEVER));
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    /// The first shard if it is due, and the earliest expiration of all the others.
    pub(super) fn first_due(&self, now: u64) -> Option<(&'static Shard, u64)> {
        let mut shards = self.0.values();
        let &(first, _) = shards.next().filter(|(_, first)| first.next <= now)?;
        Some((first, shards.next().map_or(NEVER, |(_, it)| it.next)))
    }

    pub(super) fn next_wakeup(&self, budget: &Budget) -> u64 {
        let mut earliest = NEVER;
        for (_, expiration) in self.0.values() {
            if expiration.next >= earliest {
                break;
            }
            earliest = earliest.min(expiration.wake_time(budget));
        }
        earliest
    }
}
