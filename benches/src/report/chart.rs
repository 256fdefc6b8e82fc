//! The charts of the page and the README.

use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::line::Line;
use super::page::Measured;
use crate::suite::Role;

/// The README's chart: a label, and the row and a part of the description of its case.
const HEADLINES: &[(&str, &str, &str)] = &[
    ("sleep: create, poll, drop", "F1", "; 0 others"),
    ("the same on two workers", "F5", ""),
    ("timeout, pending once", "F2", ""),
    ("reset a sleep", "F4", ""),
    ("CPU per firing, 100k tasks", "F6", "one thread"),
    ("DelayQueue: remove + insert, 1M", "F8", "`insert`, 1M"),
    ("callback: arm + cancel", "C1", "call_after"),
    ("wheel: cancel + insert, 1M", "W1", ""),
    ("wheel: expire, 1M", "W2", ""),
];

const OURS: RGBColor = RGBColor(0x1f, 0x6f, 0xb8);
const OTHERS: RGBColor = RGBColor(0xa8, 0xaf, 0xb8);
const INK: RGBColor = RGBColor(0x24, 0x29, 0x2f);

struct Bar {
    label: String,
    length: f64,
    note: String,
    color: RGBColor,
}

pub fn draw_all(directory: &Path, measured: &Measured) -> Result<()> {
    let title = "Times as fast as the best peer (the line marks a tie)";
    draw(
        &directory.join("speedup.svg"),
        title,
        &speedups(measured),
        Some(1.0),
    )?;
    let sleeps = [("L1", "100 µs"), ("L2", "one thread"), ("L3", "")];
    let title = "Median lateness of sleeps of 100 µs to 3 ms (shorter is better)";
    draw(
        &directory.join("lateness.svg"),
        title,
        &field(measured, &sleeps),
        None,
    )?;
    let title = "Insert + expire, per timer, 1M timers (shorter is better)";
    draw(
        &directory.join("wheel.svg"),
        title,
        &field(measured, &[("W6", "1M")]),
        None,
    )
}

/// The first line of the first case in row `id` whose description contains `work`.
fn find<'a>(measured: &Measured<'a>, id: &str, work: &str) -> Option<Line<'a>> {
    let (case, readings) = measured
        .iter()
        .find(|(case, _)| case.id == id && case.work.contains(work))?;
    Line::all(case, readings).into_iter().next()
}

fn speedups(measured: &Measured) -> Vec<Bar> {
    let bar = |&(label, id, work): &(&str, _, _)| {
        let line = find(measured, id, work)?;
        let peer = line.best_peer()?;
        let [ours, theirs] = [line.value, peer.value].map(|value| line.metric.show(value));
        Some(Bar {
            label: label.into(),
            length: peer.ratio,
            note: format!("{:.1}x: {ours}, {} {theirs}", peer.ratio, peer.name),
            color: if peer.ratio >= 1.0 { OURS } else { OTHERS },
        })
    };
    HEADLINES.iter().filter_map(bar).collect()
}

/// Everyone in the given cases, once each, best first.
fn field(measured: &Measured, cases: &[(&str, &str)]) -> Vec<Bar> {
    let mut bars: Vec<Bar> = Vec::new();
    for line in cases
        .iter()
        .filter_map(|(id, work)| find(measured, id, work))
    {
        let ours = match line.ours {
            "tickwheel" => line.ours.into(),
            variant => format!("tickwheel, {variant}"),
        };
        let others = line.rivals.iter().map(|rival| match rival.role {
            Role::Floor => (format!("({})", rival.name), rival.value, OTHERS),
            _ => (rival.name.into(), rival.value, OTHERS),
        });
        for (label, length, color) in others.chain([(ours, line.value, OURS)]) {
            if bars.iter().all(|bar| bar.label != label) {
                bars.push(Bar {
                    label,
                    length,
                    note: line.metric.show(length),
                    color,
                });
            }
        }
    }
    bars.sort_by(|a, b| a.length.total_cmp(&b.length));
    bars
}

/// Horizontal bars on a linear scale from zero, with a vertical line at `mark`.
fn draw(path: &Path, title: &str, bars: &[Bar], mark: Option<f64>) -> Result<()> {
    const WIDTH: i32 = 860;
    const TOP: i32 = 52;
    const PITCH: i32 = 30;
    const LEFT: i32 = 270;
    // Leaves room for the note of the longest bar.
    const LONGEST: f64 = 300.0;

    let bottom = TOP + PITCH * bars.len() as i32;
    let area = SVGBackend::new(path, (WIDTH as u32, bottom as u32 + 16)).into_drawing_area();
    let write = |text: &str, size, anchor, at| {
        let style = ("sans-serif", size).into_font().color(&INK);
        area.draw_text(text, &style.pos(Pos::new(anchor, VPos::Center)), at)
    };
    let most = bars
        .iter()
        .map(|bar| bar.length)
        .chain(mark)
        .fold(0.0, f64::max);
    let x = |length: f64| LEFT + (length / most * LONGEST).ceil() as i32;

    area.fill(&WHITE)?;
    write(title, 20, HPos::Center, (WIDTH / 2, TOP / 2))?;
    for (bar, y) in bars.iter().zip((TOP + PITCH / 2..).step_by(PITCH as usize)) {
        area.draw(&Rectangle::new(
            [(LEFT, y - 10), (x(bar.length), y + 10)],
            bar.color.filled(),
        ))?;
        write(&bar.label, 17, HPos::Right, (LEFT - 10, y))?;
        write(
            &bar.note,
            17,
            HPos::Left,
            (x(bar.length.max(mark.unwrap_or(0.0))) + 8, y),
        )?;
    }
    if let Some(mark) = mark {
        area.draw(&PathElement::new([(x(mark), TOP), (x(mark), bottom)], INK))?;
    }
    Ok(area.present()?)
}
