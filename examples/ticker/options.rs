//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use clap::error::ContextKind;
use clap::{Parser, ValueEnum};
use tickwheel::{MissedTickBehavior, Wait};

use crate::schedule::Schedule;
use crate::{Result, values};

/// Runs periodic timers and reports how late their ticks were. Ctrl-C reports the run so far.
#[derive(Parser)]
#[command(name = "ticker", version, args_override_self = true)]
pub struct Options {
    /// Ticks a second for each timer: 0.5, 1e4, 10k, 1MHz
    #[arg(long = "rate", value_name = "HZ", default_value = "10k")]
    #[arg(value_parser = values::period_of_rate, allow_hyphen_values = true)]
    period_of_rate: Duration,

    /// Time between ticks, in place of --rate: 100us, 1.5ms
    #[arg(long, value_name = "TIME", conflicts_with = "period_of_rate")]
    #[arg(value_parser = values::period, allow_hyphen_values = true)]
    period: Option<Duration>,

    /// How long to run: 500ms, 2s, 10min; a bare number is seconds
    #[arg(long, value_name = "TIME", default_value = "3s")]
    #[arg(value_parser = values::duration, allow_hyphen_values = true)]
    duration: Duration,

    /// Timers to run at once, up to 1M, with their phases spread evenly
    #[arg(
        long,
        value_name = "N",
        default_value = "1",
        allow_hyphen_values = true
    )]
    #[arg(value_parser = |text: &str| values::count(text, 1..=1_000_000))]
    timers: u32,

    /// How to wait for a tick
    #[arg(
        long,
        value_name = "HOW",
        default_value = "precise",
        ignore_case = true
    )]
    pub wait: WaitName,

    /// What to do about ticks that were missed
    #[arg(
        long,
        value_name = "POLICY",
        default_value = "skip",
        ignore_case = true
    )]
    pub missed: MissedName,

    /// Keep the ticking thread on this CPU, counted from 0
    #[arg(long, value_name = "CPU", allow_hyphen_values = true)]
    #[arg(value_parser = |text: &str| values::count(text, 0..=u16::MAX.into()))]
    pub pin: Option<u32>,

    /// Busy threads to run beside the ticker
    #[arg(
        long,
        value_name = "N",
        default_value = "0",
        allow_hyphen_values = true
    )]
    #[arg(value_parser = |text: &str| values::count(text, 0..=1024))]
    pub load: u32,

    /// Also run the schedule on std::thread::sleep and on tokio's interval
    #[arg(long)]
    pub compare: bool,

    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,

    /// Write each tick's lateness to this file
    #[arg(long, value_name = "FILE")]
    pub csv: Option<PathBuf>,

    /// Draw lateness by percentile in this file
    #[arg(long, value_name = "FILE.svg")]
    pub plot: Option<PathBuf>,
}

impl Options {
    /// Reads and checks the arguments. Exits after `--help` and `--version`.
    pub fn from_command_line() -> Result<(Self, Schedule)> {
        let options = Self::try_parse().map_err(|error| match error.use_stderr() {
            true => cause(&error),
            false => error.exit(),
        })?;
        if let Some(plot) = &options.plot {
            if !plot
                .extension()
                .is_some_and(|end| end.eq_ignore_ascii_case("svg"))
            {
                return Err("--plot draws SVG: give a file name that ends in .svg".into());
            }
        }
        if options.csv.is_some() && options.csv == options.plot {
            return Err("--csv and --plot name the same file".into());
        }

        let (period, duration) = (
            options.period.unwrap_or(options.period_of_rate),
            options.duration,
        );
        if period > duration {
            let cause = format!("a period of {period:?} does not fit in a run of {duration:?}");
            return Err(format!("{cause}: raise --duration").into());
        }
        let schedule = Schedule {
            period,
            duration,
            timers: options.timers,
            missed: options.missed.into(),
        };
        Ok((options, schedule))
    }
}

/// clap's message and tips, without the usage text that follows them.
fn cause(error: &clap::Error) -> String {
    let message = error.to_string();
    let paragraphs = message.trim_start_matches("error: ").split("\n\n");
    let mut kept: Vec<_> = paragraphs
        .filter(|text| !text.starts_with("Usage:") && !text.starts_with("For more information"))
        .collect();
    let argument = error.get(ContextKind::InvalidArg);
    if argument.is_some_and(|argument| !argument.to_string().starts_with('-')) {
        kept.push("tip: a value follows its option as one word, as in --period 100us");
    }
    kept.join("; ")
}

/// The name that selects `value` on the command line.
pub fn name_of(value: impl ValueEnum) -> String {
    let value = value.to_possible_value().expect("no value is hidden");
    value.get_name().to_owned()
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum WaitName {
    Sleep,
    Precise,
    Yield,
    Spin,
}

impl From<WaitName> for Wait {
    fn from(name: WaitName) -> Self {
        match name {
            WaitName::Sleep => Self::Sleep,
            WaitName::Precise => Self::Precise,
            WaitName::Yield => Self::Yield,
            WaitName::Spin => Self::Spin,
        }
    }
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum MissedName {
    Burst,
    Delay,
    Skip,
}

impl From<MissedName> for MissedTickBehavior {
    fn from(name: MissedName) -> Self {
        match name {
            MissedName::Burst => Self::Burst,
            MissedName::Delay => Self::Delay,
            MissedName::Skip => Self::Skip,
        }
    }
}
