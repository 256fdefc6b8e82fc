//! The timers next in line, in exact order.
//!
//! An opened slot is sorted once into the *run*, from which popping is O(1). A slot that opens
//! while the run is still draining cannot be merged into it cheaply, so the smaller of the two
//! goes to a binary heap.

use super::{
    entry::{Entries, Order},
    slab::NONE,
    sort,
};
use alloc::vec::Vec;
use core::ops::RangeInclusive;

/// Places from here up are positions in the run; those below belong to the slots.
pub(super) const RUN: u32 = 1 << 31;
/// Places from here up are positions in the heap.
pub(super) const HEAP: u32 = RUN | 1 << 30;
/// A slot of up to this many entries is cheaper to sort than to cascade.
pub(super) const FEW: usize = 128;
/// Room that a list keeps however empty it is: 16 KiB.
const KEPT: usize = 4096;

pub(super) struct Front {
    /// Latest first. A cancelled entry leaves a hole, `NONE`, but never at the end.
    pub(super) run: Vec<u32>,
    pub(super) holes: usize,
    pub(super) heap: Vec<u32>,
    /// For sorting.
    scratch: Vec<u64>,
    /// Room that neither list gives back.
    reserved: usize,
}

impl Front {
    pub(super) const fn new() -> Self {
        Self {
            run: Vec::new(),
            holes: 0,
            heap: Vec::new(),
            scratch: Vec::new(),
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

    /// Orders a freshly filled run, whose deadlines all lie in that range.
    #[inline]
    pub(super) fn sort<T>(&mut self, deadlines: RangeInclusive<u64>, entries: &mut Entries<T>) {
        let len = self.run.len();
        if len > 1 {
            let scratch = (len > self.reserved).then_some(&mut self.scratch);
            sort::latest_first(&mut self.run, deadlines, entries, scratch);
            if self.scratch.capacity() > KEPT {
                self.scratch = Vec::new();
            }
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
        // The long way gives back spare room, which need not be looked for every time.
        let look_at_room = self.run.capacity() > KEPT && self.run.len() % KEPT == 1;
        if last && self.holes == 0 && !look_at_room {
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
        while let Some(next) = self.step(position, order, entries) {
            self.heap[position] = self.heap[next];
            entries.set_place(self.heap[next], HEAP + position as u32);
            position = next;
        }
        self.heap[position] = index;
        entries.set_place(index, HEAP + position as u32);
    }

    /// The parent or child that an entry at `position` should change places with.
    #[inline(always)]
    fn step<T>(&self, position: usize, order: Order, entries: &Entries<T>) -> Option<usize> {
        let order_at = |position: usize| entries.order(self.heap[position]);
        if position > 0 && order < order_at((position - 1) / 2) {
            return Some((position - 1) / 2);
        }
        let left = Some(2 * position + 1).filter(|&left| left < self.heap.len())?;
        let child =
            left + usize::from(left + 1 < self.heap.len() && order_at(left + 1) < order_at(left));
        (order_at(child) < order).then_some(child)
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
        self.scratch = Vec::new();
    }
}

/// Gives back the room that a burst left behind.
fn trim(list: &mut Vec<u32>, reserved: usize) {
    if list.capacity() > reserved.max(KEPT).max(8 * list.len()) {
        list.shrink_to(reserved.max(KEPT).max(2 * list.len()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wheel::{Key, Wheel, tests::filed};

    /// A wheel whose run holds `len` timers, and their keys, latest first.
    fn opened(len: usize, capacity: usize) -> (Wheel<()>, Vec<Key>) {
        // Two are out of order, so that there is something to sort.
        let (mut wheel, mut keys) = filed((0..len as u64).map(|n| n ^ u64::from(n < 2)));
        wheel.front.reserve(capacity);
        wheel.first_due(u64::MAX);
        keys.swap(0, 1);
        keys.reverse();
        (wheel, keys)
    }

    #[test]
    fn the_smaller_of_the_run_and_a_new_slot_goes_to_the_heap() {
        for (count, as_run, heap) in [(6, false, 0), (7, true, 7), (8, true, 7)] {
            let (mut wheel, keys) = opened(10, 0);
            keys[..3].iter().for_each(|&key| _ = wheel.cancel(key));
            assert_eq!(wheel.front.make_way(count, &mut wheel.entries), as_run);
            assert_eq!(wheel.front.heap.len(), heap);
        }
    }

    #[test]
    fn scratch_is_kept_only_if_small_and_never_taken_within_the_capacity() {
        for (len, capacity, scratch) in [(KEPT, 0, KEPT), (KEPT + 1, 0, 0), (KEPT, KEPT, 0)] {
            assert_eq!(opened(len, capacity).0.front.scratch.capacity(), scratch);
        }
    }

    #[test]
    fn a_draining_run_gives_back_room_now_and_then() {
        let (mut wheel, _) = opened(20 * KEPT, 0);
        let mut rooms = Vec::new();
        while wheel.pop_expired(u64::MAX).is_some() {
            rooms.push((wheel.len(), wheel.front.run.capacity()));
        }
        rooms.dedup_by_key(|&mut (_, room)| room);
        assert_eq!(rooms[1..], [(2 * KEPT, 4 * KEPT), (0, KEPT)]);
    }

    #[test]
    fn holes_are_closed_when_they_are_many_and_most_of_the_run() {
        for (len, most) in [(KEPT + 9, KEPT), (8 * KEPT, 7 * KEPT)] {
            let (mut wheel, keys) = opened(len, 0);
            keys[..most].iter().for_each(|&key| _ = wheel.cancel(key));
            assert_eq!(wheel.front.holes, most);
            wheel.cancel(keys[most]);
            assert_eq!(wheel.front.run.len(), wheel.len());
        }
    }

    #[test]
    fn a_list_is_trimmed_when_under_an_eighth_full_but_not_below_its_reserve() {
        for (len, reserved, left) in [
            (2 * KEPT, 0, 16 * KEPT),
            (2 * KEPT - 1, 0, 4 * KEPT - 2),
            (0, 0, KEPT),
            (0, 5 * KEPT, 5 * KEPT),
        ] {
            let mut list = Vec::with_capacity(16 * KEPT);
            list.resize(len, 0);
            trim(&mut list, reserved);
            assert_eq!(list.capacity(), left);
        }
    }
}
