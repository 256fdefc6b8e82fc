//! The thread that fires a host's timers when the host does not.

use super::*;

/// How long the watchdog waits for a host that has been punctual.
const GRACE: Duration = Duration::from_millis(20);

#[track_caller]
fn finish_within_grace(mut task: Task) {
    let late = task.wait() - task.sleep.deadline();
    assert!(late <= GRACE + TOLERANCE, "{late:?} late");
}

fn with_two_sleeps() -> (Host, [Task; 2]) {
    unexplored(|| {
        let host = with_watchdog(Driver::builder());
        let tasks = [100, 200].map(|millis| start_in(&host, at(millis)));
        settle();
        (host, tasks)
    })
}

#[test]
fn fires_for_an_idle_host() {
    check(3, || {
        let host = with_watchdog(Driver::builder());
        let _guard = host.driver().enter();
        let first = Task::start(at(100));
        advance_to(at(100) + GRACE);
        let second = Task::start(at(200));
        end_race();
        assert_eq!(first.wakes(), 1);
        finish_within_grace(second);
    });
}

/// The watchdog may look in the middle of the host's turn, when the wake-up has been reset.
#[test]
fn takes_over_from_a_host_that_turns_once_more_and_stops() {
    check(3, || {
        let (host, [first, second]) = with_two_sleeps();
        advance_to(at(100) + GRACE);
        host.turn();
        end_race();
        finish_within_grace(second);
        assert_eq!(first.wakes(), 1);
    });
}

/// The host puts off the watchdog's wake-up just as that comes.
#[test]
fn takes_over_from_a_host_that_has_put_it_off() {
    check(3, || {
        let (host, [first, second]) = with_two_sleeps();
        advance_to(at(100) + GRACE * 3 / 4);
        thread::spawn(|| advance_to(at(100) + GRACE));
        host.turn();
        end_race();
        finish_within_grace(second);
        assert_eq!(first.wakes(), 1);
    });
}

#[test]
fn ends_at_once_with_a_shutdown_while_it_is_put_off() {
    check(2, || {
        let (host, _tasks) = with_two_sleeps();
        advance_to(at(100) + GRACE * 3 / 4);
        let driver = host.driver().clone();
        let stopping = thread::spawn(move || driver.shutdown());
        host.turn();
        stopping.join().unwrap();
        assert_on_time(Instant::now(), at(100) + GRACE * 3 / 4);
    });
}

#[test]
fn gives_no_grace_to_a_host_that_is_dropped_during_its_turn() {
    check(2, || {
        let (host, [first, second]) = with_two_sleeps();
        advance_to(at(100) + GRACE);
        drop(host);
        end_race();
        assert_eq!(first.wakes(), 1);
        second.finish();
    });
}

#[test]
fn ends_with_a_host_that_is_dropped_as_it_starts() {
    check(3, || drop(with_watchdog(Driver::builder())));
}
