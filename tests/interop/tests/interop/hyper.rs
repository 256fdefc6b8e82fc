//! `tickwheel::hyper::Timer` in hyper's servers.

#[path = "../../examples/hyper_server.rs"]
mod example;

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Waker};

use hyper::rt::Timer as _;
use hyper::{Response, server::conn::http2, service::service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tickwheel::{Instant, ManualClock, hyper::Timer};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::{HOUR, MS, without_tokio_timers};

/// The client's and the server's end of a connection on which the client has sent `first`.
async fn connect(first: &[u8]) -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut client = TcpStream::connect(listener.local_addr().unwrap())
        .await
        .unwrap();
    client.write_all(first).await.unwrap();
    let (server, _) = listener.accept().await.unwrap();
    server.readable().await.unwrap();
    (client, server)
}

/// Serves a client that sends `first` and no more until it times out, and returns what it received.
fn stall(first: &[u8]) -> String {
    without_tokio_timers(async {
        let (mut client, server) = connect(first).await;
        let start = Instant::now();
        let error = example::serve(server, 50 * MS).await.unwrap_err();
        assert!(error.is_timeout(), "{error}");
        assert!(start.elapsed() >= 50 * MS);
        let mut received = String::new();
        client.read_to_string(&mut received).await.unwrap();
        received
    })
}

fn is_ready(sleep: &mut Pin<Box<dyn hyper::rt::Sleep>>) -> bool {
    sleep
        .as_mut()
        .poll(&mut Context::from_waker(Waker::noop()))
        .is_ready()
}

#[test]
fn the_example_runs() {
    example::main().unwrap();
}

#[test]
fn a_client_that_stalls_in_its_headers_is_closed() {
    assert_eq!(stall(b"GET / HTTP/1.1\r\nHo"), "");
}

#[test]
fn a_request_is_answered_and_the_next_gets_its_own_limit() {
    let received = stall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\nGET /");
    assert!(received.starts_with("HTTP/1.1 200 OK\r\n"), "{received}");
    assert!(received.ends_with("\r\n\r\nhello"), "{received}");
}

#[test]
fn http2_keep_alive_gives_up_on_a_silent_client() {
    const PREFACE_AND_SETTINGS: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";
    without_tokio_timers(async {
        let (_client, server) = connect(PREFACE_AND_SETTINGS).await;
        let empty = service_fn(async |_| Ok::<_, Infallible>(Response::new(String::new())));
        let start = Instant::now();
        let served = http2::Builder::new(TokioExecutor::new())
            .timer(Timer::new())
            .keep_alive_interval(20 * MS)
            .keep_alive_timeout(30 * MS)
            .serve_connection(TokioIo::new(server), empty)
            .await;
        assert!(start.elapsed() >= 50 * MS);
        assert!(served.unwrap_err().is_timeout());
    });
}

#[test]
fn the_header_timeout_follows_a_test_clock() {
    let clock = ManualClock::new();
    // Far enough from the system's clock that reading that one would show.
    clock.advance(24 * HOUR);
    let start = clock.now();
    let (_client, server) = tokio::io::duplex(64);
    assert!(
        clock
            .block_on(example::serve(server, HOUR))
            .unwrap_err()
            .is_timeout()
    );
    assert_eq!(clock.now() - start, HOUR);
}

#[test]
fn reset_does_not_allocate() {
    let timer = Timer::new();
    let mut sleep = timer.sleep(HOUR);
    assert!(!is_ready(&mut sleep));
    let allocations = allocation_counter::measure(|| {
        for _ in 0..1000 {
            timer.reset(&mut sleep, timer.now() + HOUR);
            assert!(!is_ready(&mut sleep));
        }
    });
    assert_eq!(allocations.count_total, 0);
}

#[tokio::test]
async fn reset_moves_our_sleep_and_replaces_any_other() {
    let (clock, timer) = (ManualClock::new(), Timer::new());
    let _guard = clock.enter();
    for mut sleep in [timer.sleep(HOUR), TokioTimer::new().sleep(HOUR)] {
        assert!(!is_ready(&mut sleep));
        timer.reset(&mut sleep, timer.now() + 2 * MS);
        clock.advance(MS);
        assert!(!is_ready(&mut sleep));
        clock.advance(MS);
        assert!(is_ready(&mut sleep));
    }
}
