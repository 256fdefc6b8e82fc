//! Runs the ticker example as a user would.
#![cfg(feature = "std")]

#[path = "ticker/program.rs"]
mod program;
#[cfg(unix)]
#[path = "ticker/running.rs"]
mod running;

use program::{Scratch, assert_refused, due, json, number, report, ticker};

#[test]
fn defaults_are_10_khz_for_3_s_precise_and_skipping() {
    let text = report(ticker("").output().unwrap());
    let heading = "1 timer at 10kHz (every 100µs) for 3s\nwait: precise, missed: skip\n";
    assert!(text.starts_with(heading), "{text}");
    for part in [
        "█",
        "p50",
        "p99.9",
        "within period",
        "drift",
        "wake-ups",
        "CPU",
    ] {
        assert!(text.contains(part), "no {part} in {text}");
    }
    let sum = |label: &str, column: usize| -> u64 {
        let rows = text.lines().filter(|line| line.starts_with(label));
        let cells = rows.filter_map(|row| row.split_whitespace().nth(column));
        cells
            .map(|cell| cell.replace(',', "").parse::<u64>().unwrap())
            .sum()
    };
    assert_eq!(sum("delivered", 1) + sum("missed", 1), 30_000);
    assert_eq!(
        sum("  <", 2),
        sum("delivered", 1),
        "the histogram holds every tick"
    );
}

#[test]
fn every_strategy_and_policy_accounts_for_every_tick() {
    for wait in ["sleep", "precise", "yield", "spin"] {
        for missed in ["burst", "delay", "skip"] {
            let args = format!("--period 200us --duration 50ms --wait {wait} --missed {missed}");
            let run = json(&mut ticker(&args));
            assert_eq!(run["settings"]["wait"], wait);
            assert_eq!(due(&run), 250, "{run}");
            assert!(number(&run["on_time"]) <= number(&run["ticks"]), "{run}");
            assert!(number(&run["wakeups"]) >= 1, "{run}");
            assert!(run["cpu_percent"].as_f64().unwrap() >= 0.0, "{run}");
            assert!(missed == "delay" || run["drift_ns"] == 0, "{run}");
            let keys = ["min", "p50", "p90", "p99", "p999", "max"];
            assert!(
                keys.map(|key| number(&run["lateness_ns"][key])).is_sorted(),
                "{run}"
            );
        }
    }
}

#[test]
fn policies_differ_when_ticks_come_too_fast() {
    // A hundred timers at 10 MHz are a tick every nanosecond.
    let overloaded = |policy: &str, duration: &str| {
        json(ticker("--rate 10M --timers 100 --missed").args([policy, "--duration", duration]))
    };
    assert_eq!(overloaded("burst", "5us")["ticks"], 5_000);
    let skip = overloaded("skip", "300ms");
    assert!(
        number(&skip["missed"]) > 0 && skip["drift_ns"] == 0,
        "{skip}"
    );
    let delay = overloaded("delay", "1s");
    assert!(
        number(&delay["missed"]) > 0 && number(&delay["drift_ns"]) > 0,
        "{delay}"
    );
}

#[test]
fn a_burst_that_cannot_catch_up_still_ends() {
    let run = json(&mut ticker(
        "--rate 10M --timers 1k --duration 100ms --missed burst",
    ));
    assert_eq!(due(&run), 1_000_000_000);
    assert!(number(&run["missed"]) > 0, "{run}");
}

#[test]
fn a_million_timers_run_at_once() {
    let run = json(&mut ticker("--timers 1M --period 200ms --duration 200ms"));
    assert_eq!(due(&run), 1_000_000);
    assert!(number(&run["ticks"]) > 0, "{run}");
}

#[test]
fn values_may_be_written_in_many_ways() {
    let setting = |option: &str, value: &str, key: &str| {
        number(&json(ticker("--duration 1ms").args([option, value]))["settings"][key])
    };
    for rate in [
        "10000",
        "10k",
        "10K",
        "10kHz",
        "10 khz",
        "10_000",
        "1e4",
        "0.01MHz",
        " 10000Hz ",
    ] {
        assert_eq!(setting("--rate", rate, "period_ns"), 100_000, "{rate}");
    }
    for period in [
        "100us",
        "100\u{b5}s",
        "100\u{3bc}s",
        "100 us",
        "0.1ms",
        ".1MS",
        "1e-4s",
        "100_000ns",
    ] {
        assert_eq!(
            setting("--period", period, "period_ns"),
            100_000,
            "{period}"
        );
    }
    for duration in ["1.5ms", "0.0015", "0.0015 seconds", "0.000025min"] {
        assert_eq!(
            setting("--duration", duration, "duration_ns"),
            1_500_000,
            "{duration}"
        );
    }
    for timers in ["1500", "1_500", "1.5k", "15e2"] {
        assert_eq!(setting("--timers", timers, "timers"), 1500, "{timers}");
    }
    let slow = json(&mut ticker("--rate 0.8 --duration 1.5s --wait SLEEP"));
    assert_eq!(slow["settings"]["period_ns"], 1_250_000_000);
    assert_eq!(slow["ticks"], 1);
}

#[test]
fn each_bad_value_gets_one_line_that_names_the_cause() {
    for (args, cause) in [
        ("--rate 0", "more than zero"),
        ("--rate -5", "negative"),
        ("--rate 1e12", "at most 10MHz"),
        ("--rate 1e400", "at most 10MHz"),
        ("--rate 1e-9", "raise --duration"),
        ("--rate NaN", "expected a rate"),
        ("--rate inf", "expected a rate"),
        ("--rate 10,000", "comma"),
        ("--rate=", "expected a rate"),
        ("--rate", "a value is required"),
        ("--rate 1k --period 1ms", "cannot be used with"),
        ("--period 0s", "more than zero"),
        ("--period -1ms", "negative"),
        ("--period 1ns", "at least 100ns"),
        ("--period 100", "needs a unit"),
        ("--period 100 us", "as one word"),
        ("--period 100uz", "expected a time"),
        ("--period 10s", "raise --duration"),
        ("--duration 0", "more than zero"),
        ("--duration -2s", "negative"),
        ("--duration 1e30s", "at most a year"),
        ("--timers 0", "from 1 to 1000000"),
        ("--timers 1000001", "from 1 to 1000000"),
        ("--timers 1.5", "whole number"),
        ("--timers -1", "negative"),
        ("--wait percise", "similar value exists: 'precise'"),
        ("--missed drop", "burst, delay, skip"),
        ("--load 1M", "from 0 to 1024"),
        ("--pin 60000", "CPU 60000"),
        ("--pin first", "whole number"),
        ("--rat 5", "similar argument exists: '--rate'"),
        ("--plot out.png", ".svg"),
        ("--plot out.svg --csv out.svg", "same file"),
        (
            "--plot no/such/folder.svg",
            "cannot write no/such/folder.svg",
        ),
        (
            "--csv no/such/folder.csv",
            "cannot write no/such/folder.csv",
        ),
    ] {
        assert_refused(&mut ticker(args), cause);
    }
    assert_refused(ticker("--rate").arg("two\nlines"), "expected a rate");
}

#[test]
fn help_is_not_an_error() {
    assert!(report(ticker("--help").output().unwrap()).contains("--rate <HZ>"));
}

#[test]
fn csv_has_every_tick_with_phases_spread() {
    let csv = Scratch::new("rows.csv");
    let args = "--period 1ms --timers 4 --duration 20ms --missed burst --compare --csv";
    let json = json(ticker(args).arg(&csv.0));
    let csv = csv.read();
    assert_eq!(
        csv.lines().next(),
        Some("source,timer,scheduled_ns,lateness_ns")
    );

    for source in ["tickwheel", "thread_sleep", "tokio_interval"] {
        let run = json["peers"].get(source).unwrap_or(&json);
        let rows = csv
            .lines()
            .filter_map(|row| row.strip_prefix(source)?.strip_prefix(','));
        let mut rows: Vec<Vec<i64>> = rows
            .map(|row| row.split(',').map(|cell| cell.parse().unwrap()).collect())
            .collect();
        rows.sort_by_key(|row| row[1]);
        assert_eq!((rows.len(), &run["ticks"]), (80, &80.into()), "{source}");
        for (row, nth) in rows.iter().zip(0..) {
            assert_eq!(row[..2], [nth % 4, (nth + 1) * 250_000], "{source}");
        }

        rows.sort_by_key(|row| row[2]);
        let lateness = |key: &str| number(&run["lateness_ns"][key]);
        assert_eq!(
            [lateness("min"), lateness("max")],
            [rows[0][2], rows[79][2]],
            "{source}"
        );
        assert!(
            (lateness("p50") - rows[39][2]).abs() <= rows[39][2] / 500,
            "{source}"
        );
        assert_eq!(
            run["on_time"],
            rows.partition_point(|row| row[2] < 1_000_000),
            "{source}"
        );
    }
}

#[test]
fn compare_prints_side_by_side_and_plots_a_curve_each() {
    let svg = Scratch::new("compare.svg");
    let text = report(
        ticker("--duration 50ms --compare --plot")
            .arg(&svg.0)
            .output()
            .unwrap(),
    );
    let names = ["tickwheel", "thread::sleep", "tokio interval"];
    assert!(
        text.lines()
            .any(|line| names.iter().all(|name| line.contains(name))),
        "{text}"
    );
    assert!(
        text.lines().all(|line| line.chars().count() <= 80),
        "{text}"
    );

    let svg = svg.read();
    assert!(svg.starts_with("<svg") && svg.trim_end().ends_with("</svg>"));
    assert!(
        names
            .iter()
            .chain(&["90%", "lateness"])
            .all(|label| svg.contains(label))
    );
    let curves = svg.lines().filter(|line| line.starts_with("<polyline"));
    assert_eq!(
        curves
            .filter(|line| line.matches(',').count() > 100)
            .count(),
        3
    );
}

#[test]
fn a_closed_stdout_is_no_error_and_the_plot_is_still_drawn() {
    let svg = Scratch::new("closed.svg");
    let mut child = ticker("--duration 200ms --plot")
        .arg(&svg.0)
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    report(child.wait_with_output().unwrap());
    assert!(svg.read().contains("</svg>"));
}
