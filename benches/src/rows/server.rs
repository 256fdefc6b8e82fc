//! S1: a TCP echo server on loopback, with a timeout on every read.
//!
//! Timers are a small part of its cost, smaller than the machine's drift from one second to the
//! next. So one server serves its connections a block at a time, and neighbouring blocks have
//! different kinds of timeout. The client is a child process that sends a block's requests while
//! the server stands still, so that the two never compete for a core.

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
const BLOCK: usize = 100;
/// Each connection moves on to the next kind of timeout this many times.
const ROTATIONS: usize = 12;
/// Measured requests on each connection in one rotation.
const SWEEPS: usize = 4;

#[derive(Clone, Copy)]
enum Kind {
    Tickwheel,
    Tokio,
    None,
}

const KINDS: [Kind; 3] = [Kind::Tickwheel, Kind::Tokio, Kind::None];

/// Nanoseconds of CPU per request in neighbouring blocks, in the order of [`KINDS`].
type Trio = [f64; KINDS.len()];

/// The index of the kind of timeout that the next read gets.
static KIND: AtomicUsize = AtomicUsize::new(0);
static SERVED: AtomicUsize = AtomicUsize::new(0);
static BLOCK_SERVED: Notify = Notify::const_new();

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
    // Each library gets as many timers as it would hold if all connections were its own.
    let elsewhere = CONNECTIONS - CONNECTIONS / KINDS.len();
    rig.keep_pending::<Tickwheel>(elsewhere);
    rig.keep_pending::<Tokio>(elsewhere);
    let trios = rig.run(async {
        let mut client = connect().await.unwrap();
        let mut trios = Vec::new();
        for rotation in 0..ROTATIONS {
            // This sweep still cancels timeouts of the kind before.
            sweep(&mut client, rotation).await;
            for _ in 0..SWEEPS {
                trios.extend(sweep(&mut client, rotation).await);
            }
        }
        assert!(client.wait().unwrap().success());
        trios
    });
    let typical =
        |figure: fn(Trio) -> f64| median(&Vec::from_iter(trios.iter().copied().map(figure)));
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
        if (SERVED.fetch_add(1, Relaxed) + 1).is_multiple_of(BLOCK) {
            BLOCK_SERVED.notify_one();
        }
    }
}

/// Serves one request on every connection.
async fn sweep(client: &mut Child, rotation: usize) -> Vec<Trio> {
    let mut trios = vec![Trio::default(); (CONNECTIONS / BLOCK).div_ceil(KINDS.len())];
    for block in 0..CONNECTIONS / BLOCK {
        let kind = (block + rotation) % KINDS.len();
        KIND.store(kind, Relaxed);
        // Blocks the runtime on purpose.
        client.stdin.as_mut().unwrap().write_all(&[0]).unwrap();
        client
            .stdout
            .as_mut()
            .unwrap()
            .read_exact(&mut [0])
            .unwrap();
        let stopwatch = Stopwatch::start();
        BLOCK_SERVED.notified().await;
        trios[block / KINDS.len()][kind] = nanos(stopwatch.read().cpu) / BLOCK as f64;
    }
    trios.truncate(CONNECTIONS / BLOCK / KINDS.len());
    trios
}

/// For each byte on its input, takes the next block of connections, checks their last replies,
/// sends new requests and prints a byte.
pub fn client(server: SocketAddr) -> anyhow::Result<()> {
    let connect = |_| std::net::TcpStream::connect(server);
    let streams: Vec<_> = (0..CONNECTIONS).map(connect).collect::<Result<_, _>>()?;
    let blocks = streams.chunks(BLOCK).cycle().enumerate();
    for (order, (number, block)) in io::stdin().lock().bytes().zip(blocks) {
        order?;
        for mut stream in block {
            if number >= CONNECTIONS / BLOCK {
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
