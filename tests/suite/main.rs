//! The library's behaviour, through its public interface.
//!
//! Logic is tested on the manual clock. Tests on the system clock assert that nothing is early and
//! that nothing is lost, and judge lateness only by the order of events or by a median.
#![cfg(feature = "std")]

mod blocking;
mod callbacks;
mod delay_map;
mod delay_queue;
#[cfg(feature = "tokio")]
mod determinism;
#[cfg(feature = "tokio")]
mod differential;
mod driver;
mod due;
#[cfg(feature = "tokio")]
mod due_in_tokio;
mod future_ext;
#[cfg(feature = "tokio")]
mod gate;
mod host;
#[cfg(feature = "tokio")]
mod in_time;
mod interval;
mod lateness;
#[cfg(feature = "tokio")]
mod library;
mod manual_clock;
#[cfg(alarm_fd)]
mod nested;
mod own_driver;
#[cfg(feature = "tokio")]
mod paused;
mod rates;
mod reactor;
mod remote;
mod reusable_callbacks;
#[cfg(feature = "tokio")]
mod runtimes;
#[cfg(all(feature = "tokio", alarm_fd))]
mod several_hosts;
mod simulation;
mod sleep;
mod stats;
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
