//! Interrupts system calls with a signal that does nothing else. Only Unix has signals.

#[cfg(unix)]
pub use unix::{enlist, interrupt_one};

#[cfg(not(unix))]
pub fn enlist() {}

#[cfg(not(unix))]
pub fn interrupt_one(_: &mut fastrand::Rng) {}

pub static HANDLED: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);

#[cfg(unix)]
mod unix {
    use std::sync::atomic::Ordering::Relaxed;
    use std::sync::{Mutex, MutexGuard, Once};
    use std::{mem, ptr};

    /// Each is a `pthread_t` of a thread that is still running.
    fn targets() -> MutexGuard<'static, Vec<usize>> {
        static TARGETS: Mutex<Vec<usize>> = Mutex::new(Vec::new());
        TARGETS.lock().expect("a panic ends the process")
    }

    struct Target(usize);

    impl Target {
        fn new() -> Self {
            // SAFETY: the call has no preconditions.
            let thread = unsafe { libc::pthread_self() } as usize;
            targets().push(thread);
            Self(thread)
        }
    }

    impl Drop for Target {
        fn drop(&mut self) {
            targets().retain(|&thread| thread != self.0);
        }
    }

    /// Makes this thread a target until it exits.
    pub fn enlist() {
        static HANDLER: Once = Once::new();
        HANDLER.call_once(install_handler);
        thread_local!(static TARGET: Target = Target::new());
        TARGET.with(|_| ());
    }

    /// Without `SA_RESTART`, so that the calls fail with `EINTR`.
    fn install_handler() {
        extern "C" fn count(_: libc::c_int) {
            super::HANDLED.fetch_add(1, Relaxed);
        }

        // SAFETY: all zeros is a valid `sigaction`, and the handler only adds to an atomic.
        let result = unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            action.sa_sigaction = count as *const () as usize;
            libc::sigaction(libc::SIGUSR1, &action, ptr::null_mut())
        };
        assert_eq!(result, 0, "SIGUSR1 takes a handler");
    }

    pub fn interrupt_one(random: &mut fastrand::Rng) {
        let targets = targets();
        if let Some(&thread) = random.choice(targets.iter()) {
            // SAFETY: a thread takes the lock to leave the list before it exits, and we hold it.
            unsafe { libc::pthread_kill(thread as libc::pthread_t, libc::SIGUSR1) };
        }
    }
}
