//! What a comparison consists of, and how it is run.

mod case;
pub mod metric;
mod process;
mod results;
mod runner;

pub(crate) use case::contenders;
pub use case::{Case, Entrant, Mode, Role};
pub use metric::Metric;
pub use process::{CHILD, serve};
pub use results::Results;
pub use runner::{finish, list, run, selection};
