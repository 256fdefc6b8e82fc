//! Word of the steps of the system's wall clock.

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
pub(crate) fn system_listeners() -> Option<&'static StepListeners> {
    static WALL: PerProcess<SystemWall> = PerProcess::new();

    let wall = WALL.get();
    let mut reports = wall.reports_steps.lock();
    if reports.is_none() {
        *reports = watch(&wall.listeners).ok();
    }
    (*reports)?.then_some(&wall.listeners)
}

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
