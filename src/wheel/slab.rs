//! Storage in pages, which are given back as they empty.
//!
//! A new value goes into the lowest page with room, so turnover drains the high pages, and a
//! survivor of a burst pins one page instead of all of them.

use alloc::{boxed::Box, collections::BinaryHeap, vec::Vec};
use core::{array, cmp::Reverse, iter};

/// No index.
pub(super) const NONE: u32 = u32::MAX;

/// Cells addressed by index, `N` to a page. Each has a value and a link, both the owner's to set
/// while the cell is claimed. Links live apart from values, so neither pads the other.
pub(super) struct Slab<V, const N: usize> {
    pages: Vec<Option<Page<V, N>>>,
    /// The pages that are absent or not full, and numbers past the end of `pages`.
    roomy: BinaryHeap<Reverse<u32>>,
    /// Empty pages, kept so that a count that wavers does not allocate.
    idle: Vec<Page<V, N>>,
    /// A released cell that its page still counts as claimed. Timers mostly come and go in
    /// turn, and this spares them the page's bookkeeping.
    spare: u32,
    len: usize,
    /// Pages below this number are never given back.
    reserved: usize,
}

struct Page<V, const N: usize> {
    values: Box<[V; N]>,
    /// A free cell's link is the offset of the next free one.
    links: Box<[u32; N]>,
    first_free: u32,
    claimed: u32,
}

impl<V: Default, const N: usize> Page<V, N> {
    fn new() -> Self {
        // Built on the heap: with large payloads a page would overflow the stack.
        let values: Box<[V]> = iter::repeat_with(V::default).take(N).collect();
        Self {
            values: values.try_into().ok().expect("N values were collected"),
            links: Box::new(array::from_fn(|offset| offset as u32 + 1)),
            first_free: 0,
            claimed: 0,
        }
    }
}

impl<V: Default, const N: usize> Slab<V, N> {
    pub(super) const fn new() -> Self {
        Self {
            pages: Vec::new(),
            roomy: BinaryHeap::new(),
            idle: Vec::new(),
            spare: NONE,
            len: 0,
            reserved: 0,
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Every claimed index is below this.
    pub(super) fn end(&self) -> u32 {
        (self.pages.len() * N) as u32
    }

    /// The cell at any index. A free cell holds whatever its last owner left there.
    #[inline(always)]
    pub(super) fn get(&self, index: u32) -> Option<(&V, u32)> {
        let (page, offset) = (index as usize / N, index as usize % N);
        let page = self.pages.get(page)?.as_ref()?;
        Some((&page.values[offset], page.links[offset]))
    }

    #[inline(always)]
    pub(super) fn get_mut(&mut self, index: u32) -> Option<(&mut V, &mut u32)> {
        let (page, offset) = (index as usize / N, index as usize % N);
        let page = self.pages.get_mut(page)?.as_mut()?;
        Some((&mut page.values[offset], &mut page.links[offset]))
    }

    /// A claimed cell.
    #[inline(always)]
    pub(super) fn cell(&self, index: u32) -> (&V, u32) {
        self.get(index).expect("a claimed cell has a page")
    }

    #[inline(always)]
    pub(super) fn cell_mut(&mut self, index: u32) -> (&mut V, &mut u32) {
        self.get_mut(index).expect("a claimed cell has a page")
    }

    #[inline(always)]
    pub(super) fn claim(&mut self) -> u32 {
        self.len += 1;
        match core::mem::replace(&mut self.spare, NONE) {
            NONE => self.claim_from_page(),
            spare => spare,
        }
    }

    #[inline(never)]
    fn claim_from_page(&mut self) -> u32 {
        loop {
            if let Some(&Reverse(number)) = self.roomy.peek() {
                if let Some(Some(page)) = self.pages.get_mut(number as usize) {
                    let offset = page.first_free;
                    page.first_free = page.links[offset as usize % N];
                    page.claimed += 1;
                    if page.claimed as usize == N {
                        self.roomy.pop();
                    }
                    return number * N as u32 + offset;
                }
            }
            self.add_page();
        }
    }

    /// Makes the lowest roomy page a present one.
    #[cold]
    fn add_page(&mut self) {
        match self.roomy.peek() {
            Some(&Reverse(number)) if (number as usize) < self.pages.len() => {
                self.pages[number as usize] = Some(self.idle.pop().unwrap_or_else(Page::new));
            }
            _ => self.extend(self.pages.len() + 1),
        }
    }

    /// Lengthens the table with absent pages.
    fn extend(&mut self, pages: usize) {
        let end = self.pages.len() as u32;
        self.roomy.retain(|number| number.0 < end);
        self.pages.resize_with(pages, || None);
        // With room for every number, releasing never grows the heap.
        self.roomy.reserve(pages - self.roomy.len());
        self.roomy.extend((end..pages as u32).map(Reverse));
    }

    #[inline(always)]
    pub(super) fn release(&mut self, index: u32) {
        self.len -= 1;
        // A high cell is not reused out of turn, or turnover would never free its page.
        if self.spare == NONE && (index as usize) < 2 * self.len + N {
            self.spare = index;
        } else {
            self.release_to_page(index);
        }
    }

    #[inline(never)]
    fn release_to_page(&mut self, index: u32) {
        let (number, offset) = (index as usize / N, index as usize % N);
        let page = self.pages[number]
            .as_mut()
            .expect("a claimed cell has a page");
        page.links[offset] = page.first_free;
        page.first_free = offset as u32;
        page.claimed -= 1;
        if page.claimed as usize == N - 1 {
            self.roomy.push(Reverse(number as u32));
        } else if page.claimed == 0 && number >= self.reserved.max(1) {
            self.retire(number);
        }
    }

    #[cold]
    fn retire(&mut self, number: usize) {
        let page = self.pages[number].take();
        let keep = if self.len > self.reserved * N {
            self.len / N / 2 + 2
        } else {
            0
        };
        self.idle.truncate(keep);
        if self.idle.len() < keep {
            self.idle.extend(page);
        }
        self.trim_table();
        if self.pages.capacity() > 4 * self.pages.len() + 64 {
            self.shrink_table();
        }
    }

    fn trim_table(&mut self) {
        while let Some(None) = self.pages.last() {
            self.pages.pop();
        }
    }

    fn shrink_table(&mut self) {
        self.extend(self.pages.len());
        self.roomy.shrink_to(self.pages.len());
        self.pages.shrink_to_fit();
        self.idle.shrink_to_fit();
    }

    /// From now on, claiming allocates nothing while `len() <= cells`.
    pub(super) fn reserve(&mut self, cells: usize) {
        self.reserved = self.reserved.max(cells.div_ceil(N));
        self.extend(self.pages.len().max(self.reserved));
        for page in &mut self.pages[..self.reserved] {
            page.get_or_insert_with(Page::new);
        }
    }

    /// Gives back every empty page, reserved or not.
    pub(super) fn shrink_to_fit(&mut self) {
        self.reserved = 0;
        match core::mem::replace(&mut self.spare, NONE) {
            NONE => {}
            spare => self.release_to_page(spare),
        }
        for page in &mut self.pages {
            page.take_if(|page| page.claimed == 0);
        }
        self.idle.clear();
        self.trim_table();
        self.shrink_table();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const N: u32 = 8;
    type Small = Slab<u8, { N as usize }>;

    fn full(pages: u32) -> Small {
        let mut slab = Small::new();
        (0..pages * N).for_each(|index| assert_eq!(slab.claim(), index));
        slab
    }

    /// Releases every cell of these pages, from the top, leaving none of them as the spare.
    fn empty(slab: &mut Small, pages: core::ops::Range<u32>) {
        for index in (pages.start * N..pages.end * N).rev() {
            slab.len -= 1;
            slab.release_to_page(index);
        }
    }

    fn present(slab: &Small) -> usize {
        slab.pages.iter().flatten().count()
    }

    #[test]
    fn only_a_low_cell_is_reused_out_of_turn() {
        for (index, reused) in [
            (0, true),
            (7 * N - 1, true),
            (7 * N, false),
            (8 * N - 1, false),
        ] {
            let mut slab = full(8);
            empty(&mut slab, 1..6);
            assert_eq!(slab.claim(), N);
            // This leaves three pages' worth, so seven pages are low.
            slab.release(index);
            assert_eq!(slab.spare == index, reused, "{index}");
            assert_eq!(slab.claim(), if reused { index } else { N + 1 });
        }
    }

    #[test]
    fn empty_pages_idle_in_proportion_to_the_full_ones_and_are_used_again() {
        let mut slab = full(40);
        empty(&mut slab, 10..40);
        assert_eq!((present(&slab), slab.end()), (10, 10 * N));
        assert_eq!(slab.idle.len(), 7);
        assert_eq!(slab.claim(), 10 * N);
        assert_eq!(slab.idle.len(), 6);
    }

    #[test]
    fn the_first_page_stays_and_so_do_reserved_ones_with_none_idle() {
        for (cells, pages, idle) in [(0, 1, 2), (3 * N, 3, 0), (3 * N + 1, 4, 0)] {
            let mut slab = full(9);
            slab.reserve(cells as usize);
            empty(&mut slab, cells.div_ceil(N)..9);
            assert_eq!((present(&slab), slab.idle.len()), (pages, idle));
            empty(&mut slab, 0..cells.div_ceil(N));
            assert_eq!(present(&slab), pages);
        }
    }

    #[test]
    fn the_table_shrinks_when_it_is_mostly_unused() {
        let mut slab = full(400);
        slab.pages.shrink_to_fit();
        empty(&mut slab, 84..400);
        assert_eq!(slab.pages.capacity(), 400);
        empty(&mut slab, 83..84);
        assert_eq!((slab.pages.capacity(), slab.roomy.capacity()), (83, 83));
    }

    #[test]
    fn releasing_never_grows_the_heap_of_roomy_pages() {
        let mut slab = Small::new();
        for index in 0..100 * N {
            assert_eq!(slab.claim(), index);
            assert!(slab.roomy.capacity() >= slab.pages.len());
        }
        let mut slab = Small::new();
        slab.reserve(100 * N as usize);
        slab.reserve(100 * N as usize);
        assert_eq!((present(&slab), slab.roomy.capacity()), (100, 100));
    }

    #[test]
    fn shrinking_keeps_only_the_pages_in_use() {
        let mut slab = full(5);
        slab.reserve(9 * N as usize);
        (0..5 * N)
            .filter(|&index| index != 2 * N)
            .for_each(|index| slab.release(index));
        slab.shrink_to_fit();
        assert_eq!((present(&slab), slab.pages.capacity()), (1, 3));
        assert_eq!(slab.claim(), 0);
    }
}
