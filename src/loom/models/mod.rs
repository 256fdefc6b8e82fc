//! loom models of the protocols between threads, which `.ci/loom` runs.
//!
//! Each drives the shipped code through every order of its threads up to a number of preemptions,
//! and every value that a load may see. Besides what a model asserts, every run fails on a hang, a
//! data race, a thread that does not end or a descriptor that is not closed.
//!
//! Time is [`world`]'s, so the models use [`Wait::Sleep`](crate::Wait::Sleep): a spin would not end.
//! The system's alarm and crossbeam's queue are replaced by models of their contracts. Forking and
//! the test clocks are not modelled.

mod callbacks;
mod handoff;
mod hosted_callbacks;
mod hosts;
mod lifetimes;
mod remotes;
mod shutdown;
mod sleeps;
mod tools;
mod wakeup;
mod watchdog;

use super::{sync::thread, world};
use crate::{
    Driver, DriverBuilder, DriverGuard, Duration, Host, Instant, Sleep,
    clock::{MILLISECOND, NEVER},
    sleep_until,
    sys::Timer,
};
use std::{
    pin::Pin,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    task::{Context, Wake, Waker},
};
use world::unexplored;

/// Covers batching and retries of a stalled lock. A model's deadlines are much further apart.
const TOLERANCE: Duration = Duration::from_millis(3);

/// Runs `model` in every way that has at most this many preemptions.
fn check(preemptions: usize, model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.max_branches = 5_000;
    let runs = Arc::new(AtomicUsize::new(0));
    let counter = runs.clone();
    let began = std::time::Instant::now();
    builder.check(move || {
        counter.fetch_add(1, Relaxed);
        world::run(&model);
    });
    let runs = runs.load(Relaxed);
    assert!(runs > 1, "nothing in the model races");
    print!("{runs} runs in {:.1?}, ", began.elapsed());
}

/// This many milliseconds into the run.
fn at(millis: u64) -> Instant {
    Instant(world::START + millis * MILLISECOND)
}

/// Moves time on while this thread keeps running, so that it races whatever falls due.
fn advance_to(time: Instant) {
    world::advance(time.0);
}

/// Sleeps until `time`. By then the other threads have done all that fell due before it.
fn rest_until(time: Instant) {
    thread::sleep(time - Instant::now());
}

/// Lets the other threads run until they all wait.
fn settle() {
    thread::sleep(TOLERANCE);
}

/// Settles, and searches no further: the rest of the run only shows what the race left behind.
fn end_race() {
    settle();
    loom::skip_branch();
}

#[track_caller]
fn assert_on_time(time: Instant, deadline: Instant) {
    assert!(time >= deadline, "{:?} early", deadline - time);
    assert!(time <= deadline + TOLERANCE, "{:?} late", time - deadline);
}

fn new_driver() -> Driver {
    Driver::builder().build().unwrap()
}

/// Like `check`, for a race in a driver that is entered and has gone to sleep after `prepare`.
/// Neither that nor the driver's closing is searched.
fn check_driver<T>(
    preemptions: usize,
    prepare: impl Fn() -> T + Send + Sync + 'static,
    race: impl Fn(&Driver, T) + Send + Sync + 'static,
) {
    check(preemptions, move || {
        let (driver, _guard, prepared) = entered_driver(&prepare);
        race(&driver, prepared);
        loom::skip_branch();
    });
}

fn entered_driver<T>(prepare: impl FnOnce() -> T) -> (Driver, DriverGuard, T) {
    unexplored(|| {
        let driver = new_driver();
        let guard = driver.enter();
        let prepared = prepare();
        settle();
        (driver, guard, prepared)
    })
}

/// A waker that unparks the thread that made it.
struct Signal {
    thread: thread::Thread,
    wakes: AtomicUsize,
}

impl Signal {
    fn new() -> Arc<Self> {
        Arc::new(Self {
            thread: thread::current(),
            wakes: AtomicUsize::new(0),
        })
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wakes.fetch_add(1, Relaxed);
        self.thread.unpark();
    }
}

/// A sleep on the smallest executor, which polls only when it has been woken.
struct Task {
    sleep: Sleep,
    signal: Arc<Signal>,
    /// The count of wakes when a poll that left it waiting began.
    waiting_since: Option<usize>,
}

impl Task {
    /// Makes a sleep and polls it once.
    fn start(deadline: Instant) -> Self {
        Self::take_up(sleep_until(deadline))
    }

    /// Polls a sleep once, with a new waker.
    fn take_up(sleep: Sleep) -> Self {
        let mut task = Self {
            sleep,
            signal: Signal::new(),
            waiting_since: None,
        };
        task.poll();
        task
    }

    fn poll(&mut self) {
        let (waker, wakes) = (Waker::from(self.signal.clone()), self.wakes());
        let poll = Pin::new(&mut self.sleep).poll(&mut Context::from_waker(&waker));
        assert!(poll.is_pending() || self.sleep.is_elapsed(), "early");
        self.waiting_since = poll.is_pending().then_some(wakes);
    }

    fn wakes(&self) -> usize {
        self.signal.wakes.load(Relaxed)
    }

    /// Polls if it has been woken, and returns whether the sleep has completed.
    fn is_done(&mut self) -> bool {
        if self.waiting_since.is_some_and(|wakes| wakes < self.wakes()) {
            self.poll();
        }
        self.waiting_since.is_none()
    }

    fn reset(&mut self, deadline: Instant) {
        Pin::new(&mut self.sleep).reset(deadline);
    }

    /// Waits for the sleep, and returns the time.
    fn wait(&mut self) -> Instant {
        while !self.is_done() {
            thread::park_timeout(Duration::MAX);
        }
        Instant::now()
    }

    /// Waits for the sleep, which must be on time.
    #[track_caller]
    fn finish(mut self) {
        assert_on_time(self.wait(), self.sleep.deadline());
    }
}

/// An armed sleep that wakes no thread.
fn unawaited(deadline: Instant) -> Sleep {
    let mut sleep = sleep_until(deadline);
    let poll = Pin::new(&mut sleep).poll(&mut Context::from_waker(Waker::noop()));
    assert!(poll.is_pending());
    sleep
}

/// Starts a thread that has entered `driver`.
fn spawn_in<T: 'static>(
    driver: &Driver,
    body: impl FnOnce() -> T + 'static,
) -> thread::JoinHandle<T> {
    let driver = driver.clone();
    thread::spawn(move || {
        let _guard = driver.enter();
        drop(driver);
        body()
    })
}

/// The times at which callbacks ran.
#[derive(Clone, Default)]
struct Runs(Arc<Mutex<Vec<Instant>>>);

impl Runs {
    fn recorder(&self) -> impl Fn() + Send + use<> {
        let runs = self.clone();
        move || runs.0.lock().unwrap().push(Instant::now())
    }

    fn count(&self) -> usize {
        self.0.lock().unwrap().len()
    }

    #[track_caller]
    fn assert_were(&self, deadlines: &[Instant]) {
        assert_eq!(self.count(), deadlines.len(), "runs");
        for (&time, &deadline) in self.0.lock().unwrap().iter().zip(deadlines) {
            assert_on_time(time, deadline);
        }
    }

    #[track_caller]
    fn assert_released(&self) {
        assert_eq!(Arc::strong_count(&self.0), 1, "a callback is kept");
    }
}

fn start_in(host: &Host, deadline: Instant) -> Task {
    let _guard = host.driver().enter();
    Task::start(deadline)
}

/// One round of an event loop that keeps its own time.
fn wait_for_deadline(host: &Host) {
    let left = host.next_deadline().map(|time| time - Instant::now());
    thread::park_timeout(left.unwrap_or(Duration::MAX));
}

/// One round of an event loop that watches the descriptor.
fn wait_for_descriptor(_: &Host) {
    Timer::first().edge(NEVER);
}

/// A host whose waker unparks this thread.
fn with_waker(builder: DriverBuilder) -> Host {
    builder.build_hosted_with(Signal::new().into())
}

fn with_descriptor(builder: DriverBuilder) -> Host {
    builder.build_hosted().unwrap()
}

/// The host of a runtime such as tokio's.
fn with_watchdog(builder: DriverBuilder) -> Host {
    builder.build_for_runtime(None).unwrap()
}

type NewHost = fn(DriverBuilder) -> Host;
