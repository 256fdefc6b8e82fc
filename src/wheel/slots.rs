//! The levels and their slots, in which reminders are filed by deadline.
//!
//! A ring is 64 slots of one level. The slots of levels 0 to 3 are 1 ms, 64 ms, 4.096 s and
//! 262.144 s wide. Coarser rings take the deadlines beyond that, up to `u64::MAX`, and finer ones
//! divide a crowded millisecond, by deadline and then by rank.
//!
//! A slot holds either a list of reminders or, once it has cascaded, a ring of a lower level that
//! covers some or all of its range. So the rings form a tree, and a level has as many of them as
//! it needs: none while it has nothing to tell apart.
//!
//! Invariants:
//! - No ring is empty.
//! - A list's `min` and `max` lie in its slot's range, and no timer of the list is before `min`.
//! - The timer of a fresh reminder lies in the slot's range. That of a stale one may be later.

use super::{
    cell::{Order, Reminder, deadline_of},
    list::{CHUNK, Chunks, List},
    slab::{NONE, Slab},
};
use alloc::vec::Vec;
use core::{iter, mem};

/// The width of a slot of level 0, in nanoseconds.
pub(super) const TICK: u64 = 1_000_000;
/// Each level takes six bits of an address, so a ring has 64 slots.
const BITS: u32 = 6;
const RING: u32 = 1 << BITS;
/// The bit of an address at which level 0 starts.
const LEVEL_0: u32 = 83;
/// How many levels an address has, including the coarser and the finer ones.
const LEVELS: usize = 21;

/// An order, with the deadline split into ticks (45 bits) and nanoseconds (20) above the rank (63).
#[inline(always)]
fn address(order: Order) -> u128 {
    let deadline = deadline_of(order);
    let split = u128::from(deadline / TICK) << 20 | u128::from(deadline % TICK);
    split << 63 | u128::from(order as u64)
}

/// The bit at which the level starts that tells two addresses apart.
fn level_between(a: u128, b: u128) -> u32 {
    const LOWEST: u32 = LEVEL_0 % BITS;
    ((a ^ b) >> LOWEST | 1).ilog2() / BITS * BITS + LOWEST
}

#[derive(Clone, Copy)]
pub(super) struct Slot {
    /// The earliest and the latest deadline that have been filed in the list.
    pub(super) min: u64,
    pub(super) max: u64,
    pub(super) list: List,
    /// How many of the list's reminders are fresh.
    pub(super) fresh: u32,
    /// The ring that the slot has cascaded into, or `NONE`.
    ring: u32,
}

const VACANT: Slot = Slot {
    min: u64::MAX,
    max: 0,
    list: List::EMPTY,
    fresh: 0,
    ring: NONE,
};

#[derive(Clone)]
struct Ring {
    /// The first address that the ring covers.
    start: u128,
    /// The bit of an address at which the ring's level starts.
    shift: u32,
    /// The slot that holds the ring, or `NONE` for the root.
    parent: u32,
    /// One bit for each slot that has a list or a ring.
    occupied: u64,
}

const UNUSED: Ring = Ring {
    start: 0,
    shift: 0,
    parent: NONE,
    occupied: 0,
};

impl Ring {
    /// The position of the slot for an address, if the ring covers it.
    #[inline(always)]
    fn position(&self, address: u128) -> Option<u32> {
        let offset = address ^ self.start;
        // Most rings need only the upper half, which is much cheaper to shift.
        let position = match self.shift.checked_sub(64) {
            Some(shift) => (offset >> 64) as u64 >> shift,
            None => u64::try_from(offset >> self.shift).ok()?,
        };
        (position < RING.into()).then_some(position as u32)
    }
}

/// A slot's number is its ring's index times 64, plus its position.
#[derive(Clone)]
pub(super) struct Slots {
    slots: Vec<Slot>,
    rings: Vec<Ring>,
    /// The first free ring. Each names the next as its `parent`.
    free: u32,
    root: u32,
    pub(super) chunks: Chunks,
}

impl Slots {
    pub(super) const fn new() -> Self {
        Self {
            slots: Vec::new(),
            rings: Vec::new(),
            free: NONE,
            root: NONE,
            chunks: Slab::new(),
        }
    }

    /// The slot with any number. One whose ring has been freed is vacant or absent.
    #[inline(always)]
    pub(super) fn get(&self, id: u32) -> Option<&Slot> {
        self.slots.get(id as usize)
    }

    #[inline(always)]
    pub(super) fn get_mut(&mut self, id: u32) -> Option<&mut Slot> {
        self.slots.get_mut(id as usize)
    }

    /// Files a fresh reminder, and returns it with the length of its list. Returns `None` if that
    /// needs memory and `grow` is false.
    #[inline(always)]
    pub(super) fn push(&mut self, index: u32, order: Order, grow: bool) -> Option<(Reminder, u32)> {
        let (address, mut number) = (address(order), self.root);
        loop {
            let ring = self.rings.get_mut(number as usize);
            let Some((position, ring)) = ring.and_then(|r| Some((r.position(address)?, r))) else {
                number = self.add_ring_above(number, address, grow)?;
                continue;
            };
            let id = number * RING + position;
            let slot = &mut self.slots[id as usize];
            if slot.ring != NONE {
                number = slot.ring;
                continue;
            }
            if slot.list.is_full() {
                if !grow && !self.chunks.has_room() {
                    return None;
                }
                ring.occupied |= 1 << position;
            }
            slot.min = slot.min.min(deadline_of(order));
            slot.max = slot.max.max(deadline_of(order));
            slot.fresh += 1;
            let place = slot.list.push(index, &mut self.chunks);
            return Some((Reminder::fresh(id, place), slot.list.len));
        }
    }

    /// Adds the lowest ring that covers both an address and the ring `below`, in that one's place.
    /// The first ring of all covers every address.
    #[cold]
    fn add_ring_above(&mut self, below: u32, address: u128, grow: bool) -> Option<u32> {
        let Some(&Ring { start, parent, .. }) = self.rings.get(below as usize) else {
            return self.add_ring(NONE, 0, u128::MAX, grow);
        };
        let number = self.add_ring(parent, start, address, grow)?;
        let position = self.rings[number as usize].position(start);
        self.attach(below, number * RING + position.expect("the ring covers it"));
        Some(number)
    }

    /// Puts in a slot the lowest ring that covers two addresses.
    fn add_ring(&mut self, parent: u32, a: u128, b: u128, grow: bool) -> Option<u32> {
        if self.free == NONE {
            let room = self.slots.capacity() / RING as usize;
            if !grow && self.rings.len() >= room.min(self.rings.capacity()) {
                return None;
            }
            self.free = self.rings.len() as u32;
            assert!(self.free < Reminder::NONE.slot() / RING, "too many rings");
            self.rings.push(UNUSED);
            self.slots.extend([VACANT; RING as usize]);
        }
        let number = self.free;
        let ring = &mut self.rings[number as usize];
        self.free = ring.parent;
        ring.shift = level_between(a, b);
        ring.start = a >> ring.shift >> BITS << BITS << ring.shift;
        self.attach(number, parent);
        Some(number)
    }

    fn attach(&mut self, ring: u32, parent: u32) {
        self.rings[ring as usize].parent = parent;
        if parent == NONE {
            self.root = ring;
        } else {
            self.slots[parent as usize].ring = ring;
            self.rings[(parent / RING) as usize].occupied |= 1 << (parent % RING);
        }
    }

    /// Empties a slot and returns its list.
    #[inline]
    pub(super) fn take(&mut self, id: u32) -> List {
        let ring = &mut self.rings[(id / RING) as usize];
        ring.occupied &= !(1 << (id % RING));
        let slot = mem::replace(&mut self.slots[id as usize], VACANT);
        if ring.occupied & ring.occupied.wrapping_sub(1) == 0 {
            self.prune(id / RING);
        }
        slot.list
    }

    /// Swaps a slot's list, which it returns, for a ring that tells two of its timers apart. The
    /// caller files those next. Returns `None` if that needs memory and `grow` is false.
    pub(super) fn split(&mut self, id: u32, a: Order, b: Order, grow: bool) -> Option<List> {
        let ring = self.add_ring(id, address(a), address(b), grow)?;
        let slot = mem::replace(&mut self.slots[id as usize], Slot { ring, ..VACANT });
        self.prune(id / RING);
        Some(slot.list)
    }

    /// Frees a ring if it holds nothing, or nothing but one other ring.
    fn prune(&mut self, number: u32) {
        let ring = &mut self.rings[number as usize];
        let parent = ring.parent;
        if ring.occupied == 0 {
            ring.parent = mem::replace(&mut self.free, number);
            match parent {
                NONE => self.root = NONE,
                _ => _ = self.take(parent),
            }
        } else if ring.occupied.is_power_of_two() {
            let only = &mut self.slots[(number * RING + ring.occupied.ilog2()) as usize];
            let child = mem::replace(&mut only.ring, NONE);
            if child != NONE {
                ring.occupied = 0;
                ring.parent = mem::replace(&mut self.free, number);
                self.attach(child, parent);
            }
        }
    }

    /// Removes a stale reminder, and returns the index that takes its place.
    #[inline]
    pub(super) fn remove(&mut self, reminder: Reminder) -> u32 {
        let id = reminder.slot();
        let list = &mut self.slots[id as usize].list;
        let moved = list.swap_remove(reminder.place, &mut self.chunks);
        if list.len == 0 {
            self.take(id);
        }
        moved
    }

    /// The slots that have lists, earliest first, with their numbers.
    #[inline]
    pub(super) fn lists(&self) -> impl Iterator<Item = (u32, &Slot)> {
        // The ring that is being searched, and the positions in it that are still to come.
        let (mut number, mut ahead) = (self.root, u64::MAX);
        iter::from_fn(move || {
            loop {
                let ring = self.rings.get(number as usize)?;
                let position = (ring.occupied & ahead).trailing_zeros();
                let id = number * RING + position;
                (number, ahead) = match self.get(id).filter(|_| position < RING) {
                    None => (ring.parent / RING, !1 << (ring.parent % RING)),
                    Some(slot) if slot.ring != NONE => (slot.ring, u64::MAX),
                    Some(slot) => {
                        ahead = !1 << position;
                        return Some((id, slot));
                    }
                };
            }
        })
    }

    /// Reserves enough to cascade down to the first of so many timers, however they lie, and
    /// `spare` more rings.
    pub(super) fn reserve(&mut self, timers: usize, spare: usize) {
        // Each ring on the way down sets at least one timer apart from the first.
        let rings = (2 * timers).min(1 + LEVELS + spare);
        let slots = rings * RING as usize;
        self.slots.reserve(slots.saturating_sub(self.slots.len()));
        self.rings.reserve(rings.saturating_sub(self.rings.len()));
        let lists = timers.min(slots);
        self.chunks.reserve(timers.div_ceil(CHUNK - 1) + lists);
    }

    /// Gives back the memory that is neither used nor reserved.
    pub(super) fn trim(&mut self, reserved: bool) {
        let last = self.rings.iter().rposition(|ring| ring.occupied != 0);
        self.rings.truncate(last.map_or(0, |last| last + 1));
        self.slots.truncate(self.rings.len() * RING as usize);
        if !reserved {
            self.slots.shrink_to_fit();
            self.rings.shrink_to_fit();
        }
        self.free = NONE;
        for (number, ring) in self.rings.iter_mut().enumerate().rev() {
            if ring.occupied == 0 {
                ring.parent = mem::replace(&mut self.free, number as u32);
            }
        }
        self.chunks.trim(|_, _| ());
    }

    /// Removes every reminder and ring, and keeps the reserved memory.
    pub(super) fn clear(&mut self) {
        (self.root, self.free) = (NONE, NONE);
        self.slots.clear();
        self.rings.clear();
        self.chunks.clear();
    }
}
