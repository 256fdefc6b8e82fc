//! A future with a deadline.

use super::{
    budget::Turn,
    sleep::{Sleep, sleep, sleep_until},
};
use crate::{clock::Instant, driver::handle::Driver, error::Elapsed};
use futures_core::FusedFuture;
use std::{
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

/// Gives a future until `duration` from this call to finish.
///
/// The future is always polled first, so one that is ready succeeds however late it is, and arms
/// no timer. Under tokio, neither a busy runtime nor a spent budget turns a result that came in time
/// into an error.
///
/// # Errors
///
/// [`Elapsed`], if the time runs out. Dropping the [`Timeout`] then drops the future.
///
/// # Examples
///
/// ```
/// use std::future::{pending, ready};
/// use tickwheel::{Duration, timeout};
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// assert_eq!(timeout(Duration::from_secs(1), ready(7)).await, Ok(7));
/// assert!(timeout(Duration::from_millis(1), pending::<()>()).await.is_err());
/// # }
/// ```
#[inline(always)]
pub fn timeout<F: IntoFuture>(duration: Duration, future: F) -> Timeout<F::IntoFuture> {
    Timeout::new(sleep(duration), future.into_future())
}

/// Gives a future until `deadline` to finish. It is otherwise like [`timeout`].
///
/// # Errors
///
/// [`Elapsed`], if the time runs out.
#[inline(always)]
pub fn timeout_at<F: IntoFuture>(
    deadline: impl Into<Instant>,
    future: F,
) -> Timeout<F::IntoFuture> {
    Timeout::new(sleep_until(deadline), future.into_future())
}

impl Driver {
    /// Like [`timeout`], on this driver as [`sleep`](Self::sleep) is. [`Timeout::reset`] gives it an
    /// exact deadline.
    ///
    /// ```
    /// use tickwheel::{Driver, Duration};
    ///
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> std::io::Result<()> {
    /// let driver = Driver::builder().thread_name("my-library").build()?;
    /// assert_eq!(driver.timeout(Duration::from_secs(1), async { 7 }).await, Ok(7));
    /// # Ok(()) }
    /// ```
    pub fn timeout<F: IntoFuture>(&self, duration: Duration, future: F) -> Timeout<F::IntoFuture> {
        Timeout::new(self.sleep(duration), future.into_future())
    }
}

/// [`timeout`] and [`timeout_at`] as methods of every future.
///
/// ```
/// use tickwheel::{Duration, FutureExt};
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let reply = async { "pong" };
/// assert_eq!(reply.timeout(Duration::from_secs(1)).await, Ok("pong"));
/// # }
/// ```
pub trait FutureExt: Future + Sized {
    /// Gives this future until `duration` from this call to finish, as [`timeout`] does.
    #[inline(always)]
    fn timeout(self, duration: Duration) -> Timeout<Self> {
        timeout(duration, self)
    }

    /// Gives this future until `deadline` to finish, as [`timeout_at`] does.
    #[inline(always)]
    fn timeout_at(self, deadline: impl Into<Instant>) -> Timeout<Self> {
        timeout_at(deadline, self)
    }
}

impl<F: Future> FutureExt for F {}

pin_project_lite::pin_project! {
    /// The future that [`timeout`] and [`timeout_at`] return.
    ///
    /// It has the precision of a [`Sleep`].
    ///
    /// # Cancel safety
    ///
    /// It is as cancel-safe as the future inside.
    ///
    /// # Panics
    ///
    /// Polling panics as [`Sleep`] does.
    #[derive(Debug)]
    #[must_use = "futures do nothing unless they are awaited or polled"]
    pub struct Timeout<F> {
        #[pin]
        future: F,
        sleep: Sleep,
        progress: Progress,
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Progress {
    Waiting,
    TimedOut,
    Finished,
}

impl<F> Timeout<F> {
    #[inline(always)]
    fn new(sleep: Sleep, future: F) -> Self {
        Self {
            future,
            sleep,
            progress: Progress::Waiting,
        }
    }

    /// When the time runs out.
    #[inline]
    pub fn deadline(&self) -> Instant {
        self.sleep.deadline()
    }

    /// Moves the deadline, as [`Sleep::reset`] does. Doing so at each sign of life makes an idle
    /// timeout. One that has given [`Elapsed`] can be reset and awaited again, and its future
    /// carries on where it was.
    ///
    /// ```
    /// use tickwheel::{Duration, FutureExt, Instant, sleep};
    ///
    /// # tickwheel::ManualClock::new().block_on(async {
    /// let second = Duration::from_secs(1);
    /// let mut job = std::pin::pin!(sleep(3 * second).timeout(second));
    /// assert!(job.as_mut().await.is_err());
    /// job.as_mut().reset(Instant::now() + 5 * second);
    /// assert!(job.await.is_ok());
    /// # });
    /// ```
    #[inline]
    pub fn reset(self: Pin<&mut Self>, deadline: impl Into<Instant>) {
        let this = self.project();
        Pin::new(this.sleep).reset(deadline);
        if *this.progress == Progress::TimedOut {
            *this.progress = Progress::Waiting;
        }
    }

    /// The future inside.
    pub fn get_ref(&self) -> &F {
        &self.future
    }

    /// The future inside.
    pub fn get_mut(&mut self) -> &mut F {
        &mut self.future
    }

    /// Cancels the timer and returns the future.
    pub fn into_inner(self) -> F {
        self.future
    }

    /// Lets the time run out up to `tolerance` late, as [`Sleep::with_slack`] does.
    #[inline]
    pub fn with_slack(mut self, tolerance: Duration) -> Self {
        self.sleep.add_slack(tolerance);
        self
    }
}

impl<F: Future> Future for Timeout<F> {
    type Output = Result<F::Output, Elapsed>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        let result = ready!(poll_within(this.sleep, cx, |cx| this
            .future
            .as_mut()
            .poll(cx)));
        *this.progress = match result {
            Ok(_) => Progress::Finished,
            Err(_) => Progress::TimedOut,
        };
        Poll::Ready(result)
    }
}

impl<F: Future> FusedFuture for Timeout<F> {
    fn is_terminated(&self) -> bool {
        self.progress != Progress::Waiting
    }
}

/// Polls some work and the sleep that limits it, so that a result that came in time always wins.
#[inline(always)]
pub(super) fn poll_within<T>(
    sleep: &mut Sleep,
    cx: &mut Context<'_>,
    mut poll_work: impl FnMut(&mut Context<'_>) -> Poll<T>,
) -> Poll<Result<T, Elapsed>> {
    let (was_waiting, turn) = (sleep.is_waiting(), sleep.has_yielded().then(Turn::observe));
    if let Poll::Ready(output) = poll_work(cx) {
        return Poll::Ready(Ok(output));
    }
    // A future that yields gets another turn, but one that always does must still time out.
    if !turn.is_some_and(|turn| turn.was_used_up()) {
        ready!(Pin::new(sleep).poll(cx));
    }
    // The timer may have fired after the future was polled, and a result have come in between.
    let last_look = was_waiting.then(|| poll_work(cx));
    Poll::Ready(match last_look {
        Some(Poll::Ready(output)) => Ok(output),
        _ => Err(Elapsed(())),
    })
}
