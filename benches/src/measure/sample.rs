//! The raw readings of one round or of several.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Measures a workload for about the given time.
pub type Round = Box<dyn FnMut(Duration) -> Sample>;

/// A kind of reading. Times are in nanoseconds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Series {
    Operations,
    Elapsed,
    Cpu,
    /// CPU for an operation, beyond that for the same operation without timers.
    Added,
    /// How late a timer was, or how long an item or a call took.
    Delay,
    /// How much later the last ticks came than the first.
    Drift,
    /// Ticks that came before the next was due.
    OnTime,
    /// Heap for each pending timer.
    Bytes,
    Allocations,
    Syscalls,
    Switches,
    Descriptors,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Sample(BTreeMap<Series, Vec<f64>>);

impl Sample {
    pub fn with(mut self, series: Series, values: impl IntoIterator<Item = f64>) -> Self {
        self.0.entry(series).or_default().extend(values);
        self
    }

    pub fn join(self, other: Self) -> Self {
        let add = |all: Self, (series, values)| all.with(series, values);
        other.0.into_iter().fold(self, add)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn values(&self, series: Series) -> &[f64] {
        self.0.get(&series).map_or(&[], Vec::as_slice)
    }

    pub fn total(&self, series: Series) -> f64 {
        self.values(series).iter().sum()
    }

    /// The least value that `share` of the values do not exceed.
    pub fn quantile(&self, series: Series, share: f64) -> f64 {
        let mut values = self.values(series).to_vec();
        assert!(!values.is_empty(), "the workload recorded no value");
        let rank = ((share * values.len() as f64).ceil() as usize).clamp(1, values.len());
        *values.select_nth_unstable_by(rank - 1, f64::total_cmp).1
    }
}

pub fn nanos(duration: Duration) -> f64 {
    duration.as_nanos() as f64
}
