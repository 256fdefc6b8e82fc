//! Timers for hyper's header-read timeout and its HTTP/2 keep-alive.

use crate::{Duration, Sleep, clock::current, sleep, sleep_until};
use hyper::rt;
use std::{pin::Pin, time::Instant as StdInstant};

/// What the `timer` method of hyper's connection builders takes. It works under any executor, and
/// follows the test clocks.
///
/// ```
/// use hyper::rt::Timer as _;
/// use tickwheel::{Duration, ManualClock, hyper::Timer};
///
/// let timer = Timer::new();
/// ManualClock::new().block_on(async {
///     let start = timer.now();
///     timer.sleep(Duration::from_secs(30)).await;
///     assert_eq!(timer.now() - start, Duration::from_secs(30));
/// });
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Timer;

impl Timer {
    /// A timer that uses the driver of whichever thread polls the connection.
    pub const fn new() -> Self {
        Self
    }
}

impl rt::Timer for Timer {
    fn sleep(&self, duration: Duration) -> Pin<Box<dyn rt::Sleep>> {
        Box::pin(sleep(duration))
    }

    fn sleep_until(&self, deadline: StdInstant) -> Pin<Box<dyn rt::Sleep>> {
        Box::pin(sleep_until(deadline))
    }

    fn now(&self) -> StdInstant {
        current::std_now()
    }

    /// Moves the sleep in place, with no allocation. One from another kind of timer is replaced.
    fn reset(&self, sleep: &mut Pin<Box<dyn rt::Sleep>>, deadline: StdInstant) {
        match sleep.as_mut().downcast_mut_pin::<Sleep>() {
            Some(ours) => ours.reset(deadline),
            None => *sleep = self.sleep_until(deadline),
        }
    }
}

impl rt::Sleep for Sleep {}
