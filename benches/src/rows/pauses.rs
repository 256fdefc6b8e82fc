//! W4: the longest single call on a wheel of a million timers, after histories that pile work up.

use std::hint::black_box;
use std::time::Instant;

use tickwheel::wheel::{Key, Wheel};

use crate::measure::{Dice, Round, Sample, Series, nanos};
use crate::peers::queues::{OURS, TICK};
use crate::suite::metric::LONGEST;
use crate::suite::{Case, contenders};

const LIVE: usize = 1_000_000;
const SECOND: u64 = 1000 * TICK;
const HOUR: u64 = 3600 * SECOND;

type History = fn(&mut Trial);

pub fn cases() -> Vec<Case> {
    let histories: [(_, History); 4] = [
        ("churn", churn),
        ("peek-far", peek_far),
        ("all-reset", all_reset),
        ("all-cancelled", all_cancelled),
    ];
    let case = |(name, history)| {
        Case::new(
            format!("W4/{name}"),
            contenders![OURS => |_| longest_call(history)],
        )
        .shows(&[LONGEST])
        .fixed_rounds(1)
    };
    histories.map(case).into()
}

/// The same calls are made three times and each one's shortest time kept, so that the longest is
/// the wheel's doing and not an interrupt's.
fn longest_call(history: History) -> Round {
    Box::new(move |_| {
        let mut shortest = Vec::new();
        for _ in 0..3 {
            let mut trial = Trial {
                wheel: Wheel::new(),
                dice: Dice::new(1),
                shortest,
                calls: 0,
            };
            history(&mut trial);
            assert_eq!(trial.calls, trial.shortest.len());
            shortest = trial.shortest;
        }
        Sample::default().with(Series::Delay, shortest.into_iter().reduce(f64::max))
    })
}

struct Trial {
    wheel: Wheel<u64>,
    dice: Dice,
    shortest: Vec<f64>,
    calls: usize,
}

impl Trial {
    fn call<R>(&mut self, call: impl FnOnce(&mut Wheel<u64>) -> R) -> R {
        let start = Instant::now();
        let result = black_box(call(&mut self.wheel));
        let time = nanos(start.elapsed());
        match self.shortest.get_mut(self.calls) {
            Some(shortest) => *shortest = time.min(*shortest),
            None => self.shortest.push(time),
        }
        self.calls += 1;
        result
    }

    fn deadline(&mut self, from: u64, span: u64) -> u64 {
        from + self.dice.below(span as usize) as u64
    }

    /// Inserts a timer whose value is its index.
    fn insert(&mut self, index: usize, from: u64, span: u64) -> Key {
        let deadline = self.deadline(from, span);
        self.call(|wheel| wheel.insert(deadline, index as u64))
    }

    fn fill(&mut self, from: u64, span: u64) -> Vec<Key> {
        (0..LIVE)
            .map(|index| self.insert(index, from, span))
            .collect()
    }

    fn pop(&mut self, now: u64) -> Option<u64> {
        self.call(|wheel| wheel.pop_expired(now))
    }

    fn peek(&mut self) -> Key {
        self.call(|wheel| wheel.next_deadline());
        self.call(|wheel| wheel.peek().unwrap().0)
    }

    fn cancel(&mut self, key: Key) {
        self.call(|wheel| wheel.cancel(key)).unwrap();
    }
}

/// Twenty seconds in which timers fire, are cancelled and are replaced.
fn churn(trial: &mut Trial) {
    let mut keys = trial.fill(0, 40 * SECOND);
    for now in (0..20 * SECOND).step_by(TICK as usize) {
        while let Some(index) = trial.pop(now) {
            keys[index as usize] = trial.insert(index as usize, now + SECOND, 40 * SECOND);
        }
        for _ in 0..10 {
            let index = trial.dice.below(LIVE);
            trial.cancel(keys[index]);
            keys[index] = trial.insert(index, now + SECOND, 40 * SECOND);
        }
        trial.call(|wheel| wheel.next_deadline());
    }
}

/// The first of the far timers is looked up and cancelled, and a near one comes and goes.
fn peek_far(trial: &mut Trial) {
    trial.fill(HOUR, 60 * SECOND);
    for now in (0..20 * TICK).step_by(TICK as usize) {
        let first = trial.peek();
        trial.cancel(first);
        trial.insert(LIVE, now, TICK);
        assert_eq!(trial.pop(now + TICK), Some(LIVE as u64));
    }
}

/// Timers that are due soon all move to later, and the clock jumps past where they were.
fn all_reset(trial: &mut Trial) {
    for key in trial.fill(SECOND, SECOND) {
        let deadline = trial.deadline(HOUR, 60 * SECOND);
        assert!(trial.call(|wheel| wheel.reset(key, deadline)));
    }
    assert_eq!(trial.pop(3 * SECOND), None);
    trial.peek();
}

/// All but the last timer are cancelled, and the clock jumps to that one.
fn all_cancelled(trial: &mut Trial) {
    let keys = trial.fill(SECOND, 60 * SECOND);
    let last = trial.insert(LIVE, HOUR, 1);
    keys.into_iter().for_each(|key| trial.cancel(key));
    assert_eq!(trial.peek(), last);
    assert_eq!(trial.pop(HOUR), Some(LIVE as u64));
}
