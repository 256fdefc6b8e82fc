//! What the rows have in common that keep a number of timers pending and pick among them at random.

use std::time::Duration;

use crate::measure::{Round, ms, observe, us};

/// The timers' length. It is short enough for the clock to pass it during a run, so that work which
/// a library defers until then is paid for, and long enough that few timers fire.
pub fn timeout(live: usize) -> Duration {
    (us(2) * live as u32).max(ms(150))
}

/// How long to measure for: several lifetimes of a timer.
pub fn length(live: usize) -> Duration {
    (Duration::from_nanos(1500) * live as u32).max(ms(500))
}

/// Measures once most timers have been replaced, and their storage no longer lies in order.
pub fn steady_state(live: usize) -> Round {
    observe(ms(100), 3 * live / 2)
}
