//! A queue whose items come out when their deadlines pass.

use super::{
    budget::Yields,
    sleep::{Sleep, sleep},
};
use crate::{
    clock::{self, Instant, NEVER},
    wheel::{self, Wheel},
};
use std::{
    fmt,
    pin::Pin,
    task::{Context, Poll, Waker, ready},
    time::Duration,
};

/// Names one item of one [`DelayQueue`]. Once the item is gone, the key never names another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(wheel::Key);

/// An item that has left a [`DelayQueue`].
#[derive(Debug)]
pub struct Expired<T> {
    value: T,
    deadline: Instant,
    key: Key,
}

impl<T> Expired<T> {
    /// The item.
    pub fn get_ref(&self) -> &T {
        &self.value
    }

    /// The item.
    pub fn get_mut(&mut self) -> &mut T {
        &mut self.value
    }

    /// The item.
    pub fn into_inner(self) -> T {
        self.value
    }

    /// The deadline that it had.
    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    /// The key that it had.
    pub fn key(&self) -> Key {
        self.key
    }
}

/// A queue whose items come out when their deadlines pass, under any executor.
///
/// Items come out in order of exact deadline, and then of insertion. Any delay is accepted. The
/// queue is a [`Stream`](futures_core::Stream), which gives `None` whenever it is empty and carries
/// on if more is inserted. However many items it holds, it is one timer to the driver.
///
/// ```
/// use std::future::poll_fn;
/// use tickwheel::{DelayQueue, Duration};
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let mut sessions = DelayQueue::new();
/// let first = sessions.insert("first", Duration::from_millis(1));
/// sessions.insert("second", Duration::from_millis(200));
/// sessions.reset(&first, Duration::from_secs(60));
///
/// let expired = poll_fn(|cx| sessions.poll_expired(cx)).await.unwrap();
/// assert_eq!(expired.into_inner(), "second");
/// # }
/// ```
pub struct DelayQueue<T> {
    wheel: Wheel<T>,
    sleep: Sleep,
    /// Items up to this time are due. It is a past reading of the clock.
    seen: u64,
    /// The earliest deadline since the last poll that was still to come when it was given. A later
    /// one is not first in the queue, so it is spared a look at the clock.
    earliest_given: u64,
    /// The task that is waiting, which `sleep` wakes at `wakes_at`.
    consumer: Option<Waker>,
    wakes_at: u64,
    yields: Yields,
}

impl<T> DelayQueue<T> {
    /// An empty queue, which keeps to the clock that is current on this thread.
    pub fn new() -> Self {
        let sleep = sleep(Duration::ZERO);
        let Instant(now) = sleep.deadline();
        let wheel = Wheel::starting_at(now);
        Self {
            wheel,
            sleep,
            seen: now,
            earliest_given: NEVER,
            consumer: None,
            wakes_at: 0,
            yields: Yields::default(),
        }
    }

    /// An empty queue that holds `capacity` items without allocating.
    ///
    /// # Panics
    ///
    /// If `capacity` exceeds [`wheel::MAX_TIMERS`].
    #[track_caller]
    pub fn with_capacity(capacity: usize) -> Self {
        let mut queue = Self::new();
        queue.reserve(capacity);
        queue
    }

    /// Adds an item that expires after `timeout`.
    ///
    /// # Panics
    ///
    /// If the queue already holds [`wheel::MAX_TIMERS`] items.
    #[inline]
    #[track_caller]
    pub fn insert(&mut self, value: T, timeout: Duration) -> Key {
        let when = self.deadline_after(timeout);
        let key = self.wheel.insert(when, value);
        self.need_poll_by(when);
        Key(key)
    }

    /// Adds an item that expires at `when`.
    ///
    /// # Panics
    ///
    /// If the queue already holds [`wheel::MAX_TIMERS`] items.
    #[inline]
    #[track_caller]
    pub fn insert_at(&mut self, value: T, when: impl Into<Instant>) -> Key {
        let Instant(when) = when.into();
        self.note_if_overdue(when);
        let key = self.wheel.insert(when, value);
        self.need_poll_by(when);
        Key(key)
    }

    /// Takes the next item if it has expired, or gives `None` if the queue is empty. Unless it
    /// returns an item, the latest `cx` is woken when there is reason to poll again. Like a due
    /// [`Sleep`], it yields first if its task has used up its turn.
    ///
    /// # Cancel safety
    ///
    /// An item leaves the queue only when it is returned.
    ///
    /// # Panics
    ///
    /// As [`Sleep`] does.
    pub fn poll_expired(&mut self, cx: &mut Context<'_>) -> Poll<Option<Expired<T>>> {
        self.earliest_given = NEVER;
        while !self.wheel.is_empty() {
            if self.wheel.has_expired(self.seen) {
                ready!(self.yields.poll(&self.sleep, false, cx));
                return Poll::Ready(self.pop_seen());
            }
            let next = self.wheel.next_deadline().unwrap_or(NEVER);
            self.wait_until(next, cx);
            if Instant(next) != self.sleep.deadline() {
                // Whether it is due is for the sleep to say, which lets I/O go first.
                let length = next.saturating_sub(self.sleep.now()).max(1);
                self.sleep.restart(next, length);
            }
            let through = ready!(self.sleep.poll_through(cx));
            self.seen = through.max(next).min(self.sleep.now());
        }
        self.sleep.disarm();
        self.wait_until(NEVER, cx);
        Poll::Ready(None)
    }

    /// Takes the next item if it has expired, with no task and no waiting.
    ///
    /// ```
    /// use tickwheel::{DelayQueue, Duration};
    ///
    /// let mut cache = DelayQueue::new();
    /// cache.insert("stale", Duration::ZERO);
    /// cache.insert("fresh", Duration::from_secs(3600));
    /// while cache.pop_expired().is_some() {}
    /// assert_eq!(cache.len(), 1);
    /// ```
    pub fn pop_expired(&mut self) -> Option<Expired<T>> {
        let expired = self.pop_seen().or_else(|| {
            self.seen = self.sleep.now();
            self.pop_seen()
        })?;
        self.note_removal();
        Some(expired)
    }

    /// Removes an item.
    ///
    /// # Panics
    ///
    /// If the item has already expired or been removed.
    #[inline]
    #[track_caller]
    pub fn remove(&mut self, key: &Key) -> Expired<T> {
        self.try_remove(key).expect(STALE)
    }

    /// Removes an item, or gives `None` if it has already expired or been removed.
    #[inline]
    pub fn try_remove(&mut self, key: &Key) -> Option<Expired<T>> {
        let deadline = Instant(self.wheel.deadline(key.0)?);
        let value = self.wheel.cancel(key.0)?;
        self.note_removal();
        Some(Expired {
            value,
            deadline,
            key: *key,
        })
    }

    /// Makes an item expire after `timeout` instead. Its key stays valid.
    ///
    /// # Panics
    ///
    /// If the item has already expired or been removed.
    #[inline]
    #[track_caller]
    pub fn reset(&mut self, key: &Key, timeout: Duration) {
        let when = self.deadline_after(timeout);
        assert!(self.wheel.reset(key.0, when), "{STALE}");
        self.need_poll_by(when);
    }

    /// Makes an item expire at `when` instead. Its key stays valid.
    ///
    /// # Panics
    ///
    /// If the item has already expired or been removed.
    #[inline]
    #[track_caller]
    pub fn reset_at(&mut self, key: &Key, when: impl Into<Instant>) {
        let Instant(when) = when.into();
        self.note_if_overdue(when);
        assert!(self.wheel.reset(key.0, when), "{STALE}");
        self.need_poll_by(when);
    }

    /// When an item expires.
    ///
    /// # Panics
    ///
    /// If the item has already expired or been removed.
    #[track_caller]
    pub fn deadline(&self, key: &Key) -> Instant {
        Instant(self.wheel.deadline(key.0).expect(STALE))
    }

    /// An item, or `None` if it has expired or been removed.
    pub fn get(&self, key: &Key) -> Option<&T> {
        self.wheel.get(key.0)
    }

    /// An item, or `None` if it has expired or been removed.
    pub fn get_mut(&mut self, key: &Key) -> Option<&mut T> {
        self.wheel.get_mut(key.0)
    }

    /// The key of the item that expires first.
    pub fn peek(&self) -> Option<Key> {
        self.wheel.peek().map(|(key, _, _)| Key(key))
    }

    /// Every item with its key and deadline, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (Key, Instant, &T)> {
        self.wheel
            .iter()
            .map(|(key, at, value)| (Key(key), Instant(at), value))
    }

    /// Removes every item.
    pub fn clear(&mut self) {
        self.wheel.clear();
        self.wake_consumer();
    }

    /// The number of items, expired or not.
    pub fn len(&self) -> usize {
        self.wheel.len()
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.wheel.is_empty()
    }

    /// The room that has been reserved, or the length if that is more. Beyond the reserved room,
    /// memory follows the number of items.
    pub fn capacity(&self) -> usize {
        self.wheel.capacity().max(self.len())
    }

    /// Reserves room for `additional` more items.
    ///
    /// # Panics
    ///
    /// If the total exceeds [`wheel::MAX_TIMERS`].
    #[track_caller]
    pub fn reserve(&mut self, additional: usize) {
        self.wheel.reserve(additional);
    }

    /// Gives up the reserved room, and all other memory that no item uses. Keys stay valid.
    pub fn shrink_to_fit(&mut self) {
        self.wheel.shrink_to_fit();
    }

    /// The same as [`shrink_to_fit`](Self::shrink_to_fit).
    pub fn compact(&mut self) {
        self.shrink_to_fit();
    }

    #[inline]
    fn deadline_after(&mut self, timeout: Duration) -> u64 {
        let when = self.sleep.deadline_after(clock::nanos(timeout));
        if timeout.is_zero() {
            self.seen = when;
        }
        when
    }

    /// An item that is overdue when it is given its deadline is ready at the next poll.
    #[inline]
    fn note_if_overdue(&mut self, when: u64) {
        if self.seen < when && when < self.earliest_given {
            match self.sleep.now() {
                now if when <= now => self.seen = now,
                _ => self.earliest_given = when,
            }
        }
    }

    #[inline]
    fn pop_seen(&mut self) -> Option<Expired<T>> {
        let (key, at, value) = self.wheel.pop_expired_entry(self.seen)?;
        Some(Expired {
            value,
            deadline: Instant(at),
            key: Key(key),
        })
    }

    #[inline]
    fn note_removal(&mut self) {
        if self.wheel.is_empty() {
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

const STALE: &str = "the delay queue's item has already expired or been removed";

impl<T> Unpin for DelayQueue<T> {}

impl<T> Default for DelayQueue<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> futures_core::Stream for DelayQueue<T> {
    type Item = Expired<T>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Expired<T>>> {
        self.get_mut().poll_expired(cx)
    }
}

impl<T> fmt::Debug for DelayQueue<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DelayQueue")
            .field("len", &self.len())
            .finish_non_exhaustive()
    }
}
