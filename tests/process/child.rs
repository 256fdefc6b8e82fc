//! Runs a test in a process of its own, and looks at that process.

use crate::support::PATIENCE;
use std::{any::type_name_of_val, env, process, thread};

const IN_CHILD: &str = "TICKWHEEL_TEST_IN_CHILD";

/// Runs this binary again for the one test that wrote `body`, and runs `body` there.
pub fn isolated(body: impl FnOnce()) {
    if let Some(child) = spawn(body) {
        finish(child);
    }
}

/// Like `isolated`, but gives the parent the child while it runs.
pub fn spawn(body: impl FnOnce()) -> Option<process::Child> {
    if env::var_os(IN_CHILD).is_some() {
        // A thread that has only just started would still be allocating while the test counts.
        let (started, watchdog) = std::sync::mpsc::channel();
        thread::spawn(move || {
            started.send(()).unwrap();
            thread::sleep(10 * PATIENCE);
            process::abort();
        });
        watchdog.recv().unwrap();
        body();
        return None;
    }
    // The closure's type is named `binary::module::test::{{closure}}`.
    let (_, path) = type_name_of_val(&body).split_once("::").unwrap();
    let test = path.trim_end_matches("::{{closure}}");
    // The thread sanitizer otherwise refuses to start a thread after a fork.
    let options = env::var("TSAN_OPTIONS").unwrap_or_default() + " die_after_fork=0";
    let child = process::Command::new(env::current_exe().unwrap())
        .args([test, "--exact", "--nocapture", "--test-threads=1"])
        .envs([(IN_CHILD, "1"), ("TSAN_OPTIONS", &options)])
        .stdin(process::Stdio::piped())
        .stdout(process::Stdio::piped())
        .stderr(process::Stdio::piped())
        .spawn();
    Some(child.unwrap())
}

pub fn finish(child: process::Child) {
    let output = child.wait_with_output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    let passed = output.status.success() && report.contains(" 1 passed");
    assert!(passed, "{}\n{report}", output.status);
}

/// How many threads and descriptors this process has.
#[cfg(target_os = "linux")]
pub fn threads_and_descriptors() -> [usize; 2] {
    ["/proc/self/task", "/proc/self/fd"].map(|list| std::fs::read_dir(list).unwrap().count())
}
