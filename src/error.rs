//! What can go wrong.

use std::{error::Error, fmt, io};

/// A [`timeout`](crate::timeout()) ran out before its future finished, or a
/// [stream's](crate::StreamExt::timeout) before its next item came.
///
/// It converts to an [`io::Error`] of kind [`TimedOut`](io::ErrorKind::TimedOut). With the `tokio`
/// feature it converts from tokio's `Elapsed`, so `?` works on both libraries' timeouts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Elapsed(pub(crate) ());

impl Elapsed {
    /// The error, for a mock to return or a test to compare with.
    ///
    /// ```
    /// use tickwheel::{Duration, ManualClock, error::Elapsed, timeout};
    ///
    /// let stuck = async { timeout(Duration::from_secs(5), std::future::pending::<()>()).await };
    /// assert_eq!(ManualClock::new().block_on(stuck), Err(Elapsed::new()));
    /// ```
    pub const fn new() -> Self {
        Self(())
    }
}

#[cfg(all(feature = "tokio", not(web)))]
impl From<tokio::time::error::Elapsed> for Elapsed {
    fn from(_: tokio::time::error::Elapsed) -> Self {
        Self::new()
    }
}

impl fmt::Display for Elapsed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("timed out")
    }
}

impl Error for Elapsed {}

impl From<Elapsed> for io::Error {
    fn from(_: Elapsed) -> Self {
        io::ErrorKind::TimedOut.into()
    }
}

/// The reactor is closed or gone, so [`Remote::insert`](crate::Remote::insert) returns the value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Closed<T>(pub T);

impl<T> fmt::Debug for Closed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Closed(..)")
    }
}

impl<T> fmt::Display for Closed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the reactor is closed")
    }
}

impl<T> Error for Closed<T> {}

/// Why [`Remote::try_insert`](crate::Remote::try_insert) returns the value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TryInsertError<T> {
    /// The queue has no room now.
    Full(T),
    /// The reactor is closed or gone.
    Closed(T),
}

impl<T> TryInsertError<T> {
    /// The value that was not inserted.
    pub fn into_inner(self) -> T {
        match self {
            Self::Full(value) | Self::Closed(value) => value,
        }
    }
}

impl<T> fmt::Debug for TryInsertError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Full(_) => f.write_str("Full(..)"),
            Self::Closed(value) => Closed(value).fmt(f),
        }
    }
}

impl<T> fmt::Display for TryInsertError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Full(_) => f.write_str("the reactor's queue is full"),
            Self::Closed(value) => Closed(value).fmt(f),
        }
    }
}

impl<T> Error for TryInsertError<T> {}

/// Why [`Remote::try_cancel`](crate::Remote::try_cancel) or
/// [`Remote::try_reset`](crate::Remote::try_reset) left the timer unchanged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TryUpdateError {
    /// The queue has no room now.
    Full,
    /// The reactor is closed or gone.
    Closed,
}

impl fmt::Display for TryUpdateError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Full => TryInsertError::Full(()).fmt(f),
            Self::Closed => Closed(()).fmt(f),
        }
    }
}

impl Error for TryUpdateError {}

/// [`Driver::set_default`](crate::Driver::set_default) came too late: the process already has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DefaultAlreadySet(pub(crate) ());

impl fmt::Display for DefaultAlreadySet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the process already has a default timer driver: set it before the first timer")
    }
}

impl Error for DefaultAlreadySet {}
