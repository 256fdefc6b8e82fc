//! A slot's unsorted list of entry indices, in chunks from a pool that all slots share.
//!
//! Arrays of indices let the cache misses of a cascade overlap, which those of a linked list
//! cannot. A *place* is the number of a cell in the pool.
//!
//! Removing an entry leaves a hole for the next push to fill. Closing the gap at once would add
//! two dependent cache misses to every cancel; when holes pile up they are closed together.

use super::slab::{NONE, Slab};

pub(super) const CHUNK: u32 = 32;
/// This many holes are closed, so that they waste at most one chunk.
const MANY_HOLES: u32 = CHUNK;
/// How many more removals may come between the one that asks for `close_holes` and that call.
pub(super) const GRACE: usize = 32;
const MAX_HOLES: usize = MANY_HOLES as usize + GRACE;
/// Marks a cell as a hole. Its other bits are the place of the next hole, or all ones.
const HOLE: u32 = 1 << 31;

/// Cell 0 is the place before the chunk's first, and the others are entry indices or holes.
pub(super) type Chunk = [u32; CHUNK as usize];

/// Each chunk's link is the slot that owns it.
pub(super) type Pool = Slab<Chunk, 32>;

impl Pool {
    #[inline(always)]
    fn at(&mut self, place: u32) -> &mut u32 {
        &mut self.cell_mut(place / CHUNK).0[(place % CHUNK) as usize]
    }

    /// The slot whose list has this place.
    #[inline(always)]
    pub(super) fn owner(&self, place: u32) -> usize {
        self.cell(place / CHUNK).1 as usize
    }

    /// From now on, nothing allocates while `entries` are spread over at most `lists`.
    pub(super) fn reserve_for(&mut self, entries: usize, lists: usize) {
        let entries = entries + GRACE;
        self.reserve(2 * lists.min(entries) + entries / (CHUNK as usize - 1) + 1);
    }
}

/// The fields are ordered so that the compiler merges no two into a wide access, which would stall
/// on the narrow stores before it.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct List {
    len: u32,
    /// The last place in use. `NONE` looks like the end of a full chunk.
    tail: u32,
    /// What a new hole is to hold: the newest hole's place, marked.
    holes: u32,
    /// `len` plus the number of holes.
    cells: u32,
}

impl List {
    pub(super) const EMPTY: Self = Self {
        len: 0,
        tail: NONE,
        holes: NONE,
        cells: 0,
    };

    #[inline(always)]
    pub(super) fn len(&self) -> u32 {
        self.len
    }

    /// Adds an index and returns its place, unless that would take a new chunk.
    #[inline(always)]
    pub(super) fn push(&mut self, index: u32, pool: &mut Pool) -> Option<u32> {
        let place = if self.holes != NONE {
            let place = self.holes & !HOLE;
            self.holes = core::mem::replace(pool.at(place), index);
            place
        } else if self.tail % CHUNK != CHUNK - 1 {
            self.tail += 1;
            self.cells += 1;
            *pool.at(self.tail) = index;
            self.tail
        } else {
            return None;
        };
        self.len += 1;
        Some(place)
    }

    #[inline(always)]
    pub(super) fn push_in_new_chunk(&mut self, index: u32, owner: usize, pool: &mut Pool) -> u32 {
        let number = pool.claim();
        let (chunk, link) = pool.cell_mut(number);
        (chunk[0], chunk[1], *link) = (self.tail, index, owner as u32);
        self.tail = number * CHUNK + 1;
        self.len += 1;
        self.cells += 1;
        self.tail
    }

    /// Takes out the index at `place`. Returns whether `close_holes` must be called, which is
    /// always so when the list has become empty.
    #[inline(always)]
    pub(super) fn remove(&mut self, place: u32, pool: &mut Pool) -> bool {
        *pool.at(place) = core::mem::replace(&mut self.holes, HOLE | place);
        self.len -= 1;
        self.len == 0 || self.cells - self.len == MANY_HOLES
    }

    /// Fills the holes from the end of the list, and tells `moved` each index and its new place.
    #[inline(always)]
    pub(super) fn close_holes(&mut self, pool: &mut Pool, moved: impl FnMut(u32, u32)) {
        if self.len == 0 {
            while self.tail != NONE {
                self.drop_chunk(pool);
            }
            *self = Self::EMPTY;
        } else if self.holes != NONE {
            self.fill_holes(pool, moved);
        }
    }

    #[inline(never)]
    fn fill_holes(&mut self, pool: &mut Pool, mut moved: impl FnMut(u32, u32)) {
        let mut holes = [NONE; MAX_HOLES];
        let holes = &mut holes[..(self.cells - self.len) as usize];
        for (number, hole) in (0..).zip(&mut *holes) {
            *hole = self.holes & !HOLE;
            self.holes = core::mem::replace(pool.at(*hole), HOLE | number);
        }
        // The list loses as many cells as it has holes. Each is a hole that then needs no
        // filling, or an index to fill one with.
        let (mut indices, mut count) = ([0; MAX_HOLES], 0);
        for _ in 0..holes.len() {
            match *pool.at(self.tail) {
                hole if hole & HOLE != 0 => holes[(hole & !HOLE) as usize] = NONE,
                index => (indices[count], count) = (index, count + 1),
            }
            if self.tail % CHUNK == 1 {
                self.drop_chunk(pool);
            } else {
                self.tail -= 1;
            }
        }
        self.cells = self.len;
        for (&place, index) in holes.iter().filter(|&&place| place != NONE).zip(indices) {
            *pool.at(place) = index;
            moved(index, place);
        }
    }

    /// Takes out the last chunk's indices. The list must have some, and no holes.
    #[inline(always)]
    pub(super) fn pop_some<'a>(&mut self, buffer: &'a mut Chunk, pool: &mut Pool) -> &'a [u32] {
        let count = self.tail % CHUNK;
        *buffer = *pool.cell(self.tail / CHUNK).0;
        self.drop_chunk(pool);
        self.len -= count;
        self.cells = self.len;
        &buffer[1..count as usize + 1]
    }

    #[inline(always)]
    fn drop_chunk(&mut self, pool: &mut Pool) {
        let number = self.tail / CHUNK;
        self.tail = pool.cell(number).0[0];
        pool.release(number);
    }

    /// Every place and the index there.
    pub(super) fn contents(self, pool: &Pool) -> impl Iterator<Item = (u32, u32)> {
        let mut place = self.tail;
        let cells = (0..self.cells).map(move |_| {
            let (chunk, _) = pool.cell(place / CHUNK);
            let cell = (place, chunk[(place % CHUNK) as usize]);
            place = if place % CHUNK == 1 {
                chunk[0]
            } else {
                place - 1
            };
            cell
        });
        cells.filter(|&(_, index)| index & HOLE == 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use alloc::vec::Vec;

    /// A list of the indices below `len`, and their places.
    fn list_of(len: u32, pool: &mut Pool) -> (List, Vec<u32>) {
        let mut list = List::EMPTY;
        let push = |index| {
            list.push(index, pool)
                .unwrap_or_else(|| list.push_in_new_chunk(index, 0, pool))
        };
        let places = (0..len).map(push).collect();
        (list, places)
    }

    #[test]
    fn closing_is_asked_for_once_and_may_come_late() {
        let mut pool = Pool::new();
        let (mut list, places) = list_of(100, &mut pool);
        let removed = MANY_HOLES + GRACE as u32;
        for (holes, &place) in (1..=removed).zip(&places) {
            assert_eq!(list.remove(place, &mut pool), holes == MANY_HOLES);
        }
        list.close_holes(&mut pool, |_, _| {});
        let mut left: Vec<_> = list.contents(&pool).map(|(_, index)| index).collect();
        left.sort();
        assert_eq!((left, pool.len()), (Vec::from_iter(removed..100), 2));
    }

    #[test]
    fn the_reserve_just_covers_the_most_wasteful_lists() {
        for (lists, full_chunks) in [(1, 0), (100, 0), (100, 30), (1, 1000)] {
            // Each has all the holes that it may keep, and one index in its last chunk.
            let len = full_chunks * (CHUNK - 1) + 1;
            let (mut pool, mut reserved) = (Pool::new(), Pool::new());
            (0..lists).for_each(|_| _ = list_of(len + MANY_HOLES - 1, &mut pool));
            reserved.reserve_for(lists * len as usize, lists);
            let spare = reserved.end().checked_sub(pool.end());
            assert!(matches!(spare, Some(0..=32)), "{lists} of {len}: {spare:?}");
        }
    }
}
