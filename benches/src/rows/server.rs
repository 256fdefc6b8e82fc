//! R2: a hyper server with header, idle and request timeouts, loaded over loopback.
//!
//! Timers are a few percent of a server's CPU, which is less than two runs of one server differ by.
//! So one server holds connections with timeouts and as many without, and a wave of requests goes
//! to each kind in turn. The client takes turns with the server on one thread, so that neither
//! disturbs the other. The contender with no timeouts on either kind shows what noise is left.

use std::convert::Infallible;
use std::future::poll_fn;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::pin::{Pin, pin};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::Poll;
use std::time::{Duration, Instant};

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Response, rt};
use hyper_util::rt::{TokioIo, TokioTimer};
use nix::time::ClockId;
use tokio::runtime::Runtime;
use tokio::sync::Notify;

use crate::measure::{Round, Sample, Series, Stopwatch, ms, nanos, secs};
use crate::peers::rig::runtime;
use crate::peers::timers::*;
use crate::suite::metric::{ADDED, ADDED_HIGH, ADDED_LOW, CPU};
use crate::suite::{Case, Mode, contenders};

/// Connections of each kind, and so the requests in a wave.
const CONNECTIONS: usize = 100;

const HEADER_TIMEOUT: Duration = secs(10);
const IDLE_TIMEOUT: Duration = secs(60);
const REQUEST_TIMEOUT: Duration = secs(5);

const REQUEST: &[u8] = b"GET / HTTP/1.1\r\nhost: localhost\r\n\r\n";
const BODY: &str = "hello";

/// Requests of the current wave that have no response yet.
static UNANSWERED: AtomicUsize = AtomicUsize::new(0);
static ALL_ANSWERED: Notify = Notify::const_new();

type Connection = Pin<Box<dyn Future<Output = ()> + Send>>;
/// Serves a connection, with all three timeouts or with none. Both kinds run the same machine code.
type Serve = fn(tokio::net::TcpStream, bool) -> Connection;

pub fn cases() -> Vec<Case> {
    let ours: Serve =
        |stream, timed| serve::<Tickwheel>(stream, timed, tickwheel::hyper::Timer::new());
    let tokios: Serve = |stream, timed| serve::<Tokio>(stream, timed, TokioTimer::new());
    let all = contenders![
        OURS, HOSTED => |it| load(it.mode, ours, true);
        TOKIO => |it| load(it.mode, tokios, true);
        NO_TIMEOUTS => |it| load(it.mode, tokios, false)
    ];
    let case = Case::new("R2/http-server", all).shows(&[CPU, ADDED, ADDED_LOW, ADDED_HIGH]);
    vec![case.lasts(ms(2000))]
}

fn serve<T: TokioLike>(
    stream: tokio::net::TcpStream,
    timed: bool,
    timer: impl rt::Timer + Send + Sync + 'static,
) -> Connection {
    let mut builder = http1::Builder::new();
    if timed {
        builder.timer(timer).header_read_timeout(HEADER_TIMEOUT);
    }
    Box::pin(async move {
        let active = &AtomicBool::new(false);
        let service = service_fn(|_| async move {
            active.store(true, Relaxed);
            let body = match timed {
                true => T::timeout(REQUEST_TIMEOUT, handle()).await.ok().unwrap(),
                false => handle().await,
            };
            Ok::<_, Infallible>(Response::new(body))
        });
        let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
        let mut idle = pin!(timed.then(|| T::sleep_until(T::now() + IDLE_TIMEOUT)));
        poll_fn(|cx| {
            if let Poll::Ready(outcome) = connection.as_mut().poll(cx) {
                outcome.unwrap();
                return Poll::Ready(());
            }
            let Some(mut idle) = idle.as_mut().as_pin_mut() else {
                return Poll::Pending;
            };
            if active.load(Relaxed) {
                active.store(false, Relaxed);
                T::reset(idle.as_mut(), T::now() + IDLE_TIMEOUT);
            }
            idle.poll(cx).map(drop)
        })
        .await;
    })
}

/// Waits once, as a handler does that asks another service.
async fn handle() -> String {
    tokio::task::yield_now().await;
    if UNANSWERED.fetch_sub(1, Relaxed) == 1 {
        ALL_ANSWERED.notify_one();
    }
    BODY.into()
}

/// The clients' ends of new connections: those that have timeouts if `timed`, and those without.
fn connect(runtime: &Runtime, serve: Serve, timed: bool) -> [Vec<TcpStream>; 2] {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let _inside = runtime.enter();
    let mut clients = [Vec::new(), Vec::new()];
    // The kinds alternate, and take turns at going first, so that neither lies better in memory.
    for kind in [0, 1, 1, 0].into_iter().cycle().take(2 * CONNECTIONS) {
        clients[kind].push(TcpStream::connect(listener.local_addr().unwrap()).unwrap());
        let (stream, _) = listener.accept().unwrap();
        stream.set_nonblocking(true).unwrap();
        runtime.spawn(serve(stream.try_into().unwrap(), timed && kind == 0));
    }
    clients
}

/// Sends a request on each connection, and returns the CPU that the server took to answer them all.
fn wave(runtime: &Runtime, clients: &mut [TcpStream]) -> f64 {
    let cpu = || Duration::from(ClockId::CLOCK_THREAD_CPUTIME_ID.now().unwrap());
    UNANSWERED.store(clients.len(), Relaxed);
    for client in &mut *clients {
        client.write_all(REQUEST).unwrap();
    }
    let before = cpu();
    runtime.block_on(async {
        ALL_ANSWERED.notified().await;
        // Lets the connections finish what follows a response, such as starting the next timeout.
        tokio::task::yield_now().await;
    });
    let spent = cpu() - before;
    for client in clients {
        let mut response = [0; 256];
        let length = client.read(&mut response).unwrap();
        assert!(response.starts_with(b"HTTP/1.1 200"));
        assert!(response[..length].ends_with(BODY.as_bytes()));
    }
    nanos(spent)
}

/// Each round has new connections, so that luck in how they lie in memory varies between rounds
/// and widens the confidence interval. The CPU of any other thread is charged to the timers.
fn load(mode: Mode, serve: Serve, timed: bool) -> Round {
    let runtime = runtime(mode, 1);
    let round = move |length| {
        let start = Instant::now();
        let mut clients = connect(&runtime, serve, timed);
        let mut waves = || clients.each_mut().map(|clients| wave(&runtime, clients));
        waves();
        let background = Stopwatch::of_other_threads();
        let (mut with, mut without, mut requests) = (0.0, 0.0, 0.0);
        while requests == 0.0 || start.elapsed() < length {
            let spent = waves();
            (with, without) = (with + spent[0], without + spent[1]);
            requests += CONNECTIONS as f64;
        }
        with += background.read().total(Series::Cpu);
        Sample::default()
            .with(Series::Operations, [requests])
            .with(Series::Cpu, [with])
            .with(Series::Added, [(with - without) / requests])
    };
    round(ms(50));
    Box::new(round)
}
