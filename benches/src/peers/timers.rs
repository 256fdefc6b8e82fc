//! Timer futures.

use std::convert::Infallible;
use std::ops::Add;
use std::pin::Pin;
use std::time::{Duration, Instant};

use tokio::time as tokio_time;

use crate::suite::{Entrant, Mode, Role};

pub const OURS: Entrant<Tickwheel> = Entrant::new(Role::Ours, "tickwheel");
pub const HOSTED: Entrant<Tickwheel> = Entrant::in_mode(Role::Ours, "hosted", Mode::Hosted);
pub const UNBATCHED: Entrant<Tickwheel> =
    Entrant::in_mode(Role::Ours, "hosted-unbatched", Mode::HostedUnbatched);
pub const PRECISE: Entrant<Tickwheel> =
    Entrant::in_mode(Role::Ours, "hosted-precise", Mode::HostedPrecise);
pub const TOKIO: Entrant<Tokio> = Entrant::new(Role::Peer, "tokio");
pub const ASYNC_IO: Entrant<AsyncIo> = Entrant::new(Role::Peer, "async-io");
pub const PINGORA: Entrant<Pingora> = Entrant::new(Role::Peer, "pingora-timeout");
pub const NO_TIMEOUTS: Entrant<NoTimeouts> = Entrant::new(Role::Floor, "no-timeouts");

pub struct Tickwheel;
pub struct Tokio;
pub struct AsyncIo;
pub struct Pingora;
pub struct NoTimeouts;

pub trait Sleeps: 'static {
    fn sleep(duration: Duration) -> impl Future + Send + 'static;
}

pub trait Timeouts: 'static {
    type Elapsed: Send;

    fn timeout<F: Future + Send>(
        duration: Duration,
        future: F,
    ) -> impl Future<Output = Result<F::Output, Self::Elapsed>> + Send;
}

/// The rest of the interface that tickwheel shares with tokio.
pub trait TokioLike: Sleeps + Timeouts {
    type Instant: Copy + Send + Into<Instant> + Add<Duration, Output = Self::Instant>;
    type Sleep: Future + Send;
    type Interval: Send;

    fn now() -> Self::Instant;
    fn sleep_until(at: Self::Instant) -> Self::Sleep;
    fn reset(sleep: Pin<&mut Self::Sleep>, at: Self::Instant);
    fn interval_at(start: Instant, period: Duration) -> Self::Interval;
    fn tick(interval: &mut Self::Interval) -> impl Future<Output = Self::Instant> + Send;
}

macro_rules! sleeps {
    ($library:ident, $sleep:expr) => {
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

macro_rules! timeouts {
    ($library:ident, $timeout:path, $elapsed:ty) => {
        impl Timeouts for $library {
            type Elapsed = $elapsed;

            #[inline]
            fn timeout<F: Future + Send>(
                duration: Duration,
                future: F,
            ) -> impl Future<Output = Result<F::Output, $elapsed>> + Send {
                $timeout(duration, future)
            }
        }
    };
}

timeouts!(Tickwheel, tickwheel::timeout, tickwheel::error::Elapsed);
timeouts!(Tokio, tokio::time::timeout, tokio::time::error::Elapsed);
timeouts!(Pingora, pingora_timeout::timeout, pingora_timeout::Elapsed);
timeouts!(NoTimeouts, unlimited, Infallible);

async fn unlimited<F: Future>(_: Duration, future: F) -> Result<F::Output, Infallible> {
    Ok(future.await)
}

macro_rules! tokio_like {
    ($library:ident, $time:ident) => {
        impl TokioLike for $library {
            type Instant = $time::Instant;
            type Sleep = $time::Sleep;
            type Interval = $time::Interval;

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

            fn interval_at(start: Instant, period: Duration) -> Self::Interval {
                $time::interval_at(Self::Instant::from(start), period)
            }

            #[inline]
            fn tick(interval: &mut Self::Interval) -> impl Future<Output = Self::Instant> + Send {
                interval.tick()
            }
        }
    };
}

tokio_like!(Tickwheel, tickwheel);
tokio_like!(Tokio, tokio_time);
