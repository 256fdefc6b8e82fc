//! Each kind of timer, on the real clock.

use crate::support::{HOUR, ms, pause};
use futures_channel::{mpsc, oneshot};
use futures_util::{
    StreamExt,
    future::{join, join_all},
};
use std::{future::pending, pin::Pin};
use tickwheel::{Callback, DelayMap, DelayQueue, Duration, Instant, SystemTime, sleep, timeout};
use wasm_bindgen_test::wasm_bindgen_test;

#[wasm_bindgen_test]
async fn instants_follow_the_platforms_clock() {
    let (before, start) = (web_time::Instant::now(), Instant::now());
    pause(5).await;
    let (end, after) = (Instant::now(), web_time::Instant::now());
    assert!(before <= start.into_std() && start < end && end <= after.into());
    assert_eq!(Instant::from(end.into_std()), end);
}

#[wasm_bindgen_test]
async fn lone_sleeps_are_never_early_and_seldom_very_late() {
    let mut lateness = Vec::new();
    for step in 0..60 {
        let (duration, start) = (Duration::from_micros(step * 97), web_time::Instant::now());
        sleep(duration).await;
        lateness.push(start.elapsed().checked_sub(duration).expect("not early"));
    }
    lateness.sort();
    assert!(lateness[lateness.len() / 2] < ms(50), "{lateness:?}");
}

#[wasm_bindgen_test]
async fn a_crowd_of_sleeps_is_never_early() {
    let mut random = fastrand::Rng::with_seed(1);
    let sleeps = (0..2000).map(|_| {
        let duration = Duration::from_micros(random.u64(..150_000));
        async move {
            let start = web_time::Instant::now();
            sleep(duration).await;
            assert!(start.elapsed() >= duration);
        }
    });
    join_all(sleeps).await;
}

#[wasm_bindgen_test]
async fn a_timeout_gives_whichever_comes_first() {
    assert!(timeout(HOUR, sleep(ms(2))).await.is_ok());
    assert!(timeout(Duration::MAX, sleep(ms(2))).await.is_ok());
    let start = Instant::now();
    assert!(timeout(ms(5), pending::<()>()).await.is_err());
    assert!(start.elapsed() >= ms(5));
}

#[wasm_bindgen_test]
async fn a_sleep_can_be_reset_either_way() {
    for (first, second) in [(HOUR, ms(5)), (ms(5), ms(30))] {
        let mut sleep = sleep(first);
        _ = timeout(ms(1), &mut sleep).await;
        let deadline = Instant::now() + second;
        Pin::new(&mut sleep).reset(deadline);
        sleep.await;
        assert!(Instant::now() >= deadline);
    }
}

#[wasm_bindgen_test]
async fn an_interval_keeps_its_phase() {
    let start = Instant::now();
    let mut interval = tickwheel::interval_at(start, ms(3));
    for count in 0..10 {
        let tick = interval.tick().await;
        assert_eq!(tick, start + ms(3) * count);
        assert!(Instant::now() >= tick);
    }
}

#[wasm_bindgen_test]
async fn a_queue_gives_its_items_in_order() {
    let (start, mut queue) = (Instant::now(), DelayQueue::new());
    let keys = [9, 3, 12, 6].map(|delay| queue.insert_at(delay, start + ms(delay)));
    queue.remove(&keys[3]);
    let check = |item: tickwheel::delay_queue::Expired<u64>| {
        assert!(Instant::now() >= item.deadline());
        item.into_inner()
    };
    assert_eq!(queue.map(check).collect::<Vec<_>>().await, [3, 9, 12]);
}

#[wasm_bindgen_test]
async fn a_map_gives_up_only_what_was_not_touched() {
    let (start, mut map) = (Instant::now(), DelayMap::new());
    map.insert("touched", 1, HOUR);
    map.insert("idle", 2, ms(10));
    assert!(map.touch("touched", HOUR));
    assert_eq!(map.next_expired().await, ("idle", 2));
    assert!(start.elapsed() >= ms(10));
    assert_eq!(map.get("touched"), Some(&1));
}

#[wasm_bindgen_test]
async fn a_reusable_callback_can_arm_itself() {
    let (start, (sender, receiver)) = (Instant::now(), mpsc::unbounded());
    let callback = Callback::new(move |this| {
        sender.unbounded_send(()).unwrap();
        this.arm_after(ms(2));
    });
    callback.arm_after(ms(2));
    assert_eq!(receiver.take(3).count().await, 3);
    assert!(callback.cancel_and_wait());
    assert!(start.elapsed() >= ms(6));
}

#[wasm_bindgen_test]
async fn callbacks_run_in_order_unless_cancelled() {
    let (start, (sender, receiver)) = (Instant::now(), mpsc::unbounded());
    let handles = [9, 0, 6, 3].map(|delay| {
        let sender = sender.clone();
        tickwheel::call_at(start + ms(delay), move || {
            sender.unbounded_send((delay, start.elapsed())).unwrap();
        })
    });
    drop(sender);
    assert!(handles[2].cancel());
    let (order, times): (Vec<_>, Vec<_>) = receiver.unzip().await;
    assert_eq!(order, [0, 3, 9]);
    assert!(
        order
            .into_iter()
            .map(ms)
            .zip(times)
            .all(|(at, ran)| ran >= at)
    );
}

#[wasm_bindgen_test]
async fn a_callback_repeats_until_it_is_cancelled() {
    let (start, (sender, mut receiver)) = (Instant::now(), mpsc::unbounded());
    let beat = tickwheel::call_every(ms(2), move || _ = sender.unbounded_send(start.elapsed()));
    for count in 1..=5 {
        assert!(receiver.next().await.unwrap() >= ms(2) * count);
    }
    assert!(beat.cancel());
    assert_eq!(receiver.next().await, None);
}

#[wasm_bindgen_test]
async fn a_callback_can_arm_another_beside_a_sleep() {
    let (start, (sender, receiver)) = (Instant::now(), oneshot::channel());
    tickwheel::call_after(ms(2), move || {
        tickwheel::call_after(ms(2), move || sender.send(start.elapsed()).unwrap());
    });
    assert!(join(receiver, sleep(ms(3))).await.0.unwrap() >= ms(4));
}

#[wasm_bindgen_test]
async fn a_wall_sleep_ends_by_the_wall_clock() {
    let deadline = SystemTime::now() + ms(15);
    tickwheel::sleep_until_wall(deadline).await;
    assert!(SystemTime::now() >= deadline);
}
