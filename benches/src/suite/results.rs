//! The figures of a run.

use std::collections::BTreeMap;

use super::case::{Case, Role};
use super::metric::Metric;
use crate::measure::Sample;

/// Values by the names of their case, contender and metric.
#[derive(Default)]
pub struct Results(pub BTreeMap<[String; 3], f64>);

impl Results {
    pub fn record(&mut self, case: &Case, contender: &str, sample: &Sample) {
        for metric in case.metrics {
            let key = [&case.name, contender, metric.name].map(String::from);
            self.0.insert(key, metric.of(sample));
        }
    }

    /// A contender's figure, less that of the case's baseline if it has one.
    pub fn value(&self, case: &Case, contender: &str, metric: Metric) -> Option<f64> {
        let measured = |contender: &str| {
            let key = [&case.name, contender, metric.name].map(String::from);
            self.0.get(&key).copied()
        };
        match case.baseline {
            Some(baseline) if baseline != contender => {
                Some(measured(contender)? - measured(baseline)?)
            }
            _ => measured(contender),
        }
    }

    /// The name and figure of each measured contender in a role.
    pub fn field(&self, case: &Case, role: Role, metric: Metric) -> Vec<(&'static str, f64)> {
        let in_role = case.contenders.iter().filter(|it| it.role == role);
        in_role
            .filter_map(|it| Some((it.name, self.value(case, it.name, metric)?)))
            .collect()
    }

    pub fn best_peer(&self, case: &Case, metric: Metric) -> Option<(&'static str, f64)> {
        let peers = self.field(case, Role::Peer, metric).into_iter();
        peers.min_by(|a, b| metric.rank(a.1).total_cmp(&metric.rank(b.1)))
    }
}
