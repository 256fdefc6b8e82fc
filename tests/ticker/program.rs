//! Builds the ticker, runs it and reads what it prints.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::sync::LazyLock;

use serde_json::Value;

#[path = "../examples/build.rs"]
mod build;

static TICKER: LazyLock<PathBuf> = LazyLock::new(|| build::example("ticker"));

pub fn ticker(args: &str) -> Command {
    let mut command = Command::new(&*TICKER);
    command.args(args.split_whitespace());
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// The report of a run that succeeded, with nothing on stderr, which is not a terminal.
#[track_caller]
pub fn report(output: Output) -> String {
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    assert!(output.status.success(), "{}", output.status);
    String::from_utf8(output.stdout).unwrap()
}

/// A JSON report, in which no tick may be early.
#[track_caller]
pub fn parse(output: Output) -> Value {
    let json: Value = serde_json::from_str(&report(output)).unwrap();
    let peers = json["peers"]
        .as_object()
        .into_iter()
        .flat_map(|peers| peers.values());
    for run in peers.chain([&json]).filter(|run| run["ticks"] != 0) {
        assert!(number(&run["lateness_ns"]["min"]) >= 0, "early: {run}");
    }
    json
}

#[track_caller]
pub fn json(command: &mut Command) -> Value {
    parse(command.arg("--json").output().unwrap())
}

#[track_caller]
pub fn number(value: &Value) -> i64 {
    value.as_i64().expect("an integer")
}

#[track_caller]
pub fn due(run: &Value) -> i64 {
    number(&run["ticks"]) + number(&run["missed"])
}

#[track_caller]
pub fn assert_refused(command: &mut Command, cause: &str) {
    let output = command.output().unwrap();
    let error = String::from_utf8(output.stderr).unwrap();
    assert!(
        matches!(output.status.code(), Some(1 | 2)),
        "{command:?}: {}",
        output.status
    );
    assert!(output.stdout.is_empty(), "{command:?}");
    assert_eq!(error.lines().count(), 1, "{command:?}: {error}");
    assert!(
        error.starts_with("error: ") && error.contains(cause),
        "{command:?}: {error}"
    );
}

/// A file name that no other test uses; the file is removed on drop.
pub struct Scratch(pub PathBuf);

impl Scratch {
    pub fn new(name: &str) -> Self {
        let name = format!("ticker-{}-{name}", std::process::id());
        Self(PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name))
    }

    pub fn read(&self) -> String {
        fs::read_to_string(&self.0).unwrap()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}
