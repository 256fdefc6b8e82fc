//! Makes a loop of timers that are already due give other tasks a turn.
//!
//! Every so often a thread's due timers *pause*: they wake their task and return `Pending`. A task
//! that selects over several returns to its executor only if all of them do, so the pause lasts
//! until there is a sign that it has: the timer that began it is polled again, or another task runs.

use crate::util::sync::thread_local;
use std::{
    cell::Cell,
    mem, ptr,
    task::{Context, Poll},
};

/// Due timers that a thread completes between pauses. It is prime, so that the pause does not fall
/// on the same step of a loop every time.
const STREAK: u32 = 127;
/// The polls after which a pause ends anyway, since the timer that began it may be gone.
const LONGEST_PAUSE: u32 = 128;

/// The addresses are only compared.
#[derive(Clone, Copy)]
struct Pause {
    timer: *const (),
    task: *const (),
    polls: u32,
}

thread_local! {
    static COMPLETED: Cell<u32> = const { Cell::new(0) };
    static PAUSE: Cell<Option<Pause>> = const { Cell::new(None) };
}

/// Decides whether a timer that is due may say so now. One that may not has woken its task, and
/// does not begin a second pause, which `yielded` remembers for it.
#[inline]
pub(super) fn poll<T>(timer: *const T, yielded: &mut bool, cx: &mut Context<'_>) -> Poll<()> {
    let (timer, task) = (timer.cast(), cx.waker().data());
    let pause = match PAUSE.get() {
        None if mem::take(yielded) => return Poll::Ready(()),
        None if COMPLETED.get() < STREAK && spend_runtime_budget(cx) => {
            COMPLETED.set(COMPLETED.get() + 1);
            return Poll::Ready(());
        }
        None => Some(Pause {
            timer,
            task,
            polls: 1,
        }),
        Some(pause) => Some(Pause {
            polls: pause.polls + 1,
            ..pause
        })
        .filter(|pause| {
            !ptr::eq(pause.timer, timer)
                && ptr::eq(pause.task, task)
                && pause.polls <= LONGEST_PAUSE
        }),
    };
    PAUSE.set(pause);
    COMPLETED.set(0);
    *yielded = pause.is_some();
    if !*yielded {
        return Poll::Ready(());
    }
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
