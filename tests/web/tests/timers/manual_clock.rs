//! The test clock, which needs no event loop.

use crate::support::{HOUR, armed};
use futures_util::FutureExt;
use tickwheel::{Duration, ManualClock, sleep, sleep_until_wall};
use wasm_bindgen_test::wasm_bindgen_test;

#[wasm_bindgen_test]
fn advancing_fires_what_is_due() {
    let clock = ManualClock::new();
    let _guard = clock.enter();
    let (soon, later) = (armed(HOUR), armed(HOUR * 2));
    clock.advance(HOUR);
    assert_eq!(
        (soon.now_or_never(), later.now_or_never()),
        (Some(()), None)
    );
}

#[wasm_bindgen_test]
fn block_on_jumps_to_each_deadline() {
    let clock = ManualClock::new();
    let start = clock.now();
    clock.block_on(async {
        sleep(HOUR).await;
        sleep_until_wall(clock.wall_time() + HOUR).await;
    });
    assert_eq!(clock.now() - start, HOUR * 2);
}

#[wasm_bindgen_test]
fn block_on_outlasts_a_time_slice_of_due_sleeps() {
    let (clock, real_start) = (ManualClock::new(), web_time::Instant::now());
    let start = clock.now();
    clock.block_on(async {
        while real_start.elapsed() < Duration::from_millis(30) {
            sleep(Duration::ZERO).await;
        }
    });
    assert_eq!(clock.now(), start);
}
