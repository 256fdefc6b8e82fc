//! What a comparison consists of, and how it is run.

mod case;
mod goal;
pub mod metric;
mod runner;

pub(crate) use case::contenders;
pub use case::{Case, Entrant, Mode, Role, Run};
pub use goal::Goal;
pub use metric::{Metric, Readings, Sample};
pub use runner::{Runner, cargo, run_here};
