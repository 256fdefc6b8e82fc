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
    util::sync::Ordering::Relaxed,
};
use std::{io, sync::Arc};

/// A healthy host's watchdog wakes once in this time at most, and never while there are no timers.
pub(super) const GRACE: u64 = 20 * MILLISECOND;
/// Once a host has been late: long enough for it to get there first when it is back.
const SHORT_GRACE: u64 = 200 * MICROSECOND;

#[derive(Clone)]
pub(super) struct HostedEngines {
    pub(super) sleeps: Arc<Engine>,
    /// Its wake-up has no waiter of its own, and passes everything on to that of `sleeps`.
    pub(super) callbacks: Option<Arc<Engine>>,
}

impl HostedEngines {
    pub(super) fn wakeup(&self) -> &Arc<Wakeup> {
        &self.sleeps.shared.wakeup
    }

    pub(super) fn turn(&self, turn: Turn, now: u64) {
        self.sleeps.turn(turn, now);
        if let Some(callbacks) = self
            .callbacks
            .as_ref()
            .filter(|_| self.is_of_this_process())
        {
            callbacks.turn(turn, clock::system_now());
            self.wakeup().lower(callbacks.shared.wakeup.latest_due());
        }
        if self.is_of_this_process() {
            self.wakeup().rearm();
        }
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
