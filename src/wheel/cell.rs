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
    /// Rises with each insertion: both the key's generation and the order of equal deadlines.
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
        u128::from(self.deadline) << 64 | u128::from(self.rank.get())
    }
}

/// What timers are ordered by: the deadline and then the rank, as one number.
pub(super) type Order = u128;

#[inline(always)]
pub(super) fn deadline_of(order: Order) -> u64 {
    (order >> 64) as u64
}

/// Where a cell's one reminder is. It is kept while the cell is free, for the next timer to use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Reminder {
    /// The slot's number, and in the top bit whether the reminder is fresh.
    slot: u32,
    /// The position in the slot's list, or the time of the item in the ready queue.
    pub(super) place: u32,
}

impl Reminder {
    const FRESH: u32 = 1 << 31;
    /// The cell has no reminder. No slot has this number.
    pub(super) const NONE: Self = Self::ready(0).stale();

    /// Stands for a timer's item in the ready queue, which has this time.
    #[inline(always)]
    pub(super) const fn ready(time: u32) -> Self {
        Self::fresh(!Self::FRESH, time)
    }

    #[inline(always)]
    pub(super) const fn fresh(slot: u32, place: u32) -> Self {
        let slot = slot | Self::FRESH;
        Self { slot, place }
    }

    #[inline(always)]
    pub(super) const fn stale(self) -> Self {
        let slot = self.slot();
        Self { slot, ..self }
    }

    #[inline(always)]
    pub(super) fn is_in_slot(self) -> bool {
        self.slot() != Self::NONE.slot
    }

    /// Whether the timer has been neither cancelled nor reset since the reminder was filed.
    #[inline(always)]
    pub(super) fn is_fresh(self) -> bool {
        self.slot >= Self::FRESH
    }

    #[inline(always)]
    pub(super) const fn slot(self) -> u32 {
        self.slot & !Self::FRESH
    }
}

#[derive(Clone)]
pub(super) struct Cell<T> {
    pub(super) timer: Option<Timer<T>>,
    pub(super) reminder: Reminder,
}

impl<T> Default for Cell<T> {
    fn default() -> Self {
        Self {
            timer: None,
            reminder: Reminder::NONE,
        }
    }
}

/// Cells to a page.
pub(super) const PAGE: usize = 64;

pub(super) type Cells<T> = Slab<Cell<T>, PAGE>;

impl<T> Cells<T> {
    /// The timer in a cell that is known to have one.
    #[inline(always)]
    pub(super) fn timer(&self, index: u32) -> &Timer<T> {
        self[index].timer.as_ref().expect("the cell has a timer")
    }

    /// The timer at any index, with its key and deadline.
    #[inline(always)]
    pub(super) fn at(&self, index: u32) -> Option<(Key, u64, &T)> {
        let timer = self.get(index)?.timer.as_ref()?;
        Some((timer.key(index), timer.deadline, &timer.value))
    }
}
