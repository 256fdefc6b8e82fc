//! Makes a loop of timers that are already due give other tasks a turn.
//!
//! Under tokio, its budget decides. Elsewhere a task's due timers all yield after it has taken 128
//! in a row, and so do a thread's after 16,384 changes of waker, since a combinator such as
//! `FuturesUnordered` makes one task look like many.

use super::tokio;
use crate::{clock::entered, sys::yield_task, util::sync::thread_local};
use std::{
    cell::Cell,
    mem, ptr,
    task::{Context, Poll, Waker},
};

const TASK_STREAK: u32 = 128;
const THREAD_STREAK: u32 = 128 * TASK_STREAK;
/// A select over this many due timers finds all of them yielding.
const WIDEST_SELECT: u32 = 128;
/// A timer that has yielded this often for tokio's budget is inside another executor's `block_on`,
/// where the budget never comes back.
const MOST_YIELDS: u16 = 256;

thread_local! {
    static STREAK: Cell<Streak> = const { Cell::new(Streak::NONE) };
    /// The waker of a task with a long streak. Keeping it stops a new task from getting its address.
    static KEPT: Cell<Option<Waker>> = const { Cell::new(None) };
}

/// How often one due timer has yielded, and whether it has completed.
#[derive(Clone, Copy, Default)]
pub(super) struct Yields {
    count: u16,
    completed: bool,
}

impl Yields {
    pub(super) fn any(self) -> bool {
        self.count > 0
    }

    pub(super) fn has_completed(self) -> bool {
        self.completed
    }

    /// Decides whether a timer that is due may say so now. If not, it has woken its task. `waited`
    /// says that the timer was pending until now, so its task has been back to the executor.
    #[inline]
    pub(super) fn poll<T>(&mut self, timer: &T, waited: bool, cx: &mut Context<'_>) -> Poll<()> {
        let may_complete = if tokio::has_budget() {
            let mut streak = STREAK.get();
            let admitted = streak.admit(ptr::from_ref(timer).addr(), waited, cx.waker());
            STREAK.set(streak);
            admitted
        } else {
            self.count >= MOST_YIELDS && !tokio::is_own_waker(cx.waker())
        };
        if may_complete {
            *self = Self {
                count: 0,
                completed: true,
            };
            tokio::spend_budget(cx);
            return Poll::Ready(());
        }
        self.count = self.count.saturating_add(1);
        yield_now(cx)
    }
}

/// Has the task polled again after others have had a turn.
#[inline]
pub(super) fn yield_now<T>(cx: &Context<'_>) -> Poll<T> {
    // A test clock's `block_on` cannot wait for the system's event loop.
    if entered::any() {
        cx.waker().wake_by_ref();
    } else {
        yield_task(cx.waker());
    }
    Poll::Pending
}

/// The due timers that this thread has completed since one had to wait.
#[derive(Clone, Copy)]
struct Streak {
    /// The data pointer of the last timer's waker, which stands for its task.
    task: usize,
    /// How many that task has completed in a row.
    task_timers: u32,
    waker_changes: u32,
    pause: Option<Pause>,
    /// How many pauses there have ever been.
    pauses: u32,
}

/// While this lasts, due timers yield. A combinator may poll a timer again before it returns to the
/// executor, so the pause lasts for several rounds of polls. A new round begins when the timer that
/// started the pause is polled again, or when the waker changes.
#[derive(Clone, Copy)]
struct Pause {
    /// The address of the timer that started the pause.
    first_timer: usize,
    for_all_tasks: bool,
    rounds_left: u32,
    /// The pause also ends with a long round, since the first timer may be gone.
    polls_in_round: u32,
}

impl Streak {
    const NONE: Self = Self {
        task: 0,
        task_timers: 0,
        waker_changes: 0,
        pause: None,
        pauses: 0,
    };

    /// Counts a due timer, given by its address, and returns whether it may complete.
    #[inline]
    fn admit(&mut self, timer: usize, waited: bool, waker: &Waker) -> bool {
        // A waker without data, as in `now_or_never`, belongs to no task that could yield.
        if waker.data().is_null() {
            return true;
        }
        let same_task = mem::replace(&mut self.task, waker.data().addr()) == self.task;
        if (self.pause.as_mut()).is_some_and(|pause| pause.covers(timer, same_task)) {
            return false;
        }
        if self.pause.take().is_some() || waited || !same_task {
            self.end_task_streak();
        }
        self.task_timers += 1;
        self.waker_changes = if waited {
            0
        } else {
            self.waker_changes + u32::from(!same_task)
        };
        if self.task_timers == TASK_STREAK / 2 {
            keep(Some(waker.clone()));
        }
        (self.task_timers <= TASK_STREAK && self.waker_changes <= THREAD_STREAK)
            || self.start_pause(timer, waker)
    }

    /// For a streak that has reached its limit. Returns true, and starts no pause, if tokio decides.
    #[cold]
    fn start_pause(&mut self, timer: usize, waker: &Waker) -> bool {
        let for_all_tasks = self.waker_changes > THREAD_STREAK;
        if for_all_tasks {
            self.waker_changes = 0;
        }
        if tokio::decides(waker) {
            self.end_task_streak();
            return true;
        }
        self.pauses = self.pauses.wrapping_add(1);
        // `FuturesUnordered` yields after two rounds, and each one around it doubles that. So an
        // occasional pause is long enough for three of them.
        let is_long = for_all_tasks || self.pauses % 64 == 0;
        self.pause = Some(Pause {
            first_timer: timer,
            for_all_tasks,
            rounds_left: if is_long { 8 } else { 2 },
            polls_in_round: 1,
        });
        false
    }

    #[inline]
    fn end_task_streak(&mut self) {
        if mem::take(&mut self.task_timers) >= TASK_STREAK / 2 {
            keep(None);
        }
    }
}

impl Pause {
    /// Counts a poll, and returns whether the pause holds for it.
    fn covers(&mut self, timer: usize, same_task: bool) -> bool {
        if timer == self.first_timer || !same_task {
            (self.rounds_left, self.polls_in_round) = (self.rounds_left - 1, 0);
        }
        self.polls_in_round += 1;
        (same_task || self.for_all_tasks)
            && self.rounds_left > 0
            && self.polls_in_round <= WIDEST_SELECT
    }
}

#[cold]
fn keep(waker: Option<Waker>) {
    drop(KEPT.try_with(|kept| kept.replace(waker)));
}

/// The state of the task's turn before a future is polled.
pub(super) struct Turn {
    had_budget: bool,
    pauses: u32,
}

impl Turn {
    pub(super) fn observe() -> Self {
        Self {
            had_budget: tokio::has_budget(),
            pauses: STREAK.get().pauses,
        }
    }

    /// Whether what has been polled since is what used the turn up.
    pub(super) fn was_used_up(&self) -> bool {
        (self.had_budget && !tokio::has_budget()) || self.pauses != STREAK.get().pauses
    }
}
