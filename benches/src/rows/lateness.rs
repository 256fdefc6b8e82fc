//! L1 to L4: how late a lone sleep ends.

use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

use futures_lite::future::poll_once;
use timerfd::{SetTimeFlags, TimerFd, TimerState};

use super::futures::system_calls;
use super::{firing, threads, tickers};
use crate::measure::{self, Dice, Lateness, ms, us};
use crate::peers::rig::{Job, LONG, Rig};
use crate::peers::timers::*;
use crate::suite::metric::{LOAD, MEDIAN, P90, SYSCALLS};
use crate::suite::{Case, Entrant, Goal, Metric, Role, Sample, contenders};

const BARE_TIMERFD: Entrant = Entrant::new(Role::Floor, "bare timerfd");
const BLOCKING: Entrant = Entrant::new(Role::Ours, "tickwheel");
pub const THREAD_SLEEP: Entrant = Entrant::new(Role::Peer, "thread::sleep");
pub const SPIN_SLEEP: Entrant = Entrant::new(Role::Peer, "spin_sleep");

const DESCRIPTORS: Metric = Metric::count("descriptors");

/// A series of sleeps. Lengths vary, so that they do not lock on to a library's ticks.
struct Series {
    name: &'static str,
    lengths: Range<Duration>,
    count: usize,
}

const SHORT: Series = Series {
    name: "100 µs to 3 ms",
    lengths: us(100)..ms(3),
    count: 120,
};
const TINY: Series = Series {
    name: "100 µs",
    lengths: us(100)..us(101),
    count: 1500,
};
const TENTH: Series = Series {
    name: "100 ms",
    lengths: ms(100)..ms(101),
    count: 5,
};
const SECOND: Series = Series {
    name: "1 s",
    lengths: ms(1000)..ms(1001),
    count: 1,
};

impl Series {
    fn iter(&'static self) -> impl Iterator<Item = Duration> {
        let mut dice = Dice::new(1);
        (0..self.count).map(move |_| dice.duration(&self.lengths))
    }
}

pub fn cases() -> Vec<Case> {
    let mut cases = unhosted();
    cases.extend(hosted());
    cases.extend([blocking(&SHORT, 1.0), blocking(&TINY, 0.6)]);
    cases.extend(tickers::cases());
    cases.push(firing::slack());
    cases
}

fn unhosted() -> Vec<Case> {
    let level = Goal::within(1.1, ASYNC_IO.name);
    let case = |series: &'static Series, times| {
        let all = contenders![
            OURS, TOKIO, ALT, ASYNC_IO => |it| in_task(it, 1, series);
            BARE_TIMERFD => |_| bare_timerfd(series)
        ];
        Case::new("L1", format!("`sleep` of {}", series.name), all)
            .shows(MEDIAN, [Goal::beats(times, TOKIO.name), level])
    };
    let second = contenders![OURS, TOKIO, ASYNC_IO => |it| in_task(it, 1, &SECOND)];
    vec![
        case(&SHORT, 7.0),
        case(&TENTH, 2.0),
        Case::new("L1", "`sleep` of 1 s", second).shows(MEDIAN, [level]),
        firing::switches(),
    ]
}

fn hosted() -> Vec<Case> {
    let work = |workers| format!("`sleep` of {}; {}", SHORT.name, threads(workers));
    let sleeping = |workers| {
        let all = contenders![
            HOSTED, TOKIO, ASYNC_IO, TOKIO_TIMERFD => |it| in_task(it, workers, &SHORT);
            BARE_TIMERFD => |_| bare_timerfd(&SHORT)
        ];
        Case::new("L2", work(workers), all).shows(MEDIAN, [Goal::beats(1.5, ASYNC_IO.name)])
    };
    let open = contenders![HOSTED, TOKIO, ASYNC_IO, TOKIO_TIMERFD => |it| descriptors(it)];
    let calls = contenders![OURS, HOSTED, TOKIO, ASYNC_IO, TOKIO_TIMERFD => |it| {
        system_calls(it, 100, |times| sleep_repeatedly(it, times))
    }];
    let precise = contenders![PRECISE, TOKIO, ASYNC_IO => |it| in_task(it, 1, &SHORT)];
    vec![
        sleeping(1),
        sleeping(2),
        Case::new("L2", "100 sleeps pending on one thread", open)
            .shows(DESCRIPTORS, [Goal::at_most(2.0)])
            .rounds(1),
        Case::new("L2", "a `sleep` of 1 ms", calls)
            .shows(SYSCALLS, [])
            .rounds(1),
        Case::new("L3", work(1), precise)
            .shows(MEDIAN, [Goal::beats(10.0, ASYNC_IO.name)])
            .shows(LOAD, []),
    ]
}

fn blocking(series: &'static Series, cpu_share: f64) -> Case {
    let all = contenders![
        BLOCKING => |_| on_thread(series, tickwheel::blocking::sleep);
        THREAD_SLEEP => |_| on_thread(series, thread::sleep);
        SPIN_SLEEP => |_| on_thread(series, spin_sleep::sleep);
    ];
    precise(
        Case::new("L4", format!("`blocking::sleep` of {}", series.name), all),
        cpu_share,
    )
}

/// The figures and goals of a precise wait on a thread.
pub fn precise(case: Case, cpu_share: f64) -> Case {
    case.shows(MEDIAN, [Goal::at_most(1e3)])
        .shows(P90, [Goal::at_most(5e3)])
        .shows(LOAD, [Goal::within(cpu_share, SPIN_SLEEP.name)])
}

fn in_task<T: Sleeps>(entrant: &Entrant<T>, workers: usize, series: &'static Series) -> Sample {
    let warm_up = sleep_repeatedly(entrant, 10);
    Rig::new(entrant.mode, workers).run(async move {
        warm_up.await;
        let mut lateness = Lateness::start();
        for length in series.iter() {
            let deadline = Instant::now() + length;
            T::sleep(length).await;
            lateness.record(deadline);
        }
        lateness.finish()
    })
}

fn sleep_repeatedly<T: Sleeps>(_: &Entrant<T>, times: u64) -> Job {
    Box::pin(async move {
        let start = Instant::now();
        for _ in 0..times {
            T::sleep(ms(1)).await;
        }
        assert!(start.elapsed() >= ms(times), "fired early");
    })
}

fn on_thread(series: &'static Series, mut sleep: impl FnMut(Duration)) -> Sample {
    (0..10).for_each(|_| sleep(ms(1)));
    let mut lateness = Lateness::start();
    for length in series.iter() {
        let deadline = Instant::now() + length;
        sleep(length);
        lateness.record(deadline);
    }
    lateness.finish()
}

fn bare_timerfd(series: &'static Series) -> Sample {
    let mut timer = TimerFd::new().unwrap();
    on_thread(series, |length| {
        timer.set_state(TimerState::Oneshot(length), SetTimeFlags::Default);
        timer.read();
    })
}

/// Descriptors beyond those of the runtime itself.
fn descriptors<T: Sleeps>(entrant: &Entrant<T>) -> Sample {
    let rig = Rig::new(entrant.mode, 1);
    rig.run(sleep_repeatedly(entrant, 1));
    let open = rig.run(async {
        let mut sleeps: Vec<_> = (0..100).map(|_| Box::pin(T::sleep(LONG))).collect();
        for sleep in &mut sleeps {
            assert!(poll_once(sleep).await.is_none());
        }
        measure::descriptors()
    });
    Sample::of(DESCRIPTORS, (open - rig.bare_descriptors) as f64)
}
