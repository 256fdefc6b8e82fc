//! Interrupts and inspects a ticker while it runs.

use std::process::Child;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::program::{Scratch, due, number, parse, ticker};

/// A ticker that is killed if its test fails.
struct Running(Option<Child>, Scratch);

impl Running {
    /// Returns once the CSV file shows `text`, by when Ctrl-C is being handled.
    fn until(name: &str, args: &str, text: &str) -> Self {
        let csv = Scratch::new(name);
        let child = ticker(args)
            .arg("--json")
            .arg("--csv")
            .arg(&csv.0)
            .spawn()
            .unwrap();
        let running = Self(Some(child), csv);
        wait_for(text, || {
            running.1.0.exists() && running.1.read().contains(text)
        });
        running
    }

    fn id(&self) -> u32 {
        self.0.as_ref().unwrap().id()
    }

    /// Sends Ctrl-C, and gives the report and the number of rows written.
    fn interrupt(mut self) -> (Value, usize) {
        // SAFETY: `kill` takes no pointers, and the child is not reaped, so the id is its own.
        let status = unsafe { libc::kill(self.id() as libc::pid_t, libc::SIGINT) };
        assert_eq!(status, 0);
        wait_for("the exit", || {
            self.0.as_mut().unwrap().try_wait().unwrap().is_some()
        });
        let json = parse(self.0.take().unwrap().wait_with_output().unwrap());
        (json, self.1.read().lines().count() - 1)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

fn wait_for(what: &str, mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(
            start.elapsed() < Duration::from_secs(60),
            "still waiting for {what}"
        );
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[test]
fn ctrl_c_reports_the_run_so_far() {
    let (run, rows) = Running::until("so-far.csv", "--duration 1h", "tickwheel").interrupt();
    assert_eq!(run["interrupted"], true);
    assert_eq!(run["ticks"], rows);
    assert_eq!(due(&run), number(&run["elapsed_ns"]) / 100_000);
}

#[test]
fn ctrl_c_does_not_wait_for_a_distant_tick() {
    for wait in ["sleep", "precise", "yield", "spin"] {
        let args = format!("--period 1h --duration 1d --wait {wait} --compare");
        let running = Running::until("distant.csv", &args, "source");
        // Time to enter the wait. The outcome is the same if it has not.
        std::thread::sleep(Duration::from_millis(50));
        let (run, _) = running.interrupt();
        assert_eq!(due(&run), 0);
        assert_eq!(run["lateness_ns"]["p50"], Value::Null);
        assert_eq!(run["peers"], serde_json::json!({}));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn only_the_ticking_thread_is_pinned() {
    use std::fs;
    use std::path::{Path, PathBuf};

    let cpu = core_affinity::get_core_ids().unwrap()[0].id;
    let args = format!("--duration 1h --pin {cpu} --load 2");
    let running = Running::until("pinned.csv", &args, "tickwheel");
    let field = |task: &Path, name: &str| {
        let status = fs::read_to_string(task.join("status")).unwrap();
        let value = status.lines().find_map(|line| line.strip_prefix(name));
        value.unwrap().trim().to_owned()
    };
    let process = PathBuf::from(format!("/proc/{}", running.id()));
    assert_eq!(field(&process, "Cpus_allowed_list:"), cpu.to_string());

    let load = || -> Vec<_> {
        let tasks = fs::read_dir(process.join("task"))
            .unwrap()
            .map(|task| task.unwrap().path());
        let busy = |task: &PathBuf| {
            field(task, "Name:") == "load" && field(task, "State:").starts_with('R')
        };
        tasks.filter(busy).collect()
    };
    wait_for("two busy threads", || load().len() == 2);
    let everywhere = field("/proc/thread-self".as_ref(), "Cpus_allowed_list:");
    assert!(
        load()
            .iter()
            .all(|task| field(task, "Cpus_allowed_list:") == everywhere)
    );
}
