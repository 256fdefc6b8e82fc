//! The ways in which a program can run under tokio, and the loads that keep a runtime busy.

use crate::{support::*, under_tokio::run};
use futures_util::{FutureExt, future::BoxFuture};
use std::{
    io::Write,
    net::{Ipv4Addr, TcpListener, TcpStream},
    sync::Mutex,
    task::Context,
    thread,
};
use tickwheel::{Duration, Instant};
use tokio::{
    io::AsyncReadExt,
    runtime::{Builder, Runtime},
    sync::oneshot,
};

/// Where a future runs.
#[derive(Clone, Copy, Debug)]
pub struct Setup {
    /// Zero means the current-thread flavour.
    pub workers: usize,
    pub hosted: bool,
    /// Whether the future is a task, or is given to `block_on`.
    pub spawned: bool,
}

impl Setup {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..12).map(|number| Self {
            workers: number / 4,
            hosted: number & 2 != 0,
            spawned: number & 1 != 0,
        })
    }

    /// Whether one thread runs the future, the other tasks and the poller, so that nothing races.
    pub fn is_sequential(self) -> bool {
        self.workers == 0 || self.workers == 1 && self.spawned
    }

    pub fn runtime(self) -> Runtime {
        let mut builder = match self.workers {
            0 => Builder::new_current_thread(),
            _ => Builder::new_multi_thread(),
        };
        builder.worker_threads(self.workers.max(1));
        let runtime = builder.enable_all().build().unwrap();
        if self.hosted {
            runtime.block_on(async { tickwheel::tokio::host().unwrap() });
        }
        runtime
    }

    /// Runs a future on a new runtime.
    pub fn run<T: Send + 'static>(self, future: impl Future<Output = T> + Send + 'static) -> T {
        let runtime = self.runtime();
        match self.spawned {
            true => run(&runtime, runtime.spawn(future)).unwrap(),
            false => run(&runtime, future),
        }
    }
}

/// Runs `test` for each set-up at once, and names those for which it fails.
#[track_caller]
pub fn in_each(setups: impl Iterator<Item = Setup>, test: impl Fn(Setup) + Sync) {
    let failed: Vec<_> = thread::scope(|scope| {
        let test = &test;
        let threads = setups.map(|setup| (setup, scope.spawn(move || test(setup))));
        let threads = Vec::from_iter(threads).into_iter();
        let failures = threads.filter_map(|(setup, thread)| thread.join().err().map(|_| setup));
        failures.collect()
    });
    assert!(failed.is_empty(), "it failed in {failed:?}");
}

/// A current-thread runtime whose clock is paused.
pub fn paused() -> Runtime {
    let mut builder = Builder::new_current_thread();
    builder.enable_all().start_paused(true).build().unwrap()
}

/// Blocks the thread until well after `deadline`: long enough for a hosted driver's fallback thread
/// to have fired the timer.
pub fn stall_past(deadline: Instant) {
    thread::sleep(deadline + ms(30) - Instant::now());
}

/// Queues short tasks that together keep one thread busy until well after `deadline`. There are
/// more of them than tokio runs between two looks at its poller.
pub fn burst_past(deadline: Instant) {
    const TASKS: u32 = 80;
    let start = Instant::now();
    let each: Duration = (deadline + ms(30) - start) / TASKS;
    for number in 1..=TASKS {
        tokio::spawn(async move { thread::sleep(start + number * each - Instant::now()) });
    }
}

/// How a reply travels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    Channel,
    Socket,
    /// Through channels and this many other tasks.
    Relays(usize),
    /// Through a socket that another task reads, and then a channel.
    RelayedSocket,
}

/// Sends a reply, and returns once it has reached the first channel or socket on its route.
pub type Sender = Box<dyn FnOnce() + Send>;

impl Route {
    pub fn open(self) -> (Sender, BoxFuture<'static, ()>) {
        match self {
            Self::Channel | Self::Relays(0) => {
                let (sender, receiver) = oneshot::channel();
                let send = Box::new(move || _ = sender.send(()));
                (send, receiver.map(Result::unwrap).boxed())
            }
            Self::Socket => socket(),
            Self::Relays(count) => Self::Relays(count - 1).relayed(),
            Self::RelayedSocket => Self::Socket.relayed(),
        }
    }

    fn relayed(self) -> (Sender, BoxFuture<'static, ()>) {
        let (send, reply) = self.open();
        (send, tokio::spawn(reply).map(Result::unwrap).boxed())
    }
}

/// Has the runtime call `action` while it delivers I/O, once the sender has been called. The future
/// only has to be kept.
pub fn in_poller(action: impl FnOnce() + Send + 'static) -> (Sender, BoxFuture<'static, ()>) {
    let (action, (send, mut reply)) = (Mutex::new(Some(action)), socket());
    let waker = waker_fn(move || {
        action
            .lock()
            .unwrap()
            .take()
            .into_iter()
            .for_each(|it| it())
    });
    assert!(
        reply
            .poll_unpin(&mut Context::from_waker(&waker))
            .is_pending()
    );
    (send, reply)
}

fn socket() -> (Sender, BoxFuture<'static, ()>) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let mut writer = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let (reader, _) = listener.accept().unwrap();
    reader.set_nonblocking(true).unwrap();
    let witness = reader.try_clone().unwrap();
    let mut reader = tokio::net::TcpStream::from_std(reader).unwrap();
    // The reader takes one of the two bytes. The other shows that they have arrived.
    let send = move || {
        writer.write_all(&[1, 2]).unwrap();
        eventually(|| witness.peek(&mut [0]).is_ok());
    };
    let reply = async move { assert_eq!(reader.read_u8().await.unwrap(), 1) };
    (Box::new(send), reply.boxed())
}
