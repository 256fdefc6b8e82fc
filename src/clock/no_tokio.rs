//! Stands in for `tokio.rs` in a build without tokio, where no runtime can be paused.

use super::simulation::Simulation;
use std::{sync::Arc, task::Context};

pub(super) const CAN_PAUSE: bool = false;

pub(crate) struct Pausable;

impl Pausable {
    pub(super) fn current() -> Option<Self> {
        None
    }

    pub(crate) fn has_been_paused(&self) -> bool {
        false
    }

    pub(crate) fn simulation(&self) -> Arc<Simulation> {
        unreachable!("`current` finds no runtime")
    }

    pub(crate) fn watch(&mut self, _deadline: u64, _cx: &mut Context<'_>) {}

    pub(crate) fn reset(&mut self, _deadline: u64) {}

    pub(crate) fn cancel(&mut self) {}
}
