//! Our futures and streams in `futures::select!`, with no `fuse`.

use crate::{HOUR, MS};
use futures_util::{StreamExt as _, select, stream};
use std::{future::pending, pin::pin};
use tickwheel::{
    DelayMap, DelayQueue, FutureExt as _, Instant, ManualClock, StreamExt as _, interval_at, sleep,
};

#[test]
fn each_timer_is_selected_in_turn_until_all_are_complete() {
    ManualClock::new().block_on(async {
        let (start, mut events) = (Instant::now(), Vec::new());
        let until = |count| stream::iter([()]).chain(stream::once(sleep(count * MS)));
        let mut nap = sleep(MS);
        let mut stuck = pin!(async { pending::<()>().await }.timeout(2 * MS));
        let mut queue = DelayQueue::new();
        queue.insert((), 3 * MS);
        let mut debounced = until(10).debounce(4 * MS);
        let mut chunks = until(11).chunks_timeout(9, 5 * MS);
        let mut watched = until(12).timeout(6 * MS).skip(1);
        let mut throttled = until(0).throttle(7 * MS).skip(1);
        loop {
            let name = select! {
                () = nap => "sleep",
                _ = stuck => "timeout",
                _ = queue.select_next_some() => "queue",
                () = debounced.select_next_some() => "debounce",
                _ = chunks.select_next_some() => "chunk",
                _ = watched.select_next_some() => "gap",
                () = throttled.select_next_some() => "throttle",
                complete => break,
            };
            events.push(format!("{name} {}", start.elapsed().as_millis()));
        }
        let expected = "sleep 1, timeout 2, queue 3, debounce 4, chunk 5, gap 6, throttle 7, \
                        debounce 10, chunk 11, gap 12";
        assert_eq!(events.join(", "), expected);
    });
}

#[test]
fn one_branch_fills_the_map_that_another_waits_on() {
    ManualClock::new().block_on(async {
        let (start, mut map) = (Instant::now(), DelayMap::new());
        let mut ticks = interval_at(start + 10 * MS, HOUR);
        let (inserted, ()) = loop {
            select! {
                tick = ticks.tick() => map.insert(tick, (), 5 * MS),
                expired = map.next_expired() => break expired,
            };
        };
        assert_eq!((inserted - start, start.elapsed()), (10 * MS, 15 * MS));
    });
}
