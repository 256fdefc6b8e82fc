//! The timing wheel itself: timers in, expired timers out, with no clock, lock or I/O.
//!
//! This module needs only `alloc`, and is all that is left with `default-features = false`.

mod cell;
#[cfg(any(test, fuzzing))]
mod check;
mod iter;
mod list;
mod ready;
mod schedule;
mod slab;
mod slots;

pub use cell::Key;
pub use iter::{IntoIter, Iter, IterMut};

use cell::Timer;
use core::{fmt, mem, num::NonZeroU64};
use schedule::Schedule;

/// The most timers that one wheel holds at a time: 2³⁰ − 1, a little over a billion.
pub const MAX_TIMERS: usize = (1 << 30) - 1;

/// A set of timers, each a deadline and a value, that gives them back in order as time passes.
///
/// Time is nanoseconds on the caller's clock, from any origin. Four levels of slots (1 ms, 64 ms,
/// 4.096 s and 262.144 s) span 4.66 hours, and later deadlines wait beyond them at no cost to
/// nearer ones. Slots only group timers: each keeps its exact deadline, and they come out by
/// deadline and then by insertion.
///
/// Inserting, cancelling, resetting and expiring are amortised O(1). A crowded slot cascades while
/// it fills, so one call moves only a few thousand timers, however many the wheel holds. Memory
/// beyond the [capacity](Self::capacity) is given back as pages of 64 timers empty.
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
    schedule: Schedule<T>,
    /// The rank of the next timer. At one insertion a nanosecond it needs 63 bits for 292 years.
    rank: NonZeroU64,
}

impl<T> Wheel<T> {
    /// An empty wheel. It allocates nothing yet.
    pub const fn new() -> Self {
        Self {
            schedule: Schedule::new(),
            rank: NonZeroU64::MIN,
        }
    }

    /// The same as [`new`](Self::new): the argument is ignored.
    ///
    /// A wheel keeps no current time, so it needs no origin and is equally fast from any.
    pub const fn starting_at(_now: u64) -> Self {
        Self::new()
    }

    /// An empty wheel on which no operation allocates while it holds at most `capacity` timers.
    ///
    /// If rare patterns of deadlines use up the room for slots, one call files every timer afresh
    /// instead of allocating.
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
        if capacity > self.capacity() {
            self.schedule.reserve(capacity);
        }
    }

    /// How many timers there is reserved room for. Beyond it, the wheel grows and shrinks as needed.
    pub fn capacity(&self) -> usize {
        self.schedule.slots.capacity
    }

    /// Adds a timer. A deadline in the past is due at once.
    ///
    /// # Panics
    ///
    /// If the wheel already holds [`MAX_TIMERS`].
    #[inline(always)]
    #[track_caller]
    pub fn insert(&mut self, deadline: u64, value: T) -> Key {
        let index = match self.schedule.cells.reuse() {
            Some(index) => index,
            None if self.len() == MAX_TIMERS => too_many(),
            None => self.schedule.cells.claim(),
        };
        let rank = self.rank;
        self.rank = rank.checked_add(1).expect("ranks last for centuries");
        let cell = &mut self.schedule.cells[index];
        // The cell is free, so there is nothing to drop.
        mem::forget(cell.timer.replace(Timer {
            rank,
            deadline,
            value,
        }));
        if !self.schedule.slots.comes_by(cell.reminder, deadline) {
            self.schedule.file(index, (deadline, rank.get()));
        }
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
        if self.len() >= self.capacity() {
            return Err(value);
        }
        Ok(self.insert(deadline, value))
    }

    /// Removes a timer and returns its value, or `None` if the key is stale.
    #[inline(always)]
    pub fn cancel(&mut self, key: Key) -> Option<T> {
        let cell = self.schedule.cells.get_mut(key.index)?;
        let timer = cell.timer.take_if(|timer| timer.rank == key.rank)?;
        let reminder = cell.reminder.make_stale();
        self.schedule.note_stale(reminder);
        self.schedule.release(key.index);
        Some(timer.value)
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
    #[inline(always)]
    pub fn reset(&mut self, key: Key, deadline: u64) -> bool {
        let Some(cell) = self.schedule.cells.get_mut(key.index) else {
            return false;
        };
        let Some(timer) = cell.timer.as_mut().filter(|timer| timer.rank == key.rank) else {
            return false;
        };
        timer.deadline = deadline;
        // At the slot's very `min`, the timer's old rank could put it before the slot.
        if deadline > 0 && self.schedule.slots.comes_by(cell.reminder, deadline - 1) {
            let reminder = cell.reminder.make_stale();
            self.schedule.note_stale(reminder);
        } else {
            self.schedule.file(key.index, (deadline, key.rank.get()));
        }
        true
    }

    /// Removes and returns the earliest timer whose deadline is at or before `now`.
    ///
    /// `now` may jump any distance at no extra cost, and may step back.
    #[inline(always)]
    pub fn pop_expired(&mut self, now: u64) -> Option<T> {
        self.pop_expired_entry(now).map(|(_, _, value)| value)
    }

    /// Like [`pop_expired`](Self::pop_expired), with the timer's key and deadline.
    #[inline(always)]
    pub fn pop_expired_entry(&mut self, now: u64) -> Option<(Key, u64, T)> {
        let index = self.schedule.first_due(now)?;
        self.schedule.ready.pop();
        let timer = self.schedule.cells[index].timer.take()?;
        self.schedule.release(index);
        Some((timer.key(index), timer.deadline, timer.value))
    }

    /// When to call [`pop_expired`](Self::pop_expired) next, in O(1). `None` if the wheel is empty.
    ///
    /// This is never after the earliest deadline, and once `pop_expired(now)` has returned `None`
    /// it is after `now`. It can be early only after a cancel or a reset, and is exact for a lone
    /// timer.
    #[inline]
    pub fn next_deadline(&self) -> Option<u64> {
        match self.len() {
            0 => None,
            1 => self.peek().map(|(_, deadline, _)| deadline),
            _ => self.schedule.lower_bound(),
        }
    }

    /// The timer that would expire first, with its key and exact deadline.
    ///
    /// This searches the earliest slot, which may hold a few thousand timers, so prefer
    /// [`next_deadline`](Self::next_deadline) for deciding how long to sleep.
    pub fn peek(&self) -> Option<(Key, u64, &T)> {
        self.at(self.schedule.earliest()?)
    }

    /// The number of timers.
    #[inline]
    pub fn len(&self) -> usize {
        self.schedule.cells.len()
    }

    /// Whether there are no timers.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// A timer's value, or `None` if the key is stale.
    #[inline]
    pub fn get(&self, key: Key) -> Option<&T> {
        let (found, _, value) = self.at(key.index)?;
        (found == key).then_some(value)
    }

    /// A timer's value, or `None` if the key is stale.
    #[inline]
    pub fn get_mut(&mut self, key: Key) -> Option<&mut T> {
        let timer = self.schedule.cells.get_mut(key.index)?.timer.as_mut()?;
        (timer.rank == key.rank).then_some(&mut timer.value)
    }

    /// A timer's deadline, or `None` if the key is stale.
    #[inline]
    pub fn deadline(&self, key: Key) -> Option<u64> {
        let (found, deadline, _) = self.at(key.index)?;
        (found == key).then_some(deadline)
    }

    /// Every timer's key, deadline and value, in no particular order.
    pub fn iter(&self) -> Iter<'_, T> {
        Iter {
            cells: &self.schedule.cells,
            indices: self.schedule.cells.indices(),
            len: self.len(),
        }
    }

    /// Like [`iter`](Self::iter), with values that can be changed.
    ///
    /// ```
    /// let mut wheel = tickwheel::wheel::Wheel::new();
    /// let key = wheel.insert(10, 1);
    /// for (_key, _deadline, attempts) in wheel.iter_mut() {
    ///     *attempts += 1;
    /// }
    /// assert_eq!(wheel.get(key), Some(&2));
    /// ```
    pub fn iter_mut(&mut self) -> IterMut<'_, T> {
        IterMut {
            len: self.len(),
            cells: self.schedule.cells.iter_mut(),
        }
    }

    /// Cancels the timers for which `keep`, given the key, deadline and value, returns false.
    pub fn retain(&mut self, mut keep: impl FnMut(Key, u64, &mut T) -> bool) {
        for index in self.schedule.cells.indices().rev() {
            if let Some((key, deadline, _)) = self.at(index) {
                if self.get_mut(key).is_some_and(|it| !keep(key, deadline, it)) {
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
        self.schedule.reserve(0);
        self.schedule.trim();
    }

    /// The timer stored at an index, whichever it is.
    #[inline(always)]
    pub(crate) fn at(&self, index: u32) -> Option<(Key, u64, &T)> {
        self.schedule.cells.at(index)
    }

    /// Whether `pop_expired` would return a timer.
    #[cfg(feature = "std")]
    #[inline]
    pub(crate) fn has_expired(&mut self, now: u64) -> bool {
        self.schedule.first_due(now).is_some()
    }

    /// How many timers have ever been inserted.
    #[cfg(feature = "std")]
    pub(crate) fn inserted(&self) -> u64 {
        self.rank.get() - 1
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

/// The clone has the same capacity, and the original's keys name the same timers in it.
impl<T: Clone> Clone for Wheel<T> {
    fn clone(&self) -> Self {
        let (mut schedule, rank) = (self.schedule.clone(), self.rank);
        schedule.reserve(self.capacity());
        Self { schedule, rank }
    }
}

impl<T> IntoIterator for Wheel<T> {
    type Item = (Key, u64, T);
    type IntoIter = IntoIter<T>;

    fn into_iter(self) -> IntoIter<T> {
        IntoIter {
            indices: self.schedule.cells.indices(),
            len: self.len(),
            cells: self.schedule.cells,
        }
    }
}

impl<'a, T> IntoIterator for &'a Wheel<T> {
    type Item = (Key, u64, &'a T);
    type IntoIter = Iter<'a, T>;

    fn into_iter(self) -> Iter<'a, T> {
        self.iter()
    }
}

impl<'a, T> IntoIterator for &'a mut Wheel<T> {
    type Item = (Key, u64, &'a mut T);
    type IntoIter = IterMut<'a, T>;

    fn into_iter(self) -> IterMut<'a, T> {
        self.iter_mut()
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
