//! Ways to run a closure later.

use std::time::Duration;

use tokio::task::JoinHandle;

use super::timers::{Sleeps, Tickwheel, Tokio};

pub trait Callbacks: Sleeps {
    type Handle: Send;

    fn call_after(delay: Duration, callback: impl FnOnce() + Send + 'static) -> Self::Handle;
    /// Whether the callback was still to run.
    fn cancel(handle: &Self::Handle) -> bool;
    /// Moves a pending call of `callback`, and tells whether it was still to run.
    fn postpone(handle: &mut Self::Handle, delay: Duration, callback: fn()) -> bool;
}

impl Callbacks for Tickwheel {
    type Handle = tickwheel::TimerHandle;

    fn call_after(delay: Duration, callback: impl FnOnce() + Send + 'static) -> Self::Handle {
        tickwheel::call_after(delay, callback)
    }

    #[inline]
    fn cancel(handle: &Self::Handle) -> bool {
        handle.cancel()
    }

    #[inline]
    fn postpone(handle: &mut Self::Handle, delay: Duration, _: fn()) -> bool {
        handle.reset(delay)
    }
}

/// A task that sleeps and then calls. It is moved by aborting it and spawning another.
impl Callbacks for Tokio {
    type Handle = JoinHandle<()>;

    fn call_after(delay: Duration, callback: impl FnOnce() + Send + 'static) -> Self::Handle {
        let deadline = tokio::time::Instant::now() + delay;
        tokio::spawn(async move {
            tokio::time::sleep_until(deadline).await;
            callback();
        })
    }

    #[inline]
    fn cancel(handle: &Self::Handle) -> bool {
        let pending = !handle.is_finished();
        handle.abort();
        pending
    }

    fn postpone(handle: &mut Self::Handle, delay: Duration, callback: fn()) -> bool {
        Self::cancel(&std::mem::replace(
            handle,
            Self::call_after(delay, callback),
        ))
    }
}

/// For timers that are cancelled long before their deadline.
pub fn never() {
    panic!("a callback ran that should not have");
}
