//! The shards that one waiter serves, and the bell that it waits for.
//!
//! # Protocol
//!
//! A thread leases a shard under the roster's lock, once. The engine turns (see `turn`) on its own
//! copy of the roster, and never waits for a lock that an arming thread might hold when preempted.
//! Locks are taken in the order turner, roster, shard.
//!
//! When the last handle goes, `closing` is set and the bell rung. From then on each turn ends all
//! leases, and the cancel that empties a shard rings again, until the roster is empty.

use super::{
    batching::Quiet,
    job::Job,
    shard::{Locked, Shard},
    standby::Standby,
    stats::Stats,
    turn::Turner,
};
use crate::{
    reactor::bell::Bell,
    sys::Process,
    util::sync::{
        AtomicBool, AtomicU64, Mutex,
        Ordering::{Acquire, Relaxed, Release},
    },
};
use std::sync::Arc;

pub(crate) struct Engine<J: 'static> {
    pub(super) bell: Arc<Bell>,
    pub(super) standby: Option<Standby>,
    pub(super) batching: bool,
    pub(super) process: Process,
    /// The turner's `Quiet`, for threads that ring. An old value only makes them ring earlier.
    quiet: [AtomicU64; 2],
    closing: AtomicBool,
    pub(super) roster: Mutex<Roster<J>>,
    /// Whether the turner's copy of the roster lacks a shard.
    pub(super) joined: AtomicBool,
    pub(super) turner: Mutex<Turner<J>>,
}

pub(super) struct Roster<J: 'static> {
    pub(super) shards: Vec<&'static Shard<J>>,
    /// The counts of shards that have left.
    pub(super) departed: Stats,
}

impl<J: Job> Engine<J> {
    pub(super) fn new(bell: Arc<Bell>, standby: Option<Standby>, batching: bool) -> Arc<Self> {
        Arc::new(Self {
            bell,
            standby,
            batching,
            process: Process::current(),
            quiet: [AtomicU64::new(0), AtomicU64::new(0)],
            closing: AtomicBool::new(false),
            roster: Mutex::new(Roster {
                shards: Vec::new(),
                departed: Stats::default(),
            }),
            joined: AtomicBool::new(false),
            turner: Mutex::new(Turner::new()),
        })
    }

    /// A shard for this thread, and its tenancy. One that another thread left is used first, with
    /// whatever timers it still has. The caller holds a handle, so the engine is not closing.
    pub(super) fn lease(self: &Arc<Self>) -> (&'static Shard<J>, u64) {
        let mut roster = self.roster.lock();
        let vacant = roster
            .shards
            .iter()
            .rfind(|shard| !shard.posted.leased.load(Relaxed));
        let shard = vacant.copied().unwrap_or_else(Shard::obtain);
        let mut locked = shard.lock().expect("the shard is this process's");
        if locked.state.engine.is_none() {
            locked.state.engine = Some(self.clone());
            roster.shards.push(shard);
            self.joined.store(true, Relaxed);
        }
        (shard, locked.set_leased(true))
    }

    /// Sends every thread back to ask which driver is its own.
    #[cfg(runtime_hosts)]
    pub(super) fn end_leases(&self) {
        self.each_shard(|mut locked| _ = locked.set_leased(false));
    }

    /// Returns the counts of the shards that have left.
    fn each_shard(&self, f: impl FnMut(Locked<J>)) -> Stats {
        let roster = self.roster.lock();
        roster
            .shards
            .iter()
            .filter_map(|shard| shard.lock())
            .for_each(f);
        roster.departed.clone()
    }

    /// Makes sure of a turn for a shard with this earliest deadline and this earliest short one.
    pub(super) fn ring_for(&self, earliest: u64, earliest_short: u64) {
        let [for_long, for_short] = self.quiet.each_ref().map(|time| time.load(Relaxed));
        self.ring_by(
            Quiet {
                for_long,
                for_short,
            }
            .wake_time(earliest, earliest_short),
        );
    }

    fn ring_by(&self, at: u64) {
        self.bell.ring_by(at);
        if let Some(standby) = &self.standby {
            standby.expect_turn_by(at);
        }
    }

    pub(super) fn post_quiet(&self, quiet: Quiet) {
        self.quiet[0].store(quiet.for_long, Relaxed);
        self.quiet[1].store(quiet.for_short, Relaxed);
    }

    pub(super) fn close(&self) {
        if self.process.is_current() {
            self.closing.store(true, Release);
            self.ring_by(0);
        }
    }

    pub(super) fn is_closing(&self) -> bool {
        self.closing.load(Acquire)
    }

    pub(super) fn ring_if_closing(&self) {
        if self.is_closing() {
            self.ring_by(0);
        }
    }

    /// Whether the engine will never have a timer again.
    pub(super) fn is_finished(&self) -> bool {
        self.is_closing() && self.roster.lock().shards.is_empty()
    }

    pub(super) fn stats(&self) -> Stats {
        let mut stats = Stats::default();
        if self.process.is_current() {
            stats.add(&self.turner.lock().stats);
            let departed = self.each_shard(|locked| stats.count(&locked.state));
            stats.add(&departed);
        }
        stats
    }
}
