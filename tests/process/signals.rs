//! Signals, and stopping the process.

use crate::{
    child::{self, isolated},
    common::*,
    support::*,
};
use std::{
    io::{BufRead, BufReader},
    mem,
    os::unix::thread::JoinHandleExt,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    thread,
};
use tickwheel::{
    Driver, Duration, Instant,
    MissedTickBehavior::{Burst, Delay, Skip},
    Reactor, blocking, call_every, sleep,
};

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

/// A thread of ours that left the signal unblocked would take it, and the process would die.
#[test]
fn a_signal_that_the_program_blocks_later_stays_pending_for_it() {
    isolated(|| {
        // The test harness has threads of its own, which a forked child does not.
        forked(|| {
            use_each_kind_of_timer();
            let _driver = own_driver(Driver::builder());
            use_each_kind_of_timer();
            for signal in [libc::SIGTERM, libc::SIGINT, libc::SIGHUP, libc::SIGUSR2] {
                let (mut set, mut taken) = (mem::MaybeUninit::uninit(), 0);
                // SAFETY: `sigemptyset` initialises the set, and the process signals only itself.
                unsafe {
                    libc::sigemptyset(set.as_mut_ptr());
                    libc::sigaddset(set.as_mut_ptr(), signal);
                    libc::pthread_sigmask(libc::SIG_BLOCK, set.as_ptr(), std::ptr::null_mut());
                    libc::kill(libc::getpid(), signal);
                    use_each_kind_of_timer();
                    libc::sigwait(set.as_ptr(), &mut taken);
                }
                assert_eq!(taken, signal);
            }
        });
    });
}
