//! The library's behaviour, through its public interface.
//!
//! Logic is tested on the manual clock. Tests on the system clock assert that nothing is early and
//! that nothing is lost, and judge lateness only by the order of events.
#![cfg(feature = "std")]

mod blocking;
mod callbacks;
mod delay_map;
mod delay_queue;
mod driver;
mod future_ext;
mod host;
mod interval;
mod manual_clock;
#[cfg(alarm_fd)]
mod nested;
mod reactor;
mod remote;
mod sleep;
mod streams;
mod support;
mod threads;
#[cfg(feature = "tokio")]
mod tokio_clock;
#[cfg(all(feature = "tokio", alarm_fd))]
mod tokio_host;
mod under_tokio;
mod user_code;
mod wheel;
mod wheel_scale;
mod years;
