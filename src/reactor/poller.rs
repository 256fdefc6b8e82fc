//! A mio `Poll` that also wakes for a [`Bell`].

use super::{
    bell::{Bell, Ringer},
    wait::{Bed, Wait},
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
    pub(crate) bell: Arc<Bell>,
    /// The due time that the alarm is known to be set for, and not yet to have rung for. A loop
    /// that is busy with I/O then makes no system call for its timers.
    synced: Option<u64>,
    /// Whether the last poll reported the alarm.
    rang: bool,
}

impl Poller {
    pub(crate) fn new(wait: Wait) -> io::Result<Self> {
        let poll = Poll::new()?;
        let alarm = Alarm::in_poll(poll.registry(), ALARM)?;
        Ok(Self {
            poll,
            bell: Arc::new(Bell::new(Ringer::Alarm(alarm), wait)),
            synced: Some(NEVER),
            rang: false,
        })
    }

    pub(crate) fn registry(&self) -> &Registry {
        self.poll.registry()
    }

    /// [`Bell::reset`], for a waiter that relies on `synced`.
    #[inline]
    pub(crate) fn reset(&mut self, at: u64) {
        if Some(self.bell.reset(at)) != self.synced || Some(at) != self.synced {
            self.synced = None;
        }
    }

    pub(crate) fn sync(&mut self) {
        sync(&self.bell, &mut self.synced);
    }

    /// Waits until the bell is due, I/O is ready or `max_wait` has passed, and returns the time.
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
        let Self {
            poll,
            bell,
            synced,
            rang,
        } = self;
        let mut bed = InPoll {
            poll,
            bell,
            synced,
            rang,
            events,
            limit,
            polled: false,
            result: Ok(()),
        };
        let mut now = bell.wait_in(&mut bed);
        if !bed.polled {
            let _ = bed.glance(now);
            now = clock::system_now();
        }
        bed.result.map(|()| now)
    }

    /// Waits for the bell, for a thread that has no I/O and has changed the due time.
    pub(crate) fn wait_for_bell(&mut self, events: &mut Events) {
        self.synced = None;
        if self.bell.due() > clock::system_now() {
            // Polling our own descriptor fails only if someone else has closed it.
            self.wait(events, None)
                .expect("the timer thread's poller works");
        }
    }
}

fn sync(bell: &Bell, synced: &mut Option<u64>) {
    let due = bell.due();
    if synced.replace(due) != Some(due) {
        bell.sync();
    }
}

struct InPoll<'a> {
    poll: &'a mut Poll,
    bell: &'a Bell,
    synced: &'a mut Option<u64>,
    rang: &'a mut bool,
    events: &'a mut Events,
    limit: u64,
    polled: bool,
    result: io::Result<()>,
}

impl InPoll<'_> {
    fn poll(&mut self, timeout: Option<Duration>) -> ControlFlow<()> {
        (self.polled, *self.rang) = (true, false);
        let alarm = self.bell.alarm().expect("a poller's bell has an alarm");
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
                ALARM => (*self.synced, *self.rang) = (None, true),
                _ => flow = ControlFlow::Break(()),
            }
        }
        if flow.is_continue() && !self.events.is_empty() && self.events.capacity() == 1 {
            // The alarm took the only room, which I/O may have wanted.
            return self.poll(Some(Duration::ZERO));
        }
        flow
    }
}

impl Bed for InPoll<'_> {
    #[inline]
    fn deadline(&self) -> u64 {
        self.bell.due()
    }

    fn sleep(&mut self, now: u64, _until: u64) -> ControlFlow<()> {
        if now >= self.limit {
            return ControlFlow::Break(());
        }
        // An alarm that has just rung needs no turning off. If it has been set again since, that
        // costs one wake-up for nothing. `note` sees the latest due time, which a load need not.
        if !(*self.rang && self.bell.note(NEVER) == NEVER) {
            sync(self.bell, self.synced);
        }
        let flow = self.poll((self.limit != NEVER).then(|| Duration::from_nanos(self.limit - now)));
        self.bell.woke();
        flow
    }

    #[inline]
    fn glance(&mut self, now: u64) -> ControlFlow<()> {
        self.poll(Some(Duration::ZERO))?;
        if now >= self.limit {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }
}
