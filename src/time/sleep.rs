//! A future that waits for a deadline.

use super::{budget, simulated::SimulatedTimer};
use crate::{
    clock::{self, Instant, MICROSECOND, test::TestClock},
    driver::{Found, WakerTicket, is_short, simulation::Simulation},
};
use std::{
    fmt,
    mem::{self, ManuallyDrop},
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Waker},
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
    let distance = clock::nanos(duration);
    let (now, state) = match SimulatedTimer::on_current_clock() {
        None => (clock::system_now(), State::Unarmed(Outlook::at(distance))),
        Some(timer) => (timer.now(), State::Simulated(timer)),
    };
    Sleep {
        deadline: now.saturating_add(distance),
        state: ManuallyDrop::new(state),
    }
}

/// Waits until `deadline`. See [`Sleep`] for the rest.
#[inline(always)]
pub fn sleep_until(deadline: impl Into<Instant>) -> Sleep {
    let state = SimulatedTimer::on_current_clock()
        .map_or(State::Unarmed(Outlook::Unknown), State::Simulated);
    Sleep {
        deadline: deadline.into().0,
        state: ManuallyDrop::new(state),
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
/// One that is due when it is made or reset completes without involving the driver. So that a loop
/// of those cannot starve other tasks, about one in 128 wakes its task and is `Pending` first, also
/// in a biased `select!`. To ask whether the time has come, use [`is_elapsed`](Self::is_elapsed).
///
/// # Cancel safety
///
/// Dropping it cancels the timer and drops its waker at once, on any thread.
///
/// # Panics
///
/// Polling panics if the default driver has yet to start and the system refuses its thread or
/// descriptors. The next poll tries again.
#[must_use = "futures do nothing unless they are awaited or polled"]
pub struct Sleep {
    deadline: u64,
    /// Only `Simulated` has anything to drop. `release` does that, which keeps the inlined part of
    /// a sleep's drop to one comparison.
    state: ManuallyDrop<State>,
}

const _: () = assert!(size_of::<Sleep>() <= 24);

enum State {
    Unarmed(Outlook),
    Armed(WakerTicket),
    /// A sleep keeps the clock that was current when it was made.
    Simulated(Box<SimulatedTimer>),
}

/// What is known of an unarmed sleep's deadline, which spares most polls a look at the clock.
#[derive(Clone, Copy, PartialEq)]
enum Outlook {
    Long,
    Short,
    Unknown,
    Due,
    /// Due, and it has returned `Pending` to let other tasks run.
    Yielded,
}

impl Outlook {
    #[inline]
    fn at(distance: u64) -> Self {
        match distance {
            _ if !is_short(distance) => Self::Long,
            // It may well be due by the time it is polled.
            1..MICROSECOND => Self::Unknown,
            0 => Self::Due,
            _ => Self::Short,
        }
    }
}

impl Sleep {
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
        self.get_mut().move_to(deadline.into().0, Outlook::Unknown);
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
        // Powers of two, so that a finer grid contains every coarser one.
        let grid = 1 << (clock::nanos(tolerance) | 1).ilog2();
        let deadline = self
            .deadline
            .checked_next_multiple_of(grid)
            .unwrap_or(self.deadline);
        let long = matches!(*self.state, State::Unarmed(Outlook::Long));
        self.move_to(
            deadline,
            if long {
                Outlook::Long
            } else {
                Outlook::Unknown
            },
        );
    }

    /// `reset`, for a caller that has a recent reading of the clock.
    #[inline]
    pub(super) fn restart(&mut self, deadline: u64, now: u64) {
        self.move_to(deadline, Outlook::at(deadline.saturating_sub(now)));
    }

    #[inline(always)]
    fn move_to(&mut self, deadline: u64, outlook: Outlook) {
        let old = mem::replace(&mut self.deadline, deadline);
        match &mut *self.state {
            State::Unarmed(known) => *known = outlook,
            &mut State::Armed(ticket) => {
                if let Err(waker) = ticket.reset(old, deadline) {
                    self.set(State::Unarmed(outlook));
                    waker.into_iter().for_each(Waker::wake);
                }
            }
            State::Simulated(timer) => timer.reset(deadline),
        }
    }

    /// Cancels the timer and forgets the waker, until the next poll.
    pub(super) fn disarm(&mut self) {
        match &mut *self.state {
            State::Unarmed(_) => {}
            &mut State::Armed(ticket) => {
                self.set(State::Unarmed(Outlook::Unknown));
                ticket.cancel(self.deadline);
            }
            State::Simulated(timer) => drop(timer.cancel()),
        }
    }

    /// Changes between the two states that have nothing to drop.
    #[inline(always)]
    fn set(&mut self, state: State) {
        self.state = ManuallyDrop::new(state);
    }

    pub(super) fn simulation(&self) -> Option<&Arc<Simulation>> {
        match &*self.state {
            State::Simulated(timer) => Some(&timer.simulation),
            _ => None,
        }
    }

    /// The time by this sleep's clock.
    #[inline]
    pub(super) fn now(&self) -> u64 {
        self.simulation()
            .map_or_else(clock::system_now, |simulation| simulation.now())
    }

    #[inline(never)]
    fn arm(&mut self, short: bool, cx: &mut Context<'_>) -> Poll<()> {
        match WakerTicket::arm(self.deadline, short, cx.waker()) {
            Some(ticket) => {
                self.set(State::Armed(ticket));
                Poll::Pending
            }
            None => self.poll_due(cx),
        }
    }

    #[inline(never)]
    fn poll_unknown(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        match self.deadline.saturating_sub(clock::system_now()) {
            0 => self.poll_due(cx),
            distance => self.arm(is_short(distance), cx),
        }
    }

    #[inline(never)]
    fn poll_due(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let mut yielded = matches!(*self.state, State::Unarmed(Outlook::Yielded));
        let poll = budget::poll(self, &mut yielded, cx);
        self.set(State::Unarmed(if yielded {
            Outlook::Yielded
        } else {
            Outlook::Due
        }));
        poll
    }

    /// Polls a sleep that is armed or simulated.
    #[inline(never)]
    fn poll_registered(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let State::Armed(ticket) = &*self.state else {
            return self.poll_simulated(cx);
        };
        match ticket.poll(self.deadline, cx.waker()) {
            Found::Pending => Poll::Pending,
            Found::Fired => {
                self.set(State::Unarmed(Outlook::Due));
                Poll::Ready(())
            }
            Found::Elsewhere => {
                self.disarm();
                self.poll_unknown(cx)
            }
        }
    }

    #[cold]
    fn poll_simulated(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let State::Simulated(timer) = &mut *self.state else {
            unreachable!("the other states are polled elsewhere");
        };
        let waited = timer.is_armed();
        match timer.poll(self.deadline, cx.waker()) {
            false => Poll::Pending,
            true if waited => Poll::Ready(()),
            true => budget::poll(&**timer, &mut timer.yielded, cx),
        }
    }

    #[inline(never)]
    fn release(&mut self) {
        match *self.state {
            State::Armed(ticket) => ticket.cancel(self.deadline),
            _ => *self.state = State::Unarmed(Outlook::Due),
        }
    }
}

impl Future for Sleep {
    type Output = ();

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let this = self.get_mut();
        match *this.state {
            State::Unarmed(Outlook::Long) => this.arm(false, cx),
            State::Unarmed(Outlook::Short) => this.arm(true, cx),
            State::Unarmed(Outlook::Unknown) => this.poll_unknown(cx),
            State::Unarmed(Outlook::Due | Outlook::Yielded) => this.poll_due(cx),
            State::Armed(_) | State::Simulated(_) => this.poll_registered(cx),
        }
    }
}

impl Drop for Sleep {
    #[inline(always)]
    fn drop(&mut self) {
        if !matches!(*self.state, State::Unarmed(_)) {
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
