//! The time at which a waiter must next be awake, which any thread can bring forward.
//!
//! # Protocol
//!
//! A thread with work for the waiter first publishes the work, then calls `notify`. The waiter
//! first calls `reset`, then looks for work, calls `lower` with what it found, and calls `rearm`
//! before it sleeps. `notify` and `reset` are both read-modify-writes of `due`, so one comes first:
//! either the waiter finds the work, or `notify` lowers the value that the waiter stored.
//!
//! Setting the alarm is a system call made under no lock, so two can land in the wrong order. Each
//! setter therefore reads `due` again afterwards, and repeats if it has changed. A setter can be
//! preempted before that second read, so `notify` sets the alarm at most `NOTIFY_AHEAD` into the
//! future, unless the waiter itself calls it, and `postpone` no further than the time that it is given.

use super::wait::{Margin, Park, Wait};
use crate::{
    clock::{self, MILLISECOND, NEVER},
    sys::{self, Alarm},
    util::{
        contain,
        sync::{
            AtomicU64, OnceLock,
            Ordering::{AcqRel, Acquire, Relaxed},
            thread::{self, Thread},
            thread_local,
        },
    },
};
use std::{
    cell::Cell,
    ops::{ControlFlow, Range},
    ptr,
    sync::Arc,
    task::Waker,
    time::Duration,
};

/// The longest that a preempted thread can delay the timers of others. A lone timer that is further
/// away than this costs one more wake-up, in which the waiter sets the alarm itself. The web has no
/// other thread.
const NOTIFY_AHEAD: u64 = if cfg!(web) { NEVER } else { 10 * MILLISECOND };

thread_local! {
    /// The wake-up whose waiter this thread has declared itself to be. It is only compared.
    static WAITS_FOR: Cell<*const Wakeup> = const { Cell::new(ptr::null()) };
}

/// How the waiter hears that its wake-up has moved earlier.
pub(crate) enum Signal {
    /// The alarm is set, which does not wake the waiter before its time.
    Alarm(Alarm),
    /// The waker is woken, and the waiter reads the new time.
    Waker(Waker),
    /// The thread in `park` is unparked. This needs no descriptor.
    Unpark(OnceLock<Thread>),
}

impl Signal {
    /// For a thread of ours: an alarm if the system has one to give.
    pub(crate) fn for_thread() -> Self {
        Alarm::new().map_or_else(|_| Self::Unpark(OnceLock::new()), Self::Alarm)
    }
}

pub(crate) struct Wakeup {
    due: AtomicU64,
    /// Threads in `notify`. One may have lowered `due` and been preempted before signalling, so
    /// the others do not rely on it.
    notifiers: AtomicU64,
    /// For precise waiting: the future time that the alarm was last set for, or `NEVER`.
    alarm_at: AtomicU64,
    wait: Wait,
    margin: Margin,
    signal: Signal,
    /// Another waiter, which is to be awake `grace` after this one should have been.
    backup: OnceLock<Arc<Wakeup>>,
    /// How late this waiter may be before the backup wakes. Zero means that there is no waiter here,
    /// and the backup does all the work.
    pub(crate) grace: AtomicU64,
}

impl Wakeup {
    pub(crate) fn new(signal: Signal, wait: Wait) -> Arc<Self> {
        Arc::new(Self {
            due: AtomicU64::new(NEVER),
            notifiers: AtomicU64::new(0),
            alarm_at: AtomicU64::new(NEVER),
            wait,
            margin: Margin::new(),
            signal,
            backup: OnceLock::new(),
            grace: AtomicU64::new(NEVER),
        })
    }

    #[inline]
    pub(crate) fn due(&self) -> u64 {
        self.due.load(Acquire)
    }

    /// Like `due`, but a read-modify-write, which sees the latest value as a load need not.
    pub(crate) fn latest_due(&self) -> u64 {
        self.lower(NEVER)
    }

    /// When a waiter that keeps its own time should stop sleeping.
    pub(crate) fn wake_time(&self) -> u64 {
        self.wait.wake_time(self.due(), &self.margin)
    }

    pub(crate) fn alarm(&self) -> Option<&Alarm> {
        match &self.signal {
            Signal::Alarm(alarm) => Some(alarm),
            _ => None,
        }
    }

    /// Makes sure that the waiter is awake at `at`.
    pub(crate) fn notify(&self, at: u64) {
        self.notifiers.fetch_add(1, Relaxed);
        // The count is read after `due`, so it includes any thread that lowered `due` first.
        if self.lower(at) > at || self.notifiers.load(Relaxed) > 1 {
            self.set_alarm(if self.is_waiter() {
                NEVER
            } else {
                NOTIFY_AHEAD
            });
            if self.has_waiter() {
                self.wake_waiter();
            }
        }
        self.notifiers.fetch_sub(1, Relaxed);
        self.notify_backup(at);
    }

    /// Has a waiter without an alarm read the due time again.
    pub(crate) fn wake_waiter(&self) {
        match &self.signal {
            _ if !self.has_waiter() => self.backup().into_iter().for_each(|it| it.wake_waiter()),
            Signal::Waker(waker) if !self.is_waiter() => _ = contain(|| waker.wake_by_ref()),
            Signal::Unpark(thread) => thread.get().into_iter().for_each(Thread::unpark),
            _ => {}
        }
    }

    /// For the waiter: replaces the due time, and returns the old one.
    #[inline]
    pub(crate) fn reset(&self, at: u64) -> u64 {
        self.due.swap(at, AcqRel)
    }

    /// For the waiter: brings the due time forward, and returns the old one.
    #[inline]
    pub(crate) fn lower(&self, at: u64) -> u64 {
        self.due.fetch_min(at, AcqRel)
    }

    /// Puts off a wake-up that is due in the range `soon` until `at`, when the waiter looks for work
    /// afresh. Any thread may call it.
    pub(crate) fn postpone(&self, soon: Range<u64>, at: u64) {
        let postponed = |due| soon.contains(&due).then_some(at);
        if self.due.fetch_update(AcqRel, Acquire, postponed).is_ok() {
            self.set_alarm(at - soon.start);
        }
    }

    /// For the waiter: sets the alarm for the due time.
    pub(crate) fn rearm(&self) {
        self.set_alarm(NEVER);
        self.notify_backup(self.due());
    }

    fn set_alarm(&self, most_ahead: u64) {
        let Some(alarm) = self.alarm().filter(|_| self.has_waiter()) else {
            return;
        };
        let mut due = self.due();
        loop {
            let now = clock::system_now();
            let at = self.wait.wake_time(due, &self.margin);
            let at = at.min(now.saturating_add(most_ahead));
            self.alarm_at
                .store(if at > now { at } else { NEVER }, Relaxed);
            alarm.set(at);
            match self.latest_due() {
                latest if latest == due => return,
                latest => due = latest,
            }
        }
    }

    /// From now on, also notifies `backup`, for `grace` later.
    pub(crate) fn set_backup(&self, backup: Arc<Wakeup>, grace: u64) {
        self.grace.store(grace, Relaxed);
        self.backup.get_or_init(|| backup);
        self.notify_backup(self.latest_due());
    }

    pub(crate) fn backup(&self) -> Option<&Arc<Wakeup>> {
        self.backup.get()
    }

    fn notify_backup(&self, at: u64) {
        if let Some(backup) = self.backup() {
            backup.notify(at.saturating_add(self.grace.load(Relaxed)));
        }
    }

    fn has_waiter(&self) -> bool {
        self.grace.load(Relaxed) > 0
    }

    fn is_waiter(&self) -> bool {
        ptr::eq(WAITS_FOR.get(), self)
    }

    /// Declares that this thread reads the due time before it sleeps, so it need not be woken for
    /// its own calls of `notify`.
    pub(crate) fn wait_on_this_thread(self: &Arc<Self>) -> WaiterGuard {
        let outer = WAITS_FOR.get();
        WAITS_FOR.set(Arc::as_ptr(self));
        WaiterGuard(self.clone(), outer)
    }

    /// For the waiter, on waking: learns how late the alarm was, if that is what woke it.
    #[inline]
    pub(crate) fn learn_delay(&self) {
        if self.wait == Wait::Precise {
            if let Some(delay) = clock::system_now().checked_sub(self.alarm_at.load(Relaxed)) {
                self.alarm_at.store(NEVER, Relaxed);
                self.margin.learn(delay);
            }
        }
    }

    /// Waits for the due time in `park`, and returns the time.
    #[inline]
    pub(crate) fn wait_in(&self, park: &mut impl Park) -> u64 {
        self.wait.until_deadline(&self.margin, park)
    }

    /// Parks until the next wake-up, and returns the time. Only one thread may ever call it.
    pub(crate) fn park(&self) -> u64 {
        if let Signal::Unpark(thread) = &self.signal {
            thread.get_or_init(thread::current);
        }
        self.wait_in(&mut WithoutPoller {
            wakeup: self,
            may_sleep: true,
        })
    }

    /// For a waiter that sleeps elsewhere: under [`Wait::Precise`], spins until the due time if
    /// that is within the margin. Returns whether that is the strategy.
    pub(crate) fn spin_if_near(&self) -> bool {
        if self.wait == Wait::Precise {
            self.learn_delay();
            self.wait_in(&mut WithoutPoller {
                wakeup: self,
                may_sleep: false,
            });
        }
        self.wait == Wait::Precise
    }
}

/// Holds a wake-up, and the one that the thread waited for before.
pub(crate) struct WaiterGuard(Arc<Wakeup>, *const Wakeup);

impl Drop for WaiterGuard {
    fn drop(&mut self) {
        // If guards are dropped out of order, the outer one is gone and must not come back.
        let innermost = self.0.is_waiter();
        WAITS_FOR.set(if innermost { self.1 } else { ptr::null() });
    }
}

/// Parks a thread that waits for nothing but the wake-up.
struct WithoutPoller<'a> {
    wakeup: &'a Wakeup,
    may_sleep: bool,
}

impl Park for WithoutPoller<'_> {
    fn deadline(&self) -> u64 {
        self.wakeup.due()
    }

    fn park(&mut self, now: u64, _until: u64) -> ControlFlow<()> {
        if !self.may_sleep {
            return ControlFlow::Break(());
        }
        let wakeup = self.wakeup;
        let until = wakeup.wait.wake_time(wakeup.latest_due(), &wakeup.margin);
        match wakeup.alarm() {
            Some(alarm) => {
                // An alarm that is left on costs one wake-up at most, and usually it has just rung.
                if until != NEVER {
                    wakeup.rearm();
                }
                alarm.block();
            }
            None => {
                wakeup.alarm_at.store(until, Relaxed);
                let left = Duration::from_nanos(until.saturating_sub(now));
                sys::sleep_exactly(left, thread::park_timeout);
            }
        }
        wakeup.learn_delay();
        ControlFlow::Continue(())
    }
}
