//! The ready queue: the earliest timers, in exact order.

use super::cell::{Cells, Order, deadline_of};
use alloc::vec::Vec;
use core::cmp::Ordering;

/// A comparison sort is faster for fewer timers than these, and needs no room for more.
const RADIX_SORTED: core::ops::RangeInclusive<usize> = 8..=8192;

#[derive(Clone, Copy, Default)]
pub(super) struct Item {
    /// Nanoseconds since the queue's `start`, which order most items without a look at the cells.
    pub(super) time: u32,
    pub(super) index: u32,
}

#[derive(Clone)]
pub(super) struct Ready {
    /// Latest first.
    pub(super) items: Vec<Item>,
    /// Less than 2³² ns before the latest deadline. Deadlines before it have a `time` of zero.
    pub(super) start: u64,
    /// A timer belongs in the queue if its order is at most this. Zero when the queue is empty.
    pub(super) limit: Order,
    /// Counts the calls to `insert` and `remove`, which take linear time.
    pub(super) changes: u64,
}

impl Ready {
    pub(super) const fn new() -> Self {
        Self {
            items: Vec::new(),
            start: 0,
            limit: 0,
            changes: 0,
        }
    }

    #[inline(always)]
    pub(super) fn first(&self) -> Option<u32> {
        self.items.last().map(|item| item.index)
    }

    #[inline(always)]
    pub(super) fn pop(&mut self) -> Option<u32> {
        if self.items.len() == 1 {
            self.limit = 0;
        }
        self.items.pop().map(|item| item.index)
    }

    #[inline(always)]
    pub(super) fn item(&self, index: u32, order: Order) -> Item {
        let time = deadline_of(order).saturating_sub(self.start) as u32;
        Item { time, index }
    }

    /// Adds a timer in its place, and returns the time by which `remove` finds it.
    pub(super) fn insert<T>(&mut self, index: u32, order: Order, cells: &Cells<T>) -> u32 {
        let item = self.item(index, order);
        let mut position = self.items.partition_point(|other| other.time > item.time);
        let rest = &self.items[position..];
        if rest.first().is_some_and(|next| next.time == item.time) {
            position += rest.partition_point(|other| compare(other, &item, cells).is_gt());
        }
        self.items.insert(position, item);
        self.changes += 1;
        item.time
    }

    #[inline(never)]
    pub(super) fn remove(&mut self, index: u32, time: u32) {
        let end = self.items.partition_point(|item| item.time >= time);
        let position = self.items[..end]
            .iter()
            .rposition(|item| item.index == index);
        self.items.remove(position.expect("the timer is ready"));
        self.changes += 1;
        if self.items.is_empty() {
            self.limit = 0;
        }
    }

    /// Sorts the queue, whose times are at most `span`, and sets its limit.
    pub(super) fn sort<T>(&mut self, span: u32, cells: &Cells<T>) {
        let latest_first = |a: &Item, b: &Item| compare(b, a, cells);
        if RADIX_SORTED.contains(&self.items.len()) {
            let shift = radix_sort(&mut self.items, span);
            for tied in (self.items).chunk_by_mut(|a, b| (a.time ^ b.time) >> shift == 0) {
                tied.sort_unstable_by(latest_first);
            }
        } else {
            self.items.sort_unstable_by(latest_first);
        }
        self.limit = (self.items.first()).map_or(0, |last| cells.timer(last.index).order());
    }

    /// From now on, nothing allocates while the queue has at most so many timers.
    pub(super) fn reserve(&mut self, timers: usize) {
        let room = timers + timers.min(*RADIX_SORTED.end());
        self.items.reserve(room.saturating_sub(self.items.len()));
    }
}

#[inline(always)]
fn compare<T>(a: &Item, b: &Item, cells: &Cells<T>) -> Ordering {
    let order = |item: &Item| cells.timer(item.index).order();
    a.time.cmp(&b.time).then_with(|| order(a).cmp(&order(b)))
}

/// Sorts latest first by the top bits of the times, enough of them that ties are rare, and returns
/// how many low bits it ignored. Unlike a comparison sort it has no unpredictable branches.
fn radix_sort(items: &mut Vec<Item>, span: u32) -> u32 {
    let len = items.len();
    let bits = (len.ilog2() / 2 + 3).min(8);
    let shift = (u32::BITS - span.leading_zeros()).saturating_sub(2 * bits);
    let mask = (1 << bits) - 1;
    let low = |item: &Item| usize::from((item.time >> shift & mask) as u8);
    let high = |item: &Item| usize::from((item.time >> (shift + bits)) as u8);

    let (mut lows, mut highs) = ([0u16; 256], [0u16; 256]);
    for item in &*items {
        lows[low(item)] += 1;
        highs[high(item)] += 1;
    }
    // Each count becomes the position of the first item with that digit.
    let mut next = (0, 0);
    for (low, high) in lows[..1 << bits]
        .iter_mut()
        .zip(&mut highs[..1 << bits])
        .rev()
    {
        (*low, *high, next) = (next.0, next.1, (next.0 + *low, next.1 + *high));
    }
    items.resize(2 * len, Item::default());
    let (sorted, scratch) = items.split_at_mut(len);
    for item in &*sorted {
        let position = &mut lows[low(item)];
        scratch[usize::from(*position)] = *item;
        *position += 1;
    }
    for item in &*scratch {
        let position = &mut highs[high(item)];
        sorted[usize::from(*position)] = *item;
        *position += 1;
    }
    items.truncate(len);
    shift
}
