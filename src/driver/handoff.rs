//! Lets a runtime wake a crowd of its own tasks.
//!
//! A task costs half as much to wake from inside its runtime, and if the runtime has just polled I/O
//! its timer needs no second poll (benchmark F6). So while an engine is batching, it fires only the
//! first few timers of a crowd and offers the rest. The runtime that polls those few asks for more
//! when it next polls I/O, and so takes the offer. If none has by the engine's next wake-up, the engine
//! fires the rest itself, and offers nothing more from that shard until a runtime has asked again.

use crate::util::sync::{AtomicU64, Ordering::Relaxed};

/// The timers that an engine fires before it offers the rest. One would do if every task that is
/// woken polled its timer.
pub(super) const FIRST_FEW: usize = 3;

/// No runtime has asked, or the last offer was not taken.
const OFF: u64 = 0;
/// A runtime has asked since the last offer.
const WANTED: u64 = 1;
const OFFERED: u64 = 2;

/// One shard's state. It orders nothing: at worst an offer is missed, and the engine comes back.
pub(super) struct Handoff(AtomicU64);

impl Handoff {
    pub(super) fn new() -> Self {
        Self(AtomicU64::new(OFF))
    }

    /// For the engine, as it visits: withdraws an offer, and returns whether to make another.
    pub(super) fn may_offer(&self) -> bool {
        self.0.compare_exchange(OFFERED, OFF, Relaxed, Relaxed) == Err(WANTED)
    }

    pub(super) fn clear(&self) {
        self.0.store(OFF, Relaxed);
    }

    pub(super) fn offer(&self) {
        self.0.store(OFFERED, Relaxed);
    }

    /// For a runtime that has polled I/O: asks for offers, and returns whether it has taken one.
    #[cfg_attr(any(web, not(feature = "tokio")), allow(dead_code))]
    pub(super) fn ask(&self) -> bool {
        self.0.swap(WANTED, Relaxed) == OFFERED
    }
}
