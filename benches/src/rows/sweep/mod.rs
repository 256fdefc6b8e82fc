//! X: the cost of a timer through every interface, at every size, on deadlines of many shapes.

mod interfaces;

use std::ops::Range;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use async_executor::LocalExecutor;
use tokio::task::LocalSet;

use super::count;
use crate::measure::{Dice, Stopwatch, ms, nanos, secs, us};
use crate::peers::rig::Rig;
use crate::suite::{Case, Entrant, Metric, Mode, Role, Sample, contenders};
use interfaces::*;

const WHEEL: Entrant<OnWheel> = Entrant::new(Role::Ours, "Wheel");
const REACTOR: Entrant<OnReactor> = Entrant::new(Role::Ours, "Reactor");
const REMOTE: Entrant<OnRemote> = Entrant::new(Role::Ours, "Remote");
const TOKIO: Entrant<Futures> = Entrant::new(Role::Ours, "under tokio");
const SMOL: Entrant<Futures> = Entrant::new(Role::Ours, "under smol");
const HOSTED: Entrant<Futures> = Entrant::in_mode(Role::Ours, "hosted", Mode::Hosted);
const QUEUE: Entrant<OnDelayQueue> = Entrant::new(Role::Ours, "DelayQueue");
const CALLBACKS: Entrant<Callbacks> = Entrant::new(Role::Ours, "callbacks");
const MANUAL: Entrant<Futures> = Entrant::new(Role::Ours, "ManualClock");

/// Beyond the length of any pass.
const FAR: Duration = secs(300);
const WEEK: Duration = secs(7 * 24 * 3600);

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Fixed,
    Shared,
    LogUniform,
    Bursts,
    ResetEarlier,
    OtherThread,
    Fire,
}

const SHAPES: [(Shape, Metric); 7] = [
    (Shape::Fixed, Metric::time("fixed")),
    (Shape::Shared, Metric::time("shared")),
    (Shape::LogUniform, Metric::time("log-uniform")),
    (Shape::Bursts, Metric::time("bursts")),
    (Shape::ResetEarlier, Metric::time("reset earlier")),
    (Shape::OtherThread, Metric::time("other thread")),
    (Shape::Fire, Metric::time("fire")),
];

pub fn cases() -> Vec<Case> {
    let case = |(id, timers)| {
        let all = contenders![
            WHEEL, REACTOR, REMOTE, TOKIO, HOSTED, QUEUE, CALLBACKS
                => |it| under_tokio(it, timers, Interface::new);
            MANUAL => |it| under_tokio(it, timers, Futures::on_manual_clock);
            SMOL => |_| under_smol(timers);
        ];
        let case = Case::new(id, format!("{} at a time", count(timers)), all).rounds(1);
        SHAPES
            .iter()
            .fold(case, |case, &(_, metric)| case.shows(metric, []))
    };
    [
        ("X1", 1),
        ("X2", 1000),
        ("X3", 1_000_000),
        ("X4", 10_000_000),
    ]
    .map(case)
    .into()
}

fn under_tokio<I: Interface>(entrant: &Entrant<I>, timers: usize, new: fn() -> I) -> Sample {
    let tasks = LocalSet::new();
    let task = tasks.spawn_local(async move { sweep(new(), timers).await });
    tasks
        .block_on(Rig::new(entrant.mode, 1).runtime, task)
        .unwrap()
}

/// These are the parts that smol re-exports.
fn under_smol(timers: usize) -> Sample {
    let executor = LocalExecutor::new();
    async_io::block_on(executor.run(executor.spawn(sweep(Futures::new(), timers))))
}

/// When timers that are left to fire are due: late enough for all to have been armed by then.
fn firing_window(timers: usize) -> Range<Duration> {
    let start = us(20) + Duration::from_nanos(150 * timers as u64);
    start..start + ms(1).max(start / 4)
}

impl Shape {
    fn delays(self, timers: usize, passes: usize) -> Vec<Duration> {
        let firing = firing_window(timers);
        let mut dice = Dice::new(1);
        let mut burst = FAR;
        let delay = |index: usize| match self {
            Self::Fixed | Self::OtherThread => FAR + Duration::from_nanos(100 * index as u64),
            Self::Shared => FAR,
            Self::LogUniform => Duration::from_nanos(dice.log_uniform(1e3..nanos(WEEK)) as u64),
            Self::Bursts => {
                if index.is_multiple_of(1000) {
                    burst = dice.duration(&(FAR..2 * FAR));
                }
                burst + dice.duration(&(Duration::ZERO..us(100)))
            }
            Self::ResetEarlier => dice.duration(&(2 * FAR..3 * FAR)),
            Self::Fire => dice.duration(&firing),
        };
        (0..timers * passes).map(delay).collect()
    }
}

async fn sweep<I: Interface>(mut interface: I, timers: usize) -> Sample {
    let mut sample = Sample::default();
    for (shape, metric) in SHAPES {
        // For one timer, this would measure the hand-over.
        if shape == Shape::OtherThread && (timers == 1 || interface.canceller().is_none()) {
            continue;
        }
        let passes = match shape {
            Shape::Fire => (50_000 / timers).clamp(1, 100),
            _ => (200_000 / timers).max(1),
        };
        // Few timers get new deadlines in each pass, or a shape would be just one of its values.
        let delays = shape.delays(timers, passes);
        if passes > 1 {
            run(&mut interface, shape, &delays, timers).await;
        }
        let cpu = run(&mut interface, shape, &delays, timers).await;
        sample = sample.and(metric, nanos(cpu) / delays.len() as f64);
    }
    sample
}

/// Takes `timers` timers at a time through their lives, and returns the CPU used.
async fn run<I: Interface>(
    interface: &mut I,
    shape: Shape,
    delays: &[Duration],
    timers: usize,
) -> Duration {
    let waker = std::future::poll_fn(|cx| std::task::Poll::Ready(cx.waker().clone())).await;
    let cx = &mut std::task::Context::from_waker(&waker);
    let (hand_over, handed) = mpsc::sync_channel::<Vec<I::Handle>>(1);
    let canceller = interface
        .canceller()
        .filter(|_| shape == Shape::OtherThread);
    let other_thread = canceller
        .map(|cancel| thread::spawn(move || assert!(handed.into_iter().flatten().all(cancel))));
    let mut handles = Vec::with_capacity(timers);
    let last = firing_window(timers).end;

    let stopwatch = Stopwatch::start();
    for delays in delays.chunks(timers) {
        let now = interface.now();
        handles.extend(delays.iter().map(|&delay| interface.arm(now + delay, cx)));
        match shape {
            Shape::Fire => interface.fire(&mut handles, now + last).await,
            Shape::OtherThread => {
                hand_over
                    .send(std::mem::replace(&mut handles, Vec::with_capacity(timers)))
                    .unwrap();
            }
            Shape::ResetEarlier => {
                for (handle, &delay) in handles.iter_mut().zip(delays) {
                    assert!(interface.reset(handle, now + delay / 2, cx));
                }
            }
            _ => {}
        }
        for handle in handles.drain(..) {
            assert!(interface.cancel(handle) || shape == Shape::LogUniform);
        }
    }
    drop(hand_over);
    if let Some(thread) = other_thread {
        thread.join().unwrap();
    }
    assert_eq!(interface.left(), 0);
    stopwatch.read().cpu
}
