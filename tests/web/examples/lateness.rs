//! The timers of `lateness.html`: tasks that sleep for random times, and say how late they woke.
#![cfg(target_family = "wasm")]

use futures_util::future::join_all;
use js_sys::Function;
use tickwheel::{Duration, Instant};
use wasm_bindgen::prelude::*;

/// Runs `tasks` tasks, each of which sleeps `rounds` times for 1 to 50 ms. Calls `report` with the
/// lateness of each sleep in milliseconds, which would be negative for an early one.
#[wasm_bindgen]
pub async fn run(tasks: u32, rounds: u32, report: Function) {
    let task = async |seed: u32| {
        let mut random = fastrand::Rng::with_seed(seed.into());
        for _ in 0..rounds {
            let duration = Duration::from_micros(random.u64(1_000..50_000));
            let start = Instant::now();
            tickwheel::sleep(duration).await;
            let late = start.elapsed().as_secs_f64() - duration.as_secs_f64();
            report.call1(&JsValue::NULL, &(late * 1e3).into()).unwrap();
        }
    };
    join_all((0..tasks).map(task)).await;
}
