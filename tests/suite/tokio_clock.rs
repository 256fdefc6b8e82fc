//! Timers that follow tokio's paused clock.

use crate::{delay_queue::next, support::*};
use std::{future::pending, pin::Pin};
use tickwheel::{
    DelayQueue, Duration, Instant, MissedTickBehavior, call_after, call_every, interval, sleep,
    timeout,
};
use tokio::time;

#[tokio::test(start_paused = true)]
async fn thirty_years_pass_at_once() {
    let start = Instant::now();
    assert!(timeout(30 * YEAR, sleep(Duration::MAX)).await.is_err());
    assert_eq!(start.elapsed(), 30 * YEAR);
    assert_eq!(time::Instant::from(Instant::now()), time::Instant::now());
}

#[tokio::test(start_paused = true)]
async fn advance_moves_time_exactly_and_fires_what_is_due() {
    let (start, task) = (Instant::now(), Task::new());
    let mut nap = task.start(sleep(ms(10)));
    time::advance(us(1500)).await;
    tickwheel::sleep_until(time::Instant::now()).await;
    assert_eq!(start.elapsed(), us(1500));
    time::advance(ms(8)).await;
    assert!(!task.is_woken() && task.poll(&mut nap).is_pending());
    time::advance(us(500)).await;
    assert!(task.is_woken() && task.poll(&mut nap).is_ready());
}

#[tokio::test(start_paused = true)]
async fn timers_of_both_libraries_mix_in_order() {
    let (start, log) = (Instant::now(), Log::new());
    let delays = Vec::from_iter((0..200).map(|n| ms(1 + n * 77 % 200).saturating_mul(31)));
    for (number, &delay) in delays.iter().enumerate() {
        let note = log.writer(move || (delay, start.elapsed()));
        tokio::spawn(async move {
            match number % 5 {
                0 => time::sleep(delay).await,
                1 => sleep(delay).await,
                2 => _ = timeout(delay, time::sleep(HOUR)).await.unwrap_err(),
                3 => _ = time::timeout(delay, sleep(HOUR)).await.unwrap_err(),
                _ => return drop(call_after(delay, note)),
            }
            note();
        });
    }
    sleep(HOUR).await;
    let expected = (1..=200).map(|n| (ms(31 * n), ms(31 * n)));
    assert_eq!(log.take(), Vec::from_iter(expected));
}

#[tokio::test(start_paused = true)]
async fn a_reset_or_dropped_timer_leaves_no_stop_for_auto_advance() {
    let start = Instant::now();
    for (first, then) in [(ms(1), secs(5)), (HOUR, secs(10))] {
        let mut nap = Task::new().start(sleep(first));
        Pin::new(&mut nap).reset(start + then);
        nap.await;
        assert_eq!(start.elapsed(), then);
    }
    drop(Task::new().start(sleep(HOUR)));
    let (sender, receiver) = tokio::sync::oneshot::channel();
    std::thread::spawn(|| {
        std::thread::sleep(ms(10));
        sender.send(())
    });
    receiver.await.unwrap();
    assert!(start.elapsed() < HOUR, "{:?}", start.elapsed());
}

#[tokio::test(start_paused = true)]
async fn intervals_queues_and_repeating_callbacks_follow() {
    let (start, runs) = (Instant::now(), Log::new());
    let (mut ticks, mut queue) = (interval(secs(1)), DelayQueue::new());
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    time::advance(8 * HOUR).await;
    assert_eq!(ticks.tick().await, start);
    assert_eq!(ticks.tick().await, start + 8 * HOUR + secs(1));

    let start = Instant::now();
    let beat = call_every(secs(3), runs.writer(move || start.elapsed()));
    queue.insert((), secs(10));
    next(&mut queue).await.unwrap();
    assert!(beat.cancel() && start.elapsed() == secs(10));
    assert_eq!(runs.take(), [3, 6, 9].map(secs));
}

#[tokio::test(start_paused = true)]
async fn a_callback_that_is_already_due_runs_without_time_passing() {
    let start = Instant::now();
    let (sender, receiver) = tokio::sync::oneshot::channel();
    call_after(Duration::ZERO, || sender.send(Instant::now()).unwrap());
    assert_eq!(time::timeout(HOUR, receiver).await, Ok(Ok(start)));
}

#[tokio::test]
async fn the_clock_can_be_paused_and_resumed_under_pending_timers() {
    let start = Instant::now();
    let long = Task::new().start(timeout(HOUR, pending::<()>()));
    checked_sleep(ms(2)).await;
    time::pause();
    assert!(long.await.is_err() && start.elapsed() >= HOUR);
    time::resume();
    checked_sleep(ms(2)).await;
}

#[test]
fn a_runtime_that_shuts_down_fires_nothing_early() {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_time().start_paused(true).build().unwrap();
    let ran = Log::new();
    let call = runtime.block_on(async { call_after(HOUR, ran.writer(|| ())) });
    drop(runtime);
    assert!(ran.len() == 0 && !call.reset(Duration::ZERO));
}

#[tokio::test]
async fn the_clocks_controls_come_with_a_changed_import() {
    use tickwheel as time;
    time::pause();
    let nap: tickwheel::Sleep = time::sleep(HOUR);
    time::advance(HOUR).await;
    time::resume();
    assert!(nap.is_elapsed());
}
