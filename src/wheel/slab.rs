//! Storage in pages, which are given back as they empty.
//!
//! The pages that have room form a stack, and a full page goes on top when a value leaves it. New
//! values therefore fill the fullest pages, and the sparse ones drain.

use alloc::{boxed::Box, vec::Vec};
use core::{iter, mem, ops, ops::Range, slice};

/// This stands for no index.
pub(super) const NONE: u32 = u32::MAX;

/// So many pages' worth of free room is kept, so that a length that wavers does not allocate.
const SPARE_PAGES: usize = 8;

/// Values addressed by index, `N` to a page, where `N` is at most 64. A free value stays as its
/// last owner left it until its page is dropped.
#[derive(Clone)]
pub(super) struct Slab<V, const N: usize> {
    pub(super) pages: Vec<Page<V, N>>,
    /// Each page's bookkeeping is kept apart, so that looking up a value touches less memory.
    rooms: Vec<Room>,
    /// The top of the stack of pages with room. A dropped page stays in it until it is on top.
    available: u32,
    /// The top of the stack of the other dropped pages.
    dropped: u32,
    /// This free value and those in `recent` still count as claimed in their pages. Values mostly
    /// come and go in turn, and this spares them the pages' bookkeeping. The fixed address of
    /// `last` lets the processor overlap a cancel with the insert that follows it.
    last: u32,
    recent: [u32; 32],
    recent_len: usize,
    /// Whether to use `last` and `recent`. In a sparse slab they would keep pages from draining.
    dense: bool,
    /// How many values the pages count as claimed.
    claimed: usize,
    /// How many values the allocated pages hold.
    pub(super) allocated: usize,
    /// The most that `allocated` has been since the last `trim`.
    peak: usize,
    /// No page is dropped if that would take `allocated` below this.
    reserved: usize,
}

/// This is `None` once the page has been dropped.
pub(super) struct Page<V, const N: usize>(Option<Box<[V; N]>>);

impl<V, const N: usize> Page<V, N> {
    /// Builds the page on the heap, since with large values it would overflow the stack.
    fn new(values: impl Iterator<Item = V>) -> Self {
        Self(values.take(N).collect::<Box<[V]>>().try_into().ok())
    }
}

impl<V: Clone, const N: usize> Clone for Page<V, N> {
    fn clone(&self) -> Self {
        Self::new(self.0.iter().flat_map(|values| values.iter().cloned()))
    }
}

#[derive(Clone)]
struct Room {
    /// Each free value of the page has a bit.
    free: u64,
    /// The page below this one in its stack.
    next: u32,
}

impl<V: Default, const N: usize> Slab<V, N> {
    const ALL_FREE: u64 = u64::MAX >> (64 - N);

    pub(super) const fn new() -> Self {
        Self {
            pages: Vec::new(),
            rooms: Vec::new(),
            available: NONE,
            dropped: NONE,
            last: NONE,
            recent: [NONE; 32],
            recent_len: 0,
            claimed: 0,
            dense: true,
            allocated: 0,
            peak: 0,
            reserved: 0,
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.claimed - self.recent_len - usize::from(self.last != NONE)
    }

    /// Whether `claim` would not allocate.
    pub(super) fn has_room(&self) -> bool {
        self.len() < self.allocated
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

    /// The value at any index whose page is allocated, whether it is claimed or not.
    #[inline(always)]
    pub(super) fn get(&self, index: u32) -> Option<&V> {
        Some(&self.pages.get(index as usize / N)?.0.as_ref()?[index as usize % N])
    }

    #[inline(always)]
    pub(super) fn get_mut(&mut self, index: u32) -> Option<&mut V> {
        Some(&mut self.pages.get_mut(index as usize / N)?.0.as_mut()?[index as usize % N])
    }

    /// Claims a recently freed value, if there is one.
    #[inline(always)]
    pub(super) fn reuse(&mut self) -> Option<u32> {
        if self.last != NONE {
            return Some(mem::replace(&mut self.last, NONE));
        }
        let index = *self.recent.get(self.recent_len.wrapping_sub(1))?;
        self.recent_len -= 1;
        Some(index)
    }

    #[inline(never)]
    pub(super) fn claim(&mut self) -> u32 {
        if let Some(index) = self.reuse() {
            return index;
        }
        self.claimed += 1;
        loop {
            let number = self.available;
            let Some(room) = self.rooms.get_mut(number as usize) else {
                self.add_page();
                continue;
            };
            if self.pages[number as usize].0.is_none() {
                self.available = mem::replace(&mut room.next, self.dropped);
                self.dropped = number;
                continue;
            }
            let offset = room.free.trailing_zeros();
            room.free &= room.free - 1;
            if room.free == 0 {
                self.available = room.next;
            }
            return number * N as u32 + offset;
        }
    }

    #[cold]
    fn add_page(&mut self) {
        let page = Page::new(iter::repeat_with(V::default));
        let (free, next) = (Self::ALL_FREE, self.available);
        if let Some(room) = self.rooms.get_mut(self.dropped as usize) {
            self.pages[self.dropped as usize] = page;
            self.available = mem::replace(&mut self.dropped, room.next);
            *room = Room { free, next };
        } else {
            self.available = self.pages.len() as u32;
            self.pages.push(page);
            self.rooms.push(Room { free, next });
        }
        self.allocated += N;
        self.peak = self.peak.max(self.allocated);
    }

    /// Frees a value, and returns whether the caller should now drop its page.
    #[inline(always)]
    pub(super) fn release(&mut self, index: u32) -> bool {
        if self.dense && self.last == NONE {
            self.last = index;
        } else if self.dense && self.recent_len < self.recent.len() {
            self.recent[self.recent_len] = index;
            self.recent_len += 1;
        } else {
            return self.release_to_page(index);
        }
        false
    }

    #[inline(never)]
    fn release_to_page(&mut self, index: u32) -> bool {
        self.claimed -= 1;
        self.dense = self.allocated <= self.reserved.max(2 * self.claimed + SPARE_PAGES * N);
        let room = &mut self.rooms[index as usize / N];
        if room.free == 0 {
            room.next = mem::replace(&mut self.available, index / N as u32);
        }
        room.free |= 1 << (index as usize % N);
        room.free == Self::ALL_FREE
            && self.allocated - N >= self.reserved.max(self.claimed + SPARE_PAGES * N)
    }

    /// Drops the empty page that holds this index.
    #[cold]
    pub(super) fn drop_page(&mut self, index: u32) {
        self.pages[index as usize / N] = Page(None);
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

    /// Drops the empty pages that are not reserved, and shortens the table of pages. Before a page
    /// is dropped, its first index is given to `evict`.
    pub(super) fn trim(&mut self, mut evict: impl FnMut(&mut Self, u32)) {
        while let Some(index) = self.reuse() {
            self.release_to_page(index);
        }
        // The lowest page ends up on top, so that turnover lets the table shorten further.
        (self.available, self.dropped) = (NONE, NONE);
        for first in self.indices().step_by(N).rev() {
            let number = first as usize / N;
            let unused =
                self.pages[number].0.is_some() && self.rooms[number].free == Self::ALL_FREE;
            if unused && self.allocated - N >= self.reserved {
                evict(self, first);
                self.drop_page(first);
            }
            if self.pages.last().is_some_and(|last| last.0.is_none()) {
                self.pages.pop();
                self.rooms.pop();
            } else if self.rooms[number].free != 0 {
                self.rooms[number].next = mem::replace(&mut self.available, number as u32);
            }
        }
        if self.reserved == 0 {
            self.pages.shrink_to_fit();
            self.rooms.shrink_to_fit();
        }
        self.peak = self.allocated;
    }

    /// Every value of every allocated page, whether it is claimed or not, with its index.
    pub(super) fn iter_mut(&mut self) -> IterMut<'_, V, N> {
        let pages = self.pages.iter_mut().enumerate();
        pages.flat_map(|(number, page)| {
            let values = page.0.as_mut().map(|values| values.iter_mut());
            Self::page_of((number * N) as u32).zip(values.unwrap_or_default())
        })
    }
}

type PageMut<'a, V> = iter::Zip<Range<u32>, slice::IterMut<'a, V>>;

pub(super) type IterMut<'a, V, const N: usize> = iter::FlatMap<
    iter::Enumerate<slice::IterMut<'a, Page<V, N>>>,
    PageMut<'a, V>,
    fn((usize, &'a mut Page<V, N>)) -> PageMut<'a, V>,
>;

impl<V: Default, const N: usize> ops::Index<u32> for Slab<V, N> {
    type Output = V;

    #[inline(always)]
    fn index(&self, index: u32) -> &V {
        self.get(index).expect("an index in use has a page")
    }
}

impl<V: Default, const N: usize> ops::IndexMut<u32> for Slab<V, N> {
    #[inline(always)]
    fn index_mut(&mut self, index: u32) -> &mut V {
        self.get_mut(index).expect("an index in use has a page")
    }
}
