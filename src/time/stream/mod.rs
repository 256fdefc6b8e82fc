//! Adapters that time a stream: see [`StreamExt`].

mod chunks_timeout;
mod debounce;
mod throttle;
mod timed;
mod timeout;

pub use {chunks_timeout::ChunksTimeout, debounce::Debounce, throttle::Throttle, timeout::Timeout};

use futures_core::Stream;
use std::time::Duration;

/// Timing for every [`Stream`], under any executor.
///
/// Each adapter has the precision of a [`Sleep`](crate::Sleep), keeps to the clock that was current
/// when it was made, and accepts any duration. It is [`Unpin`] if its stream is, and works in
/// `futures::select!`. Dropping a future that waits for its next item loses nothing.
///
/// `timeout`, `throttle` and `chunks_timeout` mean what tokio-stream's do. Where both traits are in
/// scope, name the one that you want: `tickwheel::StreamExt::timeout(stream, limit)`. Beside the
/// `StreamExt` of futures, whose methods have other names, write `use tickwheel::StreamExt as _`.
///
/// # Panics
///
/// Polling an adapter panics as a [`Sleep`](crate::Sleep) does.
pub trait StreamExt: Stream + Sized {
    /// Gives one [`Elapsed`](crate::error::Elapsed) for each gap longer than `limit`, and carries on.
    ///
    /// The first gap starts with this call, and each later one when an item is returned. The stream
    /// is polled first, so an item that is ready wins however late it is, as in
    /// [`timeout`](crate::timeout()).
    ///
    /// ```
    /// use futures_util::StreamExt as _;
    /// use tickwheel::{Duration, StreamExt as _};
    ///
    /// # tickwheel::ManualClock::new().block_on(async {
    /// let heartbeats = tickwheel::interval(Duration::from_secs(10));
    /// let watched = heartbeats.timeout(Duration::from_secs(3));
    /// let in_time: Vec<_> = watched.map(|beat| beat.is_ok()).take(4).collect().await;
    /// assert_eq!(in_time, [true, false, true, false]);
    /// # });
    /// ```
    fn timeout(self, limit: Duration) -> Timeout<Self> {
        Timeout::new(self, limit)
    }

    /// Returns items at least `gap` apart, and drops none.
    ///
    /// The first is not delayed. After each, the stream is not polled until `gap` has passed, so its
    /// end is delayed too. Lateness adds up; for a steady rate, zip the stream with an
    /// [`interval`](crate::interval()).
    ///
    /// ```
    /// use futures_util::{StreamExt as _, stream};
    /// use tickwheel::{Duration, Instant, StreamExt as _};
    ///
    /// # tickwheel::ManualClock::new().block_on(async {
    /// let start = Instant::now();
    /// let packets = stream::iter(0..3).throttle(Duration::from_micros(200));
    /// let sent: Vec<_> = packets.map(|_| start.elapsed().as_micros()).collect().await;
    /// assert_eq!(sent, [0, 200, 400]);
    /// # });
    /// ```
    fn throttle(self, gap: Duration) -> Throttle<Self> {
        Throttle::new(self, gap)
    }

    /// Returns the last item before each silence of `quiet`, and drops the others.
    ///
    /// When the stream ends, its last item is returned at once. Items are timed when the adapter is
    /// polled, so those that pile up while it is not count as one burst.
    ///
    /// ```
    /// use futures_util::{StreamExt as _, stream};
    /// use tickwheel::{Duration, StreamExt as _};
    ///
    /// # tickwheel::ManualClock::new().block_on(async {
    /// let typed = stream::iter(["t", "ti", "tick"]).throttle(Duration::from_millis(80));
    /// let searches: Vec<_> = typed.debounce(Duration::from_millis(300)).collect().await;
    /// assert_eq!(searches, ["tick"]);
    /// # });
    /// ```
    fn debounce(self, quiet: Duration) -> Debounce<Self> {
        Debounce::new(self, quiet)
    }

    /// Gathers items into chunks. A chunk is returned when it has `max_size` items, `linger` after
    /// its first item, or when the stream ends. It is never empty.
    ///
    /// Items that are ready join the chunk even if its time has run out.
    ///
    /// # Panics
    ///
    /// If `max_size` is zero.
    ///
    /// # Examples
    ///
    /// ```
    /// use futures_util::{StreamExt as _, stream};
    /// use tickwheel::{Duration, StreamExt as _};
    ///
    /// # tickwheel::ManualClock::new().block_on(async {
    /// let writes = stream::iter(1..=5).chain(stream::pending());
    /// let batches = writes.chunks_timeout(3, Duration::from_micros(200));
    /// assert_eq!(batches.take(2).collect::<Vec<_>>().await, [vec![1, 2, 3], vec![4, 5]]);
    /// # });
    /// ```
    #[track_caller]
    fn chunks_timeout(self, max_size: usize, linger: Duration) -> ChunksTimeout<Self> {
        ChunksTimeout::new(self, max_size, linger)
    }
}

impl<S: Stream> StreamExt for S {}
