//! Every other system: mio's own timeout, which is in whole milliseconds.
//!
//! The waiter stores `waiting` and then loads `at`; a setter stores `at` and then loads `waiting`.
//! All four are sequentially consistent, so the waiter sees the new time or the setter wakes it.

use super::WallSteps;
use crate::{
    clock::{self, MILLISECOND, NEVER},
    util::sync::{AtomicBool, AtomicU64, Ordering::SeqCst},
};
use mio::{Events, Poll, Registry, Token, Waker};
use std::{io, time::Duration};

pub(crate) const USUAL_WAKE_DELAY: u64 = 3 * MILLISECOND / 2;
/// Two ticks of a system that has a hundred a second.
pub(crate) const MAX_WAKE_DELAY: u64 = 20 * MILLISECOND;

/// Within every poller's range. A later deadline gets an early return, which the contract allows.
const LONGEST: Duration = Duration::from_millis(i32::MAX as u64);

pub(crate) struct Alarm {
    at: AtomicU64,
    waiting: AtomicBool,
    waker: Waker,
}

impl Alarm {
    /// This alarm exists only in a poll.
    pub(crate) fn new() -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(crate) fn block(&self) {
        unreachable!("only an alarm from `new` is blocked on")
    }

    pub(crate) fn in_poll(registry: &Registry, token: Token) -> io::Result<Self> {
        let waker = Waker::new(registry, token)?;
        Ok(Self {
            at: AtomicU64::new(NEVER),
            waiting: AtomicBool::new(false),
            waker,
        })
    }

    pub(crate) fn set(&self, at: u64) {
        if self.at.swap(at, SeqCst) > at && self.waiting.load(SeqCst) {
            self.waker.wake().expect("an open poller can be woken");
        }
    }

    pub(crate) fn wait(
        &self,
        poll: &mut Poll,
        events: &mut Events,
        timeout: Option<Duration>,
    ) -> io::Result<()> {
        self.waiting.store(true, SeqCst);
        let at = self.at.load(SeqCst);
        let left = (at != NEVER).then(|| at.saturating_sub(clock::system_now()));
        let timeout = left.map(Duration::from_nanos).into_iter().chain(timeout);
        let result = poll.poll(events, timeout.min().map(|timeout| timeout.min(LONGEST)));
        self.waiting.store(false, SeqCst);
        result
    }
}

pub(crate) fn sleep_exactly(duration: Duration, sleep: impl FnOnce(Duration)) {
    sleep(duration);
}

pub(crate) fn wall_steps() -> io::Result<Option<WallSteps>> {
    Ok(None)
}

pub(super) fn copy_main_thread_settings() {}
