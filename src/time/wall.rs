//! A future that waits for a time of day.
//!
//! It is an ordinary sleep for the time that remains, worked out again whenever the wall clock is
//! stepped and whenever that sleep ends.

use super::{
    budget,
    sleep::{Sleep, sleep},
};
use crate::{
    clock,
    driver::wall::{StepListeners, system_listeners},
    sys::Process,
    wheel::Key,
};
use std::{
    fmt,
    pin::Pin,
    task::{Context, Poll, ready},
    time::{Duration, SystemTime},
};

/// How often to look at the wall clock where the system does not report its steps.
const RECHECK: Duration = Duration::from_secs(1);

/// Waits until the wall clock reads `deadline` or later.
///
/// Unlike [`sleep_until`](crate::sleep_until), this counts time spent suspended and follows steps of
/// the clock in either direction. On Linux and Android the kernel reports those, to a thread that
/// the first such sleep starts. Elsewhere the sleep looks at the clock once a second.
///
/// Under a [`ManualClock`](crate::ManualClock) it follows that clock's wall time.
///
/// ```
/// use std::time::{Duration, SystemTime};
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let expiry = SystemTime::now() + Duration::from_millis(2);
/// tickwheel::sleep_until_wall(expiry).await;
/// assert!(SystemTime::now() >= expiry);
/// # }
/// ```
pub fn sleep_until_wall(deadline: SystemTime) -> WallSleep {
    WallSleep {
        deadline,
        sleep: sleep(Duration::MAX),
        listener: None,
        process: Process::current(),
        yielded: false,
    }
}

/// The future that [`sleep_until_wall`] returns.
///
/// # Cancel safety
///
/// Dropping it cancels the timer.
///
/// # Panics
///
/// Polling panics as [`Sleep`] does, and likewise if the system refuses the thread or descriptor
/// that watches the wall clock.
#[must_use = "futures do nothing unless they are awaited or polled"]
pub struct WallSleep {
    deadline: SystemTime,
    sleep: Sleep,
    listener: Option<Key>,
    /// Whose listeners `listener` is among.
    process: Process,
    yielded: bool,
}

impl WallSleep {
    /// When it completes.
    pub fn deadline(&self) -> SystemTime {
        self.deadline
    }

    fn listeners(sleep: &Sleep) -> Option<&StepListeners> {
        match sleep.simulation() {
            Some(simulation) => Some(&simulation.wall_listeners),
            None => system_listeners(),
        }
    }

    /// Whether it has been listening all along, or `None` if there is nothing to listen to.
    fn listen(&mut self, cx: &Context<'_>) -> Option<bool> {
        if !self.process.is_current() {
            (self.listener, self.process) = (None, Process::current());
        }
        Some(Self::listeners(&self.sleep)?.listen(&mut self.listener, cx.waker().clone()))
    }

    fn stop_listening(&mut self) {
        if let Some(key) = self.listener.take().filter(|_| self.process.is_current()) {
            Self::listeners(&self.sleep).inspect(|listeners| listeners.forget(key));
        }
    }
}

impl Future for WallSleep {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let this = self.get_mut();
        // Listen before looking, so that no step falls in between.
        let listening = this.listen(cx);
        if listening == Some(true) {
            ready!(Pin::new(&mut this.sleep).poll(cx));
        }
        loop {
            let wall = this
                .sleep
                .simulation()
                .map_or_else(SystemTime::now, |clock| clock.wall_now());
            let left = this.deadline.duration_since(wall).unwrap_or_default();
            if left.is_zero() {
                this.stop_listening();
                this.sleep.disarm();
                return budget::poll(this, &mut this.yielded, cx);
            }
            let wait = if listening.is_some() {
                left
            } else {
                left.min(RECHECK)
            };
            let now = this.sleep.now();
            this.sleep
                .restart(now.saturating_add(clock::nanos(wait)), now);
            ready!(Pin::new(&mut this.sleep).poll(cx));
        }
    }
}

impl Drop for WallSleep {
    fn drop(&mut self) {
        self.stop_listening();
    }
}

impl fmt::Debug for WallSleep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WallSleep")
            .field("deadline", &self.deadline)
            .finish_non_exhaustive()
    }
}
