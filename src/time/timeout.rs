//! A future with a deadline.

use super::{
    budget::Turn,
    sleep::{Sleep, sleep, sleep_until},
};
use crate::{clock::Instant, error::Elapsed};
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
    Timeout {
        sleep: sleep(duration),
        future: future.into_future(),
    }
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
    Timeout {
        sleep: sleep_until(deadline),
        future: future.into_future(),
    }
}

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
    }
}

impl<F> Timeout<F> {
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
        let (was_armed, turn) = (
            this.sleep.is_armed(),
            this.sleep.has_yielded().then(Turn::observe),
        );
        if let Poll::Ready(output) = this.future.as_mut().poll(cx) {
            return Poll::Ready(Ok(output));
        }
        // A future that yields gets another turn, but one that always does must still time out.
        if !turn.is_some_and(|turn| turn.was_used_up()) {
            ready!(Pin::new(this.sleep).poll(cx));
        }
        // The timer may have fired after the future was polled, and a result have come in between.
        let last_look = was_armed.then(|| this.future.poll(cx));
        Poll::Ready(match last_look {
            Some(Poll::Ready(output)) => Ok(output),
            _ => Err(Elapsed(())),
        })
    }
}
