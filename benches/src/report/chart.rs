//! The charts of the page and the README.

use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::figures::Figures;
use super::tables::{COSTS, TASK_SLEEPS, TIE};
use crate::suite::metric::{LOAD, MEDIAN};

const OURS: RGBColor = RGBColor(0x1f, 0x6f, 0xb8);
const LOSS: RGBColor = RGBColor(0xd9, 0x5f, 0x02);
const NEUTRAL: RGBColor = RGBColor(0xa8, 0xaf, 0xb8);
const INK: RGBColor = RGBColor(0x24, 0x29, 0x2f);

struct Bar {
    label: &'static str,
    /// A negative length goes to the left.
    length: f64,
    note: String,
    color: RGBColor,
}

/// The scale is logarithmic, so that half as fast is as long a bar as twice as fast.
pub fn costs(path: &Path, figures: &Figures) -> Result<()> {
    let bar = |&(case, label)| {
        let it = figures.compare(figures.case(case))?;
        Some(Bar {
            label,
            length: it.ratio.ln(),
            note: format!("{}: {}, {}", it.times(), it.ours, it.peer),
            color: match it.ratio {
                ratio if ratio < TIE => LOSS,
                ratio if ratio > 1.0 / TIE => OURS,
                _ => NEUTRAL,
            },
        })
    };
    let title = "Against the best peer: wins go right and losses left, on a logarithmic scale";
    draw(path, title, &Vec::from_iter(COSTS.iter().filter_map(bar)))
}

pub fn lateness(path: &Path, figures: &Figures) -> Result<()> {
    let bar = |&(case, contender, label): &(_, _, &'static str)| {
        let [median, load] = [MEDIAN, LOAD].map(|metric| figures.show(case, contender, metric));
        Some(Bar {
            label,
            length: figures.value(case, contender, MEDIAN)?,
            note: format!("{median}, using {load} of a core"),
            color: if label.starts_with("tickwheel") {
                OURS
            } else {
                NEUTRAL
            },
        })
    };
    let title = "Median lateness of a task's sleeps of 100 µs to 3 ms";
    draw(
        path,
        title,
        &Vec::from_iter(TASK_SLEEPS.iter().filter_map(bar)),
    )
}

/// Horizontal bars from a vertical line, between a column of labels and a column of notes.
fn draw(path: &Path, title: &str, bars: &[Bar]) -> Result<()> {
    const WIDTH: i32 = 940;
    const TOP: i32 = 52;
    const PITCH: i32 = 28;
    const LEFT: i32 = 320;
    const RIGHT: i32 = 610;

    let bottom = TOP + PITCH * bars.len() as i32;
    let area = SVGBackend::new(path, (WIDTH as u32, bottom as u32 + 16)).into_drawing_area();
    let write = |text: &str, size, anchor, at| {
        let style = ("sans-serif", size).into_font().color(&INK);
        area.draw_text(text, &style.pos(Pos::new(anchor, VPos::Center)), at)
    };
    let lengths = || bars.iter().map(|bar| bar.length);
    let (least, most) = (lengths().fold(0.0, f64::min), lengths().fold(0.0, f64::max));
    let x = |length: f64| {
        LEFT + ((length - least) / (most - least) * f64::from(RIGHT - LEFT)).ceil() as i32
    };

    area.fill(&WHITE)?;
    write(title, 20, HPos::Center, (WIDTH / 2, TOP / 2))?;
    for (bar, y) in bars.iter().zip((TOP + PITCH / 2..).step_by(PITCH as usize)) {
        let corners = [
            (x(bar.length.min(0.0)), y - 9),
            (x(bar.length.max(0.0)), y + 9),
        ];
        area.draw(&Rectangle::new(corners, bar.color.filled()))?;
        write(&bar.label.replace('`', ""), 17, HPos::Right, (LEFT - 12, y))?;
        write(&bar.note, 17, HPos::Left, (RIGHT + 12, y))?;
    }
    area.draw(&PathElement::new([(x(0.0), TOP), (x(0.0), bottom)], INK))?;
    Ok(area.present()?)
}
