//! Timers for quinn's loss detection, pacing, keep-alive and idle timeout.

use crate::{Sleep, clock::current, sleep_until};
use quinn::{AsyncTimer, AsyncUdpSocket};
use std::{
    io,
    net::UdpSocket,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Instant as StdInstant,
};

/// A runtime for [`quinn::Endpoint::new`] that leaves tasks and sockets to another, and replaces its
/// timers and its clock. It follows the test clocks.
///
/// ```
/// use quinn::{Endpoint, EndpointConfig};
/// use std::{io, net::UdpSocket, sync::Arc};
///
/// fn client(config: EndpointConfig, socket: UdpSocket) -> io::Result<Endpoint> {
///     let inner = quinn::default_runtime().ok_or(io::ErrorKind::Unsupported)?;
///     Endpoint::new(config, None, socket, Arc::new(tickwheel::quinn::Runtime::new(inner)))
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Runtime {
    inner: Arc<dyn quinn::Runtime>,
}

impl Runtime {
    /// Wraps a runtime, such as `Arc::new(quinn::TokioRuntime)`. Its timers are never used.
    pub fn new(inner: Arc<dyn quinn::Runtime>) -> Self {
        Self { inner }
    }
}

impl quinn::Runtime for Runtime {
    fn new_timer(&self, deadline: StdInstant) -> Pin<Box<dyn AsyncTimer>> {
        Box::pin(Timer(sleep_until(deadline)))
    }

    fn spawn(&self, future: Pin<Box<dyn Future<Output = ()> + Send>>) {
        self.inner.spawn(future);
    }

    fn wrap_udp_socket(&self, socket: UdpSocket) -> io::Result<Arc<dyn AsyncUdpSocket>> {
        self.inner.wrap_udp_socket(socket)
    }

    fn now(&self) -> StdInstant {
        current::std_now()
    }
}

/// On `Sleep` itself, the trait's `poll` would be ambiguous with `Future`'s.
#[derive(Debug)]
struct Timer(Sleep);

impl AsyncTimer for Timer {
    fn reset(mut self: Pin<&mut Self>, deadline: StdInstant) {
        Pin::new(&mut self.0).reset(deadline);
    }

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        Pin::new(&mut self.0).poll(cx)
    }
}
