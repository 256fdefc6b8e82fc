//! A map whose entries expire.

use super::{clocked_wheel::ClockedWheel, fused, key_index::KeyIndex};
use crate::{
    clock::{self, Instant, NEVER},
    wheel::Key,
};
use futures_core::{FusedFuture, FusedStream, Stream};
use std::{
    borrow::Borrow,
    fmt,
    hash::{BuildHasher, Hash, RandomState},
    mem,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

/// A hash map whose entries expire, for caches and connection tables, under any executor.
///
/// From its deadline on, an entry is absent to every method that looks up, changes or lists
/// entries, and nothing revives it. It then waits to be collected, exactly once and in order of
/// deadline, by [`next_expired`](Self::next_expired), by [`pop_expired`](Self::pop_expired) or by
/// polling the map as a [`Stream`], which never ends. Only collecting frees an expired entry, so a
/// map that no task polls should call `pop_expired` now and then.
///
/// Any time to live is accepted. However many entries the map holds, it is one timer to the driver.
/// Its default hasher is that of std's `HashMap`, which resists keys chosen by an attacker.
///
/// ```
/// use tickwheel::{DelayMap, Duration};
///
/// # tickwheel::ManualClock::new().block_on(async {
/// let minute = Duration::from_secs(60);
/// let mut sessions = DelayMap::new();
/// sessions.insert("alice", 1, minute);
/// sessions.insert("bob", 2, minute);
/// assert!(sessions.touch("alice", 5 * minute));
///
/// assert_eq!(sessions.next_expired().await, ("bob", 2));
/// assert_eq!(sessions.get("alice"), Some(&1));
/// # });
/// ```
#[doc(alias = "HashMapDelay", alias = "TtlCache")]
pub struct DelayMap<K, V, S = RandomState> {
    timers: ClockedWheel<(K, V)>,
    /// Has every entry that has not expired, and at most one entry for each key.
    index: KeyIndex<S>,
}

impl<K, V> DelayMap<K, V> {
    /// An empty map, which keeps to the clock that is current on this thread.
    pub fn new() -> Self {
        Self::with_hasher(RandomState::new())
    }

    /// An empty map with room for `capacity` entries.
    ///
    /// # Panics
    ///
    /// As [`reserve`](Self::reserve) does.
    #[track_caller]
    pub fn with_capacity(capacity: usize) -> Self {
        let mut map = Self::new();
        map.reserve(capacity);
        map
    }
}

impl<K, V, S> DelayMap<K, V, S> {
    /// An empty map that hashes its keys with `hasher`.
    pub fn with_hasher(hasher: S) -> Self {
        Self {
            timers: ClockedWheel::new(),
            index: KeyIndex::new(hasher),
        }
    }

    /// The number of entries, counting the expired ones that have yet to be collected.
    pub fn len(&self) -> usize {
        self.timers.wheel.len()
    }

    /// Whether there are no entries, not even expired ones to collect.
    pub fn is_empty(&self) -> bool {
        self.timers.wheel.is_empty()
    }

    /// The entries that have not expired at this call, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        let (now, all) = (self.timers.now(), self.timers.wheel.iter());
        all.filter_map(move |(_, at, (key, value))| (at > now).then_some((key, value)))
    }

    /// Like [`iter`](Self::iter), with values that can be changed.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&K, &mut V)> {
        let (now, all) = (self.timers.now(), self.timers.wheel.iter_mut());
        all.filter_map(move |(_, at, (key, value))| (at > now).then_some((&*key, value)))
    }

    /// The keys of [`iter`](Self::iter).
    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.iter().map(|(key, _)| key)
    }

    /// The values of [`iter`](Self::iter).
    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.iter().map(|(_, value)| value)
    }

    /// Removes every entry, and also the expired ones that have yet to be collected.
    pub fn clear(&mut self) {
        self.index.clear();
        self.timers.retain(|_, _, _| false);
    }

    /// Reserves room for `additional` more entries.
    ///
    /// # Panics
    ///
    /// If the total exceeds [`MAX_TIMERS`](crate::wheel::MAX_TIMERS).
    #[track_caller]
    pub fn reserve(&mut self, additional: usize) {
        self.timers.wheel.reserve(additional);
        self.index.reserve(additional);
    }

    /// Gives up the reserved room, and all other memory that no entry uses.
    pub fn shrink_to_fit(&mut self) {
        self.timers.wheel.shrink_to_fit();
        self.index.shrink_to_fit();
    }
}

impl<K: Hash + Eq, V, S: BuildHasher> DelayMap<K, V, S> {
    /// Sets a key's value, to expire after `ttl`, and returns the value that it replaces.
    ///
    /// An entry that has expired is not replaced: this returns `None`, and the old entry can still
    /// be collected.
    ///
    /// # Panics
    ///
    /// If the map already holds [`MAX_TIMERS`](crate::wheel::MAX_TIMERS) entries.
    #[inline]
    #[track_caller]
    pub fn insert(&mut self, key: K, value: V, ttl: Duration) -> Option<V> {
        let when = self.timers.deadline_after(ttl);
        self.put(key, value, when)
    }

    /// Like [`insert`](Self::insert), for an entry that expires at `deadline`.
    ///
    /// # Panics
    ///
    /// As `insert` does.
    #[inline]
    #[track_caller]
    pub fn insert_at(&mut self, key: K, value: V, deadline: impl Into<Instant>) -> Option<V> {
        let when = self.timers.deadline_at(deadline.into());
        self.put(key, value, when)
    }

    /// A key's value. If it has none, this inserts what `make` gives, to expire `ttl` after `make`
    /// returns. An entry that is already there keeps its deadline.
    ///
    /// # Panics
    ///
    /// As [`insert`](Self::insert) does.
    ///
    /// # Examples
    ///
    /// ```
    /// use tickwheel::{DelayMap, Duration};
    ///
    /// let mut failed_logins = DelayMap::new();
    /// for _ in 0..3 {
    ///     *failed_logins.get_or_insert_with("alice", || 0, Duration::from_secs(600)) += 1;
    /// }
    /// assert_eq!(failed_logins.get("alice"), Some(&3));
    /// ```
    #[track_caller]
    pub fn get_or_insert_with(
        &mut self,
        key: K,
        make: impl FnOnce() -> V,
        ttl: Duration,
    ) -> &mut V {
        let hash = self.index.hash(&key);
        let timer = match self.find_or_unlink(hash, &key) {
            Some(timer) => timer,
            None => {
                let (value, when) = (make(), self.timers.deadline_after(ttl));
                self.add(hash, key, value, when)
            }
        };
        self.value_mut(timer)
    }

    /// A key's value, or `None` from its deadline on.
    #[inline]
    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.find_live(key).map(|(_, _, value)| value)
    }

    /// A key's value, or `None` from its deadline on.
    #[inline]
    pub fn get_mut<Q: Hash + Eq + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        let (timer, ..) = self.find_live(key)?;
        Some(self.value_mut(timer))
    }

    /// Whether a key has an entry that has not expired.
    #[inline]
    pub fn contains_key<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.find_live(key).is_some()
    }

    /// When a key's entry expires, or `None` if it has none or that time has come.
    pub fn deadline<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<Instant>
    where
        K: Borrow<Q>,
    {
        self.find_live(key).map(|(_, at, _)| Instant(at))
    }

    /// Makes a key's entry expire after `ttl` instead, whether that is sooner or later. Returns
    /// false, and changes nothing, if it has no entry or that has expired.
    #[inline]
    pub fn touch<Q: Hash + Eq + ?Sized>(&mut self, key: &Q, ttl: Duration) -> bool
    where
        K: Borrow<Q>,
    {
        let when = self.timers.deadline_after(ttl);
        let found = self
            .index
            .find(&self.timers.wheel, self.index.hash(key), key);
        let Some((_, timer, old, _)) = found else {
            return false;
        };
        // The new life starts no earlier than this call, which spares most a second look at the clock.
        let is_live =
            (when != NEVER && old > when - clock::nanos(ttl)) || !self.timers.has_passed(old);
        is_live && self.timers.reset(timer, when)
    }

    /// Removes a key's entry and returns its value. One that has expired gives `None`, and stays to
    /// be collected.
    #[inline]
    pub fn remove<Q: Hash + Eq + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        let hash = self.index.hash(key);
        let (link, timer, at, _) = self.index.find(&self.timers.wheel, hash, key)?;
        self.index.remove(link);
        if self.timers.has_passed(at) {
            return None;
        }
        self.timers.remove(timer).map(|(_, value)| value)
    }

    /// Removes the entries for which `keep` returns false. It is not shown the expired ones, which
    /// stay to be collected.
    pub fn retain(&mut self, mut keep: impl FnMut(&K, &mut V) -> bool) {
        let now = self.timers.now();
        self.timers.retain(|timer, at, (key, value)| {
            let kept = at <= now || keep(key, value);
            if !kept {
                self.index.unlink(self.index.hash(key), timer);
            }
            kept
        });
    }

    /// Waits for an entry to expire, and collects it. While the map is empty it waits too, so it
    /// needs no condition in a `select!` loop whose other branches insert.
    ///
    /// # Cancel safety
    ///
    /// An entry is collected only when it is returned.
    ///
    /// # Panics
    ///
    /// Polling panics as [`Sleep`](crate::Sleep) does.
    #[must_use = "futures do nothing unless they are awaited or polled"]
    pub fn next_expired(&mut self) -> impl FusedFuture<Output = (K, V)> + Unpin {
        fused::poll_fn(|cx| self.poll_expired(cx))
    }

    /// Collects an entry if one has expired. If not, the latest `cx` is woken when there is reason
    /// to poll again. Like a due [`Sleep`](crate::Sleep), it yields first if its task has used up
    /// its turn.
    ///
    /// # Panics
    ///
    /// As [`Sleep`](crate::Sleep) does.
    pub fn poll_expired(&mut self, cx: &mut Context<'_>) -> Poll<(K, V)> {
        match ready!(self.timers.poll_expired(cx)) {
            Some(expired) => Poll::Ready(self.collect_entry(expired)),
            None => Poll::Pending,
        }
    }

    /// Collects an entry if one has expired, with no task and no waiting.
    ///
    /// ```
    /// use tickwheel::{DelayMap, Duration};
    ///
    /// let mut cache = DelayMap::new();
    /// cache.insert("stale", 1, Duration::ZERO);
    /// assert_eq!(cache.get("stale"), None);
    /// assert_eq!(cache.pop_expired(), Some(("stale", 1)));
    /// ```
    pub fn pop_expired(&mut self) -> Option<(K, V)> {
        let expired = self.timers.pop_expired()?;
        Some(self.collect_entry(expired))
    }

    fn collect_entry(&mut self, (timer, _, entry): (Key, u64, (K, V))) -> (K, V) {
        self.index.unlink(self.index.hash(&entry.0), timer);
        entry
    }

    #[inline]
    fn find_live<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<(Key, u64, &V)>
    where
        K: Borrow<Q>,
    {
        let hash = self.index.hash(key);
        let (_, timer, at, value) = self.index.find(&self.timers.wheel, hash, key)?;
        (!self.timers.has_passed(at)).then_some((timer, at, value))
    }

    /// A key's entry. One that has expired leaves the index, to make way for another.
    #[inline(always)]
    fn find_or_unlink(&mut self, hash: u32, key: &K) -> Option<Key> {
        let (link, timer, at, _) = self.index.find(&self.timers.wheel, hash, key)?;
        if self.timers.has_passed(at) {
            self.index.remove(link);
            return None;
        }
        Some(timer)
    }

    #[inline(always)]
    #[track_caller]
    fn put(&mut self, key: K, value: V, when: u64) -> Option<V> {
        let hash = self.index.hash(&key);
        let Some(timer) = self.find_or_unlink(hash, &key) else {
            self.add(hash, key, value, when);
            return None;
        };
        self.timers.reset(timer, when);
        Some(mem::replace(self.value_mut(timer), value))
    }

    #[inline(always)]
    #[track_caller]
    fn add(&mut self, hash: u32, key: K, value: V, when: u64) -> Key {
        let timer = self.timers.insert(when, (key, value));
        self.index.link(hash, timer);
        timer
    }

    #[inline]
    fn value_mut(&mut self, timer: Key) -> &mut V {
        let entry = self.timers.wheel.get_mut(timer);
        &mut entry.expect("the entry was just found").1
    }
}

impl<K, V, S> Unpin for DelayMap<K, V, S> {}

impl<K, V, S: Default> Default for DelayMap<K, V, S> {
    fn default() -> Self {
        Self::with_hasher(S::default())
    }
}

impl<K: Hash + Eq, V, S: BuildHasher> Stream for DelayMap<K, V, S> {
    type Item = (K, V);

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<(K, V)>> {
        self.get_mut().poll_expired(cx).map(Some)
    }
}

impl<K: Hash + Eq, V, S: BuildHasher> FusedStream for DelayMap<K, V, S> {
    fn is_terminated(&self) -> bool {
        false
    }
}

impl<K: fmt::Debug, V: fmt::Debug, S> fmt::Debug for DelayMap<K, V, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
