//! One thread's wheel, which other threads can reach under a lock.
//!
//! # Protocol
//!
//! `State::visit` is a promise: the engine will visit this shard by then, give or take batching.
//! Arming a later timer, and cancelling any, therefore touch nothing but the shard. Arming an
//! earlier one lowers `visit`, copies it to `Posted` for the engine to read without the lock,
//! unlocks, and rings the engine's bell. Only a visit, under the lock, raises it.
//!
//! A timer is fired by taking it out of the wheel under the lock, and cancelled the same way, so
//! exactly one of the two happens. What was taken out is run or dropped after unlocking.
//!
//! Shards are never freed, so a timer can refer to its own without counting references. One that
//! is empty and has no thread goes to a pool. It keeps its wheel, so old keys stay harmless.

use super::{batching::Shorts, engine::Engine, job::Job};
use crate::{
    clock::{self, NEVER},
    sys::Process,
    util::{
        Guard, Lock,
        sync::{AtomicBool, AtomicU64, Mutex, Ordering::Relaxed, leak},
    },
    wheel::{Key, MAX_TIMERS, Wheel, too_many},
};
use crossbeam_utils::CachePadded;
use std::sync::Arc;

pub(crate) type Pool<J> = Mutex<Vec<&'static Shard<J>>>;

pub(crate) struct Shard<J: 'static> {
    state: Lock<State<J>>,
    process: Process,
    pub(super) posted: CachePadded<Posted>,
}

/// What the engine reads on every turn. Written under the lock, and ordered by the bell.
pub(super) struct Posted {
    pub(super) visit: AtomicU64,
    pub(super) short: AtomicU64,
    pub(super) leased: AtomicBool,
}

pub(super) struct State<J: 'static> {
    pub(super) wheel: Wheel<J>,
    pub(super) visit: u64,
    /// No timer with a later deadline has fired.
    pub(super) fired_through: u64,
    /// Rises by one when a lease begins and when it ends, so it is odd while there is one.
    pub(super) tenancy: u64,
    shorts: Shorts,
    pub(super) engine: Option<Arc<Engine<J>>>,
    /// The wheel's count of insertions when the shard joined the engine.
    pub(super) inserted_before: u64,
    pub(super) fired: u64,
}

pub(super) struct Locked<J: 'static> {
    pub(super) shard: &'static Shard<J>,
    pub(super) state: Guard<'static, State<J>>,
}

impl<J: Job> Shard<J> {
    /// An empty shard, from the pool if it has one.
    pub(super) fn obtain() -> &'static Self {
        let pooled = J::pool().lock().pop();
        pooled.unwrap_or_else(|| {
            let state = State {
                wheel: Wheel::starting_at(clock::system_now()),
                visit: NEVER,
                fired_through: 0,
                tenancy: 0,
                shorts: Shorts::NONE,
                engine: None,
                inserted_before: 0,
                fired: 0,
            };
            let (visit, short) = (AtomicU64::new(NEVER), AtomicU64::new(NEVER));
            let posted = CachePadded::new(Posted {
                visit,
                short,
                leased: AtomicBool::new(false),
            });
            leak(Self {
                state: Lock::new(state),
                process: Process::current(),
                posted,
            })
        })
    }

    /// `None` in a child of `fork`, to which its parent's timers do not belong.
    #[inline(always)]
    pub(super) fn lock(&'static self) -> Option<Locked<J>> {
        self.process.is_current().then(|| Locked {
            shard: self,
            state: self.state.lock(),
        })
    }

    /// True only if a timer that was armed here with this deadline is gone. It takes no lock: the
    /// posted visit is never after a pending deadline.
    #[inline(always)]
    pub(super) fn is_past(&self, deadline: u64) -> bool {
        deadline < self.posted.visit.load(Relaxed)
    }

    pub(super) fn lock_unless_stalled(&'static self) -> Option<Locked<J>> {
        self.state
            .lock_unless_stalled()
            .map(|state| Locked { shard: self, state })
    }
}

impl<J: Job> Locked<J> {
    /// Adds a timer and unlocks.
    #[inline(always)]
    pub(super) fn insert(mut self, deadline: u64, short: bool, job: J) -> Key {
        if self.state.wheel.len() == MAX_TIMERS {
            // Unlocked first, because unwinding drops the job.
            drop(self);
            too_many();
        }
        let key = self.state.wheel.insert(deadline, job);
        self.promise(deadline, short);
        key
    }

    /// Moves a timer, if it is still here, and unlocks.
    #[inline(always)]
    pub(super) fn reset(mut self, key: Key, deadline: u64, short: bool) -> bool {
        let found = self.state.wheel.reset(key, deadline);
        if found {
            self.promise(deadline, short);
        }
        found
    }

    /// Takes a timer out, if it is still here, and unlocks.
    #[inline(always)]
    pub(super) fn cancel(mut self, key: Key) -> Option<J> {
        let job = self.state.wheel.cancel(key);
        if !self.is_leased() {
            self.leave_if_empty();
        }
        job
    }

    /// Makes sure of a visit by `deadline`, and unlocks.
    #[inline(always)]
    fn promise(mut self, deadline: u64, short: bool) {
        let needed = deadline.min(self.state.wheel.next_chore());
        if (short && self.state.shorts.add(deadline)) || needed < self.state.visit {
            self.ring(needed);
        }
    }

    #[cold]
    fn ring(mut self, needed: u64) {
        self.post(needed.min(self.state.visit));
        let (visit, short) = (self.state.visit, self.state.shorts.earliest());
        let engine = self.state.engine.clone();
        drop(self);
        engine
            .expect("a shard with timers has an engine")
            .ring_for(visit, short);
    }

    fn post(&mut self, visit: u64) {
        self.state.visit = visit;
        self.shard.posted.visit.store(visit, Relaxed);
        self.shard
            .posted
            .short
            .store(self.state.shorts.earliest(), Relaxed);
    }

    /// For the engine: hands `take` up to `most` timers that are due at `now`, with their
    /// deadlines, and promises the next visit.
    #[inline]
    pub(super) fn visit(&mut self, now: u64, most: usize, mut take: impl FnMut(u64, J)) {
        let state = &mut *self.state;
        state.fired_through = state.fired_through.max(now);
        for _ in 0..most {
            let Some((_, deadline, job)) = state.wheel.pop_expired_entry(now) else {
                break;
            };
            state.fired += 1;
            take(deadline, job);
        }
        let next = state.wheel.next_deadline();
        state.shorts.forget_before(next.unwrap_or(NEVER));
        let next = next.unwrap_or(NEVER).min(state.wheel.next_chore());
        self.post(next);
    }

    #[inline(always)]
    pub(super) fn is_leased(&self) -> bool {
        self.state.tenancy % 2 == 1
    }

    /// Returns the number that is good for as long as the lease lasts.
    pub(super) fn set_leased(&mut self, leased: bool) -> u64 {
        self.state.tenancy += u64::from(leased != self.is_leased());
        self.shard.posted.leased.store(leased, Relaxed);
        self.state.tenancy
    }

    /// For a shard with no thread: if it is empty, lets the engine's next turn pool it. Unlocks.
    #[cold]
    pub(super) fn leave_if_empty(mut self) {
        if self.state.wheel.is_empty() {
            self.state.shorts = Shorts::NONE;
            self.post(NEVER);
            let engine = self.state.engine.clone();
            drop(self);
            engine.inspect(|engine| engine.ring_if_closing());
        }
    }

    /// Parts an empty shard from its engine.
    pub(super) fn detach(&mut self) {
        self.state.shorts = Shorts::NONE;
        self.post(NEVER);
        self.state.wheel.shrink_to_fit();
        (self.state.inserted_before, self.state.fired) = (self.state.wheel.inserted(), 0);
        self.state.engine = None;
    }
}
