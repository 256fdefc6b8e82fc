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
    cell::{Cells, Order, Reminder, deadline_of},
    list::{CHUNK, List},
    ready::Ready,
    slab::NONE,
    slots::{Slots, TICK},
};
use core::mem;

/// The most reminders that a slot holds without cascading. Moving them takes some 20 µs. Tests
/// reach that state sooner.
pub(super) const CROWD: u32 = if cfg!(any(test, fuzzing)) { 128 } else { 4096 };
/// So few timers are sorted when the first is due, if they lie within one lap of level 0.
const FEW: u32 = 32;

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

    /// Accounts for a reminder that was fresh until its timer was cancelled or reset.
    #[inline(always)]
    pub(super) fn note_stale<T>(&mut self, cells: &mut Cells<T>, index: u32, reminder: Reminder) {
        if reminder.slot() == Reminder::READY.slot() {
            return self.ready.remove(index);
        }
        let slot = self.slots.slot_mut(reminder.slot());
        slot.fresh -= 1;
        if slot.fresh == 0 {
            self.spare(cells, reminder.slot());
        }
    }

    /// Spares a slot that has only stale reminders, and empties the one that was spared before.
    #[inline(never)]
    fn spare<T>(&mut self, cells: &mut Cells<T>, id: u32) {
        let before = mem::replace(&mut self.spared, id);
        let slot = self.slots.get(before);
        if before != id && slot.is_some_and(|slot| slot.fresh == 0 && slot.list.len > 0) {
            let list = self.slots.take(before);
            self.refile(cells, list);
            self.settle(cells);
        }
    }

    /// Gives a timer a fresh reminder in place of any that its cell has.
    #[inline(never)]
    pub(super) fn renew<T>(&mut self, cells: &mut Cells<T>, index: u32, order: Order) {
        let old = cells[index].reminder;
        if old.slot() != Reminder::NONE.slot() {
            let slot = self.slots.slot_mut(old.slot());
            slot.fresh -= u32::from(old.is_fresh());
            let all_stale = slot.fresh == 0 && slot.list.len > 1;
            self.unfile(cells, index);
            self.file(cells, index, order);
            if all_stale && old.is_fresh() {
                self.spare(cells, old.slot());
            }
        } else {
            if old.is_fresh() {
                self.ready.remove(index);
            }
            self.file(cells, index, order);
        }
        self.settle(cells);
    }

    /// Removes a cell's reminder, if it has one in a slot. It must not be counted as fresh.
    #[inline]
    fn unfile<T>(&mut self, cells: &mut Cells<T>, index: u32) {
        let reminder = cells[index].reminder;
        if reminder.slot() != Reminder::NONE.slot() {
            let moved = self.slots.remove(reminder);
            cells[moved].reminder.place = reminder.place;
            cells[index].reminder = Reminder::NONE;
        }
    }

    /// Files a timer that has no reminder. The caller calls `settle` when it has filed them all.
    #[inline(always)]
    fn file<T>(&mut self, cells: &mut Cells<T>, index: u32, order: Order) {
        if order <= self.ready.limit {
            return self.file_as_ready(cells, index);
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
    fn file_as_ready<T>(&mut self, cells: &mut Cells<T>, index: u32) {
        self.ready.insert(index, cells);
        cells[index].reminder = Reminder::READY;
        // Inserting takes linear time, so a queue that grows long goes back to the slots.
        if self.ready.items.len() > 2 * CROWD as usize {
            self.ready.limit = 0;
            while let Some(index) = self.ready.pop() {
                self.file(cells, index, cells.timer(index).order());
            }
        }
    }

    /// Takes a list apart. Drops the reminders of free cells, and gives `each` the other cells.
    #[inline(always)]
    fn drain<T>(
        &mut self,
        cells: &mut Cells<T>,
        mut list: List,
        mut each: impl FnMut(&mut Self, &mut Cells<T>, u32, Order),
    ) {
        self.count(list);
        let mut buffer = [0; CHUNK];
        while let Some(indices) = list.pop_chunk(&mut buffer, &mut self.slots.chunks) {
            for &index in indices {
                let cell = &mut cells[index];
                match &cell.timer {
                    Some(timer) => {
                        let order = timer.order();
                        each(self, cells, index, order)
                    }
                    None => cell.reminder = Reminder::NONE,
                }
            }
        }
    }

    #[inline(never)]
    fn refile<T>(&mut self, cells: &mut Cells<T>, list: List) {
        self.drain(cells, list, Self::file);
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
        if slot.fresh > CROWD / 2 {
            self.cascade(cells, id, self.fresh_span(cells, slot.list));
        } else {
            let list = self.slots.take(id);
            self.refile(cells, list);
        }
    }

    /// Moves a slot's reminders down to the level that tells its first and last timer apart.
    fn cascade<T>(&mut self, cells: &mut Cells<T>, id: u32, (first, last): (Order, Order)) {
        let grow = cells.len() > self.capacity;
        match self.slots.split(id, first, last, grow) {
            Some(list) => self.refile(cells, list),
            None => self.exhausted = true,
        }
    }

    /// The first and last of the timers whose reminders in a list are fresh. This short loop also
    /// lets the cache misses for the cells overlap, before a longer one uses them.
    #[inline]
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
            let (first, last) = self.fresh_span(cells, slot.list);
            // The slot's `min` may be that of a timer that has gone.
            let due = slot.fresh > 0 && deadline_of(first) <= now.saturating_add(TICK);
            let sortable = if slot.fresh > FEW { TICK } else { 64 * TICK };
            if due && deadline_of(last) - deadline_of(first) < sortable {
                let list = self.slots.take(id);
                self.make_ready(cells, list, deadline_of(first), last);
            } else if due || slot.fresh > FEW {
                self.cascade(cells, id, (first, last));
            } else {
                let list = self.slots.take(id);
                self.refile(cells, list);
            }
            if self.exhausted {
                self.rebuild(cells);
            }
        }
    }

    /// Sorts a list's timers up to `last` into the empty ready queue, and files the rest again.
    #[inline]
    fn make_ready<T>(&mut self, cells: &mut Cells<T>, list: List, start: u64, last: Order) {
        self.drain(cells, list, |this, cells, index, order| {
            if order <= last {
                cells[index].reminder = Reminder::READY;
                (this.ready).push(index, deadline_of(order).saturating_sub(start));
            } else {
                this.file(cells, index, order);
            }
        });
        self.ready.sort(cells);
        self.ready.limit = last;
    }

    /// The index of the earliest timer.
    pub(super) fn earliest<T>(&self, cells: &Cells<T>) -> Option<u32> {
        self.ready.first().or_else(|| {
            let mut earliest = (Order::MAX, None);
            for (_, slot) in self.slots.lists() {
                self.count(slot.list);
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
        self.slots
            .reserve(capacity, capacity / (CROWD as usize / 4));
        (self.ready.items).reserve(capacity.saturating_sub(self.ready.items.len()));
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
        self.slots.trim();
        if self.capacity == 0 {
            self.ready.items.shrink_to_fit();
        }
    }

    #[inline(always)]
    fn count(&self, _list: List) {
        #[cfg(test)]
        self.work.set(self.work.get() + u64::from(_list.len));
    }
}
