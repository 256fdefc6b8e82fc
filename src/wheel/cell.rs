//! A timer's record, the cell that stores it, and the key that names it.

use super::slab::Slab;
use core::num::NonZeroU64;

/// Names one timer of one [`Wheel`](super::Wheel).
///
/// Once that timer has expired or been cancelled the key is stale, and every method treats it as
/// naming nothing, however often its storage has been reused. On another wheel a key is meaningless.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub(super) rank: NonZeroU64,
    pub(crate) index: u32,
}

#[derive(Clone)]
pub(super) struct Timer<T> {
    /// The rank counts insertions. It is the key's generation, and it orders equal deadlines.
    pub(super) rank: NonZeroU64,
    pub(super) deadline: u64,
    pub(super) value: T,
}

impl<T> Timer<T> {
    #[inline(always)]
    pub(super) fn key(&self, index: u32) -> Key {
        let rank = self.rank;
        Key { rank, index }
    }

    #[inline(always)]
    pub(super) fn order(&self) -> Order {
        (self.deadline, self.rank.get())
    }
}

/// Timers expire in the order of this pair, which is the deadline and the rank.
pub(super) type Order = (u64, u64);

/// The location of a cell's index in a slot's list.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Reminder {
    /// The top bit says whether the reminder is fresh, and the rest is the slot's number.
    pub(super) bits: u32,
    pub(super) place: u32,
}

impl Reminder {
    pub(super) const FRESH: u32 = 1 << 31;
    /// The cell is in no list. No slot has this number.
    pub(super) const NONE: Self = Self {
        bits: !Self::FRESH,
        place: 0,
    };

    #[inline(always)]
    pub(super) fn is_none(self) -> bool {
        self.bits == Self::NONE.bits
    }

    /// Whether the timer has been neither cancelled nor reset since the reminder was filed.
    #[inline(always)]
    pub(super) fn is_fresh(self) -> bool {
        self.bits >= Self::FRESH
    }

    #[inline(always)]
    pub(super) fn slot(self) -> u32 {
        self.bits & !Self::FRESH
    }

    /// Marks the reminder as stale, and returns it as it was.
    #[inline(always)]
    pub(super) fn make_stale(&mut self) -> Self {
        let before = *self;
        self.bits = self.slot();
        before
    }
}

#[derive(Clone)]
pub(super) struct Cell<T> {
    pub(super) timer: Option<Timer<T>>,
    /// A free cell keeps its reminder for the next timer to use.
    pub(super) reminder: Reminder,
}

impl<T> Default for Cell<T> {
    fn default() -> Self {
        let (timer, reminder) = (None, Reminder::NONE);
        Self { timer, reminder }
    }
}

/// How many cells a page holds.
pub(super) const PAGE: usize = 64;

pub(super) type Cells<T> = Slab<Cell<T>, PAGE>;

impl<T> Cells<T> {
    /// The timer at any index, if there is one.
    #[inline(always)]
    pub(super) fn timer(&self, index: u32) -> Option<&Timer<T>> {
        self.get(index)?.timer.as_ref()
    }

    /// The key, deadline and value of the timer at any index, if there is one.
    #[inline(always)]
    pub(super) fn at(&self, index: u32) -> Option<(Key, u64, &T)> {
        let timer = self.timer(index)?;
        Some((timer.key(index), timer.deadline, &timer.value))
    }
}
