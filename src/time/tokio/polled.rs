//! What this thread knows of tokio's last poll of I/O: when it was, and which tasks waited for it.

use std::{
    cell::{Cell, RefCell},
    mem,
};
use tokio::task::{self, Id};

/// About as many tasks as tokio polls between two polls of I/O. Any more are not recorded.
const MOST_TASKS: usize = 64;

/// Tasks, each with the latest deadline that it waited for. `None` is the future of a `block_on`.
type Tasks = Vec<(Option<Id>, u64)>;

thread_local! {
    static POLLED_AT: Cell<u64> = const { Cell::new(0) };
    static WAITING: RefCell<Tasks> = const { RefCell::new(Vec::new()) };
    static RELEASED: RefCell<Tasks> = const { RefCell::new(Vec::new()) };
}

/// Records that tokio has just polled I/O on this thread.
pub(crate) fn note_io_poll(now: u64) {
    POLLED_AT.set(now);
}

/// A deadline up to this time cannot overtake any I/O.
pub(crate) fn last_io_poll() -> u64 {
    POLLED_AT.get()
}

/// Records that a timer of the current task waits for the next poll.
pub(super) fn note_waiting(deadline: u64) {
    let task = task::try_id();
    _ = WAITING.try_with(|waiting| {
        let mut waiting = waiting.borrow_mut();
        let is_full = waiting.len() == MOST_TASKS;
        match waiting.last_mut() {
            Some((last, latest)) if *last == task => *latest = deadline.max(*latest),
            _ if is_full => {}
            _ => waiting.push((task, deadline)),
        }
    });
}

/// Records that the wait is over. `may_complete` is false if the waiters have to wait once more.
pub(super) fn note_released(may_complete: bool) {
    _ = RELEASED.try_with(|released| {
        let mut released = released.borrow_mut();
        released.clear();
        _ = WAITING.try_with(|waiting| mem::swap(&mut *released, &mut waiting.borrow_mut()));
        if !may_complete {
            released.clear();
        }
    });
}

/// The latest deadline of the current task's timers that the last poll released, if it had any.
pub(super) fn released_through() -> Option<u64> {
    let task = task::try_id();
    let find = |released: &RefCell<Tasks>| {
        let released = released.borrow();
        let own = released.iter().filter(|(id, _)| *id == task);
        own.map(|&(_, deadline)| deadline).max()
    };
    RELEASED.try_with(find).ok()?
}
