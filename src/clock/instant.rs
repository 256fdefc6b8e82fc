//! The public face of a clock reading.

use super::{
    current,
    system::{NEVER, StdInstant, from_std, nanos, to_std},
};
use std::{
    fmt,
    ops::{Add, AddAssign, Sub, SubAssign},
    time::Duration,
};

/// A point in monotonic time, like [`std::time::Instant`], that follows a
/// [`ManualClock`](crate::ManualClock) that this thread has entered, or tokio's paused clock.
///
/// It converts exactly to and from std's, and is 8 bytes. It reaches 146 years back and 438 years
/// ahead. Adding beyond that does not panic: it gives an instant that never comes.
///
/// In browsers and Node, where std has no clock, `web_time::Instant` takes the place of std's.
///
/// ```
/// use tickwheel::{Duration, Instant};
///
/// let start = Instant::now();
/// assert_eq!(Instant::from(start.into_std()), start);
/// assert!(start + Duration::MAX > start);
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instant(pub(crate) u64);

impl Instant {
    /// The time by this thread's test clock, or else by the system's monotonic clock.
    #[inline]
    pub fn now() -> Self {
        Self(current::now())
    }

    /// The same point in time as std's instant.
    #[inline]
    pub fn from_std(instant: StdInstant) -> Self {
        Self(from_std(instant))
    }

    /// The same point in time, as std's instant.
    pub fn into_std(self) -> StdInstant {
        to_std(self.0)
    }

    /// The time from `earlier` to this instant, or zero if `earlier` is later.
    #[inline]
    pub fn duration_since(&self, earlier: Self) -> Duration {
        self.saturating_duration_since(earlier)
    }

    /// The time from `earlier` to this instant, or `None` if `earlier` is later.
    #[inline]
    pub fn checked_duration_since(&self, earlier: Self) -> Option<Duration> {
        self.0.checked_sub(earlier.0).map(Duration::from_nanos)
    }

    /// The time from `earlier` to this instant, or zero if `earlier` is later.
    #[inline]
    pub fn saturating_duration_since(&self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }

    /// The time from this instant to [`now`](Self::now), or zero if it is still to come.
    #[inline]
    pub fn elapsed(&self) -> Duration {
        Self::now() - *self
    }

    /// This instant plus `duration`, or `None` if that is out of range.
    #[inline]
    pub fn checked_add(&self, duration: Duration) -> Option<Self> {
        Some(*self + duration).filter(|sum| sum.0 != NEVER)
    }

    /// This instant minus `duration`, or `None` if that is out of range.
    #[inline]
    pub fn checked_sub(&self, duration: Duration) -> Option<Self> {
        self.0
            .checked_sub(duration.as_nanos().try_into().ok()?)
            .map(Self)
    }
}

impl From<StdInstant> for Instant {
    #[inline]
    fn from(instant: StdInstant) -> Self {
        Self::from_std(instant)
    }
}

impl From<Instant> for StdInstant {
    fn from(instant: Instant) -> Self {
        instant.into_std()
    }
}

impl Add<Duration> for Instant {
    type Output = Self;

    #[inline]
    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(nanos(duration)))
    }
}

impl AddAssign<Duration> for Instant {
    #[inline]
    fn add_assign(&mut self, duration: Duration) {
        *self = *self + duration;
    }
}

/// Stops at the earliest instant there is.
impl Sub<Duration> for Instant {
    type Output = Self;

    #[inline]
    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(nanos(duration)))
    }
}

impl SubAssign<Duration> for Instant {
    #[inline]
    fn sub_assign(&mut self, duration: Duration) {
        *self = *self - duration;
    }
}

impl Sub for Instant {
    type Output = Duration;

    #[inline]
    fn sub(self, earlier: Self) -> Duration {
        self.duration_since(earlier)
    }
}

impl fmt::Debug for Instant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.into_std().fmt(f)
    }
}
