//! The generated part of `docs/benchmarks.md`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::Results;
use super::line::{Line, Rival};
use crate::rows::{GROUPS, SWEEP};
use crate::suite::metric::{COST, significant};
use crate::suite::{Case, Readings, Role};

const BEGIN: &str = "<!-- The benchmarks write everything from here to the closing mark. -->";
const END: &str = "<!-- End of the generated part. -->";

pub type Measured<'a> = [(&'a Case, &'a Readings)];
type Row = Vec<String>;

pub fn rewrite(path: &Path, results: &Results, cases: &[Case], measured: &Measured) -> Result<()> {
    let page = fs::read_to_string(path).with_context(|| path.display().to_string())?;
    let lost = |mark| format!("{} has lost the line {mark}", path.display());
    let (before, rest) = page.split_once(BEGIN).with_context(|| lost(BEGIN))?;
    let (_, after) = rest.split_once(END).with_context(|| lost(END))?;
    let body = match measured {
        [] => "No results are saved.".into(),
        _ => blocks(results, cases, measured).join("\n\n"),
    };
    Ok(fs::write(
        path,
        format!("{before}{BEGIN}\n\n{body}\n\n{END}{after}"),
    )?)
}

fn blocks(results: &Results, cases: &[Case], measured: &Measured) -> Vec<String> {
    let lines: Vec<_> = measured
        .iter()
        .flat_map(|(case, readings)| Line::all(case, readings))
        .collect();
    let goals: Vec<_> = lines.iter().flat_map(Line::goals).collect();
    let met = goals.iter().filter(|(_, met)| *met).count();
    let mut blocks = vec![
        format!("Measured on {}; {}.", results.hardware, results.software),
        format!("{met} of {} goals are met.", goals.len()),
    ];
    let is_absent = |case: &&Case| {
        measured
            .iter()
            .all(|(other, _)| other.name() != case.name())
    };
    let mut absent: Vec<_> = cases.iter().filter(is_absent).map(|case| case.id).collect();
    absent.dedup();
    if !absent.is_empty() {
        blocks.push(format!(
            "Not measured, or not in full: {}.",
            absent.join(", ")
        ));
    }
    for &(group, heading) in GROUPS {
        let members: Vec<_> = measured
            .iter()
            .filter(|(case, _)| case.group() == group)
            .collect();
        if members.is_empty() {
            continue;
        }
        blocks.push(format!("### {heading}"));
        if group == SWEEP {
            for (case, readings) in members {
                blocks.push(format!(
                    "{}: nanoseconds of CPU per timer, {}.",
                    case.id, case.work
                ));
                blocks.push(table(grid(case, readings)));
            }
        } else {
            let rows = lines
                .iter()
                .filter(|line| line.case.group() == group)
                .map(comparison);
            blocks.push(headed(&["Others (ratio)", "Goal"], rows));
        }
    }
    blocks.push("### Where a peer wins".into());
    blocks.push(match lines.iter().filter_map(loss).collect::<Vec<_>>() {
        losses if losses.is_empty() => "In none of the rows above.".into(),
        losses => headed(&["Best peer (ratio)"], losses.into_iter()),
    });
    blocks.extend(["### Versions".into(), format!("{}.", results.versions)]);
    blocks
}

fn comparison(line: &Line) -> Row {
    let rivals: Vec<_> = line
        .rivals
        .iter()
        .map(|rival| rival_cell(line, rival))
        .collect();
    row(line, [rivals.join("<br>"), line.verdicts().join("<br>")])
}

fn loss(line: &Line) -> Option<Row> {
    let winner = line.best_peer().filter(|peer| peer.ratio < 1.0)?;
    Some(row(line, [rival_cell(line, winner)]))
}

fn rival_cell(line: &Line, rival: &Rival) -> String {
    let figure = format!("{} {}", rival.name, line.metric.show(rival.value));
    match rival.role {
        Role::Floor => format!("*{figure}*"),
        _ => format!("{figure} ({})", rival.times()),
    }
}

fn row(line: &Line, rest: impl IntoIterator<Item = String>) -> Row {
    let work = match line.metric {
        COST => line.case.work.clone(),
        metric => format!("{}: {}", line.case.work, metric.name),
    };
    let ours = match (line.ours, line.metric.show(line.value)) {
        ("tickwheel", value) => value,
        (variant, value) => format!("{variant} {value}"),
    };
    [line.case.id.into(), work, ours]
        .into_iter()
        .chain(rest)
        .collect()
}

fn headed(rest: &[&str], rows: impl Iterator<Item = Row>) -> String {
    let header = ["Row", "Work", "tickwheel"]
        .iter()
        .chain(rest)
        .map(|it| it.to_string());
    table([header.collect()].into_iter().chain(rows).collect())
}

/// A header of metrics, then a row for each contender.
pub fn grid(case: &Case, readings: &Readings) -> Vec<Row> {
    let metrics = || case.figures.iter().map(|&(metric, _)| metric);
    let header = ["Interface"]
        .into_iter()
        .chain(metrics().map(|metric| metric.name));
    let mut rows = vec![header.map(String::from).collect()];
    for name in case.contenders.iter().map(|contender| contender.name) {
        let cell = |metric| match readings.value(name, metric) {
            Some(value) => significant(value, 2).to_string(),
            None => "–".into(),
        };
        rows.push(
            [name.into()]
                .into_iter()
                .chain(metrics().map(cell))
                .collect(),
        );
    }
    rows
}

fn table(mut rows: Vec<Row>) -> String {
    rows.insert(1, vec!["---".into(); rows[0].len()]);
    let lines: Vec<_> = rows
        .iter()
        .map(|row| format!("| {} |", row.join(" | ")))
        .collect();
    lines.join("\n")
}
