//! Sleeps and tickers for plain threads.

use crate::support::*;
use std::thread;
use tickwheel::{
    Duration, Instant,
    MissedTickBehavior::{Burst, Delay, Skip},
    blocking::{self, Ticker},
};

#[test]
fn no_way_of_waiting_is_early() {
    for nanos in [0, 1, 900, 9000, 60_000, 300_000, 2_000_000] {
        let duration = Duration::from_nanos(nanos);
        for wait in WAITS {
            let deadline = Instant::now() + duration;
            blocking::sleep_until_with(deadline, wait);
            assert_reached(deadline);
        }
        let start = std::time::Instant::now();
        blocking::sleep(duration);
        assert!(start.elapsed() >= duration);
    }
    blocking::sleep_until(Instant::now() - Duration::MAX);
}

#[test]
fn a_manual_clock_is_ignored() {
    let (clock, _, _guard) = manual_clock();
    clock.advance(YEAR);
    let start = std::time::Instant::now();
    blocking::sleep(ms(2));
    assert_eq!(Ticker::new(ms(1)).take(3).count(), 3);
    assert!(start.elapsed() >= ms(4));
}

#[test]
fn every_tick_is_on_the_schedule_and_every_gap_is_counted() {
    for (wait, policy) in WAITS
        .into_iter()
        .flat_map(|wait| [(wait, Burst), (wait, Skip)])
    {
        let start = Instant::now() - ms(1);
        let mut ticker = Ticker::starting_at(start, us(100));
        ticker.set_wait(wait);
        ticker.set_missed_tick_behavior(policy);
        let mut missed = 0;
        for (count, tick) in (0..30).zip(ticker) {
            assert_reached(tick.scheduled);
            missed += tick.missed;
            assert_eq!(tick.scheduled, start + us(100 * (count + missed)));
        }
        assert!(if policy == Burst {
            missed == 0
        } else {
            missed >= 9
        });
    }
}

#[test]
fn delay_starts_the_schedule_again() {
    let now = Instant::now();
    let mut ticker = Ticker::starting_at(now - HOUR, ms(2));
    ticker.set_missed_tick_behavior(Delay);
    assert_eq!(ticker.next().unwrap().scheduled, now - HOUR);
    let (taken, second) = (Instant::now(), ticker.next().unwrap());
    assert!((now + ms(2)..=taken + ms(2)).contains(&second.scheduled));
    assert!(second.missed >= 1_800_000);
}

#[test]
fn a_new_period_counts_from_the_change() {
    let mut ticker = Ticker::new(Duration::MAX);
    assert!(ticker.next().is_some());
    let before = Instant::now();
    ticker.set_period(ms(1));
    assert!(panic_message(|| ticker.set_period(Duration::ZERO)).contains("period"));
    let [first, second] = [(); 2].map(|()| ticker.next().unwrap().scheduled);
    assert!(first >= before + ms(1) && second - first == ticker.period());
}

#[test]
fn a_stop_ends_a_waiting_ticker() {
    for (wait, delay) in WAITS
        .into_iter()
        .flat_map(|wait| [(wait, us(0)), (wait, ms(5))])
    {
        let mut ticker = Ticker::new(Duration::MAX);
        ticker.set_wait(wait);
        ticker.next();
        let (stopper, ticks) = (ticker.stopper(), Log::new());
        let log = ticks.clone();
        thread::spawn(move || log.push(ticker.count()));
        thread::sleep(delay);
        stopper.stop();
        assert_eq!(ticks.wait(1), [0]);
    }
}

#[test]
fn no_tick_follows_a_stop_even_if_it_is_due() {
    let mut ticker = Ticker::starting_at(Instant::now() - HOUR, ms(1));
    assert!(ticker.next().is_some());
    ticker.stopper().stop();
    assert_eq!(ticker.next(), None);
    ticker.set_period(NANOSECOND);
    assert_eq!(ticker.next(), None);
}

#[test]
#[cfg(target_os = "linux")]
fn the_threads_timer_slack_is_left_as_it_was() {
    // SAFETY: both options take integers only.
    let prctl = |option, value: libc::c_ulong| unsafe { libc::prctl(option, value, 0, 0, 0) };
    on_threads(1, |_| {
        for slack in [1, 50_000, 777_777] {
            assert_eq!(prctl(libc::PR_SET_TIMERSLACK, slack), 0);
            blocking::sleep(ms(1));
            Ticker::new(ms(1)).nth(2);
            block_on(checked_sleep(ms(1)));
            assert_eq!(prctl(libc::PR_GET_TIMERSLACK, 0) as libc::c_ulong, slack);
        }
    });
}
