//! The command line that the example servers share.

use std::fmt::Display;
use std::net::SocketAddr;
use std::process::ExitCode;
use std::time::Duration;

#[allow(dead_code, reason = "only the ticker reads rates and counts")]
#[path = "../ticker/values.rs"]
pub mod values;

/// How long to wait after `accept` fails, as it does while no descriptor is free.
pub const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, clap::Args)]
pub struct Server {
    /// The address to listen on; port 0 takes any that is free
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:7070")]
    pub listen: SocketAddr,
    /// Close a connection after this long without traffic
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = values::duration)]
    pub idle: Duration,
}

impl Server {
    /// Says why the server stopped.
    pub fn failed(self, error: impl Display) -> ExitCode {
        eprintln!("error: cannot serve on {}: {error}", self.listen);
        ExitCode::FAILURE
    }
}
