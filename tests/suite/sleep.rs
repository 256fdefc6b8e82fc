//! `sleep`, `timeout` and `Instant`: their meaning, on the manual clock and the system's.

use crate::support::*;
use std::{
    future::{Ready, pending, poll_fn, ready},
    io,
    pin::Pin,
    task::Poll,
    thread,
};
use tickwheel::{Driver, Duration, Instant, sleep, sleep_until, timeout, timeout_at};

const ENDLESS: [Duration; 4] = [
    Duration::MAX,
    ms(u64::MAX),
    secs(u64::MAX / 10),
    Duration::from_nanos(u64::MAX),
];

#[test]
fn the_public_types_cross_threads() {
    fn shareable<T: Send + Sync + Unpin>() {}
    fn handle<T: Send + Sync + Clone>() {}
    shareable::<tickwheel::Sleep>();
    shareable::<tickwheel::WallSleep>();
    shareable::<tickwheel::Interval>();
    shareable::<tickwheel::Timeout<Ready<()>>>();
    shareable::<tickwheel::DelayQueue<u8>>();
    handle::<tickwheel::TimerHandle>();
    handle::<tickwheel::Remote<std::cell::Cell<u8>>>();
    handle::<tickwheel::ManualClock>();
    handle::<Driver>();
    assert!(size_of::<tickwheel::Sleep>() <= 32);
}

#[test]
fn a_deadline_is_fixed_at_the_call_and_exact() {
    let ((clock, start, _guard), task) = (manual_clock(), Task::new());
    let mut nap = sleep(us(1500));
    clock.advance(us(1500) - NANOSECOND);
    assert_eq!(nap.deadline(), start + us(1500));
    assert!(task.poll(&mut nap).is_pending() && !nap.is_elapsed());
    clock.advance(NANOSECOND);
    assert!(task.is_woken() && nap.is_elapsed());
    assert!(task.poll(&mut nap).is_ready());
    assert!(task.poll(&mut nap).is_ready(), "it stays complete");
}

#[test]
fn no_way_of_waiting_is_early() {
    for (wait, batching) in WAITS
        .into_iter()
        .flat_map(|wait| [(wait, true), (wait, false)])
    {
        let _driver = own_driver(Driver::builder().wait(wait).batching(batching));
        for nanos in [0, 1, 999, 1001, 50_000, 999_999, 1_000_001, 4_100_000] {
            block_on(checked_sleep(Duration::from_nanos(nanos)));
        }
    }
}

#[test]
fn endless_sleeps_stay_pending_beside_a_short_one() {
    let task = Task::new();
    let mut endless = ENDLESS.map(|duration| task.start(sleep(duration)));
    block_on(checked_sleep(ms(10)));
    assert!(!task.is_woken());
    for nap in &mut endless {
        assert!(task.poll(nap).is_pending() && !nap.is_elapsed());
        Pin::new(&mut *nap).reset(Instant::now() + ms(1));
        task.wait();
        assert_reached(nap.deadline());
    }
}

#[test]
fn an_overflowing_deadline_outlasts_all_time() {
    let ((clock, _, _guard), task) = (manual_clock(), Task::new());
    let mut endless = ENDLESS.map(|duration| task.start(sleep(duration).with_slack(HOUR)));
    clock.advance(Duration::MAX);
    clock.advance(Duration::MAX);
    assert!(!task.is_woken());
    assert!(endless.iter_mut().all(|nap| task.poll(nap).is_pending()));
}

#[test]
fn a_deadline_from_before_the_driver_is_due_without_it() {
    let before = Instant::now();
    let (driver, _guard) = own_driver(Driver::builder());
    for deadline in [before, before - HOUR, before - Duration::MAX] {
        assert!(Task::new().poll(&mut sleep_until(deadline)).is_ready());
    }
    assert!(Task::new().poll(&mut sleep(Duration::ZERO)).is_ready());
    assert_eq!(driver.stats().armed, 0);
}

/// Runs a test on the system clock and on a manual one, with a way to let time pass.
fn on_both_clocks(test: impl Fn(&dyn Fn(Duration))) {
    test(&thread::sleep);
    let (clock, _, _guard) = manual_clock();
    test(&|duration| clock.advance(duration));
}

#[test]
fn an_elapsed_sleep_that_is_reset_is_pending_again() {
    on_both_clocks(|pass| {
        let task = Task::new();
        let (never_polled, fired, mut completed) = (sleep(ms(1)), task.arm(ms(1)), sleep(ms(1)));
        pass(ms(1));
        task.wait();
        block_on(&mut completed);
        for mut nap in [never_polled, fired, completed] {
            Pin::new(&mut nap).reset(Instant::now() + HOUR);
            assert!(!nap.is_elapsed() && task.poll(&mut nap).is_pending());
        }
    });
}

/// A poll that follows a reset takes no lock, unless something has changed in between.
#[test]
fn a_poll_after_a_reset_sees_a_new_task_a_new_driver_and_a_shutdown() {
    let (first, _guard) = own_driver(Driver::builder());
    let (old, new) = (Task::new(), Task::new());
    let mut nap = old.arm(HOUR);
    assert!(new.poll(&mut nap).is_pending());
    Pin::new(&mut nap).reset(Instant::now());
    assert_eq!((old.is_woken(), new.is_woken()), (false, true));

    let mut nap = old.arm(HOUR);
    let (second, _guard) = own_driver(Driver::builder());
    assert!(old.poll(&mut nap).is_pending());
    assert_eq!((first.stats().pending, second.stats().pending), (0, 1));

    Pin::new(&mut nap).reset(Instant::now() + ms(20));
    second.shutdown();
    while old.poll(&mut nap).is_pending() {
        old.wait();
    }
    assert_reached(nap.deadline());
}

#[test]
fn a_reset_reaches_the_waiting_task_without_a_poll() {
    on_both_clocks(|pass| {
        let task = Task::new();
        let mut nap = task.start(sleep(HOUR));
        Pin::new(&mut nap).reset(Instant::now() - HOUR);
        assert!(task.is_woken() && task.poll(&mut nap).is_ready());

        let mut nap = task.start(sleep(HOUR));
        for delay in [2 * HOUR, HOUR / 2, ms(3)] {
            Pin::new(&mut nap).reset(Instant::now() + delay);
        }
        pass(ms(3));
        assert_eq!(task.wait(), 1);
        assert!(task.poll(&mut nap).is_ready());
    });
}

#[test]
fn a_sleep_that_is_put_off_ignores_its_old_deadline() {
    for _ in 0..20 {
        let mut nap = Task::new().arm(us(500));
        let later = nap.deadline() + ms(2);
        Pin::new(&mut nap).reset(later);
        block_on(nap);
        assert_reached(later);
    }
}

#[test]
fn only_the_latest_waker_is_woken() {
    on_both_clocks(|pass| {
        let (first, second) = (Task::new(), Task::new());
        let mut nap = second.start(first.start(sleep(HOUR)));
        Pin::new(&mut nap).reset(Instant::now() + ms(2));
        pass(ms(2));
        second.wait();
        assert!(!first.is_woken());
    });
}

#[test]
fn a_fired_sleep_does_not_disturb_the_one_that_reuses_its_storage() {
    let (driver, _guard) = own_driver(Driver::builder());
    let task = Task::new();
    let [dropped, mut polled, mut reset] = [(); 3].map(|()| {
        let nap = task.arm(ms(1));
        task.wait();
        nap
    });
    let mut heir = task.start(sleep(HOUR));
    drop(dropped);
    assert!(task.poll(&mut polled).is_ready());
    Pin::new(&mut reset).reset(Instant::now());
    assert!(!task.is_woken() && task.poll(&mut heir).is_pending());
    assert_eq!(driver.stats().pending, 1);
}

#[test]
fn dropping_a_sleep_drops_its_waker_at_once() {
    on_both_clocks(|_| {
        let held = std::sync::Arc::new(());
        let clone = held.clone();
        let nap = arm(&waker_fn(move || _ = std::hint::black_box(&clone)), HOUR);
        assert_eq!(std::sync::Arc::strong_count(&held), 2);
        thread::spawn(|| drop(nap)).join().unwrap();
        assert_eq!(std::sync::Arc::strong_count(&held), 1);
    });
}

#[test]
fn a_timeout_polls_its_future_first() {
    let ((clock, start, _guard), task) = (manual_clock(), Task::new());
    assert_eq!(clock.block_on(timeout_at(start - HOUR, ready(7))), Ok(7));
    let mut tie = task.start(timeout(ms(5), sleep(ms(5))));
    clock.advance(HOUR);
    assert_eq!(task.poll(&mut tie), Poll::Ready(Ok(())));
}

#[test]
fn a_timeout_ends_exactly_then_as_timed_out() {
    let (clock, start, _guard) = manual_clock();
    let outcome = clock.block_on(timeout(us(70), sleep(us(70) + NANOSECOND)));
    assert_eq!(start.elapsed(), us(70));
    let error = io::Error::from(outcome.unwrap_err());
    assert_eq!(error.kind(), io::ErrorKind::TimedOut);
}

#[test]
fn a_timeout_takes_into_future_and_gives_the_future_back() {
    struct Request;
    impl IntoFuture for Request {
        type Output = u8;
        type IntoFuture = Ready<u8>;
        fn into_future(self) -> Ready<u8> {
            ready(7)
        }
    }
    let (driver, _guard) = own_driver(Driver::builder());
    assert_eq!(block_on(timeout(HOUR, Request)), Ok(7));
    assert_eq!(driver.stats().armed, 0);

    let mut waiting = Task::new().start(timeout(HOUR, sleep(2 * HOUR)));
    assert_eq!(waiting.get_mut().deadline(), waiting.get_ref().deadline());
    let _inner = waiting.into_inner();
    assert_eq!((driver.stats().pending, driver.stats().cancelled), (1, 1));
}

#[test]
fn a_timeout_ends_a_future_that_is_always_busy() {
    let busy = poll_fn(|cx| {
        cx.waker().wake_by_ref();
        Poll::<()>::Pending
    });
    let deadline = Instant::now() + ms(5);
    assert!(block_on(timeout_at(deadline, busy)).is_err());
    assert_reached(deadline);
}

#[test]
fn slack_is_never_early_and_never_beyond_its_tolerance() {
    let (clock, _, _guard) = manual_clock();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let mut draw = || Duration::from_nanos(random.u64(..) >> random.u32(24..64));
        let (delay, slack, start) = (draw(), draw(), clock.now());
        let deadline = sleep(delay).with_slack(slack).deadline();
        assert!((delay..=delay + slack).contains(&(deadline - start)));
        let outcome = clock.block_on(timeout(delay, pending::<()>()).with_slack(slack));
        assert!(outcome.is_err() && clock.now() == deadline);
    }
    let exact = clock.now() + ms(1);
    assert_eq!(sleep(ms(1)).with_slack(Duration::ZERO).deadline(), exact);
    assert!(sleep(ms(1)).with_slack(Duration::MAX).deadline() >= exact);
}

#[test]
fn slack_gathers_keep_alive_timers_onto_few_deadlines() {
    let _clock = manual_clock();
    let keep_alive = |n| sleep(secs(30) + ms(n)).with_slack(secs(1)).deadline();
    let mut deadlines: Vec<_> = (0..10_000).map(keep_alive).collect();
    deadlines.dedup();
    assert!(deadlines.len() <= 21, "{} in 10 s", deadlines.len());
}

#[test]
fn instants_convert_exactly_and_saturate() {
    let std_now = std::time::Instant::now();
    let now = Instant::from(std_now);
    for offset in [Duration::ZERO, NANOSECOND, secs(1), 100 * YEAR] {
        assert_eq!((now + offset).into_std(), std_now + offset);
        assert_eq!(Instant::from_std(std_now + offset) - now, offset);
        assert_eq!(now - (now + offset), Duration::ZERO);
        assert_eq!(
            now.checked_add(offset).unwrap().checked_sub(offset),
            Some(now)
        );
    }
    assert_eq!(now.checked_duration_since(now + NANOSECOND), None);
    assert_eq!(now.checked_add(Duration::MAX), None);
    assert_eq!(now.checked_sub(Duration::MAX), None);
    assert_eq!(now + Duration::MAX + HOUR, now + Duration::MAX);
    assert!((now + Duration::MAX).into_std() > std_now + 100 * YEAR);
    assert!((now - Duration::MAX).into_std() <= std::time::Instant::now());
}
