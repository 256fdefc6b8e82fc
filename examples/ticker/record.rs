//! Measures a run. Recording a tick takes no system call and no allocation.

use std::time::Duration;

use cpu_time::ThreadTime;
use hdrhistogram::Histogram;
use tickwheel::{Instant, MissedTickBehavior};

use crate::Result;
use crate::csv::Csv;
use crate::schedule::Schedule;
use crate::values::LONGEST_RUN;
use crate::watch::Watch;

/// Time allowed for arming each timer before a run starts, so that arming makes no tick late.
const ARMING: Duration = Duration::from_micros(1);
/// Measuring begins this long before the start, which covers a late wake from the lead-in.
const HEAD_START: Duration = Duration::from_millis(3);
/// How long past its end a run may go on catching up. Ticks still owed then are missed.
const OVERTIME: Duration = Duration::from_secs(1);

/// What delivers the ticks.
#[derive(Clone, Copy)]
pub enum Source {
    Tickwheel,
    ThreadSleep,
    TokioInterval,
}

impl Source {
    /// The name for people.
    pub fn label(self) -> &'static str {
        match self {
            Self::Tickwheel => "tickwheel",
            Self::ThreadSleep => "thread::sleep",
            Self::TokioInterval => "tokio interval",
        }
    }

    /// The name in JSON and CSV.
    pub fn key(self) -> &'static str {
        match self {
            Self::Tickwheel => "tickwheel",
            Self::ThreadSleep => "thread_sleep",
            Self::TokioInterval => "tokio_interval",
        }
    }
}

/// What one timer carries from tick to tick.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timer {
    id: u32,
    /// Where its next tick belongs: first tick + n × period, in nanoseconds from the start.
    ideal: i64,
}

/// How late ticks were, in nanoseconds and in constant memory.
pub struct Lateness {
    /// To three significant digits. It holds an early tick as zero; `range` shows those.
    pub histogram: Histogram<u64>,
    range: (i64, i64),
}

impl Lateness {
    fn new() -> Result<Self> {
        Ok(Self {
            histogram: Histogram::new_with_max(LONGEST_RUN.as_nanos() as u64, 3)?,
            range: (i64::MAX, i64::MIN),
        })
    }

    fn record(&mut self, nanos: i64) {
        self.histogram.saturating_record(nanos.max(0) as u64);
        self.range = (self.range.0.min(nanos), self.range.1.max(nanos));
    }

    /// The lateness at a quantile, if there was any tick. The ends, 0 and 1, are exact.
    pub fn at(&self, quantile: f64) -> Option<i64> {
        let (min, max) = self.range;
        (min <= max).then(|| match quantile {
            0.0 => min,
            _ => (self.histogram.value_at_quantile(quantile) as i64).clamp(min, max),
        })
    }
}

/// The reported quantiles, each with its name in JSON and its name for people.
pub const QUANTILES: [(&str, &str, f64); 6] = [
    ("min", "min", 0.0),
    ("p50", "p50", 0.5),
    ("p90", "p90", 0.9),
    ("p99", "p99", 0.99),
    ("p999", "p99.9", 0.999),
    ("max", "max", 1.0),
];

/// The outcome of running a schedule on one source.
pub struct Run {
    pub source: Source,
    pub lateness: Lateness,
    /// Ticks delivered.
    pub ticks: u64,
    /// Ticks that fell due and were not delivered.
    pub missed: u64,
    /// Ticks delivered within their own period.
    pub on_time: u64,
    /// The furthest that a deadline strayed from first tick + n × period.
    pub drift_ns: i64,
    /// Returns from the source's wait.
    pub wakeups: u64,
    /// CPU time of the ticking thread, as a share of one core.
    pub cpu_percent: f64,
    pub elapsed: Duration,
    pub interrupted: bool,
}

pub struct Recorder {
    pub schedule: Schedule,
    pub watch: Watch,
    csv: Option<Csv>,
    run: Run,
    start: Instant,
    end: Instant,
    /// The wall and CPU clocks when measuring began.
    began: (Instant, ThreadTime),
    /// Set by overtime, or by a CSV file that takes no more.
    abandoned: bool,
}

impl Recorder {
    /// Fixes the start of the run a little ahead. Arm the [`timers`](Self::timers), wait out
    /// the [`lead_in`](Self::lead_in), then call [`begin`](Self::begin).
    pub fn new(source: Source, schedule: Schedule, watch: Watch, csv: Option<Csv>) -> Result<Self> {
        let run = Run {
            source,
            lateness: Lateness::new()?,
            ticks: 0,
            missed: 0,
            on_time: 0,
            drift_ns: 0,
            wakeups: 0,
            cpu_percent: 0.0,
            elapsed: Duration::ZERO,
            interrupted: false,
        };
        let now = Instant::now();
        let start = now + ARMING * schedule.timers + 2 * HEAD_START;
        watch.show_progress(source, start, schedule.duration);
        Ok(Self {
            schedule,
            watch,
            csv,
            run,
            start,
            end: start + schedule.duration,
            began: (now, ThreadTime::try_now()?),
            abandoned: false,
        })
    }

    /// Every timer, with its first deadline.
    pub fn timers(&self) -> impl Iterator<Item = (Instant, Timer)> + use<> {
        let start = self.start;
        self.schedule
            .first_ticks()
            .zip(0..)
            .map(move |(first, id)| {
                let ideal = first.as_nanos() as i64;
                (start + first, Timer { id, ideal })
            })
    }

    /// The time left until measuring should begin.
    pub fn lead_in(&self) -> Duration {
        (self.start - HEAD_START).saturating_duration_since(Instant::now())
    }

    pub fn begin(&mut self) -> Result<()> {
        self.began = (Instant::now(), ThreadTime::try_now()?);
        Ok(())
    }

    /// Records that the tick due at `scheduled` arrived at `now`.
    pub fn tick(&mut self, timer: &mut Timer, scheduled: Instant, now: Instant) {
        let period = self.schedule.period.as_nanos() as i64;
        let offset = nanos_between(self.start, scheduled);
        let lateness = nanos_between(scheduled, now);

        let mut drift = offset - timer.ideal;
        if drift >= period && self.schedule.missed == MissedTickBehavior::Skip {
            // Whole periods are skipped ticks, not drift.
            drift %= period;
        }
        timer.ideal = offset - drift + period;

        let run = &mut self.run;
        run.ticks += 1;
        run.on_time += u64::from((0..period).contains(&lateness));
        run.lateness.record(lateness);
        if drift.abs() > run.drift_ns.abs() {
            run.drift_ns = drift;
        }
        self.watch.set_progress(run.ticks, run.lateness.range.1);
        self.abandoned |= offset + lateness > (self.schedule.duration + OVERTIME).as_nanos() as i64;
        if let Some(csv) = &mut self.csv {
            self.abandoned |= !csv.row(run.source, timer.id, offset, lateness);
        }
    }

    /// The tick after `scheduled`, unless the run ends first.
    pub fn next_tick(&self, scheduled: Instant, now: Instant) -> Option<Instant> {
        let Schedule { period, missed, .. } = self.schedule;
        Some(missed.next_tick(scheduled, now, period)).filter(|&next| self.covers(next))
    }

    /// Whether a tick due at `scheduled` is part of the run.
    pub fn covers(&self, scheduled: Instant) -> bool {
        scheduled <= self.end
    }

    /// Whether the run has to stop though ticks may remain.
    pub fn is_over(&self) -> bool {
        self.abandoned || self.watch.interrupted()
    }

    /// Stops the clocks and completes the figures.
    pub fn finish(mut self, wakeups: u64) -> Result<Run> {
        let cpu = self.began.1.try_elapsed()?;
        let now = Instant::now();
        self.csv.map(Csv::finish).transpose()?;

        let run = &mut self.run;
        run.wakeups = wakeups;
        run.cpu_percent = 100.0 * cpu.div_duration_f64(now - self.began.0);
        run.elapsed = now.saturating_duration_since(self.start);
        run.interrupted = self.watch.interrupted();
        let due = self.schedule.due(match run.interrupted {
            true => run.elapsed,
            false => self.schedule.duration,
        });
        run.missed = due.saturating_sub(run.ticks);
        Ok(self.run)
    }
}

/// Negative when `to` comes first.
fn nanos_between(from: Instant, to: Instant) -> i64 {
    match to.checked_duration_since(from) {
        Some(ahead) => ahead.as_nanos() as i64,
        None => -((from - to).as_nanos() as i64),
    }
}
