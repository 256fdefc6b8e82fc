//! A tower client with tickwheel's timeout layer, under smol, and a server that is sometimes slow.
//!
//! ```sh
//! cargo run -p tickwheel-interop --example tower_client
//! ```

use std::io;
use std::net::SocketAddr;

use smol::io::{AsyncReadExt, AsyncWriteExt};
use smol::net::{TcpListener, TcpStream};
use tickwheel::{Duration, error::Elapsed, sleep, tower::TimeoutLayer};
use tower::{BoxError, ServiceBuilder, ServiceExt};

/// Starts a server that reads one byte, waits that many seconds and sends it back.
pub async fn start_server() -> io::Result<SocketAddr> {
    async fn answer(mut stream: TcpStream) -> io::Result<()> {
        let mut seconds = [0];
        stream.read_exact(&mut seconds).await?;
        sleep(Duration::from_secs(seconds[0].into())).await;
        stream.write_all(&seconds).await
    }
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    let accept = async move {
        while let Ok((stream, _)) = listener.accept().await {
            smol::spawn(answer(stream)).detach();
        }
    };
    smol::spawn(accept).detach();
    Ok(address)
}

/// Asks the server to take `seconds`, and gives it `limit`.
pub async fn request(server: SocketAddr, seconds: u8, limit: Duration) -> Result<u8, BoxError> {
    let exchange = async |seconds| {
        let mut stream = TcpStream::connect(server).await?;
        let mut byte = [seconds];
        stream.write_all(&byte).await?;
        stream.read_exact(&mut byte).await.map(|()| byte[0])
    };
    let client = ServiceBuilder::new()
        .layer(TimeoutLayer::new(limit))
        .service_fn(&exchange);
    client.oneshot(seconds).await
}

pub fn main() -> Result<(), BoxError> {
    smol::block_on(async {
        let server = start_server().await?;
        for seconds in [0, 60] {
            match request(server, seconds, Duration::from_millis(250)).await {
                Ok(_) => println!("a request that takes {seconds} s: answered"),
                Err(error) if error.is::<Elapsed>() => {
                    println!("a request that takes {seconds} s: {error}");
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    })
}
