//! The engines that a host turns, and the thread that turns them when the host does not.
//!
//! A runtime can be idle or blocked while something else awaits a timer that was armed on it, and a
//! host can be dropped while it has timers. The thread's wake-up is the backup of the host's, so it
//! is notified of everything, for a grace period later. Once the host is gone that period is zero.

use super::{Engine, Turn, threads::Threads};
use crate::{
    clock::{self, MICROSECOND, MILLISECOND, NEVER},
    park::{
        wait::Wait,
        wakeup::{Signal, Wakeup},
    },
    util::sync::{
        AtomicU64,
        Ordering::{AcqRel, Acquire, Relaxed},
    },
};
use std::{io, sync::Arc};

/// A healthy host's watchdog wakes once in this time at most. It never wakes while there are no
/// timers, or while the host turns twice as often.
pub(super) const GRACE: u64 = 20 * MILLISECOND;
/// Once a host has been late: long enough for it to get there first when it is back.
const SHORT_GRACE: u64 = 200 * MICROSECOND;

#[derive(Clone)]
pub(super) struct HostedEngines {
    sleeps: Arc<Engine>,
    /// Its wake-up has no waiter of its own, and passes everything on to that of `sleeps`.
    callbacks: Option<Arc<Engine>>,
    /// Zero unless a thread is turning `callbacks`. Others then add one and leave that engine alone,
    /// so that callbacks never overlap, and that thread wakes the waiter when it has finished.
    callback_turns: Arc<AtomicU64>,
}

impl HostedEngines {
    pub(super) fn new(sleeps: Arc<Engine>, callbacks: Option<Arc<Engine>>) -> Self {
        Self {
            sleeps,
            callbacks,
            callback_turns: Arc::default(),
        }
    }

    pub(super) fn wakeup(&self) -> &Arc<Wakeup> {
        &self.sleeps.shared.wakeup
    }

    pub(super) fn turn(&self, turn: Turn, now: u64) {
        self.sleeps.turn(turn, now);
        if self.is_of_this_process() {
            self.turn_callbacks(turn);
        }
        if self.is_of_this_process() {
            self.wakeup().rearm();
        }
    }

    fn turn_callbacks(&self, turn: Turn) {
        let Some(callbacks) = &self.callbacks else {
            return;
        };
        if self.callback_turns.fetch_add(1, AcqRel) > 0 {
            return;
        }
        callbacks.turn(turn, clock::system_now());
        let others_came = self.callback_turns.swap(0, AcqRel) > 1;
        self.wakeup().lower(callbacks.shared.wakeup.latest_due());
        if others_came && self.is_of_this_process() {
            self.wakeup().wake_waiter();
        }
    }

    /// Whether a turn at `now` could find work. It takes no lock, and is true if `wake_time` has come.
    #[inline]
    pub(super) fn may_be_due(&self, now: u64) -> bool {
        let is_due = |engine: &Arc<Engine>| engine.shared.wakeup.wake_time() <= now;
        is_due(&self.sleeps) || self.callbacks.as_ref().is_some_and(is_due)
    }

    /// When a waiter that keeps its own time is to turn the engines next.
    pub(super) fn wake_time(&self) -> u64 {
        // While another thread runs callbacks, this has it wake the waiter when it has finished.
        let count_if_busy = |turns| (turns > 0).then_some(turns + 1);
        let turns = &self.callback_turns;
        let is_free = |_: &_| turns.fetch_update(AcqRel, Acquire, count_if_busy).is_err();
        let engines = [Some(&self.sleeps), self.callbacks.as_ref().filter(is_free)];
        let running = engines.into_iter().flatten().filter(|it| !it.is_finished());
        running.fold(NEVER, |earliest, engine| {
            // The wake-up reads `NEVER` in the middle of another thread's turn.
            let _between_turns = engine.turn.lock();
            earliest.min(engine.shared.wakeup.wake_time())
        })
    }

    pub(super) fn is_of_this_process(&self) -> bool {
        self.sleeps.shared.process.is_current()
    }

    pub(super) fn is_finished(&self) -> bool {
        self.sleeps.is_finished() && self.callbacks.iter().all(|engine| engine.is_finished())
    }

    pub(super) fn start_watchdog(
        &self,
        threads: &Threads,
        wait: Wait,
        grace: u64,
    ) -> io::Result<()> {
        let (engines, own) = (self.clone(), Wakeup::new(Signal::for_thread(), wait));
        self.wakeup().set_backup(own.clone(), grace);
        threads.serve("", own.clone(), move |now| {
            engines.watch(&own, now);
            !engines.is_finished()
        })
    }

    /// For a host that has come to turn: keeps its watchdog asleep, since setting an alarm costs a
    /// small part of a wake-up (benchmark F7). A wake-up that is already due is left alone, since it
    /// may be the signal to stop.
    pub(super) fn reset_watchdog(&self, now: u64) {
        self.wakeup().grace.store(GRACE, Relaxed);
        if let Some(watchdog) = self.wakeup().backup() {
            watchdog.postpone(now..now + GRACE / 2, now + GRACE);
        }
    }

    /// Turns the engines if the host is overdue, and otherwise plans the next look.
    fn watch(&self, own: &Wakeup, now: u64) {
        let host = self.wakeup();
        own.reset(NEVER);
        let overdue = host.latest_due().saturating_add(host.grace.load(Relaxed));
        if overdue > now {
            own.lower(overdue);
        } else {
            host.grace.fetch_min(SHORT_GRACE, Relaxed);
            self.turn(Turn::until_idle(now), now);
        }
    }
}
