//! Holds back a timer that has expired until tokio has polled I/O.
//!
//! tokio polls I/O before it fires its own timers, so a reply that came in time is seen first however
//! busy the runtime was. A wake from our thread has no such order. So each thread has a gate, where
//! expired timers leave their wakers. The gate's own waker is deferred as `yield_now` defers one,
//! and when the scheduler wakes it, just after polling I/O, the gate opens and wakes them in order.
//!
//! A thread that is inside a runtime but runs no scheduler, such as that of `main`, spawns a task
//! that yields and then opens the gate. An opening counts only for deadlines before its poll of I/O.
//!
//! The scheduler never gets as far as polling I/O in two cases, and the timer must still complete:
//!
//! - The task runs another executor's `block_on`. So a timer of the driver limits the wait. When that
//!   fires, the waiters probe: they wake themselves, which under tokio soon leads to a poll of I/O. If
//!   it does, they wait once more, to get behind the tasks that the poll woke. If not, they complete.
//! - The task polls the timer in a loop that never yields. The timer completes after `MOST_POLLS`.

use super::{
    coop::{is_own_waker, is_polling_task},
    polled::{note_io_poll, note_released, note_waiting, released_through},
};
use crate::{
    clock::{self, MILLISECOND, NEVER},
    driver::{Tolerance, registration::Registration},
    util::{
        contain,
        sync::{unmodelled::AtomicU64, unpoison},
    },
};
use std::{
    cell::Cell,
    mem,
    pin::pin,
    sync::{
        Arc, Mutex,
        atomic::{
            AtomicBool, AtomicU16,
            Ordering::{Acquire, Relaxed, Release},
        },
    },
    task::{Context, Poll, Wake, Waker},
};
use tokio::{
    runtime::{Handle, RuntimeFlavor},
    task::{self, yield_now},
};

/// How long to wait for this thread's scheduler before probing.
const SCHEDULER_LIMIT: u64 = 2 * MILLISECOND;
/// The same for tokio's own waker, which is inside another executor only in a `LocalSet`. Usually
/// some other timer is due sooner, and this one then costs no wake-up.
const TASK_LIMIT: u64 = 20 * MILLISECOND;
/// How long to wait for a runtime's workers, which may all be blocked for good.
const WORKERS_LIMIT: u64 = 1000 * MILLISECOND;
/// How often a timer may be polled at a closed gate. By default tokio polls I/O after 61 polls of
/// tasks, and the budget ends a loop in each of those after 128 rounds.
const MOST_POLLS: u16 = 64 * 128;
/// A probe yields, so it counts as this many polls. That allows 512, for combinators that retry.
const POLLS_PER_PROBE: u16 = 16;

thread_local! {
    static GATE: (Arc<Shared>, Waker) = {
        let shared = Arc::<Shared>::default();
        (shared.clone(), Arc::new(Open(shared)).into())
    };
    /// Set while the gate's waker is being deferred. With no scheduler it is woken at once.
    static DEFERRING: Cell<bool> = const { Cell::new(false) };
}

/// The gate that a timer waits at. Its task may move to another thread meanwhile.
pub(crate) struct Gate(Arc<Shared>);

/// One timer's progress at its gate.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    /// The gate's counts when the timer joined.
    openings: u16,
    timeouts: u8,
    /// How often the timer has found the gate closed.
    polls: u16,
    /// Whether it has probed successfully, and is now waiting for one more opening.
    has_rejoined: bool,
}

#[derive(Default)]
struct Shared {
    /// These two are written under the lock of `waiting`.
    openings: AtomicU16,
    timeouts: AtomicU16,
    /// The deadlines up to this one had passed when I/O was last polled.
    polled_at: AtomicU64,
    /// Whether the wait has timed out since I/O was last polled. Later timers then probe at once, so
    /// that they do not complete ahead of the earlier ones.
    unanswered: AtomicBool,
    waiting: Mutex<Waiting>,
}

#[derive(Default)]
struct Waiting {
    wakers: Vec<(u64, Waker)>,
    /// The timer that limits the wait, and its deadline.
    limit: Option<(Registration, u64)>,
    /// A timer from each shard that waiters have come from, where the driver may have left more.
    sources: Vec<Registration>,
}

impl Gate {
    /// Has `waker` woken after tokio next polls I/O. `None` means that there is nothing to wait for.
    pub(crate) fn join(deadline: u64, waker: &Waker) -> Option<(Self, Place)> {
        // This timer must not lose to a later one of its task, which was seen to expire before it.
        if released_through().is_some_and(|latest| deadline < latest) {
            return None;
        }
        let join = |(shared, open): &(Arc<Shared>, Waker)| {
            let place = if defer(open) {
                shared.wait_for_scheduler(deadline, waker)
            } else {
                let workers = Handle::try_current().ok().filter(has_busy_workers)?;
                shared.wait_for_workers(&workers, deadline, waker)
            };
            Some((Self(shared.clone()), place))
        };
        GATE.try_with(join).ok()?
    }

    /// For a timer that the driver has fired: when the gate opens, it is to wake whatever else the
    /// driver has left in that timer's shard.
    pub(crate) fn ask_for_handoff(&self, fired: Registration) {
        let sources = &mut unpoison(self.0.waiting.lock()).sources;
        if !sources.iter().any(|known| known.shares_shard(fired)) {
            sources.push(fired);
        }
    }

    /// Once the timer may complete, returns a time by which I/O had been polled, or `NEVER` if tokio
    /// turns out to have no say.
    pub(crate) fn poll(&mut self, place: &mut Place, deadline: u64, waker: &Waker) -> Poll<u64> {
        let (latest, polled_at) = (self.0.place(), self.0.polled_at.load(Relaxed));
        let opened = latest.openings != place.openings && deadline <= polled_at;
        let timed_out = latest.timeouts != place.timeouts;
        if opened && (!timed_out || place.has_rejoined) {
            return Poll::Ready(polled_at);
        }
        if opened {
            (place.polls, place.has_rejoined) = (0, true);
        } else {
            place.polls += if timed_out { POLLS_PER_PROBE } else { 1 };
            if place.polls >= MOST_POLLS {
                return Poll::Ready(NEVER);
            }
            if timed_out {
                waker.wake_by_ref();
                return Poll::Pending;
            }
        }
        // The task may have another waker by now, or be on another thread.
        let Some((gate, joined)) = Self::join(deadline, waker) else {
            return Poll::Ready(NEVER);
        };
        *self = gate;
        (place.openings, place.timeouts) = (joined.openings, joined.timeouts);
        Poll::Pending
    }
}

impl Shared {
    fn wait_for_scheduler(self: &Arc<Self>, deadline: u64, waker: &Waker) -> Place {
        note_waiting(deadline);
        if self.unanswered.load(Relaxed) {
            // It joins as if it had already timed out.
            waker.wake_by_ref();
            let mut place = self.place();
            place.timeouts = place.timeouts.wrapping_sub(1);
            return place;
        }
        let place = self.add(deadline, waker);
        if !is_own_waker(waker) {
            self.limit_wait(SCHEDULER_LIMIT);
        } else if task::try_id().is_some() && released_through().is_none() {
            // A limit can cost a system call and a wake-up, so a task that sleeps in a loop has none.
            self.limit_wait(TASK_LIMIT);
        }
        place
    }

    /// For a thread that is in a runtime but is not one of its workers, such as that of `main`.
    fn wait_for_workers(self: &Arc<Self>, workers: &Handle, deadline: u64, waker: &Waker) -> Place {
        /// A runtime that shuts down drops the task, and has no more I/O to wait for.
        struct OpenOnDrop(Arc<Shared>, Option<u64>);

        impl Drop for OpenOnDrop {
            fn drop(&mut self) {
                self.0.open(self.1.unwrap_or_else(clock::system_now));
            }
        }

        let place = self.add(deadline, waker);
        if self.limit_wait(WORKERS_LIMIT) {
            let open = OpenOnDrop(self.clone(), None);
            workers.spawn(async move {
                // The task may be queued for long after the poll of I/O, so the time is read first.
                let mut open = open;
                open.1 = Some(clock::system_now());
                yield_now().await;
            });
        }
        place
    }

    fn place(&self) -> Place {
        Place {
            openings: self.openings.load(Acquire),
            timeouts: self.timeouts.load(Acquire) as u8,
            polls: 0,
            has_rejoined: false,
        }
    }

    fn add(&self, deadline: u64, waker: &Waker) -> Place {
        let waker = waker.clone();
        let mut waiting = unpoison(self.waiting.lock());
        // A loop may poll the same few timers over and over.
        let mut recent = waiting.wakers.iter().rev().take(4);
        if !recent.any(|(at, known)| *at == deadline && known.will_wake(&waker)) {
            waiting.wakers.push((deadline, waker));
        }
        self.place()
    }

    /// Times the waiters out after `length`. Returns false if the wait already has a limit.
    fn limit_wait(self: &Arc<Self>, length: u64) -> bool {
        if unpoison(self.waiting.lock()).limit.is_some() {
            return false;
        }
        let deadline = clock::system_now() + length;
        let waker = Arc::new(TimeOut(self.clone())).into();
        match Registration::arm(None, deadline, Tolerance::for_length(NEVER), waker) {
            Some(timer) => unpoison(self.waiting.lock()).limit = Some((timer, deadline)),
            None => self.time_out(),
        }
        // If this thread was preempted, the timer may have fired before it was stored. It would then
        // limit nothing, and keep later waiters from arming another.
        if deadline <= clock::system_now() {
            self.time_out();
        }
        true
    }

    fn time_out(&self) {
        self.unanswered.store(true, Relaxed);
        self.release(&self.timeouts, None);
    }

    /// The runtime has polled I/O at `polled_at`, or since.
    fn open(&self, polled_at: u64) {
        self.polled_at.fetch_max(polled_at, Relaxed);
        self.unanswered.store(false, Relaxed);
        self.release(&self.openings, Some(polled_at));
    }

    /// Counts an opening or a timeout, and wakes the waiters in order of deadline. If I/O has been
    /// polled, it also wakes the timers that the driver has left for the runtime.
    fn release(&self, count: &AtomicU16, polled_at: Option<u64>) {
        let mut waiting = unpoison(self.waiting.lock());
        count.fetch_add(1, Release);
        let mut taken = mem::take(&mut *waiting);
        drop(waiting);
        if let Some((timer, deadline)) = taken.limit.take() {
            timer.withdraw(deadline);
        }
        for source in taken.sources.drain(..) {
            if let Some(through) = polled_at {
                source.take_handoff(through, |deadline, waker| {
                    taken.wakers.push((deadline, waker))
                });
            }
        }
        taken.wakers.sort_by_key(|&(deadline, _)| deadline);
        for (_, waker) in taken.wakers.drain(..) {
            contain(|| waker.wake());
        }
        // The empty lists go back, so that the next waiters allocate nothing.
        taken.wakers.shrink_to(1024);
        let mut waiting = unpoison(self.waiting.lock());
        if waiting.wakers.is_empty() {
            (waiting.wakers, waiting.sources) = (taken.wakers, taken.sources);
        }
    }
}

/// The waker that the scheduler is given.
struct Open(Arc<Shared>);

impl Wake for Open {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if DEFERRING.replace(false) {
            return;
        }
        if is_polling_task() {
            // `block_in_place` wakes what was deferred without polling I/O. The waiters join again.
            return self.0.release(&self.0.openings, None);
        }
        let now = clock::system_now();
        note_io_poll(now);
        note_released(!self.0.unanswered.load(Relaxed));
        self.0.open(now);
    }
}

/// The waker of the timer that limits the wait.
struct TimeOut(Arc<Shared>);

impl Wake for TimeOut {
    fn wake(self: Arc<Self>) {
        self.0.time_out();
    }
}

/// Hands the waker to this thread's scheduler. Returns false if it has none.
fn defer(open: &Waker) -> bool {
    DEFERRING.set(true);
    _ = pin!(yield_now()).poll(&mut Context::from_waker(open));
    DEFERRING.replace(false)
}

/// While every worker is parked, one of them is waiting for I/O and none has any left to deliver.
fn has_busy_workers(runtime: &Handle) -> bool {
    let metrics = runtime.metrics();
    #[cfg(target_has_atomic = "64")]
    let is_busy = |worker| metrics.worker_park_unpark_count(worker) % 2 == 0;
    #[cfg(not(target_has_atomic = "64"))]
    let is_busy = |_| true;
    runtime.runtime_flavor() != RuntimeFlavor::CurrentThread
        && (0..metrics.num_workers()).any(is_busy)
}
