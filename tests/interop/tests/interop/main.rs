//! tickwheel with the real libraries, in one program so that they are linked once.

mod executors;
mod fairness;
mod hyper;
mod in_time;
#[cfg(all(
    any(target_os = "linux", target_os = "macos", target_os = "freebsd"),
    not(tickwheel_portable)
))]
mod nested;
mod quinn;
mod select;
#[cfg(all(target_os = "linux", not(tickwheel_portable)))]
mod thread_per_core;
mod tokio_meaning;
mod tower;
mod turmoil;

use tickwheel::Duration;

const MS: Duration = Duration::from_millis(1);
const HOUR: Duration = Duration::from_secs(3600);
/// Only something broken takes this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// Fails the test if `future` hangs, by a timer that is neither ours nor tokio's.
async fn bounded<T>(future: impl Future<Output = T>) -> T {
    let hang = async {
        async_io::Timer::after(PATIENCE).await;
        panic!("still waiting after {PATIENCE:?}")
    };
    // The limit comes first, or its wake-up would make up for one that was lost.
    futures_lite::future::or(hang, future).await
}

/// Runs a future on a tokio runtime whose own timers would panic.
fn without_tokio_timers<T>(future: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build();
    runtime.unwrap().block_on(bounded(future))
}
