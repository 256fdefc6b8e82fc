//! Arming, resetting and cancelling one timer on the system's clock.

use super::{
    batching::Tolerance,
    current,
    handle::Driver,
    local::{self, Pending},
    shard::{Kind, Locked, Shard},
};
use crate::{clock, wheel::Key};
use std::{mem, ptr, task::Waker};

/// This thread's cached shard, unless a timer with this deadline would be its earliest. Such a timer
/// has to notify the engine anyway, so it takes the slow path, which looks up the current driver.
#[inline(always)]
fn lock_for(kind: Kind, deadline: u64) -> Option<Locked> {
    local::lock_current(kind).filter(|locked| deadline >= locked.state.next)
}

/// Calls `arm` with this thread's shard in the current driver, starting that if need be.
#[cold]
fn in_current_driver<R>(kind: Kind, arm: impl FnOnce(Locked) -> R) -> R {
    // A driver that is shut down meanwhile is not chosen again.
    loop {
        // This may be the last handle, which must not be dropped under the lock.
        let driver = current::driver();
        if let Some(locked) = driver.engine(kind).and_then(|it| local::lock_in(it, true)) {
            return arm(locked);
        }
    }
}

/// This thread's shard in `driver`, if that is running.
fn lock_given(driver: &Driver, kind: Kind) -> Option<Locked> {
    local::lock_in(driver.0.engine(kind)?, false)
}

/// A sleep's waker in a shard. Its holder keeps the deadline, and passes it to every method.
///
/// The deadline does the work of a key's generation, which keeps a `Sleep` to 24 bytes. The entry
/// can leave the wheel behind the holder's back only by firing, and then `fired_through` has reached
/// its deadline, and no sleep is given a deadline that `fired_through` has reached. So an entry at
/// this index with this deadline is this one, and if there is none, this one has fired.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub(crate) struct Registration {
    shard: &'static Shard,
    index: u32,
}

pub(crate) enum Status {
    Pending,
    Fired,
    /// The timer is to be cancelled, and armed again from this thread.
    MustMove,
}

impl Registration {
    /// Arms a timer if that needs no look at the clock and no notification, or returns the waker.
    #[inline(always)]
    pub(crate) fn try_arm(
        deadline: u64,
        tolerance: Tolerance,
        waker: Waker,
    ) -> Result<Self, Waker> {
        match lock_for(Kind::Sleeps, deadline) {
            Some(locked) => Self::insert(locked, deadline, tolerance, waker),
            None => Err(waker),
        }
    }

    /// Arms a timer on `driver` if that is running, or else on the current one. Returns `None` if
    /// the driver has already passed the deadline.
    pub(crate) fn arm(
        driver: Option<&Driver>,
        deadline: u64,
        tolerance: Tolerance,
        waker: Waker,
    ) -> Option<Self> {
        let insert = |locked| Self::insert(locked, deadline, tolerance, waker).ok();
        match driver.and_then(|driver| lock_given(driver, Kind::Sleeps)) {
            Some(locked) => insert(locked),
            None => in_current_driver(Kind::Sleeps, insert),
        }
    }

    #[inline(always)]
    fn insert(
        locked: Locked,
        deadline: u64,
        tolerance: Tolerance,
        waker: Waker,
    ) -> Result<Self, Waker> {
        if deadline <= locked.state.fired_through {
            return Err(waker);
        }
        let shard = locked.shard;
        let index = locked.insert(deadline, tolerance, waker).index;
        Ok(Self { shard, index })
    }

    #[inline(always)]
    fn find(self, locked: &Locked, deadline: u64) -> Option<(Key, &Waker)> {
        let (key, at, waker) = locked.state.wheel.at(self.index)?;
        (at == deadline).then_some((key, waker))
    }

    /// The timer as it would be pending after so many more unlocks of its shard.
    #[inline(always)]
    fn as_pending(self, unlocks: u64, deadline: u64, waker: &Waker) -> Option<Pending> {
        Some(Pending {
            version: self.shard.version()? + unlocks,
            shard: self.shard,
            index: self.index,
            deadline,
            waker: (waker.data(), waker.vtable()),
        })
    }

    /// Makes sure that `waker` is the one to be woken.
    ///
    /// Unless it was made on a given driver, a timer follows the thread that polls it, since its old
    /// thread's driver may be hosted by a runtime that has gone idle.
    #[inline(always)]
    pub(crate) fn poll(self, deadline: u64, waker: &Waker, follows_thread: bool) -> Status {
        // These two answers need no lock, which another thread may own and be using.
        let last_reset = local::last_reset().filter(|last| last.deadline == deadline);
        if last_reset.is_some() && last_reset == self.as_pending(0, deadline, waker) {
            return Status::Pending;
        }
        if deadline < self.shard.next() {
            return Status::Fired;
        }
        let Some(locked) = self.shard.lock() else {
            return Status::MustMove;
        };
        let Some((key, armed)) = self.find(&locked, deadline) else {
            return Status::Fired;
        };
        let same_task = armed.will_wake(waker);
        let stays = if follows_thread {
            local::may_stay(&locked, same_task)
        } else {
            !locked.is_abandoned()
        };
        if !stays {
            return Status::MustMove;
        }
        if same_task {
            return Status::Pending;
        }
        drop(locked);
        self.replace_waker(key, waker.clone())
    }

    #[cold]
    fn replace_waker(self, key: Key, mut waker: Waker) -> Status {
        let Some(mut locked) = self.shard.lock().filter(|locked| !locked.is_abandoned()) else {
            return Status::MustMove;
        };
        let Some(armed) = locked.state.wheel.get_mut(key) else {
            return Status::Fired;
        };
        mem::swap(armed, &mut waker);
        Status::Pending
    }

    /// For a timer that has fired: whether its runtime had just polled I/O.
    #[inline(always)]
    pub(crate) fn fired_after_io(self, deadline: u64) -> bool {
        self.shard.fired_after_io(deadline)
    }

    #[cfg_attr(any(web, not(feature = "tokio")), allow(dead_code))]
    pub(crate) fn shares_shard(self, other: Self) -> bool {
        ptr::eq(self.shard, other.shard)
    }

    /// For a runtime that polled this timer after it fired, and has polled I/O since `through`:
    /// gives `take` the timers of the same shard that the engine has left for it to wake.
    #[cfg_attr(any(web, not(feature = "tokio")), allow(dead_code))]
    pub(crate) fn take_handoff(self, through: u64, take: impl FnMut(u64, Waker)) {
        const MOST: usize = 4096;

        let locked = self.shard.handoff.ask().then(|| self.shard.lock());
        let has_timers = |it: &Locked| !it.state.wheel.is_empty() && !it.is_abandoned();
        if let Some(mut locked) = locked.flatten().filter(has_timers) {
            let expiration = locked.expire(through, MOST, clock::system_now(), true, take);
            locked.notify(|budget| expiration.wake_time(budget));
        }
    }

    /// Moves the timer. An error means that it is no longer armed: either it had fired, or it is now
    /// due and the caller is to wake the waker that is returned.
    #[inline(always)]
    pub(crate) fn reset(self, old: u64, new: u64) -> Result<(), Option<Waker>> {
        let now = if new < old { clock::system_now() } else { 0 };
        let mut locked = self.shard.lock().ok_or(None)?;
        let (key, waker) = self.find(&locked, old).ok_or(None)?;
        // The last visit is recent enough to judge the timer's length by.
        let now = now.max(locked.state.fired_through);
        if new <= now {
            locked.state.fired += 1;
            return Err(Self::take(locked, key));
        }
        if local::may_stay(&locked, true) {
            local::set_last_reset(self.as_pending(1, new, waker));
        }
        locked.reset(key, new, Tolerance::for_length(new - now));
        Ok(())
    }

    #[cold]
    fn take(locked: Locked, key: Key) -> Option<Waker> {
        locked.cancel(key)
    }

    /// Cancels the timer unless it has fired.
    #[inline(always)]
    pub(crate) fn cancel(self, deadline: u64) {
        self.remove(deadline, false);
    }

    /// Like `cancel`, for a timer of the library's own, which then leaves no trace in the statistics.
    #[cfg_attr(any(web, not(feature = "tokio")), allow(dead_code))]
    pub(crate) fn withdraw(self, deadline: u64) {
        self.remove(deadline, true);
    }

    #[inline(always)]
    fn remove(self, deadline: u64, uncounted: bool) {
        let Some(mut locked) = self.shard.lock() else {
            return;
        };
        if let Some((key, _)) = self.find(&locked, deadline) {
            locked.state.uncounted += u64::from(uncounted);
            drop(locked.cancel(key));
        }
    }
}

/// A callback in a shard. Unlike a sleep, it may be armed when it is already due, and stays where
/// it was armed.
#[derive(Clone, Copy)]
pub(crate) struct CallbackKey {
    shard: &'static Shard,
    key: Key,
}

impl CallbackKey {
    #[inline]
    pub(crate) fn arm(deadline: u64, tolerance: Tolerance, callback: Waker) -> Self {
        let insert = |locked| Self::insert(locked, deadline, tolerance, callback);
        match lock_for(Kind::Callbacks, deadline) {
            Some(locked) => insert(locked),
            None => in_current_driver(Kind::Callbacks, insert),
        }
    }

    /// Drops the callback and returns `None` if the driver is not running.
    pub(crate) fn arm_on(
        driver: &Driver,
        deadline: u64,
        tolerance: Tolerance,
        callback: Waker,
    ) -> Option<Self> {
        let locked = lock_given(driver, Kind::Callbacks)?;
        Some(Self::insert(locked, deadline, tolerance, callback))
    }

    #[inline(always)]
    fn insert(locked: Locked, deadline: u64, tolerance: Tolerance, callback: Waker) -> Self {
        let shard = locked.shard;
        let key = locked.insert(deadline, tolerance, callback);
        Self { shard, key }
    }

    #[inline]
    pub(crate) fn reset(self, deadline: u64, tolerance: Tolerance) -> bool {
        let locked = self.shard.lock();
        locked.is_some_and(|locked| locked.reset(self.key, deadline, tolerance))
    }

    /// Returns the callback unless it has been claimed.
    #[inline]
    pub(crate) fn cancel(self) -> Option<Waker> {
        self.shard.lock()?.cancel(self.key)
    }
}
