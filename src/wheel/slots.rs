//! The levels and their slots, in which entries are filed by deadline.
//!
//! A tick is 1 ms. A slot of level `l` covers `64^l` ticks, and a level's lap is 64 slots. Each
//! level keeps two laps in a ring, so the next slot of the level above has somewhere to go before
//! it is due. Levels 0 to 3 are the wheel proper. Four more rings of the same shape are the home
//! of deadlines beyond its span, up to `u64::MAX`; an empty or distant ring costs nothing.
//!
//! Invariants:
//! - On each level, every occupied slot is 0 to 127 slots ahead of the one that holds the cursor.
//! - A slot's `min` is at most the deadline of each of its entries, and lies in the slot's range.
//!   Overdue entries are the exception: they go to the cursor's slot on level 0.
//! - The cursor never passes a slot's `min`, except for those.
//! - An entry's deadline may lie beyond its slot, after a reset. It moves when the slot is opened.

use super::list::{Chunk, GRACE, List, Pool};
use alloc::vec::Vec;

pub(super) const TICK: u64 = 1_000_000;
pub(super) const LEVELS: usize = 8;
/// Slots in a level's ring.
pub(super) const RING: usize = 128;
/// A slot with this many entries is cascaded ahead of need. Moving them takes some 10 µs.
pub(super) const CROWD: u32 = 1024;
/// With more chunks than this, some 60,000 timers, a cancel misses the cache. Removals are then put
/// off and done together, which leaves a cancel short enough for the processor to overlap its miss
/// with the next one's. Tests reach that state sooner.
const CACHED_CHUNKS: usize = if cfg!(any(test, fuzzing)) { 64 } else { 2048 };

/// Where a distance goes, by the highest bit of 65 times it: `level * RING + shift`, two numbers
/// in one. So a level takes distances up to `128 * 64 / 65` of its slots, a little over 126, which
/// cannot straddle more than the ring.
const LEVEL_BY_BIT: [u16; 64] = {
    let (mut levels, mut bit) = ([0; 64], 7);
    while bit < 64 {
        levels[bit] = (bit as u16 - 7) / 6 * (RING as u16 + 6);
        bit += 1;
    }
    levels
};

#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub(super) min: u64,
    pub(super) list: List,
}

const VACANT: Slot = Slot {
    min: u64::MAX,
    list: List::EMPTY,
};

/// One bit for each slot.
#[derive(Default)]
pub(super) struct Bitmap([u64; LEVELS * 2]);

impl Bitmap {
    #[inline]
    fn set(&mut self, id: usize) {
        self.0[id / 64 % (LEVELS * 2)] |= 1 << (id % 64);
    }

    #[inline]
    pub(super) fn clear(&mut self, id: usize) {
        self.0[id / 64 % (LEVELS * 2)] &= !(1 << (id % 64));
    }

    /// Whether no slot is marked on the levels below this slot's.
    #[inline]
    pub(super) fn is_clear_below(&self, id: usize) -> bool {
        self.0[..id / RING * 2].iter().all(|&bits| bits == 0)
    }

    /// The level's marked slots, from the cursor onward.
    #[inline]
    pub(super) fn ahead(&self, level: usize, cursor: u64) -> impl Iterator<Item = usize> + use<> {
        let start = (cursor >> (6 * level)) as usize % RING;
        let ring = u128::from(self.0[2 * level]) | u128::from(self.0[2 * level + 1]) << 64;
        let mut ring = ring.rotate_right(start as u32);
        core::iter::from_fn(move || {
            let offset = (ring != 0).then(|| ring.trailing_zeros() as usize)?;
            ring &= ring - 1;
            Some(level * RING + (start + offset) % RING)
        })
    }
}

pub(super) struct Slots {
    /// Indexed by `level * RING + position`, and only as long as the levels in use need.
    pub(super) slots: Vec<Slot>,
    pub(super) chunks: Pool,
    doomed: [u32; GRACE],
    doomed_len: usize,
    pub(super) occupied: Bitmap,
    /// Slots above level 0 that have reached `CROWD`.
    pub(super) crowded: Bitmap,
    /// The tick that deadlines are filed relative to.
    pub(super) cursor: u64,
    /// At most every slot's `min`.
    pub(super) bound: u64,
    /// At most the time at which a crowded slot next needs a turn.
    pub(super) chore: u64,
}

impl Slots {
    pub(super) const fn new(now: u64) -> Self {
        Self {
            slots: Vec::new(),
            chunks: Pool::new(),
            doomed: [0; GRACE],
            doomed_len: 0,
            occupied: Bitmap([0; LEVELS * 2]),
            crowded: Bitmap([0; LEVELS * 2]),
            cursor: now / TICK,
            bound: u64::MAX,
            chore: u64::MAX,
        }
    }

    /// The lowest level's slot that reaches this deadline.
    #[inline(always)]
    fn locate(&self, deadline: u64) -> usize {
        let tick = (deadline / TICK).max(self.cursor);
        let level = usize::from(LEVEL_BY_BIT[(((tick - self.cursor) * 65) | 1).ilog2() as usize]);
        level / RING * RING + (tick >> (level % 64)) as usize % RING
    }

    /// Files an entry and returns its place. The caller makes `bound` cover its deadline.
    #[inline(always)]
    pub(super) fn push(&mut self, index: u32, deadline: u64) -> u32 {
        let id = self.locate(deadline);
        if let Some(slot) = self.slots.get_mut(id) {
            if let Some(place) = slot.list.push(index, &mut self.chunks) {
                slot.min = slot.min.min(deadline);
                return place;
            }
        }
        self.push_in_new_chunk(id, index, deadline)
    }

    #[inline(never)]
    fn push_in_new_chunk(&mut self, id: usize, index: u32, deadline: u64) -> u32 {
        if id >= self.slots.len() {
            self.add_levels(id / RING + 1);
        }
        let slot = &mut self.slots[id];
        slot.min = slot.min.min(deadline);
        let place = slot.list.push_in_new_chunk(index, id, &mut self.chunks);
        self.occupied.set(id);
        if slot.list.len() >= CROWD && id >= RING {
            self.note_crowd(id);
        }
        place
    }

    #[cold]
    fn add_levels(&mut self, levels: usize) {
        self.slots.reserve_exact(levels * RING - self.slots.len());
        self.slots.resize(levels * RING, VACANT);
    }

    #[inline(never)]
    fn note_crowd(&mut self, id: usize) {
        self.crowded.set(id);
        self.chore = self.chore.min(self.cascade_from(id) * TICK);
    }

    /// Unfiles the entry at `place`, and tells `moved` of any others that get new places.
    #[inline(always)]
    pub(super) fn remove(&mut self, place: u32, moved: impl FnMut(u32, u32)) {
        if self.chunks.len() > CACHED_CHUNKS {
            self.doomed[self.doomed_len % GRACE] = place;
            self.doomed_len += 1;
            if self.doomed_len == GRACE {
                self.remove_doomed(moved);
            }
            return;
        }
        let id = self.chunks.owner(place);
        if self.slots[id].list.remove(place, &mut self.chunks) {
            self.close_holes(id, moved);
        }
    }

    /// Carries out the removals that were put off. This comes before anything that moves entries
    /// or frees a chunk, so `remove` never takes the direct way while there are any.
    #[inline(never)]
    pub(super) fn remove_doomed(&mut self, mut moved: impl FnMut(u32, u32)) {
        let (mut untidy, mut count) = ([0; GRACE], 0);
        for &place in &self.doomed[..core::mem::take(&mut self.doomed_len)] {
            let id = self.chunks.owner(place);
            untidy[count] = id;
            count += usize::from(self.slots[id].list.remove(place, &mut self.chunks));
        }
        untidy[..count]
            .iter()
            .for_each(|&id| self.close_holes(id, &mut moved));
    }

    /// Places that still hold the index of an entry that has left.
    pub(super) fn doomed(&self) -> &[u32] {
        &self.doomed[..self.doomed_len]
    }

    /// The places and indices of a slot's entries.
    pub(super) fn contents(&self, id: usize) -> impl Iterator<Item = (u32, u32)> {
        self.slots[id]
            .list
            .contents(&self.chunks)
            .filter(|(place, _)| !self.doomed().contains(place))
    }

    /// Readies a slot for `pop_some`.
    #[inline(never)]
    pub(super) fn close_holes(&mut self, id: usize, moved: impl FnMut(u32, u32)) {
        self.slots[id].list.close_holes(&mut self.chunks, moved);
        self.vacate_if_empty(id);
    }

    /// Unfiles some of an occupied slot's entries, and returns their indices.
    #[inline]
    pub(super) fn pop_some<'a>(&mut self, id: usize, buffer: &'a mut Chunk) -> &'a [u32] {
        let indices = self.slots[id].list.pop_some(buffer, &mut self.chunks);
        self.vacate_if_empty(id);
        indices
    }

    #[inline(always)]
    fn vacate_if_empty(&mut self, id: usize) {
        if self.len(id) == 0 {
            self.slots[id].min = u64::MAX;
            self.occupied.clear(id);
        }
    }

    /// The number of entries in a slot.
    #[inline(always)]
    pub(super) fn len(&self, id: usize) -> u32 {
        self.slots[id].list.len()
    }

    #[inline]
    pub(super) fn levels(&self) -> core::ops::Range<usize> {
        0..(self.slots.len() / RING).min(LEVELS)
    }

    /// The least `min` and its slot.
    #[inline]
    pub(super) fn earliest(&self) -> Option<(u64, usize)> {
        self.levels()
            .filter_map(|level| self.occupied.ahead(level, self.cursor).next())
            .map(|id| (self.slots[id].min, id))
            .min_by_key(|&(min, _)| min)
    }

    /// Raises `bound` as far as it goes, and returns its slot.
    #[inline]
    pub(super) fn tighten(&mut self) -> Option<usize> {
        let earliest = self.earliest();
        self.bound = earliest.map_or(u64::MAX, |(min, _)| min);
        earliest.map(|(_, id)| id)
    }

    /// The first tick of an occupied slot, and how many it covers.
    #[inline]
    pub(super) fn range(&self, id: usize) -> (u64, u64) {
        let shift = 6 * (id / RING);
        let tick = (self.slots[id].min / TICK).max(self.cursor);
        (tick >> shift << shift, 1 << shift)
    }

    /// The tick from which a crowded slot should be cascading: early enough to finish in half the
    /// time at `CROWD` entries a tick, but no earlier than the level below has room for it.
    ///
    /// Most timeouts are cancelled, so starting sooner would be wasted work.
    pub(super) fn cascade_from(&self, id: usize) -> u64 {
        let (start, width) = self.range(id);
        let lead = 2 * u64::from((self.len(id) / CROWD).next_power_of_two());
        start.saturating_sub(lead.min(width / 64 * 62))
    }

    /// From now on, nothing allocates while at most `entries` are filed.
    pub(super) fn reserve(&mut self, entries: usize) {
        self.add_levels(LEVELS);
        self.chunks.reserve_for(entries, LEVELS * RING);
    }

    pub(super) fn shrink_to_fit(&mut self) {
        let used = self
            .slots
            .iter()
            .rposition(|slot| slot.list.len() > 0)
            .map_or(0, |id| id / RING + 1);
        self.slots.truncate(used * RING);
        self.slots.shrink_to_fit();
        self.chunks.shrink_to_fit();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wheel::{list::CHUNK, tests::filed};

    #[test]
    fn a_deadline_goes_to_the_lowest_level_that_reaches_it() {
        let slots = Slots::new(12_345 * TICK);
        for level in 0..LEVELS - 1 {
            let reach = ((128 << 6 << (6 * level)) - 1) / 65;
            let level_of = |ticks: u64| slots.locate((slots.cursor + ticks) * TICK) / RING;
            assert_eq!((level_of(reach), level_of(reach + 1)), (level, level + 1));
        }
    }

    #[test]
    fn only_the_levels_in_use_take_memory() {
        let (mut wheel, _) = filed([]);
        let levels = |slots: &Slots| (slots.levels().end, slots.slots.capacity() / RING);
        let keys = [(1, 1), (1 << 10, 2), (1 << 22, 4)].map(|(tick, expected)| {
            let key = wheel.insert(tick * TICK, ());
            wheel.settle();
            assert_eq!(levels(&wheel.slots), (expected, expected));
            key
        });
        wheel.cancel(keys[2]);
        wheel.shrink_to_fit();
        assert_eq!(levels(&wheel.slots), (2, 2));
    }

    #[test]
    fn the_levels_below_a_slot_are_those_before_its_own() {
        for marked in (0..LEVELS * RING).step_by(63) {
            let mut bitmap = Bitmap::default();
            bitmap.set(marked);
            for id in (0..LEVELS * RING).step_by(63) {
                assert_eq!(bitmap.is_clear_below(id), marked / RING >= id / RING);
            }
        }
    }

    #[test]
    fn only_a_full_slot_above_level_0_is_a_crowd() {
        for (tick, len, chore) in [(99, 2, u64::MAX), (640, 1, u64::MAX), (640, 2, 638 * TICK)] {
            let (wheel, _) = filed((1..len * CROWD).map(|_| tick * TICK));
            assert_eq!(wheel.slots.chore, chore, "{len} at {tick}");
        }
    }

    #[test]
    fn only_a_large_wheel_puts_off_removals_and_does_them_in_batches() {
        let cached = CACHED_CHUNKS * (CHUNK as usize - 1);
        for (len, batch) in [(cached, 1), (cached + 1, GRACE), (2 * cached, GRACE)] {
            let (mut wheel, keys) = filed((0..len).map(|_| TICK));
            for (count, &key) in (1..=GRACE).zip(&keys) {
                wheel.cancel(key);
                assert_eq!(wheel.slots.doomed().len(), count % batch);
                assert_eq!(wheel.slots.len(1) as usize, len - count + count % batch);
                assert_eq!(wheel.slots.contents(1).count(), len - count);
            }
        }
    }
}
