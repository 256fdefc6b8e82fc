//! A TCP echo server on a [`Reactor`], which closes idle connections. It has one thread.
//!
//! ```sh
//! cargo run --example echo -- --idle 5s
//! ```

#[path = "servers/options.rs"]
mod options;

use std::collections::HashMap;
use std::convert::Infallible;
use std::io::{self, ErrorKind, Read, Write};
use std::process::ExitCode;

use clap::Parser;
use mio::net::{TcpListener, TcpStream};
use mio::{Events, Interest, Registry, Token};
use tickwheel::{Duration, Instant, RESERVED_TOKENS, Reactor, wheel::Key};

const LISTENER: Token = Token(0);
const READ_WRITE: Interest = Interest::READABLE.add(Interest::WRITABLE);
/// The most reads for one connection before the others, and the timers, get a turn.
const READS_PER_TURN: usize = 16;

/// Sends back what it receives, and closes idle connections
#[derive(Parser)]
#[command(name = "echo")]
struct Options {
    #[command(flatten)]
    server: options::Server,
}

fn main() -> ExitCode {
    let Options { server } = Options::parse();
    let Err(error) = Echo::new(server).and_then(Echo::run);
    server.failed(error)
}

/// What a timer is for.
enum Due {
    Close(Token),
    Accept,
}

struct Echo {
    reactor: Reactor<Due>,
    listener: TcpListener,
    /// Whether a [`Due::Accept`] is pending.
    paused: bool,
    connections: HashMap<Token, Connection>,
    last_token: Token,
    idle: Duration,
}

impl Echo {
    fn new(server: options::Server) -> io::Result<Self> {
        rlimit::increase_nofile_limit(u64::MAX)?;
        let reactor = Reactor::new()?;
        let mut listener = TcpListener::bind(server.listen)?;
        reactor
            .registry()
            .register(&mut listener, LISTENER, Interest::READABLE)?;
        println!("listening on {}", listener.local_addr()?);
        Ok(Self {
            reactor,
            listener,
            paused: false,
            connections: HashMap::new(),
            last_token: LISTENER,
            idle: server.idle,
        })
    }

    fn run(mut self) -> io::Result<Infallible> {
        let mut events = Events::with_capacity(1024);
        loop {
            self.reactor.poll(&mut events, None)?;
            for event in &events {
                match event.token() {
                    LISTENER => self.accept(),
                    token if RESERVED_TOKENS.contains(&token) => {}
                    token => self.serve(token),
                }
            }
            while let Some(due) = self.reactor.pop_expired() {
                match due {
                    Due::Close(token) => self.close(token),
                    Due::Accept => {
                        self.paused = false;
                        self.accept();
                    }
                }
            }
        }
    }

    fn accept(&mut self) {
        while !self.paused {
            match self
                .listener
                .accept()
                .and_then(|(stream, _)| self.open(stream))
            {
                Ok(()) => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                Err(error) => {
                    // mio is edge-triggered, so it will not mention the waiting clients again.
                    eprintln!("cannot accept: {error}");
                    self.paused = true;
                    self.reactor
                        .insert(Instant::now() + options::ACCEPT_PAUSE, Due::Accept);
                }
            }
        }
    }

    fn open(&mut self, mut stream: TcpStream) -> io::Result<()> {
        self.last_token.0 += 1;
        let token = self.last_token;
        self.reactor
            .registry()
            .register(&mut stream, token, READ_WRITE)?;
        let timer = self
            .reactor
            .insert(Instant::now() + self.idle, Due::Close(token));
        self.connections.insert(
            token,
            Connection {
                stream,
                timer,
                unsent: Vec::new(),
            },
        );
        Ok(())
    }

    fn serve(&mut self, token: Token) {
        let Some(connection) = self.connections.get_mut(&token) else {
            return;
        };
        let mut active = false;
        match connection.echo(self.reactor.registry(), token, &mut active) {
            Err(error) if error.kind() != ErrorKind::WouldBlock => self.close(token),
            _ if active => {
                _ = self
                    .reactor
                    .reset(connection.timer, Instant::now() + self.idle)
            }
            _ => {}
        }
    }

    fn close(&mut self, token: Token) {
        if let Some(mut connection) = self.connections.remove(&token) {
            // If the timer is what brought us here, its key is stale, which is harmless.
            self.reactor.cancel(connection.timer);
            _ = self.reactor.registry().deregister(&mut connection.stream);
        }
    }
}

struct Connection {
    stream: TcpStream,
    timer: Key,
    /// Nothing more is read until this has gone, so a client that does not read costs one buffer.
    unsent: Vec<u8>,
}

impl Connection {
    /// Echoes until the socket would block or its turn is over. Sets `active` if any bytes moved.
    fn echo(&mut self, registry: &Registry, token: Token, active: &mut bool) -> io::Result<()> {
        let mut buffer = [0; 4096];
        for _ in 0..READS_PER_TURN {
            while !self.unsent.is_empty() {
                let sent = self.stream.write(&self.unsent)?;
                self.unsent.drain(..sent);
                *active = true;
            }
            match self.stream.read(&mut buffer)? {
                0 => return Err(ErrorKind::UnexpectedEof.into()),
                received => self.unsent.extend(&buffer[..received]),
            }
            *active = true;
        }
        // This asks for another event, though the socket has not blocked.
        registry.reregister(&mut self.stream, token, READ_WRITE)
    }
}
