//! The thread that hears when the system's wall clock is stepped, and wakes the tasks that listen.

use crate::{
    clock::wall::StepListeners,
    sys::{self, PerProcess},
    util::sync::Mutex,
};
use std::io;

#[derive(Default)]
struct SystemWall {
    listeners: StepListeners,
    /// Whether the system reports steps, once that is known.
    reports_steps: Mutex<Option<bool>>,
}

/// This process's listeners. They are `None` if the system does not report steps, or has no thread
/// or descriptor to spare for that now.
pub(super) fn system_listeners() -> Option<&'static StepListeners> {
    static WALL: PerProcess<SystemWall> = PerProcess::new();

    let wall = WALL.get();
    let mut reports = wall.reports_steps.lock();
    if reports.is_none() {
        *reports = watch(&wall.listeners).ok();
    }
    (*reports)?.then_some(&wall.listeners)
}

/// Starts the thread. Returns false if the system does not report steps.
fn watch(listeners: &'static StepListeners) -> io::Result<bool> {
    let Some(mut next_step) = sys::wall_steps()? else {
        return Ok(false);
    };
    sys::spawn("tickwheel-wall".into(), move || {
        loop {
            next_step();
            listeners.notify();
        }
    })?;
    Ok(true)
}
