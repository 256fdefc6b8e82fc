//! Looks figures up by name, for the page's tables and charts.

use crate::suite::metric::significant;
use crate::suite::{Case, Metric, Results};

pub struct Figures<'a> {
    pub cases: &'a [Case],
    pub results: &'a Results,
}

/// A case's first contender, which is tickwheel as it comes, against the best peer in its first
/// metric.
pub struct Comparison {
    pub ours: String,
    pub peer: String,
    pub ratio: f64,
}

impl Comparison {
    pub fn times(&self) -> String {
        format!("{}x", significant(self.ratio, 2))
    }
}

impl Figures<'_> {
    /// Panics on a name that does not exist, so that renaming a case cannot blank the page.
    pub fn case(&self, name: &str) -> &Case {
        let found = self.cases.iter().find(|case| case.name == name);
        found.unwrap_or_else(|| panic!("there is no case {name}"))
    }

    pub fn value(&self, case: &str, contender: &str, metric: Metric) -> Option<f64> {
        self.results.value(self.case(case), contender, metric)
    }

    pub fn show(&self, case: &str, contender: &str, metric: Metric) -> String {
        let value = self.value(case, contender, metric);
        value.map_or("–".into(), |value| metric.show(value))
    }

    pub fn compare(&self, case: &Case) -> Option<Comparison> {
        let metric = case.metrics[0];
        let ours = self.results.value(case, case.contenders[0].name, metric)?;
        let (peer, theirs) = self.results.best_peer(case, metric)?;
        Some(Comparison {
            ours: metric.show(ours),
            peer: format!("{peer} {}", metric.show(theirs)),
            ratio: metric.ratio(ours, theirs)?,
        })
    }
}
