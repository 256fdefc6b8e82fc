//! A least gap between the items of a stream.

use crate::{
    clock,
    time::sleep::{Sleep, sleep},
};
use futures_core::{FusedStream, Stream};
use std::{
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

pin_project_lite::pin_project! {
    /// The stream that [`StreamExt::throttle`](crate::StreamExt::throttle) returns.
    #[derive(Debug)]
    #[must_use = "streams do nothing unless they are polled"]
    pub struct Throttle<S> {
        #[pin]
        stream: S,
        sleep: Sleep,
        gap: u64,
        state: State,
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Open,
    Pausing,
    Ended,
}

impl<S> Throttle<S> {
    pub(super) fn new(stream: S, gap: Duration) -> Self {
        Self {
            stream,
            sleep: sleep(Duration::ZERO),
            gap: clock::nanos(gap),
            state: State::Open,
        }
    }

    /// The stream inside.
    pub fn get_ref(&self) -> &S {
        &self.stream
    }

    /// The stream inside.
    pub fn get_mut(&mut self) -> &mut S {
        &mut self.stream
    }

    /// Cancels the timer and returns the stream.
    pub fn into_inner(self) -> S {
        self.stream
    }
}

impl<S: Stream> Stream for Throttle<S> {
    type Item = S::Item;

    #[inline]
    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<S::Item>> {
        let this = self.project();
        match *this.state {
            State::Open => {}
            State::Pausing => {
                ready!(Pin::new(&mut *this.sleep).poll(cx));
                *this.state = State::Open;
            }
            State::Ended => return Poll::Ready(None),
        }
        let next = ready!(this.stream.poll_next(cx));
        if next.is_none() {
            *this.state = State::Ended;
        } else if *this.gap > 0 {
            let deadline = this.sleep.deadline_after(*this.gap);
            this.sleep.restart(deadline, *this.gap);
            *this.state = State::Pausing;
        }
        Poll::Ready(next)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        match self.state {
            State::Ended => (0, Some(0)),
            _ => self.stream.size_hint(),
        }
    }
}

impl<S: Stream> FusedStream for Throttle<S> {
    fn is_terminated(&self) -> bool {
        self.state == State::Ended
    }
}
