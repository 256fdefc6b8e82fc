//! Timers on both sides of a `fork`.

use crate::{child::isolated, common::*, support::*};
use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    pin::Pin,
    sync::{
        Barrier,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread,
};
use tickwheel::{Driver, Duration, Instant, call_after, call_every, sleep};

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
fn a_sleep_that_was_reset_just_before_a_fork_ends_in_the_child() {
    isolated(|| {
        use_each_kind_of_timer();
        let task = Task::new();
        let mut nap = task.arm(ms(50));
        forked(|| {
            while task.poll(&mut nap).is_pending() {
                task.wait();
            }
            assert_reached(nap.deadline());
        });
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

/// The child's only thread is a copy of one of ours, and it returns to the library's loop.
#[test]
fn a_child_forked_by_a_callback_or_a_waker_leaves_the_parents_timers_alone() {
    isolated(|| {
        let (children, parent) = (Log::new(), std::process::id());
        // Each closure forks once and only in the parent, so the processes cannot multiply.
        let fork = || {
            let (children, has_forked) = (children.clone(), AtomicBool::new(false));
            move || {
                if std::process::id() != parent || has_forked.swap(true, SeqCst) {
                    return;
                }
                // SAFETY: the child only returns to the library, and the parent kills it.
                let child = unsafe { libc::fork() };
                if child > 0 {
                    children.push(child);
                }
            }
        };
        let to_reap = children.clone();
        let _reaper = OnDrop::new(move || {
            for child in to_reap.take() {
                // SAFETY: the child has not been reaped, so the number is still its own.
                unsafe {
                    libc::kill(child, libc::SIGKILL);
                    libc::waitpid(child, std::ptr::null_mut(), 0);
                }
            }
        });
        call_after(ms(1), fork());
        let _repeating = call_every(ms(10), fork());
        let _nap = arm(&waker_fn(fork()), ms(20));
        eventually(|| children.len() == 3);
        (0..20).for_each(|_| use_each_kind_of_timer());
    });
}
