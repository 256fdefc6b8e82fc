//! Callbacks against the thread that runs them.

use super::*;
use crate::{Callback, TimerHandle, call_at, call_every, util::sync::AtomicU64};

const PERIOD: Duration = Duration::from_millis(100);

fn once() -> (TimerHandle, Runs) {
    let runs = Runs::default();
    (call_at(at(100), runs.recorder()), runs)
}

fn every() -> (TimerHandle, Runs) {
    let runs = Runs::default();
    (call_every(PERIOD, runs.recorder()), runs)
}

#[test]
fn two_threads_start_the_callback_thread_at_once() {
    check_driver(2, Runs::default, |driver, runs| {
        let other = runs.recorder();
        spawn_in(driver, || call_at(at(100), other));
        call_at(at(200), runs.recorder());
        end_race();
        rest_until(at(300));
        runs.assert_were(&[at(100), at(200)]);
    });
}

#[test]
fn of_two_cancels_and_the_firing_exactly_one_wins() {
    check_driver(2, once, |_, (timer, runs)| {
        let copy = timer.clone();
        let other = thread::spawn(move || copy.cancel());
        advance_to(at(100));
        let cancels = usize::from(timer.cancel()) + usize::from(other.join().unwrap());
        settle();
        assert_eq!(cancels + runs.count(), 1);
        runs.assert_released();
    });
}

#[test]
fn a_reset_races_the_firing_and_says_which_won() {
    check_driver(3, once, |_, (timer, runs)| {
        advance_to(at(100));
        let moved = timer.reset(PERIOD);
        rest_until(at(300));
        runs.assert_were(&[at(if moved { 200 } else { 100 })]);
    });
}

/// The earlier callback is in a shard that is locked as both fall due.
#[test]
fn callbacks_of_two_threads_run_in_order_though_a_shard_is_busy() {
    let prepare = || {
        let order = Arc::new(Mutex::new(Vec::new()));
        let arm = |millis| {
            let order = order.clone();
            move || call_at(at(millis), move || order.lock().unwrap().push(millis))
        };
        let timers = [100, 102, 10_000].map(|millis| arm(millis)());
        spawn_in(&Driver::current(), arm(101)).join().unwrap();
        (timers, order)
    };
    check_driver(2, prepare, |_, ([.., long], order)| {
        advance_to(at(102));
        assert!(long.cancel());
        settle();
        assert_eq!(*order.lock().unwrap(), [100, 101, 102]);
    });
}

#[test]
fn a_cancel_races_a_repeating_callback_that_is_arming_its_next_run() {
    check_driver(3, every, |_, (timer, runs)| {
        advance_to(at(100));
        assert!(timer.cancel());
        rest_until(at(250));
        runs.assert_were(&[at(100)][..runs.count().min(1)]);
        runs.assert_released();
    });
}

#[test]
fn a_reset_races_a_repeating_callback_that_is_arming_its_next_run() {
    check_driver(3, every, |_, (timer, runs)| {
        advance_to(at(100));
        assert!(timer.reset(3 * PERIOD));
        rest_until(at(150));
        let claimed = runs.count().min(1);
        unexplored(|| rest_until(at(450)));
        runs.assert_were(&[at(100), at(400)][1 - claimed..]);
        assert!(timer.cancel());
    });
}

/// The timer may have fired without its run having begun, and that run must then be called off.
#[test]
fn arming_a_callback_again_races_its_firing_and_says_which_won() {
    let prepare = || {
        let runs = Runs::default();
        let record = runs.recorder();
        let callback = Callback::new(move |_| record());
        callback.arm_at(at(100));
        (callback, runs)
    };
    check_driver(3, prepare, |_, (callback, runs)| {
        advance_to(at(100));
        let replaced = callback.arm_at(at(200));
        end_race();
        rest_until(at(300));
        runs.assert_were(&[at(100), at(200)][usize::from(replaced)..]);
    });
}

#[test]
fn nothing_runs_after_cancel_and_wait_though_the_callback_arms_itself() {
    let prepare = || {
        // This is odd during a run.
        let steps = Arc::new(AtomicU64::new(0));
        let counter = steps.clone();
        let callback = Callback::new(move |this| {
            counter.fetch_add(1, Relaxed);
            this.arm_after(PERIOD);
            counter.fetch_add(1, Relaxed);
        });
        callback.arm_at(at(100));
        (callback, steps)
    };
    check_driver(3, prepare, |_, (callback, steps)| {
        advance_to(at(100));
        callback.cancel_and_wait();
        let seen = steps.load(Relaxed);
        end_race();
        rest_until(at(300));
        assert_eq!((seen % 2, steps.fetch_add(0, Relaxed)), (0, seen));
    });
}
