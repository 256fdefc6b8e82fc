//! One small trait for each kind of library, so that every workload is written once.

pub mod queues;
pub mod rig;
pub mod streams;
pub mod timers;
