//! R1 and F2: calls between tasks, with a timeout on each.

use tokio::sync::{mpsc, oneshot};

use super::names::{count, threads};
use super::pending::timeout;
use crate::measure::{Round, ms, observe, tally};
use crate::peers::rig::Rig;
use crate::peers::timers::*;
use crate::suite::metric::{RATE, TIME};
use crate::suite::{Case, Entrant, contenders};

pub fn cases() -> Vec<Case> {
    let added = |(clients, workers)| {
        let all = contenders![NO_TIMEOUTS, OURS, TOKIO, PINGORA => |it| call(it, clients, workers)];
        Case::new(
            format!("F2/call/{}/{}", count(clients), threads(workers)),
            all,
        )
        .beyond(NO_TIMEOUTS.name)
        .lasts(ms(700))
    };
    let mut cases = Vec::from([(200, 1), (20_000, 1), (200, 2)].map(added));
    let all = contenders![OURS, HOSTED, TOKIO, NO_TIMEOUTS => |it| call(it, 1000, 2)];
    cases.push(
        Case::new("R1/calls", all)
            .shows(&[TIME, RATE])
            .lasts(ms(1200)),
    );
    cases
}

type Request = (u64, oneshot::Sender<u64>);

/// Each client has a server task of its own, so that no channel is a bottleneck.
fn call<T: Timeouts>(entrant: &Entrant<T>, clients: usize, workers: usize) -> Round {
    let (rig, limit) = (Rig::new(entrant.mode, workers), timeout(clients));
    for _ in 0..clients {
        let (server, requests) = mpsc::unbounded_channel();
        rig.handle.spawn(serve(requests));
        rig.handle.spawn(async move {
            for number in 0.. {
                let (reply, answer) = oneshot::channel();
                server.send((number, reply)).unwrap();
                // A call can time out if the machine stalls. It then does not count.
                if let Ok(answer) = T::timeout(limit, answer).await {
                    assert_eq!(answer, Ok(number + 1));
                    tally::add(1);
                }
            }
        });
    }
    observe(limit, 3 * clients)
}

async fn serve(mut requests: mpsc::UnboundedReceiver<Request>) {
    while let Some((number, reply)) = requests.recv().await {
        _ = reply.send(number + 1);
    }
}
