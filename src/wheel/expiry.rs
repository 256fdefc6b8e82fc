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
                    let next = self.slots.cascade_from(id);
                    self.slots.chore = self.slots.chore.min(next.saturating_mul(TICK));
                    break;
                }
                self.slots.crowded.clear(id);
            }
        }
        // A slot that has had its turn waits for the next tick.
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

#[cfg(test)]
mod tests {
    use super::{super::tests::filed, *};
    use core::iter::repeat_n;

    /// The first tick of slot `RING`, the first of level 1, as seen from `BEFORE`.
    const START: u64 = 64 * RING as u64;
    const BEFORE: u64 = START - 1000;

    fn wheel_with(ticks: impl IntoIterator<Item = u64>) -> Wheel<()> {
        let mut wheel = Wheel::starting_at(BEFORE * TICK);
        for tick in ticks {
            wheel.insert(tick * TICK, ());
        }
        wheel.settle();
        wheel
    }

    fn crowds(count: u32, tick: u64) -> impl Iterator<Item = u64> {
        repeat_n(tick, (count * CROWD) as usize)
    }

    /// Gives the wheel a turn, and returns how many entries left slot `RING` in it.
    fn turn(wheel: &mut Wheel<()>, tick: u64) -> u32 {
        let before = wheel.slots.len(RING);
        assert_eq!(wheel.pop_expired(tick * TICK), None);
        before - wheel.slots.len(RING)
    }

    #[track_caller]
    fn assert_about(moved: u32, share: u32) {
        assert!(moved.abs_diff(share) <= share / 25, "{moved} for {share}");
    }

    #[test]
    fn a_wide_slot_is_sorted_whole_only_if_it_is_small_and_alone() {
        for (len, below, sorted) in [(FEW, 0, FEW), (FEW + 1, 0, 1), (FEW, 1, 1)] {
            let mut wheel = wheel_with(repeat_n(START + 9, len - 1).chain([START]));
            turn(&mut wheel, START - 1);
            (0..below).for_each(|_| _ = wheel.insert((START + 5) * TICK, ()));
            assert!(wheel.first_due(START * TICK).is_some());
            assert_eq!(wheel.front.run.len(), sorted, "{len} with {below} below");
        }
    }

    #[test]
    fn opening_a_slot_leaves_out_what_was_reset_beyond_it() {
        let (mut wheel, keys) = filed([5 * TICK; 3]);
        wheel.reset(keys[1], 6 * TICK - 1);
        wheel.reset(keys[2], 6 * TICK);
        wheel.first_due(5 * TICK);
        assert_eq!(wheel.front.run, [keys[1].index, keys[0].index]);
    }

    #[test]
    fn a_crowd_asks_for_turns_and_cascades_a_little_in_each() {
        // The larger needs more than `CROWD` a tick to finish in time.
        for (count, lead, share) in [(7, 16, CROWD), (189, 62, 3 * CROWD)] {
            let mut wheel = wheel_with(crowds(count, START));
            assert_eq!(turn(&mut wheel, START - lead - 1), 0);
            assert_eq!(wheel.next_deadline(), Some((START - lead) * TICK));
            assert_about(turn(&mut wheel, START - lead), share);
            let mut last = START - lead;
            while wheel.slots.len(RING) >= CROWD {
                let next = wheel.next_deadline().unwrap() / TICK;
                assert!(last < next && next <= START);
                if next == START {
                    assert!(wheel.slots.len(RING) <= share);
                    break;
                }
                let moved = turn(&mut wheel, next);
                assert!((CROWD..share + 2 * CHUNK).contains(&moved), "{moved}");
                last = next;
            }
            assert_eq!(wheel.next_deadline(), Some(START * TICK));
        }
    }

    #[test]
    fn a_late_turn_makes_up_for_the_ticks_it_missed() {
        let mut wheel = wheel_with(crowds(124, START));
        assert_about(turn(&mut wheel, START - 52), 20 * CROWD);
        assert_eq!(wheel.next_deadline(), Some((START - 51) * TICK));
        assert_eq!(turn(&mut wheel, START - 52), 0);
        assert_about(turn(&mut wheel, START - 47), 10 * CROWD);
    }

    #[test]
    fn a_crowd_waits_through_the_turns_of_another() {
        let mut wheel = wheel_with(crowds(2, START).chain(crowds(2, START - 640)));
        assert_eq!(turn(&mut wheel, START - 641), 0);
        while wheel.pop_expired((START - 640) * TICK).is_some() {}
        assert_eq!(wheel.next_deadline(), Some((START - 4) * TICK));
    }

    #[test]
    fn a_crowd_that_is_cancelled_is_not_cascaded() {
        let mut wheel = wheel_with(crowds(2, START));
        wheel.retain(|key, _, _| key.index < CROWD - 1);
        assert_eq!(turn(&mut wheel, START - 1), 0);
        assert_eq!(wheel.next_deadline(), Some(START * TICK));
        assert_eq!(wheel.slots.crowded.ahead(1, 0).next(), None);
    }
}
