//! A tokio server that moved to tickwheel by changing one import. It echoes, sends a heartbeat and
//! closes idle connections.
//!
//! ```sh
//! cargo run --example tokio_server -- --heartbeat 1s --idle 5s
//! ```

#[path = "servers/options.rs"]
mod options;

use std::convert::Infallible;
use std::io;
use std::pin::pin;
use std::process::ExitCode;

use clap::Parser;
// With `tokio::time` for `tickwheel` on the next line, this runs on tokio's timers.
use tickwheel::{Duration, Instant, MissedTickBehavior, interval_at, sleep, timeout};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

/// Sends back what it receives, sends a heartbeat, and closes idle connections
#[derive(Clone, Copy, Parser)]
#[command(name = "tokio_server")]
struct Options {
    #[command(flatten)]
    server: options::Server,
    /// Send the line "beat" this often, which does not count as traffic
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = options::values::duration)]
    heartbeat: Duration,
}

#[tokio::main]
async fn main() -> ExitCode {
    let options = Options::parse();
    let Err(error) = listen(options).await;
    options.server.failed(error)
}

async fn listen(options: Options) -> io::Result<Infallible> {
    let listener = TcpListener::bind(options.server.listen).await?;
    println!("listening on {}", listener.local_addr()?);
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(tokio::spawn(serve(stream, options))),
            Err(error) => {
                eprintln!("cannot accept: {error}");
                sleep(options::ACCEPT_PAUSE).await;
            }
        }
    }
}

async fn serve(mut stream: TcpStream, Options { server, heartbeat }: Options) -> io::Result<()> {
    let mut beats = interval_at(Instant::now() + heartbeat, heartbeat);
    beats.set_missed_tick_behavior(MissedTickBehavior::Skip);
    let mut idle = pin!(sleep(server.idle));
    let mut buffer = [0; 4096];
    loop {
        let reply = tokio::select! {
            received = stream.read(&mut buffer) => match received? {
                0 => return Ok(()),
                received => {
                    idle.as_mut().reset(Instant::now() + server.idle);
                    &buffer[..received]
                }
            },
            _ = beats.tick() => b"beat\n",
            () = &mut idle => return Ok(()),
        };
        timeout(server.idle, stream.write_all(reply)).await??;
    }
}
