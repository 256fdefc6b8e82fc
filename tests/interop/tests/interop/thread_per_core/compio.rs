//! compio lets a program run its loop, so the host needs no descriptor.

use std::os::unix::net::UnixStream;
use std::pin::pin;
use std::task::{Context, Poll};

use compio_driver::{DriverType, ProactorBuilder};
use compio_runtime::fd::PollFd;
use tickwheel::{Driver, DriverBuilder, Duration, Instant};

use super::Runtime;

/// Without `POLLING`, this is on io_uring if the system allows it.
pub struct Compio<const POLLING: bool>;

impl<const POLLING: bool> Runtime for Compio<POLLING> {
    fn block_on<T>(settings: DriverBuilder, main: impl Future<Output = T>) -> T {
        let mut proactor = ProactorBuilder::new();
        if POLLING {
            proactor.driver_type(DriverType::Poll);
        }
        let mut builder = compio_runtime::Runtime::builder();
        let runtime = builder.with_proactor(proactor).build().unwrap();
        assert!(!POLLING || runtime.driver_type().is_polling());

        let (waker, settings) = (runtime.waker(), settings.hosted_callbacks(true));
        let host = settings.build_hosted_with(waker.clone());
        runtime.enter(|| {
            let _guard = host.enter();
            let _stop = scopeguard::guard(host.driver(), Driver::shutdown);
            let mut main = pin!(main);
            loop {
                if let Poll::Ready(output) = main.as_mut().poll(&mut Context::from_waker(&waker)) {
                    return output;
                }
                let timeout = match runtime.run() {
                    true => Some(Duration::ZERO),
                    false => host.next_deadline().map(|at| at - Instant::now()),
                };
                runtime.poll_with(timeout);
                host.turn_at(Instant::now());
            }
        })
    }

    fn spawn(task: impl Future<Output = ()> + 'static) -> impl Future<Output = ()> {
        let task = compio_runtime::spawn(task);
        async { task.await.unwrap() }
    }

    async fn readable(socket: UnixStream) {
        PollFd::new(socket).unwrap().read_ready().await.unwrap();
    }
}
