//! tokio's clock as a test clock.
//!
//! Once a runtime's clock has been paused, its timers go to a [`Simulation`] that follows that
//! clock. Each has a tokio timer for the same deadline, so `advance` and auto-advance see it.

use super::{
    entered::{Entered, enter},
    simulation::{Leader, Simulation},
    system::{MILLISECOND, NEVER, from_std, to_std},
};
use crate::util::{callback_waker, sync::unpoison, try_quietly};
use std::{
    cell::Cell,
    future::pending,
    panic::{self, AssertUnwindSafe},
    pin::{Pin, pin},
    sync::{Arc, Mutex, Weak},
    task::{Context, Poll, Wake, Waker},
    thread,
};
use tokio::{
    runtime::{Handle, Id, RuntimeFlavor},
    task::unconstrained,
    time::{self, Sleep},
};

/// Whether any crate in the build has turned on tokio's `test-util`. Only then does tokio have a
/// function `pause`, which the glob import puts in place of the one here.
#[allow(dead_code, unused_imports, reason = "each build uses one of the two")]
pub(super) const CAN_PAUSE: bool = {
    const fn returns_nothing<R>(_: fn() -> R) -> bool {
        size_of::<R>() == 0
    }
    fn pause() -> u8 {
        0
    }
    {
        use tokio::time::*;
        returns_nothing(pause)
    }
};

/// The simulations of the runtimes that have one. A task in each runtime owns it.
static SIMULATIONS: Mutex<Vec<(Id, Weak<Simulation>)>> = Mutex::new(Vec::new());

/// A runtime whose clock can be paused, as one timer sees it.
pub(crate) struct Pausable {
    runtime: Handle,
    /// Wakes the timer's task if the clock is paused and advanced while the task is asleep.
    shadow: Option<Pin<Box<Sleep>>>,
}

impl Pausable {
    pub(super) fn current() -> Option<Self> {
        let runtime = CAN_PAUSE.then(Handle::try_current)?.ok()?;
        (runtime.runtime_flavor() == RuntimeFlavor::CurrentThread).then_some(Self {
            runtime,
            shadow: None,
        })
    }

    /// A clock that has never been paused equals std's, so std's reading lies between two of its own.
    pub(crate) fn has_been_paused(&self) -> bool {
        let _inside = self.runtime.enter();
        let (before, std) = (time::Instant::now().into_std(), std::time::Instant::now());
        !(before..=time::Instant::now().into_std()).contains(&std)
    }

    pub(crate) fn simulation(&self) -> Arc<Simulation> {
        let id = self.runtime.id();
        let mut all = unpoison(SIMULATIONS.lock());
        all.retain(|(_, simulation)| simulation.strong_count() > 0);
        let known = all.iter().find(|(runtime, _)| *runtime == id);
        if let Some(simulation) = known.and_then(|(_, simulation)| simulation.upgrade()) {
            return simulation;
        }
        let simulation = Arc::new_cyclic(|simulation| {
            Simulation::new(Some(Box::new(TokioClock {
                runtime: self.runtime.clone(),
                simulation: simulation.clone(),
            })))
        });
        all.push((id, Arc::downgrade(&simulation)));
        drop(all);
        let owned = simulation.clone();
        self.runtime.spawn(async move {
            let _owned = owned;
            pending::<()>().await;
        });
        simulation
    }

    /// Wakes the task when the runtime's clock reaches `deadline`, if the task is in that runtime.
    pub(crate) fn watch(&mut self, deadline: u64, cx: &mut Context<'_>) {
        // Polling a tokio timer panics once its runtime has shut down, which another may outlive.
        let inside = Handle::try_current().is_ok_and(|current| current.id() == self.runtime.id());
        if !inside || deadline == NEVER || !has_timers(self.runtime.id()) {
            return self.cancel();
        }
        let shadow = self.shadow.get_or_insert_with(|| sleep_until(deadline));
        // If it is ready, the deadline has passed on the system's clock too, and the driver is coming.
        let _ = poll_without_budget(shadow, cx);
    }

    pub(crate) fn reset(&mut self, deadline: u64) {
        if let Some(shadow) = &mut self.shadow {
            shadow.as_mut().reset(to_std(deadline).into());
        }
    }

    pub(crate) fn cancel(&mut self) {
        self.shadow = None;
    }
}

fn sleep_until(deadline: u64) -> Pin<Box<Sleep>> {
    Box::pin(time::sleep_until(to_std(deadline).into()))
}

fn poll_without_budget(sleep: &mut Pin<Box<Sleep>>, cx: &mut Context<'_>) -> Poll<()> {
    pin!(unconstrained(sleep)).poll(cx)
}

/// Whether the current runtime has a time driver. tokio reveals that it has none only by panicking,
/// so the answer is no where a panic could not be caught.
fn has_timers(runtime: Id) -> bool {
    thread_local!(static KNOWN: Cell<Option<(Id, bool)>> = const { Cell::new(None) });

    if thread::panicking() {
        return false;
    }
    match KNOWN.get() {
        Some((known, answer)) if known == runtime => answer,
        _ => {
            let answer = try_quietly(|| sleep_until(NEVER - 1)).is_some();
            KNOWN.set(Some((runtime, answer)));
            answer
        }
    }
}

struct TokioClock {
    runtime: Handle,
    simulation: Weak<Simulation>,
}

impl Leader for TokioClock {
    fn now(&self) -> u64 {
        let _inside = self.runtime.enter();
        // However far the clock is advanced, a deadline that overflowed does not come.
        from_std(time::Instant::now().into_std()).min(NEVER - 1)
    }

    fn advance_at(&self, deadline: u64) -> Box<dyn Send> {
        let _inside = self.runtime.enter();
        let advance = Arc::new(Advance(self.simulation.clone(), deadline));
        let (waker, mut sleep) = (Waker::from(advance.clone()), sleep_until(deadline));
        let mut cx = Context::from_waker(&waker);
        if deadline <= self.now() || poll_without_budget(&mut sleep, &mut cx).is_ready() {
            self.runtime.spawn(async move { advance.run_in_task() });
        }
        Box::new(sleep)
    }
}

/// Brings a simulation up to one timer's deadline. A callback's panic unwinds through tokio's time
/// driver and out of `block_on`, which fails the test.
struct Advance(Weak<Simulation>, u64);

impl Advance {
    fn run(&self) {
        if let Some(simulation) = self.0.upgrade() {
            let _entered = enter(Entered::Simulation(simulation.clone()));
            // A runtime that shuts down wakes all its timers, due or not.
            let reached = self.1.min(simulation.now());
            simulation.advance(|_| reached);
        }
    }

    /// A task would keep a panic to itself, so the time driver raises it again at its next tick.
    fn run_in_task(&self) {
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| self.run()));
        if let (Err(payload), Some(simulation)) = (outcome, self.0.upgrade()) {
            let raise = callback_waker(|| panic::resume_unwind(payload));
            simulation.arm(simulation.now().saturating_add(MILLISECOND), raise);
        }
    }
}

impl Wake for Advance {
    fn wake(self: Arc<Self>) {
        self.run();
    }
}
