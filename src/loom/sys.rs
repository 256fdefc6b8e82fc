//! For the loom models: an alarm like a timerfd on their clock, in a process that never forks.

use super::WallSteps;
use crate::{
    clock::{MICROSECOND, NEVER},
    loom::{
        sync::{Step, thread, thread_local},
        world::{self, Event},
    },
};
use mio::{Events, Poll, Registry, Token, Waker};
use std::{
    cell::{Cell, RefCell},
    io,
    marker::PhantomData,
    os::fd::{AsFd, BorrowedFd},
    ptr,
    time::Duration,
};

pub(crate) const USUAL_WAKE_DELAY: u64 = 50 * MICROSECOND;
pub(crate) const MAX_WAKE_DELAY: u64 = 250 * MICROSECOND;

thread_local! {
    static NO_DESCRIPTORS: Cell<bool> = Cell::new(false);
    /// How long this thread stops before, and after, its next `Alarm::set` takes effect.
    static STALL: Cell<[Duration; 2]> = Cell::default();
}

/// The system's side of an alarm, which a model watches in place of a descriptor.
pub(crate) struct Timer {
    step: Step,
    expiry: Event,
}

impl Timer {
    fn all() -> &'static RefCell<Vec<&'static Self>> {
        static ALL: PerProcess<RefCell<Vec<&Timer>>> = PerProcess::new();
        ALL.get()
    }

    /// That of the first alarm that this run made.
    pub(crate) fn first() -> &'static Self {
        Self::all().borrow()[0]
    }

    /// Makes `Alarm::new` fail on this thread from now on.
    pub(crate) fn run_out() {
        NO_DESCRIPTORS.set(true);
    }

    /// Stops this thread for so long before and after it next sets an alarm, as preemption can.
    pub(crate) fn stall_next_set(before: Duration, after: Duration) {
        STALL.set([before, after]);
    }

    /// Waits as a level-triggered poller does, and returns whether the alarm has expired.
    pub(crate) fn level(&self, limit: u64) -> bool {
        // A `set` can erase the expiry after it has woken the thread, which then sleeps on.
        loop {
            self.step.take();
            if self.expiry.has_happened() || world::now() >= limit {
                return self.expiry.has_happened();
            }
            self.expiry.wait(limit);
        }
    }

    /// Waits as an edge-triggered poller does, which hears of each expiry once.
    pub(crate) fn edge(&self, limit: u64) -> bool {
        let expired = self.level(limit);
        if expired {
            self.expiry.set(NEVER);
        }
        expired
    }
}

pub(crate) struct Alarm {
    timer: &'static Timer,
    /// Only the system can put an event in mio's `Events`, so an expiry goes through a real waker.
    report: Option<Waker>,
}

impl Alarm {
    pub(crate) fn new() -> io::Result<Self> {
        if NO_DESCRIPTORS.get() {
            return Err(io::Error::other("no descriptors are left"));
        }
        let (step, expiry) = (Step::default(), Event::never());
        let timer = world::leak(Timer { step, expiry });
        Timer::all().borrow_mut().push(timer);
        world::count_descriptors(1);
        Ok(Self {
            timer,
            report: None,
        })
    }

    pub(crate) fn in_poll(registry: &Registry, token: Token) -> io::Result<Self> {
        let mut alarm = Self::new()?;
        alarm.report = Some(Waker::new(registry, token)?);
        Ok(alarm)
    }

    pub(crate) fn set(&self, at: u64) {
        let [before, after] = STALL.try_with(Cell::take).unwrap_or_default();
        thread::sleep(before);
        self.timer.step.take();
        self.timer.expiry.set(at);
        thread::sleep(after);
    }

    pub(crate) fn wait(
        &self,
        poll: &mut Poll,
        events: &mut Events,
        timeout: Option<Duration>,
    ) -> io::Result<()> {
        events.clear();
        if self.timer.edge(timeout.map_or(NEVER, thread::after)) {
            self.report.as_ref().expect("it is in a poll").wake()?;
            poll.poll(events, Some(Duration::ZERO))?;
        }
        Ok(())
    }

    pub(crate) fn poll_fd<'a>(&'a self, registry: &'a Registry) -> BorrowedFd<'a> {
        registry.as_fd()
    }

    pub(crate) fn block(&self) {
        self.timer.edge(NEVER);
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        world::count_descriptors(-1);
    }
}

impl AsFd for Alarm {
    fn as_fd(&self) -> BorrowedFd<'_> {
        panic!("a model's alarm has no descriptor: watch its `Timer`")
    }
}

pub(crate) fn copy_main_thread_settings() {}

pub(crate) fn sleep_exactly(duration: Duration, sleep: impl FnOnce(Duration)) {
    sleep(duration);
}

pub(crate) fn wall_steps() -> io::Result<Option<WallSteps>> {
    Ok(None)
}

#[derive(Clone, Copy)]
pub(crate) struct Process;

impl Process {
    pub(crate) fn current() -> Self {
        Self
    }

    pub(crate) fn is_current(self) -> bool {
        true
    }
}

/// A global that each run of a model makes afresh. The byte gives it an address of its own.
pub(crate) struct PerProcess<T>(PhantomData<fn() -> T>, #[expect(dead_code)] u8);

impl<T: Default + 'static> PerProcess<T> {
    pub(crate) const fn new() -> Self {
        Self(PhantomData, 0)
    }

    pub(crate) fn get(&self) -> &T {
        world::global(ptr::from_ref(self).addr())
    }
}
