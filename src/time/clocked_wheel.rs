//! A wheel with a clock, and one sleep that wakes its consumer: what `DelayQueue` and `DelayMap` share.

use super::{
    budget::Yields,
    sleep::{Sleep, sleep},
    system::IMMINENT,
};
use crate::{
    clock::{self, Instant, NEVER, current, start},
    wheel::{Key, Wheel},
};
use std::{
    task::{Context, Poll, Waker, ready},
    time::Duration,
};

pub(super) struct ClockedWheel<T> {
    /// Items are added, moved and removed only through the methods below, which tell the consumer.
    pub(super) wheel: Wheel<T>,
    sleep: Sleep,
    /// Items up to this time are due. It is a past reading of the clock.
    seen: u64,
    /// The earliest deadline since the last poll that was still to come when it was given. A later
    /// one is not first in the wheel, so it is spared a look at the clock.
    earliest_given: u64,
    /// The task that is waiting, which `sleep` wakes at `wakes_at`.
    consumer: Option<Waker>,
    wakes_at: u64,
    yields: Yields,
}

impl<T> ClockedWheel<T> {
    /// It keeps to the clock that is current on this thread.
    pub(super) fn new() -> Self {
        let sleep = sleep(Duration::ZERO);
        let Instant(now) = sleep.deadline();
        Self {
            wheel: Wheel::new(),
            sleep,
            seen: now,
            earliest_given: NEVER,
            consumer: None,
            wakes_at: 0,
            yields: Yields::default(),
        }
    }

    pub(super) fn now(&self) -> u64 {
        self.sleep.now()
    }

    #[inline(always)]
    pub(super) fn has_passed(&self, deadline: u64) -> bool {
        match self.sleep.simulation() {
            None => start::has_passed(deadline),
            Some(simulation) => deadline <= simulation.now(),
        }
    }

    /// The deadline to give an item that expires after `timeout`.
    #[inline(always)]
    pub(super) fn deadline_after(&mut self, timeout: Duration) -> u64 {
        self.adopt_runtime_clock();
        let when = self.sleep.deadline_after(clock::nanos(timeout));
        if timeout.is_zero() {
            self.seen = when;
        }
        when
    }

    /// The deadline to give an item that expires at `when`. If that has passed, the item will be
    /// ready at the next poll.
    #[inline]
    pub(super) fn deadline_at(&mut self, Instant(when): Instant) -> u64 {
        self.adopt_runtime_clock();
        if self.seen < when && when < self.earliest_given {
            match self.now() {
                now if when <= now => self.seen = now,
                _ => self.earliest_given = when,
            }
        }
        when
    }

    /// A queue is often made before its runtime, and tokio-util's then follows that runtime's clock.
    #[inline(always)]
    fn adopt_runtime_clock(&mut self) {
        if current::may_be_tokios() && self.wheel.is_empty() && !self.sleep.is_bound() {
            self.sleep = sleep(Duration::ZERO);
            Instant(self.seen) = self.sleep.deadline();
        }
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn insert(&mut self, when: u64, value: T) -> Key {
        let key = self.wheel.insert(when, value);
        self.need_poll_by(when);
        key
    }

    #[inline(always)]
    pub(super) fn reset(&mut self, key: Key, when: u64) -> bool {
        let found = self.wheel.reset(key, when);
        if found {
            self.need_poll_by(when);
        } else {
            self.earliest_given = NEVER;
        }
        found
    }

    #[inline(always)]
    pub(super) fn remove(&mut self, key: Key) -> Option<T> {
        let value = self.wheel.cancel(key)?;
        self.note_removal();
        Some(value)
    }

    pub(super) fn retain(&mut self, keep: impl FnMut(Key, u64, &mut T) -> bool) {
        self.wheel.retain(keep);
        self.note_removal();
    }

    /// Gives `None` if the wheel is empty. Unless it gives an item, `cx` is woken when there is
    /// reason to poll again.
    pub(super) fn poll_expired(&mut self, cx: &mut Context<'_>) -> Poll<Option<(Key, u64, T)>> {
        self.earliest_given = NEVER;
        while !self.wheel.is_empty() {
            if self.wheel.has_expired(self.seen) {
                ready!(self.yields.poll(&self.sleep, false, cx));
                return Poll::Ready(self.wheel.pop_expired_entry(self.seen));
            }
            let next = self.wheel.next_deadline().unwrap_or(NEVER);
            self.wait_until(next, cx);
            if Instant(next) != self.sleep.deadline() {
                // Whether it is due is for the sleep to say, which lets I/O go first.
                let length = next.saturating_sub(self.now()).max(IMMINENT);
                self.sleep.restart(next, length);
            }
            let through = ready!(self.sleep.poll_through(cx));
            self.seen = through.max(next).min(self.now());
        }
        self.sleep.disarm();
        self.wait_until(NEVER, cx);
        Poll::Ready(None)
    }

    pub(super) fn pop_expired(&mut self) -> Option<(Key, u64, T)> {
        let expired = self.wheel.pop_expired_entry(self.seen).or_else(|| {
            self.seen = self.now();
            self.wheel.pop_expired_entry(self.seen)
        })?;
        self.note_removal();
        Some(expired)
    }

    /// Whether `poll_expired` has given `None`, and nothing has been inserted since.
    pub(super) fn has_reported_empty(&self) -> bool {
        self.wheel.is_empty() && self.wakes_at == NEVER
    }

    #[inline]
    fn note_removal(&mut self) {
        if self.wheel.is_empty() {
            // The consumer may never poll again, and an armed sleep keeps Node running.
            self.sleep.disarm();
            self.wake_consumer();
        }
    }

    fn wait_until(&mut self, at: u64, cx: &Context<'_>) {
        self.wakes_at = at;
        match &mut self.consumer {
            Some(consumer) => consumer.clone_from(cx.waker()),
            consumer => *consumer = Some(cx.waker().clone()),
        }
    }

    #[inline]
    fn need_poll_by(&mut self, at: u64) {
        if at < self.wakes_at {
            self.wake_consumer();
        }
    }

    #[cold]
    fn wake_consumer(&mut self) {
        self.wakes_at = 0;
        self.consumer.take().into_iter().for_each(Waker::wake);
    }
}
