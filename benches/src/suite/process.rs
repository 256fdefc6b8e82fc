//! Each contender runs in a process of its own, so that none inherits another's threads or heap.
//!
//! The parent writes the length of a round in nanoseconds as one line, and the child answers with
//! a line that holds the round's [`Sample`]. The child's first line says that it is ready.

use std::io::{self, BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;
use std::{env, panic};

use anyhow::{Context, Result, bail};
use nix::sys::{prctl, signal::Signal};
use nix::unistd::alarm;

use super::case::Case;
use crate::measure::Sample;

/// The flag that starts a child, followed by the id of its benchmark.
pub const CHILD: &str = "--child";

/// Seconds after which a child that has not finished its set-up or a round is taken to hang.
const PATIENCE: u32 = 120;

pub struct Process {
    child: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Process {
    /// Returns once the workload is in its steady state.
    pub fn start(id: &str) -> Result<Self> {
        let mut child = Command::new(env::current_exe()?)
            .args([CHILD, id])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let answers = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut process = Self { child, answers };
        process.answer()?;
        Ok(process)
    }

    pub fn round(&mut self, length: Duration) -> Result<Sample> {
        let request = format!("{}\n", length.as_nanos());
        let requests = self.child.stdin.as_mut().unwrap();
        requests.write_all(request.as_bytes())?;
        Ok(serde_json::from_str(&self.answer()?)?)
    }

    fn answer(&mut self) -> Result<String> {
        match self.answers.next() {
            Some(line) => Ok(line?),
            None => bail!("its process ended with {}", self.child.wait()?),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// The child's side.
pub fn serve(cases: &[Case], id: &str) -> Result<()> {
    let contender = cases
        .iter()
        .find_map(|case| case.contenders.iter().find(|it| case.id(it) == id))
        .context("no such benchmark")?;
    // Runtimes and drivers catch panics, and a failed check must not go unnoticed.
    panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        std::process::exit(1);
    }));
    prctl::set_pdeathsig(Signal::SIGKILL)?;
    alarm::set(PATIENCE);
    let mut round = (contender.start)();
    println!("ready");
    for request in io::stdin().lines() {
        let length = Duration::from_nanos(request?.parse()?);
        alarm::set(PATIENCE + length.as_secs() as u32);
        println!("{}", serde_json::to_string(&round(length))?);
    }
    Ok(())
}
