//! R3: a task that gathers items from a channel into batches, as a client of a log or database does.

use std::pin::pin;
use std::thread;
use std::time::{Duration, Instant};

use tokio::sync::mpsc;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::UnboundedReceiverStream;

use crate::measure::{Dice, Lengths, Round, ms, observe_while, secs, tally, us};
use crate::peers::rig::Rig;
use crate::peers::streams::Adapters;
use crate::peers::timers::{HOSTED, OURS, TOKIO};
use crate::suite::metric::{LOAD, MEDIAN, P99};
use crate::suite::{Case, Entrant, contenders};

const LINGER: Duration = us(200);
/// Large enough that the timer ends every batch.
const LARGEST_BATCH: usize = 256;
/// The gaps between items, for 20,000 a second.
const GAPS: Lengths = Lengths::Uniform(Duration::ZERO, us(100));

pub fn cases() -> Vec<Case> {
    let all = contenders![OURS, HOSTED, TOKIO => |it| gather(it)];
    vec![
        Case::new("R3/batcher", all)
            .shows(&[P99, MEDIAN, LOAD])
            .lasts(secs(1)),
    ]
}

/// Notes each item's delay, from being sent to leaving in a batch. The observing thread is the
/// producer, so its CPU is not counted.
fn gather<T: Adapters>(entrant: &Entrant<T>) -> Round {
    let (sender, receiver) = mpsc::unbounded_channel::<Instant>();
    Rig::new(entrant.mode, 1).spawn(async {
        let items = UnboundedReceiverStream::new(receiver);
        let mut batches = pin!(T::chunks_timeout(items, LARGEST_BATCH, LINGER));
        while let Some(batch) = batches.next().await {
            let now = Instant::now();
            assert!(
                now - batch[0] >= LINGER || batch.len() == LARGEST_BATCH,
                "a batch left early"
            );
            batch.iter().for_each(|&sent| tally::delay(now - sent));
            tally::add(batch.len() as u64);
        }
    });
    // By default Linux lets a sleep run 50 µs over, which would send the items in clumps.
    nix::sys::prctl::set_timerslack(1).unwrap();
    let mut dice = Dice::new(1);
    let mut produce = move |length| {
        let start = Instant::now();
        let mut next = Duration::ZERO;
        while next < length {
            thread::sleep(next.saturating_sub(start.elapsed()));
            sender.send(Instant::now()).unwrap();
            next += dice.length(GAPS);
        }
    };
    produce(ms(50));
    observe_while(produce)
}
