//! Cheap, exact timers for any executor.
#![cfg_attr(not(feature = "std"), no_std)]

extern crate alloc;

pub mod wheel;
