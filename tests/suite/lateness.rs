//! Timers on the system clock are punctual.
//!
//! Each test compares a median with that of plain thread sleeps made in between, which a busy
//! machine delays just as much. An alarm that rings 5 ms late fails them.

use crate::support::*;
use std::{thread, time::SystemTime};
use tickwheel::{Driver, Duration, Instant, blocking, call_at, sleep_until, sleep_until_wall};

const DELAY: Duration = ms(2);
/// How much later than a thread's sleep the median timer may be.
const TOLERANCE: Duration = us(2500);

fn lateness(wait_until: &mut impl FnMut(Instant)) -> Duration {
    let deadline = Instant::now() + DELAY;
    wait_until(deadline);
    assert_reached(deadline);
    deadline.elapsed()
}

/// Sleeps on another thread, which then wakes this one, as a driver's thread does.
fn control(deadline: Instant) {
    let sleeper = thread::spawn(move || thread::sleep(deadline - Instant::now()));
    sleeper.join().unwrap();
}

/// Load that comes and goes can skew one round, but a late alarm fails them all.
#[track_caller]
fn assert_punctual(mut wait_until: impl FnMut(Instant)) {
    let mut rounds = Vec::new();
    while rounds.len() < 5 {
        let samples = [(); 41].map(|()| [lateness(&mut wait_until), lateness(&mut control)]);
        let [timers, threads] = [0, 1].map(|kind| median(samples.map(|pair| pair[kind])));
        if timers < threads + TOLERANCE {
            return;
        }
        rounds.push((timers, threads));
    }
    panic!("median lateness of timers and of thread sleeps: {rounds:?}");
}

#[test]
fn sleeps() {
    let _driver = own_driver(Driver::builder());
    assert_punctual(|deadline| block_on(sleep_until(deadline)));
}

#[test]
fn wall_clock_sleeps() {
    let _driver = own_driver(Driver::builder());
    assert_punctual(|deadline| {
        let remaining = deadline - Instant::now();
        block_on(sleep_until_wall(SystemTime::now() + remaining));
    });
}

#[test]
fn callbacks() {
    let (_driver, ran) = (own_driver(Driver::builder()), Log::new());
    assert_punctual(|deadline| {
        call_at(deadline, ran.writer(|| ()));
        ran.wait(1);
    });
}

#[test]
fn blocking_sleeps() {
    assert_punctual(blocking::sleep_until);
}

#[test]
fn a_reactors_timers() {
    let mut reactor = tickwheel::Reactor::new().unwrap();
    assert_punctual(|deadline| {
        reactor.insert(deadline, ());
        crate::reactor::collect(&mut reactor, 1);
    });
}

#[test]
#[cfg(feature = "tokio")]
fn sleeps_under_tokio() {
    for setup in crate::runtimes::Setup::all().filter(|setup| setup.workers != 1) {
        let runtime = setup.runtime();
        assert_punctual(|deadline| {
            let nap = async move { sleep_until(deadline).await };
            match setup.spawned {
                true => runtime.block_on(runtime.spawn(nap)).unwrap(),
                false => runtime.block_on(nap),
            }
        });
    }
}
