//! Where a running workload counts its operations and notes its delays.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;
use nix::libc;
use nix::time::ClockId;

use super::sample::nanos;

/// The counter and the CPU clock of each thread that has counted.
static THREADS: Mutex<Vec<(&AtomicU64, ClockId)>> = Mutex::new(Vec::new());
static DELAYS: Mutex<Vec<f64>> = Mutex::new(Vec::new());

thread_local! {
    static COUNTER: &'static AtomicU64 = {
        let counter: &CachePadded<AtomicU64> = Box::leak(Box::default());
        let mut clock = 0;
        // SAFETY: the thread is this one, and `clock` is valid for writing.
        let status = unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &raw mut clock) };
        assert_eq!(status, 0);
        THREADS.lock().unwrap().push((counter, ClockId::from_raw(clock)));
        counter
    };
}

/// Counts operations, without contending with other threads.
#[inline]
pub fn add(operations: u64) {
    COUNTER.with(|counter| counter.store(counter.load(Relaxed) + operations, Release));
}

/// Also brings the CPU time of the counting threads up to date. Linux accounts for a running thread
/// only at its next tick, unless asked about that very thread.
pub fn total() -> u64 {
    let read = |&(counter, clock): &(&AtomicU64, ClockId)| {
        _ = clock.now();
        counter.load(Acquire)
    };
    THREADS.lock().unwrap().iter().map(read).sum()
}

pub fn delay(delay: Duration) {
    DELAYS.lock().unwrap().push(nanos(delay));
}

/// How late a timer is that was due at `deadline` and has just fired.
#[inline]
pub fn lateness(deadline: Instant) -> Duration {
    let lateness = Instant::now().checked_duration_since(deadline);
    lateness.expect("a timer fired early")
}

pub fn take_delays() -> Vec<f64> {
    DELAYS.lock().unwrap().drain(..).collect()
}
