//! Changing the period of an interval or a ticker, counting dropped ticks, and slack.

use crate::support::*;
use std::task::{Context, Poll, Waker};
use tickwheel::{
    Driver, Duration, Instant,
    MissedTickBehavior::{Burst, Delay, Skip},
    blocking::Ticker,
    interval, interval_at,
};

#[test]
fn restating_the_period_loses_no_tick() {
    let (clock, start, _guard) = manual_clock();
    let (mut pacer, mut ticks) = (interval(us(100)), Vec::new());
    let mut cx = Context::from_waker(Waker::noop());
    while start.elapsed() < ms(100) {
        clock.advance(if ticks.len() == 500 { ms(20) } else { us(10) });
        pacer.change_period(us(100));
        while let Poll::Ready(tick) = pacer.poll_tick(&mut cx) {
            ticks.push(tick - start);
            pacer.change_period(us(100));
        }
    }
    assert_eq!(ticks, Vec::from_iter((0..=1000).map(|n| n * us(100))));
}

#[test]
fn a_new_period_counts_from_the_last_tick_and_wakes_the_task_for_it() {
    let ((clock, start, _guard), task) = (manual_clock(), Task::new());
    let mut ticks = interval(Duration::MAX);
    clock.block_on(ticks.tick());
    drop(task.start(ticks.tick()));
    clock.advance(ms(3));
    ticks.change_period(ms(10));
    assert_eq!((ticks.period(), ticks.deadline()), (ms(10), start + ms(10)));
    clock.advance(ms(7));
    assert!(task.is_woken());
    assert_eq!(task.poll(&mut ticks.tick()), Poll::Ready(start + ms(10)));
    ticks.change_period(Duration::MAX);
    ticks.change_period(ms(50));
    assert!(panic_message(|| ticks.change_period(Duration::ZERO)).contains("period"));
    assert_eq!(clock.block_on(ticks.tick()), start + ms(60));
}

#[test]
fn a_tick_with_a_time_of_its_own_stays_there() {
    let (clock, start, _guard) = manual_clock();
    let mut ticks = interval_at(start + ms(7), HOUR);
    ticks.change_period(ms(1));
    assert_eq!(clock.block_on(ticks.tick()), start + ms(7));
    ticks.reset_after(ms(20));
    ticks.change_period(Duration::MAX);
    assert_eq!(clock.block_on(ticks.tick()), start + ms(27));
    clock.advance(ms(1));
    ticks.reset();
    ticks.change_period(ms(5));
    assert_eq!(ticks.deadline(), start + ms(33));
}

#[test]
fn a_shorter_period_makes_up_for_jitter_but_not_for_a_long_wait() {
    for (waited, first_due) in [(us(2500), ms(1)), (secs(60) + us(500), secs(60))] {
        let (clock, start, _guard) = manual_clock();
        let mut ticks = interval(HOUR);
        clock.block_on(ticks.tick());
        clock.advance(waited);
        ticks.change_period(ms(1));
        assert_eq!(
            Task::new().poll(&mut ticks.tick()),
            Poll::Ready(start + first_due)
        );
        assert_eq!(ticks.deadline(), start + first_due + ms(1));
    }
}

#[test]
fn dropped_ticks_are_counted() {
    for (behavior, counts) in [(Burst, [0, 0]), (Skip, [3, 6]), (Delay, [3, 5])] {
        let (clock, _, _guard) = manual_clock();
        let mut ticks = interval(ms(10));
        ticks.set_missed_tick_behavior(behavior);
        for count in counts {
            clock.advance(ms(36));
            clock.block_on(ticks.tick());
            assert_eq!(ticks.missed_ticks(), count, "{behavior:?}");
        }
    }
}

#[test]
fn slack_rounds_each_tick_without_drift_or_loss() {
    for behavior in [Burst, Skip, Delay] {
        for (slack, grid) in [(ms(20), 1 << 24), (Duration::MAX, 1 << 25)] {
            let (clock, start, _guard) = manual_clock();
            let mut ticks = interval(ms(100)).with_slack(slack);
            ticks.set_missed_tick_behavior(behavior);
            for scheduled in (0..200).map(|n| n * ms(100)) {
                assert_eq!(clock.block_on(ticks.tick()), start + scheduled);
                let rounded = scheduled.as_nanos().next_multiple_of(grid);
                assert_eq!(start.elapsed().as_nanos(), rounded);
            }
            assert_eq!(ticks.missed_ticks(), 0);
        }
    }
}

#[test]
fn slack_outlasts_a_reset_and_delays_no_tick_that_is_due() {
    let (clock, start, _guard) = manual_clock();
    clock.advance(us(1));
    let mut ticks = interval(secs(1)).with_slack(ms(20));
    assert!(Task::new().poll(&mut ticks.tick()).is_ready());
    ticks.reset_immediately();
    assert!(Task::new().poll(&mut ticks.tick()).is_ready());
    ticks.reset_at(start + ms(1));
    assert_eq!(ticks.deadline(), start + (1 << 24) * NANOSECOND);
}

#[test]
fn an_interval_on_a_given_driver_outlives_its_shutdown() {
    let (driver, task) = (Driver::builder().build().unwrap(), Task::new());
    let mut ticks = driver.interval(HOUR);
    let first = block_on(ticks.tick());
    drop(task.start(ticks.tick()));
    assert_eq!(driver.stats().pending, 1);
    driver.shutdown();
    ticks.change_period(ms(5));
    assert_reached(block_on(ticks.tick()).max(first + ms(5)));
}

#[test]
fn a_ticker_keeps_its_phase_unless_it_is_restarted() {
    let mut ticker = Ticker::new(us(50));
    let mut expected = ticker.next().unwrap().scheduled;
    for period in [50, 50, 300, 20, 20, 100].map(us) {
        ticker.change_period(period);
        expected += period;
        assert_eq!(ticker.next().unwrap().scheduled, expected);
        assert_reached(expected);
    }
    let before = Instant::now();
    ticker.set_period(us(100));
    assert!(ticker.next().unwrap().scheduled >= before + us(100));
    assert!(panic_message(|| ticker.change_period(Duration::ZERO)).contains("period"));
}

#[test]
fn a_ticker_totals_its_dropped_ticks() {
    let mut ticker = Ticker::starting_at(Instant::now() - ms(10), ms(1));
    ticker.set_missed_tick_behavior(Skip);
    let first = ticker.next().unwrap();
    let dropped = ticker.missed_ticks();
    let second = ticker.next().unwrap();
    assert!(dropped >= 10 && (first.missed, second.missed) == (0, dropped));
    assert_eq!(second.scheduled - first.scheduled, ms(dropped + 1));
}
