//! The quantities that cases report, and how each comes from a sample.

use crate::measure::Sample;
use crate::measure::Series::{self, *};

#[derive(Clone, Copy)]
pub struct Metric {
    pub name: &'static str,
    unit: Unit,
    formula: Formula,
    more_is_better: bool,
}

#[derive(Clone, Copy)]
enum Unit {
    Nanoseconds,
    Percent,
    Count,
    PerSecond,
}

#[derive(Clone, Copy)]
enum Formula {
    /// One total divided by another. Unlike a median, this counts work that comes in rare lumps.
    Quotient(Series, Series),
    Quantile(Series, f64),
    /// An end of the 95% confidence interval of the median: -1 for the lower, 1 for the upper.
    Bound(Series, f64),
}

use {Formula::*, Unit::*};

pub const CPU: Metric = Metric::new("CPU", Nanoseconds, Quotient(Cpu, Operations));
pub const LOAD: Metric = Metric::new("share of a core", Percent, Quotient(Cpu, Elapsed));
pub const RATE: Metric = Metric::new("rate", PerSecond, Quotient(Operations, Elapsed)).rising();
pub const TIME: Metric = Metric::new("time", Nanoseconds, Quotient(Elapsed, Operations));
pub const MEDIAN: Metric = Metric::new("median", Nanoseconds, Quantile(Delay, 0.5));
pub const P90: Metric = Metric::new("p90", Nanoseconds, Quantile(Delay, 0.9));
pub const P99: Metric = Metric::new("p99", Nanoseconds, Quantile(Delay, 0.99));
pub const LONGEST: Metric = Metric::new("longest call", Nanoseconds, Quantile(Delay, 1.0));
pub const DRIFT: Metric = Metric::new("drift", Nanoseconds, Quantile(Drift, 0.5));
pub const ON_TIME: Metric = Metric::new("on time", Percent, Quotient(OnTime, Operations)).rising();
pub const ADDED: Metric = Metric::new("timers' CPU", Nanoseconds, Quantile(Added, 0.5));
pub const ADDED_LOW: Metric = Metric::new("95% from", Nanoseconds, Bound(Added, -1.0));
pub const ADDED_HIGH: Metric = Metric::new("95% to", Nanoseconds, Bound(Added, 1.0));
pub const BYTES: Metric = Metric::new("bytes", Count, Quantile(Bytes, 1.0));
pub const DESCRIPTORS: Metric = Metric::new("descriptors", Count, Quantile(Descriptors, 1.0));
pub const ALLOCATIONS: Metric =
    Metric::new("allocations", Count, Quotient(Allocations, Operations));
pub const SYSCALLS: Metric = Metric::new("system calls", Count, Quotient(Syscalls, Operations));
pub const SWITCHES: Metric =
    Metric::new("context switches", PerSecond, Quotient(Switches, Elapsed));

impl Metric {
    const fn new(name: &'static str, unit: Unit, formula: Formula) -> Self {
        Self {
            name,
            unit,
            formula,
            more_is_better: false,
        }
    }

    const fn rising(mut self) -> Self {
        self.more_is_better = true;
        self
    }

    pub fn of(self, sample: &Sample) -> f64 {
        match self.formula {
            Quotient(above, below) => sample.total(above) / sample.total(below),
            Quantile(series, share) => sample.quantile(series, share),
            Bound(series, side) => {
                // The number of values below the true median is binomial, so its share has a
                // standard deviation of 0.5 / sqrt(n), whatever the values' distribution.
                let deviation = 0.5 / (sample.values(series).len() as f64).sqrt();
                sample.quantile(series, 0.5 + side * 1.96 * deviation)
            }
        }
    }

    /// A key that sorts better values first.
    pub fn rank(self, value: f64) -> f64 {
        if self.more_is_better { -value } else { value }
    }

    /// How many times better `ours` is than `theirs`, if that can be said.
    pub fn ratio(self, ours: f64, theirs: f64) -> Option<f64> {
        let ratio = match self.more_is_better {
            true => ours / theirs,
            false => theirs / ours,
        };
        let is_bound = matches!(self.formula, Bound(..));
        (ours >= 0.0 && theirs >= 0.0 && ratio.is_finite() && !is_bound).then_some(ratio)
    }

    pub fn show(self, value: f64) -> String {
        let (value, suffix) = match self.unit {
            Nanoseconds if value.abs() >= 1e6 => (value / 1e6, " ms"),
            Nanoseconds if value.abs() >= 1e3 => (value / 1e3, " µs"),
            Nanoseconds => (value, " ns"),
            Percent => (value * 100.0, "%"),
            PerSecond if value >= 1e-4 => (value * 1e3, "M/s"),
            PerSecond => (value * 1e9, "/s"),
            Count => (value, ""),
        };
        format!("{}{suffix}", significant(value, 3))
    }
}

/// Rounds off the decimals beyond `digits` significant digits.
pub fn significant(value: f64, digits: i32) -> f64 {
    if !value.is_normal() {
        return value;
    }
    let decimals = digits - 1 - value.abs().log10().floor() as i32;
    let scale = 10f64.powi(decimals.max(0));
    (value * scale).round() / scale
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_shown_in_a_fitting_unit() {
        let shown = [0.0, 12.345, 1234.0, 18e6, -2500.0].map(|value| CPU.show(value));
        assert_eq!(shown, ["0 ns", "12.3 ns", "1.23 µs", "18 ms", "-2.5 µs"]);
        assert_eq!(SWITCHES.show(2412.6e-9), "2413/s");
        assert_eq!(RATE.show(5.5e-3), "5.5M/s");
    }

    #[test]
    fn a_ratio_above_one_is_a_win_in_either_direction() {
        assert_eq!(CPU.ratio(50.0, 100.0), Some(2.0));
        assert_eq!(RATE.ratio(50.0, 100.0), Some(0.5));
        assert_eq!(DESCRIPTORS.ratio(2.0, 0.0), Some(0.0));
        assert_eq!(CPU.ratio(-3.0, 100.0), None);
    }

    #[test]
    fn a_cost_counts_a_round_in_which_work_piled_up() {
        let rounds = Sample::default()
            .with(Cpu, [100.0, 100.0, 100.0])
            .with(Operations, [10.0, 1.0, 9.0]);
        assert_eq!(CPU.of(&rounds), 15.0);
    }

    #[test]
    fn the_interval_of_a_median_narrows_with_the_root_of_the_count() {
        let sample = Sample::default().with(Added, (1..=100).map(f64::from));
        assert_eq!(
            [ADDED_LOW, ADDED_HIGH].map(|it| it.of(&sample)),
            [41.0, 60.0]
        );
    }
}
