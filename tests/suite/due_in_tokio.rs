//! Under tokio, the task's budget alone decides whether a due timer is ready.

use crate::{
    library::{Library::Tickwheel, Timer},
    runtimes::*,
    support::*,
};
use futures_util::{FutureExt, StreamExt, stream::FuturesUnordered};
use std::future::{pending, ready};
use std::sync::{Arc, Barrier};
use tickwheel::{Duration, Instant, sleep, sleep_until, timeout};
use tokio::task::{coop, unconstrained};

const TIMERS: [Timer; 5] = [
    Timer::Sleep,
    Timer::Reset,
    Timer::Interval,
    Timer::Queue,
    Timer::Wall,
];

fn past() -> Instant {
    Instant::now() - secs(1)
}

#[test]
fn a_new_task_finds_a_past_deadline_ready_whatever_other_tasks_did() {
    in_each(Setup::all().filter(|setup| setup.spawned), |setup| {
        setup.run(async {
            for timer in TIMERS.into_iter().cycle().take(600) {
                let due = Tickwheel.timer(timer, past());
                let first = async {
                    tokio::select! { biased; () = due => true, () = ready(()) => false }
                };
                assert!(tokio::spawn(first).await.unwrap(), "{timer:?}");
            }
        });
    });
}

#[test]
fn a_task_without_a_budget_finds_every_due_timer_ready() {
    in_each(Setup::all(), |setup| {
        let poll_each = async { (0..1000).all(|_| sleep_until(past()).now_or_never().is_some()) };
        assert!(setup.run(unconstrained(poll_each)));
    });
}

#[test]
fn a_loop_over_a_set_of_due_timers_lets_another_task_run() {
    in_each(
        Setup::all().filter(|setup| setup.is_sequential()),
        |setup| {
            for timer in TIMERS {
                setup.run(async move {
                    let other = tokio::spawn(async {});
                    let due = || Tickwheel.timer(timer, past());
                    let (mut set, mut rounds) =
                        (FuturesUnordered::from_iter([due(), due(), due()]), 0);
                    while !other.is_finished() {
                        set.next().await;
                        set.push(due());
                        rounds += 1;
                        assert!(rounds < 20_000, "{timer:?} never yields");
                    }
                });
            }
        },
    );
}

#[test]
fn a_timeout_ends_a_loop_of_due_timers() {
    in_each(Setup::all(), |setup| {
        let endless = async {
            for _ in patiently(0u64..) {
                sleep(Duration::ZERO).await;
            }
        };
        assert!(setup.run(async { timeout(ms(5), endless).await }).is_err());
    });
}

/// tokio delivers no deferred wake-up while the task is inside the other executor.
#[test]
fn timers_end_promptly_in_another_executors_block_on() {
    fn wait_for_each_timer() {
        for timer in TIMERS {
            let lateness = [(); 5].map(|()| {
                let deadline = Instant::now() + ms(2);
                block_on(Tickwheel.timer(timer, deadline));
                assert_reached(deadline);
                deadline.elapsed()
            });
            assert!(median(lateness) < ms(250), "{timer:?}: {lateness:?}");
        }
        assert!(block_on(timeout(ms(2), pending::<()>())).is_err());
    }
    in_each(Setup::all(), |setup| {
        setup.run(async {
            wait_for_each_timer();
            while coop::has_budget_remaining() {
                coop::consume_budget().await;
            }
            wait_for_each_timer();
        });
    });
}

#[test]
fn timers_end_on_a_runtimes_blocking_threads() {
    in_each(Setup::all(), |setup| {
        setup.run(async {
            let runtime = tokio::runtime::Handle::current();
            let blocking = tokio::task::spawn_blocking(move || {
                block_on(checked_sleep(ms(2)));
                runtime.block_on(checked_sleep(ms(2)));
            });
            blocking.await.unwrap();
        });
    });
}

/// The worker that blocks may be the one that was to poll I/O, which no parked worker then does.
#[test]
fn timers_end_while_one_of_two_workers_is_blocked() {
    in_each(Setup::all().filter(|setup| setup.workers == 2), |setup| {
        setup.run(async {
            for round in 0..20 {
                let (done, until_done) = std::sync::mpsc::channel();
                let deadline = Instant::now() + ms(2);
                let blocker = tokio::spawn(async move {
                    tickwheel::sleep_until(deadline).await;
                    until_done.recv_timeout(PATIENCE).unwrap();
                });
                tickwheel::sleep_until(deadline + us(10 * round)).await;
                done.send(()).unwrap();
                blocker.await.unwrap();
            }
        });
    });
}

#[test]
fn a_timer_does_not_wait_for_a_runtime_that_its_scheduler_has_only_entered() {
    let [own, other] = [0, 2].map(|workers| {
        Setup {
            workers,
            hosted: false,
            spawned: false,
        }
        .runtime()
    });
    let (blocked, release) = (Log::new(), Arc::new(Barrier::new(3)));
    for _ in 0..2 {
        let (note, release) = (blocked.writer(|| ()), release.clone());
        other.spawn(async move { (note(), release.wait()) });
    }
    blocked.wait(2);
    let lateness = own.block_on(async {
        let (_entered, mut lateness) = (other.enter(), Vec::new());
        for _ in 0..3 {
            let deadline = Instant::now() + ms(2);
            checked_sleep(ms(2)).await;
            lateness.push(deadline.elapsed());
        }
        lateness
    });
    release.wait();
    assert!(median(lateness) < ms(1000));
}
