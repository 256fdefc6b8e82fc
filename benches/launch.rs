//! What `cargo bench` runs in the repository's root: it builds and starts the package beside it.
//!
//! The comparison is a build of its own for two reasons. The peers stay out of the root package's
//! tests and examples, and that package's dev-dependencies, which turn on tokio's `test-util` and
//! so slow down every timer, stay out of the comparison.

use std::env;
use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    // `cargo test --all-targets` also starts this program, but without the flag.
    if !env::args().any(|argument| argument == "--bench") {
        return ExitCode::SUCCESS;
    }
    let status = Command::new(env!("CARGO"))
        .args(["run", "--release", "--package", "tickwheel-benches", "--"])
        .args(env::args_os().skip(1))
        .status()
        .expect("cargo could not be started");
    if status.success() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
