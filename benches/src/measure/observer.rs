//! Measures a workload that runs without pause on other threads and reports to [`tally`].
//!
//! The workload never starts or stops for a round, so whatever work a library defers, or moves to
//! another thread, is paid for in some round.

use std::thread;
use std::time::Duration;

use super::sample::{Round, Series};
use super::usage::Stopwatch;
use super::{heap, syscalls, tally};

/// Waits until both `time` has passed and `operations` are done, and then measures.
pub fn observe(time: Duration, operations: usize) -> Round {
    thread::sleep(time);
    while tally::total() < operations as u64 {
        thread::sleep(Duration::from_millis(5));
    }
    observe_while(thread::sleep)
}

/// The observing thread spends each round in `activity`, and its own CPU is not counted.
pub fn observe_while(mut activity: impl FnMut(Duration) + 'static) -> Round {
    tally::take_delays();
    Box::new(move |length| {
        let before = tally::total();
        let stopwatch = Stopwatch::of_other_threads();
        let (mut operations, mut calls, mut allocations) = (0, 0, 0);
        while operations == 0 {
            let counts = (syscalls::count(), heap::allocations());
            activity(length);
            calls += syscalls::count() - counts.0;
            allocations += heap::allocations() - counts.1;
            operations = tally::total() - before;
        }
        stopwatch
            .read()
            .with(Series::Operations, [operations as f64])
            .with(Series::Syscalls, [calls as f64])
            .with(Series::Allocations, [allocations as f64])
            .with(Series::Delay, tally::take_delays())
    })
}

/// Adds the heap that a workload of `live` timers holds for each, less `excluded` bytes.
pub fn with_bytes(live: usize, excluded: usize, start: impl FnOnce() -> Round) -> Round {
    heap::watch();
    let mut round = start();
    Box::new(move |length| {
        let bytes = heap::bytes() / live as f64 - excluded as f64;
        round(length).with(Series::Bytes, [bytes])
    })
}
