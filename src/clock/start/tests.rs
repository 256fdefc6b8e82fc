//! The start of a timer, against counters that jump, wrap and run at other rates.

use super::*;
use std::iter::repeat_n;

const WINDOW: u64 = 49_000;

/// Starts timers at the given gaps, with a counter that is a function of the time. Checks every
/// start, and returns how many were not exact and how many read the clock.
fn play(gaps: impl IntoIterator<Item = u64>, mut counter: impl FnMut(u64) -> u64) -> (u32, u32) {
    let (burst, readings) = (Burst::new(), Cell::new(0));
    let (mut now, mut last, mut inexact) = (1 << 40, 0, 0);
    for gap in gaps {
        now += gap;
        let count = counter(now);
        let clock = || {
            readings.set(readings.get() + 1);
            now
        };
        let start = burst.start(|| count, || WINDOW, clock);
        assert!(start >= now, "{} ns early", now - start);
        assert!(start <= now + LATEST, "{} ns late", start - now);
        assert!(start >= last, "out of order");
        inexact += u32::from(start > now);
        last = start;
    }
    (inexact, readings.get())
}

/// Bursts of every density, with pauses of every length between them.
fn bursts(seed: u64) -> impl Iterator<Item = u64> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut spacing = 1;
    (0..200_000).map(move |_| {
        if random.u16(..500) > 0 {
            return random.u64(..=spacing);
        }
        spacing = 1 << random.u32(..14);
        random.u64(..MILLISECOND) >> random.u32(..8)
    })
}

fn at_megahertz(rate: u64) -> impl Fn(u64) -> u64 {
    move |now| now * rate / 1000
}

#[test]
fn a_burst_seldom_reads_the_clock() {
    let (_, readings) = play(repeat_n(50, 100_000), at_megahertz(3000));
    assert!(readings < 1000, "{readings}");
}

#[test]
fn lone_timers_and_a_few_together_are_exact() {
    assert_eq!(play([QUICK + 1; 1000], at_megahertz(3000)).0, 0);
    let groups = (0..1000).map(|n| if n % 20 == 0 { MILLISECOND } else { 50 });
    assert_eq!(play(groups, at_megahertz(3000)).0, 0);
}

#[test]
fn no_rate_is_early_and_a_slow_counter_is_not_used() {
    for rate in [0, 1, 24, 500, 690, 710, 1000, 2600, 6000, 100_000] {
        let (inexact, _) = play(bursts(rate), at_megahertz(rate));
        assert_eq!(inexact > 0, rate > 700, "{rate} MHz");
    }
}

#[test]
fn a_counter_that_wraps_is_never_early() {
    for after in [30, 500, 7000].map(|micros| (1 << 40) + micros * MICROSECOND) {
        let counter = |now: u64| (3 * now).wrapping_sub(3 * after);
        assert!(play(repeat_n(40, 200_000), counter).0 > 0);
    }
}

#[test]
fn a_counter_that_jumps_is_never_early() {
    for seed in 0..4 {
        let (mut random, mut offset) = (fastrand::Rng::with_seed(seed), 0u64);
        let counter = |now: u64| {
            match random.u16(..2000) {
                0 => offset = offset.wrapping_add(random.u64(..) >> random.u32(..60)),
                1 => offset = offset.wrapping_sub(random.u64(1 << 23..1 << 50)),
                _ => {}
            }
            (2 * now).wrapping_add(offset)
        };
        assert!(play(bursts(seed), counter).0 > 0);
    }
}

#[test]
fn a_clock_that_stands_still_keeps_the_limit() {
    let gaps = (0..100_000).map(|n| if n < 1000 { 50 } else { 0 });
    assert!(play(gaps, at_megahertz(3000)).0 > 0);
}

#[test]
fn this_machines_counter_is_never_early() {
    for _ in 0..200_000 {
        let before = system_now();
        let start = deadline_after(LONG) - LONG;
        assert!((before..=system_now() + LATEST).contains(&start));
    }
}

#[test]
fn the_time_until_a_deadline_is_never_too_high_and_only_a_long_one_is_too_low() {
    for pause in [0, 0, 1, 0, 250, 0] {
        std::thread::sleep(std::time::Duration::from_millis(pause));
        for length in [100 * LONG, 3 * LONG, 2 * LONG, LONG / 2, 1, 0] {
            let deadline = system_now() + length;
            let left = time_until(deadline);
            let error = deadline.saturating_sub(system_now()).saturating_sub(left);
            assert!(left <= length && error <= if left < LONG { 0 } else { LONG });
        }
    }
}
