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
//! These invariants hold:
//! - No ring is empty.
//! - A list's `min` and `max` lie in its slot's range, and no timer of the list is before `min`.
//! - The timer of a fresh reminder lies in the slot's range. That of a stale one may be later.

use super::cell::{Cells, Order, Reminder};
use super::list::{CHUNK, Chunks, List};
use super::slab::{NONE, Slab};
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

/// An address is an order as one number: 45 bits of ticks, 20 of nanoseconds and 63 of rank.
fn address((deadline, rank): Order) -> u128 {
    u128::from(deadline / TICK) << LEVEL_0 | u128::from(deadline % TICK) << 63 | u128::from(rank)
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

#[derive(Clone, Default)]
struct Ring {
    /// The first address that the ring covers, shifted right by `shift`.
    base: u128,
    /// The bit of an address at which the ring's level starts.
    shift: u32,
    /// The slot that holds the ring, or `NONE` for the root.
    parent: u32,
    /// Each slot that has a list or a ring has a bit.
    occupied: u64,
}

impl Ring {
    /// The position of the slot for an order, if the ring covers it.
    #[inline(always)]
    fn position(&self, order: Order) -> Option<u32> {
        // From level 0 up, only the ticks matter, and they are much cheaper than the whole address.
        let position = match self.shift.checked_sub(LEVEL_0) {
            Some(shift) => (order.0 / TICK) >> shift ^ self.base as u64,
            None => self.position_within_tick(order),
        };
        (position < RING.into()).then_some(position as u32)
    }

    #[cold]
    #[inline(never)]
    fn position_within_tick(&self, order: Order) -> u64 {
        (address(order) >> self.shift ^ self.base).min(RING.into()) as u64
    }
}

/// A slot's number is its ring's index times 64, plus its position.
#[derive(Clone)]
pub(super) struct Slots {
    pub(super) slots: Vec<Slot>,
    rings: Vec<Ring>,
    /// The first free ring. Each names the next as its `parent`.
    free: u32,
    root: u32,
    pub(super) chunks: Chunks,
    /// No list's `min` is before this.
    pub(super) bound: u64,
    /// The length and the number of the longest list that has lately needed another chunk.
    pub(super) grown: Option<(u32, u32)>,
    /// Nothing may be allocated while the wheel has at most so many timers.
    pub(super) capacity: usize,
    /// Whether the reserved memory has run out, so that every timer must be filed afresh.
    pub(super) exhausted: bool,
}

impl Slots {
    pub(super) const fn new() -> Self {
        Self {
            slots: Vec::new(),
            rings: Vec::new(),
            free: NONE,
            root: NONE,
            chunks: Slab::new(),
            bound: u64::MAX,
            grown: None,
            capacity: 0,
            exhausted: false,
        }
    }

    /// The slot with any number, if it has a list.
    pub(super) fn get(&self, id: u32) -> Option<&Slot> {
        (self.slots.get(id as usize)).filter(|slot| slot.list.len() > 0)
    }

    /// Whether a reminder comes up no later than `time`.
    #[inline(always)]
    pub(super) fn comes_by(&self, reminder: Reminder, time: u64) -> bool {
        (self.slots.get(reminder.slot() as usize)).is_some_and(|slot| slot.min <= time)
    }

    /// Stops counting a reminder as fresh, and returns whether it was its slot's last fresh one.
    #[inline(always)]
    pub(super) fn note_stale(&mut self, reminder: Reminder) -> bool {
        // Whether the reminder was fresh is hard to predict, so there is no branch on it.
        let was_fresh = u32::from(reminder.is_fresh());
        (self.slots.get_mut(reminder.slot() as usize)).is_some_and(|slot| {
            slot.fresh -= was_fresh;
            slot.fresh < was_fresh
        })
    }

    /// Files a fresh reminder, unless that exhausts the reserve. `len` gives the wheel's length.
    #[inline(always)]
    pub(super) fn push(
        &mut self,
        index: u32,
        order: Order,
        len: impl Fn() -> usize,
    ) -> Option<Reminder> {
        let mut number = self.root;
        loop {
            let ring = self.rings.get(number as usize);
            let Some(position) = ring.and_then(|ring| ring.position(order)) else {
                number = self.add_ring_above(number, order, len())?;
                continue;
            };
            let id = number * RING + position;
            let mut slot = &mut self.slots[id as usize];
            // A slot that has cascaded has an empty list, which counts as full.
            if slot.list.is_full() {
                number = slot.ring;
                if number != NONE {
                    continue;
                }
                self.add_chunk(id, len())?;
                slot = &mut self.slots[id as usize];
            }
            (slot.min, slot.max) = (slot.min.min(order.0), slot.max.max(order.0));
            slot.fresh += 1;
            self.bound = self.bound.min(order.0);
            let place = slot.list.push(index, &mut self.chunks);
            let bits = id | Reminder::FRESH;
            return Some(Reminder { bits, place });
        }
    }

    /// Returns `None` if there is no room and the wheel may not allocate.
    fn check_room(&mut self, has_room: bool, timers: usize) -> Option<()> {
        self.exhausted |= !has_room && timers <= self.capacity;
        (!self.exhausted).then_some(())
    }

    #[cold]
    fn add_chunk(&mut self, id: u32, timers: usize) -> Option<()> {
        self.check_room(self.chunks.has_room(), timers)?;
        self.rings[(id / RING) as usize].occupied |= 1 << (id % RING);
        let list = &mut self.slots[id as usize].list;
        self.grown = self.grown.max(Some((list.len(), id)));
        list.add_chunk(&mut self.chunks);
        Some(())
    }

    /// Adds the lowest ring that covers both an order and the ring `below`, in that ring's place.
    /// The first ring of all covers every order.
    #[cold]
    fn add_ring_above(&mut self, below: u32, order: Order, timers: usize) -> Option<u32> {
        let Some(ring) = self.rings.get(below as usize) else {
            return self.add_ring(NONE, [0, u128::MAX], timers);
        };
        let start = ring.base << ring.shift;
        let number = self.add_ring(ring.parent, [start, address(order)], timers)?;
        let position = (start >> self.rings[number as usize].shift) as u32 % RING;
        self.attach(below, number * RING + position);
        Some(number)
    }

    /// Puts in a slot the lowest ring that covers two addresses.
    fn add_ring(&mut self, parent: u32, [a, b]: [u128; 2], timers: usize) -> Option<u32> {
        if self.free == NONE {
            let room = (self.slots.capacity() / RING as usize).min(self.rings.capacity());
            self.check_room(self.rings.len() < room, timers)?;
            assert!(self.rings.len() < (Reminder::NONE.slot() / RING) as usize);
            self.rings.push(Ring::default());
            self.slots.extend([VACANT; RING as usize]);
            self.free_ring(self.rings.len() as u32 - 1);
        }
        let number = self.free;
        let ring = &mut self.rings[number as usize];
        self.free = ring.parent;
        ring.shift = level_between(a, b);
        ring.base = a >> ring.shift >> BITS << BITS;
        self.attach(number, parent);
        Some(number)
    }

    fn free_ring(&mut self, number: u32) {
        let ring = &mut self.rings[number as usize];
        (ring.occupied, ring.parent) = (0, mem::replace(&mut self.free, number));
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
        let list = mem::replace(&mut self.slots[id as usize], VACANT).list;
        self.rings[(id / RING) as usize].occupied &= !(1 << (id % RING));
        self.prune(id / RING);
        list
    }

    /// Swaps a slot's list for a ring that tells two orders apart, and returns the list for the
    /// caller to file again. The list is empty if the reserve is exhausted.
    pub(super) fn split(&mut self, id: u32, orders: [Order; 2], timers: usize) -> List {
        let Some(ring) = self.add_ring(id, orders.map(address), timers) else {
            return List::EMPTY;
        };
        let slot = mem::replace(&mut self.slots[id as usize], Slot { ring, ..VACANT });
        self.prune(id / RING);
        slot.list
    }

    /// Frees a ring if it holds nothing, or nothing but one other ring.
    fn prune(&mut self, number: u32) {
        let ring = &self.rings[number as usize];
        let parent = ring.parent;
        if ring.occupied == 0 {
            self.free_ring(number);
            match parent {
                NONE => self.root = NONE,
                _ => _ = self.take(parent),
            }
        } else if ring.occupied.is_power_of_two() {
            let only = &mut self.slots[(number * RING + ring.occupied.ilog2()) as usize];
            let child = mem::replace(&mut only.ring, NONE);
            if child != NONE {
                self.free_ring(number);
                self.attach(child, parent);
            }
        }
    }

    /// Removes a reminder that is not counted as fresh, and that its cell no longer names.
    pub(super) fn remove<T>(&mut self, reminder: Reminder, cells: &mut Cells<T>) {
        let list = &mut self.slots[reminder.slot() as usize].list;
        if let Some(moved) = list.swap_remove(reminder.place, &mut self.chunks) {
            cells[moved].reminder.place = reminder.place;
        } else if list.len() == 0 {
            self.take(reminder.slot());
        }
    }

    /// Removes the reminders of the cells that share a page with this one, which are all free.
    pub(super) fn evict_page<T>(&mut self, index: u32, cells: &mut Cells<T>) {
        for index in Cells::<T>::page_of(index) {
            if !cells[index].reminder.is_none() {
                self.remove(cells[index].reminder, cells);
            }
        }
    }

    /// The slots that have lists, earliest first, with their numbers.
    #[inline]
    pub(super) fn lists(&self) -> impl Iterator<Item = (u32, &Slot)> {
        // The search is in the ring `number`, and has yet to look at the positions in `ahead`.
        let (mut number, mut ahead) = (self.root, u64::MAX);
        iter::from_fn(move || {
            loop {
                let ring = self.rings.get(number as usize)?;
                let position = (ring.occupied & ahead).trailing_zeros();
                let id = number * RING + position;
                (number, ahead) = match self.slots.get(id as usize).filter(|_| position < RING) {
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
        self.capacity = timers;
        // Each ring on the way down sets at least one timer apart from the first.
        let rings = (2 * timers).min(1 + LEVELS + spare);
        let slots = rings * RING as usize;
        self.slots.reserve(slots.saturating_sub(self.slots.len()));
        self.rings.reserve(rings.saturating_sub(self.rings.len()));
        let lists = timers.min(slots);
        self.chunks.reserve(timers.div_ceil(CHUNK - 1) + lists);
    }

    /// Gives back the memory that is neither used nor reserved.
    pub(super) fn trim(&mut self) {
        let last = self.rings.iter().rposition(|ring| ring.occupied != 0);
        self.rings.truncate(last.map_or(0, |last| last + 1));
        self.slots.truncate(self.rings.len() * RING as usize);
        if self.capacity == 0 {
            self.slots.shrink_to_fit();
            self.rings.shrink_to_fit();
        }
        self.free = NONE;
        for number in (0..self.rings.len()).rev() {
            if self.rings[number].occupied == 0 {
                self.free_ring(number as u32);
            }
        }
        self.chunks.trim(|_, _| ());
    }

    /// Removes every reminder and ring, and keeps the reserved memory.
    pub(super) fn clear(&mut self) {
        for Slot { mut list, .. } in self.slots.drain(..) {
            while list.pop_chunk(&mut [0; CHUNK], &mut self.chunks).is_some() {}
        }
        self.rings.clear();
        (self.root, self.free, self.exhausted) = (NONE, NONE, false);
    }
}
