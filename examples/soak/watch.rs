//! Reports progress, and turns a fault, a panic or a hang into an exit status.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{panic, process, thread};

use thousands::Separable;

use crate::ledger::{self, ARMED, CANCELLED, FIRED, RESETS};
use crate::signals::HANDLED;
use crate::usage::{self, Usage};

/// Naps of 1 ms after which what is overdue will never come. Counting naps and not time lets the
/// process be stopped and continued.
const PATIENCE: u32 = 10_000;
const NAP: Duration = Duration::from_millis(1);

pub fn fault(what: String) -> ! {
    eprintln!("FAULT: {what}");
    process::exit(1)
}

/// Returns false if `done` is still false long after `due`.
pub fn wait_until(due: Instant, mut done: impl FnMut() -> bool) -> bool {
    let mut naps = 0;
    while !done() {
        naps += u32::from(Instant::now() > due);
        if naps > PATIENCE {
            return false;
        }
        thread::sleep(NAP);
    }
    true
}

fn counts() -> [u64; 4] {
    [&ARMED, &RESETS, &FIRED, &CANCELLED].map(|count| count.load(Relaxed))
}

pub fn start() {
    // The library contains panics in callbacks and wakers, so they would not reach `main`.
    panic::set_hook(Box::new(|panic| fault(panic.to_string())));
    thread::spawn(|| {
        // It outwaits every other wait, which can say more about what is missing.
        let (mut last, mut idle_seconds) = (counts(), 0);
        while idle_seconds < 60 {
            thread::sleep(Duration::from_secs(1));
            let now = counts();
            idle_seconds = if now == last { idle_seconds + 1 } else { 0 };
            last = now;
        }
        fault("a call has hung: no timer has been touched for a minute".into());
    });
}

pub fn report(stage: &str) {
    let [armed, resets, fired, cancelled] = counts().map(|count| count.separate_with_commas());
    println!(
        "{stage:>8}: {armed} armed = {fired} fired + {cancelled} cancelled + {} live; \
         {resets} resets, {} signals; {}, resident {}",
        ledger::open().separate_with_commas(),
        HANDLED.load(Relaxed).separate_with_commas(),
        Usage::now(),
        usage::resident(),
    );
}
