//! The timers that users call: futures, callbacks, a queue, and waits for plain threads.

pub mod blocking;
mod budget;
pub(crate) mod callback;
pub mod delay_queue;
pub(crate) mod interval;
pub(crate) mod manual_clock;
pub(crate) mod missed;
mod simulated;
pub(crate) mod sleep;
pub(crate) mod timeout;
pub(crate) mod wall;
