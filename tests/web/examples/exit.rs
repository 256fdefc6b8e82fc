//! Programs after which Node must exit by itself. `exit.test.mjs` runs each in a process.
#![cfg(target_family = "wasm")]

use futures_util::StreamExt;
use tickwheel::{
    Callback, DelayMap, DelayQueue, Duration, SystemTime, call_after, call_every, sleep, timeout,
};
use wasm_bindgen::prelude::*;

const SHORT: Duration = Duration::from_millis(50);
const HOUR: Duration = Duration::from_secs(3600);

#[wasm_bindgen]
pub async fn after_a_sleep() {
    sleep(SHORT).await;
}

#[wasm_bindgen]
pub async fn after_a_timeout_that_was_not_needed() {
    timeout(HOUR, sleep(SHORT)).await.unwrap();
}

#[wasm_bindgen]
pub async fn after_a_sleep_is_cancelled_from_outside(outside: js_sys::Promise) {
    let outside = wasm_bindgen_futures::JsFuture::from(outside);
    timeout(HOUR, outside).await.unwrap().unwrap();
}

#[wasm_bindgen]
pub async fn after_callbacks_are_cancelled() {
    let handles = [call_after(HOUR, || ()), call_every(HOUR, || ())];
    sleep(SHORT).await;
    assert!(handles.iter().all(|handle| handle.cancel()));
}

#[wasm_bindgen]
pub async fn after_a_wall_sleep_is_cancelled() {
    let wall = tickwheel::sleep_until_wall(SystemTime::now() + HOUR);
    timeout(SHORT, wall).await.unwrap_err();
}

#[wasm_bindgen]
pub async fn after_a_queue_that_lives_on_is_emptied() {
    let queue = Box::leak(Box::new(DelayQueue::new()));
    let key = queue.insert((), HOUR);
    timeout(SHORT, queue.next()).await.unwrap_err();
    queue.remove(&key);
}

#[wasm_bindgen]
pub async fn after_a_map_that_lives_on_is_cleared() {
    let map = Box::leak(Box::new(DelayMap::new()));
    map.insert("key", (), HOUR);
    timeout(SHORT, map.next_expired()).await.unwrap_err();
    map.clear();
}

#[wasm_bindgen]
pub async fn after_a_callback_that_lives_on_is_cancelled() {
    let callback = Box::leak(Box::new(Callback::new(|_| ())));
    callback.arm_every(HOUR);
    sleep(SHORT).await;
    assert!(callback.cancel_and_wait());
}

#[wasm_bindgen]
pub async fn after_a_loop_of_due_sleeps() {
    for _ in 0..100_000 {
        sleep(Duration::ZERO).await;
    }
}
