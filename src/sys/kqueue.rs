//! Apple's systems and FreeBSD: a kqueue that holds one `EVFILT_TIMER`.

use super::{
    Process, WallSteps,
    fd::{LONGEST, check, poll_up_to, register},
};
use crate::{
    clock::{self, MICROSECOND, MILLISECOND, NEVER},
    util::sync::{AtomicBool, Mutex, Ordering::Relaxed},
};
use mio::{Events, Poll, Registry, Token};
use std::{
    io,
    mem::{self, ManuallyDrop},
    os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd},
    ptr,
    time::Duration,
};

pub(crate) const USUAL_WAKE_DELAY: u64 = 100 * MICROSECOND;
pub(crate) const MAX_WAKE_DELAY: u64 = MILLISECOND;

/// Without `NOTE_CRITICAL`, macOS coalesces the timer with others.
#[cfg(target_vendor = "apple")]
const EXACT: u32 = libc::NOTE_CRITICAL;
#[cfg(not(target_vendor = "apple"))]
const EXACT: u32 = 0;

pub(crate) struct Alarm {
    queue: Queue,
    /// Keeps one thread's delete and add together.
    setting: Mutex<()>,
    /// In a poll.
    relay: Option<Relay>,
}

impl Alarm {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self {
            queue: Queue::new()?,
            setting: Mutex::new(()),
            relay: None,
        })
    }

    pub(crate) fn in_poll(registry: &Registry, token: Token) -> io::Result<Self> {
        let mut alarm = Self::new()?;
        register(alarm.as_fd(), registry, token)?;
        alarm.relay = Some(Relay {
            queue: Queue::new()?,
            in_use: AtomicBool::new(false),
        });
        Ok(alarm)
    }

    pub(crate) fn set(&self, at: u64) {
        let _setting = self.setting.lock();
        // Deleting discards a pending expiry on every version of these systems; modifying does not.
        let mut timer = event(0, libc::EVFILT_TIMER);
        self.queue.delete(timer);
        if at != NEVER {
            // Relative, because an absolute time in nanoseconds means the wall clock. A later
            // deadline gets an early ring, which the contract allows.
            let delay = at.saturating_sub(clock::system_now());
            let delay = delay.clamp(1, clock::nanos(LONGEST));
            // Where `data` has 32 bits it holds only 2.1 s of nanoseconds.
            let (unit, amount) = match delay.try_into() {
                Ok(nanoseconds) => (libc::NOTE_NSECONDS, nanoseconds),
                Err(_) => (libc::NOTE_SECONDS, (delay / 1_000_000_000) as _),
            };
            (timer.flags, timer.fflags, timer.data) = (libc::EV_ONESHOT, unit | EXACT, amount);
            let added = self.queue.add(timer);
            added.expect("the system has room for one more kqueue timer");
        }
    }

    pub(crate) fn block(&self) {
        let (queue, mut rung) = (self.as_fd().as_raw_fd(), event(0, 0));
        // SAFETY: there is room for one event, as the count says.
        unsafe { libc::kevent(queue, ptr::null(), 0, &mut rung, 1, ptr::null()) };
    }

    pub(crate) fn wait(
        &self,
        poll: &mut Poll,
        events: &mut Events,
        timeout: Option<Duration>,
    ) -> io::Result<()> {
        let result = poll_up_to(poll, events, timeout);
        match &self.relay {
            Some(relay) if relay.in_use.load(Relaxed) => relay.watch(poll.registry()).and(result),
            _ => result,
        }
    }

    pub(crate) fn poll_fd<'a>(&'a self, registry: &'a Registry) -> BorrowedFd<'a> {
        let relay = self.relay.as_ref().expect("the alarm is in a poll");
        if !relay.in_use.swap(true, Relaxed) {
            let watching = relay.watch(registry);
            watching.expect("the system has room for one more kqueue event");
        }
        relay.queue.fd.as_fd()
    }
}

impl AsFd for Alarm {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.queue.fd.as_fd()
    }
}

/// A kqueue that holds the poll's kqueue, and stands for it in another poller.
///
/// While events are left over in the poll's own kqueue, nothing makes it tell a parent again. macOS
/// does so only when a queue stops being empty, and FreeBSD only for an event that is not queued
/// yet, which the alarm's may be. This one is emptied after each wait, so leftovers make a new edge.
struct Relay {
    queue: Queue,
    /// Until the descriptor is asked for, it costs a wait no system calls.
    in_use: AtomicBool,
}

impl Relay {
    fn watch(&self, poll: &Registry) -> io::Result<()> {
        let readable = event(poll.as_raw_fd() as usize, libc::EVFILT_READ);
        self.queue.delete(readable);
        self.queue.add(readable)
    }
}

struct Queue {
    fd: ManuallyDrop<OwnedFd>,
    process: Process,
}

impl Queue {
    fn new() -> io::Result<Self> {
        // SAFETY: the call takes no pointers, and a descriptor that it returns is new and ours.
        let fd = unsafe { OwnedFd::from_raw_fd(check(libc::kqueue())?) };
        // SAFETY: the descriptor is open, and the command takes an integer.
        check(unsafe { libc::fcntl(fd.as_raw_fd(), libc::F_SETFD, libc::FD_CLOEXEC) })?;
        Ok(Self {
            fd: ManuallyDrop::new(fd),
            process: Process::current(),
        })
    }

    fn add(&self, mut event: libc::kevent) -> io::Result<()> {
        event.flags |= libc::EV_ADD;
        self.change(&event)
    }

    /// It is harmless if the event is not there.
    fn delete(&self, mut event: libc::kevent) {
        event.flags = libc::EV_DELETE;
        _ = self.change(&event);
    }

    fn change(&self, event: &libc::kevent) -> io::Result<()> {
        let queue = self.fd.as_raw_fd();
        // SAFETY: there is one change, as the count says. With no room for events it never blocks.
        check(unsafe { libc::kevent(queue, event, 1, ptr::null_mut(), 0, ptr::null()) }).map(drop)
    }
}

/// A child of `fork` does not inherit a kqueue, so there its number may be some other file's.
impl Drop for Queue {
    fn drop(&mut self) {
        if self.process.is_current() {
            // SAFETY: this is the field's last use.
            unsafe { ManuallyDrop::drop(&mut self.fd) };
        }
    }
}

fn event(ident: usize, filter: i16) -> libc::kevent {
    libc::kevent {
        ident,
        filter,
        // SAFETY: all zeros is a valid `kevent`.
        ..unsafe { mem::zeroed() }
    }
}

/// At the default quality of service, Apple's systems let a thread oversleep by a quarter of its
/// sleep, and FreeBSD by less. Four fifths and a quarter of that make the whole, so the thread
/// sleeps that long and comes back for the rest.
pub(crate) fn sleep_exactly(duration: Duration, sleep: impl FnOnce(Duration)) {
    sleep(duration - duration / 5);
}

pub(crate) fn wall_steps() -> io::Result<Option<WallSteps>> {
    Ok(None)
}

pub(super) fn copy_main_thread_settings() {}
