//! A queue whose items come out when their deadlines pass.

use super::clocked_wheel::ClockedWheel;
use crate::{clock::Instant, wheel};
use futures_core::{FusedStream, Stream};
use std::{
    fmt,
    pin::Pin,
    task::{Context, Poll},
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
    #[inline]
    fn new((key, deadline, value): (wheel::Key, u64, T)) -> Self {
        Self {
            value,
            deadline: Instant(deadline),
            key: Key(key),
        }
    }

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
/// queue is a [`Stream`], which gives `None` whenever it is empty and carries on if more is
/// inserted. However many items it holds, it is one timer to the driver.
///
/// An item leaves the queue only when it is taken or removed. Until then, even past its deadline,
/// [`get`](Self::get) shows it and [`reset`](Self::reset) gives it more time. A
/// [`DelayMap`](crate::DelayMap) does neither, so use that where an expired entry must not be seen.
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
    timers: ClockedWheel<T>,
}

impl<T> DelayQueue<T> {
    /// An empty queue, which keeps to the clock that is current on this thread.
    pub fn new() -> Self {
        Self {
            timers: ClockedWheel::new(),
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
        let when = self.timers.deadline_after(timeout);
        Key(self.timers.insert(when, value))
    }

    /// Adds an item that expires at `when`.
    ///
    /// # Panics
    ///
    /// If the queue already holds [`wheel::MAX_TIMERS`] items.
    #[inline]
    #[track_caller]
    pub fn insert_at(&mut self, value: T, when: impl Into<Instant>) -> Key {
        let when = self.timers.deadline_at(when.into());
        Key(self.timers.insert(when, value))
    }

    /// Takes the next item if it has expired, or gives `None` if the queue is empty. Unless it
    /// returns an item, the latest `cx` is woken when there is reason to poll again. Like a due
    /// [`Sleep`](crate::Sleep), it yields first if its task has used up its turn.
    ///
    /// # Cancel safety
    ///
    /// An item leaves the queue only when it is returned.
    ///
    /// # Panics
    ///
    /// As [`Sleep`](crate::Sleep) does.
    pub fn poll_expired(&mut self, cx: &mut Context<'_>) -> Poll<Option<Expired<T>>> {
        self.timers
            .poll_expired(cx)
            .map(|entry| entry.map(Expired::new))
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
        self.timers.pop_expired().map(Expired::new)
    }

    /// Removes an item.
    ///
    /// # Panics
    ///
    /// If the item has left the queue.
    #[inline]
    #[track_caller]
    pub fn remove(&mut self, key: &Key) -> Expired<T> {
        self.try_remove(key).expect(STALE)
    }

    /// Removes an item, or gives `None` if it has left the queue.
    #[inline]
    pub fn try_remove(&mut self, key: &Key) -> Option<Expired<T>> {
        let deadline = self.timers.wheel.deadline(key.0)?;
        Some(Expired::new((key.0, deadline, self.timers.remove(key.0)?)))
    }

    /// Makes an item expire after `timeout` instead. Its key stays valid.
    ///
    /// # Panics
    ///
    /// If the item has left the queue.
    #[inline]
    #[track_caller]
    pub fn reset(&mut self, key: &Key, timeout: Duration) {
        assert!(self.try_reset(key, timeout), "{STALE}");
    }

    /// Makes an item expire at `when` instead. Its key stays valid.
    ///
    /// # Panics
    ///
    /// If the item has left the queue.
    #[inline]
    #[track_caller]
    pub fn reset_at(&mut self, key: &Key, when: impl Into<Instant>) {
        assert!(self.try_reset_at(key, when), "{STALE}");
    }

    /// Like [`reset`](Self::reset), but returns false if the item has left the queue.
    ///
    /// ```
    /// use tickwheel::{DelayQueue, Duration};
    ///
    /// let mut leases = DelayQueue::new();
    /// let key = leases.insert("lease", Duration::from_secs(10));
    /// assert!(leases.try_reset(&key, Duration::from_secs(20)));
    /// leases.remove(&key);
    /// assert!(!leases.try_reset(&key, Duration::from_secs(20)));
    /// ```
    #[inline]
    pub fn try_reset(&mut self, key: &Key, timeout: Duration) -> bool {
        let when = self.timers.deadline_after(timeout);
        self.timers.reset(key.0, when)
    }

    /// Like [`reset_at`](Self::reset_at), but returns false if the item has left the queue.
    #[inline]
    pub fn try_reset_at(&mut self, key: &Key, when: impl Into<Instant>) -> bool {
        let when = self.timers.deadline_at(when.into());
        self.timers.reset(key.0, when)
    }

    /// When an item expires.
    ///
    /// # Panics
    ///
    /// If the item has left the queue.
    #[track_caller]
    pub fn deadline(&self, key: &Key) -> Instant {
        Instant(self.timers.wheel.deadline(key.0).expect(STALE))
    }

    /// An item, even one past its deadline, or `None` if it has left the queue.
    pub fn get(&self, key: &Key) -> Option<&T> {
        self.timers.wheel.get(key.0)
    }

    /// An item, even one past its deadline, or `None` if it has left the queue.
    pub fn get_mut(&mut self, key: &Key) -> Option<&mut T> {
        self.timers.wheel.get_mut(key.0)
    }

    /// The key of the item that expires first.
    pub fn peek(&self) -> Option<Key> {
        self.timers.wheel.peek().map(|(key, _, _)| Key(key))
    }

    /// Every item with its key and deadline, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (Key, Instant, &T)> {
        self.timers
            .wheel
            .iter()
            .map(|(key, at, value)| (Key(key), Instant(at), value))
    }

    /// Removes the items for which `keep`, given the key, deadline and item, returns false. It sees
    /// every item, expired or not, in no particular order.
    ///
    /// ```
    /// use tickwheel::{DelayQueue, Duration};
    ///
    /// let mut retries = DelayQueue::new();
    /// retries.insert(("alice", 1), Duration::from_secs(1));
    /// retries.insert(("bob", 2), Duration::from_secs(1));
    /// retries.retain(|_key, _deadline, (peer, _)| *peer != "bob");
    /// assert_eq!(retries.len(), 1);
    /// ```
    pub fn retain(&mut self, mut keep: impl FnMut(Key, Instant, &mut T) -> bool) {
        self.timers
            .retain(|key, at, value| keep(Key(key), Instant(at), value));
    }

    /// Removes every item.
    pub fn clear(&mut self) {
        self.retain(|_, _, _| false);
    }

    /// The number of items, expired or not.
    pub fn len(&self) -> usize {
        self.timers.wheel.len()
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.timers.wheel.is_empty()
    }

    /// The room that has been reserved, or the length if that is more. Beyond the reserved room,
    /// memory follows the number of items.
    pub fn capacity(&self) -> usize {
        self.timers.wheel.capacity().max(self.len())
    }

    /// Reserves room for `additional` more items.
    ///
    /// # Panics
    ///
    /// If the total exceeds [`wheel::MAX_TIMERS`].
    #[track_caller]
    pub fn reserve(&mut self, additional: usize) {
        self.timers.wheel.reserve(additional);
    }

    /// Gives up the reserved room, and all other memory that no item uses. Keys stay valid.
    pub fn shrink_to_fit(&mut self) {
        self.timers.wheel.shrink_to_fit();
    }

    /// The same as [`shrink_to_fit`](Self::shrink_to_fit).
    pub fn compact(&mut self) {
        self.shrink_to_fit();
    }
}

const STALE: &str = "the delay queue's item has already expired or been removed";

impl<T> Unpin for DelayQueue<T> {}

impl<T> Default for DelayQueue<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Stream for DelayQueue<T> {
    type Item = Expired<T>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Expired<T>>> {
        self.get_mut().poll_expired(cx)
    }
}

/// The queue is terminated from when it gives `None` until the next insertion.
impl<T> FusedStream for DelayQueue<T> {
    fn is_terminated(&self) -> bool {
        self.timers.has_reported_empty()
    }
}

impl<T> fmt::Debug for DelayQueue<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DelayQueue")
            .field("len", &self.len())
            .finish_non_exhaustive()
    }
}
