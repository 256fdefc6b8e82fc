//! Timers that run a function, with no executor.

use super::missed::{MissedTickBehavior, checked_period};
use crate::{
    clock::{self, Instant, current, simulation::Simulation, start},
    driver::{Process, Tolerance, handle::Driver, registration::CallbackKey},
    util::{callback_waker, sync::Mutex},
    wheel::Key,
};
use std::{
    fmt,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::{Arc, Weak},
    task::Waker,
    time::Duration,
};

/// Runs `callback` once `delay` has passed.
///
/// A driver's callbacks run one at a time, in order of deadline, on a thread that it keeps for
/// them. One that blocks delays later callbacks, but no sleep. One that panics is reported by the
/// panic hook, and harms no other, unless panics abort.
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
/// that it has missed, and carries on after a panic.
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
pub fn call_every(period: Duration, callback: impl FnMut() + Send + 'static) -> TimerHandle {
    let period = checked_period(period);
    let source = match current::simulation() {
        None => Source::Driver(Driver::current()),
        Some(simulation) => Source::Simulation(Arc::downgrade(&simulation)),
    };
    let schedule = Arc::new(Repeating {
        process: Process::current(),
        schedule: Mutex::new(Schedule {
            timer: None,
            next: current::now().saturating_add(period),
            period,
            was_reset: false,
        }),
    });
    let run = Run {
        callback,
        repeating: schedule.clone(),
        source,
    };
    run.arm(|_| true);
    TimerHandle(Kind::Every(schedule))
}

/// Cancels or resets a callback, from any thread. Dropping it leaves the timer running.
///
/// Neither method waits for a callback, and both may be called from inside one.
#[derive(Clone)]
pub struct TimerHandle(Kind);

#[derive(Clone)]
enum Kind {
    Once(Timer),
    Every(Arc<Repeating>),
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
            Kind::Every(repeating) if !repeating.process.is_current() => false,
            Kind::Every(repeating) => {
                let timer = repeating.schedule.lock().timer.take();
                timer.inspect(|timer| _ = timer.cancel()).is_some()
            }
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
            Kind::Once(timer) => timer.reset(clock::nanos(delay)).1,
            Kind::Every(repeating) if !repeating.process.is_current() => false,
            Kind::Every(repeating) => {
                let period = checked_period(delay);
                let mut schedule = repeating.schedule.lock();
                let Some(timer) = &schedule.timer else {
                    return false;
                };
                let (next, moved) = timer.reset(period);
                (schedule.next, schedule.period, schedule.was_reset) = (next, period, !moved);
                true
            }
        }
    }
}

impl fmt::Debug for TimerHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TimerHandle").finish_non_exhaustive()
    }
}

/// One run of a callback, on the clock that was current when it was armed.
#[derive(Clone)]
enum Timer {
    System(CallbackKey),
    /// Weak, because the simulation owns a repeating callback, which owns this.
    Simulated(Weak<Simulation>, Key),
}

impl Timer {
    #[inline]
    fn on_system_clock(deadline: u64, length: u64, callback: Waker) -> Self {
        let tolerance = Tolerance::for_length(length);
        Self::System(CallbackKey::arm(deadline, tolerance, callback))
    }

    #[cold]
    fn simulated(simulation: &Arc<Simulation>, deadline: u64, callback: Waker) -> Self {
        let key = simulation.arm(deadline, callback);
        Self::Simulated(Arc::downgrade(simulation), key)
    }

    #[inline]
    fn cancel(&self) -> bool {
        match self {
            Self::System(key) => key.cancel().is_some(),
            Self::Simulated(simulation, key) => simulation
                .upgrade()
                .is_some_and(|clock| clock.cancel(*key).is_some()),
        }
    }

    /// Returns the new deadline, and whether the timer was still there to take it.
    #[inline]
    fn reset(&self, length: u64) -> (u64, bool) {
        match self {
            Self::System(key) => {
                let deadline = start::deadline_after(length);
                (deadline, key.reset(deadline, Tolerance::for_length(length)))
            }
            Self::Simulated(simulation, key) => simulation.upgrade().map_or((0, false), |clock| {
                let deadline = clock.now().saturating_add(length);
                (deadline, clock.reset(*key, deadline))
            }),
        }
    }
}

/// A repeating callback is a chain of single runs. Its lock is held to arm each, never to run it.
struct Repeating {
    /// In a child of `fork`, the parent's schedule may be locked for ever.
    process: Process,
    schedule: Mutex<Schedule>,
}

struct Schedule {
    /// The run that is pending or under way, or `None` once cancelled.
    timer: Option<Timer>,
    next: u64,
    period: u64,
    /// Whether `next` was set during the run under way, and so is not that run's deadline.
    was_reset: bool,
}

#[derive(Clone)]
enum Source {
    /// The handle keeps the driver open for the next run.
    Driver(Driver),
    Simulation(Weak<Simulation>),
}

struct Run<F> {
    callback: F,
    repeating: Arc<Repeating>,
    source: Source,
}

impl<F: FnMut() + Send + 'static> Run<F> {
    /// Arms the next run, if `plan` has left a deadline for one in the schedule.
    fn arm(self, plan: impl FnOnce(&mut Schedule) -> bool) {
        let (repeating, source) = (self.repeating.clone(), self.source.clone());
        // Declared before the lock, so that a callback that is not armed is dropped after unlocking.
        let mut unarmed = Some(callback_waker(|| self.run()));
        let mut schedule = repeating.schedule.lock();
        let Some(run) = unarmed.take_if(|_| plan(&mut schedule)) else {
            return;
        };
        let (next, tolerance) = (schedule.next, Tolerance::for_length(schedule.period));
        let armed = match &source {
            Source::Driver(driver) => {
                CallbackKey::arm_on(driver, next, tolerance, run).map(Timer::System)
            }
            Source::Simulation(simulation) => match simulation.upgrade() {
                Some(simulation) => Ok(Timer::simulated(&simulation, next, run)),
                None => Err(run),
            },
        };
        schedule.timer = armed.map_err(|run| unarmed = Some(run)).ok();
    }

    fn run(mut self) {
        let outcome = catch_unwind(AssertUnwindSafe(&mut self.callback));
        if self.repeating.process.is_current() {
            let now = match &self.source {
                Source::Driver(_) => clock::system_now(),
                Source::Simulation(simulation) => simulation.upgrade().map_or(0, |it| it.now()),
            };
            self.arm(|schedule| {
                if !std::mem::take(&mut schedule.was_reset) {
                    schedule.next =
                        MissedTickBehavior::Skip.next(schedule.next, now, schedule.period);
                }
                schedule.timer.is_some()
            });
        }
        outcome.unwrap_or_else(|panic| resume_unwind(panic));
    }
}
