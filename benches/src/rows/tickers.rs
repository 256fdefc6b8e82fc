//! L4 to L6: periodic ticks.

use std::thread;
use std::time::{Duration, Instant};

use futures_lite::StreamExt;
use tickwheel::blocking::Ticker;
use tickwheel::{MissedTickBehavior, Reactor, Wait};

use super::lateness::{SPIN_SLEEP, THREAD_SLEEP, precise};
use crate::measure::{Lateness, ms, nanos, secs, us};
use crate::peers::rig::Rig;
use crate::peers::timers::*;
use crate::suite::metric::{MEDIAN, P99};
use crate::suite::{Case, Entrant, Goal, Metric, Mode, Role, Sample, contenders};

const TICKER: Entrant = Entrant::new(Role::Ours, "Ticker");
const REACTOR: Entrant = Entrant::new(Role::Ours, "Reactor");
const INTERVAL: Entrant<Tickwheel> = Entrant::new(Role::Ours, "interval");

const ON_TIME: Metric = Metric::score("ticks within their period");
const DRIFT: Metric = Metric::time("drift");

const LENGTH: Duration = ms(400);

pub fn cases() -> Vec<Case> {
    let against_sleeps = |period: Duration, cpu_share| {
        let all = contenders![
            TICKER => |_| ticker(period, LENGTH);
            THREAD_SLEEP => |_| by_sleeping(period, thread::sleep);
            SPIN_SLEEP => |_| by_sleeping(period, spin_sleep::sleep);
        ];
        precise(
            Case::new("L4", format!("`Ticker` every {period:?}"), all),
            cpu_share,
        )
    };
    let fast = |rate, period, share| {
        let all = contenders![
            TICKER => |_| ticker(period, LENGTH);
            REACTOR => |_| reactor(period);
            INTERVAL, TOKIO => |it| interval(it, period);
            ASYNC_IO => |_| async_io_interval(period);
        ];
        let for_precise = |goal: Goal| [goal.only(TICKER.name), goal.only(REACTOR.name)];
        Case::new("L5", format!("ticks at {rate}"), all)
            .shows(ON_TIME, for_precise(Goal::at_least(share)))
            .shows(MEDIAN, for_precise(Goal::at_most(5e3)))
    };
    let slow = contenders![TICKER => |_| ticker(secs(1), secs(600))];
    vec![
        against_sleeps(ms(1), 1.0),
        against_sleeps(us(100), 0.6),
        fast("10 kHz", us(100), 99.0),
        fast("100 kHz", us(10), 97.0),
        fast("1 MHz", us(1), 95.0),
        Case::new("L6", "ticks at 1 Hz for 10 minutes", slow)
            .shows(P99, [Goal::at_most(400e3)])
            .shows(DRIFT, [Goal::at_most(0.0)])
            .opt_in(secs(600)),
    ]
}

/// Judges the ticks due at `start`, `start + period` and so on, up to `end`. One that was skipped
/// counts as not within its period.
struct Ticks {
    start: Instant,
    end: Instant,
    period: Duration,
    on_time: u32,
    drift: u128,
    lateness: Lateness,
}

impl Ticks {
    fn new(period: Duration, length: Duration) -> Self {
        let lateness = Lateness::start();
        let start = Instant::now() + ms(2);
        Self {
            start,
            end: start + length,
            period,
            on_time: 0,
            drift: 0,
            lateness,
        }
    }

    /// Notes a tick that has just come, and tells whether to go on.
    #[inline]
    fn record(&mut self, scheduled: Instant) -> bool {
        if scheduled >= self.end {
            self.drift = (scheduled - self.start).as_nanos() % self.period.as_nanos();
            return false;
        }
        self.on_time += u32::from(self.lateness.record(scheduled) < self.period);
        true
    }

    fn finish(self) -> Sample {
        let due = nanos(self.end - self.start) / nanos(self.period);
        let on_time = 100.0 * f64::from(self.on_time) / due;
        self.lateness
            .finish()
            .and(ON_TIME, on_time)
            .and(DRIFT, self.drift as f64)
    }
}

fn ticker(period: Duration, length: Duration) -> Sample {
    let mut ticks = Ticks::new(period, length);
    let mut ticker = Ticker::starting_at(ticks.start, period);
    ticker.set_missed_tick_behavior(MissedTickBehavior::Skip);
    while ticks.record(ticker.next().unwrap().scheduled.into()) {}
    ticks.finish()
}

fn by_sleeping(period: Duration, sleep: fn(Duration)) -> Sample {
    let mut ticks = Ticks::new(period, LENGTH);
    let mut next = ticks.start;
    loop {
        sleep(next.saturating_duration_since(Instant::now()));
        if !ticks.record(next) {
            return ticks.finish();
        }
        next = MissedTickBehavior::Skip
            .next_tick(next, tickwheel::Instant::now(), period)
            .into();
    }
}

fn reactor(period: Duration) -> Sample {
    let mut reactor = Reactor::builder().wait(Wait::Precise).build().unwrap();
    let mut events = mio::Events::with_capacity(8);
    let mut ticks = Ticks::new(period, LENGTH);
    reactor.insert(ticks.start, ());
    loop {
        reactor.poll(&mut events, None).unwrap();
        while let Some((_, scheduled, ())) = reactor.pop_expired_entry() {
            if !ticks.record(scheduled.into()) {
                return ticks.finish();
            }
            let now = tickwheel::Instant::now();
            reactor.insert(
                MissedTickBehavior::Skip.next_tick(scheduled, now, period),
                (),
            );
        }
    }
}

fn interval<T: TokioLike>(entrant: &Entrant<T>, period: Duration) -> Sample {
    Rig::primed(entrant, 1).run(async move {
        let mut ticks = Ticks::new(period, LENGTH);
        let mut interval = T::interval_at(ticks.start.into(), period);
        while ticks.record(T::tick(&mut interval).await.into()) {}
        ticks.finish()
    })
}

fn async_io_interval(period: Duration) -> Sample {
    Rig::new(Mode::Plain, 1).run(async move {
        let mut ticks = Ticks::new(period, LENGTH);
        let mut interval = async_io::Timer::interval_at(ticks.start, period);
        while ticks.record(interval.next().await.unwrap()) {}
        ticks.finish()
    })
}
