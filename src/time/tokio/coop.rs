//! tokio's cooperative budget, and whether tokio is the executor at all.

use std::{
    future::poll_fn,
    ptr,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    task::{Context, Poll, Waker},
    thread,
};
use tokio::{
    runtime::{Builder, Handle},
    task::coop,
};

#[inline]
pub(crate) fn has_budget() -> bool {
    coop::has_budget_remaining()
}

/// An exhausted `poll_proceed` would keep the waker until the scheduler runs, so this asks first.
#[inline]
pub(crate) fn spend_budget(cx: &mut Context<'_>) {
    if has_budget() {
        _ = coop::poll_proceed(cx).map(|unit| unit.made_progress());
    }
}

/// Whether it is up to tokio when this task yields: a budget is in force, or the task has opted out.
pub(crate) fn decides(waker: &Waker) -> bool {
    let mut cx = Context::from_waker(Waker::noop());
    // A budget is at most 255. The first unit restores all of it when it is dropped.
    let _restore = has_budget().then(|| coop::poll_proceed(&mut cx));
    let runs_out = (0..u8::MAX).any(|_| {
        spend_budget(&mut cx);
        !has_budget()
    });
    runs_out || (Handle::try_current().is_ok() && is_own_waker(waker))
}

/// Whether tokio's scheduler made this waker, and so gets control when a timer returns `Pending`.
/// False is always a safe answer. Combinators and other executors have wakers of their own.
#[inline]
pub(crate) fn is_own_waker(waker: &Waker) -> bool {
    if OWN_WAKERS[0].load(Relaxed) == UNKNOWN {
        find_own_wakers();
    }
    (OWN_WAKERS.iter()).any(|own| own.load(Relaxed) == table_of(waker))
}

const UNKNOWN: usize = 0;

/// The addresses of the tables of a task's waker, and of that of a current-thread `block_on`.
static OWN_WAKERS: [AtomicUsize; 2] = [const { AtomicUsize::new(UNKNOWN) }; 2];

fn table_of(waker: &Waker) -> usize {
    ptr::from_ref(waker.vtable()).addr()
}

/// Looks at the wakers of a bare runtime, which cannot run on a thread that is inside another.
#[cold]
fn find_own_wakers() {
    let look = || {
        let table = || poll_fn(|cx| Poll::Ready(table_of(cx.waker())));
        let runtime = Builder::new_current_thread().build().ok()?;
        let of_task = runtime.block_on(runtime.spawn(table())).ok()?;
        Some([of_task, runtime.block_on(table())])
    };
    let thread = thread::Builder::new().spawn(look).ok();
    let found = thread.and_then(|thread| thread.join().ok()?);
    for (own, table) in OWN_WAKERS.iter().zip(found.unwrap_or([usize::MAX; 2])) {
        own.store(table, Relaxed);
    }
}
