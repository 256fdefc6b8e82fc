//! When tokio last polled I/O on this thread, as far as we have seen.

use std::cell::Cell;

thread_local!(static POLLED_AT: Cell<u64> = const { Cell::new(0) });

/// Records that tokio has just polled I/O on this thread.
pub(crate) fn note_io_poll(now: u64) {
    POLLED_AT.set(now);
}

/// A deadline up to this time cannot overtake any I/O.
pub(crate) fn last_io_poll() -> u64 {
    POLLED_AT.get()
}
