//! Under smol, a loop of due timers yields without costing another task or timer its answer.

use std::future::{pending, ready};

use futures_lite::future::{block_on, or, yield_now};
use futures_util::{StreamExt, stream::FuturesUnordered};
use smol::LocalExecutor;
use tickwheel::{Duration, Instant, Sleep, sleep, sleep_until, timeout};

use crate::{MS, bounded};

fn overdue() -> Sleep {
    sleep_until(Instant::now() - 1000 * MS)
}

/// Runs `test` on a thread that it shares with a task that loops on due timers.
fn beside_a_busy_task<T>(test: impl AsyncFnOnce(&LocalExecutor) -> T) -> T {
    let executor = LocalExecutor::new();
    let _busy = executor.spawn(async {
        for _ in 0..10_000_000 {
            overdue().await;
        }
    });
    block_on(executor.run(bounded(test(&executor))))
}

#[test]
fn a_loop_over_a_set_of_due_sleeps_lets_another_task_run() {
    let executor = LocalExecutor::new();
    block_on(executor.run(async {
        let other = executor.spawn(async {});
        let mut set = FuturesUnordered::from_iter((0..8).map(|_| overdue()));
        for _ in 0..40_000 {
            set.next().await;
            set.push(overdue());
        }
        assert!(other.is_finished());
    }));
}

/// The rounds stay within the 16,384 changes of waker after which all of a thread's tasks yield.
#[test]
fn a_new_task_finds_a_past_deadline_ready() {
    beside_a_busy_task(async |executor| {
        for round in 0..2000 {
            let due = async {
                overdue().await;
                true
            };
            assert!(executor.spawn(or(due, ready(false))).await, "round {round}");
        }
    });
}

#[test]
fn a_timeout_of_zero_lets_a_due_sleep_through() {
    beside_a_busy_task(async |_| {
        for round in 0..1000 {
            assert!(timeout(Duration::ZERO, overdue()).await.is_ok(), "{round}");
            if round % 200 == 0 {
                yield_now().await;
            }
        }
    });
}

#[test]
fn a_timeout_ends_a_loop_of_due_sleeps() {
    let endless = async {
        loop {
            sleep(Duration::ZERO).await;
        }
    };
    let outcome: Result<(), _> = block_on(bounded(timeout(5 * MS, endless)));
    assert!(outcome.is_err());
}

#[test]
fn other_executors_can_block_on_timers_inside_a_tokio_task() {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    let task = runtime.spawn(async {
        for _ in 0..3 {
            block_on(bounded(sleep(MS)));
            assert!(smol::block_on(bounded(timeout(MS, pending::<()>()))).is_err());
        }
    });
    runtime.block_on(task).unwrap();
}
