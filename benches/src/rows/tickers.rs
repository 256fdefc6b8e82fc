//! L4 to L6 and L8: periodic ticks.

use std::thread;
use std::time::{Duration, Instant};

use tickwheel::blocking::Ticker;
use tickwheel::{MissedTickBehavior, Reactor, Wait};
use tokio_stream::StreamExt;

use super::crowd::Crowd;
use super::lateness::{SPIN_SLEEP, THREAD_SLEEP};
use crate::measure::tally::lateness;
use crate::measure::{Dice, Lengths, Round, Sample, Series, Stopwatch};
use crate::measure::{ms, nanos, observe, secs, us};
use crate::peers::rig::Rig;
use crate::peers::timers::*;
use crate::suite::metric::{DRIFT, LOAD, MEDIAN, ON_TIME, P90, P99};
use crate::suite::{Case, Entrant, Mode, Role, contenders};

const TICKER: Entrant = Entrant::new(Role::Ours, "Ticker");
const REACTOR: Entrant = Entrant::new(Role::Ours, "Reactor");
const INTERVAL: Entrant<Tickwheel> = Entrant::new(Role::Ours, "interval");
const ALONE: Entrant<Tickwheel> = Entrant::new(Role::Floor, "alone");
const HOSTED_ALONE: Entrant<Tickwheel> =
    Entrant::in_mode(Role::Floor, "hosted-alone", Mode::Hosted);

pub fn cases() -> Vec<Case> {
    // One long round, since each starts a new schedule.
    let case = |name, all, length| Case::new(name, all).lasts(length).fixed_rounds(1);
    let against_sleeps = |name, period| {
        let all = contenders![
            TICKER => |_| ticker(period);
            THREAD_SLEEP => |_| by_sleeping(period, thread::sleep);
            SPIN_SLEEP => |_| by_sleeping(period, spin_sleep::sleep);
        ];
        case(name, all, ms(400)).shows(&[MEDIAN, P90, LOAD])
    };
    let fast = |name, period| {
        let all = contenders![
            TICKER => |_| ticker(period);
            REACTOR => |_| reactor(period);
            INTERVAL, TOKIO => |it| interval(it, period);
            ASYNC_IO => |_| async_io_interval(period);
        ];
        case(name, all, ms(300)).shows(&[MEDIAN, ON_TIME, LOAD])
    };
    let drifting = |name, period, length| {
        case(name, contenders![TICKER => |_| drift(period)], length).shows(&[P99, DRIFT])
    };
    let frames = |rate| {
        let all = contenders![
            OURS, HOSTED, TOKIO => |it| frames(it, rate, 500);
            ALONE, HOSTED_ALONE => |it| frames(it, rate, 0)
        ];
        Case::new(format!("L8/frames/{rate}Hz"), all)
            .shows(&[MEDIAN, LOAD])
            .lasts(ms(800))
    };
    vec![
        against_sleeps("L4/ticker/1ms", ms(1)),
        against_sleeps("L4/ticker/100us", us(100)),
        fast("L5/10kHz", us(100)),
        fast("L5/100kHz", us(10)),
        fast("L5/1MHz", us(1)),
        drifting("L6/1kHz-for-1s", ms(1), secs(1)),
        drifting("L6/1Hz-for-10min", secs(1), secs(600)).on_demand(),
        frames(60),
        frames(144),
    ]
}

/// Judges the ticks due at `start`, `start + period` and so on, for one round. A tick that was
/// skipped counts as not on time.
struct Ticks {
    start: Instant,
    due: u32,
    period: Duration,
    end: Instant,
    delays: Vec<f64>,
    stopwatch: Stopwatch,
}

impl Ticks {
    fn new(period: Duration, length: Duration) -> Self {
        let due = length.div_duration_f64(period) as u32;
        // Written once now, so that no tick waits for a page fault.
        let mut delays = std::hint::black_box(vec![1.0; due as usize]);
        delays.clear();
        let stopwatch = Stopwatch::of_all_threads();
        let start = Instant::now() + ms(2);
        Self {
            start,
            due,
            period,
            end: start + period * (due - 1),
            delays,
            stopwatch,
        }
    }

    /// Notes a tick that has just come, and tells whether to go on.
    #[inline]
    fn record(&mut self, scheduled: Instant) -> bool {
        self.delays.push(nanos(lateness(scheduled)));
        scheduled < self.end
    }

    fn finish(self) -> Sample {
        let sample = self.stopwatch.read();
        let on_time = self
            .delays
            .iter()
            .filter(|&&late| late < nanos(self.period));
        sample
            .with(Series::Operations, [self.due.into()])
            .with(Series::OnTime, [on_time.count() as f64])
            .with(Series::Delay, self.delays)
    }
}

fn ticker(period: Duration) -> Round {
    Box::new(move |length| {
        let mut ticks = Ticks::new(period, length);
        let mut ticker = Ticker::starting_at(ticks.start, period);
        ticker.set_missed_tick_behavior(MissedTickBehavior::Skip);
        while ticks.record(ticker.next().unwrap().scheduled.into()) {}
        ticks.finish()
    })
}

/// Judges the nth tick against `start + n * period` on std's clock, whatever the ticker says that
/// it scheduled. Drift is how much later the last tenth of the ticks came than the first tenth.
fn drift(period: Duration) -> Round {
    Box::new(move |length| {
        let mut ticks = Ticks::new(period, length);
        let mut ticker = Ticker::starting_at(ticks.start, period);
        ticker.set_missed_tick_behavior(MissedTickBehavior::Burst);
        for number in 0..ticks.due {
            ticker.next().unwrap();
            ticks.record(ticks.start + period * number);
        }
        let median =
            |delays: &[f64]| MEDIAN.of(&Sample::default().with(Series::Delay, delays.to_vec()));
        let (delays, tenth) = (&ticks.delays, ticks.delays.len() / 10);
        let drift = median(&delays[9 * tenth..]) - median(&delays[..tenth]);
        ticks.finish().with(Series::Drift, [drift])
    })
}

fn next_tick(last: Instant, period: Duration) -> Instant {
    MissedTickBehavior::Skip
        .next_tick(last, tickwheel::Instant::now(), period)
        .into()
}

fn by_sleeping(period: Duration, sleep: fn(Duration)) -> Round {
    Box::new(move |length| {
        let mut ticks = Ticks::new(period, length);
        let mut next = ticks.start;
        loop {
            sleep(next.saturating_duration_since(Instant::now()));
            if !ticks.record(next) {
                return ticks.finish();
            }
            next = next_tick(next, period);
        }
    })
}

fn reactor(period: Duration) -> Round {
    let mut reactor = Reactor::builder().wait(Wait::Precise).build().unwrap();
    let mut events = mio::Events::with_capacity(8);
    Box::new(move |length| {
        let mut ticks = Ticks::new(period, length);
        reactor.insert(ticks.start, ());
        loop {
            reactor.poll(&mut events, None).unwrap();
            while let Some((_, scheduled, ())) = reactor.pop_expired_entry() {
                if !ticks.record(scheduled.into()) {
                    return ticks.finish();
                }
                reactor.insert(next_tick(scheduled.into(), period), ());
            }
        }
    })
}

fn interval<T: TokioLike>(entrant: &Entrant<T>, period: Duration) -> Round {
    let rig = Rig::new(entrant.mode, 1);
    Box::new(move |length| {
        rig.run(async move {
            let mut ticks = Ticks::new(period, length);
            let mut interval = T::interval_at(ticks.start, period);
            while ticks.record(T::tick(&mut interval).await.into()) {}
            ticks.finish()
        })
    })
}

fn async_io_interval(period: Duration) -> Round {
    let rig = Rig::new(Mode::Plain, 1);
    Box::new(move |length| {
        rig.run(async move {
            let mut ticks = Ticks::new(period, length);
            let mut interval = async_io::Timer::interval_at(ticks.start, period);
            while ticks.record(interval.next().await.unwrap()) {}
            ticks.finish()
        })
    })
}

/// An interval of `rate` ticks a second, beside tasks that each sleep for about 50 ms at a time.
fn frames<T: TokioLike>(entrant: &Entrant<T>, rate: u32, heartbeats: usize) -> Round {
    let rig = Rig::new(entrant.mode, 1);
    for task in 0..heartbeats {
        rig.spawn(async move {
            let (mut dice, lengths) = (Dice::new(task), Lengths::Uniform(ms(45), ms(55)));
            T::sleep(dice.remainder(lengths)).await;
            loop {
                T::sleep(dice.length(lengths)).await;
            }
        });
    }
    rig.spawn(async move {
        let mut interval = T::interval_at(Instant::now(), secs(1) / rate);
        loop {
            Crowd::fired(Some(T::tick(&mut interval).await.into()));
        }
    });
    observe(ms(100), 1)
}
