//! Small tools that know nothing of timers.

mod callback;
mod lock;
#[cfg(all(feature = "tokio", not(web)))]
mod quiet;
mod scope;
pub(crate) mod stack;
pub(crate) mod sync;

pub(crate) use callback::callback_waker;
pub(crate) use lock::{Guard, Lock};
#[cfg(all(feature = "tokio", not(web)))]
pub(crate) use quiet::try_quietly;
pub(crate) use scope::{Scope, Scopes};

use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs user code, catches any panic, and returns whether there was one. The panic hook still
/// reports it.
#[inline]
pub(crate) fn contain(user_code: impl FnOnce()) -> bool {
    let Err(payload) = catch_unwind(AssertUnwindSafe(user_code)) else {
        return false;
    };
    // The payload's destructor is user code too.
    let _ = catch_unwind(AssertUnwindSafe(|| drop(payload))).map_err(std::mem::forget);
    true
}
