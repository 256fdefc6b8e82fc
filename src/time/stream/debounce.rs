//! The last item of each burst in a stream.

use super::timed::Timed;
use crate::time::budget::yield_now;
use futures_core::{FusedStream, Stream};
use std::{
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

/// A poll yields after this many items, or a stream that is always ready would starve other tasks.
/// It is more than tokio's budget, so that tokio's streams yield first.
const MOST_PER_POLL: usize = 256;

pin_project_lite::pin_project! {
    /// The stream that [`StreamExt::debounce`](crate::StreamExt::debounce) returns.
    #[derive(Debug)]
    #[must_use = "streams do nothing unless they are polled"]
    pub struct Debounce<S: Stream> {
        #[pin]
        timed: Timed<S>,
        latest: Option<S::Item>,
    }
}

impl<S: Stream> Debounce<S> {
    pub(super) fn new(stream: S, quiet: Duration) -> Self {
        Self {
            timed: Timed::new(stream, quiet),
            latest: None,
        }
    }

    /// The stream inside.
    pub fn get_ref(&self) -> &S {
        &self.timed.stream
    }

    /// The stream inside.
    pub fn get_mut(&mut self) -> &mut S {
        &mut self.timed.stream
    }

    /// Cancels the timer and returns the stream. An item that is being held back is dropped.
    pub fn into_inner(self) -> S {
        self.timed.stream
    }
}

impl<S: Stream> Stream for Debounce<S> {
    type Item = S::Item;

    #[inline]
    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<S::Item>> {
        let mut this = self.project();
        for _ in 0..MOST_PER_POLL {
            let Ok(Some(item)) = ready!(this.timed.as_mut().poll_next(cx)) else {
                return Poll::Ready(this.latest.take());
            };
            this.timed.as_mut().start_when_idle();
            *this.latest = Some(item);
        }
        yield_now(cx)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let (held, (least, most)) = (usize::from(self.latest.is_some()), self.timed.size_hint());
        (
            held.max(least.min(1)),
            most.and_then(|most| most.checked_add(held)),
        )
    }
}

impl<S: Stream> FusedStream for Debounce<S> {
    fn is_terminated(&self) -> bool {
        self.timed.has_ended()
    }
}
