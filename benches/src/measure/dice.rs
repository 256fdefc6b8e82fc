//! Random choices that are the same for every contender.

use std::time::Duration;

/// How the lengths of a workload's timers are distributed.
#[derive(Clone, Copy)]
pub enum Lengths {
    Fixed(Duration),
    Uniform(Duration, Duration),
    /// From the given length up to 1,024 times as long, with as many in each doubling.
    LogUniform(Duration),
}

pub struct Dice(fastrand::Rng);

impl Dice {
    pub fn new(seed: usize) -> Self {
        Self(fastrand::Rng::with_seed(seed as u64))
    }

    #[inline]
    pub fn below(&mut self, bound: usize) -> usize {
        self.0.usize(..bound)
    }

    #[inline(always)]
    pub fn nanos(&mut self, lengths: Lengths) -> u64 {
        let nanos = |length: Duration| length.as_nanos() as u64;
        match lengths {
            Lengths::Fixed(length) => nanos(length),
            Lengths::Uniform(low, high) => self.0.u64(nanos(low)..nanos(high)),
            Lengths::LogUniform(low) => self.0.u64(nanos(low)..2 * nanos(low)) << self.0.u8(..10),
        }
    }

    #[inline(always)]
    pub fn length(&mut self, lengths: Lengths) -> Duration {
        match lengths {
            Lengths::Fixed(length) => length,
            _ => Duration::from_nanos(self.nanos(lengths)),
        }
    }

    /// A random part of a length, so that a workload's timers start out of step.
    pub fn remainder(&mut self, lengths: Lengths) -> Duration {
        self.length(lengths).mul_f64(self.0.f64()) + Duration::from_nanos(1)
    }
}
