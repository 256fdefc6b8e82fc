//! Browsers, workers and Node: all alarms share one `setTimeout`.
//!
//! There is one thread, and it must never block. An alarm therefore calls its handler from the
//! event loop, where another back end would end a thread's wait.
//!
//! Setting an alarm only ever brings the timeout forward. The timeout is put back, or cleared, after
//! it has run. It may run early, as Node's does by up to a millisecond, so each run reads the clock.

use super::WallSteps;
use crate::clock::{self, MILLISECOND, NEVER};
use std::{
    cell::{Cell, RefCell},
    io, mem,
    rc::Rc,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    task::Waker,
    time::Duration,
};
use wasm_bindgen::prelude::{Closure, JsValue, wasm_bindgen};

#[cfg(target_feature = "atomics")]
compile_error!(
    "tickwheel's timers do not support threads that share a WebAssembly memory: build without the \
     `atomics` target feature, or use `default-features = false` for the wheel alone"
);

/// A timeout is in whole milliseconds, rounded up.
pub(crate) const USUAL_WAKE_DELAY: u64 = 3 * MILLISECOND / 2;
/// A little more than the 4 ms that browsers give a nested timeout at least.
pub(crate) const MAX_WAKE_DELAY: u64 = 5 * MILLISECOND;

/// A longer delay wraps round, and the timeout runs at once.
const LONGEST_DELAY_MS: u64 = i32::MAX as u64;
/// How long tasks that yield may keep the event loop waiting. It is long enough for a nested
/// timeout to be due, so that they lose no time by waiting for one.
const TIME_SLICE: u64 = 5 * MILLISECOND;

#[wasm_bindgen]
extern "C" {
    /// The handle is a number in browsers and an object in Node.
    #[wasm_bindgen(js_name = setTimeout)]
    fn set_timeout(handler: &Closure<dyn Fn()>, delay_ms: u32) -> JsValue;
    #[wasm_bindgen(js_name = clearTimeout)]
    fn clear_timeout(handle: JsValue);
}

thread_local! {
    static HANDLERS: RefCell<Vec<Rc<Handler>>> = const { RefCell::new(Vec::new()) };
    static TIMEOUT: Timeout = Timeout::new();
    /// When a task first yielded since the timeout last ran.
    static YIELDING_SINCE: Cell<Option<u64>> = const { Cell::new(None) };
    /// The tasks that have yielded until the timeout runs.
    static YIELDED: RefCell<Vec<Waker>> = const { RefCell::new(Vec::new()) };
}

pub(crate) struct Alarm(Arc<AtomicU64>);

struct Handler {
    at: Arc<AtomicU64>,
    run: Box<dyn Fn() -> bool>,
}

impl Alarm {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self(Arc::new(AtomicU64::new(NEVER))))
    }

    pub(crate) fn set(&self, at: u64) {
        self.0.store(at, Relaxed);
        TIMEOUT.with(|timeout| timeout.lower(at));
    }

    /// Calls `handler` from the event loop while the alarm is due, until it returns false.
    pub(crate) fn on_expiry(&self, handler: impl Fn() -> bool + 'static) {
        let (at, run) = (self.0.clone(), Box::new(handler));
        HANDLERS.with_borrow_mut(|all| all.push(Rc::new(Handler { at, run })));
    }

    pub(crate) fn block(&self) {
        unreachable!("no thread is started, so none waits")
    }
}

/// The one `setTimeout`.
struct Timeout {
    /// The time that it was set for, or `NEVER` if none is pending.
    at: Cell<u64>,
    handle: Cell<Option<JsValue>>,
    handler: Closure<dyn Fn()>,
}

impl Timeout {
    fn new() -> Self {
        Self {
            at: Cell::new(NEVER),
            handle: Cell::new(None),
            handler: Closure::new(run_due),
        }
    }

    fn lower(&self, at: u64) {
        if at < self.at.get() {
            self.replace(at);
        }
    }

    fn replace(&self, at: u64) {
        if let Some(handle) = self.handle.take() {
            clear_timeout(handle);
        }
        self.at.set(at);
        if at != NEVER {
            let delay = at.saturating_sub(clock::system_now()).div_ceil(MILLISECOND);
            let handle = set_timeout(&self.handler, delay.min(LONGEST_DELAY_MS) as u32);
            self.handle.set(Some(handle));
        }
    }
}

/// What the timeout runs. Nothing is borrowed while a waker or a handler runs.
fn run_due() {
    // A panic or a JavaScript exception in a callback leaves this function without unwinding, and a
    // page carries on after either. This timeout then fires the other timers.
    TIMEOUT.with(|timeout| timeout.replace(0));

    YIELDING_SINCE.set(None);
    YIELDED
        .with_borrow_mut(mem::take)
        .into_iter()
        .for_each(Waker::wake);

    let now = clock::system_now();
    for handler in HANDLERS.with_borrow(Vec::clone) {
        if handler.at.load(Relaxed) <= now && !(handler.run)() {
            HANDLERS.with_borrow_mut(|all| all.retain(|other| !Rc::ptr_eq(other, &handler)));
        }
    }

    let next = HANDLERS.with_borrow(|all| all.iter().map(|it| it.at.load(Relaxed)).min());
    let next = YIELDING_SINCE.get().or(next).unwrap_or(NEVER);
    TIMEOUT.with(|timeout| timeout.replace(next));
}

/// A woken task runs as a microtask, ahead of all timers, input and I/O. So once tasks have been
/// yielding for a time slice, they are woken only after the event loop has had a turn.
pub(crate) fn yield_task(waker: &Waker) {
    let now = clock::system_now();
    let since = YIELDING_SINCE.get().unwrap_or(now);
    YIELDING_SINCE.set(Some(since));
    TIMEOUT.with(|timeout| timeout.lower(since));
    if now - since < TIME_SLICE {
        return waker.wake_by_ref();
    }
    let waker = waker.clone();
    YIELDED.with_borrow_mut(|yielded| yielded.push(waker));
}

pub(crate) fn sleep_exactly(duration: Duration, sleep: impl FnOnce(Duration)) {
    sleep(duration);
}

pub(crate) fn wall_steps() -> io::Result<Option<WallSteps>> {
    Ok(None)
}

pub(super) fn copy_main_thread_settings() {}
