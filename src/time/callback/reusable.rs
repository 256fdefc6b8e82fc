//! A callback that can be armed any number of times.

use super::{
    guard::CancelGuard,
    schedule::{Plan, Schedule},
    timer::Source,
};
use crate::{
    clock::{self, Instant},
    driver::handle::Driver,
    sys::Process,
    time::missed::checked_period,
    util::{Lock, sync::Mutex},
};
use std::{
    fmt,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::{Arc, Weak},
    task::{Wake, Waker},
    time::Duration,
};

/// A function on a timer that can be armed any number of times, from any thread, without allocating.
///
/// It runs as [`call_after`](crate::call_after)'s callbacks do, and never overlaps itself. The
/// function is given its own `Callback`, so it can stop itself or choose its next run. It is kept
/// after a panic.
///
/// This is a handle, and cheap to clone. Dropping it leaves the timer running. The function is
/// dropped once it is neither armed nor running and the last handle is gone, so it should not
/// capture a handle of its own.
///
/// It keeps to the test clock or the driver that was current when it was made. Once that driver has
/// been [shut down](Driver::shutdown), and in a child of `fork`, it is never armed again.
/// tokio's clock counts as a test clock only once it is paused, so a test that pauses it later needs
/// the guard from `tickwheel::tokio::follow_clock`.
///
/// ```
/// use tickwheel::{Callback, Duration};
///
/// let (sender, receiver) = std::sync::mpsc::channel();
/// let mut attempts = 0;
/// let retry = Callback::new(move |retry| {
///     attempts += 1;
///     match attempts {
///         3 => sender.send("connected").unwrap(),
///         _ => _ = retry.arm_after(attempts * Duration::from_millis(1)),
///     }
/// });
/// retry.arm_after(Duration::ZERO);
/// assert_eq!(receiver.recv(), Ok("connected"));
/// ```
#[derive(Clone)]
#[doc(alias = "AfterFunc", alias = "Timer")]
#[must_use = "a callback does nothing until it is armed"]
pub struct Callback(Arc<Shared>);

type Function = Box<dyn FnMut(&Callback) + Send>;

/// As a waker, this is what the driver holds.
struct Shared {
    schedule: Lock<Schedule>,
    /// Locked for the whole of a run, so locking it waits for one.
    function: Mutex<Function>,
    source: Source,
    /// In a child of `fork`, the parent's locks may be held for ever.
    process: Process,
}

impl Driver {
    /// Like [`Callback::new`], on this driver whichever thread arms it. A test clock still takes
    /// precedence.
    ///
    /// ```
    /// use tickwheel::{Driver, Duration};
    ///
    /// let driver = Driver::builder().thread_name("my-library").build()?;
    /// driver.callback(|_| println!("flush")).arm_every(Duration::from_secs(10));
    /// assert_eq!(driver.stats().pending, 1);
    /// driver.shutdown();
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn callback(&self, function: impl FnMut(&Callback) + Send + 'static) -> Callback {
        Callback::on(Source::test_clock_or(|| self.clone()), Box::new(function))
    }
}

impl Callback {
    /// A callback that is not armed yet.
    ///
    /// # Panics
    ///
    /// As [`Driver::current`] does.
    pub fn new(function: impl FnMut(&Self) + Send + 'static) -> Self {
        Self::on(Source::test_clock_or(Driver::current), Box::new(function))
    }

    fn on(source: Source, function: Function) -> Self {
        Self(Arc::new(Shared {
            schedule: Lock::new(Schedule::default()),
            function: Mutex::new(function),
            source,
            process: Process::current(),
        }))
    }

    /// From the next time that it is armed, lets each run start up to `tolerance` late, so that it
    /// can share a wake-up with other timers, as [`Sleep::with_slack`](crate::Sleep::with_slack)
    /// does. One that repeats uses at most half its period, and does not drift. A run that is due
    /// when it is armed is not delayed.
    ///
    /// ```
    /// use tickwheel::{Callback, Duration};
    ///
    /// let sweep = Callback::new(|_| println!("sweep")).with_slack(Duration::from_secs(1));
    /// sweep.arm_every(Duration::from_secs(60));
    /// ```
    pub fn with_slack(self, tolerance: Duration) -> Self {
        self.with_schedule(|schedule| schedule.slack = tolerance);
        self
    }

    /// Makes it run once, after `delay`, in place of whatever was planned. Returns whether it
    /// [was armed](Self::is_armed).
    ///
    /// # Panics
    ///
    /// As [`call_after`](crate::call_after) does.
    #[doc(alias = "Reset", alias = "reset")]
    #[inline]
    pub fn arm_after(&self, delay: Duration) -> bool {
        self.replace(Some(self.plan_after(clock::nanos(delay), false)))
    }

    /// Makes it run once, at `deadline`. It is otherwise like [`arm_after`](Self::arm_after).
    ///
    /// # Panics
    ///
    /// As [`call_after`](crate::call_after) does.
    pub fn arm_at(&self, deadline: impl Into<Instant>) -> bool {
        let Instant(deadline) = deadline.into();
        self.replace(Some(Plan {
            deadline,
            length: deadline.saturating_sub(self.0.source.now()),
            repeats: false,
        }))
    }

    /// Makes it run once every `period`, starting one period from now, as
    /// [`call_every`](crate::call_every) does. It is otherwise like [`arm_after`](Self::arm_after).
    ///
    /// # Panics
    ///
    /// If `period` is zero, and as [`call_after`](crate::call_after) does.
    ///
    /// # Examples
    ///
    /// ```
    /// use tickwheel::{Callback, Duration};
    ///
    /// let (sender, receiver) = std::sync::mpsc::channel();
    /// let mut countdown = (1..=3).rev();
    /// let tick = move |this: &Callback| match countdown.next() {
    ///     Some(number) => sender.send(number).unwrap(),
    ///     None => _ = this.cancel(),
    /// };
    /// Callback::new(tick).arm_every(Duration::from_millis(1));
    /// assert_eq!(Vec::from_iter(receiver), [3, 2, 1]);
    /// ```
    #[track_caller]
    pub fn arm_every(&self, period: Duration) -> bool {
        self.replace(Some(self.plan_after(checked_period(period), true)))
    }

    /// Whether a run is planned that has not begun.
    pub fn is_armed(&self) -> bool {
        self.with_schedule(|schedule| schedule.plan().is_some()) == Some(true)
            && self.0.source.is_running()
    }

    /// Calls off every run that has not begun, and returns whether it [was armed](Self::is_armed).
    /// It can be armed again afterwards.
    ///
    /// A run in progress on another thread finishes, but can no longer arm the callback, so this
    /// also stops one that keeps arming itself.
    #[doc(alias = "Stop")]
    #[inline]
    pub fn cancel(&self) -> bool {
        self.replace(None)
    }

    /// Like [`cancel`](Self::cancel), and then blocks until a run in progress has returned, so that
    /// what the function uses can be torn down. It waits for no other callback, and from inside the
    /// function it does not wait.
    ///
    /// Calling it while holding a lock that the function takes is a deadlock.
    ///
    /// ```
    /// use std::sync::{Arc, Mutex};
    /// use tickwheel::{Callback, Duration};
    ///
    /// let log = Arc::new(Mutex::new(Some(Vec::new())));
    /// let shared = log.clone();
    /// let beat = Callback::new(move |_| shared.lock().unwrap().as_mut().unwrap().push("beat"));
    /// beat.arm_every(Duration::from_millis(1));
    ///
    /// beat.cancel_and_wait();
    /// let closed = log.lock().unwrap().take();
    /// ```
    pub fn cancel_and_wait(&self) -> bool {
        let was_armed = self.cancel();
        if self.with_schedule(|schedule| schedule.is_running_elsewhere()) == Some(true) {
            drop(self.0.function.lock());
        }
        was_armed
    }

    /// Turns this into a guard that [cancels](Self::cancel) the callback when it is dropped.
    ///
    /// ```
    /// use tickwheel::{Callback, CancelGuard, Duration};
    ///
    /// struct Connection {
    ///     idle: CancelGuard<Callback>,
    /// }
    ///
    /// let connection = Connection { idle: Callback::new(|_| println!("idle")).cancel_on_drop() };
    /// connection.idle.arm_after(Duration::from_secs(30));
    /// ```
    pub fn cancel_on_drop(self) -> CancelGuard<Self> {
        CancelGuard::new(self, Self::cancel)
    }

    /// `arm_every`, only if it is armed.
    pub(super) fn reset_every(&self, period: u64) -> bool {
        let (plan, source) = (Some(self.plan_after(period, true)), &self.0.source);
        let reset =
            |it: &mut Schedule| it.plan().is_some() && it.replace(plan, source, || self.waker());
        self.with_schedule(reset) == Some(true) && source.is_running()
    }

    pub(super) fn downgrade(&self) -> WeakCallback {
        WeakCallback(Arc::downgrade(&self.0))
    }

    #[inline]
    fn plan_after(&self, length: u64, repeats: bool) -> Plan {
        Plan {
            deadline: self.0.source.deadline_after(length),
            length,
            repeats,
        }
    }

    fn replace(&self, plan: Option<Plan>) -> bool {
        let source = &self.0.source;
        self.with_schedule(|schedule| schedule.replace(plan, source, || self.waker())) == Some(true)
            && source.is_running()
    }

    /// `None` in a child of `fork`. A waker that is dropped under the lock is never the last owner of
    /// the function, since `self` is another.
    #[inline]
    fn with_schedule<R>(&self, change: impl FnOnce(&mut Schedule) -> R) -> Option<R> {
        let _clock = self.0.source.keep_alive();
        (self.0.process.is_current()).then(|| change(&mut self.0.schedule.lock()))
    }

    fn waker(&self) -> Waker {
        self.0.clone().into()
    }

    fn run(&self) {
        // The function is locked before the schedule is unlocked, or `cancel_and_wait` could slip in.
        let begin = |schedule: &mut Schedule| schedule.begin_run().then(|| self.0.function.lock());
        let Some(mut function) = self.with_schedule(begin).flatten() else {
            return;
        };
        let outcome = catch_unwind(AssertUnwindSafe(|| function(self)));
        drop(function);
        self.with_schedule(|schedule| schedule.end_run(&self.0.source, || self.waker()));
        outcome.unwrap_or_else(|panic| resume_unwind(panic));
    }
}

impl Wake for Shared {
    fn wake(self: Arc<Self>) {
        Callback(self).run();
    }
}

impl fmt::Debug for Callback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Callback")
            .field("armed", &self.is_armed())
            .finish_non_exhaustive()
    }
}

/// Reaches a callback without keeping its function alive.
#[derive(Clone)]
pub(super) struct WeakCallback(Weak<Shared>);

impl WeakCallback {
    pub(super) fn upgrade(&self) -> Option<Callback> {
        self.0.upgrade().map(Callback)
    }
}
