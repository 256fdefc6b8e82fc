//! Lets a runtime wake a crowd of its own tasks.
//!
//! A task costs half as much to wake from inside its runtime, and if the runtime has just polled I/O
//! its timer needs no second poll (benchmark F6). So while an engine is batching, it fires only the
//! first few timers of a crowd and offers the rest. The runtime that polls those few takes the offer
//! when it next polls I/O. If none has by the engine's next wake-up, the engine fires the rest
//! itself, and offers nothing more from that shard until a runtime has come for it again.

use crate::util::sync::{AtomicU64, Ordering::Relaxed};

/// The timers that an engine fires before it offers the rest. One would do if every task that is
/// woken polled its timer.
pub(super) const FIRST_FEW: usize = 3;

const UNATTENDED: u64 = 0;
const ATTENDED: u64 = 1;
const OFFERED: u64 = 2;

/// One shard's state. It orders nothing: at worst an offer is missed, and the engine comes back.
pub(super) struct Handoff(AtomicU64);

impl Handoff {
    pub(super) fn new() -> Self {
        Self(AtomicU64::new(UNATTENDED))
    }

    /// For the engine, as it visits: withdraws an offer, and returns whether to make another.
    pub(super) fn may_offer(&self) -> bool {
        let withdrawn = (self.0).compare_exchange(OFFERED, UNATTENDED, Relaxed, Relaxed);
        withdrawn == Err(ATTENDED)
    }

    pub(super) fn clear(&self) {
        self.0.store(UNATTENDED, Relaxed);
    }

    pub(super) fn offer(&self) {
        self.0.store(OFFERED, Relaxed);
    }

    /// For a runtime that has polled I/O: returns whether it has taken an offer.
    pub(super) fn attend(&self) -> bool {
        self.0.swap(ATTENDED, Relaxed) == OFFERED
    }
}
