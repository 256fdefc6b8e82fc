//! Generated programs give the same answers on tokio's timers and on ours.
//!
//! A failure prints the seed and the program. `TICKWHEEL_SEEDS` multiplies the number of programs.

mod paused_clock;
mod program;
mod system_clock;
