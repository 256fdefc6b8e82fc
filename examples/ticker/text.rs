//! The report for people, with one column for each run.

use std::time::Duration;

use thousands::Separable;

use crate::options::{Options, name_of};
use crate::record::{QUANTILES, Run};
use crate::schedule::Schedule;

/// The width of the labels, and of all the runs' columns together: 80 in all.
const LABELS: usize = 14;
const COLUMNS: usize = 66;

pub fn report(options: &Options, schedule: &Schedule, runs: &[Run]) -> String {
    let mut lines = Vec::from(heading(options, schedule));
    for run in runs.iter().filter(|run| run.interrupted) {
        let elapsed = time(run.elapsed.as_nanos() as i64);
        lines.push(format!(
            "{} interrupted after {elapsed}",
            run.source.label()
        ));
    }
    for section in [histogram(runs), figures(runs)] {
        if !section.is_empty() {
            lines.push(String::new());
            lines.extend(section);
        }
    }
    lines.join("\n")
}

/// The schedule, and how it was run.
pub fn heading(options: &Options, schedule: &Schedule) -> [String; 2] {
    let Schedule {
        period,
        duration,
        timers,
        ..
    } = *schedule;
    let (timers, rate) = (counted(timers, "timer"), rate(period));
    let what = format!("{timers} at {rate} (every {period:?}) for {duration:?}");
    let mut parts = vec![
        format!("wait: {}", name_of(options.wait)),
        format!("missed: {}", name_of(options.missed)),
    ];
    parts.extend(options.pin.map(|cpu| format!("on CPU {cpu}")));
    parts.extend((options.load > 0).then(|| counted(options.load, "busy thread")));
    [what, parts.join(", ")]
}

/// Ticks by lateness, in steps of 1, 2, 5, from the first step in use to the last.
fn histogram(runs: &[Run]) -> Vec<String> {
    let bounds: Vec<u64> = (2..18)
        .flat_map(|power| [1, 2, 5].map(|n| n * 10u64.pow(power)))
        .collect();
    let mut counts = vec![vec![0; runs.len()]; bounds.len()];
    for (column, run) in runs.iter().enumerate() {
        for value in run.lateness.histogram.iter_recorded() {
            let step = bounds.partition_point(|&bound| bound <= value.value_iterated_to());
            counts[step][column] += value.count_at_value();
        }
    }
    let used = |counts: &Vec<u64>| counts.iter().any(|&count| count > 0);
    let (Some(first), Some(last)) = (counts.iter().position(used), counts.iter().rposition(used))
    else {
        return Vec::new();
    };

    let tallest = counts.iter().flatten().copied().fold(0, u64::max);
    let digits = tallest.separate_with_commas().len();
    let width = COLUMNS / runs.len();
    let room = width.saturating_sub(digits + 3);
    let names = runs
        .iter()
        .map(|run| format!("  {:1$}", run.source.label(), width - 2));
    let mut lines = vec![row("lateness", names)];
    for step in first..=last {
        let cells = counts[step].iter().map(|&count| match count {
            0 => " ".repeat(width),
            _ => {
                let bar = bar(count as f64 / tallest as f64 * room as f64);
                format!("  {:>digits$} {bar:room$}", count.separate_with_commas())
            }
        });
        lines.push(row(&format!("  < {:>5}", time(bounds[step] as i64)), cells));
    }
    lines
}

/// A bar this many columns long, rounded up to an eighth.
fn bar(columns: f64) -> String {
    let eighths = (columns * 8.0).ceil() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

fn figures(runs: &[Run]) -> Vec<String> {
    let mut lines = Vec::new();
    let mut add = |label: &str, figure: &dyn Fn(&Run) -> String| {
        lines.push(row(
            label,
            runs.iter().map(|run| format!("{:>16}", figure(run))),
        ));
    };
    if runs.len() > 1 {
        add("", &|run| run.source.label().into());
    }
    for (_, name, quantile) in QUANTILES {
        add(&format!("lateness {name}"), &|run| {
            run.lateness.at(quantile).map_or("-".into(), time)
        });
    }
    add("delivered", &|run| run.ticks.separate_with_commas());
    add("missed", &|run| run.missed.separate_with_commas());
    add("within period", &|run| match run.ticks + run.missed {
        0 => "-".into(),
        // Rounded down, so that 100% means every tick.
        due => format!(
            "{:.2}%",
            (run.on_time as f64 * 1e4 / due as f64).floor() / 100.0
        ),
    });
    add("drift", &|run| time(run.drift_ns));
    add("wake-ups", &|run| run.wakeups.separate_with_commas());
    add("CPU", &|run| format!("{:.1}%", run.cpu_percent));
    lines
}

fn row(label: &str, cells: impl Iterator<Item = String>) -> String {
    format!("{label:LABELS$}{}", String::from_iter(cells))
        .trim_end()
        .to_owned()
}

/// Nanoseconds, to three significant digits in the unit that fits.
pub fn time(nanos: i64) -> String {
    let size = nanos.unsigned_abs();
    let step = 10u64.pow(size.max(100).ilog10() - 2);
    let sign = if nanos < 0 { "-" } else { "" };
    format!(
        "{sign}{:?}",
        Duration::from_nanos((size + step / 2) / step * step)
    )
}

fn rate(period: Duration) -> String {
    let (value, unit) = match 1e9 / period.as_nanos() as f64 {
        hertz @ 1e6.. => (hertz / 1e6, "MHz"),
        hertz @ 1e3.. => (hertz / 1e3, "kHz"),
        hertz @ 0.1.. => (hertz, "Hz"),
        hertz => (hertz * 1e3, "mHz"),
    };
    format!("{}{unit}", (value * 1e3).round() / 1e3)
}

fn counted(count: u32, noun: &str) -> String {
    let plural = if count == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", count.separate_with_commas())
}
