//! The tokio runtime that timer futures are measured in.

use std::future::{pending, poll_fn};
use std::pin::Pin;
use std::sync::mpsc;
use std::task::{Context, Poll};
use std::thread;

use tickwheel::tokio::{host, host_with};
use tickwheel::{Driver, Wait};
use tokio::runtime::{Builder, Handle, Runtime};

use crate::measure::{Sample, tally};
use crate::suite::Mode;

/// Operations between yields. A task must yield for its runtime to fire timers; at this length the
/// yields cost about 1 ns an operation.
pub const BATCH: u64 = 512;

/// Does [`BATCH`] operations that never wait, with the waker of the task that it runs in.
pub type Batch = Box<dyn FnMut(&mut Context<'_>) + Send>;

/// Boxed, so that tokio's task machinery is compiled once for all.
type Job = Pin<Box<dyn Future<Output = ()> + Send>>;

/// One worker means the current-thread runtime.
pub fn runtime(mode: Mode, workers: usize) -> Runtime {
    let mut builder = match workers {
        1 => Builder::new_current_thread(),
        _ => Builder::new_multi_thread(),
    };
    let runtime = builder
        .worker_threads(workers)
        .enable_all()
        .build()
        .unwrap();
    let _inside = runtime.enter();
    let driver = match mode {
        Mode::Plain => None,
        Mode::Hosted => Some(host()),
        Mode::HostedUnbatched => Some(host_with(Driver::builder().batching(false))),
        Mode::HostedPrecise => Some(host_with(Driver::builder().wait(Wait::Precise))),
    };
    std::mem::forget(driver.transpose().unwrap());
    runtime
}

/// A runtime that runs on other threads until the process ends.
pub struct Rig {
    pub handle: Handle,
}

impl Rig {
    pub fn new(mode: Mode, workers: usize) -> Self {
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || {
            let runtime = runtime(mode, workers);
            sender.send(runtime.handle().clone()).unwrap();
            runtime.block_on(pending::<()>());
        });
        let handle = receiver.recv().unwrap();
        Self { handle }
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.handle.spawn(Box::pin(task) as Job);
    }

    /// Runs `task` to its end.
    pub fn run(&self, task: impl Future<Output = Sample> + Send + 'static) -> Sample {
        let (sender, receiver) = mpsc::channel();
        self.spawn(async move { sender.send(task.await).unwrap() });
        receiver.recv().unwrap()
    }

    /// Starts a task that does the batch from `build` over and over, and counts its operations.
    pub fn repeat(&self, build: impl FnOnce(&mut Context<'_>) -> Batch + Send + 'static) {
        self.spawn(async {
            let mut batch = with_context(build).await;
            loop {
                with_context(&mut batch).await;
                tally::add(BATCH);
                tokio::task::yield_now().await;
            }
        });
    }
}

pub fn with_context<R>(call: impl FnOnce(&mut Context<'_>) -> R) -> impl Future<Output = R> {
    let mut call = Some(call);
    poll_fn(move |cx| Poll::Ready(call.take().unwrap()(cx)))
}

pub fn batch(mut operation: impl FnMut(&mut Context<'_>) + Send + 'static) -> Batch {
    Box::new(move |cx| (0..BATCH).for_each(|_| operation(cx)))
}
