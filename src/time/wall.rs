//! A future that waits for a time of day.
//!
//! It is an ordinary sleep for the time that remains, worked out again whenever the wall clock is
//! stepped and whenever that sleep ends.

use super::{
    sleep::{Sleep, sleep},
    wall_steps::system_listeners,
};
use crate::{
    clock::{self, SystemTime, simulation::Simulation, wall::StepListeners},
    wheel::Key,
};
use futures_core::FusedFuture;
use std::{
    fmt,
    pin::Pin,
    ptr,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

/// How often to look at the wall clock where the system does not report its steps.
const RECHECK: Duration = Duration::from_secs(1);

/// Waits until the wall clock reads `deadline` or later.
///
/// Unlike [`sleep_until`](crate::sleep_until), this counts time spent suspended and follows steps of
/// the clock in either direction. On Linux and Android the kernel reports those, to a thread that
/// the first such sleep starts. Elsewhere, or if that thread or its descriptor is not to be had, the
/// sleep looks at the clock once a second.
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
    let mut wall = WallSleep {
        deadline,
        sleep: sleep(Duration::ZERO),
        listener: None,
    };
    wall.sleep_for(wall.time_left());
    wall
}

/// The future that [`sleep_until_wall`] returns.
///
/// # Cancel safety
///
/// Dropping it cancels the timer.
///
/// # Panics
///
/// Polling panics as [`Sleep`] does.
#[must_use = "futures do nothing unless they are awaited or polled"]
pub struct WallSleep {
    deadline: SystemTime,
    sleep: Sleep,
    listener: Option<Listener>,
}

/// A registration for the steps of a wall clock.
struct Listener {
    clock: WallClock,
    key: Option<Key>,
}

enum WallClock {
    System(&'static StepListeners),
    Simulated(Arc<Simulation>),
}

impl WallClock {
    fn listeners(&self) -> &StepListeners {
        match self {
            Self::System(listeners) => listeners,
            Self::Simulated(simulation) => &simulation.wall_listeners,
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        // In a child of `fork`, the parent's listeners may be locked for ever.
        let is_inherited = matches!(self.clock, WallClock::System(listeners)
            if !system_listeners().is_some_and(|own| ptr::eq(own, listeners)));
        if let Some(key) = self.key.filter(|_| !is_inherited) {
            self.clock.listeners().forget(key);
        }
    }
}

impl WallSleep {
    /// When it completes.
    pub fn deadline(&self) -> SystemTime {
        self.deadline
    }

    fn time_left(&self) -> Duration {
        let simulation = self.sleep.simulation();
        let now = simulation.map_or_else(SystemTime::now, |clock| clock.wall_now());
        self.deadline.duration_since(now).unwrap_or_default()
    }

    fn sleep_for(&mut self, left: Duration) {
        let length = clock::nanos(match self.listener {
            Some(_) => left,
            None => left.min(RECHECK),
        });
        let deadline = self.sleep.now().saturating_add(length);
        self.sleep.restart(deadline, length);
    }

    /// Returns whether it has been listening all along, and so has missed no step.
    fn listen(&mut self, cx: &Context<'_>) -> bool {
        let clock = (self.sleep.simulation().map(WallClock::Simulated))
            .or_else(|| system_listeners().map(WallClock::System));
        let Some(clock) = clock else {
            self.listener = None;
            return false;
        };
        (self.listener).take_if(|old| !ptr::eq(old.clock.listeners(), clock.listeners()));
        let Listener { clock, key } = self.listener.get_or_insert(Listener { clock, key: None });
        clock.listeners().listen(key, cx.waker().clone())
    }
}

impl Future for WallSleep {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let this = self.get_mut();
        // It listens before it looks, so that no step falls in between.
        if !this.listen(cx) && !this.sleep.is_elapsed() {
            this.sleep_for(this.time_left());
        }
        loop {
            ready!(Pin::new(&mut this.sleep).poll(cx));
            match this.time_left() {
                Duration::ZERO => break,
                left => this.sleep_for(left),
            }
        }
        this.listener = None;
        Poll::Ready(())
    }
}

impl FusedFuture for WallSleep {
    fn is_terminated(&self) -> bool {
        self.sleep.is_terminated()
    }
}

impl fmt::Debug for WallSleep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WallSleep")
            .field("deadline", &self.deadline)
            .finish_non_exhaustive()
    }
}
