//! S1: a TCP echo server on loopback, with a timeout on every read.
//!
//! Timers are a small part of its cost, smaller than the difference between two processes. So one
//! server takes turns at each kind of timeout on the same connections. The client is a child
//! process that sends one request on every connection while the server stands still, so that each
//! sweep is the same work and the two never compete for a core.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio::sync::Notify;

use crate::measure::{Stopwatch, allow_all_descriptors, nanos};
use crate::peers::rig::{LONG, Rig};
use crate::peers::timers::{OURS, TOKIO, Tickwheel, Tokio};
use crate::suite::metric::{CPU, median};
use crate::suite::{Case, Entrant, Metric, Role, Run, Sample, contenders};

const NONE: Entrant = Entrant::new(Role::Floor, "no timeouts");

const ADDED: Metric = Metric::time("CPU added by timeouts");
const REMOVED: Metric = Metric::score("share of tokio's timer cost removed");

const CONNECTIONS: usize = 10_000;
const REQUEST: [u8; 32] = [b'?'; 32];
const TURNS: usize = 24;

#[derive(Clone, Copy)]
enum Kind {
    Tickwheel,
    Tokio,
    None,
}

const KINDS: [Kind; 3] = [Kind::Tickwheel, Kind::Tokio, Kind::None];

/// The index of the kind of timeout that the next read gets.
static KIND: AtomicUsize = AtomicUsize::new(0);
static SERVED: AtomicUsize = AtomicUsize::new(0);
static SWEPT: Notify = Notify::const_new();

pub fn cases() -> Vec<Case> {
    let mut all = contenders![OURS => |_| server()];
    all.extend([TOKIO.contender(Run::Jointly), NONE.contender(Run::Jointly)]);
    let case = Case::new(
        "S1",
        "per request, 10k connections, a timeout on every read",
        all,
    );
    vec![
        case.shows(CPU, [])
            .shows(ADDED, [])
            .shows(REMOVED, [])
            .rounds(1),
    ]
}

fn server() -> Sample {
    allow_all_descriptors(CONNECTIONS + 100);
    let rig = Rig::new(OURS.mode, 1);
    rig.prime::<Tickwheel>();
    rig.prime::<Tokio>();
    let turns = rig.run(async {
        let mut client = connect().await.unwrap();
        let mut turns = [[0.0; KINDS.len()]; TURNS];
        for (number, turn) in turns.iter_mut().enumerate() {
            for kind in (number..).take(KINDS.len()).map(|kind| kind % KINDS.len()) {
                KIND.store(kind, Relaxed);
                // The first sweep still cancels timeouts of the kind before.
                sweep(&mut client).await.unwrap();
                turn[kind] = sweep(&mut client).await.unwrap();
            }
        }
        assert!(client.wait().unwrap().success());
        turns
    });
    let typical = |figure: fn([f64; 3]) -> f64| median(&turns.map(figure));
    let ours_added = typical(|[ours, _, none]| ours - none);
    let tokio_added = typical(|[_, tokio, none]| tokio - none);
    Sample::of(CPU, typical(|[ours, ..]| ours))
        .and_for(TOKIO.name, CPU, typical(|[_, tokio, _]| tokio))
        .and_for(NONE.name, CPU, typical(|[.., none]| none))
        .and(ADDED, ours_added)
        .and_for(TOKIO.name, ADDED, tokio_added)
        .and(REMOVED, 100.0 * (1.0 - ours_added / tokio_added))
}

/// Starts the client and a task for each of its connections.
async fn connect() -> io::Result<Child> {
    let socket = TcpSocket::new_v4()?;
    socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
    let listener = socket.listen(4096)?;
    let client = Command::new(std::env::current_exe()?)
        .args(["--client", &listener.local_addr()?.to_string()])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    for _ in 0..CONNECTIONS {
        tokio::spawn(echo(listener.accept().await?.0));
    }
    Ok(client)
}

async fn echo(mut stream: TcpStream) {
    let mut buffer = [0; 2 * REQUEST.len()];
    loop {
        let read = stream.read(&mut buffer);
        let length = match KINDS[KIND.load(Relaxed)] {
            Kind::Tickwheel => tickwheel::timeout(LONG, read).await.expect("timed out"),
            Kind::Tokio => tokio::time::timeout(LONG, read).await.expect("timed out"),
            Kind::None => read.await,
        };
        let Ok(length @ 1..) = length else { return };
        stream.write_all(&buffer[..length]).await.unwrap();
        if (SERVED.fetch_add(1, Relaxed) + 1).is_multiple_of(CONNECTIONS) {
            SWEPT.notify_one();
        }
    }
}

/// Serves one request on every connection, and returns the nanoseconds of CPU for each.
async fn sweep(client: &mut Child) -> io::Result<f64> {
    // Blocks the runtime on purpose.
    client.stdin.as_mut().unwrap().write_all(&[0])?;
    client.stdout.as_mut().unwrap().read_exact(&mut [0])?;
    let stopwatch = Stopwatch::start();
    SWEPT.notified().await;
    Ok(nanos(stopwatch.read().cpu) / CONNECTIONS as f64)
}

/// For each byte on its input, checks the last replies, sends new requests and prints a byte.
pub fn client(server: SocketAddr) -> anyhow::Result<()> {
    let connect = |_| std::net::TcpStream::connect(server);
    let streams: Vec<_> = (0..CONNECTIONS).map(connect).collect::<Result<_, _>>()?;
    for (sweep, order) in io::stdin().lock().bytes().enumerate() {
        order?;
        for mut stream in &streams {
            if sweep > 0 {
                let mut reply = [0; REQUEST.len()];
                stream.read_exact(&mut reply)?;
                anyhow::ensure!(reply == REQUEST, "wrong reply");
            }
            stream.write_all(&REQUEST)?;
        }
        io::stdout().write_all(&[0])?;
        io::stdout().flush()?;
    }
    Ok(())
}
