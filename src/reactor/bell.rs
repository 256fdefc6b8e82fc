//! The time at which a waiter must next be awake, which any thread can bring forward.
//!
//! # Protocol
//!
//! A thread with work for the waiter first publishes the work, then calls `ring_by`. The waiter
//! first calls `reset`, then looks for work, calls `note` with what it found, and `sync`s before
//! it sleeps. `ring_by` and `reset` are both read-modify-writes of `due`, so one comes first:
//! either the waiter finds the work, or the ring lowers the value that the waiter stored.
//!
//! Setting the alarm is a system call made under no lock, so two can land in the wrong order. Each
//! setter therefore looks at `due` again afterwards, and repeats if it has changed. The last call
//! to land is then always for the current value.

use super::wait::{Bed, Margin, Wait};
use crate::{
    clock::{self, NEVER},
    sys::Alarm,
    util::sync::{
        AtomicU64, Mutex,
        Ordering::{AcqRel, Acquire, Relaxed},
        thread::{self, Thread},
    },
};
use std::{ops::ControlFlow, task::Waker, time::Duration};

pub(crate) enum Ringer {
    Alarm(Alarm),
    /// Tells a waiter that keeps its own time to look at `due` again. If a thread has taken that
    /// waiter's place, it is unparked instead.
    Waker(Waker, Mutex<Option<Thread>>),
}

pub(crate) struct Bell {
    due: AtomicU64,
    /// Threads in `ring_by`. One may have lowered `due` and been preempted before setting the
    /// alarm, so the others do not rely on it.
    ringers: AtomicU64,
    /// For precise waiting: the future time that the alarm was last set for, or `NEVER`.
    alarm_at: AtomicU64,
    wait: Wait,
    margin: Margin,
    ringer: Ringer,
}

impl Bell {
    pub(crate) fn new(ringer: Ringer, wait: Wait) -> Self {
        let (due, alarm_at) = (AtomicU64::new(NEVER), AtomicU64::new(NEVER));
        Self {
            due,
            ringers: AtomicU64::new(0),
            alarm_at,
            wait,
            margin: Margin::new(),
            ringer,
        }
    }

    #[inline]
    pub(crate) fn due(&self) -> u64 {
        self.due.load(Acquire)
    }

    pub(crate) fn alarm(&self) -> Option<&Alarm> {
        match &self.ringer {
            Ringer::Alarm(alarm) => Some(alarm),
            Ringer::Waker(..) => None,
        }
    }

    /// Makes sure that the waiter is awake at `at`, without waking it before then.
    pub(crate) fn ring_by(&self, at: u64) {
        let company = self.ringers.fetch_add(1, Relaxed) > 0;
        if self.due.fetch_min(at, AcqRel) > at || company {
            self.sync();
            self.tell_waker();
        }
        self.ringers.fetch_sub(1, Relaxed);
    }

    /// Tells a waiter that keeps its own time that the due time has moved earlier.
    pub(crate) fn tell_waker(&self) {
        if let Ringer::Waker(waker, heir) = &self.ringer {
            let heir = heir.lock().clone();
            match heir {
                Some(thread) => thread.unpark(),
                None => crate::util::contain(|| waker.wake_by_ref()),
            }
        }
    }

    /// For the waiter: replaces the due time, and returns the old one.
    #[inline]
    pub(crate) fn reset(&self, at: u64) -> u64 {
        self.due.swap(at, AcqRel)
    }

    /// For the waiter: brings the due time forward, and returns the old one.
    #[inline]
    pub(crate) fn note(&self, at: u64) -> u64 {
        self.due.fetch_min(at, AcqRel)
    }

    /// Sets the alarm for the due time.
    pub(crate) fn sync(&self) {
        let Some(alarm) = self.alarm() else { return };
        let mut due = self.due();
        loop {
            let at = self.wait.wake_time(due, &self.margin);
            if self.wait == Wait::Precise {
                self.alarm_at
                    .store(if at > clock::system_now() { at } else { NEVER }, Relaxed);
            }
            alarm.set(at);
            // A read-modify-write sees the latest value, which a load need not.
            match self.note(NEVER) {
                latest if latest == due => return,
                latest => due = latest,
            }
        }
    }

    /// For the waiter, on waking: learns how late the alarm was, if that is what woke it.
    #[inline]
    pub(crate) fn woke(&self) {
        if self.wait == Wait::Precise {
            if let Some(delay) = clock::system_now().checked_sub(self.alarm_at.load(Relaxed)) {
                self.alarm_at.store(NEVER, Relaxed);
                self.margin.learn(delay);
            }
        }
    }

    /// Waits in a bed whose deadline is this bell's, and returns the time.
    #[inline]
    pub(crate) fn wait_in(&self, bed: &mut impl Bed) -> u64 {
        self.wait.until_deadline(&self.margin, bed)
    }

    /// Waits for the due time with no poller.
    pub(crate) fn block(&self) {
        if let Ringer::Waker(_, heir) = &self.ringer {
            *heir.lock() = Some(thread::current());
        }
        self.wait_in(&mut Alone {
            bell: self,
            may_sleep: true,
        });
    }

    /// For a waiter that sleeps elsewhere: spins out the margin if the due time is within it.
    pub(crate) fn spin_if_near(&self) {
        if self.wait == Wait::Precise {
            self.woke();
            self.wait_in(&mut Alone {
                bell: self,
                may_sleep: false,
            });
        }
    }

    /// When a waiter that keeps its own time should next be awake.
    pub(crate) fn wake_time(&self) -> u64 {
        self.wait.wake_time(self.due(), &self.margin)
    }
}

struct Alone<'a> {
    bell: &'a Bell,
    may_sleep: bool,
}

impl Bed for Alone<'_> {
    fn deadline(&self) -> u64 {
        self.bell.due()
    }

    fn sleep(&mut self, now: u64, until: u64) -> ControlFlow<()> {
        if !self.may_sleep {
            return ControlFlow::Break(());
        }
        self.bell.sync();
        match self.bell.alarm() {
            #[cfg(alarm_fd)]
            Some(alarm) => alarm.block(),
            _ => thread::park_timeout(Duration::from_nanos(until - now)),
        }
        self.bell.woke();
        ControlFlow::Continue(())
    }
}
