//! Makes a loop of timers that are already due give other tasks a turn.

use crate::util::sync::thread_local;
use std::{
    cell::Cell,
    mem,
    task::{Context, Poll},
};

/// Due timers that a thread completes in a row.
const STREAK: u32 = 128;
/// How many then yield, unless one is polled again first. A task that selects over several due
/// timers returns to its executor only if all of them do.
const YIELDS: u32 = 16;

thread_local!(static COMPLETED: Cell<u32> = const { Cell::new(0) });

/// Decides whether a timer that is due may say so now. One that may not has woken its task, and is
/// ready the next time, which `yielded` remembers for it.
#[inline]
pub(super) fn poll(yielded: &mut bool, cx: &mut Context<'_>) -> Poll<()> {
    if mem::take(yielded) {
        COMPLETED.set(0);
        return Poll::Ready(());
    }
    let completed = COMPLETED.get();
    COMPLETED.set(if completed + 1 < STREAK + YIELDS {
        completed + 1
    } else {
        0
    });
    if completed < STREAK && spend_runtime_budget(cx) {
        return Poll::Ready(());
    }
    *yielded = true;
    cx.waker().wake_by_ref();
    Poll::Pending
}

#[cfg(not(feature = "tokio"))]
fn spend_runtime_budget(_: &mut Context<'_>) -> bool {
    true
}

/// An exhausted `poll_proceed` leaves the wake to tokio's scheduler, which never comes to it if the
/// task is running another executor's `block_on`. So this asks first.
#[cfg(feature = "tokio")]
#[inline]
fn spend_runtime_budget(cx: &mut Context<'_>) -> bool {
    use tokio::task::coop;
    coop::has_budget_remaining()
        && coop::poll_proceed(cx)
            .map(|unit| unit.made_progress())
            .is_ready()
}
