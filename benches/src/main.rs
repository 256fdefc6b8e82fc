//! Compares tickwheel with its peers and writes `docs/benchmarks.md`. Runs on Linux.
//!
//! `rows` lists the cases, `peers` gives every library of one kind the same interface, `measure`
//! holds the instruments, `suite` runs each contender in a process of its own under criterion, and
//! `report` turns the figures into tables and charts.

mod measure;
mod peers;
mod report;
mod rows;
mod suite;

use std::any::{Any, TypeId};
use std::env;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};
use std::time::Instant;

use anyhow::{Result, ensure};

use suite::{Case, Results};

const HELP: &str = "\
Besides criterion's options, which follow:
      --full  Adds the sweep over sizes and shapes, and a ticker that runs for ten minutes
      --save  Records the figures in benches/results.tsv and rewrites docs/benchmarks.md
";

/// Holds the options in [`HELP`], once they have been taken off the command line.
const OPTIONS: &str = "TICKWHEEL_BENCH_OPTIONS";

fn main() -> ExitCode {
    let Err(error) = run() else {
        return ExitCode::SUCCESS;
    };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn run() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let mut cases = rows::all();
    if let [flag, id] = &arguments[..]
        && flag == suite::CHILD
    {
        return suite::serve(&cases, id);
    }
    let Ok(options) = env::var(OPTIONS) else {
        return restart(arguments);
    };
    cases.retain(|case| !case.on_demand || options.contains("--full"));
    let given = |flags: &[&str]| arguments.iter().any(|it| flags.contains(&it.as_str()));
    if given(&["-h", "--help"]) {
        println!("{HELP}");
    }
    if given(&["-h", "--help", "--list"]) {
        suite::list(&cases);
        return Ok(());
    }
    let save = options.contains("--save");
    ensure!(
        !(save && given(&["--test"])),
        "--test runs too briefly for --save"
    );
    compare(&cases, save)
}

/// Criterion reads the command line itself and rejects what it does not know, so this starts the
/// program again with our own options in the environment.
fn restart(mut arguments: Vec<String>) -> Result<()> {
    arguments.retain(|argument| argument != "--bench");
    let is_ours = |argument: &String| argument == "--full" || argument == "--save";
    let (ours, criterions): (Vec<_>, Vec<_>) = arguments.into_iter().partition(is_ours);
    let error = Command::new(env::current_exe()?)
        .arg("--bench")
        .args(criterions)
        .env(OPTIONS, ours.join(" "))
        .exec();
    Err(error.into())
}

fn compare(cases: &[Case], save: bool) -> Result<()> {
    ensure!(!cfg!(debug_assertions), "build this with --release");
    ensure!(
        !tokio_has_test_util(),
        "tokio's test-util feature is on and slows every timer: build this package alone"
    );
    let selection = suite::selection()?;
    ensure!(
        save || !selection.is_empty(),
        "no benchmark matches; --full --list shows them all"
    );
    let start = Instant::now();
    let (mut results, mut failed) = (Results::default(), Vec::new());
    for case in cases {
        failed.extend(suite::run(case, &selection, &mut results));
        print!("{}", report::ratios(case, &results));
    }
    suite::finish();
    println!("\nFinished in {:.0?}.\n", start.elapsed());
    for case in cases {
        print!("{}", report::ratios(case, &results));
    }
    if save {
        report::publish(&rows::all(), &results)?;
    }
    ensure!(failed.is_empty(), "failed: {}", failed.join(", "));
    Ok(())
}

/// The glob import hides the outer `pause` only if tokio has one, which returns `()`.
#[allow(dead_code, unused_imports)]
fn tokio_has_test_util() -> bool {
    fn pause() -> bool {
        false
    }
    fn returns_unit<T: Any>(_: fn() -> T) -> bool {
        TypeId::of::<T>() == TypeId::of::<()>()
    }
    {
        use tokio::time::*;
        returns_unit(pause)
    }
}
