//! Waiting for a time: the next wake-up, the wait strategies and the mio poller.

#[cfg(not(web))]
pub(crate) mod poller;
pub(crate) mod thread;
pub(crate) mod wait;
pub(crate) mod wakeup;
