//! What touches the whole process: the default driver, `fork`, limits and signals.
#![cfg(all(feature = "std", unix))]

#[path = "process/child.rs"]
mod child;
#[path = "suite/support.rs"]
mod support;

use child::isolated;
use std::{
    fs::File,
    io::{BufRead, BufReader},
    iter, mem,
    os::unix::thread::JoinHandleExt,
    panic::{AssertUnwindSafe, catch_unwind},
    pin::Pin,
    sync::{
        Barrier,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::SystemTime,
};
use support::*;
use tickwheel::{
    Driver, Duration, Instant,
    MissedTickBehavior::{Burst, Delay, Skip},
    Reactor, Wait, blocking, call_after, call_every, sleep, sleep_until_wall,
};

fn use_each_kind_of_timer() {
    block_on(checked_sleep(ms(1)));
    block_on(sleep_until_wall(SystemTime::now() + ms(1)));
    let ran = Log::new();
    call_after(ms(1), ran.writer(|| ()));
    ran.wait(1);
}

#[test]
fn the_default_driver_can_be_chosen_before_first_use() {
    isolated(|| {
        let [chosen, other] = [(); 2].map(|()| Driver::builder().build().unwrap());
        assert_eq!(
            (chosen.set_default(), chosen.set_default()),
            (Ok(()), Ok(()))
        );
        assert!(other.set_default().is_err());
        on_threads(3, |_| drop(Task::new().start(sleep(HOUR))));
        assert_eq!((chosen.stats().armed, other.stats().armed), (3, 0));
        drop(chosen);
        use_each_kind_of_timer();
    });
}

#[test]
fn the_default_driver_cannot_be_chosen_after_first_use() {
    isolated(|| {
        drop(Task::new().start(sleep(HOUR)));
        let error = Driver::builder()
            .build()
            .unwrap()
            .set_default()
            .unwrap_err();
        assert!(error.to_string().contains("before the first timer"));
    });
}

#[test]
#[cfg(target_os = "linux")]
fn threads_and_descriptors_are_taken_only_when_needed_and_given_back() {
    isolated(|| {
        let (count, task) = (child::threads_and_descriptors, Task::new());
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
        eventually(|| count() == [threads + 1, descriptors + 2]);
    });
}

/// Runs `in_child` in a child of `fork`, and checks that it returns.
fn forked(in_child: impl FnOnce()) {
    let mut status = 0;
    // SAFETY: the child runs only `in_child`, and leaves without running the parent's exit code.
    // The alarm ends it if it hangs. `status` outlives the call that writes it.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(PATIENCE.as_secs() as _);
            libc::_exit(catch_unwind(AssertUnwindSafe(in_child)).is_err().into());
        }
        assert!(child > 0 && libc::waitpid(child, &mut status, 0) == child);
    }
    assert_eq!(status, 0, "the forked child failed");
}

#[test]
fn a_forked_child_has_timers_of_its_own_and_leaves_the_parents_alone() {
    isolated(|| {
        use_each_kind_of_timer();
        for entered in [false, true] {
            let _driver = entered.then(|| own_driver(Driver::builder()));
            use_each_kind_of_timer();
            let (task, ran) = (Task::new(), Log::new());
            let (mut inherited, soon) = (Task::new().arm(HOUR), task.arm(ms(100)));
            let call = call_after(HOUR, ran.writer(|| ()));
            forked(|| {
                assert!(!call.reset(Duration::ZERO) && !call.cancel());
                Pin::new(&mut inherited).reset(Instant::now() + ms(2));
                block_on(&mut inherited);
                assert_reached(inherited.deadline());
                use_each_kind_of_timer();
                forked(use_each_kind_of_timer);
                assert_eq!(ran.len(), 0);
            });
            task.wait();
            assert_reached(soon.deadline());
            assert!(task.poll(&mut inherited).is_pending() && call.reset(ms(1)));
            ran.wait(1);
        }
    });
}

#[test]
fn a_forked_child_ignores_its_parents_driver_and_repeating_callbacks() {
    isolated(|| {
        let driver = Driver::builder().build().unwrap();
        let repeating = call_every(HOUR, || {});
        forked(|| {
            driver.set_default().unwrap();
            use_each_kind_of_timer();
            assert!(!repeating.reset(ms(1)) && !repeating.cancel());
        });
        assert!(repeating.cancel());
    });
}

#[test]
#[cfg(feature = "tokio")]
fn callbacks_go_to_one_driver_once_a_runtime_hosts_it() {
    isolated(|| {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            call_after(HOUR, || {});
            let hosted = tickwheel::tokio::host().unwrap();
            let before = hosted.stats().pending;
            call_after(2 * HOUR, || {});
            assert_eq!(hosted.stats().pending, before + 1);
        });
    });
}

#[test]
fn a_fork_while_other_threads_hold_timer_locks_harms_neither_side() {
    isolated(|| {
        let (stop, shared, ready) = (AtomicBool::new(false), Log::new(), Barrier::new(2));
        thread::scope(|scope| {
            scope.spawn(|| {
                let task = Task::new();
                shared.push((task.start(sleep(HOUR)), call_every(HOUR, || {})));
                let mut own = task.start(sleep(2 * HOUR));
                ready.wait();
                // This holds the wheel's lock much of the time, and never the allocator's.
                while !stop.load(SeqCst) {
                    assert!(poll_with(&task.waker, &mut own).is_pending());
                }
            });
            ready.wait();
            let mut timers = shared.take();
            let outcome = catch_unwind(AssertUnwindSafe(|| {
                use_each_kind_of_timer();
                for _ in 0..20 {
                    forked(|| {
                        let (nap, beat) = timers.remove(0);
                        drop(Task::new().start(nap));
                        beat.cancel();
                        block_on(checked_sleep(us(100)));
                    });
                }
            }));
            stop.store(true, SeqCst);
            assert!(outcome.is_ok() && timers[0].1.cancel());
        });
    });
}

fn allow_descriptors(count: libc::rlim_t) {
    let limit = libc::rlimit {
        rlim_cur: count,
        rlim_max: count,
    };
    // SAFETY: the call only reads `limit`.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &limit) }, 0);
}

#[test]
fn ten_thousand_timers_on_200_threads_need_few_descriptors() {
    isolated(|| {
        allow_descriptors(64);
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

#[test]
fn running_out_of_descriptors_names_the_cause_and_is_not_for_good() {
    isolated(|| {
        allow_descriptors(64);
        let take_all = || Vec::from_iter(iter::from_fn(|| File::open("/dev/null").ok()));
        let cause = std::io::Error::from_raw_os_error(libc::EMFILE).to_string();
        let (task, mut nap) = (Task::new(), sleep(HOUR));
        let mut taken = take_all();
        assert_eq!(Driver::builder().build().unwrap_err().to_string(), cause);
        assert_eq!(Reactor::<()>::new().unwrap_err().to_string(), cause);
        assert!(panic_message(|| task.poll(&mut nap)).contains(&cause));
        blocking::sleep(us(100));

        taken.truncate(taken.len() - 2);
        assert!(task.poll(&mut nap).is_pending());
        taken.extend(take_all());
        assert!(panic_message(|| call_after(ms(1), || {})).contains(&cause));
        assert!(panic_message(|| call_every(ms(1), || {})).contains(&cause));
        block_on(checked_sleep(ms(1)));

        drop(taken);
        use_each_kind_of_timer();
    });
}

fn on_signal(handler: extern "C" fn(libc::c_int)) {
    // SAFETY: all zeros is a valid `sigaction`, and the handlers here are async-signal-safe.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = handler as usize;
        assert_eq!(
            libc::sigaction(libc::SIGUSR1, &action, std::ptr::null_mut()),
            0
        );
    }
}

#[test]
fn a_thread_that_is_frozen_with_its_wheel_locked_delays_no_other_wheel() {
    static FROZEN: AtomicBool = AtomicBool::new(false);
    static THAWED: AtomicBool = AtomicBool::new(false);
    extern "C" fn freeze(_: libc::c_int) {
        FROZEN.store(true, SeqCst);
        while !THAWED.load(SeqCst) {
            thread::sleep(ms(1));
        }
    }

    isolated(|| {
        on_signal(freeze);
        // Polling holds the lock about half the time, so some of these rounds catch it held.
        for _ in 0..16 {
            let polling = Log::new();
            let report = polling.writer(|| ());
            let victim = thread::spawn(move || {
                let (task, other) = (Task::new(), Task::new());
                let (mut distant, _soon) = (task.start(sleep(HOUR)), other.arm(ms(20)));
                report();
                while !THAWED.load(SeqCst) {
                    assert!(poll_with(&task.waker, &mut distant).is_pending());
                }
                other.wait();
            });
            polling.wait(1);
            thread::sleep(ms(1));
            // SAFETY: the thread is not yet joined.
            unsafe { libc::pthread_kill(victim.as_pthread_t() as _, libc::SIGUSR1) };
            eventually(|| FROZEN.swap(false, SeqCst));
            block_on(checked_sleep(ms(25)));
            THAWED.store(true, SeqCst);
            victim.join().unwrap();
            THAWED.store(false, SeqCst);
        }
    });
}

#[test]
fn signals_neither_shorten_nor_restart_a_wait() {
    static CAUGHT: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn count(_: libc::c_int) {
        CAUGHT.fetch_add(1, SeqCst);
    }

    isolated(|| {
        on_signal(count);
        let threads = Log::new();
        // SAFETY: the call has no preconditions.
        let hook = threads.writer(|| unsafe { libc::pthread_self() } as usize);
        Driver::builder()
            .on_thread_start(hook)
            .build()
            .unwrap()
            .set_default()
            .unwrap();
        let sleeper = thread::spawn(|| {
            block_on(checked_sleep(ms(50)));
            let deadline = Instant::now() + ms(50);
            blocking::sleep_until(deadline);
            assert_reached(deadline);

            let (mut reactor, deadline) = (Reactor::new().unwrap(), Instant::now() + ms(50));
            reactor.insert(deadline + HOUR, ());
            reactor
                .poll(&mut mio::Events::with_capacity(8), Some(ms(50)))
                .unwrap();
            assert_reached(deadline);
        });
        let targets = [threads.wait(1)[0], sleeper.as_pthread_t() as usize];
        // A wait that began again at each signal would never end.
        eventually(|| {
            for target in targets {
                // SAFETY: the default driver's thread never ends, and the other is not yet joined.
                unsafe { libc::pthread_kill(target as _, libc::SIGUSR1) };
            }
            sleeper.is_finished()
        });
        sleeper.join().unwrap();
        assert!(CAUGHT.load(SeqCst) > 0);
    });
}

#[test]
fn each_policy_catches_up_after_the_process_is_stopped() {
    const PERIOD: Duration = ms(100);
    let child = child::spawn(|| {
        let (start, runs) = (Instant::now() + PERIOD, Log::new());
        let beat = call_every(PERIOD, runs.writer(Instant::now));
        let mut intervals = [Burst, Delay, Skip].map(|policy| {
            let mut ticks = tickwheel::interval_at(start, PERIOD);
            ticks.set_missed_tick_behavior(policy);
            ticks
        });
        let task = Task::new();
        let _across_the_stop = task.arm(secs(1));
        eprintln!("armed");
        // The parent closes this pipe once it has continued the process.
        assert_eq!(std::io::stdin().lines().count(), 0);
        task.wait();

        let resumed = Instant::now();
        let [burst, delay, skip] = intervals.each_mut().map(|ticks| {
            assert_eq!(block_on(ticks.tick()), start);
            ticks.deadline()
        });
        assert_eq!(burst, start + PERIOD);
        assert!((resumed + PERIOD..=Instant::now() + PERIOD).contains(&delay));
        assert!((resumed..=Instant::now() + PERIOD).contains(&skip));
        assert_eq!((skip - start).as_nanos() % PERIOD.as_nanos(), 0);

        thread::sleep(PERIOD);
        let runs = runs.wait(1).len();
        assert!(beat.cancel());
        let periods = (start.elapsed().as_millis() / PERIOD.as_millis()) as usize;
        assert!(runs + 10 < periods, "missed runs are skipped");
    });
    let Some(mut child) = child else { return };
    let mut said = BufReader::new(child.stderr.as_mut().unwrap()).lines();
    assert_eq!(said.next().unwrap().unwrap(), "armed");
    for (signal, pause) in [(libc::SIGSTOP, secs(2)), (libc::SIGCONT, Duration::ZERO)] {
        // SAFETY: the call takes integers only, and the child has not been reaped.
        assert_eq!(unsafe { libc::kill(child.id() as _, signal) }, 0);
        thread::sleep(pause);
    }
    child::finish(child);
}

/// Whether the process uses less than a twentieth of a core for a while.
fn is_at_rest() -> bool {
    let before = cpu_time::ProcessTime::now();
    thread::sleep(ms(200));
    before.elapsed() < ms(10)
}

#[test]
fn distant_timers_use_no_cpu() {
    isolated(|| {
        for wait in [Wait::Sleep, Wait::Precise] {
            let (_driver, task) = (own_driver(Driver::builder().wait(wait)), Task::new());
            let _nap = task.start(sleep(100 * YEAR));
            let _wall = task.start(sleep_until_wall(SystemTime::now() + 100 * YEAR));
            let call = call_after(100 * YEAR, || {});
            eventually(is_at_rest);
            assert!(call.cancel());
        }
    });
}

#[test]
fn a_spinning_driver_rests_once_its_timer_is_cancelled() {
    isolated(|| {
        let (driver, _guard) = own_driver(Driver::builder().wait(Wait::Spin));
        let (nap, call) = (Task::new().start(sleep(HOUR)), call_after(HOUR, || {}));
        eventually(|| {
            let _near = Task::new().arm(ms(300));
            !is_at_rest()
        });
        drop(nap);
        assert!(call.cancel() && driver.stats().pending == 0);
        eventually(is_at_rest);
    });
}
