//! What is asked of `setTimeout`, and what is left for the rest of the event loop.

use crate::support::{HOUR, Spy, armed, fail, message, ms, pause};
use futures_channel::oneshot;
use futures_util::{FutureExt, future::join_all};
use tickwheel::{Duration, Instant, call_after, sleep};
use wasm_bindgen_futures::spawn_local;
use wasm_bindgen_test::wasm_bindgen_test;

#[wasm_bindgen_test]
async fn all_timers_share_one_timeout() {
    let spy = Spy::new(1.0).await;
    let (sender, receiver) = oneshot::channel();
    call_after(ms(15), || sender.send(()).unwrap());
    let distant = call_after(HOUR, || ());
    join_all((0..1000).map(|index| sleep(ms(20 + index % 10)))).await;
    receiver.await.unwrap();
    assert!(distant.cancel());
    assert_eq!(spy.0.most(), 1);
    assert!(spy.0.calls() < 200, "{}", spy.0.calls());
}

#[wasm_bindgen_test]
async fn arming_and_cancelling_seldom_calls_javascript() {
    let spy = Spy::new(1.0).await;
    (0..1000).for_each(|_| drop(armed(HOUR)));
    assert!(spy.0.calls() <= 2, "{}", spy.0.calls());
}

#[wasm_bindgen_test]
async fn no_timeout_is_left_after_the_last_cancel() {
    let spy = Spy::new(1.0).await;
    let sleeps: Vec<_> = (1..5000).map(|count| armed(HOUR * count)).collect();
    let callback = call_after(HOUR, || ());
    pause(30).await;
    drop(sleeps);
    pause(30).await;
    assert_eq!(spy.0.pending(), 1);
    callback.cancel();
    pause(30).await;
    assert_eq!(spy.0.pending(), 0);
}

#[wasm_bindgen_test]
async fn a_timeout_that_runs_early_fires_nothing() {
    let spy = Spy::new(4.0).await;
    let start = Instant::now();
    sleep(ms(400)).await;
    assert!(start.elapsed() >= ms(400));
    assert!(spy.0.calls() > 2);
}

#[wasm_bindgen_test]
async fn long_sleeps_do_not_wrap_round() {
    let spy = Spy::new(1.0).await;
    for duration in [
        ms((1 << 31) + 5),
        ms((1 << 32) + 5),
        HOUR * 24 * 365 * 100,
        Duration::MAX,
    ] {
        let mut sleep = armed(duration);
        pause(30).await;
        let calls = spy.0.calls();
        pause(30).await;
        assert_eq!(((&mut sleep).now_or_never(), spy.0.calls()), (None, calls));
    }
    assert_eq!(spy.0.longest(), f64::from(i32::MAX));
}

#[wasm_bindgen_test]
async fn an_exception_in_a_callback_stops_no_other_timer() {
    let spy = Spy::new(1.0).await;
    let (deadline, (sender, receiver)) = (Instant::now() + ms(2), oneshot::channel());
    tickwheel::call_at(deadline, fail);
    tickwheel::call_at(deadline, || sender.send(()).unwrap());
    sleep(ms(10)).await;
    receiver.await.unwrap();
    assert_eq!(spy.0.caught(), 1);
}

#[wasm_bindgen_test]
async fn a_loop_of_due_sleeps_lets_the_event_loop_run() {
    let (start, (sender, mut receiver)) = (Instant::now(), oneshot::channel());
    spawn_local(async {
        pause(20).await;
        message().await;
        sleep(ms(20)).await;
        sender.send(()).unwrap();
    });
    while receiver.try_recv().unwrap().is_none() {
        assert!(start.elapsed() < Duration::from_secs(10));
        sleep(Duration::ZERO).await;
    }
}

#[wasm_bindgen_test]
async fn timers_that_are_always_overdue_let_the_event_loop_run() {
    let (start, (sender, mut receiver)) = (Instant::now(), oneshot::channel());
    let beat = tickwheel::call_every(Duration::from_micros(100), || ());
    spawn_local(async {
        pause(20).await;
        message().await;
        sender.send(()).unwrap();
    });
    while receiver.try_recv().unwrap().is_none() {
        assert!(start.elapsed() < Duration::from_secs(10));
        sleep(ms(1)).await;
        let busy = Instant::now();
        while busy.elapsed() < ms(3) {}
    }
    beat.cancel();
}

#[wasm_bindgen_test]
async fn a_loop_of_due_sleeps_does_not_wait_for_a_timeout_at_each_yield() {
    let spy = Spy::new(1.0).await;
    let start = Instant::now();
    for _ in 0..50_000 {
        sleep(Duration::ZERO).await;
    }
    // Each time slice of 5 ms takes two calls.
    assert!(u128::from(spy.0.calls()) <= 2 + start.elapsed().as_millis() / 2);
}
