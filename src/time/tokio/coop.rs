//! tokio's cooperative budget, and whether tokio is the executor at all.

use std::{
    cell::Cell,
    future::poll_fn,
    pin::pin,
    ptr,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    task::{Context, Poll, Waker},
    thread,
};
use tokio::{
    runtime::{Builder, Handle, Id},
    task::{self, coop},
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
    is_budget_in_force() || (Handle::try_current().is_ok() && is_own_waker(waker))
}

/// Has this thread's scheduler wake `waker` after its next turn to poll I/O. With no scheduler it is
/// woken at once.
pub(super) fn defer(waker: &Waker) {
    _ = pin!(task::yield_now()).poll(&mut Context::from_waker(waker));
}

/// For a scheduler's thread: its runtime, if that has more than one worker.
pub(super) fn runtime_of_several_workers() -> Option<Id> {
    // A worker runs as a blocking task. Any other scheduler may just have entered such a runtime.
    task::try_id()?;
    let runtime = Handle::try_current().ok()?;
    (runtime.metrics().num_workers() > 1).then(|| runtime.id())
}

/// Whether this thread is in the middle of polling a task, and not in its scheduler's own code.
pub(super) fn is_polling_task() -> bool {
    // A scheduler may itself run as a blocking task, so having an id settles nothing. Only a task
    // that is polled has a budget, but that is slow to find out, so the scheduler's id is kept.
    thread_local!(static SCHEDULER: Cell<Option<task::Id>> = const { Cell::new(None) });

    let id = task::try_id();
    if id != SCHEDULER.get() && is_budget_in_force() {
        return true;
    }
    SCHEDULER.set(id);
    false
}

/// tokio does not say, so this tries to use the budget up, and then restores it.
fn is_budget_in_force() -> bool {
    let mut cx = Context::from_waker(Waker::noop());
    // A budget is at most 255. The first unit restores all of it when it is dropped.
    let _restore = has_budget().then(|| coop::poll_proceed(&mut cx));
    (0..u8::MAX).any(|_| {
        spend_budget(&mut cx);
        !has_budget()
    })
}

/// Whether tokio's scheduler made this waker, and so gets control when a timer returns `Pending`.
/// False is always a safe answer. Combinators and other executors have wakers of their own.
#[inline]
pub(crate) fn is_own_waker(waker: &Waker) -> bool {
    if OWN_WAKERS[0].load(Relaxed) == UNKNOWN {
        find_own_wakers();
    }
    (OWN_WAKERS.iter()).any(|own| own.load(Relaxed) == vtable_address(waker))
}

const UNKNOWN: usize = 0;

/// The addresses of two vtables: that of a task's waker, and that of a current-thread `block_on`'s.
static OWN_WAKERS: [AtomicUsize; 2] = [const { AtomicUsize::new(UNKNOWN) }; 2];

fn vtable_address(waker: &Waker) -> usize {
    ptr::from_ref(waker.vtable()).addr()
}

/// Looks at the wakers of a bare runtime, which cannot run on a thread that is inside another.
#[cold]
fn find_own_wakers() {
    let look = || {
        let table = || poll_fn(|cx| Poll::Ready(vtable_address(cx.waker())));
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
