//! Runs the example servers over loopback.
#![cfg(feature = "std")]

#[path = "examples/build.rs"]
mod build;
#[path = "examples/server.rs"]
mod server;

use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::{Barrier, Semaphore};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use server::{Client, Server, talk};

const SECOND: Duration = Duration::from_secs(1);
/// Each server, with arguments that make it a plain echo.
const SERVERS: [(&str, &str); 3] = [
    ("echo", ""),
    ("executor", "--delay 1us"),
    ("tokio_server", "--heartbeat 1h"),
];

#[test]
fn echo_closes_10_000_idle_connections() {
    const CLIENTS: usize = 10_000;
    let limit = rlimit::increase_nofile_limit(u64::MAX).unwrap();
    assert!(
        limit > CLIENTS as u64 + 200,
        "only {limit} descriptors are allowed"
    );
    let server = Server::start("echo", "--idle 6s");
    let address = server.address;
    // More than the listener's backlog at once would wait for a retransmission.
    let connecting = Arc::new(Semaphore::new(64));
    let all_open = Arc::new(Barrier::new(CLIENTS));
    let client = |number: usize| {
        let (connecting, all_open) = (connecting.clone(), all_open.clone());
        async move {
            let permit = connecting.acquire().await.unwrap();
            let mut client = Client::connect(address).await;
            client.assert_echoes(&number.to_le_bytes()).await;
            drop(permit);
            let mut all_open = Box::pin(all_open.wait());
            while timeout(2 * SECOND, &mut all_open).await.is_err() {
                client.assert_echoes(b"waiting").await;
            }
            client.assert_echoes(b"all are open").await;
            client.idle_out(6 * SECOND).await
        }
    };
    talk(async {
        let clients: JoinSet<_> = (0..CLIENTS).map(client).collect();
        assert_eq!(clients.join_all().await, [""; CLIENTS]);
    });
    #[cfg(target_os = "linux")]
    assert_eq!(server.threads(), 1);
}

#[test]
fn traffic_keeps_a_connection_open_while_a_silent_one_is_closed() {
    let servers = SERVERS.map(|(name, args)| Server::start(name, &format!("{args} --idle 2s")));
    let pair = |address| async move {
        let mut busy = Client::connect(address).await;
        let silent = tokio::spawn(Client::connect(address).await.idle_out(2 * SECOND));
        while !silent.is_finished() {
            sleep(SECOND / 10).await;
            busy.assert_echoes(b"still here").await;
        }
        assert_eq!(silent.await.unwrap(), "");
        assert_eq!(busy.idle_out(2 * SECOND).await, "");
    };
    talk(async {
        let pairs: JoinSet<_> = servers.iter().map(|server| pair(server.address)).collect();
        pairs.join_all().await;
    });
}

#[test]
fn echo_loses_nothing_to_a_slow_reader() {
    let server = Server::start("echo", "--idle 1h");
    let mut sent = vec![0; 16 << 20];
    fastrand::Rng::with_seed(1).fill(&mut sent);
    let mut received = Vec::new();
    talk(async {
        let mut client = Client::connect(server.address).await;
        let (mut reader, mut writer) = client.stream.split();
        let write = async {
            writer.write_all(&sent).await?;
            writer.shutdown().await
        };
        let read = async {
            sleep(SECOND / 4).await;
            reader.read_to_end(&mut received).await
        };
        tokio::try_join!(write, read).unwrap();
    });
    assert!(received == sent, "{} bytes came back", received.len());
}

#[cfg(unix)]
#[test]
fn servers_accept_again_once_descriptors_are_free() {
    for (name, args) in SERVERS {
        let mut shell = Command::new("sh");
        shell
            .args(["-c", r#"ulimit -n 32 && exec "$@""#, "sh"])
            .arg(build::example(name));
        shell.stderr(std::process::Stdio::null());
        let server = Server::from_command(shell, &format!("{args} --idle 200ms"));
        talk(async {
            let mut clients = JoinSet::new();
            for _ in 0..64 {
                clients.spawn(Client::connect(server.address).await.idle_out(SECOND / 5));
            }
            assert_eq!(clients.join_all().await, [""; 64], "{name}");
        });
    }
}

#[test]
fn executor_sleeps_in_many_tasks_at_once_on_one_thread() {
    let server = Server::start("executor", "--delay 500ms --idle 1h");
    let address = server.address;
    let client = |number: u8| async move {
        let mut client = Client::connect(address).await;
        client.assert_echoes(&[number]).await;
        assert!(client.last_sent.elapsed() >= SECOND / 2);
    };
    let start = Instant::now();
    talk(async {
        (0..100)
            .map(client)
            .collect::<JoinSet<_>>()
            .join_all()
            .await;
    });
    assert!(
        start.elapsed() < 25 * SECOND,
        "one after another, they take 50 s"
    );
    #[cfg(target_os = "linux")]
    assert_eq!(server.threads(), 1);
}

#[test]
fn tokio_server_beats_until_the_client_is_idle() {
    let server = Server::start("tokio_server", "--heartbeat 50ms --idle 1s");
    talk(async {
        let mut client = Client::connect(server.address).await;
        let start = client.last_sent;
        for number in 1..=3 {
            let mut beat = [0; 5];
            client.stream.read_exact(&mut beat).await.unwrap();
            assert_eq!(&beat, b"beat\n");
            assert!(start.elapsed() >= number * SECOND / 20);
        }
        client.send(b"hello\n").await;
        assert_eq!(
            client.idle_out(SECOND).await.replace("beat\n", ""),
            "hello\n"
        );
    });
}

#[test]
fn servers_name_what_stops_them_starting() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    for (name, _) in SERVERS {
        let program = build::example(name);
        for (args, cause) in [
            (["--listen", &taken], format!("cannot serve on {taken}")),
            (["--listen", "7070"], "invalid socket address".into()),
            (["--idle", "soon"], "expected a time".into()),
        ] {
            let output = Command::new(&program).args(args).output().unwrap();
            let error = String::from_utf8(output.stderr).unwrap();
            assert!(
                matches!(output.status.code(), Some(1 | 2)),
                "{name}: {error}"
            );
            assert!(error.contains(&cause), "{name}: {error}");
        }
    }
}
