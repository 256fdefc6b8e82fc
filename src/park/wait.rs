//! The ways to wait for a deadline, and the one routine that carries them out.

use crate::{
    clock::{self, MICROSECOND, MILLISECOND, NEVER},
    sys::{MAX_WAKE_DELAY, USUAL_WAKE_DELAY},
    util::sync::{Ordering::Relaxed, thread, unmodelled::AtomicU64},
};
use std::{hint, ops::ControlFlow};

/// How a thread waits for the next deadline. None is ever early, and all of them sleep while idle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Wait {
    /// Sleep in the kernel. Timers are late by its wake-up delay, some tens of microseconds.
    #[default]
    Sleep,
    /// Sleep until shortly before the deadline, then spin. Timers are late by about a microsecond.
    ///
    /// The margin is learned from this machine's wake-up delay, and on Linux is at most 250 µs.
    Precise,
    /// Like `Spin`, but offer the core to other threads between looks at the clock.
    Yield,
    /// Spin whenever a deadline is less than a second away. This takes a whole core.
    Spin,
}

/// Where a thread waits: a poller, or a futex. `Break` ends the wait before the deadline.
pub(crate) trait Park {
    /// It may move while the thread waits.
    fn deadline(&self) -> u64;
    /// Blocks until about `until`, or less long.
    fn park(&mut self, now: u64, until: u64) -> ControlFlow<()>;
    /// Looks, without blocking, for a reason to stop spinning.
    fn poll(&mut self, _now: u64) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }
}

/// A cancel does not tell the waiter, so this bounds what is spent on a timer that is gone.
const LONGEST_SPIN: u64 = 1_000 * MILLISECOND;
/// A shorter sleep costs more CPU than spinning does.
const SHORTEST_SLEEP: u64 = 10 * MICROSECOND;
/// This close to the deadline a poll, which may be a system call, would overshoot it.
const LAST_POLL: u64 = MICROSECOND;

/// Tracks the 96th percentile of the kernel's wake-up delay.
pub(crate) struct Margin(AtomicU64);

impl Margin {
    pub(crate) const fn new() -> Self {
        Self(AtomicU64::new(USUAL_WAKE_DELAY))
    }

    fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    /// Rising by a quarter on a miss and falling by 1/128 on a hit balance at one miss in 29.
    pub(crate) fn learn(&self, delay: u64) {
        let margin = self.get();
        // A longer delay is preemption, which no margin that we would pay for covers.
        if delay <= MAX_WAKE_DELAY {
            let next = if delay > margin {
                margin + margin / 4
            } else {
                margin - margin / 128
            };
            self.0
                .store(next.clamp(MICROSECOND, MAX_WAKE_DELAY), Relaxed);
        }
    }
}

impl Wait {
    /// How long before a deadline to stop sleeping.
    #[inline]
    fn lead(self, margin: &Margin) -> u64 {
        match self {
            Self::Sleep => 0,
            Self::Precise => margin.get(),
            Self::Yield | Self::Spin => LONGEST_SPIN,
        }
    }

    /// When to stop sleeping.
    #[inline]
    pub(crate) fn wake_time(self, deadline: u64, margin: &Margin) -> u64 {
        if deadline == NEVER {
            NEVER
        } else {
            deadline.saturating_sub(self.lead(margin))
        }
    }

    /// Sleeps and then spins until the deadline of `park` or a `Break`, and returns the time.
    #[inline]
    pub(crate) fn until_deadline(self, margin: &Margin, park: &mut impl Park) -> u64 {
        let mut now = clock::system_now();
        let mut just_began = true;
        loop {
            let deadline = park.deadline();
            if now >= deadline {
                return now;
            }
            let until = self.wake_time(deadline, margin);
            let flow = if self == Self::Sleep || until > now + SHORTEST_SLEEP {
                park.park(now, until)
            } else {
                // A margin that outgrew the waits would otherwise never be measured again.
                if just_began && margin.get() > USUAL_WAKE_DELAY {
                    margin.learn(0);
                }
                self.spin(now, deadline, park)
            };
            just_began = false;
            now = clock::system_now();
            if flow.is_break() {
                return now;
            }
        }
    }

    #[inline]
    fn spin(self, now: u64, deadline: u64, park: &mut impl Park) -> ControlFlow<()> {
        if deadline - now > LAST_POLL {
            match self {
                Self::Yield => thread::yield_now(),
                _ => hint::spin_loop(),
            }
            park.poll(now)?;
        }
        ControlFlow::Continue(())
    }
}
