//! Stands in for `tokio` in a build without it: there is no budget and no scheduler to wait for.

use crate::driver::registration::Registration;
use std::task::{Context, Poll, Waker};

pub(super) fn has_budget() -> bool {
    true
}

pub(super) fn spend_budget(_: &mut Context<'_>) {}

pub(super) fn is_own_waker(_: &Waker) -> bool {
    false
}

pub(super) fn last_io_poll() -> u64 {
    0
}

pub(super) fn decides(_: &Waker) -> bool {
    false
}

pub(super) enum Gate {}

#[derive(Clone, Copy)]
pub(super) enum Place {}

impl Gate {
    pub(super) fn join(_deadline: u64, _: &Waker) -> Option<(Self, Place)> {
        None
    }

    pub(super) fn holds_earlier_timer(_deadline: u64) -> bool {
        false
    }

    pub(super) fn ask_for_handoff(&self, _: Registration) {}

    pub(super) fn poll(&mut self, _: &mut Place, _deadline: u64, _: &Waker) -> Poll<u64> {
        match *self {}
    }
}
