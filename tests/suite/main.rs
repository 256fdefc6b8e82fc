//! The library's behaviour, through its public interface.
//!
//! Logic is tested on the manual clock. Tests on the system clock assert that nothing is early and
//! that nothing is lost, and judge lateness only by the order of events or on a best case.
#![cfg(feature = "std")]

mod support;
mod wheel;
mod wheel_scale;
