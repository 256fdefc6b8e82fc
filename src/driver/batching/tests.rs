use super::*;
use crate::clock::MICROSECOND;

const START: u64 = 1 << 40;

/// Plays ten seconds of series of timers in one shard, each series a length and a spacing.
/// Returns the wake-ups a second, and each series' sorted delays.
fn play<const N: usize>(series: [(u64, u64); N]) -> (u64, [Vec<u64>; N]) {
    let (budget, mut short) = (Budget::new(true), ShortTimers::NONE);
    let (mut deadlines, mut delays) = ([START; N], series.map(|_| Vec::new()));
    let (mut now, mut wakeups) = (START, 0);
    while now < START + 10_000 * MILLISECOND {
        budget.spend(now);
        for (index, (_, spacing)) in series.into_iter().enumerate() {
            while deadlines[index] <= now {
                delays[index].push(now - deadlines[index]);
                deadlines[index] += spacing;
            }
        }
        let next = deadlines.into_iter().min().unwrap();
        short.expiration(next);
        for ((length, _), deadline) in series.into_iter().zip(deadlines) {
            short.add(deadline, Tolerance::for_length(length));
        }
        now = short.expiration(next).wake_time(&budget);
        wakeups += 1;
    }
    delays.iter_mut().for_each(|delays| delays.sort());
    (wakeups / 10, delays)
}

#[test]
fn sparse_timers_are_exact() {
    let (wakeups, [delays]) = play([(500 * MILLISECOND, MILLISECOND)]);
    assert_eq!((wakeups, delays.last()), (1000, Some(&0)));
}

#[test]
fn any_crowd_of_long_timers_takes_a_wakeup_a_millisecond() {
    for spacing in [500, 70, 3] {
        let (wakeups, _) = play([(50 * MILLISECOND, spacing * MICROSECOND)]);
        assert!((1000..=1002).contains(&wakeups), "{wakeups}");
    }
}

#[test]
fn a_delay_is_at_most_a_millisecond_and_a_32nd_of_the_length() {
    for length in (17..30).map(|bit| (1 << bit) + 12_345) {
        let (_, [delays, _]) = play([(length, 377_777), (NEVER, 70 * MICROSECOND)]);
        assert!(delays[delays.len() - 1] <= MAX_DELAY.min(length / 32));
    }
}

#[test]
fn most_frames_are_exact_among_heartbeats() {
    for period in [16_666_667, 6_944_444, 100 * MICROSECOND] {
        let (_, [frames, _]) = play([(period, period), (50 * MILLISECOND, 70 * MICROSECOND)]);
        assert_eq!(frames[frames.len() * 2 / 3], 0);
    }
}
