//! What the tests share.

use futures_util::FutureExt;
use js_sys::Promise;
use tickwheel::{Duration, Sleep};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;

pub const HOUR: Duration = Duration::from_secs(3600);

pub const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// A sleep that has been polled, and so is in the wheel.
pub fn armed(duration: Duration) -> Sleep {
    let mut sleep = tickwheel::sleep(duration);
    assert_eq!((&mut sleep).now_or_never(), None);
    sleep
}

#[wasm_bindgen(inline_js = "
const { setTimeout: set, clearTimeout: clear } = globalThis;

export const pause = (ms) => new Promise((resolve) => set(resolve, ms));

export const message = () => new Promise((resolve) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => resolve(port1.close());
    port2.postMessage(null);
});

export function fail() {
    throw new Error('thrown on purpose');
}

export function spy(speed) {
    const handles = new Set();
    const spy = { calls: 0, most: 0, longest: 0, caught: 0, get pending() { return handles.size; } };
    globalThis.setTimeout = (handler, delay) => {
        const handle = set(() => {
            handles.delete(handle);
            try { handler(); } catch { spy.caught += 1; }
        }, delay / speed);
        handles.add(handle);
        spy.calls += 1;
        spy.most = Math.max(spy.most, handles.size);
        spy.longest = Math.max(spy.longest, delay);
        return handle;
    };
    globalThis.clearTimeout = (handle) => {
        handles.delete(handle);
        clear(handle);
    };
    return spy;
}

export function restore() {
    Object.assign(globalThis, { setTimeout: set, clearTimeout: clear });
}
")]
extern "C" {
    #[wasm_bindgen(js_name = pause)]
    fn pause_promise(ms: u32) -> Promise;
    #[wasm_bindgen(js_name = message)]
    fn message_promise() -> Promise;
    /// Throws a JavaScript exception through its Rust caller.
    pub fn fail();
    fn spy(speed: f64) -> Counts;
    fn restore();

    /// What has been asked of `setTimeout`.
    pub type Counts;
    #[wasm_bindgen(method, getter)]
    pub fn calls(this: &Counts) -> u32;
    #[wasm_bindgen(method, getter)]
    pub fn pending(this: &Counts) -> u32;
    /// The most that were pending at once.
    #[wasm_bindgen(method, getter)]
    pub fn most(this: &Counts) -> u32;
    #[wasm_bindgen(method, getter)]
    pub fn longest(this: &Counts) -> f64;
    /// The exceptions that came out of handlers.
    #[wasm_bindgen(method, getter)]
    pub fn caught(this: &Counts) -> u32;
}

/// Waits on a timeout that neither tickwheel nor a `Spy` sees.
pub async fn pause(ms: u32) {
    JsFuture::from(pause_promise(ms)).await.unwrap();
}

/// Waits for an event that is not a timer, as I/O is.
pub async fn message() {
    JsFuture::from(message_promise()).await.unwrap();
}

/// Replaces `setTimeout` and `clearTimeout` until it is dropped.
pub struct Spy(pub Counts);

impl Spy {
    /// Timeouts run `speed` times as fast as they should.
    pub async fn new(speed: f64) -> Self {
        // Lets the timeout of an earlier test end.
        pause(30).await;
        Self(spy(speed))
    }
}

impl Drop for Spy {
    fn drop(&mut self) {
        restore();
    }
}
