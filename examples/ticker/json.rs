//! The report for programs.

use serde_json::{Value, json};

use crate::options::{Options, name_of};
use crate::record::{QUANTILES, Run};
use crate::schedule::Schedule;

/// tickwheel's figures are at the top level with or without `--compare`, which adds `peers`.
pub fn report(options: &Options, schedule: &Schedule, runs: &[Run]) -> String {
    let mut report = figures(&runs[0]);
    report["settings"] = json!({
        "period_ns": schedule.period.as_nanos() as u64,
        "duration_ns": schedule.duration.as_nanos() as u64,
        "timers": schedule.timers,
        "wait": name_of(options.wait),
        "missed": name_of(options.missed),
        "pin": options.pin,
        "load": options.load,
    });
    if options.compare {
        let peers = runs[1..].iter().map(|run| (run.source.key(), figures(run)));
        report["peers"] = peers.collect();
    }
    format!("{report:#}")
}

fn figures(run: &Run) -> Value {
    let lateness = QUANTILES.map(|(key, _, quantile)| (key, run.lateness.at(quantile)));
    json!({
        "ticks": run.ticks,
        "missed": run.missed,
        "on_time": run.on_time,
        "drift_ns": run.drift_ns,
        "wakeups": run.wakeups,
        "cpu_percent": (run.cpu_percent * 100.0).round() / 100.0,
        "elapsed_ns": run.elapsed.as_nanos() as u64,
        "interrupted": run.interrupted,
        "lateness_ns": Value::from_iter(lateness),
    })
}
