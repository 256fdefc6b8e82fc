//! `Callback`, and the guards that cancel callbacks.

use crate::support::*;
use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, Ordering::SeqCst},
    },
    thread,
};
use tickwheel::{Callback, Driver, Duration, Instant, call_after, call_every};

/// A callback that logs how long after this call each run comes, and then does `more`.
fn logged(mut more: impl FnMut(&Callback) + Send + 'static) -> (Callback, Log<Duration>) {
    let (start, ran) = (Instant::now(), Log::new());
    let note = ran.writer(move || start.elapsed());
    let run = move |this: &Callback| {
        note();
        more(this);
    };
    (Callback::new(run), ran)
}

/// Returns once the driver has finished every callback that was due.
fn drain() {
    let ran = Log::new();
    call_after(Duration::ZERO, ran.writer(|| ()));
    ran.wait(1);
}

#[test]
fn it_can_be_armed_again_after_a_run_or_a_cancel() {
    let (clock, start, _guard) = manual_clock();
    let (callback, ran) = logged(|_| {});
    assert!(!callback.is_armed() && !callback.cancel());
    assert!(!callback.arm_after(ms(1)) && callback.arm_after(ms(10)) && callback.is_armed());
    clock.advance(ms(20));
    assert!(!callback.is_armed() && !callback.arm_after(Duration::MAX));
    assert!(callback.cancel() && !callback.cancel() && !callback.arm_every(ms(4)));
    clock.advance(ms(9));
    assert!(callback.arm_at(start + ms(50)));
    drop(callback);
    clock.advance(HOUR);
    assert_eq!(ran.take(), [10, 24, 28, 50].map(ms));
}

#[test]
fn a_zero_period_panics_and_changes_nothing() {
    let (clock, _, _guard) = manual_clock();
    let (callback, ran) = logged(|_| {});
    callback.arm_after(ms(1));
    assert!(panic_message(|| callback.arm_every(Duration::ZERO)).contains("period"));
    clock.advance(HOUR);
    assert_eq!(ran.take(), [ms(1)]);
}

#[test]
fn it_chooses_its_next_run_and_stops_itself() {
    let ((clock, _, _guard), mut runs) = (manual_clock(), 0);
    let (callback, ran) = logged(move |this| {
        runs += 1;
        match runs {
            1 => assert!(!this.arm_after(ms(5))),
            2 => assert!(!this.arm_every(ms(10))),
            3 => assert!(this.is_armed()),
            _ => assert!(this.cancel_and_wait()),
        }
    });
    callback.arm_after(ms(1));
    clock.advance(HOUR);
    assert_eq!(ran.take(), [1, 6, 16, 26].map(ms));
    assert!(!callback.is_armed());
}

#[test]
fn it_never_overlaps_itself_and_survives_a_panic() {
    let (clock, _, _guard) = manual_clock();
    let (slow, mut first) = (clock.clone(), true);
    let (callback, ran) = logged(move |this| {
        if std::mem::take(&mut first) {
            this.arm_after(ms(1));
            slow.advance(ms(5));
            panic!("on purpose");
        }
    });
    callback.arm_after(ms(1));
    assert!(panic_message(|| clock.advance(HOUR)).contains("on purpose"));
    assert_eq!(ran.take(), [ms(1), ms(6)]);
}

#[test]
fn a_guard_cancels_when_it_is_dropped() {
    let (clock, start, _guard) = manual_clock();
    let (callback, ran) = logged(|_| {});
    let note = || ran.writer(move || start.elapsed());
    let reusable = callback.clone().cancel_on_drop();
    let once = call_after(ms(1), note()).cancel_on_drop();
    let repeating = call_every(ms(4), note()).cancel_on_drop();
    assert!(!reusable.arm_every(ms(3)) && once.reset(ms(6)));
    clock.advance(ms(5));
    drop((reusable, once, repeating));
    clock.advance(HOUR);
    assert_eq!(ran.take(), [ms(3), ms(4)]);
    assert!(!callback.is_armed());
}

#[test]
fn the_function_lives_while_it_is_armed_or_has_a_handle() {
    let ((clock, _, _guard), token) = (manual_clock(), Arc::new(()));
    let holder = || {
        let token = token.clone();
        move || _ = token.clone()
    };
    let held = holder();
    let callback = Callback::new(move |_| held());
    assert!(!callback.arm_after(ms(1)) && callback.cancel() && !callback.arm_after(ms(1)));
    drop(callback);
    assert_eq!(Arc::strong_count(&token), 2);
    clock.advance(ms(1));
    assert_eq!(Arc::strong_count(&token), 1);

    for handle in [call_after(HOUR, holder()), call_every(HOUR, holder())] {
        let before = Arc::strong_count(&token);
        assert!(handle.cancel());
        assert_eq!(Arc::strong_count(&token), before - 1);
    }
}

#[test]
fn slack_shares_wake_ups_without_drift() {
    let (clock, _, _guard) = manual_clock();
    let (period, slack) = (us(10_007), us(4096));
    let (callback, ran) = logged(|_| {});
    let callback = callback.with_slack(slack);
    callback.arm_every(period);
    clock.advance(1000 * period + slack);
    let rounded = |n: u32| (n * period).as_nanos().next_multiple_of(1 << 21);
    let times = Vec::from_iter(ran.take().iter().map(Duration::as_nanos));
    assert_eq!(times, Vec::from_iter((1..=1000).map(rounded)));

    let callback = callback.with_slack(Duration::MAX);
    callback.arm_every(period);
    clock.advance(100 * period + period / 2);
    assert_eq!(ran.take().len(), 100);
    callback.arm_after(Duration::ZERO);
    clock.advance(Duration::ZERO);
    assert_eq!(ran.len(), 1);
}

#[test]
fn cancel_and_wait_outlasts_a_run_and_overrules_its_rearming() {
    let _driver = own_driver(Driver::builder());
    let finished = Arc::new(AtomicBool::new(false));
    let finish = finished.clone();
    let (callback, began) = logged(move |this| {
        eventually(|| !this.is_armed());
        this.arm_after(Duration::ZERO);
        thread::sleep(ms(20));
        finish.store(true, SeqCst);
    });
    callback.arm_every(us(1));
    began.wait(1);
    assert!(callback.cancel_and_wait());
    assert!(finished.load(SeqCst) && !callback.is_armed());
    drain();
    assert_eq!(began.len(), 0);
}

#[test]
fn cancel_and_wait_waits_for_no_other_callback() {
    let _driver = own_driver(Driver::builder());
    let release = Log::new();
    let released = release.clone();
    let (blocker, began) = logged(move |_| _ = released.wait(1));
    let (callback, ran) = logged(|_| {});
    blocker.arm_after(Duration::ZERO);
    began.wait(1);
    callback.arm_after(Duration::ZERO);
    assert!(callback.cancel_and_wait());
    release.push(());
    drain();
    assert_eq!(ran.len(), 0);
}

#[test]
fn every_arming_ends_in_one_run_or_one_true() {
    let _driver = own_driver(Driver::builder().batching(false));
    let balance = Arc::new(AtomicU32::new(0));
    let runs = balance.clone();
    let callback = Callback::new(move |_| _ = runs.fetch_sub(1, SeqCst));
    on_threads(2, |number| {
        let mut random = fastrand::Rng::with_seed(number as u64);
        for _ in 0..20_000 {
            let called_off = if random.u8(..4) == 0 {
                callback.cancel_and_wait()
            } else {
                balance.fetch_add(1, SeqCst);
                callback.arm_after(us(random.u64(..2)))
            };
            balance.fetch_sub(called_off.into(), SeqCst);
        }
    });
    eventually(|| !callback.is_armed());
    drain();
    assert_eq!(balance.load(SeqCst), 0);
}

#[test]
fn a_run_that_was_moved_is_never_early() {
    let _driver = own_driver(Driver::builder().batching(false));
    let (callback, ran) = logged(|_| {});
    for round in 0..2000 {
        callback.arm_after(Duration::ZERO);
        (0..round % 200).for_each(|_| std::hint::spin_loop());
        let was_armed = callback.arm_after(HOUR);
        assert!(callback.cancel_and_wait());
        assert_eq!(ran.take().len(), usize::from(!was_armed));
    }
}

#[test]
fn shutdown_ends_callbacks_for_good() {
    let (driver, token) = (Driver::builder().build().unwrap(), Arc::new(()));
    let callback = driver.callback(|_| panic!("it ran"));
    callback.arm_every(HOUR);
    let (guard, held) = (driver.enter(), token.clone());
    let beat = call_every(HOUR, move || _ = held.clone());
    drop(guard);
    assert_eq!(driver.stats().pending, 2);
    driver.shutdown();
    assert_eq!(Arc::strong_count(&token), 1);
    assert!(!beat.reset(ms(1)) && !beat.cancel());
    assert!(!callback.is_armed() && !callback.arm_after(Duration::ZERO));
    assert!(!callback.is_armed() && !callback.cancel_and_wait());
    assert_eq!(driver.stats().pending, 0);
}
