//! The stream adapters, on the real clock.

use crate::support::{ms, pause};
use futures_util::{
    StreamExt,
    future::{Either, select},
    stream::{iter, pending, repeat_with},
};
use std::pin::pin;
use tickwheel::{Duration, Instant, StreamExt as _};
use wasm_bindgen_test::wasm_bindgen_test;

#[wasm_bindgen_test]
async fn each_adapter_waits_for_its_time() {
    let (start, burst) = (Instant::now(), || iter(1..=3).chain(pending()));
    assert_eq!(burst().throttle(ms(3)).take(3).count().await, 3);
    assert!(start.elapsed() >= ms(6));

    let start = Instant::now();
    assert_eq!(burst().debounce(ms(5)).next().await, Some(3));
    assert!(start.elapsed() >= ms(5));

    let start = Instant::now();
    assert_eq!(
        burst().chunks_timeout(9, ms(5)).next().await,
        Some(vec![1, 2, 3])
    );
    assert!(start.elapsed() >= ms(5));

    let start = Instant::now();
    assert!(
        burst()
            .timeout(ms(5))
            .skip(3)
            .next()
            .await
            .unwrap()
            .is_err()
    );
    assert!(start.elapsed() >= ms(5));
}

#[wasm_bindgen_test]
async fn debouncing_a_stream_that_is_always_ready_lets_the_event_loop_run() {
    let (start, limit) = (Instant::now(), Duration::from_secs(10));
    let mut busy = repeat_with(|| assert!(start.elapsed() < limit)).debounce(limit);
    assert!(matches!(
        select(busy.next(), pin!(pause(20))).await,
        Either::Right(_)
    ));
}
