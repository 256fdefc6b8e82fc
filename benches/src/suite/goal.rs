//! What tickwheel sets out to reach in a case.

use super::Metric;

#[derive(Clone, Copy)]
pub struct Goal {
    bound: Bound,
    /// The one variant of tickwheel that it binds; otherwise it binds all of them.
    subject: Option<&'static str>,
}

#[derive(Clone, Copy)]
enum Bound {
    BeatsBest(f64),
    Beats(f64, &'static str),
    Within(f64, &'static str),
    AtMost(f64),
    AtLeast(f64),
}

impl Goal {
    const fn new(bound: Bound) -> Self {
        Self {
            bound,
            subject: None,
        }
    }

    pub const fn beats_best(times: f64) -> Self {
        Self::new(Bound::BeatsBest(times))
    }

    pub const fn beats(times: f64, rival: &'static str) -> Self {
        Self::new(Bound::Beats(times, rival))
    }

    /// No more than `times` the rival's figure.
    pub const fn within(times: f64, rival: &'static str) -> Self {
        Self::new(Bound::Within(times, rival))
    }

    pub const fn at_most(value: f64) -> Self {
        Self::new(Bound::AtMost(value))
    }

    pub const fn at_least(value: f64) -> Self {
        Self::new(Bound::AtLeast(value))
    }

    pub const fn only(self, subject: &'static str) -> Self {
        Self {
            subject: Some(subject),
            ..self
        }
    }

    pub fn binds(&self, contender: &str) -> bool {
        self.subject.is_none_or(|subject| subject == contender)
    }

    pub fn describe(&self, metric: Metric) -> String {
        match self.bound {
            Bound::BeatsBest(times) => format!("{times}x the best"),
            Bound::Beats(times, rival) => format!("{times}x {rival}"),
            Bound::Within(times, rival) => format!("at most {:.0}% of {rival}", times * 100.0),
            Bound::AtMost(value) => format!("at most {}", metric.show(value)),
            Bound::AtLeast(value) => format!("at least {}", metric.show(value)),
        }
    }

    /// Judges `ours`, given its ratio to the best peer and to any rival by name. `None` if the
    /// rival was not measured.
    pub fn is_met(
        &self,
        ours: f64,
        to_best: Option<f64>,
        to_rival: impl Fn(&str) -> Option<f64>,
    ) -> Option<bool> {
        Some(match self.bound {
            Bound::BeatsBest(times) => to_best? >= times,
            Bound::Beats(times, rival) => to_rival(rival)? >= times,
            Bound::Within(times, rival) => to_rival(rival)? * times >= 1.0,
            Bound::AtMost(value) => ours <= value,
            Bound::AtLeast(value) => ours >= value,
        })
    }
}
