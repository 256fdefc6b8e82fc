//! A thread that turns a hosted engine when its host does not.
//!
//! A runtime can be idle or blocked while a timer armed on it is awaited by something else.
//!
//! # Protocol
//!
//! Whoever lowers the engine's bell then rings the standby's, for a grace period later. The standby
//! resets its own bell before it reads the engine's, so it misses neither. If that is overdue it
//! turns the engine, and shortens the grace period until the host turns again.

use super::{engine::Engine, job::Job};
use crate::{
    clock::{self, MICROSECOND, MILLISECOND, NEVER},
    reactor::bell::Bell,
    util::sync::{AtomicBool, AtomicU64, Ordering::Relaxed},
};

/// A healthy host's standby wakes once in this time at most, and never while there are no timers.
const GRACE: u64 = 20 * MILLISECOND;
/// Long enough for a host that has come back to get there first.
const SHORT_GRACE: u64 = 200 * MICROSECOND;

pub(super) struct Standby {
    bell: Bell,
    grace: AtomicU64,
    host_gone: AtomicBool,
}

impl Standby {
    #[cfg_attr(not(runtime_hosts), allow(dead_code))]
    pub(super) fn new(bell: Bell) -> Self {
        Self {
            bell,
            grace: AtomicU64::new(GRACE),
            host_gone: AtomicBool::new(false),
        }
    }

    pub(super) fn expect_turn_by(&self, at: u64) {
        if !self.host_gone.load(Relaxed) {
            self.bell
                .ring_by(at.saturating_add(self.grace.load(Relaxed)));
        }
    }

    pub(super) fn host_turned(&self) {
        self.grace.store(GRACE, Relaxed);
    }

    pub(super) fn host_left(&self) {
        self.host_gone.store(true, Relaxed);
        self.bell.ring_by(0);
    }

    /// Returns when the host is gone.
    pub(super) fn watch<J: Job>(&self, engine: &Engine<J>) {
        loop {
            self.bell.block();
            self.bell.reset(NEVER);
            if self.host_gone.load(Relaxed) {
                return;
            }
            let overdue = engine.bell.due().saturating_add(self.grace.load(Relaxed));
            if overdue > clock::system_now() {
                self.bell.note(overdue);
            } else {
                self.grace.store(SHORT_GRACE, Relaxed);
                while engine.turn() {}
                engine.bell.sync();
            }
        }
    }
}
