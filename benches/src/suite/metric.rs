//! The quantities that cases report.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq)]
pub struct Metric {
    pub name: &'static str,
    unit: Unit,
    more_is_better: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Unit {
    Nanoseconds,
    Percent,
    Count,
}

pub const COST: Metric = Metric::time("time");
pub const CPU: Metric = Metric::time("CPU");
pub const PAUSE: Metric = Metric::time("longest step");
pub const MEDIAN: Metric = Metric::time("median lateness");
pub const P90: Metric = Metric::time("p90 lateness");
pub const P99: Metric = Metric::time("p99 lateness");
pub const LOAD: Metric = Metric::new("share of a core", Unit::Percent);
pub const BYTES: Metric = Metric::count("bytes");
pub const ALLOCATIONS: Metric = Metric::count("allocations");
pub const SYSCALLS: Metric = Metric::count("system calls");
pub const SWITCHES: Metric = Metric::count("context switches a second");
pub const WAKEUPS: Metric = Metric::count("wake-ups a second");

impl Metric {
    const fn new(name: &'static str, unit: Unit) -> Self {
        Self {
            name,
            unit,
            more_is_better: false,
        }
    }

    /// Nanoseconds; fewer are better.
    pub const fn time(name: &'static str) -> Self {
        Self::new(name, Unit::Nanoseconds)
    }

    /// A number of things; fewer are better.
    pub const fn count(name: &'static str) -> Self {
        Self::new(name, Unit::Count)
    }

    /// A percentage; more is better.
    pub const fn score(name: &'static str) -> Self {
        Self {
            more_is_better: true,
            ..Self::new(name, Unit::Percent)
        }
    }

    /// How many times better `ours` is than `theirs`.
    pub fn ratio(self, ours: f64, theirs: f64) -> f64 {
        match (ours == theirs, self.more_is_better) {
            (true, _) => 1.0,
            (false, true) => ours / theirs,
            (false, false) => theirs / ours.max(0.0),
        }
    }

    pub fn show(self, value: f64) -> String {
        let (scale, suffix) = match self.unit {
            Unit::Nanoseconds if value.abs() >= 1e6 => (1e6, " ms"),
            Unit::Nanoseconds if value.abs() >= 1e3 => (1e3, " µs"),
            Unit::Nanoseconds => (1.0, " ns"),
            Unit::Percent => (1.0, "%"),
            Unit::Count => (1.0, ""),
        };
        format!("{}{suffix}", significant(value / scale, 3))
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

/// The middle value, or the mean of the middle two.
pub fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

/// What one process measured: the contender if it is not the one that ran, metric and value.
#[derive(Default, Serialize, Deserialize)]
pub struct Sample(Vec<(Option<String>, String, f64)>);

impl Sample {
    pub fn of(metric: Metric, value: f64) -> Self {
        Self::default().and(metric, value)
    }

    pub fn and(mut self, metric: Metric, value: f64) -> Self {
        self.0.push((None, metric.name.into(), value));
        self
    }

    pub fn and_for(mut self, contender: &str, metric: Metric, value: f64) -> Self {
        self.0
            .push((Some(contender.into()), metric.name.into(), value));
        self
    }
}

/// Every round's value, by contender and metric.
#[derive(Default, Serialize, Deserialize)]
pub struct Readings(BTreeMap<String, BTreeMap<String, Vec<f64>>>);

impl Readings {
    pub fn add(&mut self, runner: &str, sample: Sample) {
        for (contender, metric, value) in sample.0 {
            let metrics = self
                .0
                .entry(contender.unwrap_or(runner.into()))
                .or_default();
            metrics
                .entry(metric)
                .or_default()
                .push(significant(value, 4));
        }
    }

    pub fn rounds(&self, contender: &str, metric: Metric) -> Option<&[f64]> {
        Some(self.0.get(contender)?.get(metric.name)?)
    }

    pub fn value(&self, contender: &str, metric: Metric) -> Option<f64> {
        self.rounds(contender, metric).map(median)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_shown_in_a_fitting_unit() {
        let shown = [0.0, 12.345, 1234.0, 18e6, -2500.0].map(|value| COST.show(value));
        assert_eq!(shown, ["0 ns", "12.3 ns", "1.23 µs", "18 ms", "-2.5 µs"]);
        assert_eq!(SWITCHES.show(2412.6), "2413");
    }

    #[test]
    fn a_ratio_above_one_is_a_win_in_either_direction() {
        assert_eq!(COST.ratio(50.0, 100.0), 2.0);
        assert_eq!(Metric::score("on time").ratio(50.0, 100.0), 0.5);
        assert_eq!(SYSCALLS.ratio(0.0, 0.0), 1.0);
    }
}
