//! Blocks the calling thread until a deadline, with no descriptor.

use super::wait::{Margin, Park, Wait};
use crate::{
    clock, sys,
    util::sync::{
        AtomicBool, Condvar, Mutex,
        Ordering::{Acquire, Release},
    },
};
use std::{ops::ControlFlow, thread, time::Duration};

/// Returns the time, which is before the deadline only if it was stopped.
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
        sys::sleep_exactly(Duration::from_nanos(until - now), |duration| {
            match self.stop {
                Some(stop) => stop.wait(duration),
                None => thread::sleep(duration),
            }
        });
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

/// A flag that ends a wait. It is set before the lock is taken, and checked under it.
#[derive(Default)]
pub(crate) struct Stop {
    set: AtomicBool,
    lock: Mutex<()>,
    changed: Condvar,
}

impl Stop {
    pub(crate) fn set(&self) {
        self.set.store(true, Release);
        drop(self.lock.lock());
        self.changed.notify_all();
    }

    #[inline]
    pub(crate) fn is_set(&self) -> bool {
        self.set.load(Acquire)
    }

    fn wait(&self, timeout: Duration) {
        let guard = self.lock.lock();
        if !self.is_set() {
            drop(self.changed.wait_timeout(guard, timeout));
        }
    }
}
