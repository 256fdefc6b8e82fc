//! `tickwheel::quinn::Runtime` under real QUIC connections.

#[path = "../../examples/quinn_transfer.rs"]
mod example;

use std::sync::Arc;

use futures_lite::future::poll_once;
use quinn::{ConnectionError, Runtime as _};
use tickwheel::{Driver, Instant, ManualClock, quinn::Runtime};

use crate::{HOUR, MS, without_tokio_timers};

#[test]
fn the_example_runs() {
    example::main().unwrap();
}

#[test]
fn a_transfer_completes_on_our_timers() {
    let driver = Driver::builder().build().unwrap();
    let _guard = driver.enter();
    let data: Vec<u8> = (0..500_000_u32).flat_map(u32::to_le_bytes).collect();
    let received = without_tokio_timers(async {
        let (client, server) = example::connect(HOUR).await?;
        example::transfer(&client, &server, &data).await
    });
    assert!(received.unwrap() == data);
    assert!(driver.stats().armed > 0);
}

#[test]
fn the_idle_timeout_fires() {
    without_tokio_timers(async {
        let start = Instant::now();
        let (client, server) = example::connect(2000 * MS).await.unwrap();
        assert_eq!(client.closed().await, ConnectionError::TimedOut);
        assert!(start.elapsed() >= 2000 * MS);
        assert_eq!(server.closed().await, ConnectionError::TimedOut);
    });
}

#[test]
fn the_idle_timeout_follows_a_test_clock() {
    let clock = ManualClock::new();
    let _guard = clock.enter();
    clock.advance(24 * HOUR);
    let start = clock.now();
    without_tokio_timers(async {
        let (client, _server) = example::connect(HOUR).await.unwrap();
        while client.close_reason().is_none() {
            clock.advance(HOUR / 100);
            tokio::task::yield_now().await;
        }
        assert_eq!(client.closed().await, ConnectionError::TimedOut);
    });
    assert!(clock.now() - start >= HOUR);
}

#[test]
fn a_timer_can_be_reset_either_way_and_after_firing() {
    let (clock, runtime) = (
        ManualClock::new(),
        Runtime::new(Arc::new(quinn::TokioRuntime)),
    );
    clock.block_on(async {
        let mut timer = runtime.new_timer(runtime.now() + HOUR);
        for (first, second) in [(HOUR, MS), (MS, HOUR)] {
            let start = runtime.now();
            timer.as_mut().reset(start + first);
            let wait = std::future::poll_fn(|cx| timer.as_mut().poll(cx));
            assert_eq!(poll_once(wait).await, None);
            timer.as_mut().reset(start + second);
            std::future::poll_fn(|cx| timer.as_mut().poll(cx)).await;
            assert_eq!(runtime.now() - start, second);
        }
    });
}
