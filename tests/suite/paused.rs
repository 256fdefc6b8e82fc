//! Timers follow tokio's paused clock with no set-up, each on the runtime that made it.

use crate::{delay_queue::next, runtimes::paused, support::*, under_tokio::run};
use std::{future::pending, time::SystemTime};
use tickwheel::{
    Callback, DelayQueue, Driver, Instant, blocking, call_after, call_every, interval, sleep,
    sleep_until_wall, timeout,
};
use tokio::{
    runtime::{Builder, Runtime},
    task::yield_now,
    time,
};

fn unpaused() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

#[test]
fn every_kind_of_timer_follows() {
    run(&paused(), async {
        let (start, ran) = (Instant::now(), Log::new());
        call_after(HOUR / 2, ran.writer(move || start.elapsed()));
        sleep(HOUR).await;
        assert!(timeout(HOUR, pending::<()>()).await.is_err());
        assert_eq!((start.elapsed(), ran.take()), (2 * HOUR, vec![HOUR / 2]));

        let (mut ticks, mut queue) = (interval(HOUR), DelayQueue::new());
        queue.insert((), 2 * HOUR);
        let beat = call_every(HOUR * 3 / 4, ran.writer(move || start.elapsed()));
        assert_eq!(ticks.tick().await, start + 2 * HOUR);
        assert_eq!(ticks.tick().await, start + 3 * HOUR);
        next(&mut queue).await.unwrap();
        assert!(beat.cancel() && start.elapsed() == 4 * HOUR);
        assert_eq!(ran.take(), [HOUR * 11 / 4, HOUR * 14 / 4]);
        assert_eq!(Instant::now(), time::Instant::now().into());
    });
}

#[test]
fn a_wall_clock_sleep_follows() {
    run(&paused(), async {
        let start = Instant::now();
        sleep_until_wall(SystemTime::now() + HOUR).await;
        assert!(start.elapsed().abs_diff(HOUR) < PATIENCE);
    });
}

#[test]
fn time_stands_still_while_real_time_passes() {
    run(&paused(), async {
        let (start, task) = (Instant::now(), Task::new());
        let mut nap = task.start(sleep(ms(1)));
        std::thread::sleep(ms(10));
        assert!(!task.is_woken() && task.poll(&mut nap).is_pending());
        let elsewhere = tokio::task::spawn_blocking(Instant::now).await.unwrap();
        assert_eq!([Instant::now(), elsewhere], [start; 2]);
    });
}

#[test]
fn a_task_that_was_asleep_at_the_pause_follows() {
    run(&unpaused(), async {
        let start = Instant::now();
        let sleeper = tokio::spawn(async { sleep(HOUR).await });
        let waiter = tokio::spawn(async { timeout(2 * HOUR, pending::<()>()).await });
        yield_now().await;
        time::pause();
        sleeper.await.unwrap();
        assert!((HOUR..2 * HOUR).contains(&start.elapsed()));
        assert!(waiter.await.unwrap().is_err() && start.elapsed() >= 2 * HOUR);
    });
}

#[test]
fn a_callback_that_was_made_before_the_pause_follows_only_under_the_guard() {
    for guarded in [false, true] {
        let _guard = guarded.then(tickwheel::tokio::follow_clock);
        run(&unpaused(), async {
            let ran = Log::new();
            let write = ran.writer(|| ());
            let callback = Callback::new(move |_| write()).cancel_on_drop();
            time::pause();
            callback.arm_after(HOUR);
            sleep(2 * HOUR).await;
            assert_eq!(ran.len(), usize::from(guarded));
        });
    }
}

#[test]
fn a_queue_follows_even_if_it_was_made_outside_the_runtime() {
    let runtime = paused();
    let outside = DelayQueue::new();
    let inside = {
        let _inside = runtime.enter();
        DelayQueue::new()
    };
    for mut queue in [outside, inside] {
        run(&runtime, async {
            queue.insert((), HOUR);
            assert!(timeout(2 * HOUR, next(&mut queue)).await.is_ok());
        });
    }
}

#[test]
fn after_a_resume_timers_keep_the_time_that_was_skipped() {
    run(&paused(), async {
        let start = Instant::now();
        sleep(HOUR).await;
        let across = Task::new().start(sleep(ms(5)));
        time::resume();
        across.await;
        assert!(start.elapsed() >= HOUR + ms(5));
        checked_sleep(ms(2)).await;
    });
}

#[test]
fn a_runtime_that_is_not_paused_uses_the_driver_even_after_one_that_was() {
    let (driver, _guard) = own_driver(Driver::builder());
    run(&paused(), async { sleep(YEAR).await });
    assert_eq!(driver.stats().armed, 0);
    run(&unpaused(), async {
        let before = std::time::Instant::now();
        assert!(
            (before..=std::time::Instant::now() + PATIENCE).contains(&Instant::now().into_std())
        );
        let _nap = Task::new().start(sleep(HOUR));
        assert_eq!(driver.stats().pending, 1);
        checked_sleep(us(300)).await;
    });
}

#[test]
fn runtimes_on_one_thread_keep_their_own_time() {
    for guarded in [false, true] {
        let _guard = guarded.then(tickwheel::tokio::follow_clock);
        let (slow, fast, ran) = (paused(), paused(), Log::new());
        let start = run(&slow, async {
            call_after(HOUR, ran.writer(Instant::now));
            Instant::now()
        });
        run(&fast, async { sleep(YEAR).await });
        assert_eq!(
            (ran.len(), run(&slow, async { Instant::now() })),
            (0, start)
        );
        run(&slow, async { sleep(2 * HOUR).await });
        assert_eq!(ran.take(), [start + HOUR]);
    }
}

#[test]
fn a_sleep_that_another_runtime_polls_stays_on_its_own_clock() {
    let (maker, other) = (paused(), paused());
    let [nap] = run(&maker, async { [sleep(HOUR)] });
    let waiting = other.spawn(nap);
    run(&other, async { time::sleep(YEAR).await });
    run(&maker, async { time::sleep(HOUR - ms(1)).await });
    run(&other, yield_now());
    assert!(!waiting.is_finished());
    run(&maker, async { time::sleep(ms(2)).await });
    run(&other, waiting).unwrap();
}

#[test]
fn timers_keep_their_clock_between_two_calls_of_block_on() {
    let (runtime, task) = (paused(), Task::new());
    let (start, mut nap, mut queue) = run(&runtime, async {
        (Instant::now(), sleep(ms(1)), DelayQueue::new())
    });
    std::thread::sleep(ms(5));
    assert!(!nap.is_elapsed() && task.poll(&mut nap).is_pending());
    queue.insert((), HOUR);
    run(&runtime, async {
        nap.await;
        assert_eq!(start.elapsed(), ms(1));
        assert_eq!(next(&mut queue).await.unwrap().deadline(), start + HOUR);
    });
}

#[test]
fn a_sleep_that_is_made_under_an_entered_runtime_follows_it() {
    let runtime = paused();
    let (start, nap) = {
        let _inside = runtime.enter();
        (Instant::now(), sleep(HOUR))
    };
    run(&runtime, nap);
    assert_eq!(run(&runtime, async { start.elapsed() }), HOUR);
}

#[test]
fn a_hosted_runtime_follows_too() {
    run(&paused(), async {
        let (_driver, start) = (tickwheel::tokio::host().unwrap(), Instant::now());
        sleep(HOUR).await;
        assert_eq!(start.elapsed(), HOUR);
    });
}

#[test]
fn a_blocking_sleep_waits_only_for_what_remains() {
    without_hanging(|| {
        paused().block_on(async {
            time::advance(YEAR).await;
            blocking::sleep_until(Instant::now() + ms(1));
        });
    });
}

#[tokio::test(start_paused = true)]
#[should_panic(expected = "from the callback")]
async fn a_callbacks_panic_fails_the_test() {
    call_after(secs(1), || panic!("from the callback"));
    sleep(secs(2)).await;
}

#[tokio::test(start_paused = true)]
#[should_panic(expected = "from the callback")]
async fn a_callbacks_panic_fails_a_test_that_waits_on_tokios_timers() {
    call_after(secs(1), || panic!("from the callback"));
    time::sleep(secs(2)).await;
}

#[test]
fn a_deadline_that_overflowed_never_comes() {
    run(&paused(), async {
        let (task, never) = (Task::new(), sleep(tickwheel::Duration::MAX));
        let mut never = task.start(never);
        time::advance(500 * YEAR).await;
        assert!(!never.is_elapsed() && task.poll(&mut never).is_pending());
    });
}
