//! One figure of one variant of tickwheel, set against its rivals and its goals.

use crate::suite::metric::significant;
use crate::suite::{Case, Goal, Metric, Readings, Role};

pub struct Line<'a> {
    pub case: &'a Case,
    pub metric: Metric,
    pub ours: &'static str,
    pub value: f64,
    pub rivals: Vec<Rival>,
    goals: Vec<Goal>,
}

pub struct Rival {
    pub name: &'static str,
    pub role: Role,
    pub value: f64,
    /// Above 1 where tickwheel is better.
    pub ratio: f64,
}

impl Rival {
    /// The ratio, unless one of the two figures is too small to give one.
    pub fn times(&self) -> String {
        match self.ratio.is_finite() && self.ratio > 0.0 {
            true => format!("{}x", significant(self.ratio, 3)),
            false => "–".into(),
        }
    }
}

impl<'a> Line<'a> {
    pub fn all(case: &'a Case, readings: &Readings) -> Vec<Self> {
        let mut lines = Vec::new();
        for &(metric, ref goals) in &case.figures {
            let measured = case.contenders.iter().filter_map(|contender| {
                Some((
                    contender.name,
                    contender.role,
                    readings.value(contender.name, metric)?,
                ))
            });
            let (ours, others): (Vec<_>, Vec<_>) = measured.partition(|it| it.1 == Role::Ours);
            for (ours, _, value) in ours {
                let rival = |&(name, role, theirs)| Rival {
                    name,
                    role,
                    value: theirs,
                    ratio: metric.ratio(value, theirs),
                };
                let rivals = others.iter().map(rival).collect();
                let goals = goals
                    .iter()
                    .copied()
                    .filter(|goal| goal.binds(ours))
                    .collect();
                lines.push(Self {
                    case,
                    metric,
                    ours,
                    value,
                    rivals,
                    goals,
                });
            }
        }
        lines
    }

    pub fn rival(&self, name: &str) -> Option<&Rival> {
        self.rivals.iter().find(|rival| rival.name == name)
    }

    pub fn best_peer(&self) -> Option<&Rival> {
        let peers = self.rivals.iter().filter(|rival| rival.role == Role::Peer);
        peers.min_by(|a, b| a.ratio.total_cmp(&b.ratio))
    }

    /// Each goal whose rival was measured, and whether it is met.
    pub fn goals(&self) -> impl Iterator<Item = (String, bool)> {
        self.goals.iter().filter_map(|goal| {
            let to_best = self.best_peer().map(|peer| peer.ratio);
            let met = goal.is_met(self.value, to_best, |name| Some(self.rival(name)?.ratio))?;
            Some((goal.describe(self.metric), met))
        })
    }

    pub fn verdicts(&self) -> Vec<String> {
        let verdict = |(goal, met)| format!("{goal}: {}", if met { "met" } else { "**missed**" });
        self.goals().map(verdict).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::suite::metric::COST;
    use crate::suite::{Entrant, Run, Sample};

    #[test]
    fn goals_are_judged_against_peers_and_a_floor_is_never_the_best() {
        let field = [
            (Role::Ours, "ours", 50.0),
            (Role::Peer, "slow", 200.0),
            (Role::Peer, "quick", 75.0),
            (Role::Floor, "floor", 40.0),
        ];
        let mut readings = Readings::default();
        let contenders = field.map(|(role, name, value)| {
            readings.add(name, Sample::of(COST, value));
            Entrant::<()>::new(role, name).contender(Run::Jointly)
        });
        let goals = [
            Goal::beats_best(1.5),
            Goal::beats_best(2.0),
            Goal::beats(4.0, "slow"),
            Goal::within(1.2, "floor"),
            Goal::within(1.3, "floor"),
            Goal::at_most(49.0),
            Goal::beats(1.0, "absent"),
            Goal::at_most(1.0).only("another"),
        ];
        let case = Case::new("W1", "work", contenders.into()).shows(COST, goals);
        let lines = Line::all(&case, &readings);
        let met: Vec<_> = lines[0].goals().map(|(_, met)| met).collect();
        assert_eq!(met, [true, false, true, false, true, false]);
        assert_eq!(lines[0].best_peer().unwrap().name, "quick");
    }
}
