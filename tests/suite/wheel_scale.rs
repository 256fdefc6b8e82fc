//! The wheel at sizes where quadratic work, or work for each idle tick, would never finish.

use crate::{
    support::patiently,
    wheel::{MS, SPAN, drain},
};
use tickwheel::wheel::Wheel;

const MILLION: u64 = 1_000_000;
const MANY: u64 = 200_000;

#[test]
fn idle_time_is_jumped_over() {
    let (mut wheel, mut now) = (Wheel::new(), 0);
    wheel.insert(u64::MAX, u64::MAX);
    // Together these idle for 17 trillion ticks.
    for round in 0..500_000 {
        now += 2 * SPAN;
        assert_eq!(wheel.pop_expired(now), None);
        now += 10_000 * MS;
        wheel.insert(now, round);
        assert_eq!(wheel.pop_expired(now - 1), None);
        assert_eq!(wheel.pop_expired(now), Some(round));
    }
}

/// Pops the first half of a million timers while it cancels the second, far from in order.
fn drain_while_cancelling(deadline: fn(u64) -> u64) {
    const HALF: u64 = MILLION / 2;
    let mut wheel = Wheel::new();
    let keys: Vec<_> = (0..MILLION).map(|n| wheel.insert(deadline(n), n)).collect();
    for n in 0..HALF {
        assert_eq!(wheel.pop_expired(SPAN), Some(n));
        let victim = HALF + n * 7919 % HALF;
        assert_eq!(wheel.cancel(keys[victim as usize]), Some(victim));
    }
    assert!(wheel.is_empty());
}

#[test]
fn a_million_timers_on_one_deadline() {
    drain_while_cancelling(|_| 5000 * MS);
}

#[test]
fn a_million_timers_in_one_slot() {
    drain_while_cancelling(|n| 5000 * MS + n);
}

#[test]
fn a_million_far_timers_cost_near_ones_nothing() {
    let mut wheel = Wheel::new();
    for n in 0..MILLION {
        wheel.insert(2 * SPAN + n * MS, u64::MAX);
    }
    for n in patiently(0..MANY) {
        let at = (n + 1) * 50 * MS;
        let cancelled = wheel.insert(at - MS, n);
        let kept = wheel.insert(at, n);
        wheel.cancel(cancelled);
        assert_eq!(wheel.peek(), Some((kept, at, &n)));
        assert_eq!(drain(&mut wheel, at), [n]);
        assert!(wheel.next_deadline() > Some(SPAN));
    }
    assert_eq!(wheel.len() as u64, MILLION);
}

#[test]
fn inserting_into_a_slot_while_it_drains() {
    let mut wheel = Wheel::new();
    (0..MANY).for_each(|n| _ = wheel.insert(MS + 2 * n, ()));
    for n in patiently(0..MANY) {
        wheel.insert(MS + 2 * n + 1, ());
        for at in [MS + 2 * n, MS + 2 * n + 1] {
            assert_eq!(wheel.pop_expired_entry(2 * MS).unwrap().1, at);
        }
    }
}

#[test]
fn peeking_and_cancelling_in_turn() {
    let mut wheel = Wheel::new();
    (0..MANY).for_each(|n| _ = wheel.insert(SPAN + n, n));
    for n in patiently(0..MANY) {
        let (key, _, _) = wheel.peek().unwrap();
        assert_eq!(wheel.cancel(key), Some(n));
    }
}

#[test]
fn inserting_and_peeking_in_turn() {
    let mut wheel = Wheel::new();
    let first = wheel.insert(SPAN, ());
    for n in patiently(0..MANY) {
        wheel.insert(SPAN + n, ());
        assert_eq!(wheel.peek(), Some((first, SPAN, &())));
    }
}

#[test]
fn a_crowd_that_cascades_while_it_fills_stays_exact() {
    let (mut wheel, mut random) = (Wheel::new(), fastrand::Rng::with_seed(1));
    let deadline = |_| random.u64(600_000 * MS..601_000 * MS);
    let mut deadlines: Vec<_> = (0..50_000).map(deadline).collect();
    deadlines.iter().for_each(|&at| _ = wheel.insert(at, at));
    let mut fired = Vec::new();
    while let Some(now) = wheel.next_deadline() {
        let due = drain(&mut wheel, now);
        assert!(due.iter().all(|&at| at == now));
        assert!(wheel.next_deadline().is_none_or(|next| next > now));
        fired.extend(due);
    }
    deadlines.sort();
    assert!(fired == deadlines);
}

#[test]
fn reserving_before_each_insert() {
    let mut wheel = Wheel::new();
    for n in patiently(0..4 * MILLION) {
        wheel.reserve(1);
        assert!(wheel.try_insert(n * MS, ()).is_ok());
    }
}
