//! Our threads start the same, whichever thread happens to need them first.

use crate::{child::isolated, common::*, support::*};
use libc::pid_t;
use std::{collections::BTreeSet, fs, mem, thread};

fn threads() -> BTreeSet<pid_t> {
    let entries = fs::read_dir("/proc/self/task").unwrap();
    entries
        .map(|entry| {
            entry
                .unwrap()
                .file_name()
                .to_str()
                .unwrap()
                .parse()
                .unwrap()
        })
        .collect()
}

fn main_thread() -> pid_t {
    std::process::id() as pid_t
}

fn this_thread() -> pid_t {
    // SAFETY: the call has no preconditions.
    unsafe { libc::gettid() }
}

/// A line of the thread's `status` file.
fn status(thread: pid_t, name: &str) -> String {
    let lines = fs::read_to_string(format!("/proc/self/task/{thread}/status")).unwrap();
    let value = lines
        .lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    value.unwrap().trim().to_owned()
}

fn niceness(thread: pid_t) -> i32 {
    // SAFETY: the call takes integers only.
    unsafe { libc::getpriority(libc::PRIO_PROCESS, thread as _) }
}

fn set_niceness(niceness: i32) -> bool {
    // SAFETY: the call takes integers only.
    unsafe { libc::setpriority(libc::PRIO_PROCESS, this_thread() as _, niceness) == 0 }
}

/// Has a new thread call `prepare` and then use the first timers. Returns the threads that started.
fn started_after(prepare: impl FnOnce() + Send + 'static) -> Vec<pid_t> {
    let mut others = threads();
    let first_user = thread::spawn(|| {
        prepare();
        let before = status(this_thread(), "SigBlk");
        use_each_kind_of_timer();
        assert_eq!(status(this_thread(), "SigBlk"), before);
        this_thread()
    });
    others.insert(first_user.join().unwrap());
    let ours = Vec::from_iter(&threads() - &others);
    assert!(!ours.is_empty());
    ours
}

#[test]
fn they_block_signals() {
    isolated(|| {
        for thread in started_after(|| {}) {
            let blocked = u64::from_str_radix(&status(thread, "SigBlk"), 16).unwrap();
            for signal in [
                libc::SIGINT,
                libc::SIGTERM,
                libc::SIGCHLD,
                libc::SIGUSR1,
                libc::SIGALRM,
            ] {
                assert_ne!(blocked & 1 << (signal - 1), 0, "signal {signal}");
            }
        }
    });
}

#[test]
fn they_take_the_main_threads_scheduling_policy() {
    isolated(|| {
        // SAFETY: all zeros is a valid `sched_param`, which the call only reads.
        let batch = || unsafe {
            assert_eq!(
                libc::pthread_setschedparam(
                    libc::pthread_self(),
                    libc::SCHED_BATCH,
                    &mem::zeroed()
                ),
                0
            );
        };
        // SAFETY: the call takes an integer only.
        let policy = |thread: pid_t| unsafe { libc::syscall(libc::SYS_sched_getscheduler, thread) };
        for thread in started_after(batch) {
            eventually(|| policy(thread) == policy(main_thread()));
        }
    });
}

#[test]
fn they_take_the_main_threads_affinity() {
    isolated(|| {
        let pin = || {
            let cores = core_affinity::get_core_ids().unwrap();
            assert!(core_affinity::set_for_current(cores[0]));
        };
        for thread in started_after(pin) {
            eventually(|| status(thread, "Cpus_allowed") == status(main_thread(), "Cpus_allowed"));
        }
    });
}

/// Only a privileged thread may become less nice. Without that right, timers still have to work.
#[test]
fn they_take_the_main_threads_niceness_where_the_system_allows() {
    isolated(|| {
        let usual = niceness(main_thread());
        let probe = thread::spawn(move || set_niceness(usual + 3) && set_niceness(usual));
        let allowed = probe.join().unwrap();
        for thread in started_after(move || assert!(set_niceness(usual + 3))) {
            eventually(|| niceness(thread) == if allowed { usual } else { (usual + 3).min(19) });
        }
    });
}
