//! Timers that run a function, with no executor.

mod guard;
mod reusable;
mod schedule;
mod timer;

pub use {guard::CancelGuard, reusable::Callback};

use super::missed::checked_period;
use crate::{
    clock::{self, Instant, current, start},
    util::callback_waker,
};
use reusable::WeakCallback;
use std::{fmt, time::Duration};
use timer::Timer;

/// Runs `callback` once `delay` has passed.
///
/// A driver's callbacks run one at a time, in order of deadline, on a thread that it keeps for
/// them. One that blocks delays later callbacks, but no sleep. One that panics is reported by the
/// panic hook, and harms no other, unless panics abort.
///
/// For one that can be armed again, takes slack or can be waited for, see [`Callback`].
///
/// # Panics
///
/// If the callback thread has yet to start and the system refuses it. The next call tries again.
///
/// # Examples
///
/// ```
/// use tickwheel::Duration;
///
/// let (sender, receiver) = std::sync::mpsc::channel();
/// tickwheel::call_after(Duration::from_millis(1), move || sender.send("ring").unwrap());
/// assert_eq!(receiver.recv(), Ok("ring"));
/// ```
#[doc(alias = "AfterFunc")]
#[inline]
pub fn call_after(delay: Duration, callback: impl FnOnce() + Send + 'static) -> TimerHandle {
    let (length, callback) = (clock::nanos(delay), callback_waker(callback));
    TimerHandle(Kind::Once(match current::simulation() {
        None => Timer::on_system_clock(start::deadline_after(length), length, callback),
        Some(clock) => Timer::simulated(&clock, clock.now().saturating_add(length), callback),
    }))
}

/// Runs `callback` at `deadline`, as [`call_after`] does.
///
/// # Panics
///
/// As [`call_after`] does.
#[inline]
pub fn call_at(
    deadline: impl Into<Instant>,
    callback: impl FnOnce() + Send + 'static,
) -> TimerHandle {
    let (Instant(deadline), callback) = (deadline.into(), callback_waker(callback));
    TimerHandle(Kind::Once(match current::simulation() {
        None => Timer::on_system_clock(deadline, start::time_until(deadline), callback),
        Some(clock) => Timer::simulated(&clock, deadline, callback),
    }))
}

/// Runs `callback` once every `period`, starting one period from now, until it is cancelled.
///
/// It runs as [`call_after`]'s do, so it never overlaps itself. It keeps its phase, skips the runs
/// that it has missed, and carries on after a panic. For one that stops itself, see [`Callback`].
///
/// # Panics
///
/// If `period` is zero, and as [`call_after`] does.
///
/// # Examples
///
/// ```
/// use tickwheel::Duration;
///
/// let (sender, receiver) = std::sync::mpsc::channel();
/// let beat = tickwheel::call_every(Duration::from_millis(1), move || _ = sender.send(()));
/// assert_eq!(receiver.iter().take(3).count(), 3);
/// assert!(beat.cancel());
/// ```
#[doc(alias = "NewTicker", alias = "Tick")]
#[track_caller]
pub fn call_every(period: Duration, mut callback: impl FnMut() + Send + 'static) -> TimerHandle {
    checked_period(period);
    let callback = Callback::new(move |_| callback());
    callback.arm_every(period);
    TimerHandle(Kind::Every(callback.downgrade()))
}

/// Cancels or resets a callback, from any thread. Dropping it leaves the timer running.
///
/// No method waits for a callback, and all may be called from inside one.
#[derive(Clone)]
pub struct TimerHandle(Kind);

#[derive(Clone)]
enum Kind {
    Once(Timer),
    /// Weak, so that the function is dropped as soon as the timer stops.
    Every(WeakCallback),
}

impl TimerHandle {
    /// Stops the timer, and returns whether this call is what stopped it.
    ///
    /// For [`call_after`] and [`call_at`], true means that the callback will never run, and it has
    /// been dropped. False means that it has been claimed to run, or was already cancelled.
    ///
    /// For [`call_every`], a run that has been claimed finishes, and no other starts.
    #[doc(alias = "Stop")]
    #[inline]
    pub fn cancel(&self) -> bool {
        match &self.0 {
            Kind::Once(timer) => timer.cancel(),
            Kind::Every(callback) => callback.upgrade().is_some_and(|it| it.cancel()),
        }
    }

    /// Moves the callback to `delay` from now. It returns false, and schedules nothing, once the
    /// callback has been cancelled or, unless it repeats, claimed to run.
    ///
    /// For [`call_every`], `delay` also becomes the period.
    ///
    /// # Panics
    ///
    /// If the timer repeats and `delay` is zero.
    #[doc(alias = "Reset")]
    #[inline]
    #[track_caller]
    pub fn reset(&self, delay: Duration) -> bool {
        match &self.0 {
            Kind::Once(timer) => timer.reset_after(clock::nanos(delay)),
            Kind::Every(callback) => {
                let period = checked_period(delay);
                callback.upgrade().is_some_and(|it| it.reset_every(period))
            }
        }
    }

    /// Turns this into a guard that [cancels](Self::cancel) the timer when it is dropped.
    ///
    /// ```
    /// use tickwheel::{Duration, call_after};
    ///
    /// let warning = call_after(Duration::from_secs(5), || eprintln!("still working"));
    /// let _guard = warning.cancel_on_drop();
    /// // However this scope is left, no warning comes afterwards.
    /// ```
    pub fn cancel_on_drop(self) -> CancelGuard<Self> {
        CancelGuard::new(self, Self::cancel)
    }
}

impl fmt::Debug for TimerHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TimerHandle").finish_non_exhaustive()
    }
}
