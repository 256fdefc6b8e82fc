//! Small tools that know nothing of timers.

mod lock;
mod scope;
mod startable;
pub(crate) mod sync;

pub(crate) use lock::{Guard, Lock};
pub(crate) use scope::{Scope, Scopes};
pub(crate) use startable::Startable;

use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs user code so that a panic, which the panic hook has reported by then, goes no further.
#[inline]
pub(crate) fn contain(user_code: impl FnOnce()) {
    if let Err(payload) = catch_unwind(AssertUnwindSafe(user_code)) {
        // The payload's destructor is user code too.
        let _ = catch_unwind(AssertUnwindSafe(|| drop(payload))).map_err(std::mem::forget);
    }
}
