//! What a driver's statistics show when callbacks go wrong, and that reading them disturbs nothing.

use crate::support::*;
use std::{
    sync::{
        atomic::{AtomicBool, Ordering::SeqCst},
        mpsc,
    },
    thread,
};
use tickwheel::{Driver, Duration, Instant, call_after, call_at};

#[test]
fn a_callback_that_does_not_return_shows_with_what_it_delays() {
    let ((driver, _guard), ran) = (own_driver(Driver::builder()), Log::new());
    let (release, released) = mpsc::channel::<()>();
    let (start, report) = (Instant::now(), ran.writer(|| "stuck"));
    call_after(Duration::ZERO, move || {
        report();
        _ = released.recv();
    });
    ran.wait(1);
    let deadline = Instant::now() + ms(1);
    call_at(deadline, ran.writer(|| "delayed"));
    thread::sleep(ms(51));

    let stats = driver.stats();
    assert!(
        (ms(50)..=start.elapsed()).contains(&stats.running_callback),
        "{stats:?}"
    );
    assert!(
        (ms(45)..=start.elapsed()).contains(&stats.overdue),
        "{stats:?}"
    );

    drop(release);
    assert_eq!(ran.wait(1), ["delayed"]);
    eventually(|| driver.stats().running_callback.is_zero());
    let stats = driver.stats();
    assert!(
        stats.overdue.is_zero() && stats.longest_callback >= ms(50),
        "{stats:?}"
    );
}

#[test]
fn a_timer_that_is_not_due_is_not_overdue() {
    let (driver, _guard) = own_driver(Driver::builder());
    let (_nap, call) = (Task::new().arm(HOUR), call_after(HOUR, || {}));
    let stats = driver.stats();
    assert!(stats.overdue.is_zero() && stats.running_callback.is_zero() && call.cancel());
}

#[test]
fn panics_in_callbacks_are_counted() {
    let ((driver, _guard), ran) = (own_driver(Driver::builder()), Log::new());
    for _ in 0..3 {
        call_after(ms(1), || panic!("on purpose"));
    }
    call_after(ms(2), ran.writer(|| ()));
    ran.wait(1);
    assert_eq!(driver.stats().panics, 3);
}

/// The order in which two threads' callbacks ran, unless they were armed too late to have one.
fn order_while_stats_are_read(time: Duration) -> Option<Vec<u32>> {
    let ((driver, _guard), ran) = (own_driver(Driver::builder()), Log::new());
    call_after(Duration::ZERO, ran.writer(|| 0));
    ran.wait(1);

    let deadline = Instant::now() + time;
    call_at(deadline + us(1), ran.writer(|| 2));
    on_threads(1, |_| {
        let _guard = driver.enter();
        call_at(deadline, ran.writer(|| 1));
    });
    let (in_time, done) = (Instant::now() < deadline, AtomicBool::new(false));
    thread::scope(|scope| {
        scope.spawn(|| patiently(0u64..).find(|_| driver.stats().armed > 0 && done.load(SeqCst)));
        let order = ran.wait(2);
        done.store(true, SeqCst);
        in_time.then_some(order)
    })
}

#[test]
fn reading_them_does_not_reorder_callbacks() {
    for _ in 0..150 {
        assert_eq!(with_enough_time(ms(2), order_while_stats_are_read), [1, 2]);
    }
}
