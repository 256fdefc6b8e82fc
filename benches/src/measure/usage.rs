//! What the process uses: CPU, context switches and descriptors.

use std::fs;
use std::time::Instant;

use nix::sys::resource::{UsageWho, getrusage};
use nix::time::ClockId;

use super::sample::{Sample, Series, nanos};

pub struct Stopwatch {
    counts_this_thread: bool,
    usage: [f64; 2],
    start: Instant,
}

impl Stopwatch {
    pub fn of_all_threads() -> Self {
        Self::start(true)
    }

    pub fn of_other_threads() -> Self {
        Self::start(false)
    }

    fn start(counts_this_thread: bool) -> Self {
        Self {
            counts_this_thread,
            usage: usage(counts_this_thread),
            start: Instant::now(),
        }
    }

    pub fn read(&self) -> Sample {
        let elapsed = self.start.elapsed();
        let [cpu, switches] = usage(self.counts_this_thread);
        Sample::default()
            .with(Series::Elapsed, [nanos(elapsed)])
            .with(Series::Cpu, [cpu - self.usage[0]])
            .with(Series::Switches, [switches - self.usage[1]])
    }
}

/// Nanoseconds of CPU, and context switches.
fn usage(counts_this_thread: bool) -> [f64; 2] {
    let switches = [UsageWho::RUSAGE_THREAD, UsageWho::RUSAGE_SELF].map(|who| {
        let usage = getrusage(who).unwrap();
        (usage.voluntary_context_switches() + usage.involuntary_context_switches()) as f64
    });
    // `getrusage` visits every thread before it adds up the time, and would count that visit.
    let clocks = [
        ClockId::CLOCK_THREAD_CPUTIME_ID,
        ClockId::CLOCK_PROCESS_CPUTIME_ID,
    ];
    let cpu = clocks.map(|clock| nanos(clock.now().unwrap().into()));
    let [thread, process] = [0, 1].map(|index| [cpu[index], switches[index]]);
    match counts_this_thread {
        true => process,
        false => [process[0] - thread[0], process[1] - thread[1]],
    }
}

pub fn descriptors() -> usize {
    fs::read_dir("/proc/self/fd").unwrap().count()
}
