//! Checks the wheel against a sorted map, and its invariants against themselves.
//!
//! The seeded test below and the fuzz target both feed [`Wheel::check_against_model`].

use super::{Key, Wheel, cell::Order, schedule::CROWD, slots::TICK};
use alloc::{collections::BTreeMap, vec::Vec};

/// A wheel whose values are insertion numbers, and what it should hold.
struct Pair {
    wheel: Wheel<usize>,
    model: BTreeMap<(u64, usize), Key>,
    /// By insertion number: the key, and the last deadline it was given.
    issued: Vec<(Key, u64)>,
    now: u64,
}

impl Pair {
    /// Does the operation that `op` picks. `bits` is its argument.
    fn step(&mut self, op: u8, bits: u64) {
        // Log-uniform, with edges of slots and equal deadlines made likely.
        let distance = match bits % 8 {
            0 => (TICK << ((bits >> 8) % 44)) + (bits >> 16) % 3 - 1,
            1 => bits >> ((bits >> 3) % 64),
            2 => (bits >> 8) % 4 * TICK,
            _ => bits >> (26 + (bits >> 3) % 24),
        };
        let later = self.now.saturating_add(distance);
        let recent = (bits >> 20) as usize % (1 << ((bits >> 12) % 16));
        let chosen = self
            .issued
            .len()
            .checked_sub(1 + recent % self.issued.len().max(1));
        let (len, footprint) = (self.wheel.len(), self.wheel.footprint());
        match (op, chosen) {
            (0..=89, _) | (_, None) => self.insert(later),
            (90..=99, _) => self.insert(self.now.saturating_sub(distance)),
            (100..=129, Some(number)) => self.cancel(number),
            (130..=169, Some(number)) => self.reset(number, later),
            (170..=199, _) => _ = self.pop(),
            (200..=219, _) => self.drain(self.now.saturating_add(distance >> 8)),
            (220..=234, _) => self.drain(self.wheel.next_deadline().unwrap_or(0).min(later)),
            (235..=236, _) => self.now = self.now.saturating_add(distance >> 4),
            (237, _) => self.now = self.now.saturating_sub(distance >> 12),
            (238..=247, _) => self.peek(),
            (248..=250, _) => {
                for i in 0..bits >> 52 >> (bits % 5) {
                    let offset = i.wrapping_mul(bits | 1) % (1 + (distance >> (bits >> 40 & 15)));
                    self.insert(later.saturating_add(offset));
                }
            }
            (251, _) if bits % 4 == 0 => self.wheel = self.wheel.clone(),
            (251, _) => self.wheel.shrink_to_fit(),
            (252, _) => self.wheel.reserve((bits >> 51 >> (bits % 8)) as usize),
            (253..=254, _) => {
                let keep = |number: usize| number as u64 % 16 < bits % 16;
                self.wheel.retain(|_, _, number| keep(*number));
                self.model.retain(|&(_, number), _| keep(number));
            }
            (255, _) => {
                let mut seen: Vec<_> = self.wheel.iter().map(|(k, at, &n)| ((at, n), k)).collect();
                seen.sort_by_key(|&(order, _)| order);
                assert!(seen.into_iter().eq(self.model.clone()));
            }
        }
        assert_eq!(self.wheel.len(), self.model.len());
        // Only cloning, shrinking and reserving may allocate within the capacity.
        if !matches!(op, 251 | 252) && len.max(self.wheel.len()) <= self.wheel.capacity() {
            let mut sizes = self.wheel.footprint().into_iter().zip(footprint);
            assert!(sizes.all(|(after, before)| after <= before));
        }
        let (next, first) = (self.wheel.next_deadline(), self.model.keys().next());
        assert!(next.is_some() == first.is_some() && next <= first.map(|first| first.0));
    }

    fn insert(&mut self, deadline: u64) {
        let key = self.wheel.insert(deadline, self.issued.len());
        self.model.insert((deadline, self.issued.len()), key);
        self.issued.push((key, deadline));
    }

    fn cancel(&mut self, number: usize) {
        let (key, deadline) = self.issued[number];
        let expected = self.model.remove(&(deadline, number)).map(|_| number);
        assert_eq!(self.wheel.deadline(key), expected.map(|_| deadline));
        assert_eq!(self.wheel.get(key).copied(), expected);
        assert_eq!(self.wheel.get_mut(key).copied(), expected);
        assert_eq!(self.wheel.cancel(key), expected);
    }

    fn reset(&mut self, number: usize, deadline: u64) {
        let (key, old) = self.issued[number];
        let live = self.model.remove(&(old, number)).is_some();
        assert_eq!(self.wheel.reset(key, deadline), live);
        if live {
            self.model.insert((deadline, number), key);
            self.issued[number].1 = deadline;
        }
    }

    fn peek(&self) {
        let first = self
            .model
            .iter()
            .next()
            .map(|((at, number), &key)| (key, *at, number));
        assert_eq!(self.wheel.peek(), first);
    }

    fn pop(&mut self) -> bool {
        let due = self
            .model
            .first_entry()
            .filter(|first| first.key().0 <= self.now);
        let due = due
            .map(|due| due.remove_entry())
            .map(|((at, number), key)| (key, at, number));
        assert_eq!(self.wheel.pop_expired_entry(self.now), due);
        assert!(
            due.is_some()
                || self
                    .wheel
                    .next_deadline()
                    .is_none_or(|next| next > self.now)
        );
        due.is_some()
    }

    fn drain(&mut self, now: u64) {
        self.now = now;
        while self.pop() {}
    }
}

impl Wheel<usize> {
    /// Runs the operations on a wheel and on a sorted map, and panics if they ever disagree.
    #[doc(hidden)]
    pub fn check_against_model(start: u64, operations: impl IntoIterator<Item = (u8, u64)>) {
        let wheel = Self::new();
        let mut pair = Pair {
            wheel,
            model: BTreeMap::new(),
            issued: Vec::new(),
            now: start,
        };
        for (count, (op, bits)) in operations.into_iter().enumerate() {
            pair.step(op, bits);
            // Checking is linear, so a large wheel is checked less often.
            if count % (4 + pair.wheel.len() / 32) == 0 {
                pair.wheel.check_invariants();
            }
        }
        pair.wheel.check_invariants();
        pair.drain(u64::MAX);
        pair.wheel.shrink_to_fit();
        assert!(pair.wheel.is_empty() && pair.wheel.footprint() == [0; 6]);
    }
}

impl<T> Wheel<T> {
    /// The room that is allocated for cells, chunks, their tables of pages, slots and ready timers.
    pub(super) fn footprint(&self) -> [usize; 6] {
        let (cells, slots) = (&self.schedule.cells, &self.schedule.slots);
        [
            cells.allocated,
            slots.chunks.allocated,
            cells.pages.capacity(),
            slots.chunks.pages.capacity(),
            slots.slots.capacity(),
            self.schedule.ready.capacity(),
        ]
    }

    pub(super) fn check_invariants(&self) {
        let (schedule, cells) = (&self.schedule, &self.schedule.cells);
        let (slots, ready) = (&schedule.slots, &schedule.ready);
        assert!(ready.iter().rev().is_sorted_by_key(|entry| entry.order));
        assert!(ready.len() <= 2 * CROWD as usize && !slots.exhausted);
        let live = ready.iter().filter(|entry| entry.is_live(cells));
        let mut live: Vec<_> = live.map(|entry| entry.index).collect();
        live.dedup();
        assert!(live.iter().all(|&index| cells[index].reminder.is_none()));

        // Every timer in a list comes after the ready ones, and after the fresh ones of earlier lists.
        let mut floor: Order = ready.first().map_or((0, 0), |latest| latest.order);
        let mut reminders = live.len();
        for (id, slot) in slots.lists() {
            assert!(slots.bound <= slot.min && slot.list.len() > 0);
            assert!(slot.fresh > 0 || id == schedule.spared);
            assert!(slot.list.len() <= 8 * CROWD || slot.list.len() as usize <= self.capacity());
            let (mut len, mut fresh, mut last) = (0, 0, floor);
            for index in slot.list.iter(&slots.chunks) {
                let cell = &cells[index];
                assert_eq!(cell.reminder.slot(), id);
                if let Some(timer) = &cell.timer {
                    assert!(slot.min <= timer.deadline && floor < timer.order());
                }
                if cell.reminder.is_fresh() {
                    last = last.max(cells.timer(index).unwrap().order());
                    fresh += 1;
                }
                len += 1;
            }
            assert_eq!((len, fresh), (slot.list.len(), slot.fresh));
            (floor, reminders) = (last, reminders + len as usize);
        }
        let all = cells.indices().filter_map(|index| cells.get(index));
        let in_use = all.filter(|cell| cell.timer.is_some() || !cell.reminder.is_none());
        assert_eq!(reminders, in_use.count());
    }
}

#[test]
fn agrees_with_a_sorted_map() {
    for seed in 0..48 {
        let mut random = fastrand::Rng::with_seed(seed);
        let start = [0, 1_800_000_000_000_000_000, u64::MAX - (1 << 40)][seed as usize % 3];
        Wheel::check_against_model(start, (0..1500).map(|_| (random.u8(..), random.u64(..))));
    }
}
