//! Timers that change threads, outlive them or are used as they end.

use crate::support::*;
use std::{mem, pin::Pin, sync::mpsc, thread};
use tickwheel::{Driver, Instant, Sleep, call_after, sleep};

fn armed_by_a_thread_that_has_ended(task: &Task) -> Sleep {
    thread::scope(|scope| scope.spawn(|| task.start(sleep(HOUR))).join().unwrap())
}

#[test]
fn a_sleep_outlives_the_thread_that_armed_it() {
    let task = Task::new();
    let mut nap = armed_by_a_thread_that_has_ended(&task);
    // Later threads take over the first one's wheel.
    let _others = [(); 3].map(|()| armed_by_a_thread_that_has_ended(&Task::new()));
    Pin::new(&mut nap).reset(Instant::now() + ms(2));
    assert_eq!(task.wait(), 1);
    assert_reached(nap.deadline());
    assert!(task.poll(&mut nap).is_ready());
}

#[test]
fn a_callback_outlives_the_thread_that_armed_it() {
    let (ran, deadline) = (Log::new(), Instant::now() + ms(10));
    on_threads(4, |_| _ = call_after(ms(10), ran.writer(Instant::now)));
    assert!(ran.wait(4).into_iter().all(|at| at >= deadline));
}

#[test]
fn a_sleep_follows_the_thread_that_polls_it() {
    let (first, _guard) = own_driver(Driver::builder());
    let (before, after) = (Task::new(), Task::new());
    let nap = before.start(sleep(HOUR));
    let moved = thread::spawn(move || {
        let (second, _guard) = own_driver(Driver::builder());
        let mut nap = after.start(nap);
        assert_eq!((first.stats().cancelled, second.stats().pending), (1, 1));
        Pin::new(&mut nap).reset(Instant::now() + ms(1));
        after.wait();
        assert_reached(nap.deadline());
    });
    moved.join().unwrap();
    assert!(!before.is_woken());
}

#[test]
fn sleeps_that_move_as_they_fire_all_complete() {
    let (driver, _guard) = own_driver(Driver::builder());
    let (sender, receiver) = mpsc::sync_channel::<Sleep>(64);
    let elsewhere = driver.clone();
    let finisher = thread::spawn(move || {
        let (_guard, mut random) = (elsewhere.enter(), fastrand::Rng::with_seed(1));
        for mut nap in receiver {
            match random.u8(..8) {
                0 => continue,
                1 => Pin::new(&mut nap).reset(Instant::now() + us(random.u64(..100))),
                _ => {}
            }
            block_on(&mut nap);
            assert_reached(nap.deadline());
        }
    });
    let task = Task::new();
    (0..3000).for_each(|n| sender.send(task.arm(us(n % 300))).unwrap());
    drop(sender);
    finisher.join().unwrap();
    assert_eq!(driver.stats().pending, 0);
}

/// Destructors run in the order of first use or its reverse, so this one is kept both before the
/// library's thread-locals and after them.
fn at_either_end_of_thread_exit(action: fn(Option<Sleep>)) {
    // Windows starts no thread while a destructor runs, so the driver's must be running already.
    block_on(checked_sleep(ms(1)));
    for order in ["before", "after", "alone"] {
        let done = Log::new();
        let report = done.writer(|| ());
        let run = move || {
            let (sender, receiver) = mpsc::channel();
            let destructor = OnDrop::new(move || {
                action(receiver.try_recv().ok());
                report();
            });
            let use_timers = || {
                call_after(HOUR, || {}).cancel();
                drop(manual_clock());
                sender.send(Task::new().start(sleep(HOUR))).unwrap();
            };
            if order == "after" {
                use_timers();
            }
            destructor.at_thread_exit();
            if order == "before" {
                use_timers();
            }
        };
        let thread = thread::spawn(run);
        done.wait(1);
        thread.join().unwrap();
    }
}

#[test]
fn a_thread_locals_destructor_can_sleep() {
    at_either_end_of_thread_exit(|_| {
        block_on(checked_sleep(ms(2)));
        block_on(checked_sleep(ms(1)));
        tickwheel::blocking::sleep(us(100));
    });
}

#[test]
fn a_thread_locals_destructor_can_finish_a_sleep() {
    at_either_end_of_thread_exit(|nap| {
        let mut nap = Task::new().start(nap.unwrap_or_else(|| sleep(HOUR)));
        Pin::new(&mut nap).reset(Instant::now() + ms(1));
        block_on(&mut nap);
        assert_reached(nap.deadline());
    });
}

#[test]
#[cfg_attr(windows, ignore = "Windows starts no thread while a destructor runs")]
fn a_thread_locals_destructor_can_arm_a_callback_and_enter_a_driver() {
    at_either_end_of_thread_exit(|_| {
        let (census, ran) = (Census::default(), Log::new());
        call_after(ms(1), ran.writer(|| ()));
        ran.wait(1);
        let driver = own_driver(census.settings());
        block_on(checked_sleep(ms(1)));
        drop(driver);
        census.wait_until_ended(1);
    });
}

#[test]
fn a_thread_that_ends_with_its_guard_forgotten_lets_go_of_the_driver() {
    let census = Census::default();
    on_threads(1, |_| {
        mem::forget(census.settings().build().unwrap().enter());
        block_on(checked_sleep(ms(1)));
    });
    census.wait_until_ended(1);
}

#[test]
fn a_forgotten_sleep_fires_harmlessly_after_its_owners_have_gone() {
    let (census, task) = (Census::default(), Task::new());
    on_threads(1, |_| {
        let _driver = own_driver(census.settings());
        let owner = Box::new(Some(task.arm(ms(10))));
        mem::forget({ owner }.take());
    });
    assert_eq!(task.wait(), 1);
    census.wait_until_ended(1);
}

/// 64 threads arm and cancel, and now and then wait for a timer of their own.
fn contend_for(driver: &Driver) {
    on_threads(64, |number| {
        let (_guard, task) = (driver.enter(), Task::new());
        for round in 0..500 {
            drop(task.arm(us(round % 200)));
            call_after(us(round % 200), || {}).cancel();
            if round % 100 == number as u64 {
                block_on(checked_sleep(us(200)));
            }
        }
    });
    let stats = driver.stats();
    assert_eq!(
        (stats.pending, stats.armed >= 64_000),
        (0, true),
        "{stats:?}"
    );
}

#[test]
fn many_threads_on_few_cores_make_progress() {
    contend_for(&Driver::builder().build().unwrap());
}

/// A driver that outranks the other threads must not wait for a lock by spinning. Where real-time
/// priority is refused, this makes the others batch threads, which is a weaker test, and says so.
#[test]
#[cfg(target_os = "linux")]
fn many_threads_make_progress_under_a_driver_that_outranks_them() {
    use std::io::Write;

    fn set_policy(policy: libc::c_int, sched_priority: libc::c_int) -> bool {
        // SAFETY: all zeros is a valid `sched_param`, which the call only reads.
        unsafe {
            let mut parameters: libc::sched_param = mem::zeroed();
            parameters.sched_priority = sched_priority;
            libc::pthread_setschedparam(libc::pthread_self(), policy, &parameters) == 0
        }
    }

    let granted = Log::new();
    let hook = granted.writer(|| set_policy(libc::SCHED_FIFO, 1));
    let (driver, _guard) = own_driver(Driver::builder().on_thread_start(hook));
    call_after(HOUR, || {}).cancel();
    let real_time = granted.wait(2) == [true; 2];
    on_threads(1, |_| {
        if !real_time {
            let note = "real-time priority was refused: lowering the other threads instead";
            writeln!(std::io::stderr(), "{note}").unwrap();
            assert!(set_policy(libc::SCHED_BATCH, 0));
        }
        contend_for(&driver);
    });
}
