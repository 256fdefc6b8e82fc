//! turmoil runs each host on a paused runtime of its own, and the timers follow with no set-up.

use std::future::pending;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};

use tickwheel::{Duration, Instant, call_after, interval, sleep, timeout};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use turmoil::net::{TcpListener, TcpStream};
use turmoil::{Builder, Sim};

use crate::MS;

const SECOND: Duration = Duration::from_secs(1);

/// It fails if its clients take more than a simulated minute.
fn simulation() -> Sim<'static> {
    Builder::new()
        .simulation_duration(60 * SECOND)
        .rng_seed(1)
        .build()
}

/// Checks a time on a host against the simulation's, which moves in steps of a millisecond.
#[track_caller]
fn assert_about(time: Duration, expected: Duration) {
    assert!((expected..=expected + 3 * MS).contains(&time), "{time:?}");
}

async fn use_timers_for_ten_seconds() -> turmoil::Result {
    let (start, offset) = (Instant::now(), turmoil::elapsed());
    let (sender, called) = tokio::sync::oneshot::channel();
    call_after(10 * SECOND, move || _ = sender.send(start.elapsed()));
    sleep(SECOND).await;
    assert_about(turmoil::elapsed() - offset, SECOND);
    assert!(timeout(SECOND, pending::<()>()).await.is_err());
    let mut ticks = interval(SECOND);
    for _ in 0..3 {
        ticks.tick().await;
    }
    assert_about(start.elapsed(), 4 * SECOND);
    assert_about(called.await?, 10 * SECOND);
    assert_about(turmoil::elapsed() - offset, 10 * SECOND);
    Ok(())
}

#[test]
fn each_host_keeps_its_own_time_though_one_is_added_late() -> turmoil::Result {
    let mut sim = simulation();
    sim.client("first", use_timers_for_ten_seconds());
    sim.client("second", use_timers_for_ten_seconds());
    while sim.elapsed() < 7 * SECOND {
        sim.step()?;
    }
    sim.client("late", use_timers_for_ten_seconds());
    sim.run()?;
    assert_about(sim.elapsed(), 17 * SECOND);
    Ok(())
}

#[test]
fn a_request_times_out_only_while_the_network_holds_it() -> turmoil::Result {
    let mut sim = simulation();
    sim.host("server", || async {
        let listener = TcpListener::bind((Ipv4Addr::UNSPECIFIED, 7)).await?;
        let (mut stream, _) = listener.accept().await?;
        loop {
            let byte = stream.read_u8().await?;
            sleep(SECOND).await;
            stream.write_u8(byte).await?;
        }
    });
    sim.client("client", async {
        let mut stream = TcpStream::connect(("server", 7)).await?;
        stream.write_u8(1).await?;
        assert_eq!(timeout(2 * SECOND, stream.read_u8()).await??, 1);

        turmoil::hold("client", "server");
        stream.write_u8(2).await?;
        let start = turmoil::elapsed();
        assert!(timeout(2 * SECOND, stream.read_u8()).await.is_err());
        assert_about(turmoil::elapsed() - start, 2 * SECOND);

        turmoil::release("client", "server");
        assert_eq!(timeout(2 * SECOND, stream.read_u8()).await??, 2);
        Ok(())
    });
    sim.run()
}

#[test]
fn a_host_that_restarts_loses_its_callbacks() -> turmoil::Result {
    let (mut sim, calls) = (simulation(), Arc::new(Mutex::new(Vec::new())));
    let log = calls.clone();
    sim.host("server", move || {
        let log = log.clone();
        async move {
            let start = Instant::now();
            call_after(2 * SECOND, move || {
                log.lock().unwrap().push(start.elapsed())
            });
            pending().await
        }
    });
    for (until, expected) in [(SECOND, 0), (5 * SECOND, 1)] {
        while sim.elapsed() < until {
            sim.step()?;
        }
        assert_eq!(calls.lock().unwrap().len(), expected);
        sim.bounce("server");
    }
    assert_about(calls.lock().unwrap()[0], 2 * SECOND);
    Ok(())
}
