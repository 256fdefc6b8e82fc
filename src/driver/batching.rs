//! When to wake for timers that crowd together.
//!
//! A wake-up costs some 20 µs of CPU, far more than firing a timer, so an engine has a budget of one
//! a millisecond, and can save up a few. Within the budget every timer is exact. Beyond it, a timer
//! causes no wake-up until its tolerance has passed since the last one. The tolerance is 1/32 of the
//! timer's length, and 1 ms at most (benchmarks F7 and L8).
//!
//! A smaller budget would save CPU in a random crowd, but no delay of 1 ms can join timers that are
//! evenly spaced further apart than that, so those would be late for nothing.

use crate::{
    clock::{MILLISECOND, NEVER},
    util::sync::{AtomicU64, Ordering::Relaxed},
};

const MAX_DELAY: u64 = MILLISECOND;
/// The wake-ups that a quiet engine saves up.
const SPARE_WAKEUPS: u64 = 8;
/// A timer shorter than 2 to this power, about 1 ms, has no tolerance. That is class 0.
const SHORTEST_BIT: u32 = 20;
/// Each further class is for lengths twice as long. The one after these has all of `MAX_DELAY`.
const SHORT_CLASSES: usize = 6;

/// How long batching may delay a timer, as one of a few classes.
#[derive(Clone, Copy)]
pub(crate) struct Tolerance(u8);

impl Tolerance {
    #[inline(always)]
    pub(crate) fn for_length(length: u64) -> Self {
        let bits = u64::BITS - (length >> SHORTEST_BIT).leading_zeros();
        Self(bits.min(SHORT_CLASSES as u32) as u8)
    }

    fn nanos(self) -> u64 {
        match self.0 {
            0 => 0,
            class => ((1 << (SHORTEST_BIT - 1) << class) / 32).min(MAX_DELAY),
        }
    }
}

/// A token bucket of wake-ups, kept as the time at which it stops being overdrawn. Only a turn
/// writes it, and an old value only makes a thread notify for an earlier time.
pub(super) struct Budget(Option<AtomicU64>);

impl Budget {
    pub(super) fn new(batching: bool) -> Self {
        Self(batching.then(|| AtomicU64::new(0)))
    }

    pub(super) fn spend(&self, now: u64) {
        if let Some(until) = &self.0 {
            let spent = until.load(Relaxed).max(now - SPARE_WAKEUPS * MAX_DELAY) + MAX_DELAY;
            until.store(spent.min(now + MAX_DELAY), Relaxed);
        }
    }

    /// When the next wake-up is due, if that is most of a millisecond away for lack of budget.
    pub(super) fn overdrawn_until(&self, now: u64) -> Option<u64> {
        let until = self.0.as_ref()?.load(Relaxed);
        (until > now + MAX_DELAY / 2).then_some(until)
    }

    /// When to wake for a timer.
    pub(super) fn wake_time(&self, deadline: u64, tolerance: Tolerance) -> u64 {
        let until = self.0.as_ref().map_or(0, |until| until.load(Relaxed));
        deadline.max(until.saturating_sub(MAX_DELAY - tolerance.nanos()))
    }
}

/// Where a shard's short timers lie, since its wheel does not know their tolerances.
///
/// Each class has a range that contains its deadlines. A range may be too wide, as after a cancel,
/// which only makes batches smaller.
pub(super) struct ShortTimers([(u64, u64); SHORT_CLASSES]);

impl ShortTimers {
    pub(super) const NONE: Self = Self([(NEVER, 0); SHORT_CLASSES]);

    /// Returns whether the deadline is now the first of a short class.
    #[inline(always)]
    pub(super) fn add(&mut self, deadline: u64, tolerance: Tolerance) -> bool {
        let Some((first, last)) = self.0.get_mut(usize::from(tolerance.0)) else {
            return false;
        };
        let is_first = deadline < *first;
        (*first, *last) = (deadline.min(*first), deadline.max(*last));
        is_first
    }

    /// Forgets the classes that are over, given that no timer is due before `next`.
    pub(super) fn expiration(&mut self, next: u64) -> Expiration {
        for range in self.0.iter_mut().filter(|(_, last)| *last < next) {
            *range = (NEVER, 0);
        }
        Expiration {
            next,
            first_short: self.0.map(|(first, _)| first),
        }
    }
}

/// What an engine needs to know of a shard to plan its next wake-up.
#[derive(Clone, Copy)]
pub(super) struct Expiration {
    /// No timer is due before this.
    pub(super) next: u64,
    first_short: [u64; SHORT_CLASSES],
}

impl Expiration {
    /// For a visit that is not to be put off.
    pub(super) fn exactly(next: u64) -> Self {
        Self {
            next,
            first_short: [next; SHORT_CLASSES],
        }
    }

    pub(super) fn wake_time(&self, budget: &Budget) -> u64 {
        let firsts = self.first_short.into_iter().chain([self.next]);
        (0..)
            .zip(firsts)
            .map(|(class, first)| budget.wake_time(first.max(self.next), Tolerance(class)))
            .fold(NEVER, u64::min)
    }
}

#[cfg(test)]
mod tests;
