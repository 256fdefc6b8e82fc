//! The timers that wait at one thread's gate, and how they learn that tokio has polled I/O.
//!
//! A scheduler's thread defers a waker of the gate's, as `yield_now` defers one, and the scheduler
//! wakes that just after its turn to poll I/O. Any other thread of a runtime, such as that of `main`,
//! spawns a task that yields. Among several workers that turn may have been skipped, so the worker
//! goes on to use the runtime's `SelfPipe`.

use super::{
    coop::{defer, is_own_waker, is_polling_task, runtime_of_several_workers},
    polled::note_io_poll,
    self_pipe::SelfPipe,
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
    /// These two are written under the lock of `waiting`.
    answers: AtomicU16,
    timeouts: AtomicU16,
    /// The deadlines up to this one had passed when I/O was last polled.
    polled_at: AtomicU64,
    /// Whether the wait has timed out since the scheduler last answered. Later timers then probe at
    /// once, so that they do not complete ahead of the earlier ones.
    unanswered: AtomicBool,
    waiting: Mutex<Waiting>,
}

/// How often the waiters have been woken, for either reason. The counts wrap.
#[derive(Clone, Copy)]
pub(super) struct Counts {
    /// The scheduler was heard from, whether or not it had polled I/O.
    pub(super) answers: u16,
    pub(super) timeouts: u8,
}

#[derive(Default)]
struct Waiting {
    wakers: Vec<(u64, Waker)>,
    /// The timer that limits the wait, and its deadline.
    limit: Option<(Registration, u64)>,
    /// A timer from each shard that waiters have come from, where the driver may have left more.
    sources: Vec<Registration>,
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
    ) -> Option<(Arc<Self>, Counts)> {
        let join = |(waiters, deferred): &(Arc<Self>, Waker)| {
            let counts = if try_defer(deferred) {
                waiters.wait_for_scheduler(deadline, waker, is_repeat)
            } else {
                let has_workers = |it: &Handle| it.runtime_flavor() != RuntimeFlavor::CurrentThread;
                let runtime = Handle::try_current().ok().filter(has_workers)?;
                waiters.wait_for_workers(&runtime, deadline, waker)
            };
            Some((waiters.clone(), counts))
        };
        WAITERS.try_with(join).ok()?
    }

    fn wait_for_scheduler(
        self: &Arc<Self>,
        deadline: u64,
        waker: &Waker,
        is_repeat: bool,
    ) -> Counts {
        if self.unanswered.load(Relaxed) {
            return self.join_timed_out(waker);
        }
        let counts = self.add(deadline, waker);
        if !is_own_waker(waker) {
            self.limit_wait(SHORT_LIMIT);
        } else if task::try_id().is_some() && (!is_repeat || runtime_of_several_workers().is_some())
        {
            // tokio's own waker is inside another executor only in a `LocalSet`. A limit can cost a
            // system call and a wake-up, so a task that sleeps in a loop has none, unless another
            // worker could run it while this one is blocked.
            self.limit_wait(USUAL_LIMIT);
        }
        counts
    }

    /// For a thread that is in a runtime but is not one of its workers.
    fn wait_for_workers(
        self: &Arc<Self>,
        runtime: &Handle,
        deadline: u64,
        waker: &Waker,
    ) -> Counts {
        if self.unanswered.load(Relaxed) && has_yet_to_answer(runtime) {
            return self.join_timed_out(waker);
        }
        let (counts, is_busy) = (self.add(deadline, waker), has_busy_workers(runtime));
        // While every worker is parked, one of them waits for I/O, and no other need be woken.
        if let Some(pipe) = SelfPipe::if_open(runtime.id()).filter(|_| !is_busy) {
            self.wait_for_pipe(&pipe);
        } else if self.limit_wait(if is_busy { BUSY_LIMIT } else { PARKED_LIMIT }) {
            let task = Asking(Some(self.clone()), Arc::new(()));
            _ = ASKED.try_with(|it| it.replace(Some((runtime.id(), Arc::downgrade(&task.1)))));
            runtime.spawn(task.run());
        }
        counts
    }

    /// For a runtime whose workers are known to be running.
    fn wait_for_pipe(self: &Arc<Self>, pipe: &Arc<SelfPipe>) {
        if self.unanswered.swap(false, Relaxed) {
            return self.have_all_rejoin();
        }
        let mut waiting = self.lock();
        if waiting.wakers.is_empty() || mem::replace(&mut waiting.is_for_pipe, true) {
            return;
        }
        drop(waiting);
        self.limit_wait(USUAL_LIMIT);
        let waiters = self.clone();
        pipe.after_delivery(move |time| waiters.open(time));
    }

    fn join_timed_out(&self, waker: &Waker) -> Counts {
        waker.wake_by_ref();
        let mut counts = self.counts();
        counts.timeouts = counts.timeouts.wrapping_sub(1);
        counts
    }

    fn add(&self, deadline: u64, waker: &Waker) -> Counts {
        let waker = waker.clone();
        let mut waiting = self.lock();
        // A loop may poll the same few timers over and over.
        let mut recent = waiting.wakers.iter().rev().take(4);
        if !recent.any(|(at, known)| *at == deadline && known.will_wake(&waker)) {
            waiting.wakers.push((deadline, waker));
        }
        self.counts()
    }

    pub(super) fn add_source(&self, fired: Registration) {
        let sources = &mut self.lock().sources;
        if !sources.iter().any(|known| known.shares_shard(fired)) {
            sources.push(fired);
        }
    }

    /// Ends the wait within `length`. Returns whether it had no limit before.
    fn limit_wait(self: &Arc<Self>, length: u64) -> bool {
        let (old, deadline) = (self.lock().limit, clock::system_now() + length);
        if old.is_some_and(|(_, sooner)| sooner <= deadline) {
            return false;
        }
        let waker = Arc::new(Limit(self.clone())).into();
        let new = Registration::arm(None, deadline, Tolerance::for_length(NEVER), waker);
        let replaced = mem::replace(&mut self.lock().limit, new.map(|timer| (timer, deadline)));
        if let Some((timer, deadline)) = replaced {
            timer.withdraw(deadline);
        }
        // If this thread was preempted, the timer may have fired before it was stored. It would then
        // limit nothing, and keep later waiters from arming another.
        if deadline <= clock::system_now() {
            self.time_out();
        }
        old.is_none()
    }

    fn time_out(&self) {
        if self.lock().is_for_pipe {
            // No worker may be polling I/O, if the last that did is blocked. Waking a task finds one.
            return self.have_all_rejoin();
        }
        self.unanswered.store(true, Relaxed);
        self.release(&self.timeouts, None);
    }

    fn have_all_rejoin(&self) {
        self.release(&self.answers, None);
    }

    /// The runtime has polled I/O at `polled_at`, or since.
    fn open(&self, polled_at: u64) {
        self.polled_at.fetch_max(polled_at, Relaxed);
        self.unanswered.store(false, Relaxed);
        self.release(&self.answers, Some(polled_at));
    }

    /// Counts an answer or a timeout, and wakes the waiters in order of deadline. If I/O has been
    /// polled, it also wakes the timers that the driver has left for the runtime.
    fn release(&self, count: &AtomicU16, polled_at: Option<u64>) {
        let mut waiting = self.lock();
        count.fetch_add(1, Release);
        let mut taken = mem::take(&mut *waiting);
        drop(waiting);
        if let Some((timer, deadline)) = taken.limit.take() {
            timer.withdraw(deadline);
        }
        for source in taken.sources.drain(..) {
            if let Some(through) = polled_at {
                source.take_handoff(through, |at, waker| taken.wakers.push((at, waker)));
            }
        }
        taken.wakers.sort_by_key(|&(deadline, _)| deadline);
        for (_, waker) in taken.wakers.drain(..) {
            contain(|| waker.wake());
        }
        // The empty lists go back, so that the next waiters allocate nothing.
        taken.wakers.shrink_to(1024);
        let mut waiting = self.lock();
        if waiting.wakers.is_empty() {
            (waiting.wakers, waiting.sources) = (taken.wakers, taken.sources);
        }
    }

    pub(super) fn counts(&self) -> Counts {
        Counts {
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
}

/// The task through which another thread asks a runtime's workers. The token is for `ASKED`.
struct Asking(Option<Arc<Waiters>>, Arc<()>);

impl Asking {
    async fn run(mut self) {
        // The task may be queued for long after the poll of I/O, so the time is read first.
        let (pipe, now) = (SelfPipe::of_this_worker(), clock::system_now());
        if pipe.is_none() {
            yield_now().await;
        }
        match (self.0.take(), pipe) {
            (Some(waiters), Some(pipe)) => waiters.wait_for_pipe(&pipe),
            (waiters, _) => waiters.iter().for_each(|it| it.open(now)),
        }
    }
}

/// A runtime that shuts down drops the task, and has no more I/O to wait for.
impl Drop for Asking {
    fn drop(&mut self) {
        self.0.iter().for_each(|it| it.open(clock::system_now()));
    }
}

/// The waker that the scheduler is given.
struct Deferred(Arc<Waiters>);

impl Wake for Deferred {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if DEFERRING.replace(false) {
            return;
        }
        if is_polling_task() {
            // `block_in_place` wakes what was deferred without polling I/O.
            return self.0.have_all_rejoin();
        }
        if let Some(pipe) = SelfPipe::of_this_worker() {
            return self.0.wait_for_pipe(&pipe);
        }
        let now = clock::system_now();
        note_io_poll(now);
        self.0.open(now);
    }
}

/// The waker of the timer that limits the wait.
struct Limit(Arc<Waiters>);

impl Wake for Limit {
    fn wake(self: Arc<Self>) {
        self.0.time_out();
    }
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
