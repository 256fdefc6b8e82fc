//! The same schedule on `std::thread::sleep` and on tokio's interval, for `--compare`.
//!
//! Both run on the calling thread, as the reactor does, so pinning and CPU time mean the same.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use tickwheel::{Instant, MissedTickBehavior};
use tokio::sync::Notify;
use tokio::task::LocalSet;

use crate::Result;
use crate::record::{Recorder, Run, Timer};
use crate::schedule::Schedule;

/// Nothing can interrupt `thread::sleep`, so this bounds how long Ctrl-C waits.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

/// Sleeps until the earliest deadline in a heap, so that lateness does not add up.
pub fn thread_sleep(mut recorder: Recorder) -> Result<Run> {
    let mut heap: BinaryHeap<_> = recorder.timers().map(Reverse).collect();
    thread::sleep(recorder.lead_in());
    recorder.begin()?;

    let mut wakeups = 0;
    while let Some(&Reverse((scheduled, mut timer))) = heap.peek() {
        if recorder.is_over() {
            break;
        }
        let now = Instant::now();
        if now < scheduled {
            thread::sleep((scheduled - now).min(LONGEST_SLEEP));
            wakeups += 1;
            continue;
        }
        recorder.tick(&mut timer, scheduled, now);
        heap.pop();
        heap.extend(
            recorder
                .next_tick(scheduled, now)
                .map(|next| Reverse((next, timer))),
        );
    }
    recorder.finish(wakeups)
}

/// Runs one task for each timer, under tokio's own rule for missed ticks.
pub fn tokio_interval(recorder: Recorder) -> Result<Run> {
    let wakeups = Arc::new(AtomicU64::new(0));
    let unparks = wakeups.clone();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .on_thread_unpark(move || {
            unparks.fetch_add(1, Relaxed);
        })
        .build()?;
    let over = Arc::new(Notify::new());
    let interrupted = over.clone();
    recorder
        .watch
        .on_interrupt(move || interrupted.notify_one());

    let timers = recorder.timers();
    let begin = tokio::time::Instant::now() + recorder.lead_in();
    let recorder = Rc::new(RefCell::new(recorder));
    let mut tasks = LocalSet::new();
    for (first, timer) in timers {
        tasks.spawn_local(interval(first, timer, recorder.clone(), over.clone()));
    }
    runtime.block_on(tasks.run_until(async { tokio::time::sleep_until(begin).await }));
    wakeups.store(0, Relaxed);
    recorder.borrow_mut().begin()?;

    runtime.block_on(async {
        tokio::select! {
            () = &mut tasks => {}
            () = over.notified() => {}
        }
    });
    let wakeups = wakeups.load(Relaxed);
    drop(tasks);
    let recorder = Rc::into_inner(recorder).expect("the tasks are gone");
    recorder.into_inner().finish(wakeups)
}

async fn interval(
    first: Instant,
    mut timer: Timer,
    recorder: Rc<RefCell<Recorder>>,
    over: Arc<Notify>,
) {
    let Schedule { period, missed, .. } = recorder.borrow().schedule;
    let mut interval = tokio::time::interval_at(first.into_std().into(), period);
    interval.set_missed_tick_behavior(match missed {
        MissedTickBehavior::Burst => tokio::time::MissedTickBehavior::Burst,
        MissedTickBehavior::Delay => tokio::time::MissedTickBehavior::Delay,
        MissedTickBehavior::Skip => tokio::time::MissedTickBehavior::Skip,
    });
    loop {
        let scheduled = Instant::from(interval.tick().await.into_std());
        let mut recorder = recorder.borrow_mut();
        // An interval does not show its next deadline, so one that jumps the end is seen only here.
        if !recorder.covers(scheduled) {
            return;
        }
        recorder.tick(&mut timer, scheduled, Instant::now());
        if recorder.is_over() {
            return over.notify_one();
        }
        if !recorder.covers(scheduled + period) {
            return;
        }
    }
}
