//! A test gives the same events in the same order on every run, and on either test clock.

use crate::{runtimes::paused, support::*, under_tokio::run};
use futures_util::{StreamExt, stream::FuturesUnordered};
use tickwheel::{DelayQueue, Duration, Instant, ManualClock, call_after, interval, sleep, timeout};

/// Which timer ended, and how long after the start.
type Events = Vec<(usize, Duration)>;

/// Runs actors whose delays are small multiples of `unit`, so that many deadlines coincide.
async fn events(seed: u64, unit: Duration) -> Events {
    let (start, log) = (Instant::now(), Log::new());
    let mut random = fastrand::Rng::with_seed(seed);
    let actors = (0..12).map(|actor| {
        let (mut random, log) = (random.fork(), log.clone());
        async move {
            for step in 0..4 {
                let delay = unit * random.u32(1..4);
                let note = log.writer(move || (10 * actor + step, start.elapsed()));
                match random.u32(..5) {
                    0 => sleep(delay).await,
                    1 => _ = timeout(delay, sleep(2 * unit)).await,
                    2 => _ = interval(delay).skip(1).next().await,
                    3 => {
                        let mut queue = DelayQueue::new();
                        queue.insert((), delay);
                        queue.next().await;
                    }
                    _ => {
                        call_after(delay, note);
                        continue;
                    }
                }
                note();
            }
        }
    });
    FuturesUnordered::from_iter(actors).count().await;
    sleep(HOUR).await;
    let events = log.take();
    assert_eq!(events.len(), 48);
    events
}

fn on_manual_clock(seed: u64, unit: Duration) -> Events {
    ManualClock::new().block_on(events(seed, unit))
}

fn on_paused_clock(seed: u64, unit: Duration) -> Events {
    run(&paused(), events(seed, unit))
}

#[test]
fn each_clock_repeats_itself() {
    for (seed, unit) in (0..30).zip([us(300), ms(1), ms(37)].into_iter().cycle()) {
        assert_eq!(
            on_manual_clock(seed, unit),
            on_manual_clock(seed, unit),
            "seed {seed}"
        );
        assert_eq!(
            on_paused_clock(seed, unit),
            on_paused_clock(seed, unit),
            "seed {seed}"
        );
    }
}

/// tokio's clock moves in whole milliseconds, so these delays do too.
#[test]
fn the_two_clocks_agree() {
    for (seed, unit) in (0..30).zip([ms(1), ms(37), secs(5)].into_iter().cycle()) {
        assert_eq!(
            on_manual_clock(seed, unit),
            on_paused_clock(seed, unit),
            "seed {seed}"
        );
    }
}

#[test]
fn deadlines_within_one_millisecond_keep_their_order_on_both() {
    async fn order() -> Vec<u64> {
        let delays = (0..40).map(|number| 1 + number * 17 % 40);
        let naps = delays.map(|delay| async move {
            sleep(us(20 * delay)).await;
            delay
        });
        FuturesUnordered::from_iter(naps).collect().await
    }
    assert_eq!(ManualClock::new().block_on(order()), Vec::from_iter(1..=40));
    assert_eq!(run(&paused(), order()), Vec::from_iter(1..=40));
}
