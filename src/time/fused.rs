//! `poll_fn` for `futures::select!`, which must know whether a future has completed.

use futures_core::FusedFuture;
use std::{
    pin::Pin,
    task::{Context, Poll},
};

#[inline]
pub(super) fn poll_fn<T>(
    poll: impl FnMut(&mut Context<'_>) -> Poll<T> + Unpin,
) -> impl FusedFuture<Output = T> + Unpin {
    PollFn { poll, done: false }
}

struct PollFn<F> {
    poll: F,
    done: bool,
}

impl<T, F: FnMut(&mut Context<'_>) -> Poll<T> + Unpin> Future for PollFn<F> {
    type Output = T;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        let poll = (self.poll)(cx);
        self.done = poll.is_ready();
        poll
    }
}

impl<T, F: FnMut(&mut Context<'_>) -> Poll<T> + Unpin> FusedFuture for PollFn<F> {
    fn is_terminated(&self) -> bool {
        self.done
    }
}
