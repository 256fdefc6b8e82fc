//! The timing wheel itself: timers in, expired timers out, with no clock, lock or I/O.
//!
//! This module needs only `alloc`, and is all that is left with `default-features = false`.

#[cfg(any(test, fuzzing))]
mod check;
mod entry;
mod expiry;
mod filing;
mod front;
mod list;
mod recent;
mod slab;
mod slots;
mod sort;

pub use entry::Key;

use core::{
    fmt,
    num::NonZeroU64,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};
use entry::{Entries, Entry};
use front::Front;
use recent::Recent;
use slots::Slots;

/// The most timers that one wheel holds at a time: 2³⁰ − 1, a little over a billion.
pub const MAX_TIMERS: usize = (1 << 30) - 1;

/// A set of timers, each a deadline and a value, that gives them back in order as time passes.
///
/// Time is nanoseconds on the caller's clock, from any origin. Four levels of slots (1 ms, 64 ms,
/// 4.096 s and 262.144 s) span 4.66 hours, and later deadlines wait beyond them at no cost to
/// nearer ones. Slots only group timers: each keeps its exact deadline, and they come out by
/// deadline and then by insertion.
///
/// Inserting, cancelling and resetting are O(1), but for timers of a slot that is already being
/// drained, which can be O(log n). Memory beyond the [capacity](Self::capacity) follows the
/// number of live timers.
///
/// ```
/// use tickwheel::wheel::Wheel;
///
/// let mut wheel = Wheel::new();
/// wheel.insert(2_500_000, "retry");
/// let idle = wheel.insert(1_000_000, "idle");
/// assert_eq!(wheel.cancel(idle), Some("idle"));
///
/// assert_eq!(wheel.pop_expired(2_499_999), None);
/// assert_eq!(wheel.next_deadline(), Some(2_500_000));
/// assert_eq!(wheel.pop_expired(2_500_000), Some("retry"));
/// ```
pub struct Wheel<T> {
    entries: Entries<T>,
    recent: Recent,
    slots: Slots,
    front: Front,
    inserted: u64,
    capacity: usize,
    /// Set by a `peek` that had much to search. The next change then sorts those timers, so that
    /// peeking and changing in turn is not quadratic.
    long_peek: AtomicBool,
}

impl<T> Wheel<T> {
    /// An empty wheel for a clock that starts near zero. It allocates nothing yet.
    pub const fn new() -> Self {
        Self::starting_at(0)
    }

    /// An empty wheel for a clock that now reads `now`, such as nanoseconds since the Unix epoch.
    ///
    /// The start affects only speed: it saves the first timers one cascade.
    pub const fn starting_at(now: u64) -> Self {
        Self {
            entries: Entries::new(),
            recent: Recent::EMPTY,
            slots: Slots::new(now),
            front: Front::new(),
            inserted: 0,
            capacity: 0,
            long_peek: AtomicBool::new(false),
        }
    }

    /// An empty wheel on which no operation allocates while it holds at most `capacity` timers.
    ///
    /// # Panics
    ///
    /// If `capacity` exceeds [`MAX_TIMERS`].
    #[track_caller]
    pub fn with_capacity(capacity: usize) -> Self {
        let mut wheel = Self::new();
        wheel.reserve(capacity);
        wheel
    }

    /// Raises the [capacity](Self::capacity) to at least `additional` more than the length.
    ///
    /// # Panics
    ///
    /// If that exceeds [`MAX_TIMERS`].
    #[track_caller]
    pub fn reserve(&mut self, additional: usize) {
        let capacity = self.len().saturating_add(additional);
        if capacity > MAX_TIMERS {
            too_many();
        }
        if capacity > self.capacity {
            self.capacity = capacity;
            self.entries.reserve(capacity);
            self.slots.reserve(capacity);
            self.front.reserve(capacity);
        }
    }

    /// How many timers there is reserved room for. Beyond it, the wheel grows and shrinks as needed.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Adds a timer. A deadline in the past is due at once.
    ///
    /// # Panics
    ///
    /// If the wheel already holds [`MAX_TIMERS`].
    #[inline(always)]
    #[track_caller]
    pub fn insert(&mut self, deadline: u64, value: T) -> Key {
        if self.len() == MAX_TIMERS {
            too_many();
        }
        // At one insertion a nanosecond, the shift would lose its first bit after 292 years.
        let rank = NonZeroU64::MIN | self.inserted << 1;
        self.inserted += 1;
        if self.recent.is_full() {
            self.make_room();
        }
        let index = self.entries.claim();
        let place = self.recent.push(index, deadline);
        let (cell, link) = self.entries.cell_mut(index);
        // The cell is empty, so there is nothing to drop.
        core::mem::forget(cell.replace(Entry {
            rank,
            deadline,
            value,
        }));
        *link = place;
        Key { rank, index }
    }

    /// Adds a timer without allocating.
    ///
    /// # Errors
    ///
    /// Returns the value if the reserved [capacity](Self::capacity) is used up.
    ///
    /// # Examples
    ///
    /// ```
    /// let mut wheel = tickwheel::wheel::Wheel::with_capacity(1);
    /// assert!(wheel.try_insert(10, 'a').is_ok());
    /// assert_eq!(wheel.try_insert(20, 'b'), Err('b'));
    /// ```
    #[inline]
    pub fn try_insert(&mut self, deadline: u64, value: T) -> Result<Key, T> {
        if self.len() >= self.capacity {
            return Err(value);
        }
        Ok(self.insert(deadline, value))
    }

    /// Removes a timer and returns its value, or `None` if the key is stale.
    #[inline(always)]
    pub fn cancel(&mut self, key: Key) -> Option<T> {
        let (cell, &mut place) = self.entries.get_mut(key.index)?;
        let entry = cell.take_if(|entry| entry.rank == key.rank)?;
        self.unfile(place);
        self.entries.release(key.index);
        self.heed_peek();
        Some(entry.value)
    }

    /// Gives a timer a new deadline, or returns false if the key is stale.
    ///
    /// The key stays valid, and among equal deadlines the timer keeps the rank of its insertion.
    ///
    /// ```
    /// let mut wheel = tickwheel::wheel::Wheel::new();
    /// let key = wheel.insert(10, ());
    /// assert!(wheel.reset(key, 30));
    /// assert_eq!(wheel.pop_expired(20), None);
    /// assert_eq!(wheel.deadline(key), Some(30));
    /// ```
    #[inline]
    pub fn reset(&mut self, key: Key, deadline: u64) -> bool {
        let Some((Some(entry), &mut place)) = self.entries.get_mut(key.index) else {
            return false;
        };
        if entry.rank != key.rank {
            return false;
        }
        let old = core::mem::replace(&mut entry.deadline, deadline);
        // A later deadline can stay in its slot until that is opened.
        if deadline < old || place >= front::RUN {
            self.relocate(key.index, place, deadline);
        }
        self.heed_peek();
        true
    }

    /// Removes and returns the earliest timer whose deadline is at or before `now`.
    ///
    /// `now` may jump any distance at no extra cost, and may step back.
    #[inline]
    pub fn pop_expired(&mut self, now: u64) -> Option<T> {
        self.pop_expired_entry(now).map(|(_, _, value)| value)
    }

    /// Like [`pop_expired`](Self::pop_expired), with the timer's key and deadline.
    #[inline]
    pub fn pop_expired_entry(&mut self, now: u64) -> Option<(Key, u64, T)> {
        self.first_due(now).map(|index| self.take_first(index))
    }

    /// When to call [`pop_expired`](Self::pop_expired) next, in O(1). `None` if the wheel is empty.
    ///
    /// This is never after the earliest deadline, and once `pop_expired(now)` has returned `None`
    /// it is after `now`. It can be early: after a cancel or a reset, and when a crowded slot
    /// wants turns in which to cascade a little at a time.
    #[inline]
    pub fn next_deadline(&self) -> Option<u64> {
        let front = self
            .front
            .first(&self.entries)
            .map(|index| self.entries.entry(index).deadline);
        let filed = self
            .slots
            .earliest()
            .map(|(min, _)| min.min(self.slots.chore));
        let next = self
            .recent
            .min
            .min(front.unwrap_or(u64::MAX))
            .min(filed.unwrap_or(u64::MAX));
        (!self.is_empty()).then_some(next)
    }

    /// The timer that would expire first, with its key and exact deadline.
    ///
    /// This searches the earliest slot, so prefer [`next_deadline`](Self::next_deadline) for
    /// deciding how long to sleep.
    pub fn peek(&self) -> Option<(Key, u64, &T)> {
        let (index, searched) = self.search_earliest();
        if searched > 32 {
            self.long_peek.store(true, Relaxed);
        }
        self.at(index?)
    }

    /// The number of timers.
    #[inline]
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there are no timers.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// A timer's value, or `None` if the key is stale.
    #[inline]
    pub fn get(&self, key: Key) -> Option<&T> {
        self.entry(key).map(|entry| &entry.value)
    }

    /// A timer's value, or `None` if the key is stale.
    #[inline]
    pub fn get_mut(&mut self, key: Key) -> Option<&mut T> {
        let entry = self.entries.get_mut(key.index)?.0.as_mut()?;
        (entry.rank == key.rank).then_some(&mut entry.value)
    }

    /// A timer's deadline, or `None` if the key is stale.
    #[inline]
    pub fn deadline(&self, key: Key) -> Option<u64> {
        self.entry(key).map(|entry| entry.deadline)
    }

    /// Every timer's key, deadline and value, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (Key, u64, &T)> {
        (0..self.entries.end())
            .filter_map(|index| self.at(index))
            .take(self.len())
    }

    /// Cancels the timers for which `keep`, given the key, deadline and value, returns false.
    pub fn retain(&mut self, mut keep: impl FnMut(Key, u64, &mut T) -> bool) {
        for index in (0..self.entries.end()).rev() {
            if let Some((Some(entry), _)) = self.entries.get_mut(index) {
                let key = entry.key(index);
                if !keep(key, entry.deadline, &mut entry.value) {
                    self.cancel(key);
                }
            }
        }
    }

    /// Cancels every timer. The reserved capacity stays.
    pub fn clear(&mut self) {
        self.retain(|_, _, _| false);
    }

    /// Gives up the reserved capacity and all other memory that no timer uses. Keys stay valid.
    pub fn shrink_to_fit(&mut self) {
        self.capacity = 0;
        self.settle();
        self.front.shrink_to_fit(&mut self.entries);
        self.slots.shrink_to_fit();
        self.entries.shrink_to_fit();
    }

    /// The timer stored at an index, whichever it is.
    #[inline(always)]
    pub(crate) fn at(&self, index: u32) -> Option<(Key, u64, &T)> {
        let entry = self.entries.get(index)?.0.as_ref()?;
        Some((entry.key(index), entry.deadline, &entry.value))
    }

    /// When a crowded slot next wants a turn. An insert can bring that before its own deadline.
    #[cfg(feature = "std")]
    #[inline]
    pub(crate) fn next_chore(&self) -> u64 {
        self.slots.chore
    }

    /// Whether `pop_expired` would return a timer.
    #[cfg(feature = "std")]
    #[inline]
    pub(crate) fn has_expired(&mut self, now: u64) -> bool {
        self.first_due(now).is_some()
    }

    /// How many timers have ever been inserted.
    #[cfg(feature = "std")]
    pub(crate) fn inserted(&self) -> u64 {
        self.inserted
    }

    #[inline(always)]
    fn entry(&self, key: Key) -> Option<&Entry<T>> {
        self.entries
            .get(key.index)?
            .0
            .as_ref()
            .filter(|entry| entry.rank == key.rank)
    }
}

#[cold]
#[track_caller]
pub(crate) fn too_many() -> ! {
    panic!("a timer wheel holds at most {MAX_TIMERS} timers")
}

impl<T> Default for Wheel<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for Wheel<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Wheel")
            .field("len", &self.len())
            .field("next_deadline", &self.next_deadline())
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests;
