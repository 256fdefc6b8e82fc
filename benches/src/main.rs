//! Compares tickwheel with its peers and writes `docs/benchmarks.md`. Runs on Linux.
//!
//! `rows` lists the cases, `peers` gives every library of one kind the same interface, `measure`
//! holds the instruments, `suite` runs each contender in a process of its own, and `report` turns
//! the figures into tables and charts.

mod measure;
mod peers;
mod report;
mod rows;
mod suite;

use std::net::SocketAddr;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Parser;

use report::Results;
use suite::{Case, Runner};

/// Compares tickwheel with its peers. With no arguments, runs everything and rewrites
/// docs/benchmarks.md; a selection only prints, unless --save is given.
#[derive(Parser)]
struct Options {
    /// Rows to run, such as W1 F5, or a letter for a whole group
    #[arg(value_delimiter = ',')]
    rows: Vec<String>,
    /// Only the cases whose description contains this text
    #[arg(long, value_name = "TEXT")]
    work: Option<String>,
    /// Only the contenders of these names
    #[arg(
        long,
        value_name = "NAMES",
        value_delimiter = ',',
        conflicts_with = "save"
    )]
    only: Vec<String>,
    /// Leave out the contenders of these names
    #[arg(
        long,
        value_name = "NAMES",
        value_delimiter = ',',
        conflicts_with = "save"
    )]
    skip: Vec<String>,
    /// Run each contender this many times instead of the case's own number
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: Option<u32>,
    /// Write the selected rows to the page, keeping the others
    #[arg(long)]
    save: bool,
    /// List the selected cases and their contenders without running them
    #[arg(long)]
    list: bool,
    /// Rewrite the page from the saved results without running anything
    #[arg(long, exclusive = true)]
    render: bool,
    /// Measure one contender in this process
    #[arg(long, hide = true, num_args = 2)]
    child: Vec<String>,
    /// Act as the client of the server row
    #[arg(long, hide = true)]
    client: Option<SocketAddr>,
}

impl Options {
    fn selects_everything(&self) -> bool {
        self.rows.is_empty() && self.work.is_none() && self.only.is_empty() && self.skip.is_empty()
    }

    fn select(&self, mut cases: Vec<Case>) -> Result<Vec<Case>> {
        for row in &self.rows {
            let known = cases.iter().any(|case| case.answers_to(row));
            ensure!(known, "there is no row {row}; --list shows them all");
        }
        for name in self.only.iter().chain(&self.skip) {
            let mut contenders = cases.iter().flat_map(|case| &case.contenders);
            let known = contenders.any(|it| it.name.eq_ignore_ascii_case(name));
            ensure!(known, "there is no contender {name}; --list shows them all");
        }
        let work = self.work.as_deref().unwrap_or_default().to_lowercase();
        cases.retain_mut(|case| {
            case.contenders.retain(|contender| {
                let named = |name: &String| contender.name.eq_ignore_ascii_case(name);
                (self.only.is_empty() || self.only.iter().any(named))
                    && !self.skip.iter().any(named)
            });
            let wanted = match &self.rows[..] {
                [] => !case.opt_in || self.list,
                rows => rows.iter().any(|row| case.answers_to(row)),
            };
            wanted && !case.contenders.is_empty() && case.work.to_lowercase().contains(&work)
        });
        ensure!(!cases.is_empty(), "no case matches; --list shows them all");
        Ok(cases)
    }
}

fn main() -> ExitCode {
    let Err(error) = run(Options::parse()) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn run(options: Options) -> Result<()> {
    if let Some(server) = options.client {
        return rows::server::client(server);
    }
    if let [case, contender] = &options.child[..] {
        return suite::run_here(&rows::all(), case, contender);
    }
    if options.render {
        return Results::load()?.publish(&rows::all());
    }
    let cases = options.select(rows::all())?;
    if options.list {
        for case in &cases {
            let names: Vec<_> = case.contenders.iter().map(|it| it.name).collect();
            println!("{}\n      {}", case.name(), names.join(", "));
        }
        return Ok(());
    }
    compare(&options, &cases)
}

fn compare(options: &Options, cases: &[Case]) -> Result<()> {
    let everything = options.selects_everything();
    let saving = everything || options.save;
    let mut results = saving.then(|| Results::resume(everything)).transpose()?;
    let runner = Runner::prepare(cases)?;
    let start = Instant::now();
    let mut failed = Vec::new();
    for case in cases {
        let began = Instant::now();
        let outcome = runner.run(case, options.rounds.unwrap_or(case.rounds));
        println!("{}  [{:.1?}]", case.name(), began.elapsed());
        match &outcome {
            Ok(readings) => report::print(case, readings),
            Err(error) => {
                println!("    FAILED: {error:#}");
                failed.push(case.name());
            }
        }
        if let Some(results) = &mut results {
            results.set(case, outcome.ok());
        }
    }
    println!("Finished in {:.0?}", start.elapsed());
    if let Some(results) = results {
        results.publish(&rows::all())?;
    }
    ensure!(failed.is_empty(), "failed: {}", failed.join("; "));
    Ok(())
}
