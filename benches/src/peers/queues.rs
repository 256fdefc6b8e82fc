//! Timer data structures, with `u64` payloads and a clock that the workload moves.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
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
pub const HASH_WHEEL: Entrant<HashWheel<KeyedWheel>> = Entrant::new(Role::Peer, "hash-wheel");
pub const KEYLESS: Entrant<HashWheel<KeylessWheel>> =
    Entrant::new(Role::Peer, "hash-wheel-keyless");
pub const HEAP: Entrant<Heap> = Entrant::new(Role::Peer, "BinaryHeap");
pub const TREE: Entrant<Tree> = Entrant::new(Role::Peer, "BTreeMap");

/// Nanoseconds in a millisecond, the tick of every peer that has one.
pub const TICK: u64 = 1_000_000;

pub trait Queue {
    /// The library's own kind of time. Workloads convert to it before they start timing.
    type Time: Copy;

    fn new() -> Self;
    /// Rounds up if the library has only ticks.
    fn time(&self, nanos: u64) -> Self::Time;
    /// Inserts a timer that will not be cancelled.
    fn add(&mut self, at: Self::Time, value: u64);
    fn expire(&mut self, now: Self::Time, fire: impl FnMut(u64));
}

pub trait Cancel: Queue {
    type Key;

    fn arm(&mut self, at: Self::Time, value: u64) -> Self::Key;
    fn disarm(&mut self, key: Self::Key) -> Option<u64>;
}

impl Queue for Wheel<u64> {
    type Time = u64;

    fn new() -> Self {
        Wheel::new()
    }

    fn time(&self, nanos: u64) -> u64 {
        nanos
    }

    #[inline(always)]
    fn add(&mut self, at: u64, value: u64) {
        self.insert(at, value);
    }

    #[inline(always)]
    fn expire(&mut self, now: u64, fire: impl FnMut(u64)) {
        std::iter::from_fn(|| self.pop_expired(now)).for_each(fire);
    }
}

impl Cancel for Wheel<u64> {
    type Key = Key;

    #[inline(always)]
    fn arm(&mut self, at: u64, value: u64) -> Key {
        self.insert(at, value)
    }

    #[inline(always)]
    fn disarm(&mut self, key: Key) -> Option<u64> {
        self.cancel(key)
    }
}

impl Queue for TimerQueue<u64> {
    type Time = u64;

    fn new() -> Self {
        TimerQueue::new()
    }

    fn time(&self, nanos: u64) -> u64 {
        nanos.div_ceil(TICK)
    }

    #[inline(always)]
    fn add(&mut self, at: u64, value: u64) {
        self.insert(at, value);
    }

    #[inline(always)]
    fn expire(&mut self, now: u64, fire: impl FnMut(u64)) {
        std::iter::from_fn(|| self.poll(now)).for_each(fire);
    }
}

impl Cancel for TimerQueue<u64> {
    type Key = timer_queue::Timer;

    #[inline(always)]
    fn arm(&mut self, at: u64, value: u64) -> Self::Key {
        self.insert(at, value)
    }

    #[inline(always)]
    fn disarm(&mut self, key: Self::Key) -> Option<u64> {
        Some(self.remove(key))
    }
}

/// A wheel that takes `Instant`s and hands its expired timers over in a buffer.
pub struct Buffered<W, T> {
    wheel: W,
    origin: Instant,
    due: Vec<T>,
}

impl<W, T> Buffered<W, T> {
    fn around(build: impl FnOnce(Instant) -> W) -> Self {
        let origin = Instant::now();
        Self {
            wheel: build(origin),
            origin,
            due: Vec::new(),
        }
    }

    fn instant(&self, nanos: u64) -> Instant {
        self.origin + Duration::from_millis(nanos.div_ceil(TICK))
    }
}

pub type Nexus = Buffered<nexus_timer::Wheel<u64>, u64>;

impl Queue for Nexus {
    type Time = Instant;

    fn new() -> Self {
        Self::around(|origin| nexus_timer::Wheel::unbounded(4096, origin))
    }

    fn time(&self, nanos: u64) -> Instant {
        self.instant(nanos)
    }

    #[inline(always)]
    fn add(&mut self, at: Instant, value: u64) {
        self.wheel.schedule_forget(at, value);
    }

    #[inline(always)]
    fn expire(&mut self, now: Instant, fire: impl FnMut(u64)) {
        self.wheel.poll_and_rebalance(now, &mut self.due);
        self.due.drain(..).for_each(fire);
    }
}

impl Cancel for Nexus {
    type Key = nexus_timer::TimerHandle<u64>;

    #[inline(always)]
    fn arm(&mut self, at: Instant, value: u64) -> Self::Key {
        self.wheel.schedule(at, value)
    }

    #[inline(always)]
    fn disarm(&mut self, key: Self::Key) -> Option<u64> {
        self.wheel.cancel(key)
    }
}

pub type SlabWheel =
    Buffered<slab_wheel::TimingWheel<u64, slab_wheel::Millis>, (slab_wheel::Key, u64)>;

impl Queue for SlabWheel {
    type Time = Instant;

    fn new() -> Self {
        Self::around(slab_wheel::TimingWheel::starting_at)
    }

    fn time(&self, nanos: u64) -> Instant {
        self.instant(nanos)
    }

    #[inline(always)]
    fn add(&mut self, at: Instant, value: u64) {
        self.wheel.insert(at, value);
    }

    #[inline(always)]
    fn expire(&mut self, now: Instant, fire: impl FnMut(u64)) {
        self.wheel.advance_to(now);
        self.wheel.drain_expired_into(&mut self.due);
        self.due.drain(..).map(|(_, value)| value).for_each(fire);
    }
}

/// One of the two wheels of hierarchical_hash_wheel_timer, which count in delays and single ticks.
#[derive(Default)]
pub struct HashWheel<W> {
    wheel: W,
    tick: u64,
    serial: u64,
}

pub trait Ticking: Default {
    fn add(&mut self, delay: Duration, id: u64, value: u64);
    fn advance(&mut self) -> impl Iterator<Item = u64>;
}

/// Cannot cancel, and so keeps its values right in its slots.
pub type KeylessWheel = quad_wheel::QuadWheelWithOverflow<u64>;

impl Ticking for KeylessWheel {
    #[inline(always)]
    fn add(&mut self, delay: Duration, _: u64, value: u64) {
        self.insert_with_delay(value, delay).unwrap();
    }

    fn advance(&mut self) -> impl Iterator<Item = u64> {
        self.tick().into_iter()
    }
}

pub type KeyedWheel = cancellable::QuadWheelWithOverflow<Keyed>;

#[derive(Debug)]
pub struct Keyed {
    id: u64,
    value: u64,
}

impl cancellable::CancellableTimerEntry for Keyed {
    type Id = u64;

    fn id(&self) -> &u64 {
        &self.id
    }
}

impl Ticking for KeyedWheel {
    #[inline(always)]
    fn add(&mut self, delay: Duration, id: u64, value: u64) {
        self.insert_ref_with_delay(Rc::new(Keyed { id, value }), delay)
            .unwrap();
    }

    fn advance(&mut self) -> impl Iterator<Item = u64> {
        self.tick().into_iter().map(|entry| entry.value)
    }
}

impl<W: Ticking> Queue for HashWheel<W> {
    type Time = u64;

    fn new() -> Self {
        Self::default()
    }

    fn time(&self, nanos: u64) -> u64 {
        nanos.div_ceil(TICK)
    }

    #[inline(always)]
    fn add(&mut self, at: u64, value: u64) {
        self.serial += 1;
        self.wheel
            .add(Duration::from_millis(at - self.tick), self.serial, value);
    }

    #[inline(always)]
    fn expire(&mut self, now: u64, mut fire: impl FnMut(u64)) {
        while self.tick < now {
            self.tick += 1;
            self.wheel.advance().for_each(&mut fire);
        }
    }
}

pub type Heap = BinaryHeap<Reverse<(u64, u64)>>;

impl Queue for Heap {
    type Time = u64;

    fn new() -> Self {
        BinaryHeap::new()
    }

    fn time(&self, nanos: u64) -> u64 {
        nanos
    }

    #[inline(always)]
    fn add(&mut self, at: u64, value: u64) {
        self.push(Reverse((at, value)));
    }

    #[inline(always)]
    fn expire(&mut self, now: u64, mut fire: impl FnMut(u64)) {
        while let Some(&Reverse((_, value))) = self.peek().filter(|first| first.0.0 <= now) {
            self.pop();
            fire(value);
        }
    }
}

/// Keyed by deadline and a serial number, since deadlines may be equal.
#[derive(Default)]
pub struct Tree {
    map: BTreeMap<(u64, u64), u64>,
    serial: u64,
}

impl Queue for Tree {
    type Time = u64;

    fn new() -> Self {
        Self::default()
    }

    fn time(&self, nanos: u64) -> u64 {
        nanos
    }

    #[inline(always)]
    fn add(&mut self, at: u64, value: u64) {
        self.serial += 1;
        self.map.insert((at, self.serial), value);
    }

    #[inline(always)]
    fn expire(&mut self, now: u64, mut fire: impl FnMut(u64)) {
        while let Some(first) = self.map.first_entry().filter(|first| first.key().0 <= now) {
            fire(first.remove());
        }
    }
}
