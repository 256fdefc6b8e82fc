//! The instruments.

mod cost;
pub mod heap;
mod lateness;
pub mod syscalls;
pub mod tally;
mod usage;

pub use cost::{cost, cost_of};
pub use lateness::Lateness;
pub use usage::{Stopwatch, allow_all_descriptors, descriptors};

use std::ops::Range;
use std::time::Duration;

/// Random choices that are the same for every contender.
pub struct Dice(fastrand::Rng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    #[inline]
    pub fn below(&mut self, bound: usize) -> usize {
        self.0.usize(..bound)
    }

    #[inline]
    pub fn duration(&mut self, range: &Range<Duration>) -> Duration {
        let nanos = range.start.as_nanos() as u64..range.end.as_nanos() as u64;
        Duration::from_nanos(self.0.u64(nanos))
    }

    /// A value whose logarithm is uniform.
    pub fn log_uniform(&mut self, range: Range<f64>) -> f64 {
        range.start * (range.end / range.start).powf(self.0.f64())
    }
}

pub fn nanos(duration: Duration) -> f64 {
    duration.as_nanos() as f64
}

pub const fn us(micros: u64) -> Duration {
    Duration::from_micros(micros)
}

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}
