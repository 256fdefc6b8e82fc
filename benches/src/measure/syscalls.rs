//! Counts this process's own system calls, with no privilege and no tracing tool.
//!
//! A seccomp filter reports each call to a counting thread, which lets it proceed. That makes
//! calls slow, so a process that counts them reports no times.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock};
use std::{io, mem, thread};

use nix::libc;

static COUNT: AtomicU64 = AtomicU64::new(0);

/// System calls since [`watch`].
pub fn count() -> u64 {
    COUNT.load(SeqCst)
}

/// Starts counting for the calling thread and for every thread started after this.
pub fn watch() {
    let listener = Arc::new(OnceLock::new());
    let shared = Arc::clone(&listener);
    // Started before the filter exists, so it is not subject to it. It cannot sleep until the
    // listener is there, because waking it would be a system call that only it can let through.
    thread::spawn(move || {
        while shared.get().is_none() {
            thread::yield_now();
        }
        serve(*shared.wait());
    });
    listener.set(install_filter()).unwrap();

    let before = count();
    nix::unistd::getppid();
    assert_eq!(count(), before + 1, "system calls are not being counted");
}

fn install_filter() -> libc::c_int {
    nix::sys::prctl::set_no_new_privs().unwrap();
    let mut report_all = libc::sock_filter {
        code: (libc::BPF_RET | libc::BPF_K) as u16,
        jt: 0,
        jf: 0,
        k: libc::SECCOMP_RET_USER_NOTIF,
    };
    let program = libc::sock_fprog {
        len: 1,
        filter: &raw mut report_all,
    };
    let (mode, flags) = (
        libc::SECCOMP_SET_MODE_FILTER,
        libc::SECCOMP_FILTER_FLAG_NEW_LISTENER,
    );
    // SAFETY: `program` points to one instruction, and both outlive the call.
    let listener = unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &raw const program) };
    assert!(listener >= 0, "seccomp: {}", io::Error::last_os_error());
    listener as libc::c_int
}

fn serve(listener: libc::c_int) -> ! {
    loop {
        // SAFETY: the struct holds only integers.
        let mut call: libc::seccomp_notif = unsafe { mem::zeroed() };
        // SAFETY: this request fills in one `seccomp_notif`.
        if unsafe { libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call) } != 0 {
            continue; // The caller was interrupted.
        }
        COUNT.fetch_add(1, SeqCst);
        let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
        let mut reply = libc::seccomp_notif_resp {
            id: call.id,
            val: 0,
            error: 0,
            flags,
        };
        // SAFETY: this request reads one `seccomp_notif_resp`.
        unsafe { libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut reply) };
    }
}
