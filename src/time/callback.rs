//! Timers that run a function, with no executor.

use super::missed::{MissedTickBehavior, checked_period};
use crate::{
    clock::{self, Instant, test::TestClock},
    driver::{
        Callback, CallbackTicket, Driver, is_short,
        simulation::{Action, Simulation},
    },
    sys::Process,
    util::{contain, sync::Mutex},
    wheel::Key,
};
use std::{
    fmt,
    sync::{Arc, Weak},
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
/// If the callback thread has yet to start and the system refuses it or its descriptors. The next
/// call tries again.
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
    TimerHandle(Kind::Once(Timer::arm(
        |now| now + delay,
        Box::new(callback),
    )))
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
    TimerHandle(Kind::Once(Timer::arm(
        |_| deadline.into(),
        Box::new(callback),
    )))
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
    let nanos = checked_period(period);
    let driver = Simulation::current().is_none().then(Driver::current);
    let next = (Instant::now() + period).0;
    let schedule = Arc::new(Mutex::new(Schedule {
        timer: None,
        next,
        period: nanos,
        was_reset: false,
    }));
    let run = Box::new(Run {
        callback,
        schedule: schedule.clone(),
        _driver: driver,
    });
    run.arm(&mut schedule.lock());
    TimerHandle(Kind::Every(schedule, Process::current()))
}

/// Cancels or resets a callback, from any thread. Dropping it leaves the timer running.
///
/// Neither method waits for a callback, and both may be called from inside one.
#[derive(Clone)]
pub struct TimerHandle(Kind);

#[derive(Clone)]
enum Kind {
    Once(Timer),
    /// In a child of `fork`, the parent's schedule may be locked for ever.
    Every(Arc<Mutex<Schedule>>, Process),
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
            Kind::Every(_, process) if !process.is_current() => false,
            Kind::Every(schedule, _) => {
                let timer = schedule.lock().timer.take();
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
            Kind::Every(_, process) if !process.is_current() => false,
            Kind::Every(schedule, _) => {
                let period = checked_period(delay);
                let mut schedule = schedule.lock();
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
    System(CallbackTicket),
    /// Weak, because the simulation owns a repeating callback, which owns this.
    Simulated(Weak<Simulation>, Key),
}

impl Timer {
    #[inline]
    fn arm(deadline: impl FnOnce(Instant) -> Instant, callback: Callback) -> Self {
        if let Some(simulation) = Simulation::current() {
            let key = simulation.arm(
                deadline(Instant(simulation.now())).0,
                Action::Call(callback),
            );
            return Self::Simulated(Arc::downgrade(&simulation), key);
        }
        let now = clock::system_now();
        let Instant(deadline) = deadline(Instant(now));
        Self::System(CallbackTicket::arm(
            deadline,
            is_short(deadline.saturating_sub(now)),
            callback,
        ))
    }

    #[inline]
    fn cancel(&self) -> bool {
        match self {
            Self::System(ticket) => ticket.cancel().is_some(),
            Self::Simulated(simulation, key) => simulation
                .upgrade()
                .is_some_and(|clock| clock.cancel(*key).is_some()),
        }
    }

    #[inline]
    fn now(&self) -> u64 {
        match self {
            Self::System(_) => clock::system_now(),
            Self::Simulated(simulation, _) => simulation.upgrade().map_or(0, |clock| clock.now()),
        }
    }

    /// Returns the new deadline, and whether the timer was still there to take it.
    #[inline]
    fn reset(&self, delay: u64) -> (u64, bool) {
        let deadline = self.now().saturating_add(delay);
        let moved = match self {
            Self::System(ticket) => ticket.reset(deadline, is_short(delay)),
            Self::Simulated(simulation, key) => simulation
                .upgrade()
                .is_some_and(|clock| clock.reset(*key, deadline)),
        };
        (deadline, moved)
    }
}

/// A repeating callback is a chain of single runs. Its lock is held to arm each, never to run it.
struct Schedule {
    /// The run that is pending or under way, or `None` once cancelled.
    timer: Option<Timer>,
    next: u64,
    period: u64,
    /// Whether `next` was set during the run under way, and so is not that run's deadline.
    was_reset: bool,
}

struct Run<F> {
    callback: F,
    schedule: Arc<Mutex<Schedule>>,
    /// Keeps the driver open for the next run.
    _driver: Option<Driver>,
}

impl<F: FnMut() + Send + 'static> Run<F> {
    fn arm(self: Box<Self>, schedule: &mut Schedule) {
        schedule.timer = Some(Timer::arm(
            |_| Instant(schedule.next),
            Box::new(|| self.run()),
        ));
    }

    fn run(mut self: Box<Self>) {
        contain(&mut self.callback);
        let schedule = self.schedule.clone();
        let mut schedule = schedule.lock();
        let Some(timer) = &schedule.timer else { return };
        let now = timer.now();
        if !std::mem::take(&mut schedule.was_reset) {
            schedule.next = MissedTickBehavior::Skip.next(schedule.next, now, schedule.period);
        }
        self.arm(&mut schedule);
    }
}
