//! Runs each contender in a fresh process, so that none inherits another's threads or heap.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use super::{Case, Readings, Run};

pub struct Runner {
    this_build: PathBuf,
    /// Cargo's directory for the build with `--cfg tokio_unstable`.
    other_target: PathBuf,
}

impl Runner {
    /// Makes the second build if one of `cases` needs it.
    pub fn prepare(cases: &[Case]) -> Result<Self> {
        ensure!(!cfg!(debug_assertions), "run the benchmarks with --release");
        ensure!(
            !cfg!(tokio_unstable),
            "take tokio_unstable out of RUSTFLAGS"
        );
        let this_build = env::current_exe()?;
        let other_target = this_build.with_file_name("tokio-unstable");
        let mut contenders = cases.iter().flat_map(|case| &case.contenders);
        if contenders.any(|contender| matches!(contender.run, Run::OtherBuild)) {
            eprintln!("Building tokio's alternative timer (--skip tokio-alt leaves it out)");
            let flags = env::var("RUSTFLAGS").unwrap_or_default() + " --cfg tokio_unstable";
            let status = cargo("build")
                .args(["--release", "--quiet", "--target-dir"])
                .arg(&other_target)
                .env("RUSTFLAGS", flags)
                .status()?;
            ensure!(status.success(), "the build with tokio_unstable failed");
        }
        Ok(Self {
            this_build,
            other_target,
        })
    }

    /// Contenders take turns, and a different one starts each round.
    pub fn run(&self, case: &Case, rounds: u32) -> Result<Readings> {
        let other_build = self
            .other_target
            .join("release")
            .join(env!("CARGO_PKG_NAME"));
        let mut readings = Readings::default();
        for round in 0..rounds as usize {
            let turns = case.contenders.iter().cycle().skip(round);
            for contender in turns.take(case.contenders.len()) {
                let program = match contender.run {
                    Run::Here(_) => &self.this_build,
                    Run::OtherBuild => &other_build,
                    Run::Jointly => continue,
                };
                let output = Command::new(program)
                    .args(["--child", &case.name(), contender.name])
                    .env(
                        "CRITERION_HOME",
                        self.this_build.with_file_name("criterion"),
                    )
                    .output()?;
                let (name, status) = (contender.name, output.status);
                let errors = String::from_utf8_lossy(&output.stderr);
                ensure!(status.success(), "{name} ended with {status}\n{errors}");
                let printed = String::from_utf8(output.stdout)?;
                let last_line = printed.lines().last().context("no sample was printed")?;
                readings.add(name, serde_json::from_str(last_line)?);
            }
        }
        Ok(readings)
    }
}

/// The child's side: measures one contender and prints the sample as its last line.
pub fn run_here(cases: &[Case], case: &str, contender: &str) -> Result<()> {
    let case = cases
        .iter()
        .find(|it| it.name() == case)
        .context("no such case")?;
    let found = case.contenders.iter().find(|it| it.name == contender);
    let Run::Here(run) = &found.context("no such contender")?.run else {
        bail!("{contender} does not run alone in this build");
    };
    // Runtimes and drivers catch panics, and a failed check must not go unnoticed.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        std::process::exit(1);
    }));
    nix::unistd::alarm::set(case.limit.as_secs() as u32);
    println!("\n{}", serde_json::to_string(&run())?);
    Ok(())
}

/// A cargo command on this package.
pub fn cargo(subcommand: &str) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command
        .arg(subcommand)
        .current_dir(env!("CARGO_MANIFEST_DIR"));
    command
}
