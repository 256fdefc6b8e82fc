//! Holds back a timer that has expired until tokio has polled I/O.
//!
//! tokio polls I/O before it fires its own timers, so a reply that came in time is seen first however
//! busy the runtime was. A wake from our thread has no such order. So each thread has a gate, where
//! expired timers leave their wakers, and `waiters` opens it after the next poll of I/O. An opening
//! counts only for the deadlines before that poll.
//!
//! The scheduler never gets as far as polling I/O in two cases, and the timer must still complete:
//!
//! - The task runs another executor's `block_on`. So a timer of the driver limits the wait. When that
//!   fires, the waiters probe: they wake themselves, which under tokio soon leads to a poll of I/O. If
//!   it does, they wait once more, to get behind the tasks that the poll woke. If not, they complete.
//! - The task polls the timer in a loop that never yields. The timer completes after `MOST_POLLS`.

use super::waiters::{Round, Waiters};
use crate::{
    clock::{self, NEVER},
    driver::registration::Registration,
};
use std::{
    cell::Cell,
    sync::Arc,
    task::{Poll, Waker},
};
use tokio::task::{self, Id};

/// How often a timer may be polled at a closed gate. By default tokio polls I/O after 61 polls of
/// tasks, and the budget ends a loop in each of those after 128 rounds.
const MOST_POLLS: u16 = 64 * 128;
/// A poll that follows a wake counts as this many. That allows 512, for combinators that retry.
const POLLS_PER_WAKE: u16 = 16;

thread_local!(static LAST_JOINED: Cell<Option<Joined>> = const { Cell::new(None) });

/// A timer that has joined this thread's gate.
#[derive(Clone, Copy)]
struct Joined {
    /// `None` is the future of a `block_on`.
    task: Option<Id>,
    /// This is `NEVER` once the timer has been polled again.
    deadline: u64,
    at: u64,
}

/// The gate that a timer waits at. Its task may move to another thread meanwhile.
pub(crate) struct Gate(Arc<Waiters>);

/// One timer's progress at its gate.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    /// The round of waiting that the timer joined.
    joined: Round,
    /// How often the timer has found the gate closed.
    polls: u16,
    /// Whether it has probed successfully, and is now waiting for one more opening.
    is_in_final_wait: bool,
}

impl Gate {
    /// Has `waker` woken after tokio next polls I/O. `None` means that there is nothing to wait for.
    pub(crate) fn join(deadline: u64, waker: &Waker) -> Option<(Self, Place)> {
        let (task, at) = (task::try_id(), clock::system_now());
        let is_repeat = LAST_JOINED.get().is_some_and(|last| last.task == task);
        let (waiters, joined) = Waiters::join(deadline, waker, is_repeat)?;
        LAST_JOINED.set(Some(Joined { task, deadline, at }));
        let place = Place {
            joined,
            polls: 0,
            is_in_final_wait: false,
        };
        Some((Self(waiters), place))
    }

    /// Whether an earlier timer of this task has joined the gate since `deadline`. It was seen to
    /// expire too late for the last opening, so a timer that would overtake it waits for the next.
    #[inline]
    pub(crate) fn holds_earlier_timer(deadline: u64) -> bool {
        LAST_JOINED.get().is_some_and(|last| {
            last.deadline < deadline && deadline <= last.at && last.task == task::try_id()
        })
    }

    /// For a timer that the driver has fired: when the gate opens, it is to wake whatever else the
    /// driver has left in that timer's shard.
    pub(crate) fn ask_for_handoff(&self, fired: Registration) {
        self.0.ask_for_handoff(fired);
    }

    /// Once the timer may complete, returns a time by which I/O had been polled, or `NEVER` if tokio
    /// turns out to have no say.
    pub(crate) fn poll(&mut self, place: &mut Place, deadline: u64, waker: &Waker) -> Poll<u64> {
        if let Some(mut own) = LAST_JOINED.get().filter(|last| last.deadline == deadline) {
            own.deadline = NEVER;
            LAST_JOINED.set(Some(own));
        }
        let (latest, polled_at) = (self.0.round(), self.0.polled_at());
        let answered = latest.answers != place.joined.answers;
        let timed_out = latest.timeouts != place.joined.timeouts;
        if answered && deadline <= polled_at && !Self::holds_earlier_timer(deadline) {
            if !timed_out || place.is_in_final_wait {
                return Poll::Ready(polled_at);
            }
            (place.polls, place.is_in_final_wait) = (0, true);
        } else {
            place.polls += if answered || timed_out {
                POLLS_PER_WAKE
            } else {
                1
            };
            if place.polls >= MOST_POLLS {
                return Poll::Ready(NEVER);
            }
            if timed_out && !answered && self.0.is_of_this_thread() {
                waker.wake_by_ref();
                return Poll::Pending;
            }
        }
        // The task may have another waker by now, or be on another thread.
        let Some((gate, Place { joined, .. })) = Self::join(deadline, waker) else {
            return Poll::Ready(NEVER);
        };
        (*self, place.joined) = (gate, joined);
        Poll::Pending
    }
}
