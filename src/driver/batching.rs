//! When to wake for timers that crowd together.
//!
//! A wake-up costs some 20 µs of CPU, far more than firing a timer. So the driver has a budget of
//! one wake-up a millisecond, with a few in hand. While it is within that, every timer is exact.
//! Beyond it, timers wait for the next millisecond and share a wake-up.
//!
//! Short timers would feel that millisecond, so they are exempt, as long as timers of all kinds
//! come too slowly to keep the driver busy.

use crate::clock::{MICROSECOND, MILLISECOND, NEVER};

/// A timer armed less than this ahead is short.
const SHORT: u64 = 4 * MILLISECOND;
/// The most that batching delays any timer.
const MAX_DELAY: u64 = MILLISECOND;
/// Wake-ups that a quiet driver has in hand.
const SPARE_WAKEUPS: u64 = 8;
/// Short timers lose their exemption above one firing in this time, which is 50,000 a second.
const BUSY_SPACING: u64 = 20 * MICROSECOND;

#[inline(always)]
pub(crate) fn is_short(distance: u64) -> bool {
    distance < SHORT
}

/// The times before which the driver would rather not wake.
#[derive(Clone, Copy, Default)]
pub(super) struct Quiet {
    pub(super) for_long: u64,
    pub(super) for_short: u64,
}

impl Quiet {
    pub(super) fn count_wakeup(&mut self, now: u64) {
        self.for_long = spend(self.for_long, now, SPARE_WAKEUPS * MAX_DELAY, MAX_DELAY);
    }

    pub(super) fn count_fired(&mut self, now: u64, fired: usize) {
        self.for_short = spend(self.for_short, now, MAX_DELAY, fired as u64 * BUSY_SPACING);
    }

    /// When to wake for a wheel with this earliest deadline and this earliest short one.
    pub(super) fn wake_time(self, earliest: u64, earliest_short: u64) -> u64 {
        earliest.max(self.for_long.min(earliest_short.max(self.for_short)))
    }
}

/// A token bucket, kept as the time at which it stops being overdrawn.
fn spend(until: u64, now: u64, depth: u64, cost: u64) -> u64 {
    (until.max(now - depth) + cost).min(now + MAX_DELAY)
}

/// The earliest few deadlines of a wheel's short timers, in order. A timer that does not fit is
/// part of a crowd. One that is cancelled stays until its time, and only makes batches smaller.
pub(super) struct Shorts([u64; 8]);

impl Shorts {
    pub(super) const NONE: Self = Self([NEVER; 8]);

    pub(super) fn earliest(&self) -> u64 {
        self.0[0]
    }

    /// Returns whether the deadline is now the earliest.
    #[inline]
    pub(super) fn add(&mut self, mut deadline: u64) -> bool {
        let earliest = deadline < self.0[0];
        if deadline < self.0[7] {
            for kept in &mut self.0 {
                (*kept, deadline) = (deadline.min(*kept), deadline.max(*kept));
            }
        }
        earliest
    }

    pub(super) fn forget_before(&mut self, time: u64) {
        while self.0[0] < time {
            self.0.copy_within(1.., 0);
            self.0[7] = NEVER;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: u64 = 1 << 40;

    /// Plays a second of long timers, `spacing` apart, beside a short one every `period`. Returns
    /// the wake-ups, and the worst delay of a long timer and of a short one.
    fn play(spacing: u64, period: u64) -> (u64, u64, u64) {
        let (mut quiet, mut long, mut short) =
            (Quiet::default(), START, START.saturating_add(period));
        let (mut wakeups, mut worst_long, mut worst_short) = (0, 0, 0);
        while long < START + 1000 * MILLISECOND {
            let now = quiet.wake_time(long.min(short), short);
            let mut fired = 0;
            for (next, step, worst) in [
                (&mut long, spacing, &mut worst_long),
                (&mut short, period, &mut worst_short),
            ] {
                while *next <= now {
                    *worst = (now - *next).max(*worst);
                    *next += step;
                    fired += 1;
                }
            }
            quiet.count_wakeup(now);
            quiet.count_fired(now, fired);
            wakeups += 1;
        }
        (wakeups, worst_long, worst_short)
    }

    #[test]
    fn sparse_timers_are_exact() {
        assert_eq!(play(MILLISECOND, NEVER), (1000, 0, 0));
    }

    #[test]
    fn any_crowd_of_long_timers_takes_a_wakeup_a_millisecond() {
        for spacing in [500, 70, 1] {
            let (wakeups, delay, _) = play(spacing * MICROSECOND, NEVER);
            assert!(
                (1000..=1020).contains(&wakeups) && delay <= MAX_DELAY,
                "{wakeups} {delay}"
            );
        }
    }

    #[test]
    fn a_fast_interval_stays_exact_among_long_timers() {
        assert_eq!(play(70 * MICROSECOND, 100 * MICROSECOND).2, 0);
    }

    #[test]
    fn a_crowd_of_short_timers_is_batched() {
        let (wakeups, _, delay) = play(MILLISECOND, 2 * MICROSECOND);
        assert!(wakeups < 1100 && delay <= MAX_DELAY, "{wakeups} {delay}");
    }
}
