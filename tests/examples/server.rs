//! Runs an example server, and talks to it.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::build;

/// An example that listens on a free loopback port until this is dropped.
pub struct Server {
    child: Child,
    pub address: SocketAddr,
}

impl Server {
    pub fn start(name: &str, args: &str) -> Self {
        Self::from_command(Command::new(build::example(name)), args)
    }

    pub fn from_command(mut command: Command, args: &str) -> Self {
        command
            .args(["--listen", "127.0.0.1:0"])
            .args(args.split_whitespace());
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next();
        let line = line.expect("the server starts").unwrap();
        let address = line.strip_prefix("listening on ").unwrap().parse().unwrap();
        Self { child, address }
    }

    #[cfg(target_os = "linux")]
    pub fn threads(&self) -> usize {
        std::fs::read_dir(format!("/proc/{}/task", self.child.id()))
            .unwrap()
            .count()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

pub struct Client {
    pub stream: TcpStream,
    /// No later than the server can have seen this client's last traffic.
    pub last_sent: Instant,
}

impl Client {
    pub async fn connect(address: SocketAddr) -> Self {
        let last_sent = Instant::now();
        let stream = TcpStream::connect(address).await.unwrap();
        Self { stream, last_sent }
    }

    pub async fn send(&mut self, message: &[u8]) {
        self.last_sent = Instant::now();
        self.stream.write_all(message).await.unwrap();
    }

    pub async fn assert_echoes(&mut self, message: &[u8]) {
        self.send(message).await;
        let mut reply = vec![0; message.len()];
        self.stream.read_exact(&mut reply).await.unwrap();
        assert_eq!(reply, message);
    }

    /// Waits to be disconnected, which must take `idle`, and returns what arrived meanwhile.
    pub async fn idle_out(mut self, idle: Duration) -> String {
        let mut rest = String::new();
        self.stream.read_to_string(&mut rest).await.unwrap();
        let quiet = self.last_sent.elapsed();
        assert!(quiet >= idle, "closed after {quiet:?}");
        rest
    }
}

/// Runs clients on tokio's own timers, and fails if a server leaves them hanging.
pub fn talk(clients: impl Future<Output = ()>) {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    let bounded = async { tokio::time::timeout(Duration::from_secs(120), clients).await };
    runtime.block_on(bounded).expect("the clients finish");
}
