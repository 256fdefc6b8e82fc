//! The wall clock, and word of its steps.

use super::lease::cannot_start;
use crate::{
    sys::{self, PerProcess},
    util::{Startable, contain, sync::Mutex},
    wheel::{Key, Wheel},
};
use std::{iter, mem, task::Waker, thread};

/// Wakers to wake when a wall clock is stepped. The wheel serves only as storage with safe keys.
#[derive(Default)]
pub(crate) struct StepListeners(Mutex<Wheel<Waker>>);

impl StepListeners {
    /// Listens with this waker. Returns false if `key` was not listening, as after a step.
    pub(crate) fn listen(&self, key: &mut Option<Key>, mut waker: Waker) -> bool {
        let mut listeners = self.0.lock();
        if let Some(old) = key.and_then(|key| listeners.get_mut(key)) {
            mem::swap(old, &mut waker);
            return true;
        }
        *key = Some(listeners.insert(0, waker));
        false
    }

    pub(crate) fn forget(&self, key: Key) {
        let waker = self.0.lock().cancel(key);
        drop(waker);
    }

    pub(crate) fn notify(&self) {
        let mut listeners = self.0.lock();
        let wakers: Vec<_> = iter::from_fn(|| listeners.pop_expired(0)).collect();
        drop(listeners);
        wakers
            .into_iter()
            .for_each(|waker| contain(|| waker.wake()));
    }
}

#[derive(Default)]
struct SystemWall {
    listeners: StepListeners,
    reports_steps: Startable<bool>,
}

/// The listeners for the system's wall clock, or `None` if the system does not report its steps.
///
/// # Panics
///
/// If the thread that waits for those reports has to be started and cannot be.
pub(crate) fn system_listeners() -> Option<&'static StepListeners> {
    static WALL: PerProcess<SystemWall> = PerProcess::new();

    let SystemWall {
        listeners,
        reports_steps,
    } = WALL.get();
    let reports = reports_steps.get_or_start(|| {
        let Some(mut next_step) = sys::wall_steps()? else {
            return Ok(false);
        };
        thread::Builder::new()
            .name("tickwheel-wall".into())
            .spawn(move || {
                loop {
                    next_step();
                    listeners.notify();
                }
            })?;
        Ok(true)
    });
    reports
        .unwrap_or_else(|error| cannot_start(&error))
        .then_some(listeners)
}
