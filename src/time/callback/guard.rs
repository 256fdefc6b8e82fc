//! Ties a callback to a scope or an owner.

use std::{fmt, ops::Deref};

/// Cancels a [`TimerHandle`](crate::TimerHandle) or a [`Callback`](crate::Callback) when it is
/// dropped, whatever clones of that there are. Until then it has all of its methods.
///
/// Dropping it does not wait for a run in progress.
#[must_use = "the timer is cancelled as soon as the guard is dropped"]
pub struct CancelGuard<T> {
    timer: T,
    cancel: fn(&T) -> bool,
}

impl<T> CancelGuard<T> {
    pub(super) fn new(timer: T, cancel: fn(&T) -> bool) -> Self {
        Self { timer, cancel }
    }
}

impl<T> Deref for CancelGuard<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.timer
    }
}

impl<T> Drop for CancelGuard<T> {
    fn drop(&mut self) {
        (self.cancel)(&self.timer);
    }
}

impl<T: fmt::Debug> fmt::Debug for CancelGuard<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("CancelGuard").field(&self.timer).finish()
    }
}
