//! Callbacks that a host runs in its turns.

use super::*;
use crate::call_at;

fn builder() -> DriverBuilder {
    Driver::builder().hosted_callbacks(true)
}

fn call_in(driver: &Driver, deadline: Instant, callback: impl FnOnce() + Send + 'static) {
    let _guard = driver.enter();
    call_at(deadline, callback);
}

/// A turn resets the wake-up that sleeps and callbacks share, and must restore the callback's part.
fn arming_races_a_turn(new: NewHost, wait: fn(&Host)) {
    check(3, move || {
        let (host, runs) = (new(builder()), Runs::default());
        let (_guard, callback) = (host.enter(), runs.recorder());
        spawn_in(host.driver(), || call_at(at(100), callback));
        host.turn();
        while runs.count() == 0 {
            wait(&host);
            host.turn_at(Instant::now());
        }
        loom::skip_branch();
        runs.assert_were(&[at(100)]);
    });
}

#[test]
fn arming_wakes_a_host_that_keeps_its_own_time() {
    arming_races_a_turn(with_waker, wait_for_deadline);
}

#[test]
fn arming_wakes_a_host_that_watches_the_descriptor() {
    arming_races_a_turn(with_descriptor, wait_for_descriptor);
}

#[test]
fn a_callback_that_is_armed_as_the_host_is_dropped_runs() {
    check(2, || {
        let (host, runs) = (with_waker(builder()), Runs::default());
        let callback = runs.recorder();
        spawn_in(host.driver(), || call_at(at(100), callback));
        drop(host);
        end_race();
        rest_until(at(200));
        runs.assert_were(&[at(100)]);
    });
}

/// Arms a callback for 100 ms that lasts until 200 ms, and one for 101 ms that is recorded.
fn slow_then_recorded(host: &Host) -> Runs {
    let runs = Runs::default();
    call_in(host.driver(), at(100), || rest_until(at(200)));
    call_in(host.driver(), at(101), runs.recorder());
    runs
}

#[test]
fn two_threads_that_turn_the_host_run_one_callback_at_a_time() {
    check(3, || {
        let host = Arc::new(with_waker(builder()));
        let (other, runs) = (host.clone(), slow_then_recorded(&host));
        advance_to(at(101));
        thread::spawn(move || other.turn());
        while runs.count() == 0 {
            wait_for_deadline(&host);
            host.turn();
            if Instant::now() >= at(200) {
                end_race();
            }
        }
        runs.assert_were(&[at(200)]);
    });
}

/// The other thread's turn is too early for the second callback, so it has to wake the waiter.
#[test]
fn a_waiter_hears_of_the_callback_after_one_that_another_thread_ran() {
    check(3, || {
        let host = Arc::new(with_waker(builder()));
        let (other, runs) = (host.clone(), slow_then_recorded(&host));
        advance_to(at(100));
        thread::spawn(move || other.turn());
        while runs.count() == 0 {
            wait_for_deadline(&host);
            host.turn_at(Instant::now());
        }
        loom::skip_branch();
        runs.assert_were(&[at(200)]);
    });
}

#[test]
fn the_watchdog_and_a_late_host_run_one_callback_at_a_time() {
    check(3, || {
        let (host, runs, task) = unexplored(|| {
            let host = with_watchdog(builder());
            let (runs, task) = (slow_then_recorded(&host), start_in(&host, at(150)));
            settle();
            (host, runs, task)
        });
        advance_to(at(120));
        host.turn();
        end_race();
        rest_until(at(300));
        assert_eq!(task.wakes(), 1);
        let ran = runs.0.lock().unwrap().clone();
        assert!(matches!(ran[..], [time] if time >= at(200)), "{ran:?}");
    });
}
