//! A future that waits for a deadline.

use super::{bound::BoundTimer, budget::Yields, system::SystemTimer};
use crate::{
    clock::{
        self, Instant,
        current::{self, TestClock},
        simulation::Simulation,
        start,
    },
    driver::handle::Driver,
};
use std::{
    fmt,
    mem::{self, ManuallyDrop},
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

/// Waits until `duration` has passed, counted from this call.
///
/// Any duration will do: one that overflows means never. See [`Sleep`] for the rest.
///
/// ```
/// use tickwheel::{Duration, Instant};
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let start = Instant::now();
/// tickwheel::sleep(Duration::from_micros(300)).await;
/// assert!(start.elapsed() >= Duration::from_micros(300));
/// # }
/// ```
#[inline(always)]
pub fn sleep(duration: Duration) -> Sleep {
    let length = clock::nanos(duration);
    match current::test_clock() {
        None => Sleep::on_system_clock(start::deadline_after(length), length),
        Some(clock) => Sleep::bound(Some(clock), None).after(length),
    }
}

/// Waits until `deadline`. See [`Sleep`] for the rest.
#[inline(always)]
pub fn sleep_until(deadline: impl Into<Instant>) -> Sleep {
    let Instant(deadline) = deadline.into();
    match current::test_clock() {
        None => Sleep::on_system_clock(deadline, start::time_until(deadline)),
        Some(clock) => Sleep::bound(Some(clock), None).until(deadline),
    }
}

impl Driver {
    /// Like [`sleep`], on this driver whichever thread polls it. A library can use that to impose
    /// nothing on its application. A test clock still takes precedence.
    ///
    /// ```
    /// use tickwheel::{Driver, Duration};
    ///
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> std::io::Result<()> {
    /// let driver = Driver::builder().thread_name("my-library").build()?;
    /// driver.sleep(Duration::from_millis(1)).await;
    /// # Ok(()) }
    /// ```
    pub fn sleep(&self, duration: Duration) -> Sleep {
        Sleep::bound(current::test_clock(), Some(self.clone())).after(clock::nanos(duration))
    }

    /// Like [`sleep_until`], on this driver as [`sleep`](Self::sleep) is.
    pub fn sleep_until(&self, deadline: impl Into<Instant>) -> Sleep {
        Sleep::bound(current::test_clock(), Some(self.clone())).until(deadline.into().0)
    }
}

/// The future that [`sleep`] and [`sleep_until`] return. It works under any executor.
///
/// # Precision
///
/// It never completes before its deadline. A lone sleep is late by the time that the kernel takes
/// to wake a thread or two. Sleeps that crowd together may be up to 1 ms later still: see
/// [`DriverBuilder::batching`](crate::DriverBuilder::batching).
///
/// One that is due when it is made or reset is ready at its first poll, unless its task has used up
/// its turn: under tokio that is the task's budget, and elsewhere 128 due timers in a row. To ask
/// whether the time has come, use [`is_elapsed`](Self::is_elapsed).
///
/// Under tokio, one that falls due later completes only after the runtime has polled I/O, as tokio's
/// own does. A reply that came in time is therefore seen first, however busy the runtime was.
///
/// # Cancel safety
///
/// Dropping it cancels the timer and drops its waker at once, on any thread.
///
/// # Panics
///
/// Polling panics if the default driver has yet to start and the system refuses its thread. The next
/// poll tries again.
#[must_use = "futures do nothing unless they are awaited or polled"]
pub struct Sleep {
    deadline: u64,
    /// `release` drops this, which keeps the inlined part of a sleep's drop to one comparison.
    timer: ManuallyDrop<Timer>,
}

const _: () = assert!(size_of::<Sleep>() <= 24);

enum Timer {
    System(SystemTimer),
    /// Made on a test clock or on a given driver.
    Bound(Box<BoundTimer>),
}

impl Sleep {
    #[inline(always)]
    fn on_system_clock(deadline: u64, length: u64) -> Self {
        let timer = ManuallyDrop::new(Timer::System(SystemTimer::new(length)));
        Self { deadline, timer }
    }

    #[cold]
    fn bound(clock: Option<TestClock>, driver: Option<Driver>) -> Self {
        let timer = ManuallyDrop::new(Timer::Bound(BoundTimer::new(clock, driver)));
        Self { deadline: 0, timer }
    }

    /// `after` and `until` give a bound sleep its first deadline.
    #[inline(never)]
    fn after(mut self, length: u64) -> Self {
        self.restart(self.deadline_after(length), length);
        self
    }

    #[inline(never)]
    fn until(mut self, deadline: u64) -> Self {
        Pin::new(&mut self).reset(Instant(deadline));
        self
    }

    /// When it completes.
    #[inline]
    pub fn deadline(&self) -> Instant {
        Instant(self.deadline)
    }

    /// Whether the deadline has passed.
    pub fn is_elapsed(&self) -> bool {
        self.deadline <= self.now()
    }

    /// Gives it a new deadline, whether or not it has completed. A task that is waiting for it is
    /// woken at the new deadline, with no need to poll in between.
    ///
    /// The receiver is pinned as tokio's is. A `Sleep` is `Unpin`, so `Pin::new(&mut sleep)` will do.
    ///
    /// ```
    /// use tickwheel::{Duration, Instant};
    ///
    /// # #[tokio::main(flavor = "current_thread")] async fn main() {
    /// let mut idle = std::pin::pin!(tickwheel::sleep(Duration::from_secs(3600)));
    /// idle.as_mut().reset(Instant::now() + Duration::from_millis(1));
    /// idle.await;
    /// # }
    /// ```
    #[inline]
    pub fn reset(self: Pin<&mut Self>, deadline: impl Into<Instant>) {
        let Instant(deadline) = deadline.into();
        self.get_mut()
            .move_to(deadline, || start::time_until(deadline));
    }

    /// Lets it complete up to `tolerance` late, so that it can share a wake-up with other timers.
    ///
    /// This rounds the [`deadline`](Self::deadline) up, to a grid that all timers share. It lasts
    /// until the next [`reset`](Self::reset).
    ///
    /// ```
    /// use tickwheel::Duration;
    ///
    /// let keep_alive = tickwheel::sleep(Duration::from_secs(30)).with_slack(Duration::from_secs(1));
    /// ```
    #[inline]
    pub fn with_slack(mut self, tolerance: Duration) -> Self {
        self.add_slack(tolerance);
        self
    }

    #[inline]
    pub(super) fn add_slack(&mut self, tolerance: Duration) {
        let origin = self.simulation().map_or(0, |simulation| simulation.origin);
        let deadline = round_up(self.deadline, origin, tolerance);
        match *self.timer {
            Timer::System(SystemTimer::Unarmed(_)) => self.deadline = deadline,
            _ if deadline == self.deadline => {}
            _ => Pin::new(self).reset(Instant(deadline)),
        }
    }

    /// `reset`, for a caller that knows how long the timer is. A length of zero makes it due.
    #[inline]
    pub(super) fn restart(&mut self, deadline: u64, length: u64) {
        self.move_to(deadline, || length);
    }

    #[inline(always)]
    fn move_to(&mut self, deadline: u64, length: impl FnOnce() -> u64) {
        let old = mem::replace(&mut self.deadline, deadline);
        match &mut *self.timer {
            Timer::System(timer) => timer.reset(old, deadline, length),
            Timer::Bound(timer) => timer.reset(old, deadline, length),
        }
    }

    /// Cancels the timer and forgets the waker, until the next poll.
    pub(super) fn disarm(&mut self) {
        match &mut *self.timer {
            Timer::System(timer) => timer.disarm(self.deadline),
            Timer::Bound(timer) => timer.disarm(self.deadline),
        }
    }

    /// Whether it was made on a test clock or on a given driver.
    pub(super) fn is_bound(&self) -> bool {
        matches!(*self.timer, Timer::Bound(_))
    }

    /// Whether it has been polled, and waits for something that another thread may bring about.
    #[inline(always)]
    pub(super) fn is_waiting(&self) -> bool {
        match &*self.timer {
            Timer::System(timer) => timer.is_waiting(),
            Timer::Bound(timer) => timer.is_waiting(),
        }
    }

    /// Whether it is due, and has been `Pending` because its task's turn was used up.
    #[inline(always)]
    pub(super) fn has_yielded(&self) -> bool {
        self.yields().any()
    }

    #[inline(always)]
    fn yields(&self) -> Yields {
        match &*self.timer {
            Timer::System(timer) => timer.yields(),
            Timer::Bound(timer) => timer.yields(),
        }
    }

    #[inline]
    pub(super) fn simulation(&self) -> Option<Arc<Simulation>> {
        match &*self.timer {
            Timer::System(_) => None,
            Timer::Bound(timer) => timer.simulation(),
        }
    }

    /// The time by this sleep's clock.
    #[inline]
    pub(super) fn now(&self) -> u64 {
        match &*self.timer {
            Timer::System(_) => clock::system_now(),
            Timer::Bound(timer) => timer.now(),
        }
    }

    /// The deadline of a timer on this sleep's clock that starts now.
    #[inline]
    pub(super) fn deadline_after(&self, length: u64) -> u64 {
        match self.simulation() {
            None => start::deadline_after(length),
            Some(simulation) => simulation.now().saturating_add(length),
        }
    }

    /// `poll`, for a holder of many deadlines. On completion it returns a time through which those
    /// that have passed are due as well, without overtaking any I/O. That can be later than now.
    #[inline(never)]
    pub(super) fn poll_through(&mut self, cx: &mut Context<'_>) -> Poll<u64> {
        match &mut *self.timer {
            Timer::System(timer) => timer.poll(self.deadline, None, cx),
            Timer::Bound(timer) => timer.poll(self.deadline, cx),
        }
    }

    /// Cancels the timer and drops what it holds.
    #[inline(never)]
    fn release(&mut self) {
        match *self.timer {
            Timer::System(SystemTimer::Armed(registration)) => registration.cancel(self.deadline),
            _ => {
                self.disarm();
                *self.timer = Timer::System(SystemTimer::new(0));
            }
        }
    }
}

/// Rounds a deadline up by at most `tolerance`, to a grid that starts at its clock's origin. The
/// grids are powers of two, so that a finer one contains every coarser one.
#[inline]
pub(super) fn round_up(deadline: u64, origin: u64, tolerance: Duration) -> u64 {
    let grid = 1 << (clock::nanos(tolerance) | 1).ilog2();
    let rounded = || {
        origin.checked_add(
            deadline
                .checked_sub(origin)?
                .checked_next_multiple_of(grid)?,
        )
    };
    rounded().unwrap_or(deadline)
}

impl Future for Sleep {
    type Output = ();

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.get_mut().poll_through(cx).map(drop)
    }
}

/// A sleep is terminated from when it completes until it is [reset](Sleep::reset).
impl futures_core::FusedFuture for Sleep {
    fn is_terminated(&self) -> bool {
        self.yields().has_completed()
    }
}

impl Drop for Sleep {
    #[inline(always)]
    fn drop(&mut self) {
        use SystemTimer::{Due, Unarmed};
        if !matches!(*self.timer, Timer::System(Unarmed(_) | Due(_))) {
            self.release();
        }
    }
}

impl fmt::Debug for Sleep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sleep")
            .field("deadline", &self.deadline())
            .finish_non_exhaustive()
    }
}
