//! Runs cases under criterion, which filters them, analyses them and keeps their baselines.
//!
//! One iteration, to criterion, is a round: some milliseconds of a workload's steady state. The
//! value that it gets for a round is the case's first metric, such as the CPU for one operation.

use std::collections::HashSet;
use std::env;
use std::panic::{self, AssertUnwindSafe};
use std::process::Command;
use std::time::Duration;

use anyhow::{Error, Result, anyhow, ensure};
use criterion::measurement::{Measurement, ValueFormatter, WallTime};
use criterion::{Bencher, BenchmarkGroup, Criterion, PlottingBackend, SamplingMode};

use super::case::{Case, Contender};
use super::process::Process;
use super::results::Results;
use crate::measure::Sample;

const SAMPLES: u32 = 10;
/// Two rounds to a sample, because criterion warns of a sample that has one iteration.
const ROUNDS: u32 = 2 * SAMPLES;

/// Nanoseconds that a workload has measured itself, with the fraction that a `Duration` would lose.
struct Reported;

impl Measurement for Reported {
    type Intermediate = ();
    type Value = f64;

    fn start(&self) {}

    fn end(&self, (): ()) -> f64 {
        unreachable!("only `iter_custom` is used")
    }

    fn add(&self, a: &f64, b: &f64) -> f64 {
        a + b
    }

    fn zero(&self) -> f64 {
        0.0
    }

    fn to_f64(&self, value: &f64) -> f64 {
        *value
    }

    fn formatter(&self) -> &dyn ValueFormatter {
        WallTime.formatter()
    }
}

/// Criterion with settings for a case of this length, which the command line can override.
fn criterion(length: Duration) -> Criterion<Reported> {
    Criterion::default()
        .with_measurement(Reported)
        .plotting_backend(PlottingBackend::Plotters)
        .sample_size(SAMPLES as usize)
        .nresamples(2000)
        .noise_threshold(0.05)
        // A workload warms itself up. Criterion needs one round to learn how long a round is.
        .warm_up_time(Duration::from_nanos(1))
        .measurement_time(length)
        .configure_from_args()
}

/// Lets criterion answer `--list` or `--help`.
pub fn list(cases: &[Case]) {
    let mut criterion = criterion(Duration::from_secs(1));
    for case in cases {
        let mut group = criterion.benchmark_group(&case.name);
        for contender in &case.contenders {
            bench(&mut group, contender, &mut |_| unreachable!());
        }
    }
}

/// The ids that pass criterion's filter, which it reveals only by listing them.
pub fn selection() -> Result<HashSet<String>> {
    let mut arguments: Vec<_> = env::args().skip(1).collect();
    // These two say how to run, so criterion refuses them in a listing.
    arguments.retain(|it| it != "--test" && !it.starts_with("--profile-time="));
    if let Some(at) = arguments.iter().position(|it| it == "--profile-time") {
        arguments.drain(at..arguments.len().min(at + 2));
    }
    let output = Command::new(env::current_exe()?)
        .arg("--list")
        .args(arguments)
        .output()?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    let complaint = complaint.rsplit("error: ").next().unwrap().trim();
    ensure!(output.status.success(), "{complaint}; see --help");
    let listing = String::from_utf8(output.stdout)?;
    let ids = listing
        .lines()
        .filter_map(|line| line.strip_suffix(": benchmark"));
    Ok(ids.map(String::from).collect())
}

/// Measures the selected contenders of a case, and returns the ids of those that failed.
pub fn run(case: &Case, selection: &HashSet<String>, results: &mut Results) -> Vec<String> {
    let mut criterion = criterion(case.length);
    let mut group = criterion.benchmark_group(&case.name);
    group.sampling_mode(SamplingMode::Flat);
    let mut failed = Vec::new();
    for contender in &case.contenders {
        let id = case.id(contender);
        if !selection.contains(&id) {
            continue;
        }
        let outcome = match case.fixed_rounds {
            Some(rounds) => Process::start(&id)
                .and_then(|mut process| pool(&mut process, rounds.into(), case.length / rounds)),
            None => analyse(&mut group, case, contender),
        };
        match outcome {
            // Criterion runs nothing if it was told to load a baseline.
            Ok(sample) if sample.is_empty() => {}
            Ok(sample) => results.record(case, contender.name, &sample),
            Err(error) => {
                eprintln!("{id} failed: {error:#}");
                failed.push(id);
            }
        }
    }
    failed
}

/// Writes the index of criterion's reports.
pub fn finish() {
    criterion(Duration::from_secs(1)).final_summary();
}

fn pool(process: &mut Process, rounds: u64, length: Duration) -> Result<Sample> {
    (0..rounds).try_fold(Sample::default(), |all, _| {
        Ok(all.join(process.round(length)?))
    })
}

/// Runs the rounds that criterion asks for, and returns them all as one sample.
fn analyse(
    group: &mut BenchmarkGroup<'_, Reported>,
    case: &Case,
    contender: &Contender,
) -> Result<Sample> {
    // Criterion's routines cannot fail, so an error unwinds through it.
    fn escape<T>(error: Error) -> T {
        panic::resume_unwind(Box::new(error))
    }
    let (mut process, mut all) = (None, Sample::default());
    let mut routine = |bencher: &mut Bencher<'_, Reported>| {
        let start = || Process::start(&case.id(contender)).unwrap_or_else(escape);
        let process = process.get_or_insert_with(start);
        bencher.iter_custom(|rounds| {
            let sample = pool(process, rounds, case.length / ROUNDS).unwrap_or_else(escape);
            let value = case.metrics[0].of(&sample);
            all = std::mem::take(&mut all).join(sample);
            value * rounds as f64
        });
    };
    panic::catch_unwind(AssertUnwindSafe(|| bench(group, contender, &mut routine))).map_err(
        |cause| {
            cause
                .downcast()
                .map_or(anyhow!("criterion panicked"), |it| *it)
        },
    )?;
    Ok(all)
}

/// Takes the routine as a trait object, so that criterion's analysis is compiled once.
fn bench(
    group: &mut BenchmarkGroup<'_, Reported>,
    contender: &Contender,
    routine: &mut dyn FnMut(&mut Bencher<'_, Reported>),
) {
    group.bench_function(contender.name, routine);
}
