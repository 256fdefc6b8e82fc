//! The handle through which other threads arm, cancel and reset a reactor's timers.

use super::inbox::Inbox;
use crate::{
    clock::{Instant, NEVER},
    error::{Closed, TryInsertError, TryUpdateError},
    util::sync::{Ordering::Relaxed, unmodelled::AtomicU64},
};
use std::{cell::Cell, fmt, num::NonZeroU64, sync::Arc};

/// Identifies a timer that was armed through a [`Remote`]. No two are ever equal, on any reactor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RemoteKey(NonZeroU64);

impl RemoteKey {
    pub(super) fn number(self) -> u64 {
        self.0.get() - 1
    }

    /// Returns an unused key. Each thread takes numbers a block at a time, so that senders do not
    /// contend for one counter.
    #[inline]
    fn next() -> Self {
        const BLOCK: u64 = 1 << 12;
        static BLOCKS: AtomicU64 = AtomicU64::new(0);
        thread_local!(static NEXT: Cell<u64> = const { Cell::new(0) });

        let number = match NEXT.get() {
            next if next % BLOCK == 0 => BLOCKS.fetch_add(BLOCK, Relaxed),
            next => next,
        };
        NEXT.set(number + 1);
        Self(NonZeroU64::MIN.saturating_add(number))
    }
}

pub(super) enum Command<T> {
    Insert(RemoteKey, u64, T),
    Reset(RemoteKey, u64),
    Cancel(RemoteKey),
}

/// Arms, cancels and resets a [`Reactor`](crate::Reactor)'s timers from any thread.
///
/// Commands go through a bounded lock-free queue. The reactor is woken only for a deadline earlier
/// than the one it is waiting for, or when the queue is half full.
///
/// # A full queue
///
/// [`try_insert`](Self::try_insert), [`try_cancel`](Self::try_cancel) and
/// [`try_reset`](Self::try_reset) fail at once. `insert`, `cancel` and `reset` wait for the reactor to
/// make room, for about a second at most, and not at all on the reactor's own thread. They then move
/// the queue's contents to an unbounded backlog and succeed, so they cannot deadlock. No command is
/// ever dropped or reordered.
///
/// The reactor spins for a sender that was preempted in the middle of a push, so do not pin both to
/// one core with the reactor at a real-time priority.
///
/// # Examples
///
/// ```
/// use tickwheel::{Duration, Instant, Reactor, mio::Events};
///
/// let mut reactor = Reactor::new()?;
/// let remote = reactor.remote();
/// std::thread::spawn(move || remote.insert(Instant::now() + Duration::from_millis(1), "hello"));
///
/// let mut events = Events::with_capacity(8);
/// let value = loop {
///     reactor.poll(&mut events, None)?;
///     if let Some(value) = reactor.pop_expired() {
///         break value;
///     }
/// };
/// assert_eq!(value, "hello");
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct Remote<T>(pub(super) Arc<Inbox<Command<T>>>);

impl<T> Remote<T> {
    /// Arms a timer, waiting for room if the queue is full.
    ///
    /// # Errors
    ///
    /// Returns the value if the reactor is closed or gone.
    #[inline]
    pub fn insert(&self, deadline: impl Into<Instant>, value: T) -> Result<RemoteKey, Closed<T>> {
        let (key, Instant(at)) = (RemoteKey::next(), deadline.into());
        match self.0.send(Command::Insert(key, at, value), at) {
            Ok(()) => Ok(key),
            Err(command) => Err(Closed(command.into_value())),
        }
    }

    /// Arms a timer without ever waiting, which suits async code.
    ///
    /// # Errors
    ///
    /// Returns the value if the queue is full, or the reactor is closed or gone.
    #[inline]
    pub fn try_insert(
        &self,
        deadline: impl Into<Instant>,
        value: T,
    ) -> Result<RemoteKey, TryInsertError<T>> {
        let (key, Instant(at)) = (RemoteKey::next(), deadline.into());
        match self.0.try_send(Command::Insert(key, at, value), at) {
            Ok(()) => Ok(key),
            Err((command, TryUpdateError::Full)) => Err(TryInsertError::Full(command.into_value())),
            Err((command, TryUpdateError::Closed)) => {
                Err(TryInsertError::Closed(command.into_value()))
            }
        }
    }

    /// Cancels a timer. This takes effect if it returns before the timer's deadline, and the
    /// reactor drops the value when it next wakes.
    ///
    /// Returns false if the reactor is closed or gone. True means only that the command was queued.
    #[inline]
    pub fn cancel(&self, key: RemoteKey) -> bool {
        self.0.send(Command::Cancel(key), NEVER).is_ok()
    }

    /// Gives a timer a new deadline. This takes effect if it returns before the old one.
    ///
    /// Returns false if the reactor is closed or gone. True means only that the command was queued.
    #[inline]
    pub fn reset(&self, key: RemoteKey, deadline: impl Into<Instant>) -> bool {
        let Instant(at) = deadline.into();
        self.0.send(Command::Reset(key, at), at).is_ok()
    }

    /// Like [`cancel`](Self::cancel), but never waits, which suits async code.
    ///
    /// # Errors
    ///
    /// If the queue is full, or the reactor is closed or gone. The timer is then unchanged.
    ///
    /// # Examples
    ///
    /// ```
    /// use tickwheel::{Duration, Instant, Reactor, error::TryUpdateError};
    ///
    /// let mut reactor = Reactor::new()?;
    /// let remote = reactor.remote();
    /// let key = remote.insert(Instant::now() + Duration::from_secs(30), "idle").unwrap();
    /// assert_eq!(remote.try_cancel(key), Ok(()));
    ///
    /// reactor.close();
    /// assert_eq!(remote.try_cancel(key), Err(TryUpdateError::Closed));
    /// # Ok::<(), std::io::Error>(())
    /// ```
    #[inline]
    pub fn try_cancel(&self, key: RemoteKey) -> Result<(), TryUpdateError> {
        let sent = self.0.try_send(Command::Cancel(key), NEVER);
        sent.map_err(|(_, error)| error)
    }

    /// Like [`reset`](Self::reset), but never waits, which suits async code.
    ///
    /// # Errors
    ///
    /// If the queue is full, or the reactor is closed or gone. The timer is then unchanged.
    #[inline]
    pub fn try_reset(
        &self,
        key: RemoteKey,
        deadline: impl Into<Instant>,
    ) -> Result<(), TryUpdateError> {
        let Instant(at) = deadline.into();
        let sent = self.0.try_send(Command::Reset(key, at), at);
        sent.map_err(|(_, error)| error)
    }

    /// Makes the reactor's current or next [`poll`](crate::Reactor::poll) return.
    pub fn wake(&self) {
        self.0.wake();
    }
}

impl<T> Command<T> {
    fn into_value(self) -> T {
        match self {
            Self::Insert(_, _, value) => value,
            _ => unreachable!("the inbox returns the command that it was given"),
        }
    }
}

impl<T> Clone for Remote<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> fmt::Debug for Remote<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Remote").finish_non_exhaustive()
    }
}
