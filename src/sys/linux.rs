//! Linux and Android: a timerfd, which has no slack and can be set from any thread.

use super::{
    WallSteps,
    fd::{check, poll_up_to, register},
};
use crate::clock::{self, MICROSECOND, NEVER};
use mio::{Events, Poll, Registry, Token};
use std::{
    fs::File,
    io::{self, Read},
    mem,
    os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd},
    ptr,
    time::Duration,
};

pub(crate) const USUAL_WAKE_DELAY: u64 = 50 * MICROSECOND;
pub(crate) const MAX_WAKE_DELAY: u64 = 250 * MICROSECOND;

pub(crate) struct Alarm {
    timer: File,
    /// Our clock's reading when `CLOCK_MONOTONIC` read zero, or a few nanoseconds less. Absolute
    /// times stay right when the thread that sets them is preempted.
    origin: u64,
}

impl Alarm {
    pub(crate) fn new() -> io::Result<Self> {
        // Ours is read first, so each estimate errs towards ringing late. The best is kept.
        let origin = (0..4).map(|_| clock::system_now().saturating_sub(monotonic()));
        Ok(Self {
            timer: create(libc::CLOCK_MONOTONIC)?.into(),
            origin: origin.fold(0, u64::max),
        })
    }

    pub(crate) fn in_poll(registry: &Registry, token: Token) -> io::Result<Self> {
        let alarm = Self::new()?;
        register(alarm.as_fd(), registry, token)?;
        Ok(alarm)
    }

    pub(crate) fn set(&self, at: u64) {
        // Zero turns the timer off.
        let at = if at == NEVER {
            0
        } else {
            at.saturating_sub(self.origin).max(1)
        };
        set(self.as_fd(), Duration::from_nanos(at), 0).expect("an open timerfd takes any time");
    }

    /// Unlike `poll`, `read` works whatever the limit on descriptors has become.
    pub(crate) fn block(&self) {
        _ = (&self.timer).read(&mut [0; 8]);
    }

    pub(crate) fn wait(
        &self,
        poll: &mut Poll,
        events: &mut Events,
        timeout: Option<Duration>,
    ) -> io::Result<()> {
        poll_up_to(poll, events, timeout)
    }

    /// epoll tells its parent of every event, whatever is already queued.
    pub(crate) fn poll_fd<'a>(&'a self, registry: &'a Registry) -> BorrowedFd<'a> {
        registry.as_fd()
    }
}

impl AsFd for Alarm {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.timer.as_fd()
    }
}

fn monotonic() -> u64 {
    // SAFETY: all zeros is a valid `timespec`, and the call writes only to it.
    let now = unsafe {
        let mut now: libc::timespec = mem::zeroed();
        libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now);
        now
    };
    clock::nanos(Duration::new(now.tv_sec as u64, now.tv_nsec as u32))
}

fn create(clock: libc::clockid_t) -> io::Result<OwnedFd> {
    // SAFETY: the call takes no pointers, and a descriptor that it returns is new and ours.
    unsafe {
        check(libc::timerfd_create(clock, libc::TFD_CLOEXEC)).map(|fd| OwnedFd::from_raw_fd(fd))
    }
}

fn set(timer: BorrowedFd<'_>, at: Duration, flags: libc::c_int) -> io::Result<()> {
    // SAFETY: all zeros is a valid `itimerspec`.
    let mut setting: libc::itimerspec = unsafe { mem::zeroed() };
    setting.it_value.tv_sec = at.as_secs().try_into().unwrap_or(i32::MAX as _);
    setting.it_value.tv_nsec = at.subsec_nanos() as _;
    let flags = flags | libc::TFD_TIMER_ABSTIME;
    // SAFETY: `setting` outlives the call, and the pointer for the old value may be null.
    check(unsafe { libc::timerfd_settime(timer.as_raw_fd(), flags, &setting, ptr::null_mut()) })?;
    Ok(())
}

/// Takes away the thread's timer slack, 50 µs by default, for the length of the sleep.
pub(crate) fn sleep_exactly(duration: Duration, sleep: impl FnOnce(Duration)) {
    let slack = prctl(libc::PR_GET_TIMERSLACK, 0);
    if slack <= 1 {
        return sleep(duration);
    }
    prctl(libc::PR_SET_TIMERSLACK, 1);
    sleep(duration);
    prctl(libc::PR_SET_TIMERSLACK, slack as _);
}

/// A wall-clock timer that never expires, whose `read` the kernel fails with `ECANCELED` each time
/// the clock is set and on resuming from suspend.
pub(crate) fn wall_steps() -> io::Result<Option<WallSteps>> {
    let timer = create(libc::CLOCK_REALTIME)?;
    let never = Duration::from_nanos(i64::MAX as u64);
    if let Err(error) = set(timer.as_fd(), never, libc::TFD_TIMER_CANCEL_ON_SET) {
        match error.raw_os_error() {
            // The clock was set during the call, which armed the timer all the same.
            Some(libc::ECANCELED) => {}
            // Sandboxes that stand in for the kernel, such as gVisor, may not know the flag.
            Some(libc::EINVAL) => return Ok(None),
            _ => return Err(error),
        }
    }
    let mut timer = File::from(timer);
    Ok(Some(Box::new(move || _ = timer.read_exact(&mut [0; 8]))))
}

/// These settings belong to each thread on Linux, and a new thread gets its creator's. The system
/// refuses to raise a priority without the privilege, which leaves the inherited one.
pub(super) fn copy_main_thread_settings() {
    // SAFETY: all zeros is valid for both structures, each call is given its structure's size or
    // none, and the raw calls take the thread numbers that some C libraries' wrappers refuse.
    unsafe {
        let (main, this) = (libc::getpid(), 0 as libc::pid_t);
        let mut parameters: libc::sched_param = mem::zeroed();
        let policy = libc::syscall(libc::SYS_sched_getscheduler, main);
        if policy >= 0 && libc::syscall(libc::SYS_sched_getparam, main, &mut parameters) == 0 {
            libc::syscall(libc::SYS_sched_setscheduler, this, policy, &parameters);
        }
        // The raw call gives 20 minus the nice value, which is never negative.
        let priority = libc::syscall(libc::SYS_getpriority, libc::PRIO_PROCESS, main);
        if priority > 0 {
            libc::setpriority(libc::PRIO_PROCESS, 0, 20 - priority as libc::c_int);
        }
        let mut cores: libc::cpu_set_t = mem::zeroed();
        if libc::sched_getaffinity(main, size_of_val(&cores), &mut cores) == 0 {
            libc::sched_setaffinity(this, size_of_val(&cores), &cores);
        }
    }
    prctl(libc::PR_SET_TIMERSLACK, 1);
}

fn prctl(option: libc::c_int, value: libc::c_ulong) -> libc::c_long {
    let unused: libc::c_ulong = 0;
    // SAFETY: the options in use take integers only. The raw call returns all of a long slack.
    unsafe { libc::syscall(libc::SYS_prctl, option, value, unused, unused, unused) }
}
