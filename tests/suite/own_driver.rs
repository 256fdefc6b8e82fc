//! Owning and watching a driver: its own sleeps, `shutdown`, `Driver::all` and its statistics.

use crate::support::*;
use std::{
    sync::{Arc, mpsc},
    thread,
};
use tickwheel::{Driver, Duration, Instant, call_after, call_every, sleep};

fn pending<const N: usize>(drivers: [&Driver; N]) -> [u64; N] {
    drivers.map(|driver| driver.stats().pending)
}

#[test]
fn a_drivers_own_sleep_stays_with_it_on_any_thread() {
    let given = Driver::builder().build().unwrap();
    let (current, _guard) = own_driver(Driver::builder());
    let naps = [given.sleep(HOUR), given.sleep_until(Instant::now() + HOUR)];
    let naps = naps.map(|nap| Task::new().start(nap));
    assert_eq!(pending([&given, &current]), [2, 0]);

    let elsewhere = current.clone();
    let moved = thread::spawn(move || {
        let _guard = elsewhere.enter();
        naps.map(|nap| Task::new().start(nap))
    });
    let naps = moved.join().unwrap();
    let _plain = Task::new().start(sleep(HOUR));
    assert_eq!(pending([&given, &current]), [2, 1]);
    drop(naps);
    assert_eq!(pending([&given, &current]), [0, 1]);
}

#[test]
fn a_drivers_own_sleep_is_never_early_and_outlives_the_other_handles() {
    for delay in [Duration::ZERO, us(200), ms(3)] {
        let (census, start) = (Census::default(), Instant::now());
        let driver = census.settings().build().unwrap();
        let naps = [driver.sleep(delay), driver.sleep_until(start + delay)];
        drop(driver);
        for nap in naps {
            block_on(nap);
            assert_reached(start + delay);
        }
        census.wait_until_ended(1);
    }
}

#[test]
fn a_drivers_own_sleep_follows_a_test_clock() {
    let (driver, task) = (Driver::builder().build().unwrap(), Task::new());
    let (clock, _, _guard) = manual_clock();
    let mut nap = task.start(driver.sleep(HOUR));
    assert_eq!(driver.stats().armed, 0);
    clock.advance(HOUR);
    assert!(task.is_woken() && task.poll(&mut nap).is_ready());
}

#[test]
fn shutdown_ends_the_threads_and_drops_the_callbacks() {
    for wait in WAITS {
        let (census, held) = (Census::default(), Arc::new(()));
        let (driver, _guard) = own_driver(census.settings().wait(wait));
        let (first, second) = (held.clone(), held.clone());
        let once = call_after(HOUR, move || drop(first));
        call_every(HOUR, move || drop(second.clone()));
        driver.shutdown();
        assert_eq!((census.counts(), Arc::strong_count(&held)), ([2, 2], 1));
        assert!(!once.cancel());
        driver.shutdown();
        let stats = driver.stats();
        assert_eq!((stats.pending, stats.fired, stats.cancelled), (0, 0, 2));
    }
}

#[test]
fn shutdown_wakes_each_sleep_and_it_completes_elsewhere() {
    let (driver, _guard) = own_driver(Driver::builder());
    let tasks = [Task::new(), Task::new()];
    let naps = [
        tasks[0].start(sleep(HOUR)),
        tasks[1].start(driver.sleep(HOUR)),
    ];
    driver.shutdown();
    for (task, nap) in tasks.into_iter().zip(naps) {
        assert_eq!(task.wait(), 1);
        let (mut nap, deadline) = (task.start(nap), Instant::now() + ms(2));
        std::pin::Pin::new(&mut nap).reset(deadline);
        task.wait();
        assert_reached(deadline);
        assert!(task.poll(&mut nap).is_ready());
    }
}

#[test]
fn timers_pass_over_a_driver_that_has_been_shut_down() {
    let ((driver, _guard), ran) = (own_driver(Driver::builder()), Log::new());
    driver.shutdown();
    block_on(checked_sleep(ms(1)));
    block_on(driver.sleep(ms(1)));
    call_after(ms(1), ran.writer(|| ()));
    ran.wait(1);
    assert_eq!(driver.stats().armed, 0);
}

#[test]
fn every_caller_of_shutdown_waits_for_a_running_callback_that_calls_it_too() {
    let ((driver, _guard), events) = (own_driver(Driver::builder()), Log::new());
    let (own, log) = (driver.clone(), events.clone());
    call_after(Duration::ZERO, move || {
        own.shutdown();
        log.push("began");
        thread::sleep(ms(30));
        log.push("ended");
    });
    let mut seen = events.wait(1);
    on_threads(3, |_| {
        driver.shutdown();
        events.push("returned");
    });
    seen.extend(events.take());
    assert_eq!(seen, ["began", "ended", "returned", "returned", "returned"]);
}

#[test]
fn shutdown_survives_user_code_that_panics_or_uses_the_driver() {
    let ((driver, _guard), task) = (own_driver(Driver::builder()), Task::new());
    let again = driver.clone();
    let reenters = waker_fn(move || again.shutdown());
    let panics = waker_fn(|| panic!("in a waker"));
    let _naps = [arm(&reenters, HOUR), arm(&panics, HOUR), task.arm(HOUR)];
    let (read, reader) = (Log::new(), driver.clone());
    let on_drop = OnDrop::new(read.writer(move || reader.stats().pending));
    call_after(HOUR, || drop(on_drop));
    driver.shutdown();
    assert_eq!((task.wait(), read.take()), (1, vec![0]));
}

#[test]
fn all_lists_the_drivers_that_are_running_and_starts_no_thread_for_a_host() {
    // Other tests have drivers too, and a name tells these apart.
    let listed = || {
        let names = Driver::all().into_iter().map(|it| format!("{it:?}"));
        names.filter(|name| name.contains("listed-here")).count()
    };
    let census = Census::default();
    let named = |settings: tickwheel::DriverBuilder| settings.thread_name("listed-here");
    let [stopped, dropped] = [(); 2].map(|()| named(Driver::builder()).build().unwrap());
    let host = named(census.settings()).build_hosted_with(Task::new().waker);
    assert_eq!(listed(), 3);
    stopped.shutdown();
    assert_eq!(listed(), 2);
    drop(dropped);
    eventually(|| listed() == 1);
    host.driver().shutdown();
    assert_eq!((listed(), census.counts()), (0, [0, 0]));
}

#[test]
fn subtracting_statistics_gives_the_counts_in_between() {
    let (driver, _guard) = own_driver(Driver::builder());
    let work = |fire: usize, cancel: usize| {
        let ran = Log::new();
        (0..fire).for_each(|_| _ = call_after(us(100), ran.writer(|| ())));
        (0..cancel).for_each(|_| assert!(call_after(HOUR, || ()).cancel()));
        ran.wait(fire);
        driver.stats()
    };
    let _kept = Task::new().start(sleep(HOUR));
    let (before, after) = (work(5, 7), work(3, 2));
    let between = &after - &before;
    let counts = [between.armed, between.fired, between.cancelled];
    assert_eq!((counts, between.pending), ([5, 3, 2], 1));
    assert_eq!(between.wakeups, after.wakeups - before.wakeups);
    let samples = between.lateness.buckets().map(|(_, count)| count);
    assert_eq!(samples.sum::<u64>(), 3);

    let backwards = before - after;
    assert_eq!(
        (backwards.fired, backwards.lateness.quantile(0.5)),
        (0, None)
    );
}

#[test]
fn panics_of_wakers_and_callbacks_are_counted_and_subtracted() {
    let (driver, _guard) = own_driver(Driver::builder());
    call_after(Duration::ZERO, || panic!("in a callback"));
    eventually(|| driver.stats().panics == 1);
    let before = driver.stats();

    let _nap = arm(&waker_fn(|| panic!("in a waker")), ms(100));
    let (alive, answer) = mpsc::channel();
    call_after(ms(1), move || alive.send(()).unwrap());
    answer.recv_timeout(PATIENCE).unwrap();
    eventually(|| driver.stats().panics == 2);
    assert_eq!((driver.stats() - before).panics, 1);
}
