//! One thread's wait for timers and I/O together.

mod inbox;
#[cfg(alarm_fd)]
mod nest;
mod remote;
mod remote_index;
mod timers;

pub use remote::{Remote, RemoteKey};

use crate::{
    clock::{self, Instant, NEVER},
    park::{poller::Poller, wait::Wait},
    util::sync::thread::{self, ThreadId},
    wheel::{Key, MAX_TIMERS},
};
use inbox::Inbox;
use remote::Command;
use std::{
    fmt, io,
    marker::PhantomData,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};
use timers::Timers;

/// A mio poller with a timing wheel, for event loops: one call sleeps until the next deadline or
/// until I/O is ready.
///
/// Each timer carries a value of type `T`. Timers come out in order of deadline, never early and
/// never batched, by the system clock. A reactor has no thread of its own.
///
/// On Linux, Android, FreeBSD and Apple's systems it nests in another poller: it is a
/// [`mio::event::Source`] and has `AsFd`. When that is readable, call [`poll`](Self::poll) with a
/// zero wait and pop what has expired.
///
/// ```
/// use tickwheel::{Duration, Instant, RESERVED_TOKENS, Reactor, mio::Events};
///
/// let mut reactor = Reactor::new()?;
/// reactor.insert(Instant::now() + Duration::from_micros(250), "tick");
///
/// let mut events = Events::with_capacity(64);
/// while !reactor.is_empty() {
///     reactor.poll(&mut events, None)?;
///     for event in events.iter().filter(|event| !RESERVED_TOKENS.contains(&event.token())) {
///         println!("{:?} is ready", event.token());
///     }
///     while let Some(value) = reactor.pop_expired() {
///         println!("{value}");
///     }
/// }
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct Reactor<T> {
    poller: Poller,
    timers: Timers<T>,
    /// When `poll` last returned.
    now: u64,
    inbox: OnceLock<Arc<Inbox<Command<T>>>>,
    remote_capacity: usize,
    closed: bool,
    /// The thread that the inbox was last told is ours.
    thread: Option<ThreadId>,
    /// Whether another poller may be watching this one. The alarm must then be right at all
    /// times, and not only during `poll`.
    nested: AtomicBool,
}

/// Settings for a [`Reactor`].
pub struct ReactorBuilder<T> {
    wait: Wait,
    remote_capacity: usize,
    timers: PhantomData<fn() -> T>,
}

impl<T> ReactorBuilder<T> {
    /// How [`Reactor::poll`] waits. The default is [`Wait::Sleep`].
    #[must_use]
    pub fn wait(self, wait: Wait) -> Self {
        Self { wait, ..self }
    }

    /// How many commands from [`Remote`]s can be in flight. The default is 8,192. The queue is
    /// allocated by the first call of [`Reactor::remote`].
    #[must_use]
    pub fn remote_capacity(self, remote_capacity: usize) -> Self {
        Self {
            remote_capacity,
            ..self
        }
    }

    /// Makes the reactor.
    ///
    /// # Errors
    ///
    /// If the remote capacity is zero or above [`MAX_TIMERS`], or the system refuses a descriptor:
    /// a reactor takes two, or three with kqueue.
    pub fn build(self) -> io::Result<Reactor<T>> {
        if !(1..=MAX_TIMERS).contains(&self.remote_capacity) {
            let message =
                format!("a reactor's remote capacity must be at least 1 and at most {MAX_TIMERS}");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        let now = clock::system_now();
        Ok(Reactor {
            poller: Poller::new(self.wait)?,
            timers: Timers::new(),
            now,
            inbox: OnceLock::new(),
            remote_capacity: self.remote_capacity,
            closed: false,
            thread: None,
            nested: AtomicBool::new(false),
        })
    }
}

impl<T> Reactor<T> {
    /// A reactor with the default settings.
    ///
    /// # Errors
    ///
    /// If the system refuses a descriptor: a reactor takes two, or three with kqueue.
    pub fn new() -> io::Result<Self> {
        Self::builder().build()
    }

    /// Starts from the default settings.
    pub fn builder() -> ReactorBuilder<T> {
        ReactorBuilder {
            wait: Wait::Sleep,
            remote_capacity: 8192,
            timers: PhantomData,
        }
    }

    /// Registers I/O sources, with any token outside [`RESERVED_TOKENS`](crate::RESERVED_TOKENS).
    ///
    /// mio allows one `Waker` for each poller, and that one is the reactor's: use [`Remote::wake`].
    pub fn registry(&self) -> &mio::Registry {
        self.poller.registry()
    }

    /// Arms a timer.
    ///
    /// # Panics
    ///
    /// If the reactor already holds [`MAX_TIMERS`].
    #[inline]
    pub fn insert(&mut self, deadline: impl Into<Instant>, value: T) -> Key {
        let Instant(at) = deadline.into();
        let key = self.timers.wheel.insert(at, (value, None));
        self.rearm_if_nested(at);
        key
    }

    /// Removes a timer and returns its value, or `None` if the key is stale.
    #[inline]
    pub fn cancel(&mut self, key: Key) -> Option<T> {
        self.timers.cancel(key)
    }

    /// Gives a timer a new deadline, or returns false if the key is stale. The key stays valid.
    #[inline]
    pub fn reset(&mut self, key: Key, deadline: impl Into<Instant>) -> bool {
        let Instant(at) = deadline.into();
        let found = self.timers.wheel.reset(key, at);
        if found {
            self.rearm_if_nested(at);
        }
        found
    }

    /// Waits until a timer is due, I/O is ready, [`Remote::wake`] is called or `max_wait` passes.
    ///
    /// It can return with nothing to do. It always looks for I/O, even if a timer is already due,
    /// and a signal does not interrupt it. `max_wait` is mio's timeout, which some systems round up
    /// to a millisecond; timers are not rounded.
    ///
    /// # Errors
    ///
    /// Those of [`mio::Poll::poll`], but for `Interrupted`.
    ///
    /// # Panics
    ///
    /// If remotes take the reactor beyond [`MAX_TIMERS`].
    pub fn poll(&mut self, events: &mut mio::Events, max_wait: Option<Duration>) -> io::Result<()> {
        if let Some(inbox) = self.inbox.get() {
            let thread = thread::current().id();
            if self.thread.replace(thread) != Some(thread) {
                inbox.set_reactor_thread();
            }
        }
        self.plan();
        self.now = self.poller.wait(events, max_wait)?;
        if let Some(inbox) = self.inbox.get() {
            inbox.clear_wake();
            // After reading the clock, so that a cancel that came before a deadline is seen first.
            self.timers.apply_commands(inbox);
        }
        if *self.nested.get_mut() {
            self.plan();
            if events.iter().count() == events.capacity() {
                // An edge-triggered host would not hear of the events that did not fit.
                self.poller.wakeup.lower(0);
            }
            self.poller.rearm();
        }
        Ok(())
    }

    /// Removes and returns the earliest timer that was due when [`poll`](Self::poll) returned.
    #[inline]
    pub fn pop_expired(&mut self) -> Option<T> {
        self.pop_expired_entry().map(|(_, _, value)| value)
    }

    /// Like [`pop_expired`](Self::pop_expired), with the timer's key and deadline. The key is
    /// not a [`RemoteKey`]: to recognise a remote's timer, put a name in its value.
    #[inline]
    pub fn pop_expired_entry(&mut self) -> Option<(Key, Instant, T)> {
        let Some((key, at, timer)) = self.timers.wheel.pop_expired_entry(self.now) else {
            if *self.nested.get_mut() {
                self.put_off_alarm();
            }
            return None;
        };
        Some((key, Instant(at), self.timers.take_value(timer)))
    }

    /// When the reactor next needs polling for its timers, which is never after their earliest
    /// deadline. Timers that remotes have sent since the last poll do not count yet.
    pub fn next_deadline(&self) -> Option<Instant> {
        self.timers.wheel.next_deadline().map(Instant)
    }

    /// The number of timers. Those that remotes have sent since the last poll do not count yet.
    pub fn len(&self) -> usize {
        self.timers.wheel.len()
    }

    /// Whether [`len`](Self::len) is zero.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// A handle with which other threads arm timers here.
    pub fn remote(&self) -> Remote<T> {
        let new = || Arc::new(Inbox::new(self.remote_capacity, self.poller.wakeup.clone()));
        let inbox = self.inbox.get_or_init(new);
        if self.closed {
            inbox.close();
        }
        Remote(inbox.clone())
    }

    /// Refuses further commands from remotes. The timers that they have already sent still fire.
    ///
    /// An insert that is under way on another thread may still succeed, and shows in the first
    /// poll after it returns.
    pub fn close(&mut self) {
        self.closed = true;
        if let Some(inbox) = self.inbox.get() {
            inbox.close();
        }
    }

    fn next_due(&self) -> u64 {
        self.timers.wheel.next_deadline().unwrap_or(NEVER)
    }

    /// Sets the wake-up's due time for all timers, those still in the inbox included.
    #[inline]
    fn plan(&mut self) {
        self.poller.reset(self.next_due());
        if let Some(inbox) = self.inbox.get() {
            self.timers.apply_commands(inbox);
            self.poller
                .wakeup
                .lower(if inbox.is_woken() { 0 } else { self.next_due() });
        }
    }

    /// Moves a nested reactor's alarm past the timers that have been popped. If it was set for
    /// anything else, the host is to come back for that.
    #[cold]
    fn put_off_alarm(&mut self) {
        if (1..=self.now).contains(&self.poller.wakeup.due()) {
            self.plan();
            self.poller.rearm();
        }
    }

    #[inline]
    fn rearm_if_nested(&self, at: u64) {
        if self.nested.load(Relaxed) && at < self.poller.wakeup.due() {
            self.poller.wakeup.lower(at);
            self.poller.wakeup.rearm();
        }
    }
}

impl<T> Drop for Reactor<T> {
    fn drop(&mut self) {
        if let Some(inbox) = self.inbox.get() {
            inbox.abandon();
        }
    }
}

impl<T> fmt::Debug for Reactor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reactor")
            .field("len", &self.len())
            .finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for ReactorBuilder<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReactorBuilder")
            .field("wait", &self.wait)
            .field("remote_capacity", &self.remote_capacity)
            .finish()
    }
}
