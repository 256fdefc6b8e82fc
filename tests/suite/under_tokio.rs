//! The timers in tokio's tasks, with no set-up.

use crate::support::*;
use std::future::pending;
use tickwheel::{Duration, Instant, interval_at, sleep, timeout};
use tokio::runtime::{Builder, Runtime};

/// Builders of both flavours, with no driver enabled.
pub fn flavours() -> [Builder; 2] {
    let mut threaded = Builder::new_multi_thread();
    threaded.worker_threads(2);
    [Builder::new_current_thread(), threaded]
}

/// Runs a future on a runtime, and fails if it hangs. The watchdog is no timer of ours.
#[track_caller]
pub fn run<F: Future>(runtime: &Runtime, future: F) -> F::Output {
    let (finished, watched) = std::sync::mpsc::channel::<()>();
    let (alarm, rung) = tokio::sync::oneshot::channel::<()>();
    std::thread::spawn(move || drop((watched.recv_timeout(PATIENCE), alarm)));
    let output = runtime.block_on(async {
        tokio::select! { biased; _ = rung => None, output = future => Some(output) }
    });
    drop(finished);
    output.expect("the runtime hung")
}

/// Many tasks sleep at once, moving between workers if there are several.
pub async fn sleep_in_many_tasks() {
    let mut tasks = tokio::task::JoinSet::new();
    for task in 0..200 {
        tasks.spawn(async move {
            for round in 0..5 {
                let nap = checked_sleep(us((task * 37 + round * 501) % 3000));
                timeout(HOUR, nap).await.unwrap();
            }
        });
    }
    tasks.join_all().await;
}

pub async fn time_out_a_task_that_spends_its_whole_budget() {
    for limit in [Duration::ZERO, ms(10)] {
        let start = Instant::now();
        let greedy = async {
            loop {
                tokio::task::consume_budget().await;
            }
        };
        let outcome: Result<(), _> = tokio::spawn(timeout(limit, greedy)).await.unwrap();
        assert!(outcome.is_err());
        assert_reached(start + limit);
    }
}

#[test]
fn both_flavours_work_with_and_without_their_own_drivers() {
    for mut flavour in flavours() {
        run(&flavour.build().unwrap(), sleep_in_many_tasks());
        run(
            &flavour.enable_all().build().unwrap(),
            sleep_in_many_tasks(),
        );
    }
}

#[test]
fn a_timeout_ends_a_task_that_spends_its_whole_budget() {
    for mut flavour in flavours() {
        run(
            &flavour.build().unwrap(),
            time_out_a_task_that_spends_its_whole_budget(),
        );
    }
}

#[test]
fn tasks_that_loop_on_due_timers_let_the_thread_run_others_and_shut_down() {
    let runtime = Builder::new_current_thread().build().unwrap();
    runtime.spawn(async {
        for _ in patiently(0u64..) {
            sleep(Duration::ZERO).await;
        }
    });
    runtime.spawn(async {
        let mut overdue = interval_at(Instant::now() - YEAR, NANOSECOND);
        for _ in patiently(0u64..) {
            overdue.tick().await;
        }
    });
    run(&runtime, runtime.spawn(checked_sleep(ms(5)))).unwrap();
}

#[test]
#[cfg(feature = "tokio")]
fn due_timers_spend_the_tasks_budget() {
    run(&Builder::new_current_thread().build().unwrap(), async {
        // Fewer than make a timer yield of its own accord, but more than is left of the budget.
        for _ in 0..100 {
            tokio::task::consume_budget().await;
        }
        let mut due = (0..100).map(|_| sleep(Duration::ZERO));
        assert!(due.any(|mut nap| poll_with(std::task::Waker::noop(), &mut nap).is_pending()));
    });
}

#[test]
fn due_timers_complete_in_another_executor_inside_a_task() {
    for mut flavour in flavours() {
        let nested = async { (0..1000).for_each(|_| block_on(sleep(Duration::ZERO))) };
        let runtime = flavour.build().unwrap();
        run(&runtime, runtime.spawn(nested)).unwrap();
    }
}

#[test]
fn a_manual_clock_governs_tasks() {
    let (clock, start, _guard) = manual_clock();
    run(&Builder::new_current_thread().build().unwrap(), async {
        let task = tokio::spawn(timeout(YEAR, pending::<()>()));
        tokio::task::yield_now().await;
        clock.advance(YEAR - NANOSECOND);
        tokio::task::yield_now().await;
        assert!(!task.is_finished());
        clock.advance(NANOSECOND);
        assert!(task.await.unwrap().is_err() && start.elapsed() == YEAR);
    });
}

/// Keeps 2,000 tasks firing for a while, among timers whose tasks never poll them. Returns how many
/// of those the runtime's own threads woke.
#[cfg(feature = "tokio")]
async fn fire_a_crowd_with_deaf_timers() -> usize {
    let (mut tasks, woken) = (tokio::task::JoinSet::new(), Log::new());
    for task in 0..2000 {
        let woken = woken.clone();
        tasks.spawn(async move {
            let (delay, start) = (ms(40) + us(task * 37 % 2000 * 20), Instant::now());
            let on_driver = || std::thread::current().name() == Some("tickwheel");
            let note = woken.writer(move || (start.elapsed() >= delay, on_driver()));
            let deaf = (task % 4 == 0).then(|| arm(&waker_fn(note), delay));
            for _ in 0..3 {
                checked_sleep(delay).await;
            }
            [deaf]
        });
    }
    let _deaf = tasks.join_all().await;
    let woken = woken.wait(500);
    assert!(woken.len() == 500 && woken.iter().all(|&(in_time, _)| in_time));
    woken.iter().filter(|&&(_, on_driver)| !on_driver).count()
}

#[test]
#[cfg(feature = "tokio")]
fn a_runtime_wakes_its_own_crowd_and_loses_none() {
    for mut flavour in flavours() {
        let runtime = flavour.build().unwrap();
        // A runtime that is kept from running leaves the crowd to the driver.
        assert!((0..20).any(|_| run(&runtime, fire_a_crowd_with_deaf_timers()) > 0));
    }
}

#[test]
fn a_sleep_of_a_nanosecond_is_over_by_its_first_poll() {
    run(&Builder::new_current_thread().build().unwrap(), async {
        let mut nap = sleep(NANOSECOND);
        while !nap.is_elapsed() {}
        assert!(poll_with(&Task::new().waker, &mut nap).is_ready());
    });
}
