//! Two quinn endpoints on tickwheel's timers: one sends a megabyte, and then they fall idle.
//!
//! ```sh
//! cargo run -p tickwheel-interop --example quinn_transfer
//! ```

use std::net::UdpSocket;
use std::sync::Arc;

use anyhow::{Context, Result};
use quinn::rustls::{RootCertStore, pki_types::PrivatePkcs8KeyDer};
use quinn::{ClientConfig, Connection, Endpoint, EndpointConfig, ServerConfig, TransportConfig};
use tickwheel::{Duration, Instant};

fn endpoint(server: Option<ServerConfig>) -> std::io::Result<Endpoint> {
    let runtime = tickwheel::quinn::Runtime::new(Arc::new(quinn::TokioRuntime));
    let socket = UdpSocket::bind("127.0.0.1:0")?;
    Endpoint::new(EndpointConfig::default(), server, socket, Arc::new(runtime))
}

/// The client's and the server's end of a connection over loopback.
pub async fn connect(idle: Duration) -> Result<(Connection, Connection)> {
    let identity = rcgen::generate_simple_self_signed(["localhost".into()])?;
    let certificate = identity.cert.der().clone();
    let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
    let mut roots = RootCertStore::empty();
    roots.add(certificate.clone())?;

    let mut transport = TransportConfig::default();
    transport.max_idle_timeout(Some(idle.try_into()?));
    let transport = Arc::new(transport);
    let mut client = ClientConfig::with_root_certificates(Arc::new(roots))?;
    client.transport_config(transport.clone());
    let mut server = ServerConfig::with_single_cert(vec![certificate], key.into())?;
    server.transport_config(transport);

    let server = endpoint(Some(server))?;
    let connecting = endpoint(None)?.connect_with(client, server.local_addr()?, "localhost")?;
    let incoming = server.accept().await.context("the endpoint closed")?;
    Ok(tokio::try_join!(connecting, incoming.accept()?)?)
}

/// Sends `data` from one end, and returns what the other receives.
pub async fn transfer(from: &Connection, to: &Connection, data: &[u8]) -> Result<Vec<u8>> {
    let send = async {
        let mut stream = from.open_uni().await?;
        stream.write_all(data).await?;
        anyhow::Ok(stream.finish()?)
    };
    let receive = async { Ok(to.accept_uni().await?.read_to_end(data.len()).await?) };
    Ok(tokio::try_join!(send, receive)?.1)
}

pub fn main() -> Result<()> {
    // There is no `enable_time`: nothing here uses tokio's timers.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build()?;
    runtime.block_on(async {
        let start = Instant::now();
        let (client, server) = connect(Duration::from_secs(2)).await?;
        let received = transfer(&client, &server, &vec![7; 1_000_000]).await?;
        println!(
            "after {:?}: received {} bytes",
            start.elapsed(),
            received.len()
        );
        let reason = client.closed().await;
        println!("after {:?}: {reason}", start.elapsed());
        Ok(())
    })
}
