//! Under tokio an expired timer waits for a poll of I/O. It must wait for a real one, and not for ever.

use crate::{runtimes::*, support::*};
use futures_util::FutureExt;
use std::{future::poll_fn, sync::mpsc, task::Poll, thread};
use tickwheel::{Duration, Instant, sleep, sleep_until, timeout_at};

const ONE_WORKER: Setup = Setup {
    workers: 1,
    hosted: false,
    spawned: false,
};

async fn is_ready(future: &mut (impl Future + Unpin)) -> bool {
    poll_fn(|cx| Poll::Ready(future.poll_unpin(cx).is_ready())).await
}

#[test]
fn a_sleep_ends_a_loop_that_never_yields() {
    in_each(Setup::all().filter(|setup| !setup.hosted), |setup| {
        setup.run(async {
            let (mut limit, mut late_rounds) = (sleep(ms(5)), 0);
            while !is_ready(&mut limit).await {
                if limit.is_elapsed() {
                    thread::sleep(us(10));
                    late_rounds += 1;
                }
                assert!(late_rounds < 50_000, "the sleep never ends");
            }
            assert_reached(limit.deadline());
        });
    });
}

/// An earlier timer of `main` asks the worker to poll I/O. The worker does, but stalls before it can
/// say so, and the reply comes during that stall.
#[test]
fn a_poll_of_io_before_the_deadline_does_not_count() {
    async fn trial(time: Duration) -> Option<bool> {
        let (send, reply) = Route::Socket.open();
        let (stalled, (resume, resumed)) = (Log::new(), mpsc::channel());
        let report = stalled.clone();
        tokio::spawn(async move {
            report.push(());
            _ = resumed.recv();
            tokio::task::yield_now().await;
            report.push(());
            _ = resumed.recv();
        });
        stalled.wait(1);
        let mut earlier = sleep(ms(1));
        thread::sleep(ms(2));
        assert!(!is_ready(&mut earlier).await);
        resume.send(()).unwrap();
        stalled.wait(1);

        let deadline = Instant::now() + time;
        let mut call = timeout_at(deadline, reply);
        send();
        let in_time = Instant::now() < deadline;
        stall_past(deadline);
        if is_ready(&mut call).await {
            return in_time.then_some(false);
        }
        // This keeps the worker from its poller for a while after it has answered the earlier timer.
        tokio::spawn(async { thread::sleep(ms(50)) });
        drop(resume);
        in_time.then_some(call.await.is_ok())
    }
    assert!(with_enough_time(ms(20), |time| ONE_WORKER.run(trial(time))));
}

/// `block_in_place` wakes the worker's deferred tasks without polling I/O.
#[test]
fn a_reply_beats_a_timeout_beside_block_in_place() {
    async fn trial(time: Duration) -> Option<bool> {
        let (send, reply) = Route::Socket.open();
        let deadline = Instant::now() + time;
        let call = timeout_at(deadline, reply);
        send();
        let in_time = Instant::now() < deadline;
        stall_past(deadline);
        tokio::spawn(async { tokio::task::block_in_place(|| thread::sleep(ms(5))) });
        in_time.then_some(call.await.is_ok())
    }
    let setup = Setup {
        spawned: true,
        ..ONE_WORKER
    };
    assert!(with_enough_time(ms(20), |time| setup.run(trial(time))));
}

#[test]
fn sleeps_end_in_a_runtime_that_runs_inside_another() {
    let inner = || {
        let setup = Setup {
            workers: 0,
            ..ONE_WORKER
        };
        setup.run(async { sleep_until(Instant::now() + ms(2)).await });
    };
    ONE_WORKER.run(async move {
        tokio::task::spawn_blocking(inner).await.unwrap();
        let in_place = async move { tokio::task::block_in_place(inner) };
        tokio::spawn(in_place).await.unwrap();
    });
}

#[test]
fn a_sleep_ends_in_a_local_set_that_another_executor_runs() {
    in_each(Setup::all(), |setup| {
        setup.run(async {
            let tasks = tokio::task::LocalSet::new();
            let naps = tasks.spawn_local(async {
                for _ in 0..3 {
                    checked_sleep(ms(2)).await;
                }
            });
            block_on(tasks.run_until(naps)).unwrap();
        });
    });
}

/// The driver can fire both timers between a task's polls of the two.
#[test]
fn an_earlier_timer_that_is_seen_late_does_not_lose_to_a_later_one() {
    let unhosted = |setup: &Setup| setup.is_sequential() && !setup.hosted;
    in_each(Setup::all().filter(unhosted), |setup| {
        setup.run(async move {
            let (task, start) = (Task::new(), Instant::now());
            let (mut earlier, mut later) = (task.arm(ms(1)), task.arm(ms(2)));
            task.wait();
            thread::sleep(ms(3));
            let mut polled_later = false;
            poll_fn(|cx| {
                if !std::mem::replace(&mut polled_later, true) {
                    return later.poll_unpin(cx);
                }
                let (first, second) = (earlier.poll_unpin(cx), later.poll_unpin(cx));
                assert!(first.is_ready() || second.is_pending(), "{setup:?}");
                first
            })
            .await;
            assert_reached(start + ms(1));
        });
    });
}
