//! `call_after`, `call_at`, `call_every` and their handle.

use crate::support::*;
use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicU8, Ordering::SeqCst},
    },
    thread,
};
use tickwheel::{Driver, Duration, Instant, TimerHandle, call_after, call_at, call_every};

/// Keeps the callback thread busy until the result is dropped.
fn hold_callback_thread() -> OnDrop {
    let (began, release) = (Log::new(), Log::new());
    let (report, released) = (began.clone(), release.clone());
    call_after(Duration::ZERO, move || {
        report.push(());
        released.wait(1);
    });
    began.wait(1);
    OnDrop::new(release.writer(|| ()))
}

#[test]
fn a_callback_runs_once_and_never_early_without_its_handle() {
    for wait in WAITS {
        let (driver, _guard) = own_driver(Driver::builder().wait(wait));
        let (ran, start) = (Log::new(), Instant::now());
        for delay in [0, 1, 300, 1000, 4500].map(us) {
            call_after(delay, ran.writer(move || start.elapsed() >= delay));
        }
        call_at(start - HOUR, ran.writer(|| true));
        assert_eq!(ran.wait(6), [true; 6]);
        assert_eq!((driver.stats().fired, driver.stats().pending), (6, 0));
    }
}

#[test]
fn cancel_and_reset_say_whether_they_were_in_time() {
    let ((clock, start, _guard), ran) = (manual_clock(), Log::new());
    let [cancelled, moved] = [(); 2].map(|()| call_after(ms(10), ran.writer(Instant::now)));
    assert!(cancelled.clone().cancel());
    assert!(!cancelled.cancel() && !cancelled.reset(ms(1)));
    clock.advance(ms(5));
    assert!(moved.reset(ms(10)));
    clock.advance(ms(10));
    assert!(!moved.reset(ms(1)) && !moved.cancel());
    clock.advance(HOUR);
    assert_eq!(ran.take(), [start + ms(15)]);
}

#[test]
fn a_running_callback_is_claimed_and_nobody_waits_for_it() {
    let (driver, _guard) = own_driver(Driver::builder());
    let (began, release) = (Log::new(), Log::new());
    let (report, released) = (began.clone(), release.clone());
    let handle = call_after(Duration::ZERO, move || {
        report.push(());
        released.wait(1);
        report.push(());
    });
    began.wait(1);
    assert!(!handle.cancel() && !handle.reset(Duration::ZERO));
    assert_eq!(driver.stats().pending, 0);
    release.push(());
    began.wait(1);
}

#[test]
fn a_stale_handle_does_not_reach_a_later_timer() {
    let _driver = own_driver(Driver::builder());
    let stale = call_after(HOUR, || {});
    assert!(stale.cancel());
    for _ in 0..20 {
        let _driver = own_driver(Driver::builder());
        let fresh = call_after(HOUR, || {});
        assert!(!stale.cancel() && !stale.reset(Duration::ZERO));
        assert!(fresh.cancel());
    }
}

#[test]
fn callbacks_from_all_threads_run_in_order_of_deadline() {
    let (driver, _guard) = own_driver(Driver::builder());
    let (hold, ran, start) = (hold_callback_thread(), Log::new(), Instant::now());
    let all_armed = std::sync::Barrier::new(4);
    on_threads(4, |number| {
        let (_guard, mut random) = (driver.enter(), fastrand::Rng::with_seed(number as u64));
        for _ in 0..500 {
            let at = start + us(random.u64(..20_000));
            call_at(at, ran.writer(move || (at, Instant::now())));
        }
        all_armed.wait();
    });
    drop(hold);
    let ran = ran.wait(2000);
    assert!(ran.is_sorted_by_key(|&(at, _)| at));
    assert!(ran.iter().all(|(at, now)| now >= at));
}

#[test]
fn the_first_of_ten_callbacks_can_cancel_the_rest() {
    let (driver, _guard) = own_driver(Driver::builder());
    let (hold, at) = (hold_callback_thread(), Instant::now() + ms(50));
    let (handles, cancelled) = (Arc::new(OnceLock::<[TimerHandle; 10]>::new()), Log::new());
    let arm_one = |()| {
        let handles = handles.clone();
        let cancel_all = move || handles.get().unwrap().each_ref().map(TimerHandle::cancel);
        call_at(at, cancelled.writer(cancel_all))
    };
    handles.set([(); 10].map(arm_one)).unwrap();
    drop(hold);
    assert_eq!(cancelled.wait(1), [std::array::from_fn(|n| n > 0)]);
    drop(hold_callback_thread());
    assert_eq!((cancelled.len(), driver.stats().pending), (0, 0));
}

#[test]
fn cancel_is_true_exactly_when_the_callback_never_runs() {
    let _driver = own_driver(Driver::builder().batching(false));
    let endings: Arc<[AtomicU8]> = (0..100_000).map(|_| AtomicU8::new(0)).collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut recent = std::collections::VecDeque::new();
    for number in 0..endings.len() {
        let ran = endings.clone();
        let run = move || _ = ran[number].fetch_add(1, SeqCst);
        recent.push_back((number, call_after(Duration::ZERO, run)));
        for (number, handle) in recent.drain(..recent.len().saturating_sub(random.usize(..32))) {
            endings[number].fetch_add(handle.cancel().into(), SeqCst);
        }
    }
    drop(hold_callback_thread());
    assert!(endings.iter().all(|count| count.load(SeqCst) == 1));
}

#[test]
fn callbacks_that_block_delay_no_sleep() {
    let _driver = own_driver(Driver::builder());
    let (slept, ran) = (Arc::new(AtomicBool::new(false)), Log::new());
    for number in 0..1000 {
        let slept = slept.clone();
        // The last blocks for as long as it takes, so no delay can go unnoticed.
        let block = move || match number {
            999 => eventually(|| slept.load(SeqCst)),
            _ if slept.load(SeqCst) => {}
            _ => thread::sleep(ms(1)),
        };
        call_after(ms(10), ran.writer(block));
    }
    block_on(checked_sleep(ms(20)));
    slept.store(true, SeqCst);
    ran.wait(1000);
}

#[test]
fn a_repeating_callback_keeps_its_phase_through_panics() {
    let ((clock, start, _guard), ran) = (manual_clock(), Log::new());
    let note = ran.writer(move || start.elapsed());
    let beat = call_every(us(333), move || {
        note();
        assert_ne!(start.elapsed(), us(666), "on purpose");
    });
    assert!(panic_message(|| clock.advance(ms(333))).contains("on purpose"));
    assert!(beat.cancel() && !beat.cancel() && !beat.reset(ms(1)));
    clock.advance(HOUR);
    assert_eq!(ran.take(), Vec::from_iter((1..=1000).map(|n| n * us(333))));
}

#[test]
fn a_repeating_callback_skips_the_runs_that_it_overran() {
    let ((clock, start, _guard), ran) = (manual_clock(), Log::new());
    let (note, slow) = (ran.writer(move || start.elapsed()), clock.clone());
    let beat = call_every(ms(10), move || {
        note();
        slow.advance(ms(25));
    });
    clock.advance(ms(75));
    assert!(beat.cancel());
    assert_eq!(ran.take(), [10, 40, 70].map(ms));
}

#[test]
fn a_repeating_callback_can_reset_and_cancel_itself() {
    let ((clock, start, _guard), ran) = (manual_clock(), Log::new());
    let slot = Arc::new(OnceLock::<TimerHandle>::new());
    let own = slot.clone();
    let run = move || match start.elapsed().as_millis() {
        at @ 20 => (at, own.get().unwrap().reset(ms(3))),
        at @ 26 => (at, own.get().unwrap().cancel()),
        at => (at, true),
    };
    slot.set(call_every(ms(10), ran.writer(run))).unwrap();
    clock.advance(HOUR);
    assert_eq!(ran.take(), [10, 20, 23, 26].map(|at| (at, true)));
}

#[test]
fn resetting_a_repeating_callback_sets_its_phase_and_period() {
    let ((clock, start, _guard), ran) = (manual_clock(), Log::new());
    let beat = call_every(Duration::MAX, ran.writer(move || start.elapsed()));
    clock.advance(ms(7));
    assert!(beat.reset(ms(10)));
    assert!(panic_message(|| beat.reset(Duration::ZERO)).contains("period"));
    clock.advance(ms(20));
    assert!(beat.cancel());
    assert_eq!(ran.take(), [ms(17), ms(27)]);
}

#[test]
fn a_cancelled_repeating_callback_starts_no_further_run() {
    let (driver, _guard) = own_driver(Driver::builder());
    for _ in 0..200 {
        let runs = Log::new();
        let beat = call_every(us(5), runs.writer(|| ()));
        runs.wait(1);
        assert!(beat.reset(us(1)) && beat.cancel());
        runs.take();
        drop(hold_callback_thread());
        assert!(runs.len() <= 1, "only a claimed run may finish");
        assert_eq!(driver.stats().pending, 0);
    }
}
