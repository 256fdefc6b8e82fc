//! Timers on a test clock: one wheel for all threads, fired by whoever moves the time.
//!
//! # Protocol
//!
//! One mutex guards the wheel, and time moves only under it. A thread that advances marks itself in
//! `advancing` and unlocks to run each timer; other threads wait their turn, so callbacks run one at
//! a time, while the same thread may advance again from inside one. A sleep looks at the time again
//! after it has armed, so it cannot miss an advance that passed it meanwhile.

use super::{job::Callback, wall::StepListeners};
use crate::{
    clock::{
        self, MILLISECOND, NEVER,
        test::{self, TestClock},
    },
    util::{
        contain,
        sync::{Condvar, Mutex, MutexGuard, unpoison},
    },
    wheel::{Key, Wheel},
};
use std::{
    any::Any,
    mem,
    sync::{
        Arc, Weak,
        atomic::{
            AtomicU64,
            Ordering::{Acquire, Release},
        },
    },
    task::{Wake, Waker},
    thread::{self, ThreadId},
    time::{Duration, SystemTime},
};

/// After this many callbacks in a row that arm another for the same instant, the next is put off
/// by a millisecond. Otherwise time would never move again.
const MOST_AT_ONE_INSTANT: u32 = 1000;

/// Another library's test clock, which a simulation follows.
pub(crate) trait Leader: Send + Sync {
    fn now(&self) -> u64;
    /// Wakes `waker` once the clock has reached `deadline`, never from within this call, and not
    /// if the result has been dropped.
    fn wake_at(&self, deadline: u64, waker: Waker) -> Box<dyn Send>;
}

pub(crate) enum Action {
    Wake(Waker),
    Call(Callback),
}

struct Timer {
    action: Action,
    /// The same deadline on the leader's clock.
    shadow: Option<Box<dyn Send>>,
}

pub(crate) struct Simulation {
    now: AtomicU64,
    leader: Option<Box<dyn Leader>>,
    state: Mutex<State>,
    /// Signalled when a timer is armed or moved, an advance ends or `signal` is called.
    changed: Condvar,
    pub(crate) wall_listeners: StepListeners,
}

struct State {
    wheel: Wheel<Timer>,
    /// The thread that is firing timers.
    advancing: Option<ThreadId>,
    /// Whether the timer that it is firing has armed another that is already due.
    armed_due: bool,
    /// How many have done so since time last moved.
    standstill: u32,
    /// A reading of the clock, and the wall clock's at that moment.
    wall: (u64, SystemTime),
    /// Threads that wait on `changed`. Signalling none would still be a system call.
    waiting: usize,
}

impl Simulation {
    pub(crate) fn new(leader: Option<Box<dyn Leader>>) -> Arc<Self> {
        let now = leader
            .as_ref()
            .map_or_else(clock::system_now, |leader| leader.now());
        let (wheel, wall) = (Wheel::starting_at(now), (now, SystemTime::now()));
        Arc::new(Self {
            now: AtomicU64::new(now),
            leader,
            state: Mutex::new(State {
                wheel,
                advancing: None,
                armed_due: false,
                standstill: 0,
                wall,
                waiting: 0,
            }),
            changed: Condvar::new(),
            wall_listeners: StepListeners::default(),
        })
    }

    /// The simulation whose clock this thread has entered.
    #[inline(always)]
    pub(crate) fn current() -> Option<Arc<Self>> {
        #[cold]
        fn entered() -> Option<Arc<Simulation>> {
            test::current()?.into_any().downcast().ok()
        }
        if test::is_entered() { entered() } else { None }
    }

    pub(crate) fn arm(self: &Arc<Self>, deadline: u64, action: Action) -> Key {
        let shadow = self.shadow(deadline);
        let mut state = self.state.lock();
        let mut deadline = deadline;
        if state.advancing == Some(thread::current().id()) && deadline <= self.now.load(Acquire) {
            state.armed_due = true;
            if state.standstill >= MOST_AT_ONE_INSTANT && self.leader.is_none() {
                deadline = self.now() + MILLISECOND;
            }
        }
        self.notify(&state);
        state.wheel.insert(deadline, Timer { action, shadow })
    }

    pub(crate) fn reset(self: &Arc<Self>, key: Key, deadline: u64) -> bool {
        let mut shadow = self.shadow(deadline);
        let mut state = self.state.lock();
        if let Some(timer) = state.wheel.get_mut(key) {
            mem::swap(&mut timer.shadow, &mut shadow);
        }
        self.notify(&state);
        state.wheel.reset(key, deadline)
    }

    /// Swaps a pending timer's action for another. Returns false if it has fired.
    pub(crate) fn replace(&self, key: Key, mut action: Action) -> bool {
        let mut state = self.state.lock();
        state
            .wheel
            .get_mut(key)
            .map(|timer| mem::swap(&mut timer.action, &mut action))
            .is_some()
    }

    pub(crate) fn cancel(&self, key: Key) -> Option<Action> {
        let timer = self.state.lock().wheel.cancel(key);
        timer.map(|timer| timer.action)
    }

    fn shadow(self: &Arc<Self>, deadline: u64) -> Option<Box<dyn Send>> {
        let leader = self.leader.as_ref().filter(|_| deadline != NEVER)?;
        Some(leader.wake_at(
            deadline,
            Arc::new(Shadow(Arc::downgrade(self), deadline)).into(),
        ))
    }

    /// Moves time to what `target` makes of the present, firing timers in order on the way.
    pub(crate) fn advance(self: &Arc<Self>, target: impl FnOnce(u64) -> u64) {
        let _entered = test::enter(self.clone());
        let this_thread = Some(thread::current().id());
        let mut state =
            self.wait_while(|state| state.advancing.is_some() && state.advancing != this_thread);
        let outer = mem::replace(&mut state.advancing, this_thread);
        let target = target(self.now.load(Acquire)).min(NEVER - 1);
        loop {
            let due = state.wheel.pop_expired_entry(target);
            let reached = due.as_ref().map_or(target, |&(_, deadline, _)| deadline);
            if self.now.fetch_max(reached, Release) < reached {
                state.standstill = 0;
            }
            let Some((_, _, timer)) = due else { break };
            drop(state);
            contain(|| match timer.action {
                Action::Wake(waker) => waker.wake(),
                Action::Call(callback) => callback(),
            });
            drop(timer.shadow);
            state = self.state.lock();
            state.standstill += u32::from(mem::take(&mut state.armed_due));
        }
        state.advancing = outer;
        self.notify(&state);
    }

    /// Waits until `ready` or until there is a timer to advance to, and returns its deadline.
    pub(crate) fn wait_for(&self, ready: impl Fn() -> bool) -> Option<u64> {
        let mut next = None;
        let state = self.wait_while(|state| {
            if ready() {
                return false;
            }
            next = state
                .wheel
                .peek()
                .map(|(_, deadline, _)| deadline)
                .filter(|&at| at != NEVER);
            next.is_none()
                || state
                    .advancing
                    .is_some_and(|id| id != thread::current().id())
        });
        drop(state);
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
        self.state.lock().wall = (self.now(), time);
        self.wall_listeners.notify();
    }
}

impl TestClock for Simulation {
    fn now(&self) -> u64 {
        self.leader
            .as_ref()
            .map_or_else(|| self.now.load(Acquire), |leader| leader.now())
    }

    fn into_any(self: Arc<Self>) -> Arc<dyn Any + Send + Sync> {
        self
    }
}

/// What the leader wakes: it brings the simulation up to one timer's deadline.
struct Shadow(Weak<Simulation>, u64);

impl Wake for Shadow {
    fn wake(self: Arc<Self>) {
        if let Some(simulation) = self.0.upgrade() {
            // A leader that shuts down wakes everything, due or not.
            let reached = self.1.min(simulation.now());
            simulation.advance(|_| reached);
        }
    }
}
