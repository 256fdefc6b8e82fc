//! Storage in pages, which are given back as they empty.
//!
//! The pages with room form a stack, and a full page goes on top when a value leaves it. So a
//! release followed by a claim mostly reuses the same value, and turnover drains the sparse pages.

use alloc::{boxed::Box, vec::Vec};
use core::{iter, mem, ops::Range, slice};

/// No index.
pub(super) const NONE: u32 = u32::MAX;

/// Pages' worth of free room that is kept, so that a count that wavers does not allocate.
const SPARE_PAGES: usize = 8;

/// Values addressed by index, `N` to a page, where `N` is at most 64. A free value stays as its
/// last owner left it until its page is dropped.
#[derive(Clone)]
pub(super) struct Slab<V, const N: usize> {
    pages: Vec<Page<V, N>>,
    /// For each page. Apart from `pages`, so that looking up a value touches less memory.
    rooms: Vec<Room>,
    /// The top of the stack of pages with room. A dropped page stays in it until it is on top.
    available: u32,
    /// The top of the stack of the other dropped pages.
    dropped: u32,
    recent: Recent,
    len: usize,
    /// How many values the allocated pages hold.
    allocated: usize,
    /// The most that `allocated` has been since the last `trim`.
    peak: usize,
    /// No page is dropped if that would take `allocated` below this.
    reserved: usize,
}

/// A stack of free values that their pages still count as claimed. Values mostly come and go in
/// turn, and this spares them the pages' bookkeeping.
#[derive(Clone)]
struct Recent {
    /// The first to be reused, or `NONE`. Its fixed address lets a cancel and an insert overlap.
    first: u32,
    /// Room for the timers that expire in one tick of a busy wheel.
    others: [u32; 32],
    len: usize,
}

impl Recent {
    const EMPTY: Self = Self {
        first: NONE,
        others: [NONE; 32],
        len: 0,
    };

    /// Returns whether there was room.
    #[inline(always)]
    fn push(&mut self, index: u32) -> bool {
        if self.first == NONE {
            self.first = index;
        } else if let Some(place) = self.others.get_mut(self.len) {
            *place = index;
            self.len += 1;
        } else {
            return false;
        }
        true
    }

    #[inline(always)]
    fn pop(&mut self) -> Option<u32> {
        if self.first != NONE {
            return Some(mem::replace(&mut self.first, NONE));
        }
        let index = *self.others.get(self.len.wrapping_sub(1))?;
        self.len -= 1;
        Some(index)
    }
}

/// `None` once it has been dropped.
struct Page<V, const N: usize>(Option<Box<[V; N]>>);

#[derive(Clone)]
struct Room {
    /// One bit for each free value.
    free: u64,
    /// The page below this one in its stack.
    next: u32,
}

/// Builds a page on the heap, since with large payloads it would overflow the stack.
fn boxed<V, const N: usize>(values: impl Iterator<Item = V>) -> Option<Box<[V; N]>> {
    values.take(N).collect::<Box<[V]>>().try_into().ok()
}

impl<V: Clone, const N: usize> Clone for Page<V, N> {
    fn clone(&self) -> Self {
        Self(self.0.as_ref().and_then(|page| boxed(page.iter().cloned())))
    }
}

impl<V: Default, const N: usize> Slab<V, N> {
    const ALL_FREE: u64 = u64::MAX >> (64 - N);

    pub(super) const fn new() -> Self {
        Self {
            pages: Vec::new(),
            rooms: Vec::new(),
            available: NONE,
            dropped: NONE,
            recent: Recent::EMPTY,
            len: 0,
            allocated: 0,
            peak: 0,
            reserved: 0,
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Whether `claim` would not allocate.
    #[inline]
    pub(super) fn has_room(&self) -> bool {
        self.len < self.allocated
    }

    /// Whether so many pages have been dropped that they pay for a `trim`.
    pub(super) fn has_shrunk(&self) -> bool {
        self.allocated < self.peak / 2 && self.peak >= 4 * SPARE_PAGES * N
    }

    /// A range that holds every claimed index.
    pub(super) fn indices(&self) -> Range<u32> {
        0..(self.pages.len() * N) as u32
    }

    /// The indices that share a page with this one.
    pub(super) fn page_of(index: u32) -> Range<u32> {
        let start = index - index % N as u32;
        start..start + N as u32
    }

    /// The value at any index whose page is allocated, claimed or not.
    #[inline(always)]
    pub(super) fn get(&self, index: u32) -> Option<&V> {
        let values = self.pages.get(index as usize / N)?.0.as_ref()?;
        Some(&values[index as usize % N])
    }

    #[inline(always)]
    pub(super) fn get_mut(&mut self, index: u32) -> Option<&mut V> {
        let values = self.pages.get_mut(index as usize / N)?.0.as_mut()?;
        Some(&mut values[index as usize % N])
    }

    #[inline(always)]
    pub(super) fn claim(&mut self) -> u32 {
        self.len += 1;
        self.recent.pop().unwrap_or_else(|| self.claim_from_page())
    }

    #[inline(never)]
    fn claim_from_page(&mut self) -> u32 {
        while !matches!(self.pages.get(self.available as usize), Some(Page(Some(_)))) {
            self.find_room();
        }
        let number = self.available;
        let room = &mut self.rooms[number as usize];
        let offset = room.free.trailing_zeros();
        room.free &= room.free - 1;
        if room.free == 0 {
            self.available = room.next;
        }
        number * N as u32 + offset
    }

    /// Moves a dropped page off the stack of pages with room, or adds a page if that is empty.
    #[cold]
    fn find_room(&mut self) {
        let number = self.available;
        match self.rooms.get_mut(number as usize) {
            Some(room) => {
                self.available = mem::replace(&mut room.next, self.dropped);
                self.dropped = number;
            }
            None => self.add_page(),
        }
    }

    fn add_page(&mut self) {
        let page = Page(boxed(iter::repeat_with(V::default)));
        let room = Room {
            free: Self::ALL_FREE,
            next: self.available,
        };
        if let Some(dropped) = self.rooms.get_mut(self.dropped as usize) {
            self.pages[self.dropped as usize] = page;
            self.available = mem::replace(&mut self.dropped, dropped.next);
            *dropped = room;
        } else {
            self.available = self.pages.len() as u32;
            self.pages.push(page);
            self.rooms.push(room);
        }
        self.allocated += N;
        self.peak = self.peak.max(self.allocated);
    }

    /// Frees a value, and returns whether the caller should now drop its page.
    #[inline(always)]
    pub(super) fn release(&mut self, index: u32) -> bool {
        self.len -= 1;
        // In a sparse slab, reusing the value would keep its page from draining.
        let dense = self.allocated <= 2 * self.len + SPARE_PAGES * N;
        !(dense && self.recent.push(index)) && self.release_to_page(index)
    }

    #[inline(never)]
    fn release_to_page(&mut self, index: u32) -> bool {
        let room = &mut self.rooms[index as usize / N];
        if room.free == 0 {
            room.next = mem::replace(&mut self.available, index / N as u32);
        }
        room.free |= 1 << (index as usize % N);
        room.free == Self::ALL_FREE
            && self.allocated - N >= self.reserved.max(self.len + SPARE_PAGES * N)
    }

    /// Drops the empty page that holds this index.
    #[cold]
    pub(super) fn drop_page(&mut self, index: u32) {
        self.pages[index as usize / N].0 = None;
        self.allocated -= N;
    }

    /// Frees a value, and drops its page if that is no longer needed.
    #[inline]
    pub(super) fn remove(&mut self, index: u32) {
        if self.release(index) {
            self.drop_page(index);
        }
    }

    /// From now on, claiming allocates nothing while `len() <= values`.
    pub(super) fn reserve(&mut self, values: usize) {
        self.reserved = values;
        while self.allocated < values {
            self.add_page();
        }
    }

    /// Frees every value and sets it to its default.
    pub(super) fn clear(&mut self) {
        self.iter_mut().for_each(|(_, value)| *value = V::default());
        self.rooms
            .iter_mut()
            .for_each(|room| room.free = Self::ALL_FREE);
        (self.len, self.recent) = (0, Recent::EMPTY);
        self.trim(|_, _| ());
    }

    /// Drops the empty pages that are not reserved, and shortens the table of pages. Each index of
    /// such a page is first given to `evict`.
    pub(super) fn trim(&mut self, mut evict: impl FnMut(&mut Self, u32)) {
        while let Some(index) = self.recent.pop() {
            self.release_to_page(index);
        }
        for first in self.indices().step_by(N).rev() {
            let number = first as usize / N;
            let unused =
                self.pages[number].0.is_some() && self.rooms[number].free == Self::ALL_FREE;
            if unused && self.allocated - N >= self.reserved {
                Self::page_of(first).for_each(|index| evict(self, index));
                self.drop_page(first);
            }
        }
        let last = self.pages.iter().rposition(|page| page.0.is_some());
        self.pages.truncate(last.map_or(0, |last| last + 1));
        self.rooms.truncate(self.pages.len());
        if self.reserved == 0 {
            self.pages.shrink_to_fit();
            self.rooms.shrink_to_fit();
        }
        self.peak = self.allocated;
        // The lowest page goes on top, so that turnover lets the table shorten further.
        (self.available, self.dropped) = (NONE, NONE);
        for (number, room) in self.rooms.iter_mut().enumerate().rev() {
            if self.pages[number].0.is_none() {
                room.next = mem::replace(&mut self.dropped, number as u32);
            } else if room.free != 0 {
                room.next = mem::replace(&mut self.available, number as u32);
            }
        }
    }

    /// Every value of every allocated page, claimed or not, with its index.
    pub(super) fn iter_mut(&mut self) -> IterMut<'_, V, N> {
        IterMut {
            pages: self.pages.iter_mut().enumerate(),
            values: (0..0).zip(&mut []),
        }
    }
}

impl<V: Default, const N: usize> core::ops::Index<u32> for Slab<V, N> {
    type Output = V;

    #[inline(always)]
    fn index(&self, index: u32) -> &V {
        self.get(index).expect("an index in use has a page")
    }
}

impl<V: Default, const N: usize> core::ops::IndexMut<u32> for Slab<V, N> {
    #[inline(always)]
    fn index_mut(&mut self, index: u32) -> &mut V {
        self.get_mut(index).expect("an index in use has a page")
    }
}

pub(super) struct IterMut<'a, V, const N: usize> {
    pages: iter::Enumerate<slice::IterMut<'a, Page<V, N>>>,
    values: iter::Zip<Range<u32>, slice::IterMut<'a, V>>,
}

impl<'a, V, const N: usize> Iterator for IterMut<'a, V, N> {
    type Item = (u32, &'a mut V);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(next) = self.values.next() {
                return Some(next);
            }
            let (number, page) = self.pages.next()?;
            if let Some(values) = &mut page.0 {
                self.values = ((number * N) as u32..NONE).zip(values.iter_mut());
            }
        }
    }
}
