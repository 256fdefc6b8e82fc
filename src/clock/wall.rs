//! Tasks that want to know when a wall clock is stepped.

use crate::{
    util::{contain, sync::Mutex},
    wheel::{Key, Wheel},
};
use std::{iter, mem, task::Waker};

/// Wakers to wake at the next step. The wheel serves only as storage with safe keys.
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
        for waker in wakers {
            contain(|| waker.wake());
        }
    }
}
