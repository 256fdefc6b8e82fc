//! The tokio runtime that timer futures are measured in.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;

use tickwheel::{Driver, Wait};
use tokio::runtime::{Builder, Runtime};

use super::timers::Sleeps;
use crate::measure::{self, Dice, Stopwatch, ms, secs};
use crate::suite::metric::COST;
use crate::suite::{Entrant, Mode, Sample};

/// The length of a timer that is not meant to fire.
pub const LONG: Duration = secs(60);

/// Operations between yields. A task must yield for tokio's alternative timer to free what was
/// dropped, and for aborted tasks to go; at this length the yields cost about 1 ns an operation.
const BATCH: u64 = 512;

pub type Job = Pin<Box<dyn Future<Output = ()> + Send>>;

/// Never torn down: the process ends instead.
pub struct Rig {
    pub runtime: &'static Runtime,
    workers: usize,
    /// Open once the runtime was built, before any timer or host.
    pub bare_descriptors: usize,
}

impl Rig {
    /// One worker means the current-thread runtime, for all but tokio's alternative timer, which
    /// does not exist there.
    pub fn new(mode: Mode, workers: usize) -> Self {
        let mut builder = match (mode, workers) {
            (Mode::AltTimer, _) | (_, 2..) => Builder::new_multi_thread(),
            _ => Builder::new_current_thread(),
        };
        builder.worker_threads(workers).enable_all();
        #[cfg(tokio_unstable)]
        builder.enable_alt_timer();
        let runtime = &*Box::leak(Box::new(builder.build().unwrap()));
        let bare_descriptors = measure::descriptors();
        let driver = runtime.block_on(async {
            match mode {
                Mode::Hosted => Some(tickwheel::tokio::host()),
                Mode::HostedPrecise => Some(tickwheel::tokio::host_with(
                    Driver::builder().wait(Wait::Precise),
                )),
                Mode::Plain | Mode::AltTimer => None,
            }
        });
        std::mem::forget(driver.transpose().unwrap());
        Self {
            runtime,
            workers,
            bare_descriptors,
        }
    }

    pub fn primed<T: Sleeps>(entrant: &Entrant<T>, workers: usize) -> Self {
        let rig = Self::new(entrant.mode, workers);
        rig.prime::<T>();
        rig
    }

    /// Primed, and with `others` sleeps pending.
    pub fn crowded<T: Sleeps>(entrant: &Entrant<T>, workers: usize, others: usize) -> Self {
        let rig = Self::primed(entrant, workers);
        rig.keep_pending::<T>(others);
        rig
    }

    /// Keeps a timer nearer than [`LONG`] pending and lets the runtime park. Without that, every
    /// timer armed would be the earliest, which costs tokio a system call.
    pub fn prime<T: Sleeps>(&self) {
        self.runtime.spawn(async {
            loop {
                T::sleep(LONG / 2).await;
            }
        });
        self.beside(|| std::thread::sleep(ms(3)));
    }

    /// Runs `future` as a task.
    pub fn run<R: Send + 'static>(&self, future: impl Future<Output = R> + Send + 'static) -> R {
        let future: Pin<Box<dyn Future<Output = R> + Send>> = Box::pin(future);
        self.runtime.block_on(self.runtime.spawn(future)).unwrap()
    }

    /// Runs `observer` on a thread of its own while the runtime runs its tasks.
    pub fn beside<R: Send + 'static>(&self, observer: impl FnOnce() -> R + Send + 'static) -> R {
        let observer: Box<dyn FnOnce() -> R + Send> = Box::new(observer);
        self.runtime
            .block_on(self.runtime.spawn_blocking(observer))
            .unwrap()
    }

    /// Leaves `count` sleeps pending, each for one to two times [`LONG`].
    pub fn keep_pending<T: Sleeps>(&self, count: usize) {
        let mut dice = Dice::new(1);
        let arm = Repeat::new(move |cx| {
            let mut sleep = Box::pin(T::sleep(dice.duration(&(LONG..2 * LONG))));
            assert!(sleep.as_mut().poll(cx).is_pending());
            std::mem::forget(sleep);
        });
        self.run(arm.times(count as u64));
    }

    /// Nanoseconds per iteration, with every worker doing `job(worker, iterations)` at once.
    pub fn time(&self, job: &dyn Fn(usize, u64) -> Job) -> f64 {
        let workers = self.workers;
        measure::cost(&mut |iterations| {
            let absent = Arc::new(AtomicUsize::new(workers));
            let start = |worker| {
                let (job, absent) = (job(worker, iterations), Arc::clone(&absent));
                self.runtime.spawn(async move {
                    // Holding this worker until all have started puts each task on its own.
                    absent.fetch_sub(1, SeqCst);
                    while absent.load(SeqCst) > 0 {
                        std::hint::spin_loop();
                    }
                    let stopwatch = Stopwatch::start();
                    job.await;
                    stopwatch.read().per_thread(workers)
                })
            };
            let tasks: Vec<_> = (0..workers).map(start).collect();
            let spent = tasks
                .into_iter()
                .map(|task| self.runtime.block_on(task).unwrap());
            spent.sum::<Duration>() / workers as u32
        })
    }

    /// The cost of an operation that never waits. Each worker gets its own from `build`.
    pub fn cost<F>(&self, build: impl Fn() -> F) -> Sample
    where
        F: FnMut(&mut Context<'_>) + Send + 'static,
    {
        self.cost_of_each(1, build)
    }

    /// As [`Rig::cost`], per timer, for an operation that handles `timers` of them.
    pub fn cost_of_each<F>(&self, timers: u64, build: impl Fn() -> F) -> Sample
    where
        F: FnMut(&mut Context<'_>) + Send + 'static,
    {
        let operations: Vec<_> = {
            let _inside = self.runtime.enter();
            (0..self.workers)
                .map(|_| Repeat::new(build()).handling(timers))
                .collect()
        };
        let nanos = self.time(&|worker, iterations| operations[worker].times(iterations));
        std::mem::forget(operations);
        Sample::of(COST, nanos / timers as f64)
    }
}

type Batch = dyn FnMut(&mut Context<'_>, u64) + Send;

/// An operation to be done over and over inside a task, with that task's waker.
pub struct Repeat {
    batch: Arc<Mutex<Batch>>,
    length: u64,
}

impl Repeat {
    pub fn new(mut operation: impl FnMut(&mut Context<'_>) + Send + 'static) -> Self {
        let batch = move |cx: &mut Context<'_>, count| (0..count).for_each(|_| operation(cx));
        Self {
            batch: Arc::new(Mutex::new(batch)),
            length: BATCH,
        }
    }

    fn handling(self, timers: u64) -> Self {
        Self {
            length: BATCH.div_ceil(timers),
            ..self
        }
    }

    pub fn times(&self, mut left: u64) -> Job {
        let (batch, length) = (Arc::clone(&self.batch), self.length);
        Box::pin(async move {
            while left > 0 {
                let count = left.min(length);
                poll_fn(|cx| {
                    batch.lock().unwrap()(cx, count);
                    Poll::Ready(())
                })
                .await;
                left -= count;
                tokio::task::yield_now().await;
            }
        })
    }
}
