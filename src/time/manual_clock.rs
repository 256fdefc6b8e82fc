//! A clock that tests move by hand.

use super::system;
use crate::clock::{
    self, Instant, SystemTime,
    entered::{ClockGuard, Entered, enter},
    simulation::Simulation,
};
use std::{
    fmt,
    pin::pin,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    task::{Context, Poll, Wake, Waker},
    time::Duration,
};

/// A clock for tests and simulations, on which time stands still until it is advanced.
///
/// On a thread that has [entered](Self::enter) it, [`Instant::now`] reads this clock, and the sleeps,
/// timeouts, intervals, delay queues and callbacks made there keep to it, under any executor and
/// wherever they are polled. Other threads are unaffected, so tests can run in parallel.
/// [`Reactor`](crate::Reactor) and [`blocking`](crate::blocking) always wait in real time.
///
/// This is a handle: clones are the same clock.
///
/// ```
/// use tickwheel::{Duration, Instant, ManualClock};
///
/// let clock = ManualClock::new();
/// let start = clock.now();
/// clock.block_on(async {
///     tickwheel::sleep(Duration::from_secs(86_400)).await;
///     assert_eq!(Instant::now() - start, Duration::from_secs(86_400));
/// });
/// ```
#[derive(Clone)]
pub struct ManualClock(Arc<Simulation>);

impl ManualClock {
    /// A clock that starts at the system's present time.
    pub fn new() -> Self {
        Self(Arc::new(Simulation::new(None)))
    }

    /// Makes this the thread's clock until the guard is dropped.
    pub fn enter(&self) -> ClockGuard {
        enter(Entered::Simulation(self.0.clone()))
    }

    /// The time by this clock.
    pub fn now(&self) -> Instant {
        Instant(self.0.now())
    }

    /// Moves time on by exactly `duration`, firing what falls due in order of deadline.
    ///
    /// Callbacks run within this call, each with the clock entered and reading its own deadline. One
    /// that was due when it was armed waits for the next advance, which may be by zero. So that time
    /// can move at all, after 1,000 callbacks at one instant have each armed another for that
    /// instant, the next is put off by 1 ms.
    ///
    /// Tasks are woken, and see the final time when their executor polls them. If several threads
    /// advance at once, they take turns.
    ///
    /// # Panics
    ///
    /// If a callback or a waker does. The other timers still fire first.
    pub fn advance(&self, duration: Duration) {
        let _guard = self.enter();
        self.0
            .advance(|now| now.saturating_add(clock::nanos(duration)));
    }

    /// The earliest deadline of this clock's timers, or `None` if no timer will ever fire. A sleep
    /// counts from its first poll.
    pub fn next_deadline(&self) -> Option<Instant> {
        self.0.next_deadline().map(Instant)
    }

    /// [Advances](Self::advance) to the [`next_deadline`](Self::next_deadline), and returns the new
    /// time. An executor or an event loop under test calls this where it would sleep.
    ///
    /// ```
    /// use tickwheel::{Duration, ManualClock, call_after};
    ///
    /// let clock = ManualClock::new();
    /// let (_guard, start) = (clock.enter(), clock.now());
    /// call_after(Duration::from_secs(5), || println!("five"));
    /// assert_eq!(clock.advance_to_next(), Some(start + Duration::from_secs(5)));
    /// assert_eq!(clock.advance_to_next(), None);
    /// ```
    pub fn advance_to_next(&self) -> Option<Instant> {
        let (deadline, _guard) = (self.0.next_deadline()?, self.enter());
        self.0.advance(|now| now.max(deadline));
        Some(self.now())
    }

    /// Runs a future on this thread with the clock entered, jumping to the next deadline whenever
    /// the future is idle.
    ///
    /// With no timer pending it waits for another thread to wake the future or to arm one. It cannot
    /// see that other threads or I/O are still busy, so it does jump ahead of those.
    ///
    /// # Panics
    ///
    /// If a callback does, or the future waits for a timer on the system's clock. Make timers inside
    /// an `async` block: one that is made in the argument itself comes before the clock is entered.
    pub fn block_on<F: IntoFuture>(&self, future: F) -> F::Output {
        let _guards = (self.enter(), system::forbid());
        let signal = Arc::new(Signal {
            woken: AtomicBool::new(false),
            clock: Arc::downgrade(&self.0),
        });
        let waker = Waker::from(signal.clone());
        let mut future = pin!(future.into_future());
        loop {
            if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
                return output;
            }
            while let Some(deadline) = self.0.wait_for(|| signal.woken.load(SeqCst)) {
                self.0.advance(|now| now.max(deadline));
            }
            signal.woken.swap(false, SeqCst);
        }
    }

    /// The time of day that [`sleep_until_wall`](crate::sleep_until_wall) sees under this clock. It
    /// starts at the system's, and advances with the clock.
    pub fn wall_time(&self) -> SystemTime {
        self.0.wall_now()
    }

    /// Steps the [wall time](Self::wall_time) in either direction, as an administrator or a
    /// suspend would. [`Instant`]s do not move.
    pub fn set_wall_time(&self, time: SystemTime) {
        self.0.set_wall(time);
    }
}

struct Signal {
    woken: AtomicBool,
    clock: Weak<Simulation>,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        if !self.woken.swap(true, SeqCst) {
            self.clock.upgrade().inspect(|clock| clock.signal());
        }
    }
}

impl Default for ManualClock {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for ManualClock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ManualClock")
            .field("now", &self.now())
            .finish()
    }
}
