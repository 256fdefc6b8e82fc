//! One run of a model: its clock, who waits for what, and what it would otherwise leak.
//!
//! Time stands still while any thread can run. Once all wait, it jumps to the first moment at which
//! one of them wakes. So a lost wake-up shows as a late timer or as a hang, and never passes by
//! luck. [`advance`] moves time while threads run.
//!
//! loom runs all of a model's threads on one real thread, and switches only in its own operations.
//! Nothing here is one, so callers take a [`Step`](super::sync::Step) first.

use super::sync::thread;
use crate::clock::NEVER;
use std::{
    any::Any,
    cell::RefCell,
    mem::{self, ManuallyDrop},
    ptr,
    rc::Rc,
};

/// What the real clock first reads.
pub(crate) const START: u64 = 1 << 62;

#[derive(Default)]
struct World {
    elapsed: u64,
    /// When each [`Event`] happens.
    events: Vec<u64>,
    waiters: Vec<Waiter>,
    /// Threads that have started and not ended.
    threads: usize,
    descriptors: usize,
    unexplored: bool,
    leaks: usize,
    /// Each global, with its address.
    globals: Vec<(usize, Rc<dyn Any>)>,
}

struct Waiter {
    thread: loom::thread::Thread,
    event: Event,
    limit: u64,
}

thread_local! {
    /// What a failed run leaves cannot be dropped, as loom has gone by then.
    static WORLD: RefCell<ManuallyDrop<World>> = RefCell::default();
}

fn with<R>(f: impl FnOnce(&mut World) -> R) -> R {
    WORLD.with_borrow_mut(|world| f(world))
}

impl World {
    fn wake_time(&self, waiter: &Waiter) -> u64 {
        self.events[waiter.event.0].min(waiter.limit)
    }

    /// If no thread can run, moves time until one can. Returns those that are to wake.
    fn settle(&mut self) -> Vec<loom::thread::Thread> {
        if self.waiters.len() == self.threads {
            let times = self.waiters.iter().map(|waiter| self.wake_time(waiter));
            let first = times.min().unwrap_or(START);
            assert!(first != NEVER, "hang: every thread waits for ever");
            self.elapsed = self.elapsed.max(first.saturating_sub(START));
        }
        let (due, rest): (Vec<_>, _) = mem::take(&mut self.waiters)
            .into_iter()
            .partition(|waiter| self.wake_time(waiter) <= START + self.elapsed);
        self.waiters = rest;
        due.into_iter().map(|waiter| waiter.thread).collect()
    }
}

/// Changes the world, and wakes the threads whose waits have ended.
fn change(f: impl FnOnce(&mut World)) {
    with(f);
    with(World::settle).iter().for_each(|due| due.unpark());
}

/// Runs a model once, and checks that all its threads end and all its descriptors are closed.
pub(crate) fn run(model: impl FnOnce()) {
    WORLD.set(ManuallyDrop::default());
    thread::run_as_main(model);
    assert_eq!(with(|world| world.descriptors), 0, "descriptors leaked");
    // Their destructors still use the world.
    drop(with(|world| mem::take(&mut world.globals)));
    drop(with(mem::take));
}

pub(crate) fn now() -> u64 {
    START + with(|world| world.elapsed)
}

/// Moves time to `at`, unless it is later already, without waiting for any thread.
pub(crate) fn advance(at: u64) {
    change(|world| world.elapsed = world.elapsed.max(at - START));
}

pub(crate) fn count_threads(more: isize) {
    change(|world| world.threads = world.threads.wrapping_add_signed(more));
}

/// The threads that have started and not ended, the caller included.
pub(crate) fn threads() -> usize {
    with(|world| world.threads)
}

pub(crate) fn count_descriptors(more: isize) {
    with(|world| world.descriptors = world.descriptors.wrapping_add_signed(more));
}

/// Something that happens at a time, and from then on.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Event(usize);

impl Event {
    pub(crate) fn never() -> Self {
        with(|world| {
            world.events.push(NEVER);
            Self(world.events.len() - 1)
        })
    }

    pub(crate) fn set(self, at: u64) {
        change(|world| world.events[self.0] = at);
    }

    pub(crate) fn has_happened(self) -> bool {
        with(|world| world.events[self.0]) <= now()
    }

    /// Blocks until the event or `limit`. The event may have been set anew by the time it returns.
    pub(crate) fn wait(self, limit: u64) {
        if self.has_happened() || limit <= now() {
            return;
        }
        let (thread, event) = (loom::thread::current(), self);
        let id = thread.id();
        with(|world| {
            world.waiters.push(Waiter {
                thread,
                event,
                limit,
            })
        });
        let (this, others): (Vec<_>, _) = with(World::settle)
            .into_iter()
            .partition(|due| due.id() == id);
        others.iter().for_each(|due| due.unpark());
        if this.is_empty() {
            loom::thread::park();
        }
    }
}

/// Runs `f` in one order of threads only, which keeps a model's setting up out of its search.
pub(crate) fn unexplored<R>(f: impl FnOnce() -> R) -> R {
    if with(|world| mem::replace(&mut world.unexplored, true)) {
        return f();
    }
    loom::stop_exploring();
    let result = f();
    loom::explore();
    with(|world| world.unexplored = false);
    result
}

/// The values of one type that a run has leaked.
struct Leaked<T>(RefCell<Vec<T>>);

impl<T> Default for Leaked<T> {
    fn default() -> Self {
        Self(RefCell::new(Vec::with_capacity(8)))
    }
}

/// Keeps a value for the rest of the run. Addresses rise from one call to the next, because the
/// schedule orders shards by them and loom needs every run to be repeatable.
pub(crate) fn leak<T>(value: T) -> &'static T {
    let mut values = global::<Leaked<T>>(0).0.borrow_mut();
    assert!(values.len() < values.capacity(), "too many leaks");
    with(|world| world.leaks += 1);
    values.push(value);
    // SAFETY: the vector is a global, and the assertion above keeps it from moving its values.
    unsafe { &*values.as_ptr().add(values.len() - 1) }
}

/// How many values this run has leaked.
pub(crate) fn leaks() -> usize {
    with(|world| world.leaks)
}

/// This run's value of the global that has this type and address.
pub(crate) fn global<T: Default>(address: usize) -> &'static T {
    let found = with(|world| {
        let mut here = world.globals.iter().filter(|(at, _)| *at == address);
        here.find_map(|(_, value)| value.downcast_ref().map(ptr::from_ref::<T>))
    });
    let value = found.unwrap_or_else(|| {
        let value = Rc::new(T::default());
        with(|world| world.globals.push((address, value.clone())));
        Rc::as_ptr(&value)
    });
    // SAFETY: the world keeps the value until the run's threads and their locals are gone, and a
    // model keeps nothing from one run to the next.
    unsafe { &*value }
}
