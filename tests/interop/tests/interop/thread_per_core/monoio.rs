//! monoio keeps its loop to itself, so a future watches the host's descriptor.

use std::io;
use std::os::{fd::AsFd, unix::net::UnixStream};

use futures_lite::future;
use monoio::{FusionDriver, LegacyDriver, RuntimeBuilder, net};
use tickwheel::{Driver, DriverBuilder};

use super::Runtime;

async fn with_timers<T>(settings: DriverBuilder, main: impl Future<Output = T>) -> io::Result<T> {
    let host = settings.hosted_callbacks(true).build_hosted()?;
    let _guard = host.enter();
    let _stop = scopeguard::guard(host.driver(), Driver::shutdown);
    // monoio polls only sockets, but `readable` works on any descriptor.
    let alarm = net::udp::UdpSocket::from_std(host.as_fd().try_clone_to_owned()?.into())?;
    let turn = async {
        loop {
            alarm.readable(false).await?;
            host.turn();
            // Lets the woken tasks run, even if the host is due again at once.
            monoio::spawn(async {}).await;
        }
    };
    future::or(async { Ok(main.await) }, turn).await
}

/// Without `POLLING`, this is on io_uring if the system allows it.
pub struct Monoio<const POLLING: bool>;

impl<const POLLING: bool> Runtime for Monoio<POLLING> {
    fn block_on<T>(settings: DriverBuilder, main: impl Future<Output = T>) -> T {
        let main = with_timers(settings, main);
        let output = if POLLING {
            let runtime = RuntimeBuilder::<LegacyDriver>::new().build();
            runtime.unwrap().block_on(main)
        } else {
            let runtime = RuntimeBuilder::<FusionDriver>::new().build();
            runtime.unwrap().block_on(main)
        };
        output.unwrap()
    }

    fn spawn(task: impl Future<Output = ()> + 'static) -> impl Future<Output = ()> {
        monoio::spawn(task)
    }

    async fn readable(socket: UnixStream) {
        let socket = net::UnixStream::from_std(socket).unwrap();
        socket.readable(false).await.unwrap();
    }
}
