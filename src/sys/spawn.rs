//! Starts threads that are the same whichever thread starts them.

use super::backend::copy_main_thread_settings;
use crate::util::sync::thread::{Builder, JoinHandle};
use std::io;

/// Starts a thread that takes no signals and is scheduled as the process's main thread is.
pub(crate) fn spawn(
    name: String,
    body: impl FnOnce() + Send + 'static,
) -> io::Result<JoinHandle<()>> {
    // The thread inherits the mask, so there is no moment at which a signal could reach it.
    with_signals_blocked(|| {
        Builder::new().name(name).spawn(|| {
            copy_main_thread_settings();
            body();
        })
    })
}

#[cfg(unix)]
fn with_signals_blocked<R>(action: impl FnOnce() -> R) -> R {
    use libc::{SIG_SETMASK, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
    use std::{mem, ptr};

    // SAFETY: all zeros is a valid `sigset_t`, and both sets outlive the calls that use them.
    let before = unsafe {
        let (mut blocked, mut before): (libc::sigset_t, libc::sigset_t) = mem::zeroed();
        libc::sigfillset(&mut blocked);
        // A thread raises these itself, and blocking one would kill the process without its handler.
        for fault in [SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP] {
            libc::sigdelset(&mut blocked, fault);
        }
        libc::pthread_sigmask(SIG_SETMASK, &blocked, &mut before);
        before
    };
    let result = action();
    // SAFETY: `before` is the mask that the call above wrote.
    unsafe { libc::pthread_sigmask(SIG_SETMASK, &before, ptr::null_mut()) };
    result
}

#[cfg(not(unix))]
fn with_signals_blocked<R>(action: impl FnOnce() -> R) -> R {
    action()
}
