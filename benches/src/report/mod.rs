//! Turns figures into the terminal's table, and into the page with its charts.

mod terminal;

pub use terminal::ratios;
