//! Crowds of tasks that sleep over and over: CPU per firing, and how often threads wake.

use std::cell::RefCell;
use std::future::poll_fn;
use std::ops::Range;
use std::task::{Poll, Waker};
use std::thread;
use std::time::{Duration, Instant};

use super::threads;
use crate::measure::{Dice, Stopwatch, ms, nanos, tally};
use crate::peers::rig::Rig;
use crate::peers::timers::*;
use crate::suite::metric::{CPU, SWITCHES, WAKEUPS};
use crate::suite::{Case, Entrant, Goal, Mode, Role, Sample, contenders};

const SCHEDULING: Entrant = Entrant::new(Role::Floor, "scheduling alone");
const WITH_SLACK: Entrant<Slack> = Entrant::new(Role::Ours, "with_slack");

sleeps!(Slack, |duration| tickwheel::sleep(duration)
    .with_slack(ms(100)));

struct Crowd {
    tasks: usize,
    sleeps: Range<Duration>,
    /// How long the crowd runs before it is measured, and then how long it is measured.
    phases: [Duration; 2],
}

const BUSY: Crowd = Crowd {
    tasks: 100_000,
    sleeps: ms(1)..ms(200),
    phases: [ms(250), ms(350)],
};
const LIGHT: Crowd = Crowd {
    tasks: 1000,
    sleeps: ms(1)..ms(200),
    phases: [ms(150), ms(500)],
};
const SLOW: Crowd = Crowd {
    tasks: 7000,
    sleeps: ms(250)..ms(750),
    phases: [ms(500), ms(1000)],
};
const KEEP_ALIVE: Crowd = Crowd {
    tasks: 10_000,
    sleeps: ms(900)..ms(1100),
    phases: [ms(1000), ms(1000)],
};

pub fn costs() -> Vec<Case> {
    let busy = |workers| {
        let all = contenders![
            OURS, HOSTED, TOKIO, ALT, ASYNC_IO => |it| sleepers(it, workers, &BUSY);
            SCHEDULING => |_| scheduling_alone(workers, &BUSY)
        ];
        let work = format!(
            "per firing, 100k tasks sleeping 1 to 200 ms; {}",
            threads(workers)
        );
        let goals = [
            Goal::beats(1.25, TOKIO.name).only(OURS.name),
            Goal::beats(1.6, TOKIO.name).only(HOSTED.name),
        ];
        Case::new("F6", work, all).shows(CPU, goals)
    };
    let all = contenders![OURS, HOSTED, TOKIO, ALT, ASYNC_IO => |it| sleepers(it, 1, &LIGHT)];
    let goals = [
        Goal::beats(2.0, ASYNC_IO.name),
        Goal::beats(1.0, TOKIO.name).only(HOSTED.name),
    ];
    let light = Case::new("F7", "per firing, at 10k firings a second", all).shows(CPU, goals);
    vec![busy(1), busy(2), light]
}

pub fn switches() -> Case {
    let all = contenders![OURS, HOSTED, TOKIO, ASYNC_IO => |it| sleepers(it, 1, &SLOW)];
    Case::new("L1", "14k sleeps of about 500 ms firing each second", all)
        .shows(SWITCHES, [Goal::at_most(2400.0)])
        .rounds(1)
}

pub fn slack() -> Case {
    let all = contenders![WITH_SLACK, OURS, TOKIO => |it| sleepers(it, 1, &KEEP_ALIVE)];
    Case::new(
        "L7",
        "10k keep-alive timers of about 1 s, with 100 ms of slack and without",
        all,
    )
    .shows(WAKEUPS, [])
    .shows(CPU, [])
    .rounds(1)
}

fn sleepers<T: Sleeps>(entrant: &Entrant<T>, workers: usize, crowd: &'static Crowd) -> Sample {
    let rig = Rig::new(entrant.mode, workers);
    let mean = (crowd.sleeps.start + crowd.sleeps.end) / 2;
    for task in 0..crowd.tasks {
        rig.runtime.spawn(async move {
            let mut dice = Dice::new(task as u64);
            // The first sleep spreads the tasks' phases.
            let mut length = dice.duration(&(Duration::ZERO..mean));
            loop {
                // Only some tasks check, or reading the clock would be much of the cost.
                let deadline = task.is_multiple_of(64).then(|| Instant::now() + length);
                T::sleep(length).await;
                assert!(
                    deadline.is_none_or(|at| at <= Instant::now()),
                    "fired early"
                );
                tally::add();
                length = dice.duration(&crowd.sleeps);
            }
        });
    }
    observe(&rig, crowd)
}

/// As many tasks, woken a thousand at a time in random order, with no timer and no clock.
fn scheduling_alone(workers: usize, crowd: &'static Crowd) -> Sample {
    const BATCH: usize = 1000;
    thread_local! {
        static PARKED: RefCell<(Vec<Waker>, Dice)> = RefCell::new((Vec::new(), Dice::new(1)));
    }
    let rig = Rig::new(Mode::Plain, workers);
    let full = crowd.tasks / workers - BATCH;
    for _ in 0..crowd.tasks {
        rig.runtime.spawn(poll_fn(move |cx| {
            tally::add();
            PARKED.with_borrow_mut(|(parked, dice)| {
                if parked.len() == full {
                    (0..BATCH).for_each(|_| parked.swap_remove(dice.below(parked.len())).wake());
                }
                parked.push(cx.waker().clone());
            });
            Poll::<()>::Pending
        }));
    }
    observe(&rig, crowd)
}

fn observe(rig: &Rig, crowd: &'static Crowd) -> Sample {
    let [settling, measuring] = crowd.phases;
    rig.beside(move || {
        thread::sleep(settling);
        let (before, stopwatch) = (tally::total(), Stopwatch::start());
        thread::sleep(measuring);
        let (fired, spent) = (tally::total() - before, stopwatch.read());
        assert!(fired >= crowd.tasks as u64 / 4, "only {fired} timers fired");
        Sample::of(CPU, nanos(spent.cpu) / fired as f64)
            .and(SWITCHES, spent.rate(spent.switches))
            .and(WAKEUPS, spent.rate(spent.wakeups))
    })
}
