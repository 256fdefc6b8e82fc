//! C1: callbacks.

use std::hint::black_box;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::AcqRel;
use std::time::Duration;

use tokio::sync::Notify;

use crate::measure::{Dice, Stopwatch, ms, nanos};
use crate::peers::callbacks::{Callbacks, never};
use crate::peers::rig::{LONG, Repeat, Rig};
use crate::peers::timers::{OURS, TOKIO};
use crate::suite::metric::{COST, CPU};
use crate::suite::{Case, Entrant, Goal, Sample, contenders};

pub fn cases() -> Vec<Case> {
    let cancelling = contenders![OURS, TOKIO => |it| call_and_cancel(it)];
    let resetting = contenders![OURS, TOKIO => |it| reset(it, 1)];
    let firing = contenders![OURS, TOKIO => |it| fire(it)];
    vec![
        Case::new("C1", "`call_after` + `cancel`", cancelling)
            .shows(COST, [Goal::beats(3.0, TOKIO.name)]),
        Case::new("C1", "`reset` a callback", resetting).shows(COST, []),
        Case::new("C1", "arm and run, 100k callbacks over 1 to 200 ms", firing).shows(CPU, []),
    ]
}

/// Lets a task wait for a number of events. Leaked, so that a callback holds no count on it.
#[derive(Default)]
pub struct Countdown {
    left: AtomicU64,
    done: Notify,
}

impl Countdown {
    pub fn from(events: u64) -> &'static Self {
        Box::leak(Box::new(Self {
            left: events.into(),
            ..Self::default()
        }))
    }

    /// Tells whether more events are to come.
    #[inline]
    pub fn count(&self) -> bool {
        let left = self
            .left
            .fetch_sub(1, AcqRel)
            .checked_sub(1)
            .expect("fired twice");
        if left == 0 {
            self.done.notify_one();
        }
        left > 0
    }

    pub async fn wait(&self) {
        self.done.notified().await;
    }

    pub fn count_after<T: Callbacks>(&'static self, delay: Duration) {
        T::call_after(delay, || _ = self.count());
    }
}

fn call_and_cancel<T: Callbacks>(entrant: &Entrant<T>) -> Sample {
    Rig::primed(entrant, 1).cost(|| |_| assert!(T::cancel(&T::call_after(black_box(LONG), never))))
}

pub fn reset<T: Callbacks>(entrant: &Entrant<T>, workers: usize) -> Sample {
    Rig::primed(entrant, workers).cost(|| {
        let mut handle = T::call_after(LONG, never);
        move |_| assert!(T::postpone(&mut handle, black_box(LONG), never))
    })
}

fn fire<T: Callbacks>(entrant: &Entrant<T>) -> Sample {
    const CALLBACKS: u64 = 100_000;
    let rig = Rig::primed(entrant, 1);
    let pass = || {
        let (countdown, mut dice) = (Countdown::from(CALLBACKS), Dice::new(1));
        let arm =
            Repeat::new(move |_| countdown.count_after::<T>(dice.duration(&(ms(1)..ms(200)))));
        let stopwatch = Stopwatch::start();
        rig.run(arm.times(CALLBACKS));
        rig.run(countdown.wait());
        stopwatch.read().cpu
    };
    pass(); // Warms up.
    Sample::of(CPU, nanos(pass()) / CALLBACKS as f64)
}
