//! What a run prints beside criterion's own output.

use crate::suite::metric::significant;
use crate::suite::{Case, Metric, Results, Role};

/// A line for each metric of a case: our figures with their ratios to the best peer, then the
/// peers', then the floors in brackets. It is empty if the case was not run.
pub fn ratios(case: &Case, results: &Results) -> String {
    let line = |&metric: &Metric| {
        let best = results.best_peer(case, metric);
        let mut figures = Vec::new();
        for role in [Role::Ours, Role::Peer, Role::Floor] {
            for (name, value) in results.field(case, role, metric) {
                let figure = format!("{name} {}", metric.show(value));
                let ratio = best.and_then(|(_, best)| metric.ratio(value, best));
                figures.push(match (role, ratio) {
                    (Role::Ours, Some(ratio)) => format!("{figure} = {}x", significant(ratio, 3)),
                    (Role::Floor, _) => format!("({figure})"),
                    _ => figure,
                });
            }
        }
        let added = if case.baseline.is_some() {
            " added"
        } else {
            ""
        };
        let title = format!("{} {}{added}:", case.name, metric.name);
        (!figures.is_empty()).then(|| format!("> {title:<40} {}\n", figures.join(", ")))
    };
    case.metrics.iter().filter_map(line).collect()
}
