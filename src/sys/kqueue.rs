//! Apple's systems and FreeBSD: a kqueue that holds one `EVFILT_TIMER`.

use super::{
    Process, WallSteps,
    fd::{LONGEST, check},
};
use crate::{
    clock::{self, MICROSECOND, MILLISECOND, NEVER},
    util::sync::Mutex,
};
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
const NOTES: u32 = libc::NOTE_NSECONDS | libc::NOTE_CRITICAL;
#[cfg(not(target_vendor = "apple"))]
const NOTES: u32 = libc::NOTE_NSECONDS;

pub(crate) struct Alarm {
    queue: ManuallyDrop<OwnedFd>,
    process: Process,
    /// Keeps one thread's delete and add together.
    setting: Mutex<()>,
}

impl Alarm {
    pub(crate) fn new() -> io::Result<Self> {
        // SAFETY: the call takes no pointers, and a descriptor that it returns is new and ours.
        let queue = unsafe { OwnedFd::from_raw_fd(check(libc::kqueue())?) };
        // SAFETY: the descriptor is open, and the command takes an integer.
        check(unsafe { libc::fcntl(queue.as_raw_fd(), libc::F_SETFD, libc::FD_CLOEXEC) })?;
        Ok(Self {
            queue: ManuallyDrop::new(queue),
            process: Process::current(),
            setting: Mutex::new(()),
        })
    }

    pub(crate) fn set(&self, at: u64) {
        let _setting = self.setting.lock();
        // Deleting discards a pending expiry on every version of these systems; modifying does
        // not. It fails, harmlessly, if the alarm is off.
        let _ = self.change(libc::EV_DELETE, 0);
        if at != NEVER {
            // Relative, because an absolute time in nanoseconds means the wall clock.
            let delay = at.saturating_sub(clock::system_now());
            // A later deadline gets an early ring, which the contract allows.
            let delay = delay.clamp(1, clock::nanos(LONGEST));
            self.change(libc::EV_ADD | libc::EV_ONESHOT, delay)
                .expect("the system has room for one more kqueue timer");
        }
    }

    pub(crate) fn block(&self) {
        // SAFETY: all zeros is a valid `kevent`, and there is room for one, as the count says.
        unsafe {
            let mut event: libc::kevent = mem::zeroed();
            let queue = self.queue.as_raw_fd();
            libc::kevent(queue, ptr::null(), 0, &mut event, 1, ptr::null());
        }
    }

    fn change(&self, flags: u16, delay: u64) -> io::Result<libc::c_int> {
        // SAFETY: all zeros is a valid `kevent`.
        let mut event: libc::kevent = unsafe { mem::zeroed() };
        event.filter = libc::EVFILT_TIMER;
        event.flags = flags;
        event.fflags = NOTES;
        event.data = delay.min(isize::MAX as u64) as _;
        let queue = self.queue.as_raw_fd();
        // SAFETY: there is one change, as the count says. With no room for events it never blocks.
        check(unsafe { libc::kevent(queue, &event, 1, ptr::null_mut(), 0, ptr::null()) })
    }
}

/// A child of `fork` does not inherit a kqueue, so there its number may be some other file's.
impl Drop for Alarm {
    fn drop(&mut self) {
        if self.process.is_current() {
            // SAFETY: this is the field's last use.
            unsafe { ManuallyDrop::drop(&mut self.queue) };
        }
    }
}

impl AsFd for Alarm {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.queue.as_fd()
    }
}

/// These systems let a thread oversleep by a share of its sleep, up to an eighth, so it sleeps
/// that much less and comes back for the rest.
pub(crate) fn sleep_exactly(duration: Duration, sleep: impl FnOnce(Duration)) {
    sleep(duration - duration / 8);
}

pub(crate) fn wall_steps() -> io::Result<Option<WallSteps>> {
    Ok(None)
}

pub(super) fn copy_main_thread_settings() {}
