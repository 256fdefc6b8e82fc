//! The cases, in the order of the page.

mod adapters;
mod callbacks;
mod firing;
mod floors;
mod futures;
mod go;
mod lateness;
mod remote;
pub mod server;
mod sweep;
mod tickers;
mod wheel;

use crate::suite::Case;

/// The first letter of a row's id, and the heading that it stands under.
pub const GROUPS: &[(&str, &str)] = &[
    ("W", "The wheel"),
    ("F", "Futures, in tokio tasks"),
    ("L", "Lateness and wake-ups"),
    ("C", "Callbacks and other threads"),
    ("A", "Adapters"),
    ("G", "Workloads in the manner of Go's"),
    ("S", "A server"),
    ("B", "Basic costs"),
    (SWEEP, "Every interface, size and shape"),
];

/// The group that is laid out as grids, having no peers.
pub const SWEEP: &str = "X";

pub fn all() -> Vec<Case> {
    let groups = [
        wheel::cases(),
        futures::cases(),
        lateness::cases(),
        callbacks::cases(),
        remote::cases(),
        adapters::cases(),
        go::cases(),
        server::cases(),
        floors::cases(),
        sweep::cases(),
    ];
    groups.into_iter().flatten().collect()
}

fn count(number: usize) -> String {
    match number {
        1_000_000.. => format!("{}M", number / 1_000_000),
        1000.. => format!("{}k", number / 1000),
        _ => number.to_string(),
    }
}

fn threads(workers: usize) -> String {
    match workers {
        1 => "one thread".into(),
        _ => format!("{workers} workers"),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_case_has_its_own_name_a_heading_and_a_figure() {
        let mut names = HashSet::new();
        for case in all() {
            assert!(names.insert(case.name()), "{} occurs twice", case.name());
            assert!(GROUPS.iter().any(|(group, _)| *group == case.group()));
            assert!(!case.figures.is_empty(), "{} shows nothing", case.name());
        }
    }
}
