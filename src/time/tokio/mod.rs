//! What a due timer asks of tokio's scheduler, so that it gives the answer that tokio's own would.

mod coop;
mod gate;
pub(crate) mod polled;
mod self_pipe;
mod waiters;

pub(super) use coop::{decides, has_budget, is_own_waker, spend_budget};
pub(super) use gate::{Gate, Place};
pub(super) use polled::last_io_poll;
