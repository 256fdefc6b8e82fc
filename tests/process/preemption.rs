//! A thread that is preempted while it sets the alarm does not hold up other threads' timers.
//!
//! This program defines `timerfd_settime` itself, so that a test can stop a thread on either side of
//! the system call.

use crate::{child::isolated, support::*};
use libc::{c_int, itimerspec};
use std::{cell::Cell, rc::Rc, sync::mpsc, thread};
use tickwheel::{Driver, Duration, Instant};

thread_local! {
    /// What this thread does before and after it next sets an alarm.
    static PAUSE: Cell<Option<Rc<dyn Fn()>>> = const { Cell::new(None) };
}

#[unsafe(no_mangle)]
unsafe extern "C" fn timerfd_settime(
    timer: c_int,
    flags: c_int,
    new: *const itimerspec,
    old: *mut itimerspec,
) -> c_int {
    let pause = PAUSE.try_with(Cell::take).ok().flatten();
    pause.as_ref().inspect(|pause| pause());
    // SAFETY: the caller vouches for the pointers, as it would to the C library.
    let result = unsafe { libc::syscall(libc::SYS_timerfd_settime, timer, flags, new, old) };
    pause.as_ref().inspect(|pause| pause());
    result as c_int
}

/// How late a timer is when another thread overwrites its alarm with a later time and then stops.
fn lateness_behind_a_stopped_thread(driver: &Driver) -> Duration {
    let (stopped, (resume, resumed)) = (Log::new(), mpsc::channel());
    let (report, driver) = (stopped.writer(|| ()), driver.clone());
    let _guard = driver.enter();
    let slow = thread::spawn(move || {
        let _guard = driver.enter();
        PAUSE.set(Some(Rc::new(move || {
            report();
            _ = resumed.recv();
        })));
        Task::new().start(tickwheel::sleep(HOUR))
    });
    stopped.wait(1);
    let (task, deadline) = (Task::new(), Instant::now() + ms(20));
    let _nap = task.arm(ms(20));
    resume.send(()).unwrap();
    stopped.wait(1);
    task.wait();
    assert_reached(deadline);
    let lateness = deadline.elapsed();
    drop(resume);
    drop(slow.join().unwrap());
    lateness
}

#[test]
fn on_a_driver_with_its_own_thread() {
    isolated(|| {
        let samples = [(); 9].map(|()| {
            let (driver, _guard) = own_driver(Driver::builder());
            block_on(checked_sleep(ms(1)));
            thread::sleep(ms(20));
            lateness_behind_a_stopped_thread(&driver)
        });
        assert!(median(samples) < ms(100), "{samples:?}");
    });
}

#[test]
#[cfg(feature = "tokio")]
fn on_a_hosted_driver() {
    isolated(|| {
        let samples = [(); 9].map(|()| {
            let runtime = tokio::runtime::Runtime::new().unwrap();
            let driver = runtime.block_on(async { tickwheel::tokio::host().unwrap() });
            thread::sleep(ms(20));
            lateness_behind_a_stopped_thread(&driver)
        });
        assert!(median(samples) < ms(100), "{samples:?}");
    });
}
