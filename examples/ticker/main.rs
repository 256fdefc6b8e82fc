//! Runs periodic timers on a [`tickwheel::Reactor`] and reports how late their ticks were.
//!
//! ```sh
//! cargo run --release --example ticker
//! cargo run --release --example ticker -- --help
//! ```
//!
//! `reactor.rs` holds the event loop; the rest reads options, measures and reports.

mod csv;
mod json;
mod machine;
mod options;
mod peers;
mod plot;
mod reactor;
mod record;
mod schedule;
mod text;
mod values;
mod watch;

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use csv::Csv;
use machine::Load;
use options::Options;
use record::{Recorder, Run, Source};
use schedule::Schedule;
use watch::Watch;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    match Options::from_command_line().map(run) {
        Ok(Ok(())) => ExitCode::SUCCESS,
        Ok(Err(error)) => fail(error, 1),
        Err(error) => fail(error, 2),
    }
}

fn fail(error: Box<dyn std::error::Error>, code: u8) -> ExitCode {
    let message = error.to_string();
    let words: Vec<_> = message.split_whitespace().collect();
    // With stderr closed, the exit code is all that can be said.
    let _ = writeln!(io::stderr(), "error: {}", words.join(" "));
    ExitCode::from(code)
}

fn run((options, schedule): (Options, Schedule)) -> Result<()> {
    let watch = Watch::start()?;
    let load = Load::start(options.load)?;
    // Threads inherit affinity, so every other thread has to exist by now.
    if let Some(cpu) = options.pin {
        machine::pin(cpu)?;
    }
    // A bad path should fail before the run, not after it.
    let csv = options.csv.as_deref().map(Csv::create).transpose()?;
    if let Some(path) = &options.plot {
        File::create(path).map_err(|error| cannot_write(path, error))?;
    }

    let sources: &[Source] = match options.compare {
        true => &[
            Source::Tickwheel,
            Source::ThreadSleep,
            Source::TokioInterval,
        ],
        false => &[Source::Tickwheel],
    };
    let mut runs: Vec<Run> = Vec::new();
    for &source in sources {
        let csv = csv.as_ref().map(Csv::try_clone).transpose()?;
        let recorder = Recorder::new(source, schedule, watch.clone(), csv)?;
        let run = match source {
            Source::Tickwheel => reactor::run(recorder, options.wait.into()),
            Source::ThreadSleep => peers::thread_sleep(recorder),
            Source::TokioInterval => peers::tokio_interval(recorder),
        };
        watch.hide_progress();
        runs.push(run?);
        if watch.interrupted() {
            break;
        }
    }
    drop(load);

    let report = match options.json {
        true => json::report(&options, &schedule, &runs),
        false => text::report(&options, &schedule, &runs),
    };
    let printed = print(&report);
    if let Some(path) = &options.plot {
        let svg = plot::svg(&text::heading(&options, &schedule).join(", "), &runs)?;
        std::fs::write(path, svg).map_err(|error| cannot_write(path, error))?;
    }
    printed
}

/// Writes to stdout. A reader that has left, as `head` does, is not an error.
fn print(report: &str) -> Result<()> {
    match writeln!(io::stdout(), "{report}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write the report: {error}").into())
        }
        _ => Ok(()),
    }
}

fn cannot_write(path: &Path, error: io::Error) -> String {
    format!("cannot write {}: {error}", path.display())
}
