//! Hosted drivers: the host's wake-up, the host going away, and the standby.

use super::*;
use crate::{Host, clock::NEVER, sys::Timer};

/// A host whose waker unparks this thread.
fn with_waker() -> Host {
    Driver::builder().build_hosted_with(Signal::new().into())
}

fn with_descriptor() -> Host {
    Driver::builder().build_hosted().unwrap()
}

fn start_in(host: &Host, deadline: Instant) -> Task {
    let _guard = host.driver().enter();
    Task::start(deadline)
}

/// One round of an event loop that keeps its own time.
fn wait_for_deadline(host: &Host) {
    let left = host.next_deadline().map(|time| time - Instant::now());
    thread::park_timeout(left.unwrap_or(Duration::MAX));
}

/// One round of an event loop that watches the descriptor.
fn wait_for_descriptor(_: &Host) {
    Timer::first().edge(NEVER);
}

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
    sleeper.join();
}

fn arming_races_a_turn(new: fn() -> Host, wait: fn(&Host)) {
    check(2, move || {
        let host = new();
        let _guard = host.driver().enter();
        // A task would unpark this thread, and the extra turn would hide a lost ring.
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
        let host = Arc::new(with_waker());
        let shared = host.clone();
        thread::spawn(move || shared.turn());
        serve_a_sleep(&host, wait_for_deadline, at(100));
    });
}

#[test]
fn a_sleep_leaves_an_idle_host_for_the_thread_that_polls_it() {
    check(2, || {
        let host = with_waker();
        let task = start_in(&host, at(100));
        let (driver, ..) = entered_driver(|| ());
        let mover = spawn_in(&driver, || Task::take_up(task.sleep).finish());
        host.turn();
        end_race();
        mover.join();
    });
}

fn goes_away_with_a_sleep_pending_and_an_insert_racing(new: fn() -> Host) {
    check(2, move || {
        let (host, pending) = unexplored(|| {
            let host = new();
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
fn a_host_with_a_waker_goes_away() {
    goes_away_with_a_sleep_pending_and_an_insert_racing(with_waker);
}

#[test]
fn a_host_with_a_descriptor_goes_away() {
    goes_away_with_a_sleep_pending_and_an_insert_racing(with_descriptor);
}

#[test]
fn a_host_with_the_last_handle_goes_away_as_its_last_timer_is_cancelled() {
    check(2, || {
        let host = with_waker();
        let task = start_in(&host, at(0) + Duration::MAX);
        thread::spawn(|| drop(task));
        drop(host);
    });
}

#[cfg(feature = "tokio")]
mod standby {
    use super::*;

    /// How long the standby leaves a healthy host.
    const GRACE: Duration = Duration::from_millis(20);

    fn with_standby() -> Host {
        Driver::builder().build_hosted_with_standby().unwrap()
    }

    #[track_caller]
    fn finish_within_grace(mut task: Task) {
        let late = task.wait() - task.sleep.deadline();
        assert!(late <= GRACE + TOLERANCE, "{late:?} late");
    }

    #[test]
    fn fires_for_an_idle_host() {
        check(2, || {
            let host = with_standby();
            let _guard = host.driver().enter();
            let first = Task::start(at(100));
            advance_to(at(100) + GRACE);
            let second = Task::start(at(200));
            finish_within_grace(first);
            finish_within_grace(second);
            loom::skip_branch();
        });
    }

    /// The standby may look while the host's turn has the bell reset.
    #[test]
    fn takes_over_from_a_host_that_turns_once_more_and_stops() {
        check(3, || {
            let (host, [first, second]) = unexplored(|| {
                let host = with_standby();
                let tasks = [100, 200].map(|millis| start_in(&host, at(millis)));
                settle();
                (host, tasks)
            });
            advance_to(at(100) + GRACE);
            host.turn();
            end_race();
            finish_within_grace(second);
            assert_eq!(first.wakes(), 1);
        });
    }

    #[test]
    fn becomes_the_drivers_thread_when_the_host_goes_away() {
        goes_away_with_a_sleep_pending_and_an_insert_racing(with_standby);
    }

    #[test]
    fn ends_with_a_host_that_goes_away_as_it_starts() {
        check(3, || drop(with_standby()));
    }
}
