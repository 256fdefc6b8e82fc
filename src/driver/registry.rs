//! An engine's shards, and which of them no thread owns.
//!
//! A running engine never takes this lock, so neither a new thread nor a reader of statistics can
//! hold up a timer.

use super::{
    counters::Totals,
    shard::{Locked, Phase, Shard, Shared},
};
use crate::util::sync::Mutex;
use std::sync::Arc;

#[derive(Default)]
pub(super) struct Registry(Mutex<Shards>);

#[derive(Default)]
struct Shards {
    all: Vec<&'static Shard>,
    /// Shards that have lost their owner. They may still have timers.
    vacant: Vec<&'static Shard>,
    /// The counts of shards that have left.
    retired: Totals,
}

impl Registry {
    /// A shard that has no owner, for this thread to own or else to arm one timer in. `None` if the
    /// engine has been shut down.
    pub(super) fn acquire(&self, shared: &Arc<Shared>, own: bool) -> Option<Locked> {
        let mut shards = self.0.lock();
        if shared.phase() == Phase::Stopped {
            return None;
        }
        let mut locked = match shards.vacant.pop() {
            Some(vacant) => vacant.lock_here(),
            None => {
                let locked = Shard::join(shared);
                shards.all.push(locked.shard);
                locked
            }
        };
        locked.set_owned(own);
        shards.vacant.extend((!own).then_some(locked.shard));
        Some(locked)
    }

    /// Gives up a shard, unless its owner has already lost it.
    pub(super) fn release(&self, shard: &'static Shard, epoch: u64) {
        let mut shards = self.0.lock();
        let mut locked = shard.lock_here();
        if locked.state.epoch == epoch {
            locked.set_owned(false);
            shards.vacant.push(shard);
        }
    }

    /// Takes every shard from its owner, so that each thread looks up its driver again.
    #[cfg(runtime_hosts)]
    pub(super) fn disown_all(&self) {
        let shards = &mut *self.0.lock();
        for shard in &shards.all {
            shard.lock_here().set_owned(false);
        }
        shards.vacant.clone_from(&shards.all);
    }

    /// For an engine that is closing: disowns every shard, and retires the empty ones after calling
    /// `forget`. Returns false if an empty one must wait, because it is still on the `lowered` stack.
    pub(super) fn retire_empty(&self, mut forget: impl FnMut(&'static Shard)) -> bool {
        let (shards, mut settled) = (&mut *self.0.lock(), true);
        shards.vacant.clear();
        shards.all.retain(|shard| {
            let mut locked = shard.lock_here();
            locked.set_owned(false);
            if !locked.state.wheel.is_empty() {
                return true;
            }
            if shard.is_lowered() {
                settled = false;
                return true;
            }
            forget(shard);
            shards.retired += locked.totals();
            locked.retire();
            false
        });
        settled
    }

    /// For an engine that is shut down: lets go of every shard, after calling `evict`. Its pending
    /// timers count as cancelled.
    pub(super) fn abandon(&self, mut evict: impl FnMut(&mut Locked)) {
        let shards = &mut *self.0.lock();
        shards.vacant.clear();
        for shard in shards.all.drain(..) {
            let mut locked = shard.lock_here();
            evict(&mut locked);
            shards.retired += Totals {
                pending: 0,
                next: None,
                ..locked.totals()
            };
            locked.abandon();
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.lock().all.is_empty()
    }

    pub(super) fn totals(&self) -> Totals {
        let shards = self.0.lock();
        let mut totals = shards.retired.clone();
        for shard in &shards.all {
            totals += shard.lock_here().totals();
        }
        totals
    }
}
