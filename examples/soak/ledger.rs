//! The proof that each timer ended exactly once, and not early.
//!
//! A timer's owner and the library each hold its [`Record`]. The library's copy is the waker, the
//! callback or the value, so nothing can happen to a record once both copies are gone. That is when
//! it is judged.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::Wake;
use std::time::Instant;

use crate::watch::fault;

pub static ARMED: AtomicU64 = AtomicU64::new(0);
pub static RESETS: AtomicU64 = AtomicU64::new(0);
pub static FIRED: AtomicU64 = AtomicU64::new(0);
pub static CANCELLED: AtomicU64 = AtomicU64::new(0);

/// Records that have yet to be judged. It is exact while no thread arms timers.
pub fn open() -> u64 {
    let ended = FIRED.load(Relaxed) + CANCELLED.load(Relaxed);
    ARMED.load(Relaxed).saturating_sub(ended)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Sleep,
    Callback,
    Remote,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Duty {
    Fire,
    StaySilent,
    /// It was cancelled too late to be sure.
    Either,
}

#[derive(Debug)]
struct History {
    kind: Kind,
    duty: Duty,
    not_before: Instant,
    fired_at: Option<Instant>,
    firings: u8,
}

impl History {
    fn fault(&self) -> Option<String> {
        let early = self.fired_at.filter(|&at| at < self.not_before);
        match (self.firings, self.duty, early) {
            (_, _, Some(at)) => Some(format!("fired {:?} early", self.not_before - at)),
            (2.., _, _) => Some(format!("fired {} times", self.firings)),
            (1, Duty::StaySilent, _) => Some("fired after it was cancelled".into()),
            (0, Duty::Fire, _) => Some("was dropped without firing".into()),
            _ => None,
        }
    }
}

pub struct Record(Mutex<History>);

impl Record {
    pub fn open(kind: Kind, deadline: Instant) -> Arc<Self> {
        ARMED.fetch_add(1, Relaxed);
        Arc::new(Self(Mutex::new(History {
            kind,
            duty: Duty::Fire,
            not_before: deadline,
            fired_at: None,
            firings: 0,
        })))
    }

    fn history(&self) -> MutexGuard<'_, History> {
        self.0.lock().expect("a panic ends the process")
    }

    pub fn fire(&self) {
        let now = Instant::now();
        let mut history = self.history();
        history.fired_at.get_or_insert(now);
        history.firings = history.firings.saturating_add(1);
    }

    pub fn has_fired(&self) -> bool {
        self.history().firings > 0
    }

    pub fn kind(&self) -> Kind {
        self.history().kind
    }

    /// Whether a reset or a cancel that has just returned came before the deadline.
    pub fn is_in_time(&self) -> bool {
        Instant::now() < self.history().not_before
    }

    /// Unless the reset is `certain` to have taken effect, the old deadline stays allowed.
    pub fn reset(&self, deadline: Instant, certain: bool) {
        RESETS.fetch_add(1, Relaxed);
        let mut history = self.history();
        if certain || deadline < history.not_before {
            history.not_before = deadline;
        }
    }

    pub fn cancel(&self, certain: bool) {
        self.history().duty = match certain {
            true => Duty::StaySilent,
            false => Duty::Either,
        };
    }
}

impl Wake for Record {
    fn wake(self: Arc<Self>) {
        self.fire();
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        let history = self.history();
        if let Some(what) = history.fault() {
            fault(format!("a {:?} timer {what}", history.kind));
        }
        match history.firings {
            0 => CANCELLED.fetch_add(1, Relaxed),
            _ => FIRED.fetch_add(1, Relaxed),
        };
    }
}

#[test]
fn only_a_timer_that_ends_once_and_on_time_passes() {
    use std::time::Duration;

    let start = Instant::now();
    let passes = |duty, firings, fired_after| {
        let history = History {
            kind: Kind::Sleep,
            duty,
            not_before: start + Duration::from_nanos(1000),
            fired_at: (firings > 0).then(|| start + Duration::from_nanos(fired_after)),
            firings,
        };
        history.fault().is_none()
    };
    for (duty, unfired, fired) in [
        (Duty::Fire, false, true),
        (Duty::StaySilent, true, false),
        (Duty::Either, true, true),
    ] {
        assert_eq!(passes(duty, 0, 0), unfired);
        assert_eq!(passes(duty, 1, 1000), fired);
        assert!(!passes(duty, 1, 900));
        assert!(!passes(duty, 2, 1000));
    }
}
