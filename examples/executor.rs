//! A single-threaded executor with I/O, which hosts the timer driver in its own loop. tickwheel
//! starts no thread. On it runs a server that echoes after a delay.
//!
//! ```sh
//! cargo run --example executor -- --delay 500ms
//! ```
//!
//! The loop sleeps with mio's timeout, which works everywhere but may round up to a millisecond.
//! `docs/embedding.md` shows how to watch the driver's descriptor instead.

#[path = "servers/options.rs"]
mod options;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::convert::Infallible;
use std::future::poll_fn;
use std::io::{self, ErrorKind, Read, Write};
use std::pin::Pin;
use std::process::ExitCode;
use std::rc::Rc;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};

use clap::Parser;
use mio::net::{TcpListener, TcpStream};
use mio::{Events, Interest, Token, event::Source};
use tickwheel::{Driver, Duration, Instant, sleep, timeout};

/// Names the poller's waker, and no task.
const WAKE: Token = Token(0);

type Task = Pin<Box<dyn Future<Output = ()>>>;

/// A task's token also names its socket, so an I/O event says which task to poll.
struct Executor {
    poller: RefCell<mio::Poll>,
    tasks: RefCell<HashMap<Token, Task>>,
    last_token: Cell<Token>,
}

impl Executor {
    /// Runs a task that owns one socket. It is first polled when that is ready.
    fn spawn<S: Source, F>(&self, mut socket: S, task: impl FnOnce(S) -> F) -> io::Result<()>
    where
        F: Future<Output = ()> + 'static,
    {
        let token = Token(self.last_token.get().0 + 1);
        self.last_token.set(token);
        let interest = Interest::READABLE | Interest::WRITABLE;
        self.poller
            .borrow()
            .registry()
            .register(&mut socket, token, interest)?;
        self.tasks
            .borrow_mut()
            .insert(token, Box::pin(task(socket)));
        Ok(())
    }

    fn run(&self) -> io::Result<Infallible> {
        let (queue, woken) = mpsc::channel();
        let poller = Arc::new(mio::Waker::new(self.poller.borrow().registry(), WAKE)?);
        let waker = |token| {
            let (queue, poller) = (queue.clone(), poller.clone());
            Waker::from(Arc::new(Wakeup {
                token,
                queue,
                poller,
            }))
        };
        // Hosting the driver takes these two statements, `next_deadline` and `turn_at`.
        let host = Driver::builder()
            .hosted_callbacks(true)
            .build_hosted_with(waker(WAKE));
        let _guard = host.enter();

        let mut events = Events::with_capacity(1024);
        loop {
            let wait = host.next_deadline().map(|at| at - Instant::now());
            match self.poller.borrow_mut().poll(&mut events, wait) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                result => result?,
            }
            host.turn_at(Instant::now());
            // Collected first, so that a task that wakes itself waits for the next round.
            let ready = events.iter().map(|event| event.token());
            for token in ready.chain(woken.try_iter()).collect::<Vec<_>>() {
                let Some(mut task) = self.tasks.borrow_mut().remove(&token) else {
                    continue;
                };
                if task
                    .as_mut()
                    .poll(&mut Context::from_waker(&waker(token)))
                    .is_pending()
                {
                    self.tasks.borrow_mut().insert(token, task);
                }
            }
        }
    }
}

struct Wakeup {
    token: Token,
    queue: mpsc::Sender<Token>,
    poller: Arc<mio::Waker>,
}

impl Wake for Wakeup {
    fn wake(self: Arc<Self>) {
        if self.queue.send(self.token).is_ok() {
            self.poller.wake().expect("the poller can be woken");
        }
    }
}

/// Tries an operation on the task's socket each time the task is polled, until it does not block.
async fn when_ready<T>(mut operation: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    poll_fn(|_| match operation() {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Poll::Pending,
        result => Poll::Ready(result),
    })
    .await
}

/// Sends back what it receives after a delay, and closes idle connections
#[derive(Clone, Copy, Parser)]
#[command(name = "executor")]
struct Options {
    #[command(flatten)]
    server: options::Server,
    /// Wait this long before each reply
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = options::values::duration)]
    delay: Duration,
}

fn main() -> ExitCode {
    let options = Options::parse();
    let Err(error) = start(options);
    options.server.failed(error)
}

fn start(options: Options) -> io::Result<Infallible> {
    let executor = Rc::new(Executor {
        poller: RefCell::new(mio::Poll::new()?),
        tasks: RefCell::default(),
        last_token: Cell::new(WAKE),
    });
    let listener = TcpListener::bind(options.server.listen)?;
    println!("listening on {}", listener.local_addr()?);
    executor.spawn(listener, |listener| {
        accept(executor.clone(), listener, options)
    })?;
    executor.run()
}

async fn accept(executor: Rc<Executor>, listener: TcpListener, options: Options) {
    let task = |stream| async move { _ = echo(stream, options).await };
    loop {
        let accepted = when_ready(|| listener.accept()).await;
        if let Err(error) = accepted.and_then(|(stream, _)| executor.spawn(stream, task)) {
            eprintln!("cannot accept: {error}");
            sleep(options::ACCEPT_PAUSE).await;
        }
    }
}

async fn echo(mut stream: TcpStream, Options { server, delay }: Options) -> io::Result<()> {
    let mut buffer = [0; 4096];
    loop {
        let received = timeout(server.idle, when_ready(|| stream.read(&mut buffer))).await??;
        if received == 0 {
            return Ok(());
        }
        sleep(delay).await;
        let mut unsent = &buffer[..received];
        while !unsent.is_empty() {
            let sent = timeout(server.idle, when_ready(|| stream.write(unsent))).await??;
            unsent = &unsent[sent..];
        }
    }
}
