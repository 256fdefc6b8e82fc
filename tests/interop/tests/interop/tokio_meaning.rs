//! Our methods beside those of tokio-stream and tokio-util, on tokio's paused clock.

use crate::MS;
use futures_util::{Stream, StreamExt, stream};
use std::{fmt::Debug, future::pending, pin::pin};
use tickwheel::{FutureExt as OurFuture, StreamExt as Ours, error::Elapsed};
use tokio::time::{Duration, Instant, sleep, sleep_until};
use tokio_stream::StreamExt as Theirs;
use tokio_util::future::FutureExt as TheirFuture;

/// Bursts and gaps at multiples of 10 ms, so that nothing ties with a timer that ends in 5.
fn arrivals(seed: u64) -> impl Stream<Item = u32> {
    let (mut random, mut at) = (fastrand::Rng::with_seed(seed), Instant::now());
    let events = (0..=random.u32(..40)).rev().map(move |left| {
        at += random.u32(..8).saturating_sub(2) * 10 * MS;
        (at, left)
    });
    StreamExt::filter_map(stream::iter(events), async |(at, left)| {
        sleep_until(at).await;
        (left > 0).then_some(left)
    })
}

/// When each item and the end come to a consumer that needs `work` for an item.
async fn timeline<S: Stream>(stream: S, work: Duration) -> Vec<(Duration, Option<S::Item>)> {
    let (start, mut stream, mut events) = (Instant::now(), pin!(stream), Vec::new());
    while let Some(item) = StreamExt::next(&mut stream).await {
        events.push((start.elapsed(), Some(item)));
        sleep(work).await;
    }
    events.push((start.elapsed(), None));
    events
}

async fn compare<T: PartialEq + Debug, A: Stream<Item = T>, B: Stream<Item = T>>(
    ours: impl Fn(u64, Duration) -> A,
    theirs: impl Fn(u64, Duration) -> B,
) {
    for seed in 0..60 {
        let (length, work) = ((seed as u32 % 5 * 10 + 5) * MS, seed as u32 % 3 * 20 * MS);
        let expected = timeline(theirs(seed, length), work).await;
        assert_eq!(
            timeline(ours(seed, length), work).await,
            expected,
            "seed {seed}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_times_out_as_in_tokio_stream() {
    compare(
        |seed, limit| StreamExt::map(Ours::timeout(arrivals(seed), limit), Result::ok),
        |seed, limit| StreamExt::map(Theirs::timeout(arrivals(seed), limit), Result::ok),
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_stream_is_throttled_as_in_tokio_stream() {
    compare(
        |seed, gap| Ours::throttle(arrivals(seed), gap),
        |seed, gap| Theirs::throttle(arrivals(seed), gap),
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_stream_is_chunked_as_in_tokio_stream() {
    for size in [1, 3, 100] {
        compare(
            |seed, linger| Ours::chunks_timeout(arrivals(seed), size, linger),
            |seed, linger| Theirs::chunks_timeout(arrivals(seed), size, linger),
        )
        .await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_future_times_out_as_in_tokio_util() {
    async fn outcome<E>(timeout: impl Future<Output = Result<(), E>>) -> (bool, Duration) {
        let start = Instant::now();
        (timeout.await.is_ok(), start.elapsed())
    }
    for limit in [0, 5, 10, 15].map(|count| count * MS) {
        let (work, deadline) = (|| sleep(10 * MS), || Instant::now() + limit);
        let expected = outcome(TheirFuture::timeout(work(), limit)).await;
        assert_eq!(outcome(OurFuture::timeout(work(), limit)).await, expected);
        let expected = outcome(TheirFuture::timeout_at(work(), deadline())).await;
        assert_eq!(
            outcome(OurFuture::timeout_at(work(), deadline())).await,
            expected
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_overdue_item_is_revived_as_in_tokio_util() {
    let mut ours = tickwheel::DelayQueue::new();
    let mut theirs = tokio_util::time::DelayQueue::new();
    let (start, keys) = (Instant::now(), (ours.insert((), MS), theirs.insert((), MS)));
    sleep(10 * MS).await;
    assert!(ours.try_reset(&keys.0, 5 * MS));
    theirs.reset(&keys.1, 5 * MS);
    let expiry = |_| start.elapsed();
    let (mut ours, mut theirs) = (
        StreamExt::map(StreamExt::map(ours, drop), expiry),
        StreamExt::map(StreamExt::map(theirs, drop), expiry),
    );
    let times = tokio::join!(StreamExt::next(&mut ours), StreamExt::next(&mut theirs));
    assert_eq!(times, (Some(15 * MS), Some(15 * MS)));
}

#[tokio::test(start_paused = true)]
async fn the_error_of_tokio_converts_to_ours() {
    let theirs = tokio::time::timeout(MS, pending::<()>()).await;
    assert_eq!(theirs.map_err(Elapsed::from), Err(Elapsed::new()));
}
