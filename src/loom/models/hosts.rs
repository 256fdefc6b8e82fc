//! Hosted drivers: waking the host, and dropping it.

use super::*;

/// Turns the host until another thread's sleep is due, which must then have been woken.
fn serve_a_sleep(host: &Host, wait: fn(&Host), deadline: Instant) {
    let sleeper = spawn_in(host.driver(), move || Task::start(deadline).finish());
    while Instant::now() < deadline {
        wait(host);
        host.turn();
    }
    loom::skip_branch();
    assert_on_time(Instant::now(), deadline);
    while host.driver().stats().pending > 0 {
        wait(host);
        host.turn();
    }
    sleeper.join().unwrap();
}

fn arming_races_a_turn(new: NewHost, wait: fn(&Host)) {
    check(3, move || {
        let host = new(Driver::builder());
        let _guard = host.driver().enter();
        // A task would unpark this thread, and the extra turn would hide a lost notification.
        let _due = unawaited(at(100));
        advance_to(at(100));
        serve_a_sleep(&host, wait, at(200));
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

/// As in a runtime with several workers, of which one sleeps for the timers.
#[test]
fn one_thread_turns_the_host_while_another_waits_for_it() {
    check(2, || {
        let host = Arc::new(with_waker(Driver::builder()));
        let shared = host.clone();
        thread::spawn(move || shared.turn());
        serve_a_sleep(&host, wait_for_deadline, at(100));
    });
}

#[test]
fn a_sleep_leaves_an_idle_host_for_the_thread_that_polls_it() {
    check(3, || {
        let host = with_waker(Driver::builder());
        let task = start_in(&host, at(100));
        let (driver, ..) = entered_driver(|| ());
        let mover = spawn_in(&driver, || Task::take_up(task.sleep).finish());
        host.turn();
        end_race();
        mover.join().unwrap();
    });
}

fn drop_with_one_sleep_pending_and_one_being_armed(new: NewHost) {
    check(2, move || {
        let (host, pending) = unexplored(|| {
            let host = new(Driver::builder());
            let pending = start_in(&host, at(200));
            settle();
            (host, pending)
        });
        spawn_in(host.driver(), || {
            Task::start(at(100)).finish();
            loom::skip_branch();
        });
        drop(host);
        pending.finish();
    });
}

#[test]
fn a_host_with_a_waker_is_dropped() {
    drop_with_one_sleep_pending_and_one_being_armed(with_waker);
}

#[test]
fn a_host_with_a_descriptor_is_dropped() {
    drop_with_one_sleep_pending_and_one_being_armed(with_descriptor);
}

#[test]
fn a_host_with_the_last_handle_is_dropped_as_its_last_timer_is_cancelled() {
    check(2, || {
        let host = with_waker(Driver::builder());
        let task = start_in(&host, at(0) + Duration::MAX);
        thread::spawn(|| drop(task));
        drop(host);
    });
}

#[test]
fn a_host_with_a_watchdog_is_dropped() {
    drop_with_one_sleep_pending_and_one_being_armed(with_watchdog);
}

/// Its own timer lowers the wake-up without waking it, which must not hide the other thread's.
fn an_entered_host_arms_as_another_thread_does(new: NewHost, wait: fn(&Host)) {
    for (own, other) in [(100, 200), (200, 100)] {
        check(3, move || {
            let host = new(Driver::builder());
            let _guard = host.enter();
            let other = spawn_in(host.driver(), move || Task::start(at(other)).finish());
            let _own = unawaited(at(own));
            for (fired, deadline) in [(1, at(100)), (2, at(200))] {
                while unexplored(|| host.driver().stats()).fired < fired {
                    wait(&host);
                    host.turn_at(Instant::now());
                }
                assert_on_time(Instant::now(), deadline);
                loom::skip_branch();
            }
            other.join().unwrap();
        });
    }
}

#[test]
fn an_entered_host_with_a_waker_hears_of_another_threads_timer() {
    an_entered_host_arms_as_another_thread_does(with_waker, wait_for_deadline);
}

#[test]
fn an_entered_host_with_a_descriptor_hears_of_another_threads_timer() {
    an_entered_host_arms_as_another_thread_does(with_descriptor, wait_for_descriptor);
}

/// The thread is no longer the waiter, though it still holds the guard that says so.
#[test]
fn an_entered_thread_arms_as_another_drops_the_host() {
    check(3, || {
        let host = with_waker(Driver::builder());
        let _guard = host.enter();
        thread::spawn(|| drop(host));
        Task::start(at(100)).finish();
        loom::skip_branch();
    });
}
