//! C1 and C3: callbacks.

use std::hint::black_box;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use tokio::task::JoinHandle;

use super::crowd::Crowd;
use super::names::count;
use super::pending::{steady_state, timeout};
use crate::measure::{Dice, Lengths, Round, ms, secs};
use crate::peers::rig::{Rig, batch};
use crate::peers::timers::{OURS, TOKIO, Tickwheel, Tokio};
use crate::suite::{Case, Entrant, Mode, Role, contenders};

const NO_IDLE_THREADS: Entrant<Tickwheel> = Entrant::new(Role::Floor, "no-idle-threads");

const LIVE: usize = 1000;

pub fn cases() -> Vec<Case> {
    let crowd = Crowd::new(100_000, ms(100), ms(400));
    let firing = contenders![OURS, TOKIO => |it| fire(it, crowd)];
    let beside_idle_threads = |rate| {
        let all = contenders![
            OURS => |it| {
                start_idle_threads(4000);
                fire(it, Crowd::firing(rate))
            };
            NO_IDLE_THREADS => |it| fire(it, Crowd::firing(rate))
        ];
        Case::new(format!("C3/idle-threads/{}-a-second", count(rate)), all)
    };
    vec![
        Case::new(
            "C1/replace/1k",
            contenders![OURS, TOKIO => |it| replace(it)],
        ),
        Case::new("C1/reset/1k", contenders![OURS => |_| reset()]),
        Case::new("C1/fire/100k", firing).lasts(secs(1)),
        beside_idle_threads(1000),
        beside_idle_threads(100_000),
    ]
}

trait Callbacks: 'static {
    type Handle: Send;

    fn call_after(delay: Duration, callback: impl FnOnce() + Send + 'static) -> Self::Handle;
    fn cancel(handle: &Self::Handle);
}

impl Callbacks for Tickwheel {
    type Handle = tickwheel::TimerHandle;

    #[inline]
    fn call_after(delay: Duration, callback: impl FnOnce() + Send + 'static) -> Self::Handle {
        tickwheel::call_after(delay, callback)
    }

    #[inline]
    fn cancel(handle: &Self::Handle) {
        handle.cancel();
    }
}

/// A task that sleeps and then calls.
impl Callbacks for Tokio {
    type Handle = JoinHandle<()>;

    #[inline]
    fn call_after(delay: Duration, callback: impl FnOnce() + Send + 'static) -> Self::Handle {
        let deadline = tokio::time::Instant::now() + delay;
        tokio::spawn(async move {
            tokio::time::sleep_until(deadline).await;
            callback();
        })
    }

    #[inline]
    fn cancel(handle: &Self::Handle) {
        handle.abort();
    }
}

/// A callback that captures something, as most do.
fn arm<T: Callbacks>(index: usize) -> T::Handle {
    T::call_after(timeout(LIVE), move || _ = black_box(index))
}

/// Cancels a random pending callback and arms another.
fn replace<T: Callbacks>(entrant: &Entrant<T>) -> Round {
    Rig::new(entrant.mode, 1).repeat(|_| {
        let (mut handles, mut dice) = (Vec::from_iter((0..LIVE).map(arm::<T>)), Dice::new(1));
        batch(move |_| {
            let index = dice.below(LIVE);
            T::cancel(&handles[index]);
            handles[index] = arm::<T>(index);
        })
    });
    steady_state(LIVE)
}

fn reset() -> Round {
    Rig::new(Mode::Plain, 1).repeat(|_| {
        let arm = arm::<Tickwheel>;
        let (mut handles, mut dice) = (Vec::from_iter((0..LIVE).map(arm)), Dice::new(1));
        batch(move |_| {
            let index = dice.below(LIVE);
            // The callback has run only if the machine stalled.
            if !handles[index].reset(timeout(LIVE)) {
                handles[index] = arm(index);
            }
        })
    });
    steady_state(LIVE)
}

/// Makes each member of the crowd a callback that arms the next.
fn fire<T: Callbacks>(entrant: &Entrant<T>, crowd: Crowd) -> Round {
    fn chain<T: Callbacks>(
        member: usize,
        mut dice: Dice,
        length: Duration,
        lengths: &'static Lengths,
    ) {
        let deadline = Crowd::deadline(member, length);
        T::call_after(length, move || {
            Crowd::fired(deadline);
            let length = dice.length(*lengths);
            chain::<T>(member, dice, length, lengths);
        });
    }
    let lengths = &*Box::leak(Box::new(crowd.lengths()));
    Rig::new(entrant.mode, 1).spawn(async move {
        for member in 0..crowd.size {
            let mut dice = Dice::new(member);
            let length = dice.remainder(*lengths);
            chain::<T>(member, dice, length, lengths);
        }
    });
    crowd.steady_state()
}

/// Threads that each arm and cancel a timer, and then do nothing.
fn start_idle_threads(threads: usize) {
    let (sender, armed) = mpsc::channel();
    for _ in 0..threads {
        let sender = sender.clone();
        let idle = move || {
            sender
                .send(tickwheel::call_after(secs(60), || ()).cancel())
                .unwrap();
            loop {
                thread::park();
            }
        };
        thread::Builder::new()
            .stack_size(64 << 10)
            .spawn(idle)
            .unwrap();
    }
    assert!(armed.iter().take(threads).all(|cancelled| cancelled));
}
