//! The newest timers, which have not been filed in a slot yet.
//!
//! Most timeouts are cancelled soon after they are armed, and here that costs no filing at all.
//! The rest are filed together, which leaves an insert short enough for the processor to look past
//! it to the caller's next cache miss.

use super::{entry::Entries, front::RUN};

const CAPACITY: usize = 32;
/// Places from here up to `RUN` are positions in this list.
pub(super) const RECENT: u32 = RUN - CAPACITY as u32;

pub(super) struct Recent {
    indices: [u32; CAPACITY],
    len: usize,
    /// At most the deadline of each.
    pub(super) min: u64,
}

impl Recent {
    pub(super) const EMPTY: Self = Self {
        indices: [0; CAPACITY],
        len: 0,
        min: u64::MAX,
    };

    #[inline(always)]
    pub(super) fn indices(&self) -> &[u32] {
        &self.indices[..self.len]
    }

    #[inline(always)]
    pub(super) fn is_full(&self) -> bool {
        self.len >= CAPACITY
    }

    /// Adds an entry, for which there must be room, and returns its place.
    #[inline(always)]
    pub(super) fn push(&mut self, index: u32, deadline: u64) -> u32 {
        let position = self.len;
        self.indices[position % CAPACITY] = index;
        self.len += 1;
        self.min = self.min.min(deadline);
        RECENT + position as u32
    }

    #[inline(always)]
    pub(super) fn remove<T>(&mut self, place: u32, entries: &mut Entries<T>) {
        let position = (place - RECENT) as usize;
        self.len -= 1;
        if position != self.len {
            let last = self.indices[self.len % CAPACITY];
            self.indices[position % CAPACITY] = last;
            entries.set_place(last, place);
        } else if self.len == 0 {
            self.clear();
        }
    }

    #[inline(always)]
    pub(super) fn clear(&mut self) {
        (self.len, self.min) = (0, u64::MAX);
    }
}
