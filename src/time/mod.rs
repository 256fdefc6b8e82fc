//! The timers that users call: futures, callbacks, a queue, and waits for plain threads.

#[cfg(not(web))]
pub mod blocking;
mod bound;
mod budget;
mod cadence;
pub(crate) mod callback;
mod clocked_wheel;
pub(crate) mod delay_map;
pub mod delay_queue;
mod fused;
pub(crate) mod interval;
mod key_index;
pub(crate) mod manual_clock;
pub(crate) mod missed;
pub(crate) mod sleep;
pub mod stream;
mod system;
pub(crate) mod timeout;
#[cfg_attr(any(web, not(feature = "tokio")), path = "no_tokio.rs")]
pub(crate) mod tokio;
pub(crate) mod wall;
mod wall_steps;
