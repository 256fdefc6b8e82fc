//! What the whole process uses: CPU, context switches and descriptors.

use std::fs;
use std::time::{Duration, Instant};

use nix::sys::resource::{Resource, Usage, UsageWho, getrlimit, getrusage, setrlimit};
use nix::sys::time::TimeValLike;

pub struct Stopwatch {
    usage: Usage,
    start: Instant,
}

pub struct Spent {
    pub elapsed: Duration,
    pub cpu: Duration,
    /// Times that a thread went to sleep, and so had to be woken.
    pub wakeups: u64,
    pub switches: u64,
}

impl Stopwatch {
    pub fn start() -> Self {
        Self {
            usage: usage(),
            start: Instant::now(),
        }
    }

    pub fn read(&self) -> Spent {
        let elapsed = self.start.elapsed();
        let now = usage();
        let grown = |counter: fn(&Usage) -> i64| (counter(&now) - counter(&self.usage)) as u64;
        let cpu = grown(|usage| (usage.user_time() + usage.system_time()).num_microseconds());
        let wakeups = grown(Usage::voluntary_context_switches);
        Spent {
            elapsed,
            cpu: Duration::from_micros(cpu),
            wakeups,
            switches: wakeups + grown(Usage::involuntary_context_switches),
        }
    }
}

impl Spent {
    /// What each of `threads` busy threads paid: waiting counts, and so does work that was moved
    /// to a background thread.
    pub fn per_thread(&self, threads: usize) -> Duration {
        self.elapsed.max(self.cpu / threads as u32)
    }

    /// CPU as a percentage of one core.
    pub fn load(&self) -> f64 {
        100.0 * self.cpu.div_duration_f64(self.elapsed)
    }

    pub fn rate(&self, count: u64) -> f64 {
        count as f64 / self.elapsed.as_secs_f64()
    }
}

fn usage() -> Usage {
    // Linux accounts for a running thread at its next tick, unless asked about that very thread.
    getrusage(UsageWho::RUSAGE_THREAD).unwrap();
    getrusage(UsageWho::RUSAGE_SELF).unwrap()
}

pub fn descriptors() -> usize {
    fs::read_dir("/proc/self/fd").unwrap().count()
}

/// Raises the soft limit on open descriptors to the hard one.
pub fn allow_all_descriptors(needed: usize) {
    let (_, hard) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    assert!(
        hard >= needed as u64,
        "this row needs `ulimit -Hn` of {needed}, not {hard}"
    );
    setrlimit(Resource::RLIMIT_NOFILE, hard, hard).unwrap();
}
