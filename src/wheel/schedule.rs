//! Keeps the timers in order: it files reminders, cascades slots and fills the ready queue.
//!
//! A reminder tells the wheel to look at a cell when its slot is due. Cancelling a timer, or
//! resetting it to later, only marks its reminder as stale. The next timer in the same cell keeps
//! that reminder unless it needs an earlier one. When a slot is emptied, the reminders of free
//! cells are dropped and the rest are filed again by their timers' present deadlines.
//!
//! Three rules bound the work of any one call, however many timers there are:
//! - A slot cascades when it has more than `CROWD` reminders, so no list is long.
//! - A slot that is left with only stale reminders is emptied, unless it is the latest to become
//!   so. The earliest timer is therefore in one of the first two lists.
//! - A cell has at most one reminder, so there are never more reminders than cells.
//!
//! A timer without a reminder is in the ready queue, and comes before every timer that has one.

use super::cell::{Cells, Order, Reminder, Timer};
use super::list::CHUNK;
use super::ready::{self, Entry};
use super::slab::NONE;
use super::slots::{Slot, Slots, TICK};
use alloc::vec::Vec;
use core::mem;

/// A slot with more reminders than this cascades. Moving them takes well under a millisecond even
/// if every cell misses the cache. Tests use a smaller number to get there sooner.
pub(super) const CROWD: u32 = if cfg!(any(test, fuzzing)) { 128 } else { 4096 };
/// This is the width of a slot of level 1.
const LAP: u64 = 64 * TICK;
/// While there are short timers, so many slots of level 1 cascade ahead of their time.
const EARLY_SLOTS: usize = 16;

#[derive(Clone)]
pub(super) struct Schedule<T> {
    pub(super) cells: Cells<T>,
    pub(super) slots: Slots,
    /// The ready queue has its earliest entry last, so that removing it moves nothing.
    pub(super) ready: Vec<Entry>,
    /// This one slot may hold only stale reminders. Sparing it lets a timeout that is started and
    /// cancelled over and over keep its reminder.
    pub(super) spared: u32,
    /// Sorting a slot of level 1 whole is faster than cascading it, unless short timers then join
    /// the long queue. This counts the entries that they have moved since the last such sort, less
    /// the timers that have fallen due. While it is large, level 1 cascades.
    pub(super) backoff: usize,
    /// Tests bound the work of a call by the number of reminders that it reads.
    #[cfg(test)]
    pub(super) work: core::cell::Cell<u64>,
}

impl<T> Schedule<T> {
    pub(super) const fn new() -> Self {
        Self {
            cells: Cells::new(),
            slots: Slots::new(),
            ready: Vec::new(),
            spared: NONE,
            backoff: 0,
            #[cfg(test)]
            work: core::cell::Cell::new(0),
        }
    }

    /// Accounts for a timer that was cancelled or reset while it had this reminder.
    #[inline(always)]
    pub(super) fn note_stale(&mut self, reminder: Reminder) {
        if self.slots.note_stale(reminder) {
            self.spare(reminder.slot());
        }
    }

    /// Spares a slot that has only stale reminders, and empties the one that was spared before.
    #[inline(never)]
    fn spare(&mut self, id: u32) {
        let before = mem::replace(&mut self.spared, id);
        if before != id && self.slots.get(before).is_some_and(|slot| slot.fresh == 0) {
            self.cascade(before);
            self.settle();
        }
    }

    /// Files a timer by its present deadline, and removes the reminder that its cell had before.
    #[inline(always)]
    pub(super) fn file(&mut self, index: u32, order: Order) {
        let is_ready = (self.ready.first()).is_some_and(|latest| order <= latest.order);
        let new = if is_ready && self.join_ready(Entry { order, index }) {
            None
        } else {
            self.slots.push(index, order, || self.cells.len())
        };
        let cell = &mut self.cells[index];
        let old = mem::replace(&mut cell.reminder, new.unwrap_or(Reminder::NONE));
        if !old.is_none() {
            self.unfile(old);
        }
        if self.slots.grown.is_some() || self.slots.exhausted {
            self.settle();
        }
    }

    /// Removes a reminder that its cell no longer names.
    #[inline(never)]
    fn unfile(&mut self, reminder: Reminder) {
        let all_stale = self.slots.note_stale(reminder);
        self.slots.remove(reminder, &mut self.cells);
        if all_stale {
            self.spare(reminder.slot());
        }
    }

    /// Inserts an entry into the ready queue. That takes linear time, so if the queue is long, this
    /// moves its timers back to the slots instead and returns false.
    #[cold]
    fn join_ready(&mut self, entry: Entry) -> bool {
        if self.ready.len() < longest_queue(self.cells.len()) {
            let at = self.ready.partition_point(|it| it.order > entry.order);
            self.backoff = self.backoff.saturating_add(self.ready.len() - at);
            self.ready.insert(at, entry);
            return true;
        }
        while let Some(entry) = self.ready.pop() {
            // A timer that was reset to the same deadline has two entries.
            if entry.is_live(&self.cells) && self.cells[entry.index].reminder.is_none() {
                self.refile(&[entry.index]);
            }
        }
        false
    }

    /// Restores the rules after timers have been filed. To keep the call short, only the longest
    /// list cascades. Any other crowded one waits until it grows again.
    #[inline(never)]
    fn settle(&mut self) {
        let grown = self.slots.grown.take().map_or(NONE, |(_, id)| id);
        if (self.slots.get(grown)).is_some_and(|slot| self.is_crowded(slot)) {
            self.cascade(grown);
        }
        self.rebuild_if_exhausted();
    }

    fn is_crowded(&self, slot: &Slot) -> bool {
        // A slot that is going to cascade anyway does so early, so later timers are filed only once.
        let is_near = slot.max - self.slots.bound < EARLY_SLOTS as u64 * LAP;
        let early = self.backoff > 8 * CROWD as usize && is_near && slot.max - slot.min >= TICK;
        slot.list.len() > if early { CHUNK as u32 - 1 } else { CROWD }
    }

    /// Empties a slot and files its timers again, in a lower level if most of them are fresh.
    fn cascade(&mut self, id: u32) {
        let slot = *self.slots.get(id).expect("the slot has a list");
        let mostly_fresh = slot.fresh > (slot.list.len() / 2).max(1);
        let mut list = if mostly_fresh && (slot.min < slot.max || slot.list.len() > CROWD) {
            self.slots.split(id, self.span(slot), self.cells.len())
        } else {
            self.slots.take(id)
        };
        let mut buffer = [0; CHUNK];
        while let Some(indices) = list.pop_chunk(&mut buffer, &mut self.slots.chunks) {
            // Reading the cells first, in a short loop, lets their cache misses overlap.
            let live = indices.iter().filter(|&&at| self.cells[at].timer.is_some());
            core::hint::black_box(live.count());
            self.refile(indices);
        }
    }

    /// The first and the last of a slot's fresh timers. Ranks matter only if they share a deadline.
    fn span(&self, slot: Slot) -> [Order; 2] {
        if slot.min < slot.max {
            return [(slot.min, 0), (slot.max, 0)];
        }
        let cells = (slot.list.iter(&self.slots.chunks)).map(|index| &self.cells[index]);
        let fresh = cells.filter(|cell| cell.reminder.is_fresh());
        let ranks = fresh.filter_map(|cell| Some(cell.timer.as_ref()?.rank.get()));
        let span = ranks.fold([u64::MAX, 0], |[a, b], rank| [a.min(rank), b.max(rank)]);
        span.map(|rank| (slot.min, rank))
    }

    /// Gives new reminders to cells that are in no list. Free cells get none.
    #[inline(never)]
    fn refile(&mut self, indices: &[u32]) {
        self.count(indices.len());
        let timers = self.cells.len();
        for &index in indices {
            let cell = &mut self.cells[index];
            let order = cell.timer.as_ref().map(Timer::order);
            let filed = order.and_then(|order| self.slots.push(index, order, || timers));
            cell.reminder = filed.unwrap_or(Reminder::NONE);
        }
    }

    /// Starts afresh if stale reminders or sparse rings have used up the reserved memory. That
    /// takes rare patterns of deadlines, and is the one step that costs in proportion to all timers.
    fn rebuild_if_exhausted(&mut self) {
        if self.slots.exhausted {
            self.slots.clear();
            self.ready.clear();
            for index in self.cells.indices() {
                if self.cells.get(index).is_some() {
                    self.refile(&[index]);
                }
            }
        }
    }

    /// The index of the earliest timer, if it is due. It is then at the front of the ready queue.
    #[inline(always)]
    pub(super) fn first_due(&mut self, now: u64) -> Option<u32> {
        loop {
            match self.ready.last() {
                Some(entry) if !entry.is_live(&self.cells) => _ = self.ready.pop(),
                Some(entry) => return (entry.order.0 <= now).then_some(entry.index),
                None if self.slots.bound > now => return None,
                None => self.advance(now)?,
            }
        }
    }

    /// Empties slots until some timers are ready, or returns `None` when no more slots are due.
    #[inline(never)]
    fn advance(&mut self, now: u64) -> Option<()> {
        self.settle();
        while self.ready.is_empty() {
            let earliest = self.slots.lists().next().map(|(id, &slot)| (id, slot));
            self.slots.bound = earliest.map_or(u64::MAX, |(_, slot)| slot.min);
            let (id, slot) = earliest.filter(|(_, slot)| slot.min <= now)?;
            let (len, span) = (slot.list.len(), slot.max - slot.min);
            self.backoff = self.backoff.saturating_sub(len as usize);
            // A slot with one deadline may cover only some ranks, so its stale reminders must be
            // filed again first. For other slots that is just faster when nearly all are stale.
            let too_stale = slot.fresh < if span == 0 { len } else { len / 8 };
            if span >= LAP || too_stale || self.is_crowded(&slot) {
                self.cascade(id);
            } else {
                self.backoff = if span < TICK { self.backoff } else { 0 };
                self.make_ready(id, slot);
            }
            self.rebuild_if_exhausted();
        }
        Some(())
    }

    /// Sorts a slot's timers into the empty ready queue, except those that have moved beyond it.
    fn make_ready(&mut self, id: u32, slot: Slot) {
        let mut list = self.slots.take(id);
        let (mut buffer, mut rest) = ([0; CHUNK], [0; CHUNK]);
        let mut due = [Entry::default(); CHUNK];
        while let Some(indices) = list.pop_chunk(&mut buffer, &mut self.slots.chunks) {
            // This loop is short and has no unpredictable branch, so its cache misses overlap.
            let (mut due_len, mut rest_len) = (0, 0);
            for &index in indices.iter().rev() {
                let cell = &mut self.cells[index];
                cell.reminder = Reminder::NONE;
                let order = cell.timer.as_ref().map_or((0, 0), Timer::order);
                (due[due_len % CHUNK], rest[rest_len % CHUNK]) = (Entry { order, index }, index);
                due_len += usize::from(cell.timer.is_some() & (order.0 <= slot.max));
                rest_len += usize::from(order.0 > slot.max);
            }
            self.ready.extend_from_slice(&due[..due_len]);
            self.count(indices.len() - rest_len);
            self.refile(&rest[..rest_len]);
        }
        ready::sort(&mut self.ready, slot.min, slot.max);
    }

    /// The index of the earliest timer.
    pub(super) fn earliest(&self) -> Option<u32> {
        if let Some(entry) = self.ready.iter().rfind(|it| it.is_live(&self.cells)) {
            return Some(entry.index);
        }
        let stale = self.slots.lists().take_while(|(_, slot)| slot.fresh == 0);
        let lists = self.slots.lists().take(stale.count() + 1);
        let indices = lists.flat_map(|(_, slot)| slot.list.iter(&self.slots.chunks));
        let indices = indices.inspect(|_| self.count(1));
        let timers = indices.filter_map(|index| Some((self.cells.timer(index)?.order(), index)));
        timers.min().map(|(_, index)| index)
    }

    /// A time that is not after the earliest deadline.
    #[inline]
    pub(super) fn lower_bound(&self) -> Option<u64> {
        let ready = self.ready.last().map(|entry| entry.order.0);
        ready.or_else(|| self.slots.lists().next().map(|(_, slot)| slot.min))
    }

    /// From now on, nothing allocates while there are at most so many timers.
    pub(super) fn reserve(&mut self, timers: usize) {
        // A crowd mostly needs one ring, and keeps it until the last of its timers has gone.
        let rings = timers / CROWD as usize * 4 + EARLY_SLOTS.min(timers / CHUNK);
        self.slots.reserve(timers, rings);
        self.cells.reserve(timers);
        (self.ready).reserve(longest_queue(timers).saturating_sub(self.ready.len()));
    }

    /// Frees a cell whose timer has been taken, and gives back the memory that is then unused.
    #[inline(always)]
    pub(super) fn release(&mut self, index: u32) {
        if self.cells.release(index) {
            self.drop_page(index);
        }
    }

    #[cold]
    fn drop_page(&mut self, index: u32) {
        self.slots.evict_page(index, &mut self.cells);
        self.cells.drop_page(index);
        if self.cells.has_shrunk() {
            self.trim();
        }
    }

    /// Gives back the memory that is neither used nor reserved.
    pub(super) fn trim(&mut self) {
        (self.cells).trim(|cells, index| self.slots.evict_page(index, cells));
        self.slots.trim();
        if self.slots.capacity == 0 {
            self.ready.retain(|entry| entry.is_live(&self.cells));
            self.ready.shrink_to_fit();
        }
    }

    fn count(&self, _reminders: usize) {
        #[cfg(test)]
        self.work.set(self.work.get() + _reminders as u64);
    }
}

/// The most entries that the ready queue keeps in a wheel of so many timers. It is also the room
/// that sorting a slot needs.
fn longest_queue(timers: usize) -> usize {
    2 * timers.min(CROWD as usize)
}
