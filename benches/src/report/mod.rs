//! Turns readings into lines on the terminal, the tables of the page and its charts.

mod chart;
mod line;
mod page;
mod results;

pub use results::Results;

use crate::rows::SWEEP;
use crate::suite::{Case, Readings};
use line::Line;

/// Prints each contender's figure, the range of its rounds, and the ratios and goals.
pub fn print(case: &Case, readings: &Readings) {
    if case.group() == SWEEP {
        for row in page::grid(case, readings) {
            let cells: String = row[1..].iter().map(|cell| format!("{cell:>15}")).collect();
            println!("    {:<14}{cells}", row[0]);
        }
        return;
    }
    let lines = Line::all(case, readings);
    for &(metric, _) in &case.figures {
        println!("  {}", metric.name);
        let lines: Vec<_> = lines.iter().filter(|line| line.metric == metric).collect();
        for name in case.contenders.iter().map(|contender| contender.name) {
            let Some(rounds) = readings.rounds(name, metric) else {
                continue;
            };
            let [low, high] = [f64::min, f64::max].map(|pick| rounds.iter().copied().reduce(pick));
            let [value, low, high] =
                [readings.value(name, metric), low, high].map(|it| metric.show(it.unwrap()));
            let notes: Vec<_> = match lines.iter().find(|line| line.ours == name) {
                Some(line) => line.verdicts(),
                None => lines
                    .iter()
                    .filter_map(|line| line.rival(name))
                    .map(|it| it.times())
                    .collect(),
            };
            let range = format!("({low} to {high})");
            println!("    {name:<30}{value:>10}  {range:<24}{}", notes.join("; "));
        }
    }
}
