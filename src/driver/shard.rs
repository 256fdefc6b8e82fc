//! One thread's wheel, which other threads can reach under a lock.
//!
//! # Protocol
//!
//! The engine will visit a shard by `State::next`, give or take batching. Arming a later timer, and
//! cancelling any, therefore touch nothing but the shard. Arming an earlier one lowers `next`, puts
//! the shard on the engine's `lowered` stack, unlocks, and notifies the engine. Only a visit raises
//! `next`.
//!
//! A timer is fired by taking it out of the wheel under the lock, and cancelled the same way, so
//! exactly one of the two happens. Its waker is woken or dropped after unlocking.
//!
//! Shards are never freed, so a timer can refer to its own without counting references. When an
//! engine ends, its shards go to a pool. Each keeps its wheel, so old keys stay harmless.

use super::{
    batching::{Budget, Expiration, ShortTimers, Tolerance},
    counters::{Counters, Totals},
    handoff::Handoff,
    settings::Settings,
    stats::Lateness,
};
use crate::{
    clock::{MICROSECOND, MILLISECOND, NEVER},
    park::wakeup::{Signal, Wakeup},
    sys::{PerProcess, Process},
    util::{
        Guard, Lock,
        stack::{Link, Stack},
        sync::{
            AtomicU64, Mutex,
            Ordering::{AcqRel, Acquire, Relaxed, Release},
            leak,
        },
    },
    wheel::{Key, MAX_TIMERS, Wheel, too_many},
};
use std::{sync::Arc, task::Waker};

const IN_SERVICE: &str = "a shard with a timer or an owner has an engine";

/// On the web, a shard that cancelling has emptied is visited within this time. Cancelling the
/// `setTimeout` at once would make each lone timer pay for two calls to JavaScript.
const LINGER: u64 = 10 * MILLISECOND;

/// One pool for each kind. A callback can be armed for a deadline that its shard has passed, so a
/// sleep that had fired there could take it for its own entry.
static POOLS: PerProcess<[Mutex<Vec<&'static Shard>>; 2]> = PerProcess::new();

/// Says whether the calling thread is inside a host's runtime.
pub(super) type IsInside = Box<dyn Fn() -> bool + Send + Sync>;

/// One of a driver's two engines.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Sleeps,
    Callbacks,
}

/// The part of an engine that its shards use.
pub(super) struct Shared {
    pub(super) kind: Kind,
    pub(super) wakeup: Arc<Wakeup>,
    pub(super) budget: Budget,
    pub(super) counters: Counters,
    /// The shards whose place in the schedule is out of date.
    pub(super) lowered: Stack<Shard>,
    pub(super) process: Process,
    phase: AtomicU64,
    /// For a host that runs only while some thread is inside its runtime: whether this one is.
    pub(super) is_inside_host: Option<IsInside>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Running,
    /// The driver has no handle left, and ends with its last timer.
    Closing,
    /// The driver has been shut down, and fires nothing more.
    Stopped,
}

impl Shared {
    pub(super) fn new(kind: Kind, signal: Signal, settings: &Settings) -> Self {
        Self {
            kind,
            wakeup: Wakeup::new(signal, settings.wait),
            budget: Budget::new(settings.batches()),
            counters: Counters::default(),
            lowered: Stack::new(),
            process: Process::current(),
            phase: AtomicU64::new(0),
            is_inside_host: None,
        }
    }

    pub(super) fn phase(&self) -> Phase {
        [Phase::Running, Phase::Closing, Phase::Stopped][self.phase.load(Acquire) as usize]
    }

    /// Moves on to a phase, unless the engine is already past it.
    pub(super) fn enter_phase(&self, phase: Phase) {
        self.phase.fetch_max(phase as u64, AcqRel);
        self.wakeup.notify(0);
    }
}

/// Aligned so that two threads' shards share no cache line.
#[repr(align(128))]
pub(super) struct Shard {
    state: Lock<State>,
    process: Process,
    /// A copy of `State::next`, for readers that do not lock.
    next: AtomicU64,
    /// The latest deadline that was fired by anything but a runtime that had just polled I/O.
    fired_before_io: AtomicU64,
    pub(super) handoff: Handoff,
    link: Link<Self>,
    /// The shard's place in its engine's schedule, which only the schedule uses.
    pub(super) scheduled: AtomicU64,
}

pub(super) struct State {
    pub(super) wheel: Wheel<Waker>,
    /// No pending timer has an earlier deadline.
    pub(super) next: u64,
    /// No timer with a later deadline has fired.
    pub(super) fired_through: u64,
    /// Rises when a thread takes the shard and when it loses it, so it is odd while one owns it.
    pub(super) epoch: u64,
    short: ShortTimers,
    /// `None` in the pool.
    pub(super) shared: Option<Arc<Shared>>,
    /// The wheel's insertions that statistics leave out, such as those for an earlier engine.
    pub(super) uncounted: u64,
    pub(super) fired: u64,
    lateness: Lateness,
    abandoned: bool,
}

/// A shard whose lock is held. The methods that take `self` unlock it before they notify anyone.
pub(super) struct Locked {
    pub(super) shard: &'static Shard,
    pub(super) state: Guard<'static, State>,
}

impl Shard {
    /// An empty shard of the given engine, from the pool if that has one.
    pub(super) fn join(shared: &Arc<Shared>) -> Locked {
        let pooled = POOLS.get()[shared.kind as usize].lock().pop();
        let mut locked = pooled.unwrap_or_else(Self::create).lock_here();
        locked.state.shared = Some(shared.clone());
        locked
    }

    fn create() -> &'static Self {
        leak(Self {
            state: Lock::new(State {
                wheel: Wheel::new(),
                next: NEVER,
                fired_through: 0,
                epoch: 0,
                short: ShortTimers::NONE,
                shared: None,
                uncounted: 0,
                fired: 0,
                lateness: Lateness::default(),
                abandoned: false,
            }),
            process: Process::current(),
            next: AtomicU64::new(NEVER),
            fired_before_io: AtomicU64::new(0),
            handoff: Handoff::new(),
            link: Link::new(),
            scheduled: AtomicU64::new(NEVER),
        })
    }

    /// `None` in a child of `fork`, to which its parent's timers do not belong.
    #[inline(always)]
    pub(super) fn lock(&'static self) -> Option<Locked> {
        self.process.is_current().then(|| self.lock_here())
    }

    /// For a caller that knows the shard to be this process's.
    #[inline(always)]
    pub(super) fn lock_here(&'static self) -> Locked {
        let state = self.state.lock();
        Locked { shard: self, state }
    }

    /// `None` if the caller would rather not wait and the lock's holder seems not to be running.
    pub(super) fn lock_for_engine(&'static self, wait: bool) -> Option<Locked> {
        match self.state.lock_unless_stalled() {
            Some(state) => Some(Locked { shard: self, state }),
            None => wait.then(|| self.lock_here()),
        }
    }

    /// This rises by one with each unlock. `None` in a child of `fork`.
    #[inline(always)]
    pub(super) fn version(&self) -> Option<u64> {
        self.process.is_current().then(|| self.state.releases())
    }

    /// No pending timer has an earlier deadline.
    #[inline(always)]
    pub(super) fn next(&self) -> u64 {
        self.next.load(Acquire)
    }

    /// For a timer that has fired: whether its runtime had just polled I/O.
    #[inline(always)]
    pub(super) fn fired_after_io(&self, deadline: u64) -> bool {
        deadline > self.fired_before_io.load(Relaxed)
    }

    /// When to come back to a shard whose lock is held. Sleeping until then lets its holder have
    /// the core.
    pub(super) fn retry(&self, now: u64) -> Expiration {
        let delay = now
            .saturating_sub(self.next())
            .clamp(20 * MICROSECOND, MILLISECOND);
        Expiration::exactly(self.next().max(now + delay))
    }

    pub(super) fn is_lowered(&self) -> bool {
        self.link.is_queued()
    }
}

impl AsRef<Link<Self>> for Shard {
    fn as_ref(&self) -> &Link<Self> {
        &self.link
    }
}

impl Locked {
    /// Adds a timer and unlocks.
    #[inline(always)]
    pub(super) fn insert(mut self, deadline: u64, tolerance: Tolerance, waker: Waker) -> Key {
        if self.state.wheel.len() == MAX_TIMERS {
            // Unlocked first, because unwinding drops the waker.
            drop(self);
            too_many();
        }
        let key = self.state.wheel.insert(deadline, waker);
        self.request_visit(deadline, tolerance);
        key
    }

    /// Moves a timer, if it is still here, and unlocks.
    #[inline(always)]
    pub(super) fn reset(mut self, key: Key, deadline: u64, tolerance: Tolerance) -> bool {
        let found = self.state.wheel.reset(key, deadline);
        if found {
            self.request_visit(deadline, tolerance);
        }
        found
    }

    /// Takes a timer out, if it is still here, and unlocks.
    #[inline(always)]
    pub(super) fn cancel(mut self, key: Key) -> Option<Waker> {
        let waker = self.state.wheel.cancel(key);
        if !self.is_owned() && waker.is_some() {
            self.release_if_empty();
        } else if cfg!(web) && self.state.wheel.is_empty() {
            self.release_alarm();
        }
        waker
    }

    /// For an empty shard: has the engine turn its alarm off soon, since one that is set keeps Node
    /// running. Unlocks.
    #[inline]
    fn release_alarm(self) {
        // The last visit stands in for the clock. If that was long ago, the next is at once.
        let soon = self.state.fired_through + LINGER;
        if soon < self.state.next && self.state.next != NEVER {
            self.lower(soon, Tolerance::for_length(0));
        }
    }

    /// Makes sure that the engine comes for a timer, and unlocks.
    #[inline(always)]
    fn request_visit(mut self, deadline: u64, tolerance: Tolerance) {
        if self.state.short.add(deadline, tolerance) || deadline < self.state.next {
            self.lower(deadline, tolerance);
        }
    }

    #[cold]
    fn lower(mut self, deadline: u64, tolerance: Tolerance) {
        self.set_next(deadline.min(self.state.next));
        self.notify(|budget| budget.wake_time(deadline, tolerance));
    }

    /// Has the engine look at the shard again by the given time, and unlocks.
    pub(super) fn notify(self, wake_time: impl FnOnce(&Budget) -> u64) {
        let shared = self.shared().clone();
        shared.lowered.push(self.shard);
        drop(self);
        shared.wakeup.notify(wake_time(&shared.budget));
    }

    fn set_next(&mut self, next: u64) {
        self.state.next = next;
        self.shard.next.store(next, Release);
    }

    /// Hands `take` up to `most` timers that are due at `through`, with their deadlines, and returns
    /// when to come back. `after_io` says that their runtime has polled I/O since `through`.
    #[inline]
    pub(super) fn expire(
        &mut self,
        through: u64,
        most: usize,
        now: u64,
        after_io: bool,
        mut take: impl FnMut(u64, Waker),
    ) -> Expiration {
        let state = &mut *self.state;
        state.fired_through = state.fired_through.max(through);
        let mut latest = 0;
        for _ in 0..most {
            let Some((_, deadline, waker)) = state.wheel.pop_expired_entry(through) else {
                break;
            };
            (state.fired, latest) = (state.fired + 1, deadline);
            state.lateness.record(now - deadline);
            take(deadline, waker);
        }
        if !after_io {
            self.shard.fired_before_io.fetch_max(latest, Relaxed);
        }
        let next = state.wheel.next_deadline().unwrap_or(NEVER);
        self.set_next(next);
        self.state.short.expiration(next)
    }

    pub(super) fn shared(&self) -> &Arc<Shared> {
        self.state.shared.as_ref().expect(IN_SERVICE)
    }

    #[inline(always)]
    fn is_owned(&self) -> bool {
        self.state.epoch % 2 == 1
    }

    pub(super) fn set_owned(&mut self, owned: bool) {
        self.state.epoch += u64::from(owned != self.is_owned());
    }

    /// For a shard with no owner, and unlocks. If it is empty, it goes to the pool when its engine has
    /// been shut down, and notifies an engine that is closing.
    #[cold]
    fn release_if_empty(self) {
        if self.state.wheel.is_empty() {
            let shared = self.shared().clone();
            if self.is_abandoned() {
                self.retire();
            } else if shared.phase() == Phase::Closing {
                drop(self);
                shared.wakeup.notify(0);
            }
        }
    }

    /// Takes the shard out of service. It goes to the pool when its last timer has left.
    pub(super) fn abandon(mut self) {
        self.set_owned(false);
        self.state.abandoned = true;
        self.release_if_empty();
    }

    /// Whether its engine has been shut down.
    pub(super) fn is_abandoned(&self) -> bool {
        self.state.abandoned
    }

    /// Sends an empty shard that its engine has forgotten to the pool.
    pub(super) fn retire(mut self) {
        self.set_next(NEVER);
        self.shard.link.unqueue();
        self.shard.handoff.clear();
        let (shard, state) = (self.shard, &mut *self.state);
        (state.short, state.abandoned) = (ShortTimers::NONE, false);
        state.wheel.shrink_to_fit();
        (state.uncounted, state.fired) = (state.wheel.inserted(), 0);
        state.lateness = Lateness::default();
        let shared = state.shared.take().expect(IN_SERVICE);
        drop(self);
        POOLS.get()[shared.kind as usize].lock().push(shard);
    }

    pub(super) fn totals(&self) -> Totals {
        let State { wheel, .. } = &*self.state;
        Totals {
            armed: wheel.inserted() - self.state.uncounted,
            pending: wheel.len() as u64,
            fired: self.state.fired,
            lateness: self.state.lateness.clone(),
            next: (!wheel.is_empty()).then_some(self.state.next),
        }
    }
}
