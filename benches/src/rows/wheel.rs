//! W: the wheel against other timer data structures.

use std::time::{Duration, Instant};

use super::count;
use crate::measure::{Dice, cost, cost_of, heap, nanos};
use crate::peers::queues::*;
use crate::suite::metric::{BYTES, COST, PAUSE};
use crate::suite::{Case, Entrant, Goal, Sample, contenders};

/// A minute, in ticks.
const MINUTE: u64 = 60_000;
const MILLION: usize = 1_000_000;

pub fn cases() -> Vec<Case> {
    let twice = Goal::beats_best(2.0);
    let level = Goal::beats_best(1.0);
    let churning = |id, live| {
        let work = format!("cancel + insert at random, {} live", count(live));
        Case::new(
            id,
            work,
            contenders![OURS, TIMER_QUEUE, NEXUS => |it| churn(it, live)],
        )
    };
    let expiring = |id, timers, ticks| {
        let all = contenders![OURS, TIMER_QUEUE, NEXUS => |it| life(it, timers, ticks, false)];
        Case::new(id, format!("expire, {}", load(timers, ticks)), all)
    };
    let pausing = |timers, all| {
        Case::new("W4", format!("1 ms steps, {}", load(timers, MINUTE)), all).rounds(1)
    };
    let living = |timers, ticks| {
        let all = contenders![
            OURS, TIMER_QUEUE, NEXUS, SLAB_WHEEL, HASH_WHEEL, KEYLESS, HEAP, TREE
                => |it| life(it, timers, ticks, true)
        ];
        Case::new(
            "W6",
            format!("insert + expire, {}", load(timers, ticks)),
            all,
        )
    };
    vec![
        churning("W1", MILLION).shows(COST, [twice]),
        expiring("W2", MILLION, MINUTE).shows(COST, [twice]),
        churning("W3", 1000).shows(COST, [level]),
        expiring("W3", 1000, 60).shows(COST, [level]),
        expiring("W3", 1000, MINUTE).shows(COST, [level]),
        pausing(
            MILLION,
            contenders![OURS, TIMER_QUEUE, NEXUS => |it| pause(it, MILLION)],
        )
        .shows(PAUSE, [Goal::beats_best(20.0)]),
        pausing(
            10 * MILLION,
            contenders![OURS => |it| pause(it, 10 * MILLION)],
        )
        .shows(PAUSE, [Goal::at_most(1e6)]),
        Case::new(
            "W5",
            "memory per timer, 1M live",
            contenders![OURS, TIMER_QUEUE, NEXUS => |it| memory(it, MILLION)],
        )
        .shows(BYTES, [Goal::at_most(36.0)])
        .rounds(1),
        living(1000, 60).shows(COST, [level]),
        living(100_000, MINUTE).shows(COST, [level]),
        living(MILLION, MINUTE).shows(COST, [twice]),
        living(10 * MILLION, MINUTE).shows(COST, [twice]).rounds(1),
    ]
}

fn load(timers: usize, ticks: u64) -> String {
    format!("{} over {:?}", count(timers), Duration::from_millis(ticks))
}

/// A queue, and the time that it has been brought to.
struct Bench<Q> {
    queue: Q,
    now: u64,
    dice: Dice,
}

impl<Q: Queue> Bench<Q> {
    fn new() -> Self {
        Self {
            queue: Q::new(),
            now: 0,
            dice: Dice::new(1),
        }
    }

    /// Random deadlines in the next `ticks`. Each payload is the deadline in nanoseconds.
    fn timers(&mut self, count: usize, ticks: u64) -> Vec<(Q::Time, u64)> {
        let timer = |_| {
            let deadline = self.now + 1 + self.dice.below((ticks * TICK) as usize) as u64;
            (self.queue.time(deadline), deadline)
        };
        (0..count).map(timer).collect()
    }

    /// Inserts timers, then expires them all a tick at a time. Returns the time taken by each half.
    fn pass(&mut self, count: usize, ticks: u64, mut stepped: impl FnMut()) -> [Duration; 2] {
        let timers = self.timers(count, ticks);
        let step = |tick| self.queue.time(self.now + tick * TICK);
        let steps: Vec<_> = (1..=ticks).map(step).collect();
        let (mut now, mut fired) = (self.now, 0);

        let start = Instant::now();
        for &(at, value) in &timers {
            self.queue.add(at, value);
        }
        let inserted = Instant::now();
        stepped();
        for &step in &steps {
            now += TICK;
            self.queue.expire(step, |deadline| {
                assert!(now.wrapping_sub(deadline) < TICK, "fired in the wrong step");
                fired += 1;
            });
            stepped();
        }
        let expiring = inserted.elapsed();

        assert_eq!(fired, count);
        self.now = now;
        [inserted - start, expiring]
    }
}

fn churn<Q: Cancel>(_: &Entrant<Q>, live: usize) -> Sample {
    let mut bench = Bench::<Q>::new();
    // Drawn beforehand, so that the dice are not timed. With eight draws for each timer, nearly all
    // are picked.
    let timers = bench.timers((8 * live).max(1 << 16), MINUTE);
    let pick = |(at, _)| (bench.dice.below(live), at);
    let draws: Vec<_> = timers.into_iter().map(pick).collect();
    let mut queue = bench.queue;
    let arm = |index: usize| Some(queue.arm(draws[index].1, index as u64));
    let mut keys: Vec<_> = (0..live).map(arm).collect();
    let mut draws = draws.iter().cycle();
    let mut replace = move || {
        let &(index, at) = draws.next().unwrap();
        let key = &mut keys[index];
        assert!(queue.disarm(key.take().unwrap()) == Some(index as u64));
        *key = Some(queue.arm(at, index as u64));
    };
    // Until most timers have been replaced once, storage still lies in insertion order.
    (0..live).for_each(|_| replace());
    Sample::of(COST, cost_of(replace))
}

fn life<Q: Queue>(_: &Entrant<Q>, timers: usize, ticks: u64, with_insert: bool) -> Sample {
    let mut bench = Bench::<Q>::new();
    let mut pass = || match bench.pass(timers, ticks, || ()) {
        [inserting, expiring] if with_insert => inserting + expiring,
        [_, expiring] => expiring,
    };
    let per_pass = match timers {
        ..MILLION => cost(&mut |passes| (0..passes).map(|_| pass()).sum()),
        _ => nanos(pass()),
    };
    Sample::of(COST, per_pass / timers as f64)
}

/// The same work is done three times and each step's shortest time kept, so that the longest step
/// is the queue's doing and not an interrupt's.
fn pause<Q: Queue>(_: &Entrant<Q>, timers: usize) -> Sample {
    let mut shortest = vec![Duration::MAX; MINUTE as usize];
    for _ in 0..3 {
        let mut marks = Vec::with_capacity(shortest.len() + 1);
        Bench::<Q>::new().pass(timers, MINUTE, || marks.push(Instant::now()));
        for (step, ends) in shortest.iter_mut().zip(marks.windows(2)) {
            *step = (ends[1] - ends[0]).min(*step);
        }
    }
    Sample::of(PAUSE, nanos(shortest.into_iter().max().unwrap()))
}

fn memory<Q: Queue>(_: &Entrant<Q>, live: usize) -> Sample {
    heap::watch();
    let mut bench = Bench::<Q>::new();
    for (at, value) in bench.timers(live, MINUTE) {
        bench.queue.add(at, value);
    }
    let bytes = heap::bytes();
    let mut held = 0;
    bench
        .queue
        .expire(bench.queue.time(MINUTE * TICK), |_| held += 1);
    assert_eq!(held, live);
    Sample::of(BYTES, bytes / live as f64)
}
