//! Lateness by percentile, for `--plot`.
//!
//! Both axes are logarithmic: x counts the nines in the percentile, and y the digits in the
//! nanoseconds.

use plotters::prelude::*;
use thousands::Separable;

use crate::record::Run;
use crate::{Result, text};

/// Blue, orange and green from Okabe and Ito's palette, which colour-blind readers tell apart.
const COLOURS: [RGBColor; 3] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
];
const POINTS: u32 = 400;

pub fn svg(title: &str, runs: &[Run]) -> Result<String> {
    let curves: Vec<_> = runs.iter().map(curve).collect();
    let points = || curves.iter().flatten();
    let right = points().map(|point| point.0).fold(1.0, f64::max).ceil();
    let top = points().map(|point| point.1).fold(0.0, f64::max).floor() + 1.0;
    let bottom = points()
        .map(|point| point.1)
        .fold(top - 1.0, f64::min)
        .floor();

    let mut svg = String::new();
    {
        let area = SVGBackend::with_string(&mut svg, (960, 540)).into_drawing_area();
        area.fill(&WHITE)?;
        let mut chart = ChartBuilder::on(&area)
            .caption(title, ("sans-serif", 20))
            .margin(16)
            .margin_right(56)
            .x_label_area_size(50)
            .y_label_area_size(80)
            .build_cartesian_2d(0.0..right, bottom..top)?;
        chart
            .configure_mesh()
            .x_labels(right as usize + 1)
            .y_labels((top - bottom) as usize + 1)
            .max_light_lines(0)
            .x_label_formatter(&|&nines| percentile(nines))
            .y_label_formatter(&|&digits| text::time(10f64.powf(digits).round() as i64))
            .x_desc("percentile of delivered ticks")
            .y_desc("lateness")
            .label_style(("sans-serif", 17))
            .draw()?;
        for ((run, curve), colour) in runs.iter().zip(curves).zip(COLOURS) {
            let style = colour.stroke_width(2);
            let last = curve
                .last()
                .map(|&worst| Circle::new(worst, 3, colour.filled()));
            chart.draw_series(last)?;
            chart
                .draw_series(LineSeries::new(curve, style))?
                .label(format!(
                    "{} ({} missed)",
                    run.source.label(),
                    run.missed.separate_with_commas()
                ))
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
        }
        chart
            .configure_series_labels()
            .position(SeriesLabelPosition::LowerRight)
            .label_font(("sans-serif", 17))
            .background_style(WHITE.mix(0.8))
            .draw()?;
        area.present()?;
    }
    Ok(svg)
}

/// From the best tick to the worst, which lies at as many nines as the count of ticks has digits.
fn curve(run: &Run) -> Vec<(f64, f64)> {
    let reach = (run.ticks as f64).log10();
    let point = |step| {
        let nines = reach * f64::from(step) / f64::from(POINTS);
        let quantile = if step == POINTS {
            1.0
        } else {
            1.0 - 0.1f64.powf(nines)
        };
        let lateness = run.lateness.at(quantile)?;
        Some((nines, (lateness.max(1) as f64).log10()))
    };
    (0..=POINTS).filter_map(point).collect()
}

fn percentile(nines: f64) -> String {
    let decimals = (nines.round() as usize).saturating_sub(2);
    format!("{:.decimals$}%", 100.0 * (1.0 - 0.1f64.powf(nines)))
}
