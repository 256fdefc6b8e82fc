//! Builds an example program.

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

/// Cargo builds no example for a lone test target, so ask it to, and to say where it put it.
pub fn example(name: &str) -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(env!("CARGO_MANIFEST_DIR"));
    cargo.args([
        "build",
        "--example",
        name,
        "--message-format=json-render-diagnostics",
    ]);
    cargo.args((!cfg!(debug_assertions)).then_some("--release"));
    let output = cargo.output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<Value>()
        .find_map(|message| message.unwrap()["executable"].as_str().map(PathBuf::from))
        .expect("cargo names the executable")
}
