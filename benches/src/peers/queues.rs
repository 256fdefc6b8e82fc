//! Timer data structures, with `u64` payloads and a clock in nanoseconds that the workload moves.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::iter;
use std::rc::Rc;
use std::time::{Duration, Instant};

use hierarchical_hash_wheel_timer::wheels::{cancellable, quad_wheel};
use tickwheel::wheel::{Key, Wheel};
use timer_queue::TimerQueue;

use crate::suite::{Entrant, Role};

pub const OURS: Entrant<Wheel<u64>> = Entrant::new(Role::Ours, "tickwheel");
pub const TIMER_QUEUE: Entrant<TimerQueue<u64>> = Entrant::new(Role::Peer, "timer-queue");
pub const NEXUS: Entrant<Nexus> = Entrant::new(Role::Peer, "nexus-timer");
pub const SLAB_WHEEL: Entrant<SlabWheel> = Entrant::new(Role::Peer, "slab-wheel");
pub const HASH_WHEEL: Entrant<HashWheel> = Entrant::new(Role::Peer, "hash-wheel");
pub const HEAP: Entrant<Heap> = Entrant::new(Role::Peer, "BinaryHeap");
pub const TREE: Entrant<Tree> = Entrant::new(Role::Peer, "BTreeSet");
pub const KEYLESS: Entrant<KeylessWheel> = Entrant::new(Role::Floor, "hash-wheel-keyless");

/// Nanoseconds in a millisecond, the tick of every peer that has one. They round deadlines up.
pub const TICK: u64 = 1_000_000;

pub trait Queue: Default + 'static {
    /// Inserts a timer that will not be cancelled.
    fn add(&mut self, deadline: u64, value: u64);
    /// Appends the values of the timers that are due at `now`, which is one tick after the last.
    fn expire(&mut self, now: u64, due: &mut Vec<u64>);
}

pub trait Cancel: Queue {
    type Key;

    fn arm(&mut self, deadline: u64, value: u64) -> Self::Key;
    fn disarm(&mut self, key: Self::Key) -> Option<u64>;
    /// Gives up the key of a timer that has fired.
    fn release(&mut self, _: Self::Key) {}
}

impl Queue for Wheel<u64> {
    #[inline(always)]
    fn add(&mut self, deadline: u64, value: u64) {
        self.insert(deadline, value);
    }

    #[inline(always)]
    fn expire(&mut self, now: u64, due: &mut Vec<u64>) {
        iter::from_fn(|| self.pop_expired(now)).for_each(|value| due.push(value));
    }
}

impl Cancel for Wheel<u64> {
    type Key = Key;

    #[inline(always)]
    fn arm(&mut self, deadline: u64, value: u64) -> Key {
        self.insert(deadline, value)
    }

    #[inline(always)]
    fn disarm(&mut self, key: Key) -> Option<u64> {
        self.cancel(key)
    }
}

impl Queue for TimerQueue<u64> {
    #[inline(always)]
    fn add(&mut self, deadline: u64, value: u64) {
        self.arm(deadline, value);
    }

    #[inline(always)]
    fn expire(&mut self, now: u64, due: &mut Vec<u64>) {
        iter::from_fn(|| self.poll(now / TICK)).for_each(|value| due.push(value));
    }
}

impl Cancel for TimerQueue<u64> {
    type Key = timer_queue::Timer;

    #[inline(always)]
    fn arm(&mut self, deadline: u64, value: u64) -> Self::Key {
        self.insert(deadline.div_ceil(TICK), value)
    }

    #[inline(always)]
    fn disarm(&mut self, key: Self::Key) -> Option<u64> {
        Some(self.remove(key))
    }
}

#[inline(always)]
fn instant(origin: Instant, nanos: u64) -> Instant {
    origin + Duration::from_millis(nanos.div_ceil(TICK))
}

pub struct Nexus {
    wheel: nexus_timer::Wheel<u64>,
    origin: Instant,
}

impl Default for Nexus {
    fn default() -> Self {
        let origin = Instant::now();
        let wheel = nexus_timer::Wheel::unbounded(4096, origin);
        Self { wheel, origin }
    }
}

impl Queue for Nexus {
    #[inline(always)]
    fn add(&mut self, deadline: u64, value: u64) {
        self.wheel
            .schedule_forget(instant(self.origin, deadline), value);
    }

    #[inline(always)]
    fn expire(&mut self, now: u64, due: &mut Vec<u64>) {
        self.wheel
            .poll_and_rebalance(instant(self.origin, now), due);
    }
}

impl Cancel for Nexus {
    type Key = nexus_timer::TimerHandle<u64>;

    #[inline(always)]
    fn arm(&mut self, deadline: u64, value: u64) -> Self::Key {
        self.wheel.schedule(instant(self.origin, deadline), value)
    }

    #[inline(always)]
    fn disarm(&mut self, key: Self::Key) -> Option<u64> {
        self.wheel.cancel(key)
    }

    #[inline(always)]
    fn release(&mut self, key: Self::Key) {
        self.wheel.free(key);
    }
}

pub struct SlabWheel {
    wheel: slab_wheel::TimingWheel<u64, slab_wheel::Millis>,
    origin: Instant,
    due: Vec<(slab_wheel::Key, u64)>,
}

impl Default for SlabWheel {
    fn default() -> Self {
        let origin = Instant::now();
        let (wheel, due) = (slab_wheel::TimingWheel::starting_at(origin), Vec::new());
        Self { wheel, origin, due }
    }
}

impl Queue for SlabWheel {
    #[inline(always)]
    fn add(&mut self, deadline: u64, value: u64) {
        self.wheel.insert(instant(self.origin, deadline), value);
    }

    #[inline(always)]
    fn expire(&mut self, now: u64, due: &mut Vec<u64>) {
        self.wheel.advance_to(instant(self.origin, now));
        self.wheel.drain_expired_into(&mut self.due);
        due.extend(self.due.drain(..).map(|(_, value)| value));
    }
}

/// The wheel of hierarchical_hash_wheel_timer that can cancel. Values are unique, and serve as ids.
#[derive(Default)]
pub struct HashWheel {
    wheel: cancellable::QuadWheelWithOverflow<Entry>,
    now: u64,
}

#[derive(Debug)]
struct Entry(u64);

impl cancellable::CancellableTimerEntry for Entry {
    type Id = u64;

    fn id(&self) -> &u64 {
        &self.0
    }
}

#[inline(always)]
fn delay(now: u64, deadline: u64) -> Duration {
    Duration::from_millis((deadline - now).div_ceil(TICK))
}

impl Queue for HashWheel {
    #[inline(always)]
    fn add(&mut self, deadline: u64, value: u64) {
        let (entry, delay) = (Rc::new(Entry(value)), delay(self.now, deadline));
        self.wheel.insert_ref_with_delay(entry, delay).unwrap();
    }

    #[inline(always)]
    fn expire(&mut self, now: u64, due: &mut Vec<u64>) {
        self.now = now;
        due.extend(self.wheel.tick().into_iter().map(|entry| entry.0));
    }
}

/// The same crate's other wheel, which cannot cancel and so keeps its values right in its slots.
#[derive(Default)]
pub struct KeylessWheel {
    wheel: quad_wheel::QuadWheelWithOverflow<u64>,
    now: u64,
}

impl Queue for KeylessWheel {
    #[inline(always)]
    fn add(&mut self, deadline: u64, value: u64) {
        self.wheel
            .insert_with_delay(value, delay(self.now, deadline))
            .unwrap();
    }

    #[inline(always)]
    fn expire(&mut self, now: u64, due: &mut Vec<u64>) {
        self.now = now;
        due.extend(self.wheel.tick());
    }
}

pub type Heap = BinaryHeap<Reverse<(u64, u64)>>;

impl Queue for Heap {
    #[inline(always)]
    fn add(&mut self, deadline: u64, value: u64) {
        self.push(Reverse((deadline, value)));
    }

    #[inline(always)]
    fn expire(&mut self, now: u64, due: &mut Vec<u64>) {
        while self.peek().is_some_and(|first| first.0.0 <= now) {
            due.push(self.pop().unwrap().0.1);
        }
    }
}

pub type Tree = BTreeSet<(u64, u64)>;

impl Queue for Tree {
    #[inline(always)]
    fn add(&mut self, deadline: u64, value: u64) {
        self.insert((deadline, value));
    }

    #[inline(always)]
    fn expire(&mut self, now: u64, due: &mut Vec<u64>) {
        while self.first().is_some_and(|first| first.0 <= now) {
            due.push(self.pop_first().unwrap().1);
        }
    }
}
