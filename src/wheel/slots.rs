//! The levels and their slots: unsorted lists of entry indices, filed by deadline.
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

use super::slab::{NONE, Slab};
use alloc::vec::Vec;

pub(super) const TICK: u64 = 1_000_000;
pub(super) const LEVELS: usize = 8;
/// Slots in a level's ring.
pub(super) const RING: usize = 128;
/// A slot with this many entries is cascaded ahead of need. Moving them takes some 10 µs.
pub(super) const CROWD: u32 = 1024;
const CHUNK: u32 = 32;

/// A piece of a slot's list. Cell 0 names the slot and the others hold entry indices. The chunk's
/// link is the place before its first.
pub(super) type Chunk = [u32; CHUNK as usize];

#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub(super) min: u64,
    pub(super) len: u32,
    /// The place of the last entry. `NONE` looks like the end of a full chunk.
    tail: u32,
}

const VACANT: Slot = Slot {
    min: u64::MAX,
    len: 0,
    tail: NONE,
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
    pub(super) chunks: Slab<Chunk, 32>,
    pub(super) occupied: Bitmap,
    /// Slots above level 0 that have reached `CROWD`.
    pub(super) crowded: Bitmap,
    /// The tick that deadlines are filed relative to.
    pub(super) cursor: u64,
    /// At most every slot's `min`.
    pub(super) bound: u64,
    /// The slot that gave `bound`. It may have emptied since.
    first: usize,
    /// At most the time at which a crowded slot next needs a turn.
    pub(super) chore: u64,
}

impl Slots {
    pub(super) const fn new(now: u64) -> Self {
        Self {
            slots: Vec::new(),
            chunks: Slab::new(),
            occupied: Bitmap([0; LEVELS * 2]),
            crowded: Bitmap([0; LEVELS * 2]),
            cursor: now / TICK,
            bound: u64::MAX,
            first: 0,
            chore: u64::MAX,
        }
    }

    /// The lowest level's slot that reaches this deadline.
    #[inline(always)]
    fn locate(&self, deadline: u64) -> usize {
        let tick = (deadline / TICK).max(self.cursor);
        let mut shift = ((tick - self.cursor) >> 1 | 1).ilog2() / 6 * 6;
        // The distance is under 128 slots, yet can straddle 129.
        if (tick >> shift) - (self.cursor >> shift) == RING as u64 {
            shift += 6;
        }
        shift as usize / 6 * RING + (tick >> shift) as usize % RING
    }

    /// Files an entry and returns its place.
    #[inline(always)]
    pub(super) fn push(&mut self, index: u32, deadline: u64) -> u32 {
        let id = self.locate(deadline);
        if id >= self.slots.len() {
            self.add_levels(id / RING + 1);
        }
        if deadline < self.bound {
            (self.bound, self.first) = (deadline, id);
        }
        let slot = &mut self.slots[id];
        slot.min = slot.min.min(deadline);
        slot.len += 1;
        if slot.tail % CHUNK != CHUNK - 1 {
            slot.tail += 1;
            self.chunks.cell_mut(slot.tail / CHUNK).0[(slot.tail % CHUNK) as usize] = index;
            return slot.tail;
        }
        let number = self.chunks.claim();
        let (chunk, previous) = self.chunks.cell_mut(number);
        (chunk[0], chunk[1], *previous) = (id as u32, index, slot.tail);
        let place = number * CHUNK + 1;
        slot.tail = place;
        self.occupied.set(id);
        if slot.len >= CROWD && id >= RING {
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

    /// Unfiles the entry at `place`, and returns the index that took that place. This is the
    /// entry's own if it was the slot's last.
    #[inline(always)]
    pub(super) fn swap_remove(&mut self, place: u32) -> u32 {
        let id = self.chunks.cell(place / CHUNK).0[0] as usize;
        let tail = self.slots[id].tail;
        let last = self.chunks.cell(tail / CHUNK).0[(tail % CHUNK) as usize];
        self.chunks.cell_mut(place / CHUNK).0[(place % CHUNK) as usize] = last;
        if tail % CHUNK == 1 {
            self.drop_chunk(id);
        } else {
            let slot = &mut self.slots[id];
            slot.tail -= 1;
            slot.len -= 1;
        }
        last
    }

    /// Unfiles some of an occupied slot's entries, and returns their indices.
    #[inline]
    pub(super) fn pop_some<'a>(&mut self, id: usize, buffer: &'a mut Chunk) -> &'a [u32] {
        let tail = self.slots[id].tail;
        *buffer = *self.chunks.cell(tail / CHUNK).0;
        self.drop_chunk(id);
        &buffer[1..(tail % CHUNK) as usize + 1]
    }

    #[inline(always)]
    fn drop_chunk(&mut self, id: usize) {
        let slot = &mut self.slots[id];
        let number = slot.tail / CHUNK;
        slot.len -= slot.tail % CHUNK;
        slot.tail = self.chunks.cell(number).1;
        self.chunks.release(number);
        if slot.len == 0 {
            slot.min = u64::MAX;
            self.occupied.clear(id);
        }
    }

    /// The places and indices of a slot's entries.
    pub(super) fn contents(&self, id: usize) -> impl Iterator<Item = (u32, u32)> {
        let mut place = self.slots[id].tail;
        (0..self.slots[id].len).map(move |_| {
            let (chunk, previous) = self.chunks.cell(place / CHUNK);
            let item = (place, chunk[(place % CHUNK) as usize]);
            place = if place % CHUNK == 1 {
                previous
            } else {
                place - 1
            };
            item
        })
    }

    #[inline]
    pub(super) fn levels(&self) -> core::ops::Range<usize> {
        0..(self.slots.len() / RING).min(LEVELS)
    }

    /// The least `min` and its slot.
    #[inline]
    pub(super) fn earliest(&self) -> Option<(u64, usize)> {
        match self.slots.get(self.first) {
            Some(slot) if slot.min == self.bound && slot.len > 0 => Some((slot.min, self.first)),
            _ => self.search(),
        }
    }

    fn search(&self) -> Option<(u64, usize)> {
        self.levels()
            .filter_map(|level| self.occupied.ahead(level, self.cursor).next())
            .map(|id| (self.slots[id].min, id))
            .min_by_key(|&(min, _)| min)
    }

    /// Raises `bound` as far as it goes, and returns its slot.
    #[inline]
    pub(super) fn tighten(&mut self) -> Option<usize> {
        let earliest = self.earliest();
        (self.bound, self.first) = earliest.unwrap_or((u64::MAX, 0));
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
        let lead = 2 * u64::from((self.slots[id].len / CROWD).next_power_of_two());
        start.saturating_sub(lead.min(width))
    }

    /// From now on, nothing allocates while at most `entries` are filed.
    pub(super) fn reserve(&mut self, entries: usize) {
        self.add_levels(LEVELS);
        let partial = entries.min(LEVELS * RING);
        self.chunks
            .reserve(partial + (entries - partial) / (CHUNK as usize - 1) + 1);
    }

    pub(super) fn shrink_to_fit(&mut self) {
        let used = self
            .slots
            .iter()
            .rposition(|slot| slot.len > 0)
            .map_or(0, |id| id / RING + 1);
        self.slots.truncate(used * RING);
        self.slots.shrink_to_fit();
        self.chunks.shrink_to_fit();
    }
}
