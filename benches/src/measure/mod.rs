//! The instruments.

mod dice;
pub mod heap;
mod observer;
mod sample;
pub mod syscalls;
pub mod tally;
mod usage;

pub use dice::{Dice, Lengths};
pub use observer::{observe, observe_while, with_bytes};
pub use sample::{Round, Sample, Series, nanos};
pub use usage::{Stopwatch, descriptors};

use std::time::Duration;

pub const fn us(micros: u64) -> Duration {
    Duration::from_micros(micros)
}

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}
