//! When this thread last saw tokio poll I/O.

use std::cell::Cell;

thread_local!(static POLLED_AT: Cell<u64> = const { Cell::new(0) });

/// Records that tokio has delivered, on this thread, the I/O that was ready at `time`.
pub(crate) fn note_io_poll(time: u64) {
    POLLED_AT.set(time);
}

/// A deadline up to this time cannot overtake any I/O.
pub(crate) fn last_io_poll() -> u64 {
    POLLED_AT.get()
}
