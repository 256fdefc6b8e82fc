//! Moves timers from the slots to the front as time passes.

use super::{
    Key, Wheel,
    front::FEW,
    list::{CHUNK, Chunk},
    slots::{CROWD, RING, TICK},
};

impl<T> Wheel<T> {
    /// The index of the earliest entry, which is then in the front, if it is due.
    #[inline(always)]
    pub(super) fn first_due(&mut self, now: u64) -> Option<u32> {
        let bound = self.slots.bound.min(self.recent.min);
        let first = self.front.first(&self.entries);
        if let Some(index) = first {
            let deadline = self.entries.entry(index).deadline;
            if deadline <= now && deadline < bound {
                return first;
            }
        }
        if bound <= now {
            return self.open_until_due(now);
        }
        self.idle_until(now);
        None
    }

    #[inline(never)]
    fn open_until_due(&mut self, now: u64) -> Option<u32> {
        self.settle();
        loop {
            let slot = self.slots.tighten();
            if let Some(index) = self.front.first(&self.entries) {
                let deadline = self.entries.entry(index).deadline;
                if deadline <= now && (deadline < self.slots.bound || slot.is_none()) {
                    return Some(index);
                }
            }
            let Some(id) = slot.filter(|_| self.slots.bound <= now) else {
                self.idle_until(now);
                return None;
            };
            // No slot holds anything earlier, so the cursor can jump straight there.
            self.slots.cursor = self.slots.cursor.max(self.slots.bound / TICK);
            // Timers on the levels below would have to be merged with a wider slot's.
            let few = self.slots.len(id) as usize <= FEW && self.slots.occupied.is_clear_below(id);
            if id < RING || few {
                self.open(id);
            } else {
                self.cascade(id, u64::MAX);
            }
        }
    }

    /// Catches up with a time at which nothing is due.
    #[inline(always)]
    fn idle_until(&mut self, now: u64) {
        let previous = self.slots.cursor;
        self.slots.cursor = previous.max(now / TICK);
        if self.slots.chore <= now {
            self.cascade_ahead(previous);
        }
    }

    #[inline]
    fn close_holes(&mut self, id: usize) {
        self.slots
            .close_holes(id, |index, place| self.entries.set_place(index, place));
    }

    /// Moves a slot's entries to the front, but for those that a reset has put beyond it.
    fn open(&mut self, id: usize) {
        self.close_holes(id);
        let slot = self.slots.slots[id];
        let (start, width) = self.slots.range(id);
        let last = (start * TICK).saturating_add(width * TICK - 1);
        let as_run = self
            .front
            .make_way(slot.list.len() as usize, &mut self.entries);
        let mut buffer = Chunk::default();
        while self.slots.len(id) > 0 {
            for &index in self.slots.pop_some(id, &mut buffer).iter().rev() {
                let deadline = self.entries.entry(index).deadline;
                if deadline > last {
                    self.refile(index, deadline);
                } else if as_run {
                    self.front.run.push(index);
                } else {
                    self.front.push_heap(index, &mut self.entries);
                }
            }
        }
        if as_run {
            self.front.sort(slot.min..=last, &mut self.entries);
        }
    }

    /// Moves about `quota` of a slot's entries down. The cursor must have reached
    /// `cascade_from`, so that the level below reaches them all.
    fn cascade(&mut self, id: usize, quota: u64) {
        self.close_holes(id);
        let keep = u64::from(self.slots.len(id)).saturating_sub(quota) as u32;
        let mut buffer = Chunk::default();
        let mut deadlines = [0; CHUNK as usize];
        while self.slots.len(id) > keep {
            let indices = self.slots.pop_some(id, &mut buffer);
            // In a loop of their own, the cache misses overlap.
            for (deadline, &index) in deadlines.iter_mut().zip(indices) {
                *deadline = self.entries.entry(index).deadline;
            }
            for (&deadline, &index) in deadlines.iter().zip(indices).rev() {
                let place = self.slots.push(index, deadline);
                self.entries.set_place(index, place);
            }
        }
    }

    /// Gives each level's first crowded slot its share of cascading for the ticks since `previous`.
    #[cold]
    fn cascade_ahead(&mut self, previous: u64) {
        self.settle();
        let now = self.slots.cursor;
        self.slots.chore = u64::MAX;
        for level in self.slots.levels().rev() {
            for id in self.slots.crowded.ahead(level, now) {
                let len = self.slots.len(id);
                if len >= CROWD && self.slots.cascade_from(id) <= now {
                    let passed = now.saturating_sub(previous.max(self.slots.cascade_from(id)));
                    let left = (self.slots.slots[id].min / TICK).saturating_sub(now);
                    let each = u64::from(len)
                        .div_ceil(left + passed.max(1))
                        .max(CROWD.into());
                    self.cascade(id, each.saturating_mul(passed.max(1)));
                }
                if self.slots.len(id) >= CROWD {
                    let next = self.slots.cascade_from(id).max(now + 1);
                    self.slots.chore = self.slots.chore.min(next.saturating_mul(TICK));
                    break;
                }
                self.slots.crowded.clear(id);
            }
        }
        // A slot that became crowded just now can wait for the next tick.
        self.slots.chore = self.slots.chore.max((now + 1).saturating_mul(TICK));
    }

    /// The earliest entry's index, and how many entries it took to find it.
    pub(super) fn search_earliest(&self) -> (Option<u32>, usize) {
        let with_order = |index| (self.entries.order(index), index);
        let unfiled = self
            .recent
            .indices()
            .iter()
            .copied()
            .chain(self.front.first(&self.entries));
        let mut best = unfiled.map(with_order).min();
        let mut searched = 0;
        for level in self.slots.levels() {
            for id in self.slots.occupied.ahead(level, self.slots.cursor) {
                let slot = self.slots.slots[id];
                if best.is_some_and(|(_, index)| self.entries.entry(index).deadline < slot.min) {
                    break;
                }
                searched += slot.list.len() as usize;
                best = self
                    .slots
                    .contents(id)
                    .map(|(_, index)| with_order(index))
                    .chain(best)
                    .min();
            }
        }
        (best.map(|(_, index)| index), searched)
    }

    /// Opens slots ahead of time until the earliest entry is in the front.
    #[cold]
    pub(super) fn bring_earliest_forward(&mut self) {
        *self.long_peek.get_mut() = false;
        self.settle();
        while let Some(id) = self.slots.tighten() {
            let first = self.front.first(&self.entries);
            if first.is_some_and(|index| self.entries.entry(index).deadline < self.slots.bound) {
                break;
            }
            self.open(id);
        }
    }

    /// Takes out an entry of the front.
    #[inline(always)]
    pub(super) fn take_first(&mut self, index: u32) -> (Key, u64, T) {
        let (cell, &mut place) = self.entries.cell_mut(index);
        let entry = cell.take().expect("a filed index has an entry");
        self.front.remove(place, &mut self.entries);
        self.entries.release(index);
        (entry.key(index), entry.deadline, entry.value)
    }
}
