//! The timers that wait at one thread's gate, and how they learn that tokio has polled I/O.
//!
//! A scheduler's thread defers a waker of the gate's, as `yield_now` defers one, and the scheduler
//! wakes that just after its turn to poll I/O. Any other thread of a runtime, such as that of `main`,
//! spawns a task that yields. Among several workers that turn may have been skipped, so the worker
//! goes on to use the runtime's `SelfPipe`. While all are parked, the other thread uses it directly.

use super::{
    coop::{defer, is_own_waker, is_polling_task, runtime_of_several_workers},
    polled::note_io_poll,
    self_pipe::{Listener, SelfPipe},
};
use crate::{
    clock::{self, MILLISECOND, NEVER},
    driver::{Tolerance, prefetching, registration::Registration},
    util::{
        contain,
        sync::{unmodelled::AtomicU64, unpoison},
    },
};
use std::{
    cell::{Cell, RefCell},
    mem,
    sync::{
        Arc, Mutex, MutexGuard, Weak,
        atomic::{
            AtomicBool, AtomicU16,
            Ordering::{Acquire, Relaxed, Release},
        },
    },
    task::{Wake, Waker},
};
use tokio::{
    runtime::{Handle, Id, RuntimeFlavor},
    task::{self, yield_now},
};

/// How long to wait for this thread's scheduler before probing.
const SHORT_LIMIT: u64 = 2 * MILLISECOND;
/// The limit where an answer is all but certain. Usually some other timer is due sooner, and this one
/// then costs no wake-up.
const USUAL_LIMIT: u64 = 20 * MILLISECOND;
/// How long another thread waits for parked workers. They answer as soon as the system runs them,
/// but a child of `fork` has none.
const PARKED_LIMIT: u64 = 100 * MILLISECOND;
/// The same for busy workers, which may all be blocked for good.
const BUSY_LIMIT: u64 = 1000 * MILLISECOND;

thread_local! {
    static WAITERS: (Arc<Waiters>, Waker) = {
        let waiters = Arc::<Waiters>::default();
        (waiters.clone(), Arc::new(Deferred(waiters)).into())
    };
    /// Set while the gate's waker is being deferred. With no scheduler it is woken at once.
    static DEFERRING: Cell<bool> = const { Cell::new(false) };
    /// The runtime that this thread last spawned a task in, and whether that task is still there.
    static ASKED: RefCell<Option<(Id, Weak<()>)>> = const { RefCell::new(None) };
}

#[derive(Default)]
pub(super) struct Waiters {
    /// The parts of the current `Round`, which are written under the lock of `waiting`.
    answers: AtomicU16,
    timeouts: AtomicU16,
    /// The deadlines up to this one had passed when I/O was last polled.
    polled_at: AtomicU64,
    /// Whether the wait has timed out since the scheduler last answered. Later timers then probe at
    /// once, so that they do not complete ahead of the earlier ones.
    unanswered: AtomicBool,
    waiting: Mutex<Waiting>,
}

/// How many rounds of waiting have ended in each way. All waiters are woken when one ends.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Round {
    /// The scheduler had been heard from, whether or not it had polled I/O.
    pub(super) answers: u16,
    pub(super) timeouts: u8,
}

/// The state of one round.
#[derive(Default)]
struct Waiting {
    wakers: Vec<(u64, Waker)>,
    /// The timer that ends the round, and its deadline.
    limit: Option<(Registration, u64)>,
    /// A timer from each shard that waiters have come from, where the driver may have left more.
    handoffs: Vec<Registration>,
    /// Whether an `Asking` task has been spawned.
    has_asked: bool,
    /// Whether the scheduler has answered, and the wait is now for the `SelfPipe`.
    is_for_pipe: bool,
}

impl Waiters {
    /// Adds a timer to this thread's waiters, unless there is no runtime to wait for. `is_repeat`
    /// says that the last to join was of the same task.
    pub(super) fn join(
        deadline: u64,
        waker: &Waker,
        is_repeat: bool,
    ) -> Option<(Arc<Self>, Round)> {
        let join = |(waiters, deferred): &(Arc<Self>, Waker)| {
            let round = if try_defer(deferred) {
                waiters.wait_for_scheduler(deadline, waker, is_repeat)
            } else {
                let has_workers = |it: &Handle| it.runtime_flavor() != RuntimeFlavor::CurrentThread;
                let runtime = Handle::try_current().ok().filter(has_workers)?;
                waiters.wait_for_workers(&runtime, deadline, waker)
            };
            Some((waiters.clone(), round))
        };
        WAITERS.try_with(join).ok()?
    }

    fn wait_for_scheduler(
        self: &Arc<Self>,
        deadline: u64,
        waker: &Waker,
        is_repeat: bool,
    ) -> Round {
        if self.unanswered.load(Relaxed) {
            return self.join_timed_out(waker);
        }
        let round = self.add(deadline, waker);
        if let Some(length) = scheduler_limit(waker, is_repeat) {
            self.limit(round, length);
        }
        round
    }

    /// For a thread that is in a runtime but is not one of its workers.
    fn wait_for_workers(self: &Arc<Self>, runtime: &Handle, deadline: u64, waker: &Waker) -> Round {
        if self.unanswered.load(Relaxed) && has_yet_to_answer(runtime) {
            return self.join_timed_out(waker);
        }
        let (round, is_busy) = (self.add(deadline, waker), has_busy_workers(runtime));
        // While every worker is parked, one of them waits for I/O, and no other need be woken.
        if let Some(pipe) = (!is_busy)
            .then(|| SelfPipe::if_open(runtime.id()))
            .flatten()
        {
            self.wait_for_pipe(&pipe);
        } else if (self.lock_in(round)).is_some_and(|mut it| !mem::replace(&mut it.has_asked, true))
        {
            self.limit(round, if is_busy { BUSY_LIMIT } else { PARKED_LIMIT });
            Asking::spawn(self.clone(), runtime);
        }
        round
    }

    /// For a runtime whose workers are known to be running.
    fn wait_for_pipe(self: &Arc<Self>, pipe: &Arc<SelfPipe>) {
        let mut waiting = self.lock();
        if self.unanswered.swap(false, Relaxed) {
            return self.wake_to_rejoin(waiting);
        }
        if waiting.wakers.is_empty() || mem::replace(&mut waiting.is_for_pipe, true) {
            return;
        }
        let round = self.round();
        drop(waiting);
        self.limit(round, USUAL_LIMIT);
        pipe.after_delivery(self.clone());
    }

    /// Returns a round that has timed out, so that the timer probes at its next poll.
    fn join_timed_out(&self, waker: &Waker) -> Round {
        waker.wake_by_ref();
        let mut round = self.round();
        round.timeouts = round.timeouts.wrapping_sub(1);
        round
    }

    fn add(&self, deadline: u64, waker: &Waker) -> Round {
        let waker = waker.clone();
        let mut waiting = self.lock();
        // A loop may poll the same few timers over and over.
        let mut recent = waiting.wakers.iter().rev().take(4);
        if !recent.any(|(at, known)| *at == deadline && known.will_wake(&waker)) {
            waiting.wakers.push((deadline, waker));
        }
        self.round()
    }

    pub(super) fn ask_for_handoff(&self, fired: Registration) {
        let handoffs = &mut self.lock().handoffs;
        if !handoffs.iter().any(|known| known.shares_shard(fired)) {
            handoffs.push(fired);
        }
    }

    /// Makes sure that a round ends within `length`.
    fn limit(self: &Arc<Self>, round: Round, length: u64) {
        let deadline = clock::system_now() + length;
        let is_needed = |it: &MutexGuard<'_, Waiting>| it.limit.is_none_or(|(_, at)| deadline < at);
        if self.lock_in(round).filter(is_needed).is_none() {
            return;
        }
        let waker = Arc::new(Limit(self.clone(), round)).into();
        let Some(timer) = Registration::arm(None, deadline, Tolerance::for_length(NEVER), waker)
        else {
            return self.time_out(round);
        };
        let mut limit = Some((timer, deadline));
        if let Some(mut waiting) = self.lock_in(round).filter(is_needed) {
            mem::swap(&mut waiting.limit, &mut limit);
        }
        if let Some((unneeded, deadline)) = limit {
            unneeded.withdraw(deadline);
        }
    }

    fn time_out(&self, round: Round) {
        let Some(waiting) = self.lock_in(round) else {
            return;
        };
        if waiting.is_for_pipe {
            // It may be that no worker polls I/O, because the last that did is blocked. The waiters
            // join again, and waking them wakes another worker.
            return self.wake_to_rejoin(waiting);
        }
        self.unanswered.store(true, Relaxed);
        self.end_round(waiting, &self.timeouts, None);
    }

    /// Ends the round without a poll of I/O, so that the waiters join the next.
    fn wake_to_rejoin(&self, waiting: MutexGuard<'_, Waiting>) {
        self.end_round(waiting, &self.answers, None);
    }

    /// Counts an answer or a timeout, and wakes the waiters in order of deadline. If I/O has been
    /// polled, it also wakes the timers that the driver has left for the runtime.
    fn end_round(
        &self,
        mut waiting: MutexGuard<'_, Waiting>,
        count: &AtomicU16,
        polled_at: Option<u64>,
    ) {
        count.fetch_add(1, Release);
        let mut ended = mem::take(&mut *waiting);
        drop(waiting);
        if let Some((timer, deadline)) = ended.limit {
            timer.withdraw(deadline);
        }
        for fired in ended.handoffs.drain(..) {
            if let Some(through) = polled_at {
                fired.take_handoff(through, |at, waker| ended.wakers.push((at, waker)));
            }
        }
        ended.wakers.sort_by_key(|&(deadline, _)| deadline);
        for (_, waker) in prefetching(&mut ended.wakers, |(_, waker)| waker) {
            contain(|| waker.wake());
        }
        // The empty lists go back, so that the next waiters allocate nothing.
        ended.wakers.shrink_to(1024);
        let mut waiting = self.lock();
        if waiting.wakers.is_empty() {
            (waiting.wakers, waiting.handoffs) = (ended.wakers, ended.handoffs);
        }
    }

    pub(super) fn round(&self) -> Round {
        Round {
            answers: self.answers.load(Acquire),
            timeouts: self.timeouts.load(Acquire) as u8,
        }
    }

    pub(super) fn polled_at(&self) -> u64 {
        self.polled_at.load(Relaxed)
    }

    pub(super) fn is_of_this_thread(self: &Arc<Self>) -> bool {
        WAITERS.try_with(|(own, _)| Arc::ptr_eq(own, self)) != Ok(false)
    }

    fn lock(&self) -> MutexGuard<'_, Waiting> {
        unpoison(self.waiting.lock())
    }

    /// `None` if that round has ended.
    fn lock_in(&self, round: Round) -> Option<MutexGuard<'_, Waiting>> {
        Some(self.lock()).filter(|_| self.round() == round)
    }
}

impl Listener for Waiters {
    /// Opens the gate.
    fn io_delivered(&self, time: u64) {
        let waiting = self.lock();
        self.polled_at.fetch_max(time, Relaxed);
        self.unanswered.store(false, Relaxed);
        self.end_round(waiting, &self.answers, Some(time));
    }
}

/// The task through which another thread asks a runtime's workers.
struct Asking {
    /// This is `None` once the task has answered.
    waiters: Option<Arc<Waiters>>,
    /// `ASKED` watches this.
    _alive: Arc<()>,
}

impl Asking {
    fn spawn(waiters: Arc<Waiters>, runtime: &Handle) {
        let (waiters, _alive) = (Some(waiters), Arc::new(()));
        _ = ASKED.try_with(|asked| asked.replace(Some((runtime.id(), Arc::downgrade(&_alive)))));
        runtime.spawn(Self { waiters, _alive }.run());
    }

    async fn run(mut self) {
        if let Some(pipe) = SelfPipe::of_this_worker() {
            return (self.waiters.take().iter()).for_each(|it| it.wait_for_pipe(&pipe));
        }
        // The task may be queued for long after the poll of I/O, so the time is read first.
        let now = clock::system_now();
        yield_now().await;
        self.answer(now);
    }

    fn answer(&mut self, time: u64) {
        self.waiters
            .take()
            .iter()
            .for_each(|it| it.io_delivered(time));
    }
}

/// A runtime that shuts down drops the task, and has no more I/O to wait for.
impl Drop for Asking {
    fn drop(&mut self) {
        self.answer(clock::system_now());
    }
}

/// The waker that the scheduler is given.
struct Deferred(Arc<Waiters>);

impl Wake for Deferred {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let waiters = &self.0;
        if DEFERRING.replace(false) {
            return;
        }
        if is_polling_task() {
            // `block_in_place` wakes what was deferred without polling I/O.
            return waiters.wake_to_rejoin(waiters.lock());
        }
        if let Some(pipe) = SelfPipe::of_this_worker() {
            return waiters.wait_for_pipe(&pipe);
        }
        let now = clock::system_now();
        note_io_poll(now);
        waiters.io_delivered(now);
    }
}

/// The waker of the timer that limits a round.
struct Limit(Arc<Waiters>, Round);

impl Wake for Limit {
    fn wake(self: Arc<Self>) {
        self.0.time_out(self.1);
    }
}

/// How long to wait for this thread's scheduler, which another executor may be holding up.
fn scheduler_limit(waker: &Waker, is_repeat: bool) -> Option<u64> {
    if !is_own_waker(waker) {
        return Some(SHORT_LIMIT);
    }
    // tokio's own waker is inside another executor only in a task of a `LocalSet`.
    task::try_id()?;
    // A limit can cost a system call and a wake-up, so a task that sleeps in a loop has none, unless
    // another worker could run it while this one is blocked.
    (!is_repeat || runtime_of_several_workers().is_some()).then_some(USUAL_LIMIT)
}

/// Hands the gate's waker to this thread's scheduler. Returns false if it has none.
fn try_defer(waker: &Waker) -> bool {
    DEFERRING.set(true);
    defer(waker);
    DEFERRING.replace(false)
}

fn has_yet_to_answer(runtime: &Handle) -> bool {
    let is_waiting = |(id, task): &(Id, Weak<()>)| *id == runtime.id() && task.strong_count() > 0;
    ASKED.try_with(|asked| asked.borrow().as_ref().is_some_and(is_waiting)) == Ok(true)
}

fn has_busy_workers(runtime: &Handle) -> bool {
    let metrics = runtime.metrics();
    #[cfg(target_has_atomic = "64")]
    let is_busy = |worker| metrics.worker_park_unpark_count(worker) % 2 == 0;
    #[cfg(not(target_has_atomic = "64"))]
    let is_busy = |_| true;
    (0..metrics.num_workers()).any(is_busy)
}
