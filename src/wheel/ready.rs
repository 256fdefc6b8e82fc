//! The entries of the ready queue, which holds the earliest timers in exact order, and their sort.

use super::cell::{Cells, Order};
use alloc::vec::Vec;
use core::cmp::Reverse;

#[derive(Clone, Copy, Default)]
pub(super) struct Entry {
    pub(super) order: Order,
    pub(super) index: u32,
}

impl Entry {
    /// A cancel or a reset leaves the entry in the queue, where it no longer matches its cell.
    #[inline(always)]
    pub(super) fn is_live<T>(&self, cells: &Cells<T>) -> bool {
        (cells.timer(self.index)).is_some_and(|timer| timer.order() == self.order)
    }
}

/// Sorts fewer than 2¹⁶ entries with deadlines from `min` to `max`, latest first. It needs room for
/// twice as many.
pub(super) fn sort(entries: &mut Vec<Entry>, min: u64, max: u64) {
    let compare = |entries: &mut [Entry]| entries.sort_unstable_by_key(|it| Reverse(it.order));
    if entries.len() < 8 {
        return compare(entries);
    }
    // A radix sort has no unpredictable branches. It looks only at the top bits of a deadline, but
    // at enough of them that few entries share a bucket. Those few are compared afterwards.
    let bits = (entries.len().ilog2() / 2 + 3).min(8);
    let shift = u64::BITS - ((max - min) >> (2 * bits)).leading_zeros();
    let bucket = |entry: &Entry| ((max - entry.order.0) >> shift) as usize;
    radix_sort(entries, bits, bucket);

    let mut rest = &mut entries[..];
    while let Some(at) = rest.windows(2).position(|two| two[0].order < two[1].order) {
        let tied = |entry: &&Entry| bucket(entry) == bucket(&rest[at]);
        let start = at - rest[..at].iter().rev().take_while(tied).count();
        let end = at + rest[at..].iter().take_while(tied).count();
        compare(&mut rest[start..end]);
        rest = &mut rest[end..];
    }
}

/// Sorts by a key of two digits, each of `bits` bits. Entries with equal keys keep their order.
fn radix_sort(entries: &mut Vec<Entry>, bits: u32, key: impl Fn(&Entry) -> usize) {
    let digits = |entry: &Entry| [key(entry) % (1 << bits) % 256, (key(entry) >> bits) % 256];
    let mut places = [[0u16; 2]; 256];
    for [low, high] in entries.iter().map(digits) {
        places[low][0] += 1;
        places[high][1] += 1;
    }
    // Each count becomes the place of the first entry with that digit.
    let mut next = [0, 0];
    for place in &mut places[..1 << bits] {
        (*place, next) = (next, [next[0] + place[0], next[1] + place[1]]);
    }
    let len = entries.len();
    entries.reserve_exact(len);
    entries.extend_from_within(..);
    let (mut from, mut to) = entries.split_at_mut(len);
    for digit in 0..2 {
        for entry in &*from {
            let place = &mut places[digits(entry)[digit]][digit];
            to[usize::from(*place)] = *entry;
            *place += 1;
        }
        (from, to) = (to, from);
    }
    entries.truncate(len);
}
