//! A case: one piece of work, who does it, and what is reported.

use std::marker::PhantomData;
use std::time::Duration;

use super::metric::{CPU, Metric};
use crate::measure::{Round, ms};

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Ours,
    Peer,
    /// A point of reference that does less than the whole job, so it cannot win.
    Floor,
}

/// How the tokio runtime under a contender is set up.
#[derive(Clone, Copy)]
pub enum Mode {
    Plain,
    Hosted,
    HostedUnbatched,
    HostedPrecise,
}

/// A named contender, whose type parameter picks the library in a generic workload.
pub struct Entrant<T = ()> {
    pub name: &'static str,
    pub role: Role,
    pub mode: Mode,
    library: PhantomData<T>,
}

impl<T> Entrant<T> {
    pub const fn new(role: Role, name: &'static str) -> Self {
        Self::in_mode(role, name, Mode::Plain)
    }

    pub const fn in_mode(role: Role, name: &'static str, mode: Mode) -> Self {
        Self {
            name,
            role,
            mode,
            library: PhantomData,
        }
    }

    pub fn contender(&self, start: Box<dyn Fn() -> Round>) -> Contender {
        let (name, role) = (self.name, self.role);
        Contender { name, role, start }
    }
}

pub struct Contender {
    pub name: &'static str,
    pub role: Role,
    /// Sets the workload up and brings it to its steady state.
    pub start: Box<dyn Fn() -> Round>,
}

/// Builds contenders from `A, B => |entrant| workload(entrant); C => |_| other()`.
macro_rules! contenders {
    ($($($entrant:path),+ => |$name:pat_param| $body:expr);+ $(;)?) => {
        vec![$($($entrant.contender(Box::new(move || {
            let $name = &$entrant;
            $body
        }))),+),+]
    };
}
pub(crate) use contenders;

pub struct Case {
    /// The row, such as `F1`, then a slash and what sets this case apart within the row.
    pub name: String,
    /// The first is tickwheel as it comes.
    pub contenders: Vec<Contender>,
    /// Criterion analyses the first.
    pub metrics: &'static [Metric],
    /// How long each contender is measured for.
    pub length: Duration,
    /// Set where criterion has nothing to analyse, as for a count, or a round is too long for it.
    pub fixed_rounds: Option<u32>,
    /// The contender whose figures are subtracted from those of the others.
    pub baseline: Option<&'static str>,
    /// Runs only with `--full`.
    pub on_demand: bool,
}

impl Case {
    pub fn new(name: impl Into<String>, contenders: Vec<Contender>) -> Self {
        Self {
            name: name.into(),
            contenders,
            metrics: &[CPU],
            length: ms(500),
            fixed_rounds: None,
            baseline: None,
            on_demand: false,
        }
    }

    pub fn shows(mut self, metrics: &'static [Metric]) -> Self {
        self.metrics = metrics;
        self
    }

    pub fn lasts(mut self, length: Duration) -> Self {
        self.length = length;
        self
    }

    pub fn fixed_rounds(mut self, rounds: u32) -> Self {
        self.fixed_rounds = Some(rounds);
        self
    }

    pub fn beyond(mut self, baseline: &'static str) -> Self {
        self.baseline = Some(baseline);
        self
    }

    pub fn on_demand(mut self) -> Self {
        self.on_demand = true;
        self
    }

    pub fn row(&self) -> &str {
        self.name.split('/').next().unwrap()
    }

    /// The name that criterion lists and filters by.
    pub fn id(&self, contender: &Contender) -> String {
        format!("{}/{}", self.name, contender.name)
    }
}
