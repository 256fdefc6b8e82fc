//! The page's tables.

use super::figures::Figures;
use crate::suite::metric::*;

/// The cases in the table and the chart of costs.
pub const COSTS: &[(&str, &str)] = &[
    ("F1/replace/200", "Replace one of 200 pending sleeps"),
    ("F1/replace/1M", "Replace one of 1M pending sleeps"),
    (
        "F2/call/200/1-thread",
        "Add a timeout to a call between tasks",
    ),
    ("F2/call/200/2-workers", "The same on two workers"),
    ("F4/reset/from-now", "Reset a sleep to later"),
    ("F6/fire/100k/1-thread", "Wake one of 100k sleeping tasks"),
    ("F7/fire/3k-a-second", "Wake a task, at 3k a second"),
    (
        "F8/queue/replace/1k",
        "`DelayQueue` of 1k: remove and insert",
    ),
    ("F8/map/touch/1k", "`DelayMap` of 1k: touch"),
    ("C1/replace/1k", "Cancel a callback and arm another"),
    ("W1/replaced/1M", "`Wheel` of 1M: cancel and insert"),
    ("W2/all-fire/1k", "`Wheel` of 1k: fire and insert"),
    ("F10/memory/1M", "Bytes for a pending sleep"),
];

/// The case and contender of each way to sleep in a task.
pub const TASK_SLEEPS: &[(&str, &str, &str)] = &[
    ("L1/short", "tokio", "tokio"),
    ("L1/short", "async-io", "async-io"),
    ("L1/short", "tickwheel", "tickwheel"),
    ("L1/two-workers", "tickwheel", "tickwheel, two workers"),
    ("L2/short/1-thread", "hosted", "tickwheel, hosted"),
    (
        "L3/short",
        "hosted-precise",
        "tickwheel, hosted, `Wait::Precise` (spins)",
    ),
];

const THREAD_SLEEPS: &[(&str, &str, &str)] = &[
    ("L4/blocking/short", "thread-sleep", "`std::thread::sleep`"),
    ("L4/blocking/short", "spin_sleep", "spin_sleep (spins)"),
    (
        "L4/blocking/short",
        "tickwheel",
        "`tickwheel::blocking::sleep` (spins)",
    ),
];

/// What the first metric measures, by the start of a case's name, for the cases that have a peer.
const SUBJECTS: &[(&str, &str)] = &[
    ("R1/", "Time for a call between tasks"),
    ("R2/", "CPU for an HTTP request"),
    ("R3/", "p99 delay in a batcher"),
    ("R4/", "p99 error of a pacer"),
    ("F1/", "CPU to replace a sleep"),
    ("F2/", "CPU that a timeout adds"),
    ("F3/", "CPU for a timeout on a ready future"),
    ("F4/", "CPU to reset a sleep"),
    ("F5/", "CPU to replace a sleep on two workers"),
    ("F6/", "CPU to wake one of many tasks"),
    ("F7/", "CPU to wake a task under light load"),
    ("F8/", "CPU in a delay queue or map"),
    ("F9/", "Cost of a timer that is already due"),
    ("F10/", "Bytes for a pending sleep"),
    ("F11/", "CPU for an item of a stream"),
    ("A1/", "CPU for hyper's timer"),
    ("A2/", "CPU for tower's timeout"),
    ("L1/short", "Lateness of a short sleep"),
    ("L1/two-workers", "Lateness of a short sleep"),
    ("L1/100ms", "Lateness of a long sleep"),
    ("L1/1s", "Lateness of a long sleep"),
    ("L1/14k", "Context switches"),
    ("L2/short", "Lateness when hosted"),
    ("L2/100-pending", "Descriptors when hosted"),
    ("L2/1ms", "System calls for a lone sleep"),
    ("L3/", "Lateness of a precise sleep"),
    ("L4/", "Lateness of a blocking wait"),
    ("L5/", "Lateness of fast ticks"),
    ("L7/", "CPU for a timer with slack"),
    ("L8/", "Lateness of a frame tick"),
    ("C1/", "CPU for a callback"),
    ("C2/", "CPU for a timer from another thread"),
    ("W1/", "CPU in a wheel whose timers are cancelled"),
    ("W2/", "CPU in a wheel whose timers fire"),
    ("W5/", "Bytes for a timer in a wheel"),
    ("W6/", "CPU for a timer's life in a wheel"),
    ("X1/", "CPU in a wheel"),
    ("X2/", "CPU to replace a sleep"),
];

/// Two runs of one benchmark differ by up to a tenth, so a ratio above this is a tie at worst.
pub const TIE: f64 = 0.9;

fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut text = format!(
        "| {} |\n|---|{}\n",
        headings.join(" | "),
        "--:|".repeat(headings.len() - 1)
    );
    for row in rows {
        text += &format!("| {} |\n", row.join(" | "));
    }
    text
}

fn row(label: &str, contenders: &[&str], cell: impl Fn(&str) -> String) -> Vec<String> {
    let cells = contenders.iter().map(|contender| cell(contender));
    [label.into()].into_iter().chain(cells).collect()
}

/// A figure, with the share of a core that it took.
fn with_load(figures: &Figures, case: &str, contender: &str, metric: Metric) -> String {
    let [value, load] = [metric, LOAD].map(|metric| figures.show(case, contender, metric));
    format!("{value} ({load})")
}

pub fn programs(figures: &Figures) -> String {
    const TIMERS: [&str; 3] = ["tokio", "tickwheel", "hosted"];
    let calls = |contender: &str| figures.show("R1/calls", contender, RATE);
    let server = |contender: &str, metric| figures.show("R2/http-server", contender, metric);
    let added = |contender: &str| {
        let [value, low, high] = [ADDED, ADDED_LOW, ADDED_HIGH].map(|it| server(contender, it));
        format!("{value} ({low} to {high})")
    };
    let p99 = |label, case| row(label, &TIMERS, |it| with_load(figures, case, it, P99));
    let rows = [
        row(
            "Calls between tasks on two workers, a timeout on each",
            &TIMERS,
            calls,
        ),
        row(
            "hyper server with three timeouts: their CPU for a request (95% interval)",
            &TIMERS,
            added,
        ),
        p99(
            "Batcher that lingers 200 µs, 20k items a second: p99 delay (share of a core)",
            "R3/batcher",
        ),
        p99(
            "UDP sender paced at 10 kHz: p99 error of a gap (share of a core)",
            "R4/pacer/10kHz",
        ),
        p99("The same at 50 kHz", "R4/pacer/50kHz"),
    ];
    format!(
        "{}\nWith no timeouts the calls run at {} and a request takes {}. Measuring the server's \
         timers when it has none gives {}.\n",
        table(&["Program", "tokio's timers", "tickwheel", "hosted"], rows),
        calls("no-timeouts"),
        server("no-timeouts", CPU),
        added("no-timeouts"),
    )
}

pub fn costs(figures: &Figures) -> String {
    let rows = COSTS.iter().filter_map(|&(case, label)| {
        let it = figures.compare(figures.case(case))?;
        let times = it.times();
        Some(vec![label.into(), it.ours, it.peer, times])
    });
    table(&["Work", "tickwheel", "Best peer", "Ratio"], rows)
}

pub fn lateness(figures: &Figures) -> String {
    let rows = TASK_SLEEPS
        .iter()
        .chain(THREAD_SLEEPS)
        .map(|&(case, contender, label)| {
            let cells = [MEDIAN, P99, LOAD].map(|metric| figures.show(case, contender, metric));
            [label.into()].into_iter().chain(cells).collect()
        });
    table(&["Sleeping with", "Median", "p99", "Share of a core"], rows)
}

pub fn batching(figures: &Figures) -> String {
    const TIMERS: [&str; 5] = [
        "tokio",
        "async-io",
        "tickwheel",
        "hosted",
        "hosted-unbatched",
    ];
    let median = |label, case| {
        row(label, &TIMERS, |it| match figures.value(case, it, MEDIAN) {
            Some(_) => with_load(figures, case, it, MEDIAN),
            None => "–".into(),
        })
    };
    let busiest = "F7/fire/30k-a-second";
    let rows = [
        median(
            "Sleeps of about 100 ms, 300 a second",
            "F7/fire/300-a-second",
        ),
        median("3,000 a second", "F7/fire/3k-a-second"),
        median("30,000 a second", busiest),
        row("30,000 a second, p99", &TIMERS, |it| {
            figures.show(busiest, it, P99)
        }),
        median("A 60 Hz interval beside 500 heartbeats", "L8/frames/60Hz"),
    ];
    let headings = [
        "Timers",
        "tokio",
        "async-io",
        "tickwheel",
        "hosted",
        "hosted, batching off",
    ];
    table(&headings, rows)
}

/// The worst case of every subject in which a peer wins, whether or not the page shows it elsewhere.
pub fn losses(figures: &Figures) -> String {
    let rows = SUBJECTS.iter().filter_map(|&(prefix, subject)| {
        let cases = figures
            .cases
            .iter()
            .filter(|case| case.name.starts_with(prefix));
        let (case, worst) = cases
            .filter_map(|case| Some((case, figures.compare(case)?)))
            .min_by(|a, b| a.1.ratio.total_cmp(&b.1.ratio))?;
        let work = format!("{subject}: `{}`", case.name);
        (worst.ratio < TIE).then(|| vec![work, worst.ours, worst.peer])
    });
    table(&["Work", "tickwheel", "Best peer"], rows)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::suite::{Results, Role};

    /// Figures in which every peer is twice as good as tickwheel.
    fn all_lost(cases: &[crate::suite::Case]) -> Results {
        let mut results = Results::default();
        for case in cases {
            for contender in &case.contenders {
                let value = match contender.role {
                    Role::Ours => 200.0,
                    Role::Peer => 100.0,
                    Role::Floor => 0.0,
                };
                for metric in case.metrics {
                    let key = [&case.name, contender.name, metric.name].map(String::from);
                    results.0.insert(key, value);
                }
            }
        }
        results
    }

    #[test]
    fn no_row_can_lose_without_the_page_saying_so() {
        let cases = &crate::rows::all();
        let results = &all_lost(cases);
        let losses = losses(&Figures { cases, results });
        for case in cases {
            let has_peer = case.contenders.iter().any(|it| it.role == Role::Peer);
            let is_listed = |prefix| case.name.starts_with(prefix) && losses.contains(prefix);
            let listed = SUBJECTS.iter().any(|&(prefix, _)| is_listed(prefix));
            assert!(listed || !has_peer, "{} is missing", case.name);
            assert!(case.contenders[0].role == Role::Ours, "{}", case.name);
        }
    }

    #[test]
    fn the_tables_name_only_figures_that_are_measured() {
        let cases = &crate::rows::all();
        let results = &all_lost(cases);
        let figures = Figures { cases, results };
        assert!(!programs(&figures).contains('–'));
        assert!(!lateness(&figures).contains('–'));
        assert_eq!(costs(&figures).matches("0.5x").count(), COSTS.len());
        // The frame tick runs on neither async-io nor an unbatched driver.
        assert_eq!(batching(&figures).matches('–').count(), 2);
    }
}
