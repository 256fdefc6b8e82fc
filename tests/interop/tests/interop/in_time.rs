//! The adapters' timers do not overtake what arrived in time while the runtime was blocked.

use std::convert::Infallible;
use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use futures_lite::future::{or, poll_once};
use hyper::{Response, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use quinn::Runtime as _;
use tickwheel::{Duration, Instant};
use tokio::{io::AsyncReadExt, net::TcpStream, runtime::Builder};
use tower::ServiceExt;

use crate::{MS, PATIENCE, bounded};

/// Whether `read` got a request that arrived within its limit. `None` means that the machine was too
/// slow to send it in time.
async fn trial<F>(read: fn(TcpStream, Duration) -> F, limit: Duration) -> Option<bool>
where
    F: Future<Output = bool>,
{
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let mut client = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let (server, _) = listener.accept().unwrap();
    server.set_nonblocking(true).unwrap();

    let start = Instant::now();
    let mut reading = Box::pin(read(TcpStream::from_std(server).unwrap(), limit));
    if poll_once(&mut reading).await.is_some() {
        return None;
    }
    let sender = tokio::spawn(async move {
        client
            .write_all(b"GET / HTTP/1.1\r\nConnection: close\r\n\r\n")
            .unwrap();
        let in_time = start.elapsed() < limit / 2;
        std::thread::sleep(limit + 30 * MS);
        (in_time, client)
    });
    let got = reading.await;
    sender.await.unwrap().0.then_some(got)
}

fn assert_in_time<F>(read: fn(TcpStream, Duration) -> F)
where
    F: Future<Output = bool> + Send + 'static,
{
    for (threaded, hosted) in [(false, false), (false, true), (true, false), (true, true)] {
        let mut builder = match threaded {
            true => Builder::new_multi_thread(),
            false => Builder::new_current_thread(),
        };
        let runtime = builder.worker_threads(1).enable_io().build().unwrap();
        if hosted {
            runtime.block_on(async { tickwheel::tokio::host().unwrap() });
        }
        let got = (0..)
            .map(|doublings| MS * (20 << doublings))
            .take_while(|limit| *limit < PATIENCE)
            .find_map(|limit| {
                runtime
                    .block_on(bounded(runtime.spawn(trial(read, limit))))
                    .unwrap()
            });
        assert_eq!(got, Some(true), "threaded: {threaded}, hosted: {hosted}");
    }
}

#[test]
fn towers_timeout() {
    assert_in_time(|socket, limit| async move {
        let read = tower::service_fn(|mut socket: TcpStream| async move { socket.read_u8().await });
        tickwheel::tower::Timeout::new(read, limit)
            .oneshot(socket)
            .await
            .is_ok()
    });
}

#[test]
fn hypers_header_timeout() {
    assert_in_time(|socket, limit| async move {
        let answer = service_fn(|_| async { Ok::<_, Infallible>(Response::new(String::new())) });
        let mut server = http1::Builder::new();
        server
            .timer(tickwheel::hyper::Timer::new())
            .header_read_timeout(limit);
        server
            .serve_connection(TokioIo::new(socket), answer)
            .await
            .is_ok()
    });
}

#[test]
fn quinns_timer() {
    assert_in_time(|mut socket, limit| async move {
        let runtime = tickwheel::quinn::Runtime::new(Arc::new(quinn::TokioRuntime));
        let mut timer = runtime.new_timer(runtime.now() + limit);
        let expired = std::future::poll_fn(|cx| timer.as_mut().poll(cx).map(|()| false));
        or(async { socket.read_u8().await.is_ok() }, expired).await
    });
}
