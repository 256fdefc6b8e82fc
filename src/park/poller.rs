//! A mio `Poll` that also returns at a [`Wakeup`].

use super::{
    wait::{Park, Wait},
    wakeup::{Signal, Wakeup},
};
use crate::{
    clock::{self, NEVER},
    sys::Alarm,
};
use mio::{Events, Poll, Registry, Token};
use std::{
    io,
    ops::{ControlFlow, RangeInclusive},
    sync::Arc,
    time::Duration,
};

const ALARM: Token = Token(usize::MAX - 1);

/// The tokens that a [`Reactor`](crate::Reactor) keeps for itself. Register nothing with them,
/// and skip the events that carry them.
pub const RESERVED_TOKENS: RangeInclusive<Token> = ALARM..=Token(usize::MAX);

pub(crate) struct Poller {
    poll: Poll,
    pub(crate) wakeup: Arc<Wakeup>,
    /// The due time that the alarm is known to be set for, and not yet to have rung for. A loop
    /// that is busy with I/O then makes no system call for its timers.
    armed_for: Option<u64>,
}

impl Poller {
    pub(crate) fn new(wait: Wait) -> io::Result<Self> {
        let poll = Poll::new()?;
        let alarm = Alarm::in_poll(poll.registry(), ALARM)?;
        Ok(Self {
            poll,
            wakeup: Wakeup::new(Signal::Alarm(alarm), wait),
            armed_for: Some(NEVER),
        })
    }

    pub(crate) fn registry(&self) -> &Registry {
        self.poll.registry()
    }

    /// [`Wakeup::reset`], keeping `armed_for` right.
    #[inline]
    pub(crate) fn reset(&mut self, at: u64) {
        if Some(self.wakeup.reset(at)) != self.armed_for || Some(at) != self.armed_for {
            self.armed_for = None;
        }
    }

    /// [`Wakeup::rearm`], unless the alarm is already right.
    pub(crate) fn rearm(&mut self) {
        rearm(&self.wakeup, &mut self.armed_for);
    }

    /// Waits until the wake-up is due, I/O is ready or `max_wait` has passed, and returns the time.
    /// It looks for I/O at least once.
    #[inline]
    pub(crate) fn wait(
        &mut self,
        events: &mut Events,
        max_wait: Option<Duration>,
    ) -> io::Result<u64> {
        let limit = match max_wait {
            Some(max_wait) => clock::system_now().saturating_add(clock::nanos(max_wait)),
            None => NEVER,
        };
        let mut park = InPoll {
            poll: &mut self.poll,
            wakeup: &self.wakeup,
            armed_for: &mut self.armed_for,
            events,
            limit,
            polled: false,
            result: Ok(()),
        };
        let mut now = self.wakeup.wait_in(&mut park);
        if !park.polled {
            let _ = park.poll(now);
            now = clock::system_now();
        }
        park.result.map(|()| now)
    }
}

fn rearm(wakeup: &Wakeup, armed_for: &mut Option<u64>) {
    let due = wakeup.latest_due();
    if armed_for.replace(due) != Some(due) {
        wakeup.rearm();
    }
}

struct InPoll<'a> {
    poll: &'a mut Poll,
    wakeup: &'a Wakeup,
    armed_for: &'a mut Option<u64>,
    events: &'a mut Events,
    limit: u64,
    polled: bool,
    result: io::Result<()>,
}

impl InPoll<'_> {
    fn poll_for(&mut self, timeout: Option<Duration>) -> ControlFlow<()> {
        self.polled = true;
        let alarm = self.wakeup.alarm().expect("a poller has an alarm");
        match alarm.wait(self.poll, self.events, timeout) {
            Err(error) if error.kind() != io::ErrorKind::Interrupted => {
                self.result = Err(error);
                return ControlFlow::Break(());
            }
            _ => {}
        }
        let mut flow = ControlFlow::Continue(());
        for event in self.events.iter() {
            match event.token() {
                ALARM => *self.armed_for = None,
                _ => flow = ControlFlow::Break(()),
            }
        }
        if flow.is_continue() && !self.events.is_empty() && self.events.capacity() == 1 {
            // The alarm took the only room, which I/O may have wanted.
            return self.poll_for(Some(Duration::ZERO));
        }
        flow
    }
}

impl Park for InPoll<'_> {
    #[inline]
    fn deadline(&self) -> u64 {
        self.wakeup.due()
    }

    fn park(&mut self, now: u64, _until: u64) -> ControlFlow<()> {
        if now >= self.limit {
            return ControlFlow::Break(());
        }
        rearm(self.wakeup, self.armed_for);
        let timeout = (self.limit != NEVER).then(|| Duration::from_nanos(self.limit - now));
        let flow = self.poll_for(timeout);
        if flow.is_continue() {
            // An alarm that is the poll's own timeout rings without an event.
            *self.armed_for = None;
        }
        self.wakeup.learn_delay();
        flow
    }

    #[inline]
    fn poll(&mut self, now: u64) -> ControlFlow<()> {
        self.poll_for(Some(Duration::ZERO))?;
        if now >= self.limit {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }
}
