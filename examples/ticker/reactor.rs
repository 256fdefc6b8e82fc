//! The schedule on tickwheel: one reactor, with one entry for each timer.

use std::thread;

use tickwheel::{Instant, Reactor, Wait};

use crate::Result;
use crate::record::{Recorder, Run};

pub fn run(mut recorder: Recorder, wait: Wait) -> Result<Run> {
    let mut reactor = Reactor::builder().wait(wait).build()?;
    let mut events = mio::Events::with_capacity(4);
    let remote = reactor.remote();
    recorder.watch.on_interrupt(move || {
        remote.wake();
    });

    for (first, timer) in recorder.timers() {
        reactor.insert(first, timer);
    }
    thread::sleep(recorder.lead_in());
    recorder.begin()?;

    let mut wakeups = 0;
    while !reactor.is_empty() && !recorder.is_over() {
        reactor.poll(&mut events, None)?;
        wakeups += 1;
        while let Some((_, scheduled, mut timer)) = reactor.pop_expired_entry() {
            let now = Instant::now();
            recorder.tick(&mut timer, scheduled, now);
            if let Some(next) = recorder.next_tick(scheduled, now) {
                reactor.insert(next, timer);
            }
            if recorder.is_over() {
                break;
            }
        }
    }
    recorder.finish(wakeups)
}
