//! Turns figures into the terminal's lines, and into the page with its charts.

mod chart;
mod figures;
mod page;
mod record;
mod tables;
mod terminal;

pub use page::publish;
pub use terminal::ratios;
