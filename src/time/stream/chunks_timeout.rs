//! The items of a stream in chunks of limited size and age.

use super::timed::Timed;
use futures_core::{FusedStream, Stream};
use std::{
    mem,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

/// The first chunk starts with room for this many items, if it may hold so many.
const FIRST_ROOM: usize = 16;

pin_project_lite::pin_project! {
    /// The stream that [`StreamExt::chunks_timeout`](crate::StreamExt::chunks_timeout) returns.
    #[derive(Debug)]
    #[must_use = "streams do nothing unless they are polled"]
    pub struct ChunksTimeout<S: Stream> {
        #[pin]
        timed: Timed<S>,
        chunk: Vec<S::Item>,
        max_size: usize,
        // A chunk starts with room for as many items as the last one had. `max_size` may be far
        // more than ever arrive, or than can be allocated.
        last_size: usize,
    }
}

impl<S: Stream> ChunksTimeout<S> {
    #[track_caller]
    pub(super) fn new(stream: S, max_size: usize, linger: Duration) -> Self {
        assert!(max_size > 0, "the chunk size `max_size` must not be zero");
        Self {
            timed: Timed::new(stream, linger),
            chunk: Vec::new(),
            max_size,
            last_size: FIRST_ROOM,
        }
    }

    /// Takes the items that have been gathered and not yet returned, as when shutting down. The
    /// stream can carry on, with a new chunk.
    #[allow(clippy::wrong_self_convention, reason = "it is tokio-stream's name")]
    pub fn into_remainder(self: Pin<&mut Self>) -> Vec<S::Item> {
        let this = self.project();
        this.timed.stop();
        *this.last_size = this.chunk.len();
        mem::take(this.chunk)
    }

    /// The stream inside.
    pub fn get_ref(&self) -> &S {
        &self.timed.stream
    }

    /// The stream inside.
    pub fn get_mut(&mut self) -> &mut S {
        &mut self.timed.stream
    }

    /// Cancels the timer and returns the stream. The [remainder](Self::into_remainder) is dropped.
    pub fn into_inner(self) -> S {
        self.timed.stream
    }
}

impl<S: Stream> Stream for ChunksTimeout<S> {
    type Item = Vec<S::Item>;

    #[inline]
    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let mut this = self.as_mut().project();
        while let Ok(Some(item)) = ready!(this.timed.as_mut().poll_next(cx)) {
            if this.chunk.is_empty() {
                let room = this.last_size.next_power_of_two();
                *this.chunk = Vec::with_capacity(room.min(*this.max_size));
                this.timed.as_mut().start();
            }
            this.chunk.push(item);
            if this.chunk.len() == *this.max_size {
                break;
            }
        }
        Poll::Ready(Some(self.into_remainder()).filter(|chunk| !chunk.is_empty()))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let (held, (least, most)) = (self.chunk.len(), self.timed.size_hint());
        (
            least.saturating_add(held).div_ceil(self.max_size),
            most.and_then(|most| most.checked_add(held.min(1))),
        )
    }
}

impl<S: Stream> FusedStream for ChunksTimeout<S> {
    fn is_terminated(&self) -> bool {
        self.timed.has_ended()
    }
}
