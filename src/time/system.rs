//! The state machine of a timer on the system's clock. Its holder keeps the deadline.

use super::{
    budget::Yields,
    tokio::{Gate, Place, last_io_poll},
};
use crate::{
    clock::{self, MICROSECOND, NEVER},
    driver::{
        Tolerance,
        handle::Driver,
        local,
        registration::{Registration, Status},
    },
};
use std::{
    cell::Cell,
    task::{Context, Poll, Waker, ready},
};

thread_local! {
    /// Set while `ManualClock::block_on` runs, where a wait in real time would be a surprise.
    static FORBIDDEN: Cell<bool> = const { Cell::new(false) };
}

/// A shorter timer may be over before its first poll, and is then no reason to poll I/O.
pub(super) const IMMINENT: u64 = MICROSECOND;

/// The states, in the order in which a timer passes through them.
pub(super) enum SystemTimer {
    /// The deadline was still to come when it was set.
    Unarmed(Tolerance),
    /// It was so close that, if it has passed by the first poll, the timer counts as made due.
    Imminent,
    Armed(Registration),
    /// The deadline has passed, and tokio has yet to poll I/O.
    AtGate(Gate, Place),
    /// Only the task's budget can keep it from completing.
    Due(Yields),
}

impl SystemTimer {
    /// A timer whose deadline is this far away.
    #[inline(always)]
    pub(super) fn new(length: u64) -> Self {
        match length {
            0 => Self::Due(Yields::default()),
            1..IMMINENT => Self::Imminent,
            _ => Self::Unarmed(Tolerance::for_length(length)),
        }
    }

    /// Arms the timer on `driver`, or on the current one. When it completes, this returns a time
    /// through which other deadlines that have passed are due as well.
    #[inline(always)]
    pub(super) fn poll(
        &mut self,
        deadline: u64,
        driver: Option<&Driver>,
        cx: &mut Context<'_>,
    ) -> Poll<u64> {
        match *self {
            Self::Unarmed(tolerance) if driver.is_none() => {
                match Registration::try_arm(deadline, tolerance, cx.waker().clone()) {
                    Ok(registration) => self.set_armed(registration),
                    Err(waker) => self.arm(deadline, tolerance, None, waker, cx),
                }
            }
            Self::Unarmed(tolerance) => {
                self.arm(deadline, tolerance, driver, cx.waker().clone(), cx)
            }
            Self::Armed(armed) => match armed.poll(deadline, cx.waker(), driver.is_none()) {
                Status::Pending => Poll::Pending,
                Status::Fired
                    if armed.fired_after_io(deadline) && !Gate::holds_earlier_timer(deadline) =>
                {
                    self.complete(deadline, true, cx)
                }
                Status::Fired => self.expire(deadline, Some(armed), cx),
                Status::MustMove => self.arm_afresh(deadline, driver, cx),
            },
            Self::Imminent if deadline > clock::system_now() => {
                self.arm_afresh(deadline, driver, cx)
            }
            Self::Imminent | Self::AtGate(..) | Self::Due(_) => self.poll_expired(deadline, cx),
        }
    }

    /// Goes from `Unarmed` to `Armed`, without the call to drop an old state that holds nothing.
    #[inline(always)]
    #[allow(clippy::forget_non_drop, reason = "a gate has a destructor with tokio")]
    fn set_armed(&mut self, registration: Registration) -> Poll<u64> {
        std::mem::forget(std::mem::replace(self, Self::Armed(registration)));
        // Without this the compiler copies the state from the stack with loads that straddle its
        // stores, and the processor stalls for a tenth of the cost of a timer (benchmark F1).
        if let Self::Armed(slot) = self {
            *slot = registration;
        }
        Poll::Pending
    }

    /// The slow way to arm, which reads the clock and may find that the timer has expired.
    #[inline(never)]
    fn arm(
        &mut self,
        deadline: u64,
        tolerance: Tolerance,
        driver: Option<&Driver>,
        waker: Waker,
        cx: &mut Context<'_>,
    ) -> Poll<u64> {
        if deadline <= last_io_poll() && !Gate::holds_earlier_timer(deadline) {
            return self.complete(deadline, false, cx);
        }
        if deadline > clock::system_now() {
            assert!(
                !FORBIDDEN.get(),
                "`ManualClock::block_on` would wait in real time for a timer that was made before \
                 the clock was entered: make it inside an `async` block"
            );
            if let Some(registration) = Registration::arm(driver, deadline, tolerance, waker) {
                return self.set_armed(registration);
            }
        }
        self.expire(deadline, None, cx)
    }

    /// Arms the timer in this thread's shard, after cancelling it wherever it was.
    #[cold]
    fn arm_afresh(
        &mut self,
        deadline: u64,
        driver: Option<&Driver>,
        cx: &mut Context<'_>,
    ) -> Poll<u64> {
        self.disarm(deadline);
        let tolerance = Tolerance::for_length(clock::start::time_until(deadline));
        self.arm(deadline, tolerance, driver, cx.waker().clone(), cx)
    }

    /// For a timer that is first seen to have expired. `fired` is its registration, if it had one.
    #[inline(never)]
    fn expire(
        &mut self,
        deadline: u64,
        fired: Option<Registration>,
        cx: &mut Context<'_>,
    ) -> Poll<u64> {
        let Some((gate, place)) = Gate::join(deadline, cx.waker()) else {
            return self.complete(NEVER, fired.is_some(), cx);
        };
        if let Some(fired) = fired {
            gate.ask_for_handoff(fired);
        }
        *self = Self::AtGate(gate, place);
        Poll::Pending
    }

    #[inline(never)]
    fn poll_expired(&mut self, deadline: u64, cx: &mut Context<'_>) -> Poll<u64> {
        let Self::AtGate(gate, place) = self else {
            return self.complete(deadline, false, cx);
        };
        let through = ready!(gate.poll(place, deadline, cx.waker()));
        self.complete(through, true, cx)
    }

    /// Returns `through`, unless the task has used up its turn. `waited` is as in [`Yields::poll`].
    #[inline(never)]
    pub(super) fn complete(
        &mut self,
        through: u64,
        waited: bool,
        cx: &mut Context<'_>,
    ) -> Poll<u64> {
        let mut yields = self.yields();
        let poll = yields.poll(self, waited, cx);
        *self = Self::Due(yields);
        poll.map(|()| through)
    }

    #[inline(always)]
    pub(super) fn is_waiting(&self) -> bool {
        matches!(self, Self::Armed(_) | Self::AtGate(..))
    }

    #[inline(always)]
    pub(super) fn yields(&self) -> Yields {
        match *self {
            Self::Due(yields) => yields,
            _ => Yields::default(),
        }
    }

    /// Moves the deadline. A task that is waiting needs no poll in between. `length` gives the time
    /// until the new deadline, and is called only if the timer is not armed.
    #[inline(always)]
    pub(super) fn reset(&mut self, old: u64, new: u64, length: impl FnOnce() -> u64) {
        let waker = match *self {
            Self::Armed(registration) => match registration.reset(old, new) {
                Ok(()) => return,
                Err(waker) => waker,
            },
            _ => None,
        };
        *self = Self::new(length());
        waker.into_iter().for_each(Waker::wake);
    }

    /// Cancels the timer and forgets the waker, until the next poll.
    #[inline(always)]
    pub(super) fn disarm(&mut self, deadline: u64) {
        if let Self::Armed(registration) = *self {
            *self = Self::Unarmed(Tolerance::for_length(0));
            registration.cancel(deadline);
        }
    }
}

/// Until the result is dropped, arming a timer on this thread panics.
pub(super) fn forbid() -> impl Sized {
    struct Restore(bool);

    impl Drop for Restore {
        fn drop(&mut self) {
            FORBIDDEN.set(self.0);
        }
    }

    // Without a cached shard, every timer takes the path that checks.
    local::clear_cache();
    Restore(FORBIDDEN.replace(true))
}
