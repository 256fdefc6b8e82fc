//! Timer futures.

use std::ops::{Add, Sub};
use std::pin::Pin;
use std::time::{Duration, Instant};

use crate::suite::{Entrant, Mode, Role};

pub const OURS: Entrant<Tickwheel> = Entrant::new(Role::Ours, "tickwheel");
pub const HOSTED: Entrant<Tickwheel> = Entrant::in_mode(Role::Ours, "hosted", Mode::Hosted);
pub const PRECISE: Entrant<Tickwheel> =
    Entrant::in_mode(Role::Ours, "hosted-precise", Mode::HostedPrecise);
pub const TOKIO: Entrant<Tokio> = Entrant::new(Role::Peer, "tokio");
pub const ALT: Entrant<Tokio> = Entrant::in_mode(Role::Peer, "tokio-alt", Mode::AltTimer);
pub const ASYNC_IO: Entrant<AsyncIo> = Entrant::new(Role::Peer, "async-io");
pub const FUTURES_TIMER: Entrant<FuturesTimer> = Entrant::new(Role::Peer, "futures-timer");
pub const PINGORA: Entrant<Pingora> = Entrant::new(Role::Peer, "pingora-timeout");
pub const TOKIO_TIMERFD: Entrant<TokioTimerFd> = Entrant::new(Role::Peer, "tokio-timerfd");

pub trait Sleeps: 'static {
    fn sleep(duration: Duration) -> impl Future + Send + 'static;
}

pub trait Timeouts: Sleeps {
    fn timeout<F: Future + Send>(
        duration: Duration,
        future: F,
    ) -> impl Future<Output = Result<F::Output, impl Sized>> + Send;
}

/// The rest of the interface that tickwheel shares with tokio.
pub trait TokioLike: Timeouts {
    type Instant: Copy
        + Send
        + From<Instant>
        + Into<Instant>
        + Add<Duration, Output = Self::Instant>
        + Sub<Output = Duration>;
    type Sleep: Future + Send;
    type Interval: Send;
    type DelayQueue: Send + Default;
    type Key: Copy + Send;

    fn now() -> Self::Instant;
    fn sleep_until(at: Self::Instant) -> Self::Sleep;
    fn reset(sleep: Pin<&mut Self::Sleep>, at: Self::Instant);
    fn timeout_at<F: Future>(
        at: Self::Instant,
        future: F,
    ) -> impl Future<Output = Result<F::Output, impl Sized>>;
    fn interval_at(start: Self::Instant, period: Duration) -> Self::Interval;
    fn tick(interval: &mut Self::Interval) -> impl Future<Output = Self::Instant> + Send;
    fn insert(queue: &mut Self::DelayQueue, value: usize, delay: Duration) -> Self::Key;
    fn insert_at(queue: &mut Self::DelayQueue, value: usize, at: Self::Instant) -> Self::Key;
    fn remove(queue: &mut Self::DelayQueue, key: &Self::Key) -> usize;
}

macro_rules! sleeps {
    ($library:ident, $sleep:expr) => {
        pub struct $library;

        impl Sleeps for $library {
            #[inline]
            fn sleep(duration: Duration) -> impl Future + Send + 'static {
                $sleep(duration)
            }
        }
    };
}
pub(crate) use sleeps;

sleeps!(Tickwheel, tickwheel::sleep);
sleeps!(Tokio, tokio::time::sleep);
sleeps!(AsyncIo, async_io::Timer::after);
sleeps!(FuturesTimer, futures_timer::Delay::new);
sleeps!(Pingora, pingora_timeout::sleep);
sleeps!(TokioTimerFd, tokio_timerfd::sleep);

macro_rules! timeouts {
    ($library:ident, $timeout:path) => {
        impl Timeouts for $library {
            #[inline]
            fn timeout<F: Future + Send>(
                duration: Duration,
                future: F,
            ) -> impl Future<Output = Result<F::Output, impl Sized>> + Send {
                $timeout(duration, future)
            }
        }
    };
}

timeouts!(Tickwheel, tickwheel::timeout);
timeouts!(Tokio, tokio::time::timeout);
timeouts!(Pingora, pingora_timeout::timeout);

macro_rules! tokio_like {
    ($library:ident, $time:ident, $queues:ident) => {
        impl TokioLike for $library {
            type Instant = $time::Instant;
            type Sleep = $time::Sleep;
            type Interval = $time::Interval;
            type DelayQueue = $queues::DelayQueue<usize>;
            type Key = $queues::delay_queue::Key;

            #[inline]
            fn now() -> Self::Instant {
                $time::Instant::now()
            }

            #[inline]
            fn sleep_until(at: Self::Instant) -> Self::Sleep {
                $time::sleep_until(at)
            }

            #[inline]
            fn reset(sleep: Pin<&mut Self::Sleep>, at: Self::Instant) {
                sleep.reset(at);
            }

            #[inline]
            fn timeout_at<F: Future>(
                at: Self::Instant,
                future: F,
            ) -> impl Future<Output = Result<F::Output, impl Sized>> {
                $time::timeout_at(at, future)
            }

            fn interval_at(start: Self::Instant, period: Duration) -> Self::Interval {
                $time::interval_at(start, period)
            }

            #[inline]
            fn tick(interval: &mut Self::Interval) -> impl Future<Output = Self::Instant> + Send {
                interval.tick()
            }

            #[inline]
            fn insert(queue: &mut Self::DelayQueue, value: usize, delay: Duration) -> Self::Key {
                queue.insert(value, delay)
            }

            #[inline]
            fn insert_at(
                queue: &mut Self::DelayQueue,
                value: usize,
                at: Self::Instant,
            ) -> Self::Key {
                queue.insert_at(value, at)
            }

            #[inline]
            fn remove(queue: &mut Self::DelayQueue, key: &Self::Key) -> usize {
                queue.remove(key).into_inner()
            }
        }
    };
}

use {tokio::time as tokio_time, tokio_util::time as tokio_queues};
tokio_like!(Tickwheel, tickwheel, tickwheel);
tokio_like!(Tokio, tokio_time, tokio_queues);
