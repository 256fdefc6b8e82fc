//! What it costs under Node to cancel a timer and arm another. `compare.mjs` prints the table.
#![cfg(target_family = "wasm")]

use js_sys::{Function, Promise};
use std::{
    future::poll_fn,
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_time::Instant;

/// One length for all, as with a request timeout. That is the best case for Node's own timers,
/// which keep a list for each length.
const LENGTH: Duration = Duration::from_secs(30);
/// The event loop has a turn after this many, so that work that a library defers is counted.
const PER_TURN: u32 = 100;
const WARM_UP: Duration = Duration::from_millis(50);
const MEASURED: Duration = Duration::from_millis(100);

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_name = setImmediate)]
    fn set_immediate(handler: &Function);
}

/// Nanoseconds to replace a random one of `pending` timers.
#[wasm_bindgen]
pub async fn replace(library: String, pending: usize) -> f64 {
    let millis = LENGTH.as_millis() as u32;
    match library.as_str() {
        "tickwheel" => measure(pending, || tickwheel::sleep(LENGTH)).await,
        "gloo-timers" => measure(pending, || gloo_timers::future::TimeoutFuture::new(millis)).await,
        "futures-timer" => measure(pending, || futures_timer::Delay::new(LENGTH)).await,
        "wasmtimer" => measure(pending, || wasmtimer::tokio::sleep(LENGTH)).await,
        _ => wasm_bindgen::throw_str("no such library"),
    }
}

async fn measure<T: Future + Unpin>(pending: usize, new: impl Fn() -> T) -> f64 {
    let waker = poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
    let arm = || {
        let mut timer = new();
        let poll = Pin::new(&mut timer).poll(&mut Context::from_waker(&waker));
        assert!(poll.is_pending());
        Some(timer)
    };
    let mut timers: Vec<_> = (0..pending).map(|_| arm()).collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut run_for = async |duration| {
        let (start, mut count) = (Instant::now(), 0);
        while start.elapsed() < duration {
            for _ in 0..PER_TURN {
                let timer = &mut timers[random.usize(..pending)];
                *timer = None;
                *timer = arm();
            }
            count += PER_TURN;
            let turn = Promise::new(&mut |resolve, _| set_immediate(&resolve));
            JsFuture::from(turn).await.unwrap();
        }
        start.elapsed().as_secs_f64() * 1e9 / f64::from(count)
    };
    run_for(WARM_UP).await;
    run_for(MEASURED).await
}
