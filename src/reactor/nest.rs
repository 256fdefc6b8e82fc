//! A reactor as a source in someone else's poller.

use super::Reactor;
use crate::sys::source_from_fd;
use std::{
    os::fd::{AsFd, BorrowedFd},
    sync::atomic::Ordering::Relaxed,
};

/// The descriptor is readable when the reactor needs polling. Once it has been asked for, `insert`
/// and `reset` set the alarm themselves.
impl<T> AsFd for Reactor<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        if !self.nested.swap(true, Relaxed) {
            // Remotes may have sent timers without notifying. One poll finds them.
            self.poller.wakeup.lower(if self.inbox.get().is_some() {
                0
            } else {
                self.next_due()
            });
            self.poller.wakeup.rearm();
        }
        let alarm = self.poller.wakeup.alarm().expect("a poller has an alarm");
        alarm.poll_fd(self.registry())
    }
}

source_from_fd!(<T> Reactor<T>);
