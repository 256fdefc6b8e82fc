//! `Driver::shutdown` against everything that can be done to a timer.

use super::*;
use crate::{call_at, call_every};

/// Like `check_driver`, with a running driver outside that one for sleeps to move to. It has a host
/// and no thread, which keeps the search small. `race` returns a task for that host to finish.
fn check_moving<T>(
    preemptions: usize,
    prepare: impl Fn() -> T + Send + Sync + 'static,
    race: impl Fn(T) -> Task + Send + Sync + 'static,
) {
    check(preemptions, move || {
        let outer = with_waker(Driver::builder());
        outer.driver().set_default().unwrap();
        let (driver, _guard, prepared) = entered_driver(&prepare);
        let stopper = thread::spawn(move || driver.shutdown());
        let mut task = race(prepared);
        stopper.join().unwrap();
        loom::skip_branch();
        while !task.is_done() {
            wait_for_deadline(&outer);
            outer.turn();
        }
        task.finish();
        outer.driver().shutdown();
    });
}

#[test]
fn a_threads_first_sleep_is_not_lost() {
    check_moving(3, || (), |()| Task::start(at(100)));
}

#[test]
fn a_sleep_in_a_cached_shard_is_not_lost() {
    check_moving(3, || drop(unawaited(at(100))), |()| Task::start(at(200)));
}

#[test]
fn a_sleep_that_is_given_a_new_waker_is_not_lost() {
    check_moving(3, || unawaited(at(100)), Task::take_up);
}

#[test]
fn a_sleep_of_the_given_driver_is_not_lost() {
    let prepare = || Task::take_up(Driver::current().sleep_until(at(100)));
    check_moving(3, prepare, |task| Task::take_up(task.sleep));
}

#[test]
fn a_sleep_that_is_reset_is_not_lost() {
    let reset = |mut task: Task| {
        task.reset(at(100));
        task
    };
    check_moving(3, || Task::start(at(10_000)), reset);
}

#[test]
fn a_sleep_that_is_firing_is_woken_once() {
    let prepare = || Task::start(at(100));
    check_driver(3, prepare, |driver, task| {
        advance_to(at(100));
        driver.shutdown();
        assert_eq!((task.wakes(), world::threads()), (1, 1));
        task.finish();
    });
}

#[test]
fn a_shard_goes_to_the_pool_once_though_its_last_sleep_is_being_dropped() {
    let prepare = || Task::start(at(100));
    check_driver(3, prepare, |driver, Task { sleep, signal, .. }| {
        let dropper = thread::spawn(|| drop(sleep));
        driver.shutdown();
        dropper.join().unwrap();
        loom::skip_branch();
        assert_eq!(Arc::strong_count(&signal), 1, "the waker is kept");
        let hosts = [(); 2].map(|()| with_waker(Driver::builder()));
        let before = world::leaks();
        let _tasks = hosts.each_ref().map(|host| start_in(host, at(200)));
        assert_eq!(world::leaks(), before + 1, "shards that were not reused");
        hosts.iter().for_each(|host| host.driver().shutdown());
    });
}

#[test]
fn a_callback_is_run_or_cancelled_or_dropped_and_never_runs_afterwards() {
    let prepare = || {
        let runs = Runs::default();
        (call_at(at(100), runs.recorder()), runs)
    };
    check_driver(2, prepare, |driver, (timer, runs)| {
        let canceller = thread::spawn(move || timer.cancel());
        advance_to(at(100));
        driver.shutdown();
        let ran = runs.count();
        let cancelled = canceller.join().unwrap();
        end_race();
        assert_eq!(runs.count(), ran);
        assert!(ran + usize::from(cancelled) <= 1);
        runs.assert_released();
    });
}

#[test]
fn a_repeating_callback_that_is_arming_its_next_run_ends() {
    let prepare = || {
        let runs = Runs::default();
        call_every(at(100) - at(0), runs.recorder());
        runs
    };
    check_driver(2, prepare, |driver, runs| {
        advance_to(at(100));
        driver.shutdown();
        runs.assert_released();
    });
}

#[test]
fn a_callback_thread_that_is_starting_is_joined() {
    check(2, || {
        let outer = with_waker(Driver::builder().hosted_callbacks(true));
        outer.driver().set_default().unwrap();
        let (driver, _guard, runs) = entered_driver(Runs::default);
        let stopper = thread::spawn(move || {
            driver.shutdown();
            assert_eq!(world::threads(), 2);
        });
        call_at(at(100), runs.recorder());
        stopper.join().unwrap();
        loom::skip_branch();
        outer.driver().shutdown();
        runs.assert_released();
    });
}

/// Arms a callback that begins at 100 ms, calls `first`, and lasts until 200 ms.
fn slow_callback(first: impl FnOnce() + Send + 'static) {
    call_at(at(100), || {
        first();
        rest_until(at(200));
    });
}

#[test]
fn each_of_two_callers_waits_for_a_running_callback() {
    let prepare = || {
        slow_callback(|| ());
        rest_until(at(110));
    };
    check_driver(2, prepare, |driver, ()| {
        let shut_down = |driver: Driver| {
            driver.shutdown();
            assert_on_time(Instant::now(), at(200));
        };
        let other = driver.clone();
        let other = thread::spawn(move || shut_down(other));
        shut_down(driver.clone());
        other.join().unwrap();
    });
}

#[test]
fn a_caller_waits_for_a_callback_that_is_shutting_down_too() {
    let prepare = || {
        let driver = Driver::current();
        slow_callback(move || {
            rest_until(at(150));
            driver.shutdown();
        });
        rest_until(at(110));
    };
    check_driver(2, prepare, |driver, ()| {
        advance_to(at(150));
        driver.shutdown();
        assert_on_time(Instant::now(), at(200));
    });
}

#[test]
fn a_host_that_is_being_dropped_leaves_no_thread() {
    for new in [with_waker, with_watchdog] {
        check(2, move || {
            let (host, task) = unexplored(|| {
                let host = new(Driver::builder().hosted_callbacks(true));
                let task = start_in(&host, at(100));
                settle();
                (host, task)
            });
            let driver = host.driver().clone();
            thread::spawn(|| drop(host));
            driver.shutdown();
            end_race();
            assert_eq!((task.wakes(), world::threads()), (1, 1));
        });
    }
}
