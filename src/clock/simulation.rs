//! Timers on a test clock: one wheel for all threads, fired by whoever moves the time.
//!
//! # Protocol
//!
//! One mutex guards the wheel, and time moves only under it. A thread that advances marks itself in
//! `advancing` and unlocks to fire each timer; other threads wait their turn, so callbacks run one at
//! a time, while the same thread may advance again from inside one. A sleep looks at the time again
//! after it has armed, so it cannot miss an advance that passed it meanwhile.

use super::{
    system::{MILLISECOND, NEVER, SystemTime, system_now},
    wall::StepListeners,
};
use crate::{
    util::{
        contain,
        sync::{Condvar, Mutex, MutexGuard, unpoison},
    },
    wheel::{Key, Wheel},
};
use std::{
    mem,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    task::Waker,
    thread::{self, ThreadId},
    time::Duration,
};

/// After this many callbacks in a row that arm another for the same instant, the next is put off
/// by a millisecond. Otherwise time would never move again.
const MOST_AT_ONE_INSTANT: u32 = 1000;

/// Another library's test clock, which a simulation follows.
pub(crate) trait Leader: Send + Sync {
    fn now(&self) -> u64;
    /// Advances the simulation to `deadline` once the clock has reached it. That never happens
    /// within this call, and need not if the result has been dropped.
    fn advance_at(&self, deadline: u64) -> Box<dyn Send>;
}

struct Timer {
    waker: Waker,
    /// The same deadline on the leader's clock.
    shadow: Option<Box<dyn Send>>,
}

pub(crate) struct Simulation {
    /// The clock's first reading.
    pub(crate) origin: u64,
    leader: Option<Box<dyn Leader>>,
    state: Mutex<State>,
    /// Signalled when a timer is armed or moved, an advance ends or `signal` is called.
    changed: Condvar,
    pub(crate) wall_listeners: StepListeners,
}

struct State {
    /// How far timers have been fired. A leader's clock can be ahead of this.
    now: u64,
    wheel: Wheel<Timer>,
    /// The thread that is firing timers.
    advancing: Option<ThreadId>,
    /// The latest deadline that was armed when the leader had already passed it.
    overtaken: u64,
    /// Whether the timer that is firing has armed another that is already due.
    armed_due: bool,
    /// How many have done so since time last moved.
    standstill: u32,
    /// A reading of the clock, and the wall clock's at that moment.
    wall: (u64, SystemTime),
    /// Threads that wait on `changed`. Signalling none would still be a system call.
    waiting: usize,
}

impl State {
    fn is_advancing_here(&self) -> bool {
        self.advancing
            .is_some_and(|id| id == thread::current().id())
    }

    fn is_advancing_elsewhere(&self) -> bool {
        self.advancing.is_some() && !self.is_advancing_here()
    }

    fn next_deadline(&self) -> Option<u64> {
        let (_, deadline, _) = self.wheel.peek()?;
        (deadline != NEVER).then_some(deadline)
    }
}

impl Simulation {
    pub(crate) fn new(leader: Option<Box<dyn Leader>>) -> Self {
        let now = leader
            .as_ref()
            .map_or_else(system_now, |leader| leader.now());
        Self {
            origin: now,
            leader,
            state: Mutex::new(State {
                now,
                wheel: Wheel::new(),
                advancing: None,
                overtaken: 0,
                armed_due: false,
                standstill: 0,
                wall: (now, SystemTime::now()),
                waiting: 0,
            }),
            changed: Condvar::new(),
            wall_listeners: StepListeners::default(),
        }
    }

    /// The time. On every test clock, a callback reads its own deadline.
    pub(crate) fn now(&self) -> u64 {
        let state = self.state.lock();
        match &self.leader {
            Some(leader) if !state.is_advancing_here() => leader.now(),
            _ => state.now,
        }
    }

    pub(crate) fn next_deadline(&self) -> Option<u64> {
        self.state.lock().next_deadline()
    }

    pub(crate) fn arm(&self, deadline: u64, waker: Waker) -> Key {
        let (deadline, shadow) = self.prepare(deadline);
        let mut state = self.state.lock();
        self.notify(&state);
        state.wheel.insert(deadline, Timer { waker, shadow })
    }

    pub(crate) fn reset(&self, key: Key, deadline: u64) -> bool {
        let (deadline, mut shadow) = self.prepare(deadline);
        let mut state = self.state.lock();
        if let Some(timer) = state.wheel.get_mut(key) {
            mem::swap(&mut timer.shadow, &mut shadow);
        }
        self.notify(&state);
        state.wheel.reset(key, deadline)
    }

    /// The deadline to give a timer that asks for this one, and its shadow.
    fn prepare(&self, mut deadline: u64) -> (u64, Option<Box<dyn Send>>) {
        let mut state = self.state.lock();
        if state.is_advancing_here() && deadline <= state.now {
            state.armed_due = true;
            if state.standstill >= MOST_AT_ONE_INSTANT {
                deadline = state.now.saturating_add(MILLISECOND);
            }
        }
        let Some(leader) = self.leader.as_ref().filter(|_| deadline != NEVER) else {
            return (deadline, None);
        };
        if state.is_advancing_here() && deadline <= leader.now() {
            state.overtaken = state.overtaken.max(deadline);
            return (deadline, None);
        }
        drop(state);
        (deadline, Some(leader.advance_at(deadline)))
    }

    /// Swaps a pending timer's waker for another. Returns false if it has fired.
    pub(crate) fn replace(&self, key: Key, mut waker: Waker) -> bool {
        let mut state = self.state.lock();
        let timer = state.wheel.get_mut(key);
        timer
            .map(|timer| mem::swap(&mut timer.waker, &mut waker))
            .is_some()
    }

    pub(crate) fn cancel(&self, key: Key) -> Option<Waker> {
        let timer = self.state.lock().wheel.cancel(key);
        timer.map(|timer| timer.waker)
    }

    /// Moves time to what `target` makes of the present, firing timers in order on the way. If any
    /// of them panics, the rest still fire, and then the first panic goes on to the caller.
    pub(crate) fn advance(&self, target: impl FnOnce(u64) -> u64) {
        let mut state = self.wait_while(State::is_advancing_elsewhere);
        let outer = state.advancing.replace(thread::current().id());
        let (target, mut panic) = (target(state.now).min(NEVER - 1), None);
        loop {
            let target = target.max(state.overtaken);
            let due = state.wheel.pop_expired_entry(target);
            let reached = due.as_ref().map_or(target, |&(_, deadline, _)| deadline);
            if reached > state.now {
                (state.now, state.standstill) = (reached, 0);
            }
            let Some((_, _, timer)) = due else { break };
            drop(state);
            let fire = || timer.waker.wake();
            match panic {
                None => panic = catch_unwind(AssertUnwindSafe(fire)).err(),
                Some(_) => _ = contain(fire),
            }
            drop(timer.shadow);
            state = self.state.lock();
            state.standstill += u32::from(mem::take(&mut state.armed_due));
        }
        state.advancing = outer;
        self.notify(&state);
        drop(state);
        if let Some(payload) = panic {
            resume_unwind(payload);
        }
    }

    /// Waits until `ready` or until there is a timer to advance to, and returns its deadline.
    pub(crate) fn wait_for(&self, ready: impl Fn() -> bool) -> Option<u64> {
        let mut next = None;
        drop(self.wait_while(|state| {
            next = state.next_deadline();
            !ready() && (next.is_none() || state.is_advancing_elsewhere())
        }));
        next.filter(|_| !ready())
    }

    /// Makes `wait_for` look at its condition again.
    pub(crate) fn signal(&self) {
        self.notify(&self.state.lock());
    }

    fn wait_while(&self, mut wait: impl FnMut(&State) -> bool) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        while wait(&state) {
            state.waiting += 1;
            state = unpoison(self.changed.wait(state));
            state.waiting -= 1;
        }
        state
    }

    fn notify(&self, state: &State) {
        if state.waiting > 0 {
            self.changed.notify_all();
        }
    }

    pub(crate) fn wall_now(&self) -> SystemTime {
        let (then, wall) = self.state.lock().wall;
        wall + Duration::from_nanos(self.now().saturating_sub(then))
    }

    pub(crate) fn set_wall(&self, time: SystemTime) {
        let now = self.now();
        self.state.lock().wall = (now, time);
        self.wall_listeners.notify();
    }
}
