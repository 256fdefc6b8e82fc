//! The timers that users call: futures, callbacks, a queue, and waits for plain threads.

#[cfg(not(web))]
pub mod blocking;
mod bound;
mod budget;
pub(crate) mod callback;
pub mod delay_queue;
pub(crate) mod interval;
pub(crate) mod manual_clock;
pub(crate) mod missed;
pub(crate) mod sleep;
mod system;
pub(crate) mod timeout;
#[cfg_attr(any(web, not(feature = "tokio")), path = "no_tokio.rs")]
mod tokio;
pub(crate) mod wall;
