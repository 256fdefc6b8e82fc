//! Timers use few descriptors and threads, and work when no descriptor is left.

use crate::{child::isolated, common::*, support::*};
use std::{fs::File, iter, sync::Barrier};
use tickwheel::{Driver, Instant, Reactor, blocking, call_after, call_every};

#[test]
#[cfg(target_os = "linux")]
fn threads_and_descriptors_are_taken_only_when_needed_and_given_back() {
    use tickwheel::{Duration, sleep};

    isolated(|| {
        let (count, task) = (crate::child::threads_and_descriptors, Task::new());
        let [threads, descriptors] = count();
        drop(sleep(HOUR));
        block_on(sleep(Duration::ZERO));
        assert_eq!(block_on(tickwheel::timeout(HOUR, async { 7 })), Ok(7));
        blocking::sleep(ms(1));
        blocking::Ticker::new(ms(1)).nth(1);
        tickwheel::ManualClock::new().block_on(async { sleep(HOUR).await });
        assert_eq!(count(), [threads, descriptors]);

        for _ in 0..20 {
            let _driver = own_driver(Driver::builder());
            let _timers = (task.start(sleep(HOUR)), Reactor::<()>::new().unwrap());
            call_after(ms(1), || {});
            drop(Driver::builder().build_hosted_with(task.waker.clone()));
        }
        eventually(|| count() == [threads, descriptors]);

        let together = Barrier::new(16);
        on_threads(16, |_| {
            together.wait();
            drop(Task::new().start(sleep(HOUR)));
        });
        eventually(|| count()[0] == threads + 1);
        assert!(count()[1] <= descriptors + 2);
    });
}

#[test]
fn ten_thousand_timers_on_200_threads_need_few_descriptors() {
    isolated(|| {
        let _limit = allow_descriptors(64);
        let together = Barrier::new(200);
        on_threads(200, |_| {
            let (task, ran, start) = (Task::new(), Log::new(), Instant::now());
            let naps = [(); 25].map(|()| task.arm(ms(20)));
            (0..25).for_each(|_| _ = call_after(ms(20), ran.writer(move || start.elapsed())));
            blocking::sleep(us(100));
            together.wait();
            naps.into_iter().for_each(block_on);
            assert!(start.elapsed() >= ms(20) && ran.wait(25).into_iter().all(|at| at >= ms(20)));
        });
        assert_eq!(Driver::current().stats().pending, 0);
    });
}

/// Opens files until no more can be.
fn use_up_descriptors() -> Vec<File> {
    allow_descriptors(64).at_thread_exit();
    iter::from_fn(|| File::open("/dev/null").ok()).collect()
}

#[test]
fn the_first_timer_of_each_kind_needs_no_descriptor() {
    isolated(|| {
        let files = use_up_descriptors();
        use_each_kind_of_timer();
        blocking::sleep(us(100));
        let ran = Log::new();
        let repeating = call_every(ms(1), ran.writer(|| ()));
        ran.wait(3);
        assert!(repeating.cancel());

        let _distant = (Task::new().arm(HOUR), call_after(HOUR, || {}));
        assert_rests();
        use_each_kind_of_timer();
        drop(files);
        use_each_kind_of_timer();
    });
}

#[test]
fn a_reactor_that_gets_no_descriptor_names_the_cause() {
    isolated(|| {
        let files = use_up_descriptors();
        let error = Reactor::<()>::new().unwrap_err();
        assert_eq!(error.raw_os_error(), Some(libc::EMFILE));
        drop(files);
        Reactor::<()>::new().unwrap();
    });
}

/// `poll` fails when it is given more descriptors than the limit, even ones that are open.
#[test]
fn a_limit_of_zero_neither_stops_a_running_driver_nor_makes_it_spin() {
    isolated(|| {
        use_each_kind_of_timer();
        let _limit = allow_descriptors(0);
        let _distant = Task::new().arm(HOUR);
        use_each_kind_of_timer();
        assert_rests();
    });
}

#[test]
#[cfg(feature = "tokio")]
fn a_limit_of_zero_neither_stops_a_hosted_driver_nor_makes_it_spin() {
    isolated(|| {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = builder.enable_io().build().unwrap();
        let driver = runtime.block_on(async { tickwheel::tokio::host().unwrap() });
        let _limit = allow_descriptors(0);
        runtime.block_on(checked_sleep(ms(1)));

        // The runtime is idle from here on, and then gone, so our own thread has to fire these.
        let _guard = driver.enter();
        let _distant = Task::new().arm(HOUR);
        use_each_kind_of_timer();
        assert_rests();
        drop(runtime);
        use_each_kind_of_timer();
        assert_rests();
    });
}
