//! The system's monotonic clock, as `u64` nanoseconds.

use std::{sync::OnceLock, time::Duration};

#[cfg(not(web))]
pub use std::time::{Instant as StdInstant, SystemTime};
// std's clocks panic there.
#[cfg(web)]
pub use web_time::{Instant as StdInstant, SystemTime};

/// The deadline that never comes. Sums saturate to it.
pub(crate) const NEVER: u64 = u64::MAX;
pub(crate) const MICROSECOND: u64 = 1_000;
pub(crate) const MILLISECOND: u64 = 1_000_000;

/// What the clock reads at `base`. This leaves 146 years for the past and 438 for the future.
const BASE_READING: u64 = 1 << 62;

#[inline]
fn base() -> StdInstant {
    static BASE: OnceLock<StdInstant> = OnceLock::new();
    *BASE.get_or_init(StdInstant::now)
}

#[cfg(tickwheel_loom)]
pub(crate) use crate::loom::world::now as system_now;

/// Reads the system's monotonic clock, which is std's.
#[cfg(not(tickwheel_loom))]
#[inline]
pub(crate) fn system_now() -> u64 {
    let base = base();
    let since = StdInstant::now().duration_since(base);
    BASE_READING + since.as_secs() * 1_000_000_000 + u64::from(since.subsec_nanos())
}

#[inline]
pub(crate) fn nanos(duration: Duration) -> u64 {
    duration
        .as_secs()
        .saturating_mul(1_000_000_000)
        .saturating_add(duration.subsec_nanos().into())
}

#[inline]
pub(super) fn from_std(instant: StdInstant) -> u64 {
    match instant.checked_duration_since(base()) {
        Some(since) => BASE_READING.saturating_add(nanos(since)),
        None => BASE_READING.saturating_sub(nanos(base() - instant)),
    }
}

pub(super) fn to_std(reading: u64) -> StdInstant {
    match reading.checked_sub(BASE_READING) {
        Some(since) => base() + Duration::from_nanos(since),
        // Some systems have no instants from before they booted.
        None => base()
            .checked_sub(Duration::from_nanos(BASE_READING - reading))
            .unwrap_or(base()),
    }
}
