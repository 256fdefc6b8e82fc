//! A timeout for tower services, under any executor.

use crate::{Duration, timeout};
use std::{
    error::Error,
    pin::Pin,
    task::{Context, Poll, ready},
};
use tower_layer::Layer;
use tower_service::Service;

type BoxError = Box<dyn Error + Send + Sync>;

/// Wraps a service in a [`Timeout`].
///
/// ```
/// use tickwheel::{Duration, error::Elapsed, tower::TimeoutLayer};
/// use tower_layer::Layer;
/// use tower_service::Service;
/// # use std::{future::{Pending, pending}, io, task::{Context, Poll}};
/// # struct NeverAnswers;
/// # impl Service<&str> for NeverAnswers {
/// #     type Response = ();
/// #     type Error = io::Error;
/// #     type Future = Pending<io::Result<()>>;
/// #     fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> { Poll::Ready(Ok(())) }
/// #     fn call(&mut self, _: &str) -> Self::Future { pending() }
/// # }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let mut service = TimeoutLayer::new(Duration::from_millis(1)).layer(NeverAnswers);
/// assert!(service.call("hello").await.unwrap_err().is::<Elapsed>());
/// # }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct TimeoutLayer {
    limit: Duration,
}

impl TimeoutLayer {
    /// Gives each request `limit` to finish.
    pub const fn new(limit: Duration) -> Self {
        Self { limit }
    }
}

impl<S> Layer<S> for TimeoutLayer {
    type Service = Timeout<S>;

    fn layer(&self, inner: S) -> Timeout<S> {
        Timeout::new(inner, self.limit)
    }
}

/// A service whose requests fail if they take too long.
///
/// The time runs from `call`, so waiting in `poll_ready` does not count. Errors are boxed, as with
/// tower's own timeout, but a late request's is our [`Elapsed`](crate::error::Elapsed).
#[derive(Clone, Debug)]
pub struct Timeout<S> {
    inner: S,
    limit: Duration,
}

impl<S> Timeout<S> {
    /// Gives each request to `inner` `limit` to finish.
    pub const fn new(inner: S, limit: Duration) -> Self {
        Self { inner, limit }
    }

    /// The service inside.
    pub fn get_ref(&self) -> &S {
        &self.inner
    }

    /// The service inside.
    pub fn get_mut(&mut self) -> &mut S {
        &mut self.inner
    }

    /// The service inside.
    pub fn into_inner(self) -> S {
        self.inner
    }
}

impl<S, Request> Service<Request> for Timeout<S>
where
    S: Service<Request, Error: Into<BoxError>>,
{
    type Response = S::Response;
    type Error = BoxError;
    type Future = ResponseFuture<S::Future>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        self.inner.poll_ready(cx).map_err(Into::into)
    }

    fn call(&mut self, request: Request) -> Self::Future {
        let response = timeout(self.limit, self.inner.call(request));
        ResponseFuture { response }
    }
}

pin_project_lite::pin_project! {
    /// The future that a [`Timeout`] service returns.
    #[derive(Debug)]
    #[must_use = "futures do nothing unless they are awaited or polled"]
    pub struct ResponseFuture<F> {
        #[pin]
        response: crate::Timeout<F>,
    }
}

impl<F, T, E> Future for ResponseFuture<F>
where
    F: Future<Output = Result<T, E>>,
    E: Into<BoxError>,
{
    type Output = Result<T, BoxError>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let in_time = ready!(self.project().response.poll(cx))?;
        Poll::Ready(in_time.map_err(Into::into))
    }
}
