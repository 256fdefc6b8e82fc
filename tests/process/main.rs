//! What touches the whole process: the default driver, `fork`, limits and signals.
#![cfg(all(feature = "std", unix))]

mod child;
mod common;
mod default_driver;
mod descriptors;
mod fork;
mod idle;
#[cfg(target_os = "linux")]
mod inheritance;
#[cfg(all(backend = "linux", target_pointer_width = "64"))]
mod preemption;
mod signals;
#[path = "../suite/support.rs"]
mod support;
#[cfg(feature = "tokio")]
mod workers;
