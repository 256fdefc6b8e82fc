//! The adapters of `StreamExt`.

use crate::{
    support::*,
    under_tokio::{flavours, run},
};
use futures_util::{
    Stream, StreamExt as _,
    stream::{self, FusedStream},
};
use std::{pin::pin, task::Poll};
use tickwheel::{
    Driver, Duration, Instant, ManualClock, StreamExt as _, error::Elapsed, sleep, sleep_until,
};

/// Gives each time when that many microseconds have passed, and ends at `end`.
fn arrivals(times: &[u64], end: u64) -> impl Stream<Item = u64> + Unpin + use<> {
    let start = Instant::now();
    let events = times.iter().map(|&at| (at, Some(at))).chain([(end, None)]);
    let wait = move |(at, item)| async move {
        sleep_until(start + us(at)).await;
        item
    };
    Box::pin(stream::iter(Vec::from_iter(events)).filter_map(wait))
}

/// Every item with its time in microseconds, and the time of the end.
fn timeline<S: FusedStream>(make: impl FnOnce() -> S) -> (Vec<(u128, S::Item)>, u128) {
    let clock = ManualClock::new();
    clock.block_on(async {
        let (start, mut stream, mut items) = (Instant::now(), pin!(make()), Vec::new());
        let (least, most) = stream.size_hint();
        assert!(!stream.is_terminated());
        while let Some(item) = stream.next().await {
            items.push((start.elapsed().as_micros(), item));
        }
        assert!(stream.is_terminated() && stream.next().await.is_none());
        assert!((least..=most.unwrap_or(usize::MAX)).contains(&items.len()));
        assert_eq!(clock.next_deadline(), None, "a timer outlived the stream");
        (items, start.elapsed().as_micros())
    })
}

fn received<T>(mut channel: tokio::sync::mpsc::UnboundedReceiver<T>) -> impl Stream<Item = T> {
    stream::poll_fn(move |cx| channel.poll_recv(cx))
}

#[test]
fn timeout_gives_one_error_for_each_long_gap() {
    let (items, end) = timeline(|| arrivals(&[150, 250, 260, 900], 2000).timeout(us(100)));
    let late = Err(Elapsed::new());
    let expected = [
        (100, late),
        (150, Ok(150)),
        (250, Ok(250)),
        (260, Ok(260)),
        (360, late),
        (900, Ok(900)),
        (1000, late),
    ];
    assert_eq!((items, end), (expected.into(), 2000));
}

#[test]
fn a_gap_counts_from_the_last_item_however_slow_the_consumer() {
    let (clock, _, _guard) = manual_clock();
    let mut watched = arrivals(&[0, 10, 9000], 9000).timeout(us(100));
    for expected in [Ok(0), Ok(10), Err(Elapsed::new())] {
        clock.advance(ms(1));
        let next = Task::new().poll(&mut watched.next());
        assert_eq!(next, Poll::Ready(Some(expected)));
    }
}

#[test]
fn throttle_spaces_items_and_drops_none() {
    let (items, end) = timeline(|| arrivals(&[0, 0, 10, 700, 750], 750).throttle(us(100)));
    assert_eq!(items, [(0, 0), (100, 0), (200, 10), (700, 700), (800, 750)]);
    assert_eq!(end, 900);
}

#[test]
fn debounce_keeps_the_last_item_before_a_silence_or_the_end() {
    let (items, end) = timeline(|| arrivals(&[5, 50, 150, 400, 600, 610], 620).debounce(us(100)));
    assert_eq!(
        (items, end),
        (vec![(250, 150), (500, 400), (620, 610)], 620)
    );
    assert_eq!(timeline(|| arrivals(&[], 7).debounce(us(1))), (vec![], 7));
    let (items, _) = timeline(|| stream::iter(0..10_000).debounce(us(1)));
    assert_eq!(items, [(0, 9999)]);
}

#[test]
fn debounce_yields_when_its_stream_never_waits() {
    let (task, mut endless) = (Task::new(), stream::repeat(()).debounce(HOUR));
    assert!(poll_with(&task.waker, &mut endless.next()).is_pending());
    assert!(task.is_woken());
}

#[test]
fn a_chunk_ends_when_it_is_full_or_old_or_the_stream_ends() {
    let times = [10, 20, 30, 90, 180, 500, 510];
    let (chunks, end) = timeline(|| arrivals(&times, 520).chunks_timeout(3, us(100)));
    let expected = [
        (30, vec![10, 20, 30]),
        (190, vec![90, 180]),
        (520, vec![500, 510]),
    ];
    assert_eq!((chunks, end), (expected.into(), 520));
}

#[test]
fn a_chunk_survives_a_dropped_wait_and_can_be_taken_early() {
    let (clock, start, _guard) = manual_clock();
    let mut chunks = pin!(arrivals(&[0, 0, 50], 999).chunks_timeout(9, us(100)));
    drop(Task::new().start(chunks.next()));
    assert_eq!(chunks.as_mut().into_remainder(), [0, 0]);
    assert_eq!(clock.block_on(chunks.next()), Some(vec![50]));
    assert_eq!(start.elapsed(), us(150));
}

#[test]
fn extreme_durations_and_sizes_work() {
    let (source, never, zero) = (|| arrivals(&[1, 1, 3], 5), Duration::MAX, Duration::ZERO);
    let late = Err(Elapsed::new());
    let on_time = [(1, Ok(1)), (1, Ok(1)), (3, Ok(3))];
    assert_eq!(timeline(|| source().timeout(never)).0, on_time);
    let [a, b, c] = on_time;
    let errors_between = [(0, late), a, b, (1, late), c, (3, late)];
    assert_eq!(timeline(|| source().timeout(zero)).0, errors_between);
    assert_eq!(timeline(|| source().debounce(never)).0, [(5, 3)]);
    assert_eq!(timeline(|| source().debounce(zero)).0, [(1, 1), (3, 3)]);
    assert_eq!(
        timeline(|| source().throttle(zero)).0,
        [(1, 1), (1, 1), (3, 3)]
    );
    assert_eq!(
        timeline(|| source().throttle(never).take(1).fuse()).0,
        [(1, 1)]
    );
    let chunks = |linger| timeline(|| source().chunks_timeout(usize::MAX, linger)).0;
    assert_eq!(chunks(never), [(5, vec![1, 1, 3])]);
    assert_eq!(chunks(zero), [(1, vec![1, 1]), (3, vec![3])]);
    assert!(panic_message(|| source().chunks_timeout(0, HOUR)).contains("chunk size"));
}

#[test]
fn no_adapter_is_early_on_the_system_clock() {
    let one = || stream::iter([()]).chain(stream::pending());
    for length in [us(1), us(300), ms(2)] {
        let takes_that_long = |wait: &dyn Fn()| {
            let start = Instant::now();
            wait();
            assert_reached(start + length);
        };
        takes_that_long(&|| _ = block_on(one().timeout(length).skip(1).next()));
        takes_that_long(&|| _ = block_on(stream::repeat(()).throttle(length).skip(1).next()));
        takes_that_long(&|| _ = block_on(one().debounce(length).next()));
        takes_that_long(&|| _ = block_on(one().chunks_timeout(2, length).next()));
    }
}

#[test]
#[cfg(feature = "tokio")]
fn a_spent_budget_is_no_gap_and_no_silence() {
    let backlog = || {
        let (sender, receiver) = tokio::sync::mpsc::unbounded_channel();
        (0..1000).for_each(|item| sender.send(item).unwrap());
        received(receiver)
    };
    for (mut flavour, limit) in flavours().into_iter().zip([Duration::ZERO, NANOSECOND]) {
        let consume = async move {
            assert!(backlog().timeout(limit).all(async |it| it.is_ok()).await);
            assert_eq!(backlog().debounce(limit).collect::<Vec<_>>().await, [999]);
            assert_eq!(backlog().chunks_timeout(1000, limit).count().await, 1);
        };
        let runtime = flavour.build().unwrap();
        run(&runtime, runtime.spawn(consume)).unwrap();
    }
}

#[test]
fn an_item_that_came_in_time_wins_on_a_stalled_runtime() {
    let [mut one_thread, _] = flavours();
    run(&one_thread.build().unwrap(), async {
        let (sender, receiver) = tokio::sync::mpsc::unbounded_channel();
        // This task is ready before the deadline, and holds the runtime until after it.
        tokio::spawn(async move {
            std::thread::sleep(ms(20));
            sender.send(7)
        });
        assert_eq!(received(receiver).timeout(ms(5)).next().await, Some(Ok(7)));
    });
}

#[test]
fn an_adapter_outlives_the_shutdown_of_its_driver() {
    let (driver, _guard) = own_driver(Driver::builder());
    let (start, mut silent) = (Instant::now(), stream::pending::<()>().timeout(ms(30)));
    let mut next = silent.next();
    let first = Task::new().poll(&mut next);
    driver.shutdown();
    let outcome = match first {
        Poll::Ready(outcome) => outcome,
        Poll::Pending => block_on(next),
    };
    assert_eq!(outcome, Some(Err(Elapsed::new())));
    assert_reached(start + ms(30));
}

#[test]
fn an_adapter_keeps_to_the_clock_that_made_it() {
    let (clock, _, guard) = manual_clock();
    let mut spaced = stream::repeat(()).throttle(YEAR);
    let pause = sleep(YEAR);
    drop(guard);
    block_on(spaced.next());
    let second = Task::new().start(spaced.next());
    assert_eq!(clock.advance_to_next(), Some(pause.deadline()));
    block_on(second);
}
