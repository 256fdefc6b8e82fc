//! The cost of a short operation, by criterion.

use std::time::{Duration, Instant};
use std::{env, fs, process};

use criterion::{Criterion, SamplingMode};

use super::ms;

/// Criterion's median, in nanoseconds, for one of the iterations that `run` does and times.
pub fn cost(run: &mut dyn FnMut(u64) -> Duration) -> f64 {
    // Criterion sizes its samples by the time that `run` takes, starting threads included, and
    // could settle on too few iterations to measure. So it counts in units that are long enough.
    let mut unit = 1;
    while (0..2).any(|_| run(unit) < ms(1)) {
        unit *= 2;
    }
    let directory = env::temp_dir().join(format!("tickwheel-criterion-{}", process::id()));
    let mut criterion = Criterion::default()
        .without_plots()
        .output_directory(&directory)
        .sample_size(10)
        .nresamples(1001)
        .warm_up_time(ms(10))
        .measurement_time(ms(100));
    let mut group = criterion.benchmark_group("case");
    group.sampling_mode(SamplingMode::Flat);
    group.bench_function("cost", |bencher| {
        bencher.iter_custom(|units| run(units * unit))
    });
    group.finish();

    let estimates = fs::read(directory.join("case/cost/new/estimates.json")).unwrap();
    fs::remove_dir_all(directory).unwrap();
    let estimates: serde_json::Value = serde_json::from_slice(&estimates).unwrap();
    estimates["median"]["point_estimate"].as_f64().unwrap() / unit as f64
}

/// The cost of an operation that involves no other thread.
pub fn cost_of(mut operation: impl FnMut()) -> f64 {
    cost(&mut |iterations| {
        let start = Instant::now();
        (0..iterations).for_each(|_| operation());
        start.elapsed()
    })
}
