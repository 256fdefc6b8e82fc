//! One wheel for each thread, and the loop that fires them.
//!
//! A driver has one [`Engine`] for sleeps and one for callbacks, so that a slow callback delays no
//! sleep. To an engine both are wakers. A thread arms timers in its own `shard` of the engine, which
//! `local` finds, and keeps a `registration` for each. In one turn, the engine visits the shards that
//! are due in the order of its `schedule`. A thread of ours calls `turn`, or else a `host` does.
//!
//! Locks are taken in the order `Engine::turn`, registry, shard.

mod batching;
pub(crate) mod builder;
mod counters;
pub(crate) mod current;
pub(crate) mod handle;
mod handoff;
pub(crate) mod host;
pub(crate) mod local;
pub(crate) mod registration;
mod registry;
mod schedule;
mod settings;
mod shard;
mod state;
pub(crate) mod stats;
mod threads;
mod watchdog;

pub(crate) use batching::Tolerance;

use crate::{
    clock::{self, MILLISECOND, NEVER},
    sys,
    util::{contain, sync::Mutex},
};
use batching::Expiration;
use registry::Registry;
use schedule::Schedule;
use shard::{Kind, Phase, Shard, Shared};
use stats::Stats;
use std::{io, iter, mem, sync::Arc, task::Waker};
use threads::Threads;

/// A set of shards, and the state of the loop that fires their timers.
struct Engine {
    shared: Arc<Shared>,
    registry: Registry,
    turn: Mutex<TurnState>,
    policy: Policy,
}

impl Engine {
    /// Starts the loop that fires the engine's timers, until it is finished.
    fn start(self: Arc<Self>, threads: &Threads, suffix: &str) -> io::Result<()> {
        threads.serve(suffix, self.shared.wakeup.clone(), move |now| {
            self.turn(Turn::until_idle(now), now);
            !self.is_finished()
        })
    }

    /// Fires the timers that are due, a batch at a time, and sets the next wake-up. A host rearms
    /// the wake-up afterwards.
    fn turn(&self, turn: Turn, mut now: u64) {
        let mut batch = self.begin_turn(now);
        let mut left = turn.most;
        while left > 0 && self.take_due(turn, now, &mut batch) {
            left = left.saturating_sub(batch.len());
            self.shared.counters.begin_batch(now);
            if !self.wake_all(&mut batch) {
                return;
            }
            let began = mem::replace(&mut now, clock::system_now());
            self.shared.counters.end_batch(now - began);
        }
        self.turn.lock().spare = batch;
    }

    fn begin_turn(&self, now: u64) -> Vec<Waker> {
        let mut state = self.turn.lock();
        self.shared.counters.count_wakeup();
        self.shared.budget.spend(now);
        mem::take(&mut state.spare)
    }

    /// Moves one batch of due timers out of their shards, and returns whether there were any.
    ///
    /// If there were, the wake-up stays due. The timers that the woken tasks arm before the next
    /// call then cost them no system call.
    fn take_due(&self, turn: Turn, now: u64, batch: &mut Vec<Waker>) -> bool {
        let shared = &*self.shared;
        let mut state = self.turn.lock();
        let schedule = &mut state.schedule;
        // The wake-up's protocol asks for this before looking for work.
        let expected = shared.wakeup.reset(NEVER);
        if shared.phase() == Phase::Stopped {
            return false;
        }
        shared.lowered.drain().for_each(|it| schedule.visit_now(it));

        while batch.len() < self.policy.batch {
            let Some((shard, others)) = schedule.first_due(turn.through) else {
                break;
            };
            let limit = others.saturating_add(self.policy.reorder);
            schedule.update(shard, self.visit(shard, turn, limit, now, batch));
        }

        let closing = shared.phase() == Phase::Closing && batch.is_empty();
        let must_retry = closing && !self.registry.retire_empty(|shard| schedule.remove(shard));
        let next = if must_retry || !batch.is_empty() {
            now
        } else {
            schedule.next_wakeup(&shared.budget)
        };
        shared.wakeup.lower(next);
        drop(state);
        if next < expected {
            // The thread that armed this deadline may not have notified yet. It would find the
            // wake-up already lowered, and a host that waits on another thread would not hear of it.
            shared.wakeup.wake_waiter();
        }
        !batch.is_empty()
    }

    /// Adds a shard's due timers to the batch, up to the deadline `limit`, and returns when to come back.
    fn visit(
        &self,
        shard: &'static Shard,
        turn: Turn,
        limit: u64,
        now: u64,
        batch: &mut Vec<Waker>,
    ) -> Expiration {
        let Some(mut locked) = shard.lock_for_engine(self.policy.waits_for_lock) else {
            return shard.retry(now);
        };
        // A crowd may be left to its runtime until the next wake-up: see `handoff`.
        let offer_until = (self.shared.budget.overdrawn_until(now))
            .filter(|_| self.policy.hands_off && shard.handoff.may_offer() && !turn.after_io);
        let room = self.policy.batch - batch.len();
        let most = offer_until.map_or(room, |_| room.min(handoff::FIRST_FEW));
        let take = |_, waker| batch.push(waker);
        let expiration = locked.expire(turn.through.min(limit), most, now, turn.after_io, take);
        drop(locked);
        match offer_until {
            Some(until) if expiration.next <= turn.through => {
                shard.handoff.offer();
                Expiration::exactly(until)
            }
            _ => expiration,
        }
    }

    /// Returns false if a waker forked and this is the child, which must leave the engine alone.
    fn wake_all(&self, batch: &mut Vec<Waker>) -> bool {
        for waker in prefetching(batch, |waker| waker) {
            if contain(|| waker.wake()) {
                self.shared.counters.count_panic();
            }
            if !self.shared.process.is_current() {
                return false;
            }
        }
        true
    }

    fn new(shared: Shared) -> Arc<Self> {
        Arc::new(Self {
            policy: match shared.kind {
                Kind::Sleeps => Policy::SLEEPS,
                Kind::Callbacks => Policy::CALLBACKS,
            },
            shared: Arc::new(shared),
            registry: Registry::default(),
            turn: Mutex::default(),
        })
    }

    /// Whether the engine will never have a timer again.
    fn is_finished(&self) -> bool {
        !self.shared.process.is_current()
            || match self.shared.phase() {
                Phase::Running => false,
                Phase::Closing => self.registry.is_empty(),
                Phase::Stopped => true,
            }
    }

    /// Ends the engine now. `evict` takes from each shard what is to be woken or dropped.
    fn stop(&self, evict: fn(&mut shard::Locked, &mut Vec<Waker>)) -> Vec<Waker> {
        self.shared.enter_phase(Phase::Stopped);
        let mut evicted = Vec::new();
        self.turn.lock().schedule.clear();
        self.registry.abandon(|locked| evict(locked, &mut evicted));
        evicted
    }

    fn stats(&self) -> Stats {
        let now = clock::system_now();
        self.shared.counters.read(now, self.registry.totals())
    }
}

/// Drains a list of tasks that are to be woken. Waking one is mostly a cache miss, so this loads each
/// a few steps ahead (benchmark F6).
#[inline]
pub(crate) fn prefetching<T>(
    list: &mut Vec<T>,
    waker: impl Fn(&T) -> &Waker,
) -> impl Iterator<Item = T> {
    const LOOK_AHEAD: usize = 6;

    let mut rest = list.drain(..);
    iter::from_fn(move || {
        if let Some(later) = rest.as_slice().get(LOOK_AHEAD) {
            // A waker usually points at its task: the scheduler's header, and then the future.
            for offset in [0, 64, 128] {
                sys::prefetch(waker(later).data().wrapping_byte_add(offset));
            }
        }
        rest.next()
    })
}

/// How an engine trades order for speed.
#[derive(Clone, Copy)]
struct Policy {
    /// The most timers that are taken before any is fired. It bounds how long a shard stays locked.
    batch: usize,
    /// How far one shard's timers may overtake another's, to be taken in one visit.
    reorder: u64,
    /// Whether to wait for a thread that was preempted with its shard locked, or to skip the shard.
    waits_for_lock: bool,
    /// Whether a crowd may be left for its runtime to wake.
    hands_off: bool,
}

impl Policy {
    const SLEEPS: Self = Self {
        // The loom models fill a batch.
        batch: if cfg!(tickwheel_loom) { 4 } else { 1024 },
        reorder: MILLISECOND,
        waits_for_lock: false,
        hands_off: true,
    };
    /// Callbacks run in order across all threads, and each can cancel the next.
    const CALLBACKS: Self = Self {
        batch: 1,
        reorder: 0,
        waits_for_lock: true,
        hands_off: false,
    };
}

/// What one turn may fire.
#[derive(Clone, Copy)]
struct Turn {
    /// Timers that fall due after this wait for the next turn, or a dense stream would never form
    /// batches.
    through: u64,
    /// The turn ends once it has fired this many.
    most: usize,
    /// Whether this thread's runtime has polled I/O since `through`.
    after_io: bool,
}

impl Turn {
    fn until_idle(through: u64) -> Self {
        Self {
            through,
            most: usize::MAX,
            after_io: false,
        }
    }
}

#[derive(Default)]
struct TurnState {
    schedule: Schedule,
    /// An empty batch, kept for its allocation.
    spare: Vec<Waker>,
}
