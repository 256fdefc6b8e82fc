//! G: the kinds of work that Go's `time` and `context` packages are benchmarked on.

use std::future::pending;
use std::pin::Pin;
use std::time::Duration;

use super::callbacks::{self, Countdown};
use super::futures::{sleep_cost, tick_each_nanosecond};
use super::{count, threads};
use crate::peers::callbacks::{Callbacks, never};
use crate::peers::rig::{Job, LONG, Rig};
use crate::peers::timers::*;
use crate::suite::metric::COST;
use crate::suite::{Case, Entrant, Sample, contenders};

/// Timers that are started together.
const CROWD: u64 = 1000;

pub fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    macro_rules! on_one_thread_and_two {
        ($id:literal, $work:expr, |$it:ident, $workers:ident| $body:expr) => {
            for $workers in [1, 2] {
                let all = contenders![OURS, TOKIO, ALT => |$it| $body];
                let work = format!("{}; {}", $work, threads($workers));
                cases.push(Case::new($id, work, all).shows(COST, []));
            }
        };
    }
    on_one_thread_and_two!("G1", "a chain of callbacks with no delay", |it, n| chain(
        it, n
    ));
    on_one_thread_and_two!("G2", "1k simultaneous callbacks", |it, n| simultaneous(
        it, n
    ));
    on_one_thread_and_two!("G3", "start 1k callbacks, then stop them", |it, n| {
        start_stop(it, n)
    });
    on_one_thread_and_two!(
        "G4",
        "start and stop a sleep, 32k live",
        |it, n| sleep_cost(it, n, 32_000)
    );
    on_one_thread_and_two!("G5", "reset a callback", |it, n| callbacks::reset(it, n));
    on_one_thread_and_two!("G6", "spawn 1k tasks that sleep 1 ns", |it, n| sleepers(
        it, n
    ));
    on_one_thread_and_two!("G7", "a ticker of 1 ns", |it, n| ticker(it, n));
    for others in [40, 4000, 400_000] {
        let work = format!("start and drop ten timeouts, {} in flight", count(others));
        on_one_thread_and_two!("G8", work, |it, n| timeouts(it, n, others));
    }
    cases
}

fn chain<T: Callbacks>(entrant: &Entrant<T>, workers: usize) -> Sample {
    fn link<T: Callbacks>(countdown: &'static Countdown) {
        T::call_after(Duration::ZERO, move || {
            if countdown.count() {
                link::<T>(countdown);
            }
        });
    }
    let job = |_, links| -> Job {
        Box::pin(async move {
            let countdown = Countdown::from(links);
            link::<T>(countdown);
            countdown.wait().await;
        })
    };
    Sample::of(COST, Rig::primed(entrant, workers).time(&job))
}

/// The cost of each in a crowd that is started by `start` and then waited for.
fn crowds(rig: &Rig, start: fn(&'static Countdown)) -> Sample {
    let job = |_, crowds| -> Job {
        Box::pin(async move {
            for _ in 0..crowds {
                let countdown = Countdown::from(CROWD);
                (0..CROWD).for_each(|_| start(countdown));
                countdown.wait().await;
            }
        })
    };
    Sample::of(COST, rig.time(&job) / CROWD as f64)
}

fn simultaneous<T: Callbacks>(entrant: &Entrant<T>, workers: usize) -> Sample {
    crowds(&Rig::primed(entrant, workers), |countdown| {
        countdown.count_after::<T>(Duration::ZERO)
    })
}

fn sleepers<T: Sleeps>(entrant: &Entrant<T>, workers: usize) -> Sample {
    crowds(&Rig::primed(entrant, workers), |countdown| {
        tokio::spawn(async {
            T::sleep(Duration::from_nanos(1)).await;
            countdown.count();
        });
    })
}

fn start_stop<T: Callbacks>(entrant: &Entrant<T>, workers: usize) -> Sample {
    Rig::primed(entrant, workers).cost_of_each(CROWD, || {
        let mut handles = Vec::new();
        move |_| {
            handles.extend((0..CROWD).map(|_| T::call_after(LONG, never)));
            assert!(handles.drain(..).all(|handle| T::cancel(&handle)));
        }
    })
}

fn ticker<T: TokioLike>(entrant: &Entrant<T>, workers: usize) -> Sample {
    let job = |_, ticks| -> Job { Box::pin(tick_each_nanosecond::<T>(Duration::ZERO, ticks)) };
    Sample::of(COST, Rig::primed(entrant, workers).time(&job))
}

fn timeouts<T: Timeouts>(entrant: &Entrant<T>, workers: usize, others: usize) -> Sample {
    const AT_ONCE: u64 = 10;
    Rig::crowded(entrant, workers, others).cost_of_each(AT_ONCE, || {
        let mut slots: Vec<Pin<Box<_>>> = (0..AT_ONCE).map(|_| Box::pin(None)).collect();
        move |cx| {
            for slot in &mut slots {
                slot.set(Some(T::timeout(LONG, pending::<()>())));
                assert!(slot.as_mut().as_pin_mut().unwrap().poll(cx).is_pending());
            }
            slots.iter_mut().for_each(|slot| slot.set(None));
        }
    })
}
