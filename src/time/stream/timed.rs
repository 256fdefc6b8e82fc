//! A stream raced against a timer that its adapter starts and stops.

use crate::{
    clock,
    error::Elapsed,
    time::{
        sleep::{Sleep, sleep},
        timeout::poll_within,
    },
};
use futures_core::Stream;
use std::{
    mem,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

pin_project_lite::pin_project! {
    #[derive(Debug)]
    pub(super) struct Timed<S> {
        #[pin]
        pub(super) stream: S,
        sleep: Sleep,
        length: u64,
        state: State,
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Stopped,
    /// The sleep is given this deadline only once the stream has to wait, so a burst of items moves
    /// it once.
    Started(u64),
    /// The same, for a timer that starts at that moment.
    StartsWhenIdle,
    Waiting,
    /// The stream has ended, and is not polled again.
    Ended,
}

impl<S: Stream> Timed<S> {
    /// The timer is stopped.
    pub(super) fn new(stream: S, length: Duration) -> Self {
        Self {
            stream,
            sleep: sleep(Duration::ZERO),
            length: clock::nanos(length),
            state: State::Stopped,
        }
    }

    /// The timer starts now.
    pub(super) fn started(stream: S, length: Duration) -> Self {
        Self {
            stream,
            sleep: sleep(length),
            length: clock::nanos(length),
            state: State::Waiting,
        }
    }

    #[inline(always)]
    pub(super) fn start(self: Pin<&mut Self>) {
        let this = self.project();
        *this.state = State::Started(this.sleep.deadline_after(*this.length));
    }

    /// Starts the timer when the stream next has to wait.
    #[inline(always)]
    pub(super) fn start_when_idle(self: Pin<&mut Self>) {
        *self.project().state = State::StartsWhenIdle;
    }

    #[inline]
    pub(super) fn stop(self: Pin<&mut Self>) {
        let this = self.project();
        this.sleep.disarm();
        if *this.state != State::Ended {
            *this.state = State::Stopped;
        }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.state == State::Ended
    }

    pub(super) fn size_hint(&self) -> (usize, Option<usize>) {
        match self.state {
            State::Ended => (0, Some(0)),
            _ => self.stream.size_hint(),
        }
    }

    /// The next item, the end, or the news that the timer has run out and stopped.
    #[inline(always)]
    pub(super) fn poll_next(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Option<S::Item>, Elapsed>> {
        let this = self.as_mut().project();
        let next = match *this.state {
            State::Ended => return Poll::Ready(Ok(None)),
            State::Waiting => ready!(self.as_mut().poll_waiting(false, cx)),
            _ => match this.stream.poll_next(cx) {
                Poll::Ready(next) => Ok(next),
                Poll::Pending => ready!(self.as_mut().begin_waiting(cx)),
            },
        };
        if !matches!(next, Ok(Some(_))) {
            self.as_mut().stop();
        }
        if matches!(next, Ok(None)) {
            *self.project().state = State::Ended;
        }
        Poll::Ready(next)
    }

    /// For a stream that has just returned `Pending`.
    #[inline]
    fn begin_waiting(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Option<S::Item>, Elapsed>> {
        let this = self.as_mut().project();
        let deadline = match *this.state {
            State::Started(deadline) => deadline,
            State::StartsWhenIdle => this.sleep.deadline_after(*this.length),
            _ => return Poll::Pending,
        };
        this.sleep.restart(deadline, *this.length);
        *this.state = State::Waiting;
        self.poll_waiting(true, cx)
    }

    #[inline]
    fn poll_waiting(
        self: Pin<&mut Self>,
        mut just_polled: bool,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Option<S::Item>, Elapsed>> {
        let mut this = self.project();
        poll_within(this.sleep, cx, |cx| match mem::take(&mut just_polled) {
            true => Poll::Pending,
            false => this.stream.as_mut().poll_next(cx),
        })
    }
}
