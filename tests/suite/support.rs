//! Wakers, waits and a small executor, which fail instead of hanging when a wake-up is lost.
#![allow(dead_code, reason = "each test binary uses a part")]

use std::{
    cell::RefCell,
    panic::{AssertUnwindSafe, catch_unwind},
    pin::{Pin, pin},
    sync::{
        Arc, Condvar, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    task::{Context, Poll, Wake, Waker},
    thread,
};
use tickwheel::{
    ClockGuard, Driver, DriverBuilder, DriverGuard, Duration, Instant, ManualClock, Sleep, Wait,
};

/// Whatever has not happened after this long never will.
pub const PATIENCE: Duration = Duration::from_secs(60);
/// A delay that no test on the system clock outlives.
pub const HOUR: Duration = Duration::from_secs(3600);
pub const YEAR: Duration = Duration::from_secs(365 * 86_400);
pub const NANOSECOND: Duration = Duration::from_nanos(1);
pub const WAITS: [Wait; 4] = [Wait::Sleep, Wait::Precise, Wait::Yield, Wait::Spin];

pub const fn us(count: u64) -> Duration {
    Duration::from_micros(count)
}

pub const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub const fn secs(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// A list that any thread can add to or wait on.
pub struct Log<T>(Arc<(Mutex<Vec<T>>, Condvar)>);

impl<T: Send + 'static> Log<T> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    pub fn push(&self, item: T) {
        self.0.0.lock().unwrap().push(item);
        self.0.1.notify_all();
    }

    /// A callback that adds what `item` gives when it is called.
    pub fn writer<F: Fn() -> T + Send>(&self, item: F) -> impl Fn() + Send + use<T, F> {
        let log = self.clone();
        move || log.push(item())
    }

    pub fn len(&self) -> usize {
        self.0.0.lock().unwrap().len()
    }

    pub fn take(&self) -> Vec<T> {
        self.wait(0)
    }

    /// Takes the items once there are at least `count`.
    #[track_caller]
    pub fn wait(&self, count: usize) -> Vec<T> {
        let (items, changed) = &*self.0;
        let short = |items: &mut Vec<T>| items.len() < count;
        let waited = changed.wait_timeout_while(items.lock().unwrap(), PATIENCE, short);
        let items = std::mem::take(&mut *waited.unwrap().0);
        assert!(items.len() >= count, "{} of {count} came", items.len());
        items
    }
}

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

struct OnWake<F>(F);

impl<F: Fn()> Wake for OnWake<F> {
    fn wake(self: Arc<Self>) {
        self.0();
    }
}

pub fn waker_fn(wake: impl Fn() + Send + Sync + 'static) -> Waker {
    Arc::new(OnWake(wake)).into()
}

pub fn poll_with<F: Future + Unpin>(waker: &Waker, future: &mut F) -> Poll<F::Output> {
    Pin::new(future).poll(&mut Context::from_waker(waker))
}

/// Stands in for a task: it polls by hand, and records its wakes.
pub struct Task {
    wakes: Log<()>,
    pub waker: Waker,
}

impl Task {
    pub fn new() -> Self {
        let wakes = Log::new();
        let waker = waker_fn(wakes.writer(|| ()));
        Self { wakes, waker }
    }

    /// Polls, and again if the future only yielded. Earlier wakes are forgotten.
    pub fn poll<F: Future + Unpin>(&self, future: &mut F) -> Poll<F::Output> {
        loop {
            self.wakes.take();
            let poll = poll_with(&self.waker, future);
            if poll.is_ready() || !self.is_woken() {
                return poll;
            }
        }
    }

    /// Polls a future that has to wait, and gives it back.
    #[track_caller]
    pub fn start<F: Future + Unpin>(&self, mut future: F) -> F {
        assert!(self.poll(&mut future).is_pending(), "it did not wait");
        future
    }

    /// A sleep on the system clock that is armed with this task's waker, however slow the machine.
    pub fn arm(&self, delay: Duration) -> Sleep {
        arm(&self.waker, delay)
    }

    pub fn is_woken(&self) -> bool {
        self.wakes.len() > 0
    }

    /// Waits for a wake, and returns how many there have been since the last poll or wait.
    #[track_caller]
    pub fn wait(&self) -> usize {
        self.wakes.wait(1).len()
    }
}

/// A sleep that will wake `waker` exactly once, after `delay`.
pub fn arm(waker: &Waker, delay: Duration) -> Sleep {
    let mut sleep = tickwheel::sleep(HOUR);
    assert!(poll_with(waker, &mut sleep).is_pending());
    Pin::new(&mut sleep).reset(Instant::now() + delay);
    sleep
}

/// Runs a future on this thread, polling it only when it has been woken.
#[track_caller]
pub fn block_on<F: IntoFuture>(future: F) -> F::Output {
    let (task, mut future) = (Task::new(), pin!(future.into_future()));
    loop {
        match poll_with(&task.waker, &mut future) {
            Poll::Ready(output) => return output,
            Poll::Pending => task.wait(),
        };
    }
}

/// Sleeps, checks by std's clock that it was not early, and returns how late it was.
pub async fn checked_sleep(duration: Duration) -> Duration {
    let start = std::time::Instant::now();
    tickwheel::sleep(duration).await;
    let late = start.elapsed().checked_sub(duration);
    late.expect("the sleep ended early")
}

/// Checks that a deadline has passed.
#[track_caller]
pub fn assert_reached(deadline: Instant) {
    let early = deadline - Instant::now();
    assert!(early.is_zero(), "{early:?} early");
}

/// Waits for something that nothing announces. One success is enough, so a trial that uses this must
/// assert its result, and return false only if it knows that it was too slow. See also `usually`.
#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let start = std::time::Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "it never happened");
        thread::sleep(ms(1));
    }
}

/// Fails a loop that was going to take hours.
pub fn patiently<I: Iterator>(rounds: I) -> impl Iterator<Item = I::Item> {
    let start = std::time::Instant::now();
    rounds.inspect(move |_| assert!(start.elapsed() < 2 * PATIENCE, "it would never finish"))
}

/// Runs `work` on several threads at once, giving each its number.
pub fn on_threads(count: usize, work: impl Fn(usize) + Sync) {
    thread::scope(|scope| {
        for number in 0..count {
            let work = &work;
            scope.spawn(move || work(number));
        }
    });
}

/// The message that `code` panics with.
#[track_caller]
pub fn panic_message<R>(code: impl FnOnce() -> R) -> String {
    let outcome = catch_unwind(AssertUnwindSafe(code));
    let payload = outcome.err().expect("it did not panic");
    match payload.downcast::<String>() {
        Ok(message) => *message,
        Err(payload) => payload.downcast_ref::<&str>().unwrap().to_string(),
    }
}

/// A manual clock that this thread has entered, and its first reading.
pub fn manual_clock() -> (ManualClock, Instant, ClockGuard) {
    let clock = ManualClock::new();
    (clock.clone(), clock.now(), clock.enter())
}

/// A driver that no other test shares, which this thread has entered.
pub fn own_driver(settings: DriverBuilder) -> (Driver, DriverGuard) {
    let driver = settings.build().unwrap();
    (driver.clone(), driver.enter())
}

/// Runs a function when it is dropped.
pub struct OnDrop(Option<Box<dyn FnOnce() + Send>>);

impl OnDrop {
    pub fn new(action: impl FnOnce() + Send + 'static) -> Self {
        Self(Some(Box::new(action)))
    }

    /// Keeps it in a thread-local, so that it runs when this thread ends.
    pub fn at_thread_exit(self) {
        thread_local!(static KEPT: RefCell<Vec<OnDrop>> = const { RefCell::new(Vec::new()) });
        KEPT.with_borrow_mut(|kept| kept.push(self));
    }
}

impl Drop for OnDrop {
    fn drop(&mut self) {
        self.0.take().unwrap()();
    }
}

/// Counts the threads that a driver starts, and their ends.
#[derive(Clone, Default)]
pub struct Census(Arc<[AtomicUsize; 2]>);

impl Census {
    pub fn settings(&self) -> DriverBuilder {
        let counts = self.0.clone();
        Driver::builder().on_thread_start(move || {
            let counts = counts.clone();
            counts[0].fetch_add(1, SeqCst);
            OnDrop::new(move || _ = counts[1].fetch_add(1, SeqCst)).at_thread_exit();
        })
    }

    /// How many have started, and how many have ended.
    pub fn counts(&self) -> [usize; 2] {
        self.0.each_ref().map(|count| count.load(SeqCst))
    }

    #[track_caller]
    pub fn wait_until_ended(&self, threads: usize) {
        eventually(|| self.counts() == [threads; 2]);
    }
}

/// Checks that most tries succeed, for what a busy machine can spoil without leaving a sign. A
/// spell of load can spoil a whole round, so several are allowed, but rare successes never add up.
#[track_caller]
pub fn usually(mut succeeds: impl FnMut() -> bool) {
    const ROUNDS: usize = 20;
    const TRIES: usize = 15;
    let mut round = || (0..TRIES).filter(|_| succeeds()).nth(TRIES / 2).is_some();
    assert!((0..ROUNDS).any(|_| round()), "most tries failed");
}

/// Runs a trial whose set-up has to finish within the time that it is given. A trial that was too
/// slow returns `None` and is repeated with twice the time. The first result is final.
#[track_caller]
pub fn with_enough_time<T>(least: Duration, trial: impl FnMut(Duration) -> Option<T>) -> T {
    let times = std::iter::successors(Some(least), |time| Some(*time * 2));
    let mut times = times.take_while(|time| *time < PATIENCE);
    times.find_map(trial).expect("the set-up was always late")
}

/// Runs `work` on another thread, and fails if it blocks for good.
#[track_caller]
pub fn without_hanging<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let outcome = Log::new();
    let report = outcome.clone();
    thread::spawn(move || report.push(catch_unwind(AssertUnwindSafe(work))));
    let outcome = outcome.wait(1).remove(0);
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

pub fn median(samples: impl IntoIterator<Item = Duration>) -> Duration {
    let mut samples = Vec::from_iter(samples);
    samples.sort();
    samples[samples.len() / 2]
}
