//! A process-wide count of firings that threads add to without contending.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;

static COUNTERS: Mutex<Vec<&AtomicU64>> = Mutex::new(Vec::new());

thread_local! {
    static MINE: &'static AtomicU64 = {
        let counter: &CachePadded<AtomicU64> = Box::leak(Box::default());
        COUNTERS.lock().unwrap().push(counter);
        counter
    };
}

#[inline]
pub fn add() {
    MINE.with(|counter| counter.store(counter.load(Relaxed) + 1, Relaxed));
}

pub fn total() -> u64 {
    let counters = COUNTERS.lock().unwrap();
    counters.iter().map(|counter| counter.load(Relaxed)).sum()
}
