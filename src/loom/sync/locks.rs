//! loom's mutex, and a condition variable that can time out.

use super::{Step, thread};
use crate::loom::world::Event;
use std::{
    ops::{Deref, DerefMut},
    sync::LockResult,
    time::Duration,
};

#[derive(Default)]
pub(crate) struct Mutex<T>(loom::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(loom::sync::Mutex::new(value))
    }

    pub(crate) fn lock(&self) -> LockResult<MutexGuard<'_, T>> {
        let guard = self.0.lock().expect("loom does not poison");
        Ok(MutexGuard(guard, self))
    }
}

pub(crate) struct MutexGuard<'a, T>(loom::sync::MutexGuard<'a, T>, &'a Mutex<T>);

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

#[derive(Default)]
pub(crate) struct Condvar {
    step: Step,
    waiters: std::sync::Mutex<Vec<Event>>,
}

pub(crate) struct Waited {
    timed_out: bool,
}

impl Waited {
    pub(crate) fn timed_out(&self) -> bool {
        self.timed_out
    }
}

impl Condvar {
    pub(crate) fn new() -> Self {
        Self::default()
    }

    pub(crate) fn wait<'a, T>(&self, guard: MutexGuard<'a, T>) -> LockResult<MutexGuard<'a, T>> {
        Ok(self.block(guard, Duration::MAX).0)
    }

    pub(crate) fn wait_timeout<'a, T>(
        &self,
        guard: MutexGuard<'a, T>,
        timeout: Duration,
    ) -> LockResult<(MutexGuard<'a, T>, Waited)> {
        Ok(self.block(guard, timeout))
    }

    fn block<'a, T>(
        &self,
        MutexGuard(guard, mutex): MutexGuard<'a, T>,
        timeout: Duration,
    ) -> (MutexGuard<'a, T>, Waited) {
        let notified = Event::never();
        self.waiters().push(notified);
        drop(guard);
        notified.wait(thread::after(timeout));
        self.waiters().retain(|&waiter| waiter != notified);
        let timed_out = !notified.has_happened();
        (mutex.lock().unwrap(), Waited { timed_out })
    }

    pub(crate) fn notify_one(&self) {
        self.notify(1);
    }

    pub(crate) fn notify_all(&self) {
        self.notify(usize::MAX);
    }

    fn notify(&self, most: usize) {
        let mut waiters = self.waiters();
        let count = most.min(waiters.len());
        waiters.drain(..count).for_each(|waiter| waiter.set(0));
    }

    fn waiters(&self) -> std::sync::MutexGuard<'_, Vec<Event>> {
        self.step.take();
        self.waiters.lock().unwrap()
    }
}
