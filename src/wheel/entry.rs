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

    /// What timers are ordered by.
    #[inline(always)]
    pub(super) fn order(&self, index: u32) -> (u64, NonZeroU64) {
        let entry = self.entry(index);
        (entry.deadline, entry.rank)
    }

    #[inline(always)]
    pub(super) fn set_place(&mut self, index: u32, place: u32) {
        *self.cell_mut(index).1 = place;
    }
}
