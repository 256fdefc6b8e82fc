//! A case: one piece of work, who does it, and what is reported.

use std::marker::PhantomData;
use std::time::Duration;

use super::{Goal, Metric, Sample};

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
    HostedPrecise,
    AltTimer,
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
        let library = PhantomData;
        Self {
            name,
            role,
            mode,
            library,
        }
    }

    /// Whether it runs in this build. Only tokio's alternative timer runs in the build with
    /// `--cfg tokio_unstable`, since that flag also changes the rest of tokio.
    pub const fn runs_here(&self) -> bool {
        matches!(self.mode, Mode::AltTimer) == cfg!(tokio_unstable)
    }

    pub fn contender(&self, run: Run) -> Contender {
        let (name, role) = (self.name, self.role);
        Contender { name, role, run }
    }
}

pub struct Contender {
    pub name: &'static str,
    pub role: Role,
    pub run: Run,
}

pub enum Run {
    Here(Box<dyn Fn() -> Sample>),
    OtherBuild,
    /// Measured by another contender of the case, in the same process.
    Jointly,
}

/// Builds contenders from `A, B => |entrant| workload(entrant); C => |_| other()`.
macro_rules! contenders {
    ($($($entrant:path),+ => |$name:pat_param| $body:expr);+ $(;)?) => {{
        let mut all = Vec::new();
        $(contenders!(@push all, [$($entrant),+], $name, $body);)+
        all
    }};
    (@push $all:ident, [$($entrant:path),+], $name:pat_param, $body:expr) => {
        // A constant condition, so that each build compiles only the workloads that it runs.
        $all.extend([$($entrant.contender(if const { $entrant.runs_here() } {
            $crate::suite::Run::Here(Box::new(move || {
                let $name = &$entrant;
                $body
            }))
        } else {
            $crate::suite::Run::OtherBuild
        })),+]);
    };
}
pub(crate) use contenders;

pub struct Case {
    /// The row's name, which several cases may share.
    pub id: &'static str,
    pub work: String,
    pub contenders: Vec<Contender>,
    pub figures: Vec<(Metric, Vec<Goal>)>,
    pub rounds: u32,
    /// A contender that takes longer than this has hung.
    pub limit: Duration,
    /// Runs only when asked for by its id.
    pub opt_in: bool,
}

impl Case {
    pub fn new(id: &'static str, work: impl Into<String>, contenders: Vec<Contender>) -> Self {
        Self {
            id,
            work: work.into(),
            contenders,
            figures: Vec::new(),
            rounds: 3,
            limit: Duration::from_secs(180),
            opt_in: false,
        }
    }

    pub fn shows(mut self, metric: Metric, goals: impl Into<Vec<Goal>>) -> Self {
        self.figures.push((metric, goals.into()));
        self
    }

    pub fn rounds(self, rounds: u32) -> Self {
        Self { rounds, ..self }
    }

    /// Marks a case that takes `length`, too long for a run of everything.
    pub fn opt_in(mut self, length: Duration) -> Self {
        self.limit += length;
        self.opt_in = true;
        self.rounds(1)
    }

    /// Unique among all cases.
    pub fn name(&self) -> String {
        format!("{} {}", self.id, self.work)
    }

    pub fn group(&self) -> &'static str {
        &self.id[..1]
    }

    pub fn answers_to(&self, row: &str) -> bool {
        self.id.eq_ignore_ascii_case(row) || !self.opt_in && self.group().eq_ignore_ascii_case(row)
    }
}
