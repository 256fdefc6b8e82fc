//! Time as `u64` nanoseconds, from the system's clock or from a test clock.

pub(crate) mod current;
pub(crate) mod entered;
mod instant;
pub(crate) mod simulation;
pub(crate) mod start;
mod system;
#[cfg_attr(any(web, not(feature = "tokio")), path = "no_tokio.rs")]
pub(crate) mod tokio;
pub(crate) mod wall;

pub use instant::Instant;
pub use system::SystemTime;
pub(crate) use system::{MICROSECOND, MILLISECOND, NEVER, nanos, system_now};
