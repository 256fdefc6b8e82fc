//! What this thread knows of tokio's last poll of I/O: when it was, and which tasks waited for it.

use std::cell::{Cell, RefCell};
use tokio::task::{self, Id};

/// About as many tasks as tokio polls between two polls of I/O. Any more are not recorded.
const MOST_TASKS: usize = 64;

thread_local! {
    static POLLED_AT: Cell<u64> = const { Cell::new(0) };
    /// The tasks that a poll has released, and its time.
    static RELEASED: RefCell<(Tasks, u64)> = const { RefCell::new((Tasks(Vec::new()), 0)) };
}

/// Records that tokio has delivered, on this thread, the I/O that was ready at `time`.
pub(crate) fn note_io_poll(time: u64) {
    POLLED_AT.set(time);
}

/// A deadline up to this time cannot overtake any I/O.
pub(crate) fn last_io_poll() -> u64 {
    POLLED_AT.get()
}

/// Tasks, each with the latest deadline that it waits for. `None` is the future of a `block_on`.
#[derive(Default)]
pub(super) struct Tasks(Vec<(Option<Id>, u64)>);

impl Tasks {
    /// Records that a timer of the current task waits for the next poll.
    pub(super) fn add_current(&mut self, deadline: u64) {
        let (task, is_full) = (task::try_id(), self.0.len() == MOST_TASKS);
        match self.0.last_mut() {
            Some((last, latest)) if *last == task => *latest = deadline.max(*latest),
            _ if is_full => {}
            _ => self.0.push((task, deadline)),
        }
    }

    /// Empties the list, and records that the poll at this time has released the tasks.
    pub(super) fn release(&mut self, polled_at: u64) {
        _ = RELEASED.try_with(|released| {
            let (Self(released), time) = &mut *released.borrow_mut();
            if *time != polled_at {
                released.clear();
            }
            *time = polled_at;
            released.extend(self.0.iter().filter(|(_, latest)| *latest <= polled_at));
        });
        self.0.clear();
    }
}

/// The latest deadline of the current task's timers that the last poll released, if it had any.
pub(super) fn released_through() -> Option<u64> {
    let task = task::try_id();
    let find = |released: &RefCell<(Tasks, u64)>| {
        let (Tasks(released), _) = &*released.borrow();
        let own = released.iter().filter(|(id, _)| *id == task);
        own.map(|&(_, deadline)| deadline).max()
    };
    RELEASED.try_with(find).ok()?
}
