//! What the back ends whose alarm is a descriptor have in common.

use super::Alarm;
use mio::{Events, Interest, Poll, Registry, Token, unix::SourceFd};
use std::{
    io,
    os::fd::{AsFd, AsRawFd},
    time::Duration,
};

/// mio passes any timeout on to `kevent`, and Apple's refuses a longer one than this, some 68 years.
pub(super) const LONGEST: Duration = Duration::from_secs(i32::MAX as u64);

impl Alarm {
    pub(crate) fn in_poll(registry: &Registry, token: Token) -> io::Result<Self> {
        let alarm = Self::new()?;
        registry.register(
            &mut SourceFd(&alarm.as_fd().as_raw_fd()),
            token,
            Interest::READABLE,
        )?;
        Ok(alarm)
    }

    pub(crate) fn wait(
        &self,
        poll: &mut Poll,
        events: &mut Events,
        timeout: Option<Duration>,
    ) -> io::Result<()> {
        poll.poll(events, timeout.map(|timeout| timeout.min(LONGEST)))
    }
}

/// Turns a system call's -1 into its error.
pub(super) fn check(result: libc::c_int) -> io::Result<libc::c_int> {
    if result < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(result)
    }
}
