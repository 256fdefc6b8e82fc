//! `Interval` and the missed-tick rule.

use crate::support::*;
use futures_core::Stream;
use std::{future::poll_fn, iter, pin::Pin, task::Poll};
use tickwheel::{
    Duration, Instant, Interval,
    MissedTickBehavior::{self, Burst, Delay, Skip},
    interval, interval_at,
};

fn with_policy(period: Duration, policy: MissedTickBehavior) -> Interval {
    let mut ticks = interval(period);
    ticks.set_missed_tick_behavior(policy);
    ticks
}

/// Takes the ticks that are due, up to a thousand.
fn due_ticks(ticks: &mut Interval) -> Vec<Instant> {
    let next = || match Task::new().poll(&mut poll_fn(|cx| ticks.poll_tick(cx))) {
        Poll::Ready(tick) => Some(tick),
        Poll::Pending => None,
    };
    iter::from_fn(next).take(1000).collect()
}

/// When the next two ticks are scheduled, if the first is taken this late.
fn after_late_tick(policy: MissedTickBehavior, period: Duration, late: Duration) -> [Duration; 2] {
    let (clock, start, _guard) = manual_clock();
    let mut ticks = with_policy(period, policy);
    clock.advance(late);
    assert_eq!(clock.block_on(ticks.tick()), start);
    assert_eq!(
        ticks.deadline(),
        policy.next_tick(start, start + late, period)
    );
    [(); 2].map(|()| clock.block_on(ticks.tick()) - start)
}

#[test]
fn the_first_tick_is_immediate_and_the_default_is_burst() {
    let (_clock, start, _guard) = manual_clock();
    let mut ticks = interval(secs(1));
    assert_eq!(due_ticks(&mut ticks), [start]);
    assert_eq!(
        (ticks.period(), ticks.missed_tick_behavior()),
        (secs(1), Burst)
    );
}

#[test]
fn a_zero_period_panics() {
    let messages = [
        panic_message(|| interval(Duration::ZERO)),
        panic_message(|| interval_at(Instant::now(), Duration::ZERO)),
        panic_message(|| tickwheel::call_every(Duration::ZERO, || {})),
        panic_message(|| tickwheel::blocking::Ticker::new(Duration::ZERO)),
        panic_message(|| Skip.next_tick(Instant::now(), Instant::now(), Duration::ZERO)),
    ];
    assert!(messages.iter().all(|message| message.contains("period")));
}

#[test]
fn each_policy_catches_up_in_its_own_way() {
    assert_eq!(after_late_tick(Burst, ms(10), ms(25)), [ms(10), ms(20)]);
    assert_eq!(after_late_tick(Delay, ms(10), ms(25)), [ms(35), ms(45)]);
    assert_eq!(after_late_tick(Skip, ms(10), ms(25)), [ms(30), ms(40)]);
}

#[test]
fn a_policy_applies_past_5_ms_or_one_period() {
    for (period, jitter) in [(secs(1), ms(5)), (us(100), us(100))] {
        assert_eq!(after_late_tick(Delay, period, jitter)[0], period);
        let late = jitter + NANOSECOND;
        assert_eq!(after_late_tick(Delay, period, late)[0], late + period);
    }
    assert_eq!(after_late_tick(Skip, us(100), us(250))[0], us(300));
}

#[test]
fn skipping_eight_hours_gives_one_tick_on_the_original_phase() {
    let (clock, start, _guard) = manual_clock();
    let mut ticks = with_policy(secs(1), Skip);
    assert_eq!(due_ticks(&mut ticks), [start]);
    clock.advance(8 * HOUR + ms(300));
    assert_eq!(due_ticks(&mut ticks), [start + secs(1)]);
    assert_eq!(clock.block_on(ticks.tick()), start + 8 * HOUR + secs(1));
}

#[test]
fn ticks_never_drift_under_a_late_consumer() {
    let period = Duration::from_nanos(333_333);
    for policy in [Burst, Skip] {
        let (clock, start, _guard) = manual_clock();
        let (mut ticks, mut random) = (with_policy(period, policy), fastrand::Rng::with_seed(1));
        let mut last = None;
        for count in 0..10_000 {
            let tick = clock.block_on(ticks.tick());
            assert!(tick <= clock.now() && Some(tick) > last.replace(tick));
            assert_eq!((tick - start).as_nanos() % period.as_nanos(), 0);
            assert!(policy == Skip || tick == start + count * period);
            clock.advance(us(random.u64(..5000) >> random.u32(..12)));
        }
    }
}

#[test]
fn a_fast_interval_on_the_system_clock_is_never_early_and_never_drifts() {
    let start = Instant::now() + ms(1);
    let mut ticks = interval_at(start.into_std(), us(100));
    for count in 0..1000 {
        let tick = block_on(poll_fn(|cx| Pin::new(&mut ticks).poll_next(cx))).unwrap();
        assert_reached(tick);
        assert_eq!(tick, start + count * us(100));
    }
}

#[test]
fn a_dropped_tick_future_consumes_nothing() {
    let (clock, start, _guard) = manual_clock();
    let mut ticks = interval_at(start + ms(10), ms(10));
    let waiting = Task::new().start(Box::pin(ticks.tick()));
    clock.advance(ms(10));
    drop(waiting);
    assert_eq!(due_ticks(&mut ticks), [start + ms(10)]);
}

#[test]
fn each_reset_starts_a_new_schedule() {
    type Reset = fn(&mut Interval);
    let resets: [(Reset, u64); 4] = [
        (Interval::reset, 13),
        (Interval::reset_immediately, 3),
        (|ticks| ticks.reset_after(ms(50)), 53),
        (|ticks| ticks.reset_at(Instant::now() + ms(1)), 4),
    ];
    for (reset, first) in resets {
        let (clock, start, _guard) = manual_clock();
        let mut ticks = interval(ms(10));
        due_ticks(&mut ticks);
        clock.advance(ms(3));
        reset(&mut ticks);
        for at in [first, first + 10] {
            assert_eq!(clock.block_on(ticks.tick()), start + ms(at));
            assert_eq!(start.elapsed(), ms(at));
        }
    }
}

fn an_endless_period_ticks_once(pass: impl Fn(Duration)) {
    for policy in [Burst, Delay, Skip] {
        let mut ticks = with_policy(Duration::MAX, policy);
        pass(ms(6));
        assert_eq!(due_ticks(&mut ticks).len(), 1);
        ticks.reset();
        assert_eq!(due_ticks(&mut ticks), []);
        ticks.reset_after(Duration::MAX);
        assert_eq!(due_ticks(&mut ticks), []);
        ticks.reset_at(Instant::now() + Duration::MAX);
        assert_eq!(due_ticks(&mut ticks), []);
        ticks.reset_immediately();
        pass(ms(6));
        assert_eq!(due_ticks(&mut ticks).len(), 1);
    }
}

#[test]
fn an_endless_period_ticks_once_on_either_clock() {
    an_endless_period_ticks_once(std::thread::sleep);
    let (clock, _, _guard) = manual_clock();
    an_endless_period_ticks_once(|duration| clock.advance(duration));
}
