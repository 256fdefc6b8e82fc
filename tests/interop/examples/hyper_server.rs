//! A hyper server whose header-read timeout runs on tickwheel, and a client that stalls.
//!
//! ```sh
//! cargo run -p tickwheel-interop --example hyper_server
//! ```

use std::convert::Infallible;

use hyper::{Response, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tickwheel::{Duration, Instant};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

/// Answers requests on one connection, for as long as each one's headers arrive within `limit`.
pub async fn serve(io: impl AsyncRead + AsyncWrite + Unpin, limit: Duration) -> hyper::Result<()> {
    let hello = service_fn(async |_| Ok::<_, Infallible>(Response::new(String::from("hello"))));
    http1::Builder::new()
        .timer(tickwheel::hyper::Timer::new())
        .header_read_timeout(limit)
        .serve_connection(TokioIo::new(io), hello)
        .await
}

#[tokio::main(flavor = "current_thread")]
pub async fn main() -> anyhow::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let mut client = TcpStream::connect(listener.local_addr()?).await?;
    client.write_all(b"GET / HTTP/1.1\r\nHost: loc").await?;

    let (stream, _) = listener.accept().await?;
    let start = Instant::now();
    match serve(stream, Duration::from_millis(100)).await {
        Err(error) if error.is_timeout() => println!("after {:?}: {error}", start.elapsed()),
        other => anyhow::bail!("the stalled connection ended with {other:?}"),
    }
    Ok(())
}
