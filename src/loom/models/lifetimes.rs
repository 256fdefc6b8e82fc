//! Threads that exit and drivers that close. Every run checks that the driver's threads end.

use super::*;
use crate::call_at;
use std::mem;

/// Starts a thread that arms a sleep and leaves its thread-locals to release its shard.
fn exit_with_a_sleep(driver: &Driver, deadline: Instant) -> thread::JoinHandle<Task> {
    let (driver, signal) = (driver.clone(), Signal::new());
    thread::spawn(move || {
        mem::forget(driver.enter());
        let mut task = Task {
            sleep: sleep_until(deadline),
            signal,
            waiting_since: None,
        };
        task.poll();
        task
    })
}

#[test]
fn a_sleep_fires_after_its_thread_has_exited_during_a_turn() {
    check_driver(
        3,
        || Task::start(at(100)),
        |driver, _due| {
            advance_to(at(100));
            let task = exit_with_a_sleep(driver, at(200)).join().unwrap();
            end_race();
            task.finish();
        },
    );
}

#[test]
fn a_thread_may_take_over_the_shard_of_one_that_is_exiting() {
    check_driver(
        2,
        || (),
        |driver, ()| {
            let exiting = exit_with_a_sleep(driver, at(200));
            Task::start(at(100)).finish();
            exiting.join().unwrap().finish();
        },
    );
}

#[test]
fn a_thread_acquires_a_vacant_shard_as_the_driver_empties_it() {
    check_driver(
        3,
        || {
            exit_with_a_sleep(&Driver::current(), at(100))
                .join()
                .unwrap()
        },
        |_, _due| {
            let shards = world::leaks();
            advance_to(at(100));
            Task::start(at(200)).finish();
            assert_eq!(world::leaks(), shards, "the shard was not used again");
        },
    );
}

#[test]
fn a_driver_closes_as_it_starts() {
    check(3, || drop(new_driver()));
}

#[test]
fn a_closed_driver_fires_its_last_timer_and_ends() {
    check(3, || {
        let (driver, guard, task) = entered_driver(|| Task::start(at(100)));
        drop((guard, driver));
        task.finish();
    });
}

/// The timer never comes, so only the cancel can end the driver's thread.
#[test]
fn a_driver_closes_as_its_last_timer_is_cancelled() {
    check(3, || {
        let never = at(0) + Duration::MAX;
        let (driver, guard, task) = entered_driver(|| Task::start(never));
        drop(guard);
        thread::spawn(|| drop(driver));
        drop(task);
    });
}

/// A callback's thread has no guard, so the closing driver has to take its shard away.
#[test]
fn a_driver_closes_while_its_own_thread_owns_a_shard() {
    check(2, || {
        let runs = Arc::new(AtomicUsize::new(0));
        let counter = runs.clone();
        let second = move || _ = counter.fetch_add(1, Relaxed);
        let (driver, guard, _) = entered_driver(|| {
            call_at(at(1), || _ = call_at(at(100), second));
            settle();
        });
        advance_to(at(100));
        drop((guard, driver));
        settle();
        assert_eq!(runs.load(Relaxed), 1);
    });
}

/// The drivers share the pool, so the second may be given the shard that the first has left.
#[test]
fn a_shard_passes_from_a_closing_driver_to_another() {
    check(3, || {
        let (closing, guard, (other, stale)) =
            entered_driver(|| (new_driver(), Task::start(at(1))));
        drop((guard, closing));
        let _guard = other.enter();
        let task = Task::start(at(100));
        drop(stale);
        task.finish();
        loom::skip_branch();
    });
}

/// A sleep that has fired still names its shard, an index and a deadline. A callback can be armed
/// for a deadline that has passed, and must not be taken for that sleep.
#[test]
fn dropping_a_closed_drivers_sleep_cancels_no_callback_of_another() {
    check(2, || {
        let stale = unexplored(|| {
            let (_driver, _guard, task) = entered_driver(|| Task::start(at(100)));
            rest_until(at(110));
            task
        });
        let (_driver, _guard, runs) = entered_driver(Runs::default);
        call_at(at(100), runs.recorder());
        drop(stale);
        end_race();
        assert_eq!(runs.count(), 1);
    });
}

#[test]
fn a_driver_closes_as_a_sleep_is_reset_to_earlier() {
    check(3, || {
        let (driver, guard, mut task) = entered_driver(|| Task::start(at(10_000)));
        drop((guard, driver));
        task.reset(at(100));
        end_race();
        task.finish();
    });
}

/// The reset puts the shard on the engine's stack, which it must leave before it goes to the pool.
/// A sleep in another shard keeps the engine reading that stack.
#[test]
fn a_shard_is_lowered_and_emptied_as_its_driver_closes() {
    check(2, || {
        let (closing, guard, (mut task, last)) = entered_driver(|| {
            let task = Task::start(at(10_000));
            (
                task,
                exit_with_a_sleep(&Driver::current(), at(100))
                    .join()
                    .unwrap(),
            )
        });
        drop((guard, closing));
        task.reset(at(5_000));
        drop(task);
        end_race();
        last.finish();
    });
}
