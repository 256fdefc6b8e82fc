//! tokio's timers and ours behind one interface, so that a test can run on either.

use crate::support::HOUR;
use futures_util::{FutureExt, StreamExt, future::BoxFuture};
use std::{pin::Pin, time::SystemTime};
use tickwheel::{DelayQueue, Instant};
use tokio::time;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Library {
    Tokio,
    Tickwheel,
}

/// A way to wait for a deadline. Where tokio has no such timer, its sleep stands in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Timer {
    Sleep,
    /// A distant sleep that is then reset.
    Reset,
    Interval,
    Queue,
    Wall,
}

impl Library {
    /// Makes the timer now, not at the first poll.
    pub fn timer(self, timer: Timer, deadline: Instant) -> BoxFuture<'static, ()> {
        match (self, timer) {
            (Self::Tokio, Timer::Reset) => {
                let mut sleep = Box::pin(time::sleep(HOUR));
                sleep.as_mut().reset(deadline.into());
                sleep
            }
            (Self::Tokio, Timer::Interval) => {
                let mut ticks = time::interval_at(deadline.into(), HOUR);
                async move { _ = ticks.tick().await }.boxed()
            }
            (Self::Tokio, _) => time::sleep_until(deadline.into()).boxed(),
            (Self::Tickwheel, Timer::Sleep) => tickwheel::sleep_until(deadline).boxed(),
            (Self::Tickwheel, Timer::Reset) => {
                let mut sleep = tickwheel::sleep(HOUR);
                Pin::new(&mut sleep).reset(deadline);
                sleep.boxed()
            }
            (Self::Tickwheel, Timer::Interval) => {
                let mut ticks = tickwheel::interval_at(deadline, HOUR);
                async move { _ = ticks.tick().await }.boxed()
            }
            (Self::Tickwheel, Timer::Queue) => {
                let mut queue = DelayQueue::new();
                queue.insert_at((), deadline);
                async move { _ = queue.next().await.unwrap() }.boxed()
            }
            (Self::Tickwheel, Timer::Wall) => {
                let remaining = deadline - Instant::now();
                tickwheel::sleep_until_wall(SystemTime::now() + remaining).boxed()
            }
        }
    }

    /// Gives `None` if the deadline wins.
    pub fn timeout<T: 'static>(
        self,
        deadline: Instant,
        future: BoxFuture<'static, T>,
    ) -> BoxFuture<'static, Option<T>> {
        match self {
            Self::Tokio => time::timeout_at(deadline.into(), future)
                .map(Result::ok)
                .boxed(),
            Self::Tickwheel => tickwheel::timeout_at(deadline, future)
                .map(Result::ok)
                .boxed(),
        }
    }

    /// Like `timeout`, with a `select!` that prefers the future to the timer.
    pub fn select<T: 'static>(
        self,
        timer: Timer,
        deadline: Instant,
        future: BoxFuture<'static, T>,
    ) -> BoxFuture<'static, Option<T>> {
        let timer = self.timer(timer, deadline);
        Box::pin(async {
            tokio::select! { biased; output = future => Some(output), () = timer => None }
        })
    }
}
