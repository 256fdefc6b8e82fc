//! How late timers fire.

use std::time::{Duration, Instant};

use hdrhistogram::Histogram;

use super::Stopwatch;
use crate::suite::Sample;
use crate::suite::metric::{LOAD, MEDIAN, P90, P99};

pub struct Lateness {
    nanos: Histogram<u64>,
    stopwatch: Stopwatch,
}

impl Lateness {
    pub fn start() -> Self {
        let nanos = Histogram::new_with_max(60_000_000_000, 3).unwrap();
        Self {
            nanos,
            stopwatch: Stopwatch::start(),
        }
    }

    /// Notes that a timer due at `deadline` has just fired.
    #[inline]
    pub fn record(&mut self, deadline: Instant) -> Duration {
        let late = Instant::now()
            .checked_duration_since(deadline)
            .expect("fired early");
        self.nanos.record(late.as_nanos() as u64).unwrap();
        late
    }

    pub fn finish(self) -> Sample {
        assert!(!self.nanos.is_empty(), "nothing fired");
        let load = Sample::of(LOAD, self.stopwatch.read().load());
        let quantiles = [(MEDIAN, 0.5), (P90, 0.9), (P99, 0.99)];
        quantiles
            .into_iter()
            .fold(load, |sample, (metric, quantile)| {
                sample.and(metric, self.nanos.value_at_quantile(quantile) as f64)
            })
    }
}
