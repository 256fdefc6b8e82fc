//! Blocks the calling thread until a deadline, with no descriptor.

use super::wait::{Margin, Park, Wait};
use crate::{
    clock,
    sys::{self, Alarm},
    util::sync::{
        AtomicBool, Condvar, Mutex,
        Ordering::{Acquire, Release},
    },
};
use std::{ops::ControlFlow, sync::Arc, thread, time::Duration};

/// Blocks until `deadline`, or until `stop` is set, and returns the time.
pub(crate) fn block_until(deadline: u64, wait: Wait, stop: Option<&Stop>) -> u64 {
    thread_local!(static MARGIN: Margin = const { Margin::new() });
    MARGIN.with(|margin| {
        let mut park = ThreadSleep {
            deadline,
            margin,
            stop,
        };
        wait.until_deadline(margin, &mut park)
    })
}

struct ThreadSleep<'a> {
    deadline: u64,
    margin: &'a Margin,
    stop: Option<&'a Stop>,
}

impl Park for ThreadSleep<'_> {
    fn deadline(&self) -> u64 {
        self.deadline
    }

    fn park(&mut self, now: u64, until: u64) -> ControlFlow<()> {
        let left = Duration::from_nanos(until - now);
        if let Some(stop) = self.stop {
            stop.wait(until, left);
        } else if let Some(alarm) = alarm_if_better() {
            alarm.set(until);
            alarm.block();
        } else {
            sys::sleep_exactly(left, thread::sleep);
        }
        let now = clock::system_now();
        if let Some(delay) = now.checked_sub(until) {
            self.margin.learn(delay);
        }
        self.poll(now)
    }

    #[inline]
    fn poll(&mut self, _now: u64) -> ControlFlow<()> {
        if self.stop.is_some_and(Stop::is_set) {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }
}

fn alarm_if_better() -> Option<Alarm> {
    sys::TIMED_WAITS_ARE_COARSE.then(Alarm::new)?.ok()
}

/// A flag that ends a wait. It is set before the lock is taken, and checked under it.
#[derive(Default)]
pub(crate) struct Stop {
    set: AtomicBool,
    /// Holds the alarm, if the waiter blocks on one and not on `changed`.
    lock: Mutex<Option<Arc<Alarm>>>,
    changed: Condvar,
}

impl Stop {
    pub(crate) fn set(&self) {
        self.set.store(true, Release);
        if let Some(alarm) = &*self.lock.lock() {
            alarm.set(0);
        }
        self.changed.notify_all();
    }

    #[inline]
    pub(crate) fn is_set(&self) -> bool {
        self.set.load(Acquire)
    }

    fn wait(&self, until: u64, left: Duration) {
        let mut guard = self.lock.lock();
        if self.is_set() {
            return;
        }
        *guard = guard.take().or_else(|| alarm_if_better().map(Arc::new));
        if let Some(alarm) = guard.clone() {
            alarm.set(until);
            drop(guard);
            alarm.block();
        } else {
            sys::sleep_exactly(left, |left| drop(self.changed.wait_timeout(guard, left)));
        }
    }
}
