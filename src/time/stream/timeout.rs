//! An error for each long gap in a stream.

use super::timed::Timed;
use crate::error::Elapsed;
use futures_core::{FusedStream, Stream};
use std::{
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

pin_project_lite::pin_project! {
    /// The stream that [`StreamExt::timeout`](crate::StreamExt::timeout) returns.
    #[derive(Debug)]
    #[must_use = "streams do nothing unless they are polled"]
    pub struct Timeout<S> {
        #[pin]
        timed: Timed<S>,
    }
}

impl<S: Stream> Timeout<S> {
    pub(super) fn new(stream: S, limit: Duration) -> Self {
        let timed = Timed::started(stream, limit);
        Self { timed }
    }

    /// The stream inside.
    pub fn get_ref(&self) -> &S {
        &self.timed.stream
    }

    /// The stream inside.
    pub fn get_mut(&mut self) -> &mut S {
        &mut self.timed.stream
    }

    /// Cancels the timer and returns the stream.
    pub fn into_inner(self) -> S {
        self.timed.stream
    }
}

impl<S: Stream> Stream for Timeout<S> {
    type Item = Result<S::Item, Elapsed>;

    #[inline]
    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let mut timed = self.project().timed;
        let next = ready!(timed.as_mut().poll_next(cx));
        if let Ok(Some(_)) = next {
            timed.start();
        }
        Poll::Ready(next.transpose())
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        // An error can come before each item, and before the end.
        let (least, most) = self.timed.size_hint();
        let with_errors = |items: usize| items.checked_mul(2)?.checked_add(1);
        (least, most.and_then(with_errors))
    }
}

impl<S: Stream> FusedStream for Timeout<S> {
    fn is_terminated(&self) -> bool {
        self.timed.has_ended()
    }
}
