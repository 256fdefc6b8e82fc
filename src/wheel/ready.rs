//! The ready queue: the earliest timers, in exact order.

use super::cell::{Cells, Order};
use alloc::vec::Vec;
use core::cmp::Reverse;

/// Up to this length, counting is faster than a comparison sort.
const COUNTED: usize = 64;

#[derive(Clone)]
pub(super) struct Ready {
    /// Latest first. An item's lower half is a cell's index, and its upper half is used by `sort`.
    pub(super) items: Vec<u64>,
    /// A timer belongs in the queue if its order is at most this. Zero when the queue is empty.
    pub(super) limit: Order,
}

impl Ready {
    pub(super) const fn new() -> Self {
        Self {
            items: Vec::new(),
            limit: 0,
        }
    }

    #[inline(always)]
    pub(super) fn first(&self) -> Option<u32> {
        self.items.last().map(|&item| item as u32)
    }

    #[inline(always)]
    pub(super) fn pop(&mut self) -> Option<u32> {
        if self.items.len() == 1 {
            self.limit = 0;
        }
        self.items.pop().map(|item| item as u32)
    }

    pub(super) fn insert<T>(&mut self, index: u32, cells: &Cells<T>) {
        let order = cells.timer(index).order();
        let is_later = |&item: &u64| cells.timer(item as u32).order() > order;
        let position = self.items.partition_point(is_later);
        self.items.insert(position, index.into());
    }

    pub(super) fn remove(&mut self, index: u32) {
        let position = self.items.iter().rposition(|&item| item as u32 == index);
        self.items.remove(position.expect("the timer is ready"));
        if self.items.is_empty() {
            self.limit = 0;
        }
    }

    /// Appends a timer out of order, for `sort`. Its `time` is below 2²⁶ and never falls as
    /// deadlines rise.
    #[inline(always)]
    pub(super) fn push(&mut self, index: u32, time: u64) {
        self.items.push(time << 32 | u64::from(index));
    }

    /// Sorts by time, which needs no look at the cells, and then settles the ties.
    pub(super) fn sort<T>(&mut self, cells: &Cells<T>) {
        match self.items.len() {
            0..=1 => return,
            2..=COUNTED => sort_by_counting(&mut self.items),
            _ => self.items.sort_unstable_by_key(|&item| Reverse(item)),
        }
        for tied in self.items.chunk_by_mut(|a, b| a >> 32 == b >> 32) {
            tied.sort_unstable_by_key(|&item| Reverse(cells.timer(item as u32).order()));
        }
    }
}

/// Each item's position is the number of later ones. Counting them is quadratic, but has no
/// unpredictable branches and is vectorized.
fn sort_by_counting(items: &mut [u64]) {
    const LANES: usize = 8;
    let (mut keys, mut copy) = ([0; COUNTED], [0; COUNTED]);
    for (position, &item) in items.iter().enumerate() {
        // The position makes the keys distinct. SSE2 compares only signed numbers.
        keys[position] = ((item >> 32) as u32 * COUNTED as u32 + position as u32) as i32 ^ i32::MIN;
        copy[position] = item;
    }
    let len = items.len();
    for (group, copy) in keys.chunks_exact(LANES).zip(copy[..len].chunks(LANES)) {
        let mut later = [0; LANES];
        for other in &keys[..len] {
            for (count, key) in later.iter_mut().zip(group) {
                *count += u32::from(other > key);
            }
        }
        for (&position, &item) in later.iter().zip(copy) {
            items[position as usize] = item;
        }
    }
}
