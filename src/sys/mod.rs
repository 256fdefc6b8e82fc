//! What differs between systems. `build.rs` chooses the back end.
//!
//! # The contract
//!
//! Times are readings of `clock::system_now`. Each back end provides:
//!
//! - `Alarm`, one deadline that ends a wait in a mio `Poll`.
//!   - `Alarm::in_poll(registry, token)` makes one, which is off.
//!   - `set(at)` replaces the deadline, and may forget an expiry that nobody has seen. `NEVER` turns
//!     it off, and a time in the past rings at once. Any thread may call it, also during a wait.
//!   - It may ring before its time. If the clock counts a suspend, it rings on resuming.
//!   - `wait(poll, events, timeout)` polls until the alarm rings, I/O is ready or the timeout
//!     passes. It may return sooner. An expiry is reported at least once, not for ever.
//!   - `Alarm::new()` makes one outside any poll, or fails if the system has none to give.
//!     `block()` waits for that kind to ring, and may return sooner.
//! - With `cfg(alarm_fd)`, the alarm has `AsFd`. The descriptor is readable from its expiry until
//!   the next `set` or `block`. For one in a poll, `poll_fd(registry)` is readable when that poll
//!   has events, and an expiry after a `wait` makes a new edge even if events were left over.
//! - `copy_main_thread_settings()` replaces what this thread has inherited from its creator.
//! - `sleep_exactly(duration, sleep)` calls `sleep`, a timed wait of the thread, so that it
//!   oversleeps as little as it can. It may shorten the duration, and leaves the thread as it was.
//! - `USUAL_WAKE_DELAY` and `MAX_WAKE_DELAY`: where the margin of precise waiting starts and ends.
//! - `wall_steps()`: a function that blocks until the wall clock is next stepped, if the system
//!   reports that.
//!
//! With `cfg(web)` nothing can wait. The alarm has `on_expiry(handler)` in place of `in_poll` and
//! `wait`, and the back end has its own `yield_task`.

#[cfg_attr(backend = "linux", path = "linux.rs")]
#[cfg_attr(backend = "kqueue", path = "kqueue.rs")]
#[cfg_attr(backend = "windows", path = "windows.rs")]
#[cfg_attr(backend = "portable", path = "portable.rs")]
#[cfg_attr(backend = "web", path = "web.rs")]
#[cfg_attr(backend = "loom", path = "../loom/sys.rs")]
mod backend;
#[cfg(any(backend = "linux", backend = "kqueue"))]
mod fd;
#[cfg(not(backend = "loom"))]
mod fork;
#[cfg(alarm_fd)]
mod source;
mod spawn;

#[cfg(backend = "loom")]
use backend as fork;

#[cfg(all(test, backend = "loom"))]
pub(crate) use backend::Timer;
#[cfg(web)]
pub(crate) use backend::yield_task;
pub(crate) use backend::{Alarm, MAX_WAKE_DELAY, USUAL_WAKE_DELAY, sleep_exactly, wall_steps};
pub(crate) use fork::{PerProcess, Process};
#[cfg(alarm_fd)]
pub(crate) use source::source_from_fd;
pub(crate) use spawn::spawn;

/// Whether even a thread with no driver should block on an `Alarm`, because its own timed waits
/// follow the system's tick or miss a suspend.
pub(crate) const TIMED_WAITS_ARE_COARSE: bool = cfg!(backend = "windows");

pub(crate) type WallSteps = Box<dyn FnMut() + Send>;

/// Has a task polled again after others have had a turn.
#[cfg(not(web))]
#[inline]
pub(crate) fn yield_task(waker: &std::task::Waker) {
    waker.wake_by_ref();
}

/// Hints that the cache line at any address, valid or not, will be wanted soon.
#[inline(always)]
pub(crate) fn prefetch(_address: *const ()) {
    #[cfg(all(target_arch = "x86_64", target_feature = "sse"))]
    // SAFETY: the target has the instruction, which reads nothing and never faults.
    #[allow(unused_unsafe)]
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(_address.cast());
    }
}
