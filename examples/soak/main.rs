//! A soak test: no timer may be early, lost or doubled, and memory and descriptors must go back.
//!
//! ```sh
//! cargo run --release --example soak -- 20min
//! cargo run --release --example soak -- 1min --live 10M
//! ```

mod event_loop;
mod ledger;
#[path = "../ticker/machine.rs"]
#[expect(dead_code, reason = "only the ticker pins threads")]
mod machine;
mod round;
mod signals;
mod timer;
mod usage;
#[path = "../ticker/values.rs"]
#[expect(dead_code, reason = "only the ticker reads rates")]
mod values;
mod watch;

use std::time::{Duration, Instant};

use clap::Parser;
use fastrand::Rng;
use tickwheel::Driver;

use timer::Timer;
use usage::Usage;
use watch::{fault, report, wait_until};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// What empty wheels, queues and tables may keep for their next use.
const SPARE_BYTES: usize = 4_000_000;
/// Timers from all over the burst that outlive it. They must not pin the others' memory.
const SURVIVORS: usize = 12;

/// Arms, resets, moves and cancels sleeps, callbacks and remote timers at random, under CPU load
/// and signals. Exits with 1 at the first that is early, lost or doubled, or at a leak.
#[derive(Parser)]
#[command(name = "soak", allow_negative_numbers = true)]
struct Options {
    /// How long to run, such as 5s or 20min
    #[arg(value_parser = values::duration)]
    duration: Duration,
    /// Timers to keep pending throughout, and then fire or cancel in a burst, such as 10M
    #[arg(long, default_value = "200k", value_parser = |text: &str| values::count(text, 0..=1_000_000_000))]
    live: u32,
    /// The most threads that work on timers at a time
    #[arg(long, default_value = "8", value_parser = |text: &str| values::count(text, 1..=1000))]
    threads: u32,
    /// Threads that only keep the CPU busy
    #[arg(long, default_value = "2", value_parser = |text: &str| values::count(text, 0..=1000))]
    load: u32,
    /// Repeats a run's random choices, though not its timing [default: random]
    #[arg(long)]
    seed: Option<u64>,
}

fn main() {
    let options = Options::parse();
    watch::start();
    if let Err(error) = soak(&options) {
        fault(format!("the system refused: {error}"));
    }
    println!("ok: every timer ended once and none early, and memory and descriptors went back");
}

fn soak(options: &Options) -> Result<()> {
    let seed = options.seed.unwrap_or_else(|| fastrand::u64(..));
    println!("    seed: {seed}");
    let random = &mut Rng::with_seed(seed);
    let _load = machine::Load::start(options.load)?;

    // Start the threads that last, so that their descriptors count from the beginning.
    round::driver_settings().build()?.set_default()?;
    tickwheel::call_after(Duration::ZERO, || ());
    event_loop::remote();
    let at_start = Usage::now();
    report("start");

    let arm = |_| {
        let delay = timer::far(random);
        Timer::arm(random, delay)
    };
    let burst: Vec<_> = (0..options.live).map(arm).collect();
    audit(burst.len(), None);
    report("armed");

    churn(options, random)?;

    let survivors = end_burst(burst, random);
    audit(survivors.len(), Some(at_start));
    report("burst");
    usage::trim_allocator();
    report("trimmed");
    for mut timer in survivors {
        timer.reset(Duration::ZERO);
        timer.settle();
    }
    audit(0, Some(at_start));
    report("end");
    Ok(())
}

fn churn(options: &Options, random: &mut Rng) -> Result<()> {
    let (start, before) = (Instant::now(), Usage::now());
    let interval = (options.duration / 20).clamp(Duration::from_secs(1), Duration::from_secs(60));
    let (mut next_report, mut rounds) = (interval, 0);
    while start.elapsed() < options.duration {
        round::run(random, options.threads)?;
        audit(options.live as usize, Some(before));
        rounds += 1;
        if start.elapsed() >= next_report {
            report(&format!("{} s", start.elapsed().as_secs()));
            next_report = start.elapsed() + interval;
        }
    }
    println!("  rounds: {rounds}");
    Ok(())
}

/// Fires half of the timers and cancels half, but for the few that it returns.
fn end_burst(timers: Vec<Timer>, random: &mut Rng) -> Vec<Timer> {
    let (mut survivors, mut ending) = (Vec::new(), Vec::new());
    let stride = timers.len().div_ceil(SURVIVORS);
    for (index, mut timer) in timers.into_iter().enumerate() {
        if index % stride == 0 {
            survivors.push(timer);
        } else if random.bool() {
            timer.reset(Duration::from_micros(random.u64(..500_000)));
            ending.push(timer);
        } else {
            timer.cancel();
        }
    }
    ending.into_iter().for_each(Timer::settle);
    survivors
}

/// Checks that exactly `live` timers remain, by the ledger and by the library's own counts, and
/// that the process holds no more than it did `before`.
fn audit(live: usize, before: Option<Usage>) {
    // The reactor drops cancelled values when it next wakes.
    event_loop::remote().wake();
    let pending = || Driver::current().stats().pending + event_loop::pending();
    let agreed = || [ledger::open(), pending()] == [live as u64; 2];
    if !wait_until(Instant::now(), agreed) {
        let (open, pending) = (ledger::open(), pending());
        fault(format!(
            "{live} timers should remain, but the library holds {open} and counts {pending}"
        ));
    }
    let Some(before) = before else { return };
    if !wait_until(Instant::now(), || {
        Usage::now().is_back_to(before, SPARE_BYTES)
    }) {
        fault(format!("a leak: from {before} to {}", Usage::now()));
    }
}
