//! W1, W2, W5, W6 and X1: the wheel against other timer data structures.
//!
//! A fixed number of timers is pending. The clock moves 1 ms at a time, and every timer that fires
//! or is cancelled is replaced. An operation is the whole life of one timer.

use std::thread;
use std::time::Duration;

use super::names::count;
use crate::measure::{Dice, Lengths, Round, ms, observe, tally, with_bytes};
use crate::peers::queues::*;
use crate::suite::metric::BYTES;
use crate::suite::{Case, Entrant, contenders};

const MILLION: usize = 1_000_000;

/// Rates of cancellation, as cancels for each pending timer in the length of the shortest. With
/// lengths of up to twice the shortest, these let one timer in 700 fire, half of them, and all.
const REPLACED: f64 = 5.0;
const HALF_FIRE: f64 = 0.47;
const ALL_FIRE: f64 = 0.0;

type Shape = fn(Duration) -> Lengths;

#[derive(Clone, Copy)]
struct Load {
    live: usize,
    lengths: Lengths,
    cancels_per_tick: f64,
    /// Timers that must end before the clock has passed the first ones' deadlines.
    warm_up: usize,
}

impl Load {
    /// More timers are longer ones, as in a server.
    fn new(live: usize, cancel_rate: f64, shape: Shape) -> Self {
        let shortest = (live as u64 / 20).clamp(100, 30_000);
        Self {
            live,
            lengths: shape(ms(shortest)),
            cancels_per_tick: cancel_rate * live as f64 / shortest as f64,
            warm_up: (live as f64 * (1.5 + cancel_rate)) as usize,
        }
    }

    /// Long enough to replace every timer several times.
    fn length(self) -> Duration {
        ms((self.live as u64 / 1000).max(300))
    }
}

fn uniform(shortest: Duration) -> Lengths {
    Lengths::Uniform(shortest, 2 * shortest)
}

pub fn cases() -> Vec<Case> {
    let churning = |name: &str, load: Load| {
        let all = contenders![OURS, TIMER_QUEUE, NEXUS => |it| churn(it, load)];
        Case::new(format!("{name}/{}", count(load.live)), all).lasts(load.length())
    };
    let living = |row, live| {
        let load = Load::new(live, ALL_FIRE, uniform);
        let all = contenders![
            OURS, TIMER_QUEUE, NEXUS, SLAB_WHEEL, HASH_WHEEL, HEAP, TREE, KEYLESS
                => |it| fire_and_forget(it, load)
        ];
        Case::new(format!("{row}/life/{}", count(live)), all).lasts(load.length())
    };
    let mut cases = Vec::new();
    for (name, rate) in [
        ("W1/replaced", REPLACED),
        ("W2/all-fire", ALL_FIRE),
        ("W2/half-fire", HALF_FIRE),
    ] {
        let sizes = [1000, 100_000, MILLION];
        cases.extend(sizes.map(|live| churning(name, Load::new(live, rate, uniform))));
    }
    let memory = contenders![OURS, TIMER_QUEUE => |it| memory(it)];
    cases.push(
        Case::new("W5/memory/1M", memory)
            .shows(&[BYTES])
            .fixed_rounds(10),
    );
    cases.push(living("W6", MILLION));

    let mut sweep = Vec::from([1000, 100_000, 10 * MILLION].map(|live| living("X1", live)));
    let shapes: [(_, Shape); 3] = [
        ("X1/fixed", Lengths::Fixed),
        ("X1/uniform", uniform),
        ("X1/log-uniform", Lengths::LogUniform),
    ];
    for (name, shape) in shapes {
        let sizes = [10, 100, 1000, 10_000, 100_000, MILLION];
        sweep.extend(sizes.map(|live| churning(name, Load::new(live, HALF_FIRE, shape))));
    }
    cases.extend(sweep.into_iter().map(Case::on_demand));
    cases
}

/// The clock, and the source of timers. A timer's value holds its index and the tick it is due in.
struct Clock {
    now: u64,
    lengths: Lengths,
    dice: Dice,
}

impl Clock {
    fn new(load: Load) -> Self {
        Self {
            now: 0,
            lengths: load.lengths,
            dice: Dice::new(1),
        }
    }

    /// The deadline and value of a timer that was pending when the clock started.
    fn first_timer(&mut self, index: usize) -> (u64, u64) {
        Self::timer(self.dice.remainder(self.lengths).as_nanos() as u64, index)
    }

    #[inline(always)]
    fn next_timer(&mut self, index: usize) -> (u64, u64) {
        Self::timer(self.now + self.dice.nanos(self.lengths), index)
    }

    #[inline(always)]
    fn timer(deadline: u64, index: usize) -> (u64, u64) {
        (deadline, deadline.div_ceil(TICK) << 32 | index as u64)
    }

    /// The index of a timer that has just fired.
    #[inline(always)]
    fn fired(&self, value: u64) -> usize {
        let tick = (self.now / TICK) as u32;
        assert!(
            (value >> 32) as u32 == tick,
            "a timer fired in the wrong tick"
        );
        value as u32 as usize
    }
}

fn churn<Q: Cancel>(_: &Entrant<Q>, load: Load) -> Round {
    thread::spawn(move || {
        let (mut queue, mut clock, mut due) = (Q::default(), Clock::new(load), Vec::new());
        let arm = |index| {
            let (deadline, value) = clock.first_timer(index);
            Some(queue.arm(deadline, value))
        };
        let mut keys: Vec<_> = (0..load.live).map(arm).collect();
        let mut cancels_owed = 0.0;
        loop {
            clock.now += TICK;
            queue.expire(clock.now, &mut due);
            cancels_owed += load.cancels_per_tick;
            let cancels = cancels_owed as u64;
            cancels_owed -= cancels as f64;
            tally::add(due.len() as u64 + cancels);
            for value in due.drain(..) {
                let index = clock.fired(value);
                queue.release(keys[index].take().unwrap());
                let (deadline, value) = clock.next_timer(index);
                keys[index] = Some(queue.arm(deadline, value));
            }
            for _ in 0..cancels {
                let index = clock.dice.below(load.live);
                let value = queue.disarm(keys[index].take().unwrap());
                assert!(value.is_some_and(|value| value as u32 == index as u32));
                let (deadline, value) = clock.next_timer(index);
                keys[index] = Some(queue.arm(deadline, value));
            }
        }
    });
    observe(ms(20), load.warm_up)
}

/// No key is kept, so structures that have none can take part.
fn fire_and_forget<Q: Queue>(_: &Entrant<Q>, load: Load) -> Round {
    thread::spawn(move || {
        let (mut queue, mut clock, mut due) = (Q::default(), Clock::new(load), Vec::new());
        for index in 0..load.live {
            let (deadline, value) = clock.first_timer(index);
            queue.add(deadline, value);
        }
        loop {
            clock.now += TICK;
            queue.expire(clock.now, &mut due);
            tally::add(due.len() as u64);
            for value in due.drain(..) {
                let (deadline, value) = clock.next_timer(clock.fired(value));
                queue.add(deadline, value);
            }
        }
    });
    observe(ms(20), load.warm_up)
}

/// The most that the structure holds in the steady state of W1, without the workload's keys.
fn memory<Q: Cancel>(entrant: &Entrant<Q>) -> Round {
    let load = Load::new(MILLION, REPLACED, uniform);
    with_bytes(MILLION, size_of::<Option<Q::Key>>(), || {
        churn(entrant, load)
    })
}
