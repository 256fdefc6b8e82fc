//! R1 and F2: calls between tasks, with a timeout on each.

use std::time::Duration;

use tokio::sync::{mpsc, oneshot};

use super::names::{count, threads};
use super::pending::timeout;
use crate::measure::{Round, ms, observe, tally};
use crate::peers::rig::Rig;
use crate::peers::timers::*;
use crate::suite::metric::{RATE, TIME};
use crate::suite::{Case, Entrant, contenders};

/// Clients share server tasks only beyond this number. So no channel is a bottleneck, and the
/// servers' own cache misses do not drown what a timeout costs.
const SERVERS: usize = 200;

pub fn cases() -> Vec<Case> {
    let added = |(clients, workers)| {
        let all = contenders![OURS, TOKIO, NO_TIMEOUTS, PINGORA => |it| call(it, clients, workers)];
        Case::new(
            format!("F2/call/{}/{}", count(clients), threads(workers)),
            all,
        )
        .beyond(NO_TIMEOUTS.name)
        .lasts(ms(700))
    };
    let mut cases = Vec::from([(200, 1), (20_000, 1), (200, 2)].map(added));
    let all = contenders![OURS, HOSTED, TOKIO, NO_TIMEOUTS => |it| call(it, 200, 2)];
    cases.push(
        Case::new("R1/calls", all)
            .shows(&[TIME, RATE])
            .lasts(ms(1200)),
    );
    cases
}

type Request = (u64, oneshot::Sender<u64>);

fn call<T: Timeouts>(entrant: &Entrant<T>, clients: usize, workers: usize) -> Round {
    let limit = timeout(clients);
    Rig::new(entrant.mode, workers).spawn(async move {
        let start_server = |_| {
            let (server, requests) = mpsc::unbounded_channel();
            tokio::spawn(serve(requests));
            server
        };
        let servers: Vec<_> = (0..clients.min(SERVERS)).map(start_server).collect();
        for server in servers.into_iter().cycle().take(clients) {
            tokio::spawn(client::<T>(server, limit));
        }
    });
    observe(limit, 3 * clients)
}

async fn client<T: Timeouts>(server: mpsc::UnboundedSender<Request>, limit: Duration) {
    for number in 0.. {
        let (reply, answer) = oneshot::channel();
        server.send((number, reply)).unwrap();
        // A call can time out if the machine stalls. It then does not count.
        if let Ok(answer) = T::timeout(limit, answer).await {
            assert_eq!(answer, Ok(number + 1));
            tally::add(1);
        }
    }
}

async fn serve(mut requests: mpsc::UnboundedReceiver<Request>) {
    while let Some((number, reply)) = requests.recv().await {
        _ = reply.send(number + 1);
    }
}
