//! Sleeps, callbacks and remote timers behind one interface, which writes what it does in the ledger.

use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use fastrand::Rng;
use tickwheel::{RemoteKey, Sleep, TimerHandle};

use crate::event_loop::remote;
use crate::ledger::{Kind, Record};
use crate::watch::{fault, wait_until};

/// No timer with this delay fires during a run, which lasts a year at most.
const FAR: Duration = Duration::from_secs(2 * 365 * 24 * 3600);

/// From zero to 134 ms, each power of two as likely as any other.
pub fn near(random: &mut Rng) -> Duration {
    let bits = random.u32(6..=27);
    Duration::from_nanos(random.u64(..1 << bits) & !63)
}

/// Mostly [`near`], and otherwise up to 39 hours: on every level of the wheel, and beyond it.
pub fn any(random: &mut Rng) -> Duration {
    match random.u8(..8) {
        0 => near(random) * (1 << random.u32(..=20)),
        _ => near(random),
    }
}

pub fn far(random: &mut Rng) -> Duration {
    FAR + any(random)
}

pub struct Timer {
    record: Arc<Record>,
    /// It must have ended by about this time.
    due: Instant,
    handle: Handle,
}

enum Handle {
    Sleep(Sleep),
    Callback(TimerHandle),
    Remote(RemoteKey),
    Ended,
}

impl Timer {
    /// Arms a timer of a random kind.
    pub fn arm(random: &mut Rng, delay: Duration) -> Self {
        let due = Instant::now() + delay;
        let kind = [Kind::Sleep, Kind::Callback, Kind::Remote][random.usize(..3)];
        let record = Record::open(kind, due);
        let copy = record.clone();
        let handle = match kind {
            Kind::Sleep if random.bool() => poll(tickwheel::sleep(delay), copy),
            Kind::Sleep => poll(tickwheel::sleep_until(due), copy),
            Kind::Callback => Handle::Callback(tickwheel::call_at(due, move || copy.fire())),
            Kind::Remote => Handle::Remote(remote().insert(due, copy).expect("it never closes")),
        };
        Self {
            record,
            due,
            handle,
        }
    }

    pub fn is_distant(&self) -> bool {
        self.due > Instant::now() + Duration::from_millis(20)
    }

    pub fn reset(&mut self, delay: Duration) {
        let due = Instant::now() + delay;
        let certain = match &mut self.handle {
            Handle::Sleep(sleep) => {
                Pin::new(sleep).reset(due);
                self.record.is_in_time()
            }
            Handle::Callback(handle) if handle.reset(delay) => true,
            Handle::Remote(key) => remote().reset(*key, due) && self.record.is_in_time(),
            Handle::Callback(_) | Handle::Ended => return,
        };
        self.record.reset(due, certain);
        self.due = if certain { due } else { due.max(self.due) };
    }

    pub fn cancel(&mut self) {
        let certain = match mem::replace(&mut self.handle, Handle::Ended) {
            Handle::Sleep(sleep) => {
                drop(sleep);
                self.record.is_in_time()
            }
            Handle::Callback(handle) if handle.cancel() => true,
            Handle::Remote(key) => remote().cancel(key) && self.record.is_in_time(),
            Handle::Callback(_) | Handle::Ended => return,
        };
        self.record.cancel(certain);
    }

    /// Polls a sleep with a new waker, as a task that has moved would. In the ledger, that cancels
    /// one timer and arms another.
    pub fn poll_again(&mut self) {
        match mem::replace(&mut self.handle, Handle::Ended) {
            Handle::Sleep(sleep) => {
                let record = Record::open(Kind::Sleep, sleep.deadline().into());
                self.handle = poll(sleep, record.clone());
                let old = mem::replace(&mut self.record, record);
                old.cancel(old.is_in_time());
            }
            other => self.handle = other,
        }
    }

    /// A sleep is polled only if it has been woken, so that polling cannot hide a lost wake.
    pub fn has_ended(&mut self) -> bool {
        match self.handle {
            Handle::Sleep(_) if self.record.has_fired() => self.poll_again(),
            Handle::Callback(_) | Handle::Remote(_) => return self.record.has_fired(),
            _ => {}
        }
        matches!(self.handle, Handle::Ended)
    }

    /// Waits for it to end, and calls it lost if it does not.
    pub fn settle(mut self) {
        if !wait_until(self.due, || self.has_ended()) {
            let (kind, late) = (self.record.kind(), self.due.elapsed());
            fault(format!("a {kind:?} timer was lost: it is {late:.1?} late"));
        }
    }
}

fn poll(mut sleep: Sleep, record: Arc<Record>) -> Handle {
    let waker = Waker::from(record);
    let mut context = Context::from_waker(&waker);
    if Pin::new(&mut sleep).poll(&mut context).is_pending() {
        return Handle::Sleep(sleep);
    }
    // Completing counts as firing.
    waker.wake();
    Handle::Ended
}
