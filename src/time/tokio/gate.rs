//! Holds back a timer that has expired until tokio has polled I/O.
//!
//! tokio polls I/O before it fires its own timers, so a reply that came in time is seen first however
//! busy the runtime was. A wake from our thread has no such order. So each thread has a gate, where
//! expired timers leave their wakers. The gate's own waker is deferred as `yield_now` defers one,
//! and when the scheduler wakes it, just after polling I/O, the gate opens and wakes them in order.
//!
//! The scheduler never gets that far while the task runs another executor's `block_on`. Unless a
//! waker is tokio's own, a timer of the driver therefore limits the wait. When that fires, the
//! waiters probe: they wake themselves, which under tokio soon leads to a poll of I/O. If it does,
//! they wait once more, to get behind the tasks that the poll woke. If not, they complete.

use super::{coop::is_own_waker, polled::note_io_poll};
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
    task::yield_now,
};

/// How long to wait for this thread's scheduler before probing.
const SCHEDULER_LIMIT: u64 = 2 * MILLISECOND;
/// How long to wait for a runtime's workers, which may all be blocked for good.
const WORKERS_LIMIT: u64 = 1000 * MILLISECOND;
/// tokio polls I/O every 61 polls of a task, unless it is told otherwise.
const MOST_PROBES: u16 = 512;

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
    probes: u16,
    has_rejoined: bool,
}

#[derive(Default)]
struct Shared {
    /// These two are written under the lock of `waiting`.
    openings: AtomicU16,
    timeouts: AtomicU16,
    opened_at: AtomicU64,
    /// Whether a timer has given up since the gate last opened. The next ones probe at once.
    unanswered: AtomicBool,
    waiting: Mutex<Waiting>,
}

#[derive(Default)]
struct Waiting {
    wakers: Vec<(u64, Waker)>,
    /// The timer that limits the wait, and its deadline.
    limit: Option<(Registration, u64)>,
    /// A timer from each shard that waiters have come from, where more may be due.
    sources: Vec<Registration>,
}

impl Gate {
    /// Has `waker` woken after tokio next polls I/O. `None` means that there is nothing to wait for.
    pub(crate) fn join(deadline: u64, waker: &Waker) -> Option<(Self, Place)> {
        let join = |(shared, open): &(Arc<Shared>, Waker)| {
            let (gate, workers) = if defer(open) {
                (Self(shared.clone()), None)
            } else {
                let workers = Handle::try_current().ok().filter(has_busy_workers)?;
                (Self(shared.clone()), Some(workers))
            };
            let place = match workers {
                Some(workers) => gate.wait_for_workers(&workers, deadline, waker),
                None => gate.wait_for_scheduler(deadline, waker),
            };
            Some((gate, place))
        };
        GATE.try_with(join).ok()?
    }

    /// For a timer that the driver has fired: takes what else is due in its shard at the opening.
    pub(crate) fn attend(&self, fired: Registration) {
        let sources = &mut unpoison(self.0.waiting.lock()).sources;
        if !sources.iter().any(|known| known.shares_shard(fired)) {
            sources.push(fired);
        }
    }

    fn wait_for_scheduler(&self, deadline: u64, waker: &Waker) -> Place {
        if is_own_waker(waker) {
            return self.0.add(deadline, waker);
        }
        if self.0.unanswered.load(Relaxed) {
            waker.wake_by_ref();
            let mut place = self.0.place();
            place.timeouts = place.timeouts.wrapping_sub(1);
            return place;
        }
        let place = self.0.add(deadline, waker);
        self.0.limit_wait(SCHEDULER_LIMIT);
        place
    }

    /// For a thread that is in a runtime but is not one of its workers, such as that of `main`.
    fn wait_for_workers(&self, workers: &Handle, deadline: u64, waker: &Waker) -> Place {
        struct OpenOnDrop(Arc<Shared>);

        impl Drop for OpenOnDrop {
            fn drop(&mut self) {
                self.0.open();
            }
        }

        let place = self.0.add(deadline, waker);
        if self.0.limit_wait(WORKERS_LIMIT) {
            let open = OpenOnDrop(self.0.clone());
            workers.spawn(async move {
                let _open = open;
                yield_now().await;
            });
        }
        place
    }

    /// Once the timer may complete, returns a time by which I/O had been polled, or `NEVER` if tokio
    /// turns out to have no say.
    pub(crate) fn poll(&mut self, place: &mut Place, deadline: u64, waker: &Waker) -> Poll<u64> {
        let latest = self.0.place();
        let (opened, timed_out) = (
            latest.openings != place.openings,
            latest.timeouts != place.timeouts,
        );
        if opened && (!timed_out || place.has_rejoined) {
            return Poll::Ready(self.0.opened_at.load(Relaxed));
        }
        if timed_out && !opened {
            place.probes += 1;
            if place.probes >= MOST_PROBES {
                self.0.unanswered.store(true, Relaxed);
                return Poll::Ready(NEVER);
            }
            waker.wake_by_ref();
            return Poll::Pending;
        }
        let has_rejoined = place.has_rejoined || opened;
        let Some(joined) = Self::join(deadline, waker) else {
            return Poll::Ready(NEVER);
        };
        (*self, *place) = joined;
        place.has_rejoined = has_rejoined;
        Poll::Pending
    }
}

impl Shared {
    fn place(&self) -> Place {
        Place {
            openings: self.openings.load(Acquire),
            timeouts: self.timeouts.load(Acquire) as u8,
            probes: 0,
            has_rejoined: false,
        }
    }

    fn add(&self, deadline: u64, waker: &Waker) -> Place {
        let waker = waker.clone();
        let mut waiting = unpoison(self.waiting.lock());
        waiting.wakers.push((deadline, waker));
        self.place()
    }

    /// Returns false if the wait already has a limit.
    fn limit_wait(self: &Arc<Self>, length: u64) -> bool {
        if unpoison(self.waiting.lock()).limit.is_some() {
            return false;
        }
        let deadline = clock::system_now() + length;
        let waker = Arc::new(TimeOut(self.clone())).into();
        match Registration::arm(None, deadline, Tolerance::for_length(NEVER), waker) {
            Some(timer) => unpoison(self.waiting.lock()).limit = Some((timer, deadline)),
            None => self.release(&self.timeouts, None),
        }
        // If this thread was preempted and the timer has fired, it must not pass for a limit.
        if deadline <= clock::system_now() {
            self.release(&self.timeouts, None);
        }
        true
    }

    fn open(&self) {
        let now = clock::system_now();
        self.opened_at.store(now, Relaxed);
        self.unanswered.store(false, Relaxed);
        self.release(&self.openings, Some(now));
    }

    /// Counts an opening or a timeout, and wakes the waiters in order of deadline.
    fn release(&self, count: &AtomicU16, polled_io: Option<u64>) {
        let mut waiting = unpoison(self.waiting.lock());
        count.fetch_add(1, Release);
        let mut taken = mem::take(&mut *waiting);
        drop(waiting);
        if let Some((timer, deadline)) = taken.limit.take() {
            timer.cancel(deadline);
        }
        for (source, now) in taken.sources.drain(..).zip(polled_io.into_iter().cycle()) {
            source.take_handoff(now, |deadline, waker| taken.wakers.push((deadline, waker)));
        }
        taken.wakers.sort_by_key(|&(deadline, _)| deadline);
        for (_, waker) in taken.wakers.drain(..) {
            contain(|| waker.wake());
        }
        // The lists are used again.
        taken.wakers.shrink_to(1024);
        let mut waiting = unpoison(self.waiting.lock());
        if waiting.wakers.is_empty() {
            (waiting.wakers, waiting.sources) = (taken.wakers, taken.sources);
        }
    }
}

struct Open(Arc<Shared>);

impl Wake for Open {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !DEFERRING.replace(false) {
            note_io_poll(clock::system_now());
            self.0.open();
        }
    }
}

struct TimeOut(Arc<Shared>);

impl Wake for TimeOut {
    fn wake(self: Arc<Self>) {
        self.0.release(&self.0.timeouts, None);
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
