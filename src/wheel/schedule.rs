//! Keeps the cells in order of deadline: files reminders, cascades slots and fills the ready queue.
//!
//! A reminder tells the wheel to look at a cell when its slot is due. Cancelling a timer, or
//! resetting it to later, only marks its reminder as stale, and the next timer in the same cell
//! keeps that reminder unless it needs an earlier one. When a slot is emptied, the reminders of
//! free cells are dropped and the rest are filed again by their timers' present deadlines.
//!
//! Three rules bound the work of any one call, however many timers there are:
//! - A slot cascades as soon as it has more than `CROWD` reminders, so no list is long.
//! - A slot that is left with only stale reminders is emptied, unless it is the latest to become
//!   so. The earliest timer is therefore in one of the first two lists.
//! - A cell has at most one reminder, so there are never more reminders than cells.
//!
//! Every timer in the ready queue comes before every timer in the slots.

use super::{
    cell::{Cells, Order, Reminder, Timer, deadline_of},
    list::{CHUNK, List},
    ready::{Item, Ready},
    slab::NONE,
    slots::{Slot, Slots, TICK},
};
use core::mem;

/// The most reminders that a slot holds without cascading. Moving them takes well under a
/// millisecond even if every cell misses the cache. Tests reach that state sooner.
pub(super) const CROWD: u32 = if cfg!(any(test, fuzzing)) { 128 } else { 4096 };
/// A lap of level 0, which is the width of a slot of level 1.
const LAP: u64 = 64 * TICK;

#[derive(Clone)]
pub(super) struct Schedule {
    pub(super) slots: Slots,
    pub(super) ready: Ready,
    /// At most every slot's `min`.
    pub(super) bound: u64,
    /// The one slot that may hold only stale reminders. Sparing it lets a timeout that is started
    /// and cancelled over and over keep its reminder.
    pub(super) spared: u32,
    /// The slot to cascade next, and its length when it was last found to be above `CROWD`.
    crowded: (u32, u32),
    /// For how many more slots of level 1 `sorts_whole` says no.
    backoff: u32,
    /// Nothing may be allocated while there are at most so many timers.
    pub(super) capacity: usize,
    /// Whether a timer is without a reminder because the reserved memory ran out.
    exhausted: bool,
    /// How many reminders have been read, for tests that bound the work of a call.
    #[cfg(test)]
    pub(super) work: core::cell::Cell<u64>,
}

impl Schedule {
    pub(super) const fn new() -> Self {
        Self {
            slots: Slots::new(),
            ready: Ready::new(),
            bound: u64::MAX,
            spared: NONE,
            crowded: (NONE, CROWD),
            backoff: 0,
            capacity: 0,
            exhausted: false,
            #[cfg(test)]
            work: core::cell::Cell::new(0),
        }
    }

    /// Whether a reminder comes up no later than `time`.
    #[inline(always)]
    pub(super) fn comes_by(&self, reminder: Reminder, time: u64) -> bool {
        (self.slots.get(reminder.slot())).is_some_and(|slot| slot.min <= time)
    }

    /// Accounts for a timer that was cancelled or reset while it had this reminder.
    #[inline(always)]
    pub(super) fn note_stale<T>(&mut self, cells: &mut Cells<T>, index: u32, reminder: Reminder) {
        let Some(slot) = self.slots.get_mut(reminder.slot()) else {
            return self.ready.remove(index, reminder.place);
        };
        // Whether the reminder was fresh is hard to predict, so there is no branch on it.
        let was_fresh = u32::from(reminder.is_fresh());
        slot.fresh -= was_fresh;
        if slot.fresh < was_fresh {
            self.spare(cells, reminder.slot());
        }
    }

    /// Spares a slot that has only stale reminders, and empties the one that was spared before.
    #[inline(never)]
    fn spare<T>(&mut self, cells: &mut Cells<T>, id: u32) {
        let before = mem::replace(&mut self.spared, id);
        let slot = self.slots.get(before);
        if before != id && slot.is_some_and(|slot| slot.fresh == 0 && slot.list.len > 0) {
            self.refile(cells, before);
            self.settle(cells);
        }
    }

    /// Gives a timer a fresh reminder, in place of any stale one that its cell has.
    #[inline(never)]
    pub(super) fn renew<T>(&mut self, cells: &mut Cells<T>, index: u32, order: Order) {
        if cells[index].reminder.is_in_slot() {
            self.unfile(cells, index);
        }
        self.file(cells, index, order);
        self.settle(cells);
    }

    /// Gives a timer a fresh reminder after a reset, if it is ready or its reminder is now too late.
    #[inline(never)]
    pub(super) fn reschedule<T>(&mut self, cells: &mut Cells<T>, index: u32, order: Order) {
        let old = cells[index].reminder;
        // Sparing a slot can move reminders, so it waits until this timer has its new one.
        let slot = self.slots.get_mut(old.slot());
        let all_stale = slot.is_some_and(|slot| {
            slot.fresh -= u32::from(old.is_fresh());
            slot.fresh == 0 && slot.list.len > 1
        });
        if !old.is_in_slot() {
            self.ready.remove(index, old.place);
        }
        self.renew(cells, index, order);
        if all_stale {
            self.spare(cells, old.slot());
        }
    }

    /// Removes a cell's reminder, if it has one in a slot. It must not be counted as fresh.
    #[inline(never)]
    fn unfile<T>(&mut self, cells: &mut Cells<T>, index: u32) {
        let reminder = cells[index].reminder;
        if reminder.is_in_slot() {
            let moved = self.slots.remove(reminder);
            cells[moved].reminder.place = reminder.place;
            cells[index].reminder = Reminder::NONE;
        }
    }

    /// Files a timer that has no reminder. The caller calls `settle` when it has filed them all.
    #[inline(always)]
    fn file<T>(&mut self, cells: &mut Cells<T>, index: u32, order: Order) {
        if order <= self.ready.limit {
            return self.file_as_ready(cells, index, order);
        }
        self.bound = self.bound.min(deadline_of(order));
        let filed = self.slots.push(index, order, cells.len() > self.capacity);
        let Some((reminder, len)) = filed else {
            return self.exhausted = true;
        };
        cells[index].reminder = reminder;
        if len > self.crowded.1 {
            self.crowded = (reminder.slot(), len);
        }
    }

    #[cold]
    fn file_as_ready<T>(&mut self, cells: &mut Cells<T>, index: u32, order: Order) {
        cells[index].reminder = Reminder::ready(self.ready.insert(index, order, cells));
        // Inserting takes linear time, so a queue that grows long goes back to the slots.
        if self.ready.items.len() > 2 * CROWD as usize {
            self.ready.limit = 0;
            while let Some(index) = self.ready.pop() {
                self.file(cells, index, cells.timer(index).order());
            }
        }
    }

    /// Files a slot's timers again, by their present deadlines.
    fn refile<T>(&mut self, cells: &mut Cells<T>, id: u32) {
        let list = self.slots.take(id);
        self.distribute(cells, list, 0);
    }

    /// Appends a list's timers up to `last` to the ready queue, files the rest, and drops the
    /// reminders of free cells.
    #[inline(never)]
    fn distribute<T>(&mut self, cells: &mut Cells<T>, mut list: List, last: Order) {
        self.count(list.len);
        let mut buffer = [0; CHUNK];
        let (mut ready, mut rest) = ([Item::default(); CHUNK], [0; CHUNK]);
        while let Some(indices) = list.pop_chunk(&mut buffer, &mut self.slots.chunks) {
            // This loop is short and has no unpredictable branch, so its cache misses overlap.
            let (mut ready_len, mut rest_len) = (0, 0);
            for &index in indices.iter().rev() {
                let cell = &mut cells[index];
                let order = cell.timer.as_ref().map_or(Order::MAX, Timer::order);
                let item = self.ready.item(index, order);
                cell.reminder = Reminder::ready(item.time);
                (ready[ready_len % CHUNK], rest[rest_len % CHUNK]) = (item, index);
                ready_len += usize::from(order <= last);
                rest_len += usize::from(order > last);
            }
            self.ready.items.extend_from_slice(&ready[..ready_len]);
            for &index in &rest[..rest_len] {
                match cells[index].timer.as_ref().map(Timer::order) {
                    Some(order) => self.file(cells, index, order),
                    None => cells[index].reminder = Reminder::NONE,
                }
            }
        }
    }

    /// Ends a change. Cascading only the longest list keeps the call short, and any other crowded
    /// one has its turn when it next grows.
    #[inline(always)]
    fn settle<T>(&mut self, cells: &mut Cells<T>) {
        if self.crowded.0 != NONE {
            self.cascade_crowded(cells);
        }
        if self.exhausted {
            self.rebuild(cells);
        }
    }

    #[cold]
    fn cascade_crowded<T>(&mut self, cells: &mut Cells<T>) {
        let (id, _) = mem::replace(&mut self.crowded, (NONE, CROWD));
        let Some(&slot) = self.slots.get(id).filter(|slot| slot.list.len > CROWD) else {
            return;
        };
        // A list that is mostly stale may not be crowded once it has been refiled.
        if slot.fresh > CROWD / 2 {
            self.cascade(cells, id, self.fresh_span(cells, slot.list));
        } else {
            self.refile(cells, id);
        }
    }

    /// Moves a slot's reminders down to the level that tells its first and last timer apart.
    fn cascade<T>(&mut self, cells: &mut Cells<T>, id: u32, (first, last): (Order, Order)) {
        let grow = cells.len() > self.capacity;
        match self.slots.split(id, first, last, grow) {
            Some(list) => self.distribute(cells, list, 0),
            None => self.exhausted = true,
        }
    }

    /// The first and last of the timers whose reminders in a list are fresh.
    fn fresh_span<T>(&self, cells: &Cells<T>, list: List) -> (Order, Order) {
        let (mut first, mut last) = (Order::MAX, 0);
        for &index in list.slices(&self.slots.chunks).flatten() {
            let cell = &cells[index];
            if let (Some(timer), true) = (&cell.timer, cell.reminder.is_fresh()) {
                (first, last) = (first.min(timer.order()), last.max(timer.order()));
            }
        }
        (first, last)
    }

    /// Starts afresh when stale reminders or sparse rings have used up the reserved memory. It
    /// takes rare patterns of deadlines, and is the one step that costs in proportion to all timers.
    #[cold]
    fn rebuild<T>(&mut self, cells: &mut Cells<T>) {
        self.count(cells.len() as u32);
        self.slots.clear();
        while self.ready.pop().is_some() {}
        for index in cells.indices() {
            if let Some(cell) = cells.get_mut(index) {
                cell.reminder = Reminder::NONE;
                if let Some(order) = cell.timer.as_ref().map(|timer| timer.order()) {
                    self.file(cells, index, order);
                }
            }
        }
        (self.crowded, self.exhausted) = ((NONE, CROWD), false);
    }

    /// The earliest timer, if it is due. It is then first in the ready queue.
    #[inline(always)]
    pub(super) fn first_due<T>(&mut self, cells: &mut Cells<T>, now: u64) -> Option<u32> {
        if self.ready.items.is_empty() && self.bound <= now {
            self.advance(cells, now);
        }
        (self.ready.first()).filter(|&index| cells.timer(index).deadline <= now)
    }

    /// Empties the slots that are due, until some timers are ready.
    #[inline(never)]
    fn advance<T>(&mut self, cells: &mut Cells<T>, now: u64) {
        self.settle(cells);
        while self.ready.items.is_empty() {
            let earliest = self.slots.lists().next().map(|(id, &slot)| (id, slot));
            self.bound = earliest.map_or(u64::MAX, |(_, slot)| slot.min);
            let Some((id, slot)) = earliest.filter(|_| self.bound <= now) else {
                return;
            };
            let span = slot.max - slot.min;
            // With no two fresh timers to tell apart, refiling is enough to make `min` exact.
            if slot.fresh == 0 || slot.fresh == 1 && span >= LAP {
                self.refile(cells, id);
            } else if span < TICK || span < LAP && self.sorts_whole(slot.fresh) {
                self.make_ready(cells, id, slot);
            } else {
                let [first, last] = [slot.min, slot.max].map(|at| Order::from(at) << 64);
                self.cascade(cells, id, (first, last));
            }
            if self.exhausted {
                self.rebuild(cells);
            }
        }
    }

    /// Whether to sort a slot of level 1 without cascading it. That is faster, unless timers are so
    /// short that many join or leave the ready queue while it drains.
    fn sorts_whole(&mut self, len: u32) -> bool {
        self.backoff = match mem::take(&mut self.ready.changes) > u64::from(len / 3) {
            true => 32,
            false => self.backoff.saturating_sub(1),
        };
        self.backoff == 0 || len <= 32
    }

    /// Sorts a slot's timers into the empty ready queue, but for those that have moved beyond it.
    #[inline]
    fn make_ready<T>(&mut self, cells: &mut Cells<T>, id: u32, slot: Slot) {
        // A slot with one deadline may cover only some ranks, and a reused cell has a later one.
        let last = match slot.min == slot.max && slot.fresh < slot.list.len {
            true => self.fresh_span(cells, slot.list).1,
            false => Order::from(slot.max) << 64 | Order::from(u64::MAX >> 1),
        };
        let list = self.slots.take(id);
        self.ready.start = slot.min;
        self.distribute(cells, list, last);
        self.ready.sort((slot.max - slot.min) as u32, cells);
    }

    /// The index of the earliest timer.
    pub(super) fn earliest<T>(&self, cells: &Cells<T>) -> Option<u32> {
        self.ready.first().or_else(|| {
            let mut earliest = (Order::MAX, None);
            for (_, slot) in self.slots.lists() {
                self.count(slot.list.len);
                for &index in slot.list.slices(&self.slots.chunks).flatten() {
                    if let Some(timer) = &cells[index].timer {
                        earliest = earliest.min((timer.order(), Some(index)));
                    }
                }
                if slot.fresh > 0 {
                    break;
                }
            }
            earliest.1
        })
    }

    /// At most the earliest deadline, and exactly that if a timer is ready.
    #[inline]
    pub(super) fn lower_bound<T>(&self, cells: &Cells<T>) -> Option<u64> {
        match self.ready.first() {
            Some(index) => Some(cells.timer(index).deadline),
            None => self.slots.lists().next().map(|(_, slot)| slot.min),
        }
    }

    /// From now on, nothing allocates while there are at most `capacity` timers.
    pub(super) fn reserve(&mut self, capacity: usize) {
        self.capacity = capacity;
        // A crowd mostly needs one ring, and keeps it until the last of its timers has gone.
        let spare_rings = capacity / CROWD as usize * 4;
        self.slots.reserve(capacity, spare_rings);
        self.ready.reserve(capacity);
    }

    /// Drops the empty page that holds a cell, and the reminders of its cells.
    #[cold]
    pub(super) fn drop_page<T>(&mut self, cells: &mut Cells<T>, index: u32) {
        Cells::<T>::page_of(index).for_each(|index| self.unfile(cells, index));
        cells.drop_page(index);
        if cells.has_shrunk() {
            self.trim(cells);
        }
    }

    /// Gives back the memory that is neither used nor reserved.
    pub(super) fn trim<T>(&mut self, cells: &mut Cells<T>) {
        cells.trim(|cells, index| self.unfile(cells, index));
        self.slots.trim(self.capacity > 0);
        if self.capacity == 0 {
            self.ready.items.shrink_to_fit();
        }
    }

    #[inline(always)]
    fn count(&self, _reminders: u32) {
        #[cfg(test)]
        self.work.set(self.work.get() + u64::from(_reminders));
    }
}
