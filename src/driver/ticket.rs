//! Arming, resetting and cancelling one timer on the system clock.

use super::{
    batching::is_short,
    job::Callback,
    lease,
    shard::{Locked, Shard},
};
use crate::{clock, wheel::Key};
use std::{mem, task::Waker};

/// A waker in a shard. Its holder keeps the deadline, and passes it to every method.
///
/// The deadline does the work of a key's generation, which keeps a `Sleep` small. The entry can
/// leave the wheel behind the holder's back only by firing, and then `fired_through` has reached
/// its deadline, and no waker is given a deadline that `fired_through` has reached. So an entry at
/// this index with this deadline is this one, and if there is none, this one has fired.
#[derive(Clone, Copy)]
pub(crate) struct WakerTicket {
    shard: &'static Shard<Waker>,
    index: u32,
    _niche: Niche,
}

/// Lets an enum keep its tag in the ticket's padding.
#[derive(Clone, Copy)]
#[repr(u32)]
enum Niche {
    Unused,
}

pub(crate) enum Found {
    Pending,
    Fired,
    /// The timer is to be cancelled, and armed again on this thread.
    Elsewhere,
}

impl WakerTicket {
    /// Arms a timer on this thread's shard, or returns `None` if it turns out to be due.
    #[inline(always)]
    pub(crate) fn arm(deadline: u64, short: bool, waker: &Waker) -> Option<Self> {
        let waker = waker.clone();
        if let Some(locked) = lease::leased() {
            // The engine is to come earlier anyway, so if this is due it can wait for that.
            if deadline >= locked.state.visit {
                return Self::insert(locked, deadline, short, waker);
            }
        }
        Self::arm_earliest(deadline, waker)
    }

    #[cold]
    fn arm_earliest(deadline: u64, waker: Waker) -> Option<Self> {
        let distance = deadline
            .checked_sub(clock::system_now())
            .filter(|&left| left > 0)?;
        lease::with_current(|locked| Self::insert(locked, deadline, is_short(distance), waker))
    }

    #[inline(always)]
    fn insert(locked: Locked<Waker>, deadline: u64, short: bool, waker: Waker) -> Option<Self> {
        if deadline <= locked.state.fired_through {
            drop(locked);
            return None;
        }
        Some(Self {
            shard: locked.shard,
            index: locked.insert(deadline, short, waker).index,
            _niche: Niche::Unused,
        })
    }

    #[inline(always)]
    fn find(self, locked: &Locked<Waker>, deadline: u64) -> Option<Key> {
        let (key, at, _) = locked.state.wheel.at(self.index)?;
        (at == deadline).then_some(key)
    }

    /// Makes sure that `waker` is the one to be woken. A timer follows the thread that polls it,
    /// since its old thread's driver may be hosted by a runtime that has gone idle.
    #[inline(always)]
    pub(crate) fn poll(self, deadline: u64, waker: &Waker) -> Found {
        // The task may have moved to another thread, and the shard's own is likely to be busy.
        if self.shard.is_past(deadline) {
            return Found::Fired;
        }
        let Some(locked) = self.shard.lock() else {
            return Found::Elsewhere;
        };
        match locked.state.wheel.at(self.index) {
            Some((key, at, armed)) if at == deadline => {
                if !lease::is_own(&locked) {
                    return Found::Elsewhere;
                }
                if !armed.will_wake(waker) {
                    drop(locked);
                    return self.replace_waker(key, waker.clone());
                }
                Found::Pending
            }
            _ => Found::Fired,
        }
    }

    #[cold]
    fn replace_waker(self, key: Key, mut waker: Waker) -> Found {
        let Some(mut locked) = self.shard.lock() else {
            return Found::Elsewhere;
        };
        let Some(armed) = locked.state.wheel.get_mut(key) else {
            return Found::Fired;
        };
        mem::swap(armed, &mut waker);
        Found::Pending
    }

    /// Moves the timer. If that fails it is unarmed: it had fired, or it is now due and the caller
    /// is to wake its waker.
    #[inline(always)]
    pub(crate) fn reset(self, old: u64, new: u64) -> Result<(), Option<Waker>> {
        let now = if new < old { clock::system_now() } else { 0 };
        let mut locked = self.shard.lock().ok_or(None)?;
        let key = self.find(&locked, old).ok_or(None)?;
        // The last visit is recent whenever the driver is busy enough to batch.
        let now = now.max(locked.state.fired_through);
        if new <= now {
            locked.state.fired += 1;
            return Err(Self::take(locked, key));
        }
        locked.reset(key, new, is_short(new - now));
        Ok(())
    }

    #[cold]
    fn take(locked: Locked<Waker>, key: Key) -> Option<Waker> {
        locked.cancel(key)
    }

    /// Cancels the timer unless it has fired.
    #[inline(always)]
    pub(crate) fn cancel(self, deadline: u64) {
        let Some(locked) = self.shard.lock() else {
            return;
        };
        if let Some(key) = self.find(&locked, deadline) {
            drop(locked.cancel(key));
        }
    }
}

/// A callback in a shard.
#[derive(Clone, Copy)]
pub(crate) struct CallbackTicket {
    shard: &'static Shard<Callback>,
    key: Key,
}

impl CallbackTicket {
    #[inline]
    pub(crate) fn arm(deadline: u64, short: bool, callback: Callback) -> Self {
        let insert = |locked: Locked<Callback>| Self {
            shard: locked.shard,
            key: locked.insert(deadline, short, callback),
        };
        match lease::leased().filter(|locked| deadline >= locked.state.visit) {
            Some(locked) => insert(locked),
            None => lease::with_current(insert),
        }
    }

    #[inline]
    pub(crate) fn reset(self, deadline: u64, short: bool) -> bool {
        self.shard
            .lock()
            .is_some_and(|locked| locked.reset(self.key, deadline, short))
    }

    /// Returns the callback unless it has been claimed.
    #[inline]
    pub(crate) fn cancel(self) -> Option<Callback> {
        self.shard.lock()?.cancel(self.key)
    }
}
