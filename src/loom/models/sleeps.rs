//! Sleeps against the driver's thread.

use super::*;
use crate::sleep;

/// The size of a batch of sleeps under loom.
const BATCH: usize = 4;

#[test]
fn a_first_sleep_reaches_a_driver_that_is_starting() {
    check(3, || {
        let _guard = new_driver().enter();
        Task::start(at(100)).finish();
        loom::skip_branch();
    });
}

#[test]
fn two_threads_arm_at_once_beside_a_long_timer() {
    check_driver(
        3,
        || Task::start(at(10_000)),
        |driver, _long| {
            spawn_in(driver, || Task::start(at(100)).finish());
            Task::start(at(200)).finish();
        },
    );
}

/// The new sleep notifies or not, depending on whether the driver has visited its shard yet.
#[test]
fn arming_races_the_driver_going_back_to_sleep() {
    check_driver(
        3,
        || Task::start(at(100)),
        |_, due| {
            advance_to(at(100));
            let next = Task::start(at(200));
            due.finish();
            next.finish();
        },
    );
}

#[test]
fn a_new_thread_arms_during_a_turn() {
    check_driver(
        3,
        || Task::start(at(100)),
        |driver, _due| {
            advance_to(at(100));
            let sleeper = spawn_in(driver, || Task::start(at(200)).finish());
            end_race();
            sleeper.join().unwrap();
        },
    );
}

#[test]
fn a_sleep_falls_due_as_it_is_armed() {
    check_driver(
        3,
        || Task::start(at(100)),
        |_, _first| {
            thread::spawn(|| advance_to(at(100)));
            Task::start(at(100)).finish();
        },
    );
}

/// A registration is an index and a deadline. The crowd takes two batches, between which the
/// latecomer must not be given the index of one that has fired.
#[test]
fn a_sleep_armed_between_two_batches_is_not_mistaken_for_another() {
    let prepare = || {
        let latecomer = sleep(at(100) - Instant::now());
        let crowd: Vec<_> = (0..=BATCH).map(|_| unawaited(at(100))).collect();
        (crowd, latecomer)
    };
    check_driver(2, prepare, |_, (crowd, latecomer)| {
        advance_to(at(100));
        let task = Task::take_up(latecomer);
        unexplored(|| drop(crowd));
        task.finish();
    });
}

#[test]
fn a_drop_races_the_firing() {
    check_driver(
        3,
        || Task::start(at(100)),
        |driver, Task { sleep, signal, .. }| {
            advance_to(at(100));
            drop(sleep);
            settle();
            let stats = unexplored(|| driver.stats());
            assert_eq!((stats.pending, stats.fired + stats.cancelled), (0, 1));
            assert_eq!(signal.wakes.load(Relaxed) as u64, stats.fired);
            assert_eq!(Arc::strong_count(&signal), 1, "the waker is kept");
        },
    );
}

#[test]
fn a_reset_to_later_races_the_firing() {
    check_driver(
        3,
        || Task::start(at(100)),
        |_, mut task| {
            advance_to(at(100));
            task.reset(at(200));
            task.finish();
        },
    );
}

#[test]
fn a_reset_to_earlier_races_a_turn() {
    check_driver(
        3,
        || [at(100), at(10_000)].map(Task::start),
        |_, [_due, mut long]| {
            advance_to(at(100));
            long.reset(at(200));
            long.finish();
        },
    );
}

#[test]
fn a_poll_just_after_a_reset_races_the_firing() {
    check_driver(
        3,
        || Task::start(at(100)),
        |_, mut task| {
            task.reset(at(200));
            advance_to(at(200));
            let waker = Waker::from(task.signal.clone());
            let mut cx = Context::from_waker(&waker);
            if Pin::new(&mut task.sleep).poll(&mut cx).is_pending() {
                task.finish();
            }
        },
    );
}

#[test]
fn a_reset_into_the_past_races_the_firing_and_wakes_once() {
    check_driver(
        3,
        || Task::start(at(100)),
        |_, mut task| {
            advance_to(at(100));
            task.reset(at(50));
            assert_on_time(task.wait(), at(100));
            settle();
            assert_eq!(task.wakes(), 1);
        },
    );
}

#[test]
fn a_new_waker_races_the_firing() {
    check_driver(
        3,
        || Task::start(at(100)),
        |_, old| {
            advance_to(at(100));
            Task::take_up(old.sleep).finish();
        },
    );
}

#[test]
fn a_sleep_moves_to_another_thread_as_it_fires() {
    check_driver(
        3,
        || Task::start(at(100)),
        |driver, old| {
            let mover = spawn_in(driver, || Task::take_up(old.sleep).finish());
            advance_to(at(100));
            mover.join().unwrap();
            settle();
            assert_eq!(unexplored(|| driver.stats()).pending, 0);
        },
    );
}

/// Another thread's reset works on the shard that the sleep's first thread is still using.
#[test]
fn another_thread_resets_a_sleep_while_its_owner_arms() {
    check_driver(
        3,
        || Task::start(at(10_000)),
        |_, mut long| {
            let resetter = thread::spawn(|| {
                long.reset(at(100));
                long
            });
            let own = Task::start(at(200));
            resetter.join().unwrap().finish();
            own.finish();
        },
    );
}

/// Both shards are in the schedule already, and each has to change its place there.
#[test]
fn two_shards_are_lowered_during_a_turn() {
    let prepare = || {
        let other = spawn_in(&Driver::current(), || unawaited(at(20_000)));
        let own = [at(100), at(10_000)].map(unawaited);
        (own, other.join().unwrap())
    };
    check_driver(2, prepare, |driver, ([_due, mut own], mut other)| {
        advance_to(at(100));
        let resetter = thread::spawn(|| {
            Pin::new(&mut other).reset(at(200));
            other
        });
        Pin::new(&mut own).reset(at(300));
        end_race();
        let _other = resetter.join().unwrap();
        for (fired, deadline) in [(2, at(200)), (3, at(300))] {
            rest_until(deadline + TOLERANCE);
            assert_eq!(driver.stats().fired, fired);
        }
    });
}

/// The second reset may find the shard still on the stack, or being taken off it.
#[test]
fn a_shard_is_lowered_twice_during_a_turn() {
    check_driver(
        3,
        || [at(100), at(10_000)].map(Task::start),
        |_, [_due, mut long]| {
            advance_to(at(100));
            long.reset(at(5_000));
            long.reset(at(200));
            end_race();
            long.finish();
        },
    );
}

#[test]
fn a_first_sleep_reaches_a_starting_driver_that_has_no_alarm() {
    check(3, || {
        Timer::run_out();
        let _guard = new_driver().enter();
        Task::start(at(100)).finish();
        loom::skip_branch();
    });
}

#[test]
fn arming_races_a_driver_that_has_no_alarm_going_back_to_sleep() {
    check(3, || {
        Timer::run_out();
        let (_driver, _guard, _due) = entered_driver(|| Task::start(at(100)));
        advance_to(at(100));
        let next = Task::start(at(200));
        end_race();
        next.finish();
    });
}
