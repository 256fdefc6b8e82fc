//! A timer's record, and the key that names it.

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

pub(super) struct Entry<T> {
    /// Rises with each insertion: both the key's generation and the order of equal deadlines.
    pub(super) rank: NonZeroU64,
    pub(super) deadline: u64,
    pub(super) value: T,
}

impl<T> Entry<T> {
    #[inline]
    pub(super) fn key(&self, index: u32) -> Key {
        Key {
            rank: self.rank,
            index,
        }
    }
}

/// What timers are ordered by: the deadline and then the rank, as one number.
pub(super) type Order = u128;

/// Each entry's link is its place: where the slots or the front hold its index.
pub(super) type Entries<T> = Slab<Option<Entry<T>>, 256>;

impl<T> Entries<T> {
    #[inline(always)]
    pub(super) fn entry(&self, index: u32) -> &Entry<T> {
        self.cell(index)
            .0
            .as_ref()
            .expect("a filed index has an entry")
    }

    #[inline(always)]
    pub(super) fn order(&self, index: u32) -> Order {
        let entry = self.entry(index);
        u128::from(entry.deadline) << 64 | u128::from(entry.rank.get())
    }

    #[inline(always)]
    pub(super) fn set_place(&mut self, index: u32, place: u32) {
        *self.cell_mut(index).1 = place;
    }
}
