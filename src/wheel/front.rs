//! The timers next in line, in exact order.
//!
//! An opened slot is sorted once into the *run*, from which popping is O(1). A slot that opens
//! while the run is still draining cannot be merged into it cheaply, so the smaller of the two
//! goes to a binary heap.

use super::{entry::Entries, slab::NONE};
use alloc::vec::Vec;
use core::cmp::Reverse;

/// Places from here up are positions in the run; those below belong to the slots.
pub(super) const RUN: u32 = 1 << 31;
/// Places from here up are positions in the heap.
pub(super) const HEAP: u32 = RUN | 1 << 30;
/// A slot of up to this many entries is cheaper to sort than to cascade.
pub(super) const FEW: usize = 128;
/// Room that a list keeps however empty it is: 4 KiB.
const KEPT: usize = 1024;

pub(super) struct Front {
    /// Latest first. A cancelled entry leaves a hole, `NONE`, but never at the end.
    pub(super) run: Vec<u32>,
    pub(super) holes: usize,
    pub(super) heap: Vec<u32>,
    /// Room that neither list gives back.
    reserved: usize,
}

impl Front {
    pub(super) const fn new() -> Self {
        Self {
            run: Vec::new(),
            holes: 0,
            heap: Vec::new(),
            reserved: 0,
        }
    }

    /// The earliest entry's index.
    #[inline(always)]
    pub(super) fn first<T>(&self, entries: &Entries<T>) -> Option<u32> {
        match (self.run.last(), self.heap.first()) {
            (Some(&a), Some(&b)) if entries.order(b) < entries.order(a) => Some(b),
            (a, b) => a.or(b).copied(),
        }
    }

    /// Prepares for about `count` entries. If it returns true they are to be pushed on the run,
    /// and `sort` called; if not, each goes to `push_heap`.
    #[inline]
    pub(super) fn make_way<T>(&mut self, count: usize, entries: &mut Entries<T>) -> bool {
        if self.run.len() - self.holes > count {
            return false;
        }
        while let Some(index) = self.run.pop() {
            if index != NONE {
                self.push_heap(index, entries);
            }
        }
        self.holes = 0;
        self.run.reserve(count);
        true
    }

    /// Orders a freshly filled run, whose deadlines are all within `span` of `min`.
    #[inline]
    pub(super) fn sort<T>(&mut self, min: u64, span: u64, entries: &mut Entries<T>) {
        if self.run.len() > 1 {
            sort_roughly(&mut self.run, min, span, entries);
            self.run
                .sort_unstable_by_key(|&index| Reverse(entries.order(index)));
        }
        self.number_run(entries);
    }

    #[inline]
    fn number_run<T>(&self, entries: &mut Entries<T>) {
        for (position, &index) in self.run.iter().enumerate() {
            entries.set_place(index, RUN + position as u32);
        }
    }

    pub(super) fn push_heap<T>(&mut self, index: u32, entries: &mut Entries<T>) {
        self.heap.push(index);
        self.sift(self.heap.len() - 1, entries);
    }

    /// Forgets the entry at `place`, without looking at it.
    #[inline(always)]
    pub(super) fn remove<T>(&mut self, place: u32, entries: &mut Entries<T>) {
        let last = (place - RUN) as usize + 1 == self.run.len();
        if last && self.holes == 0 && self.run.capacity() <= self.reserved.max(KEPT) {
            self.run.pop();
        } else {
            self.remove_any(place, entries);
        }
    }

    /// `remove`, out of line.
    #[inline(never)]
    pub(super) fn remove_any<T>(&mut self, place: u32, entries: &mut Entries<T>) {
        if place < HEAP {
            self.remove_from_run((place - RUN) as usize, entries);
        } else {
            self.remove_from_heap((place - HEAP) as usize, entries);
        }
    }

    fn remove_from_run<T>(&mut self, position: usize, entries: &mut Entries<T>) {
        self.run[position] = NONE;
        self.holes += 1;
        while self.run.last() == Some(&NONE) {
            self.run.pop();
            self.holes -= 1;
        }
        if self.holes > KEPT && self.holes > self.run.len() / 8 * 7 {
            self.close_holes(entries);
        }
        trim(&mut self.run, self.reserved);
    }

    fn close_holes<T>(&mut self, entries: &mut Entries<T>) {
        self.run.retain(|&index| index != NONE);
        self.holes = 0;
        self.number_run(entries);
    }

    fn remove_from_heap<T>(&mut self, position: usize, entries: &mut Entries<T>) {
        self.heap.swap_remove(position);
        if position < self.heap.len() {
            self.sift(position, entries);
        }
        trim(&mut self.heap, self.reserved);
    }

    /// Moves the heap's entry at `position` up or down to where it belongs.
    fn sift<T>(&mut self, mut position: usize, entries: &mut Entries<T>) {
        let index = self.heap[position];
        let order = entries.order(index);
        loop {
            let parent = position.saturating_sub(1) / 2;
            let next = if position > 0 && order < entries.order(self.heap[parent]) {
                parent
            } else {
                let children = 2 * position + 1..(2 * position + 3).min(self.heap.len());
                match children
                    .map(|child| (entries.order(self.heap[child]), child))
                    .min()
                {
                    Some((least, child)) if least < order => child,
                    _ => break,
                }
            };
            self.heap.swap(position, next);
            entries.set_place(self.heap[position], HEAP + position as u32);
            position = next;
        }
        entries.set_place(index, HEAP + position as u32);
    }

    /// From now on, nothing allocates while the wheel holds at most `entries`.
    pub(super) fn reserve(&mut self, entries: usize) {
        self.reserved = entries;
        for list in [&mut self.run, &mut self.heap] {
            list.reserve_exact(entries.saturating_sub(list.len()));
        }
    }

    pub(super) fn shrink_to_fit<T>(&mut self, entries: &mut Entries<T>) {
        self.reserved = 0;
        self.close_holes(entries);
        self.run.shrink_to_fit();
        self.heap.shrink_to_fit();
    }
}

/// Sorts a short run by the top 23 bits of its deadlines. That leaves only ties and near ties for
/// the exact sort, which is linear on sorted input.
///
/// Each entry's position is the number of later ones. Counting them is quadratic, but has no
/// branches and is vectorized, so at these lengths it beats a comparison sort several times over.
fn sort_roughly<T>(run: &mut [u32], min: u64, span: u64, entries: &Entries<T>) {
    const LONGEST: usize = 256;
    const LANES: usize = 8;
    let len = run.len();
    if len > LONGEST {
        return;
    }
    let shift = (64 - 23u32).saturating_sub(span.leading_zeros());
    let (mut keys, mut indices) = ([-1; LONGEST], [0; LONGEST]);
    for (position, &index) in run.iter().enumerate() {
        let coarse = (entries.entry(index).deadline - min) >> shift;
        (keys[position], indices[position]) = ((coarse << 8) as i32 | position as i32, index);
    }
    for (group, indices) in keys.chunks_exact(LANES).zip(indices[..len].chunks(LANES)) {
        let mut later = [0; LANES];
        for other in &keys[..len] {
            for (count, key) in later.iter_mut().zip(group) {
                *count += u32::from(other > key);
            }
        }
        for (&position, &index) in later.iter().zip(indices) {
            run[position as usize] = index;
        }
    }
}

/// Gives back the room that a burst left behind.
fn trim(list: &mut Vec<u32>, reserved: usize) {
    if list.capacity() > reserved.max(KEPT).max(8 * list.len()) {
        list.shrink_to(reserved.max(KEPT).max(2 * list.len()));
    }
}
