//! What the back ends whose alarm is a descriptor have in common.

use mio::{Events, Interest, Poll, Registry, Token, unix::SourceFd};
use std::{
    io,
    os::fd::{AsRawFd, BorrowedFd},
    time::Duration,
};

/// About two years. Apple's `kevent` refuses a timeout of more than 2³¹ s, and FreeBSD's timers
/// overflow when the delay and the time since boot come to that.
pub(super) const LONGEST: Duration = Duration::from_secs(1 << 26);

pub(super) fn register(alarm: BorrowedFd<'_>, registry: &Registry, token: Token) -> io::Result<()> {
    registry.register(&mut SourceFd(&alarm.as_raw_fd()), token, Interest::READABLE)
}

#[inline]
pub(super) fn poll_up_to(
    poll: &mut Poll,
    events: &mut Events,
    timeout: Option<Duration>,
) -> io::Result<()> {
    poll.poll(events, timeout.map(|timeout| timeout.min(LONGEST)))
}

/// Turns a system call's -1 into its error.
pub(super) fn check(result: libc::c_int) -> io::Result<libc::c_int> {
    if result < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(result)
    }
}
