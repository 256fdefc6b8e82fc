//! A `ManualClock` says what is next, passes on panics and never waits in real time unannounced.

use crate::support::*;
use std::time::SystemTime;
use tickwheel::{
    Driver, Instant, ManualClock, blocking, call_after, call_every, sleep, sleep_until_wall,
    timeout,
};

#[test]
fn the_clock_tells_and_reaches_the_next_deadline() {
    let ((clock, start, _guard), task, ran) = (manual_clock(), Task::new(), Log::new());
    assert_eq!(
        (clock.next_deadline(), clock.advance_to_next()),
        (None, None)
    );
    let _nap = task.start(sleep(HOUR));
    call_after(us(1500), ran.writer(Instant::now));
    assert!(call_after(us(1), || {}).cancel());

    let first = start + us(1500);
    assert_eq!((clock.next_deadline(), clock.now()), (Some(first), start));
    assert_eq!(clock.advance_to_next(), Some(first));
    assert!(ran.take() == [first] && !task.is_woken());
    assert_eq!(clock.advance_to_next(), Some(start + HOUR));
    assert!(task.is_woken());
    assert_eq!((clock.advance_to_next(), clock.now()), (None, start + HOUR));
}

#[test]
fn a_loop_that_hosts_a_driver_learns_the_next_deadline_from_the_clock() {
    let ((clock, start, _guard), task) = (manual_clock(), Task::new());
    let host = Driver::builder().build_hosted_with(Task::new().waker);
    let _driver = host.driver().enter();
    let mut nap = task.start(sleep(secs(10)));
    host.turn();
    assert_eq!(clock.next_deadline(), Some(start + secs(10)));
    clock.advance_to_next();
    host.turn();
    assert!(task.is_woken() && task.poll(&mut nap).is_ready());
}

#[test]
fn a_callbacks_panic_comes_out_of_whatever_moved_the_clock() {
    let movers: [fn(&ManualClock); 3] = [
        |clock| clock.advance(secs(1)),
        |clock| _ = clock.advance_to_next(),
        |clock| clock.block_on(async { sleep(secs(2)).await }),
    ];
    for move_clock in movers {
        let ((clock, _, _guard), ran) = (manual_clock(), Log::new());
        call_after(secs(1), || panic!("once"));
        assert_eq!(panic_message(|| move_clock(&clock)), "once");
        let repeating = call_every(secs(1), || panic!("repeating"));
        assert_eq!(panic_message(|| move_clock(&clock)), "repeating");
        repeating.cancel();

        call_after(secs(1), ran.writer(|| ()));
        move_clock(&clock);
        assert_eq!(ran.len(), 1, "the clock no longer works");
    }
}

#[test]
fn block_on_refuses_to_wait_for_a_timer_on_the_system_clock() {
    let messages = without_hanging(|| {
        let clock = ManualClock::new();
        [
            panic_message(|| clock.block_on(sleep(HOUR))),
            panic_message(|| clock.block_on(timeout(HOUR, std::future::pending::<()>()))),
        ]
    });
    for message in messages {
        assert!(
            message.contains("before the clock was entered"),
            "{message}"
        );
    }
}

/// A wall-clock sleep may choose its clock when it is made or when it is polled.
#[test]
fn block_on_does_not_wait_for_the_real_time_of_day() {
    without_hanging(|| {
        let (clock, deadline) = (ManualClock::new(), SystemTime::now() + HOUR);
        let wait = std::panic::AssertUnwindSafe(|| clock.block_on(sleep_until_wall(deadline)));
        assert!(std::panic::catch_unwind(wait).is_err() || clock.wall_time() >= deadline);
    });
}

#[test]
fn a_blocking_sleep_waits_only_for_what_remains_by_the_clock() {
    without_hanging(|| {
        let (clock, start, _guard) = manual_clock();
        clock.advance(YEAR);
        blocking::sleep_until(start + HOUR);
        let real = std::time::Instant::now();
        blocking::sleep_until(Instant::now() + ms(5));
        assert!(real.elapsed() >= ms(5));
        blocking::Ticker::starting_at(Instant::now() + ms(1), ms(1)).nth(2);
    });
}

#[test]
fn a_sleep_stays_on_the_clock_that_made_it() {
    let [maker, other] = [(); 2].map(|()| ManualClock::new());
    let ([mut nap], task) = (maker.block_on(async { [sleep(HOUR)] }), Task::new());
    assert!(task.poll(&mut nap).is_pending());
    other.block_on(async {
        sleep(YEAR).await;
        assert!(task.poll(&mut nap).is_pending() && !nap.is_elapsed());
    });
    let deadline = nap.deadline();
    maker.block_on(nap);
    assert_eq!(maker.now(), deadline);
}
