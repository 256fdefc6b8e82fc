//! tokio's clock as a test clock of ours.

use crate::{
    ClockGuard, Instant,
    clock::test,
    driver::simulation::{Leader, Simulation},
};
use std::task::{Context, Waker};
use tokio::{runtime::Handle, task::unconstrained, time};

/// Makes this thread's timers obey tokio's clock until the guard is dropped, so that a test can
/// pause it.
///
/// [`Instant::now`] then reads tokio's clock, and each timer made on this thread has a tokio timer
/// behind it. So `pause`, `advance`, `resume` and auto-advance work as they do for tokio's own, with
/// the same 1 ms resolution. Callbacks run on the runtime's thread. For
/// [`sleep_until_wall`](crate::sleep_until_wall), the time of day starts at the system's and then moves
/// with tokio's clock.
///
/// # Panics
///
/// Timers panic as tokio's do if there is no runtime, or it has no time driver.
///
/// # Examples
///
/// ```
/// use tickwheel::{Duration, Instant};
///
/// #[tokio::main(flavor = "current_thread", start_paused = true)]
/// async fn main() {
///     let _guard = tickwheel::tokio::follow_clock();
///     let start = Instant::now();
///     tickwheel::sleep(Duration::from_secs(3600)).await;
///     assert_eq!(start.elapsed(), Duration::from_secs(3600));
/// }
/// ```
pub fn follow_clock() -> ClockGuard {
    test::enter(Simulation::new(Some(Box::new(TokioClock(
        Handle::try_current().ok(),
    )))))
}

/// With no handle, it uses whichever runtime is current.
struct TokioClock(Option<Handle>);

impl TokioClock {
    fn inside<R>(&self, f: impl FnOnce() -> R) -> R {
        let _runtime = self.0.as_ref().map(Handle::enter);
        f()
    }
}

impl Leader for TokioClock {
    fn now(&self) -> u64 {
        Instant::from(self.inside(time::Instant::now)).0
    }

    fn wake_at(&self, deadline: u64, waker: Waker) -> Box<dyn Send> {
        self.inside(|| {
            let mut sleep = Box::pin(unconstrained(time::sleep_until(Instant(deadline).into())));
            if sleep
                .as_mut()
                .poll(&mut Context::from_waker(&waker))
                .is_ready()
            {
                tokio::spawn(async move { waker.wake() });
            }
            Box::new(sleep)
        })
    }
}
