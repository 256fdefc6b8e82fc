//! Drivers with a thread: which one a timer uses, when it wakes, what it counts and when it ends.

use crate::support::*;
use std::{
    future::poll_fn,
    pin::{Pin, pin},
    sync::{Arc, Barrier},
    thread,
};
use tickwheel::{Driver, Duration, Instant, Stats, call_after, call_every, sleep};

fn counts(stats: &Stats) -> [u64; 4] {
    [stats.armed, stats.pending, stats.fired, stats.cancelled]
}

#[test]
fn short_sleeps_never_wait_for_a_long_one() {
    let (driver, _guard) = own_driver(Driver::builder());
    let _long = Task::new().start(sleep(HOUR));
    on_threads(20, |_| {
        let _guard = driver.enter();
        (0..500).for_each(|_| _ = block_on(checked_sleep(ms(1))));
    });
}

#[test]
fn an_arm_that_races_the_driver_going_to_sleep_is_not_lost() {
    let _driver = own_driver(Driver::builder().batching(false));
    let _long = Task::new().start(sleep(HOUR));
    // The portable back end waits a whole millisecond each time.
    for round in 0..if cfg!(alarm_fd) { 3000 } else { 300 } {
        block_on(checked_sleep(us(1 + round % 50)));
    }
}

#[test]
fn a_timer_armed_during_a_stall_gets_its_full_time() {
    let _driver = own_driver(Driver::builder());
    let (stall, driver_thread) = (Arc::new(Barrier::new(2)), Log::new());
    let (gate, stalled) = (stall.clone(), driver_thread.clone());
    let this_thread = thread::current().id();
    let staller = waker_fn(move || {
        let elsewhere = thread::current().id() != this_thread;
        stalled.push(elsewhere);
        if elsewhere {
            gate.wait();
        }
    });
    eventually(|| {
        let _nap = arm(&staller, ms(2));
        driver_thread.wait(1) == [true]
    });
    thread::sleep(ms(200));
    let (task, deadline) = (Task::new(), Instant::now() + ms(50));
    let _nap = task.arm(ms(50));
    stall.wait();
    task.wait();
    assert_reached(deadline);
}

#[test]
fn sleeps_under_a_millisecond_take_a_few_polls_each() {
    on_threads(10, |_| {
        for _ in 0..100 {
            let (mut nap, mut polls) = (pin!(checked_sleep(us(900))), 0);
            block_on(poll_fn(|cx| {
                polls += 1;
                nap.as_mut().poll(cx)
            }));
            assert!(polls <= 3, "{polls} polls");
        }
    });
}

#[test]
fn an_idle_driver_does_not_wake() {
    let drivers = WAITS.map(|wait| Driver::builder().wait(wait).build().unwrap());
    let (distant, _guard) = own_driver(Driver::builder());
    let _century = Task::new().start(sleep(100 * YEAR));
    thread::sleep(ms(200));
    for driver in drivers.iter().chain([&distant]) {
        assert_eq!(driver.stats().wakeups, 0, "{driver:?}");
    }
}

/// Checks what `work` costs a new driver at best. A driver also wakes to try a lock again while its
/// holder is preempted, so a busy machine can add to any one count.
fn assert_wakeups_at_most(most: u64, work: impl Fn()) {
    let count = |_| {
        let (driver, _guard) = own_driver(Driver::builder());
        work();
        driver.stats().wakeups
    };
    assert!((0..10).map(count).any(|wakeups| wakeups <= most));
}

#[test]
fn a_cancelled_timer_costs_a_handful_of_wakeups() {
    assert_wakeups_at_most(3, || {
        drop(Task::new().arm(ms(20)));
        thread::sleep(secs(1));
    });
}

#[test]
fn a_lone_timer_costs_at_most_two_wakeups() {
    for delay in [us(300), ms(3), ms(70), ms(300)] {
        assert_wakeups_at_most(2, || {
            block_on(checked_sleep(delay));
            thread::sleep(ms(5));
        });
    }
}

/// Arms timers `spacing` apart, waits for them all, and checks that none is early.
fn fire_crowd(count: u32, spacing: Duration) {
    let (log, start) = (Log::new(), Instant::now() + ms(50));
    let arm_one = |n| {
        let deadline = start + n * spacing;
        let waker = waker_fn(log.writer(move || Instant::now() >= deadline));
        let mut nap = arm(&waker, HOUR);
        Pin::new(&mut nap).reset(deadline);
        nap
    };
    let _naps: Vec<_> = (0..count).map(arm_one).collect();
    assert!(log.wait(count as usize).into_iter().all(|in_time| in_time));
}

#[test]
fn a_crowd_of_long_timers_shares_a_wakeup_a_millisecond() {
    let (driver, _guard) = own_driver(Driver::builder());
    let start = Instant::now();
    fire_crowd(4000, us(50));
    let (stats, elapsed) = (driver.stats(), start.elapsed().as_millis() as u64);
    assert!(stats.wakeups <= 2 * elapsed, "{stats:?} in {elapsed} ms");
}

#[test]
fn one_threads_sleeps_are_woken_by_deadline_and_then_by_arming() {
    let _driver = own_driver(Driver::builder());
    // If arming outlasts the head start, the order is not the driver's to keep.
    eventually(|| {
        let (log, start) = (Log::new(), Instant::now() + ms(100));
        let offsets = (0..300).map(|n| (us(n * 37 % 50 * 90), n));
        let arm_one = |(offset, n)| {
            let mut nap = arm(&waker_fn(log.writer(move || (offset, n))), HOUR);
            Pin::new(&mut nap).reset(start + offset);
            nap
        };
        let _naps: Vec<_> = offsets.map(arm_one).collect();
        let armed_in_time = Instant::now() < start;
        assert!(log.wait(300).is_sorted() || !armed_in_time);
        armed_in_time
    });
}

#[test]
fn stats_count_sleeps_and_callbacks_together() {
    let (driver, _guard) = own_driver(Driver::builder());
    assert_eq!(driver.stats().lateness.quantile(0.5), None);
    let (task, ran) = (Task::new(), Log::new());
    let mut naps: Vec<_> = (0..5).map(|_| task.start(sleep(HOUR))).collect();
    let calls = [(); 3].map(|()| call_after(HOUR, ran.writer(|| ())));
    assert_eq!(counts(&driver.stats()), [8, 8, 0, 0]);

    naps.truncate(3);
    assert!(calls[0].cancel() && calls[1].reset(ms(1)));
    Pin::new(&mut naps[0]).reset(Instant::now() + ms(1));
    ran.wait(1);
    task.wait();
    let stats = driver.stats();
    assert_eq!(counts(&stats), [8, 3, 2, 3]);
    assert!(stats.wakeups >= 1 && calls[2].cancel());
    assert_eq!(counts(&driver.stats()), [8, 2, 2, 4]);
}

#[test]
fn stats_tell_a_slow_callback_and_the_lateness_that_it_causes() {
    let (driver, _guard) = own_driver(Driver::builder());
    let ran = Log::new();
    let next = ran.writer(|| ());
    call_after(Duration::ZERO, || {
        call_after(Duration::ZERO, next);
        thread::sleep(ms(30));
    });
    ran.wait(1);
    let stats = driver.stats();
    assert!(stats.longest_callback >= ms(30), "{stats:?}");
    assert!(stats.lateness.quantile(1.0) >= Some(ms(30)), "{stats:?}");
    assert_eq!(stats.lateness.buckets().map(|(_, n)| n).sum::<u64>(), 2);
}

#[test]
fn stats_keep_the_counts_of_threads_that_have_gone() {
    for _ in 0..3 {
        let driver = Driver::builder().build().unwrap();
        on_threads(8, |_| {
            let (_guard, task) = (driver.enter(), Task::new());
            drop(task.start(sleep(HOUR)));
            let _nap = task.arm(ms(1));
            task.wait();
        });
        assert_eq!(counts(&driver.stats()), [16, 0, 8, 8]);
    }
}

#[test]
fn the_innermost_entered_driver_is_used_whatever_the_order_of_leaving() {
    let [(a, in_a), (b, in_b), (c, in_c)] = [(); 3].map(|()| own_driver(Driver::builder()));
    let pending = || [&a, &b, &c].map(|driver| driver.stats().pending);
    let task = Task::new();
    let mut nap = task.start(sleep(HOUR));
    assert_eq!(pending(), [0, 0, 1]);
    drop(in_b);
    assert_eq!(Driver::current().stats().pending, 1);
    drop(in_c);
    assert!(task.poll(&mut nap).is_pending());
    assert_eq!(pending(), [1, 0, 0]);
    drop(in_a);
    assert!(task.poll(&mut nap).is_pending());
    assert_eq!(pending(), [0, 0, 0]);
}

#[test]
fn threads_are_named_and_run_the_hook_even_if_it_panics() {
    let names = Log::new();
    let note = names.writer(|| thread::current().name().unwrap().to_owned());
    let settings = Driver::builder()
        .thread_name("clock")
        .on_thread_start(move || {
            note();
            panic!("on purpose");
        });
    let _driver = own_driver(settings);
    assert_eq!(names.wait(1), ["clock"]);
    block_on(checked_sleep(ms(1)));
    call_after(ms(1), names.writer(|| "ran".into()));
    assert_eq!(names.wait(2), ["clock-call", "ran"]);
}

#[test]
fn threads_end_with_the_last_handle() {
    for wait in WAITS {
        let census = Census::default();
        let (driver, guard) = own_driver(census.settings().wait(wait));
        block_on(checked_sleep(us(100)));
        call_after(HOUR, || {}).cancel();
        drop(driver);
        block_on(checked_sleep(us(100)));
        assert_eq!(census.counts()[1], 0, "the guard is a handle");
        drop(guard);
        census.wait_until_ended(2);
    }
}

#[test]
fn threads_outlive_the_handles_until_the_last_timer_fires() {
    let (census, task, ran) = (Census::default(), Task::new(), Log::new());
    let driver = own_driver(census.settings());
    let (mut nap, call) = (
        task.start(sleep(HOUR)),
        call_after(HOUR, ran.writer(Instant::now)),
    );
    drop(driver);
    thread::sleep(ms(20));
    assert_eq!(census.counts()[1], 0);

    let deadline = Instant::now() + ms(5);
    Pin::new(&mut nap).reset(deadline);
    assert!(call.reset(ms(5)));
    task.wait();
    assert_reached(deadline);
    assert!(ran.wait(1)[0] >= deadline);
    census.wait_until_ended(2);
}

#[test]
fn threads_end_when_the_last_timer_is_cancelled() {
    for delay in [HOUR, Duration::MAX] {
        let census = Census::default();
        let driver = own_driver(census.settings());
        let (nap, call) = (Task::new().start(sleep(delay)), call_after(delay, || {}));
        drop(driver);
        thread::sleep(ms(5));
        drop(nap);
        assert!(call.cancel());
        census.wait_until_ended(2);
    }
}

#[test]
fn a_repeating_callback_keeps_its_driver_until_it_is_cancelled() {
    let (census, runs) = (Census::default(), Log::new());
    let driver = own_driver(census.settings());
    let beat = call_every(ms(1), runs.writer(|| thread::current().id()));
    drop(driver);
    let threads = runs.wait(10);
    assert!(threads.iter().all(|&thread| thread == threads[0]));
    assert!(beat.cancel());
    census.wait_until_ended(2);
}

#[test]
fn a_driver_that_goes_while_a_timer_is_being_armed_loses_nothing() {
    for _ in 0..100 {
        let census = Census::default();
        let (driver, guard) = own_driver(census.settings());
        let (task, deadline) = (Task::new(), Instant::now() + us(500));
        let _pending = task.arm(us(500));
        let racer = thread::spawn(move || {
            let (guard, task) = (driver.enter(), Task::new());
            let _nap = task.arm(us(200));
            drop((driver, guard));
            task.wait();
        });
        drop(guard);
        task.wait();
        assert_reached(deadline);
        racer.join().unwrap();
        census.wait_until_ended(1);
    }
}
