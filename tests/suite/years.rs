//! Seeded random use of each kind of timer through twenty simulated years, against a sorted map.

use crate::{delay_queue::next, support::*};
use fastrand::Rng;
use std::{collections::BTreeMap, iter, pin::Pin, task::Poll};
use tickwheel::{
    DelayQueue, Duration, Instant, ManualClock, Sleep, TimerHandle, call_at, delay_queue::Key,
    sleep_until,
};

/// Timers that are numbered in the order of arming. Only pending ones are reset or cancelled.
trait Subject {
    fn arm(&mut self, number: usize, at: Instant);
    fn reset(&mut self, number: usize, at: Instant);
    fn cancel(&mut self, number: usize);
    /// Those that have fired since the last call, in order, with the time at which each did.
    fn fired(&mut self) -> Vec<(Instant, usize)>;
}

/// From a nanosecond to four years, often on the edge of a slot and often equal to another.
fn distance(random: &mut Rng) -> Duration {
    match random.u8(..4) {
        0 => ms(1 << (6 * random.u32(..7))) + random.u32(..3) * NANOSECOND - NANOSECOND,
        1 => ms(random.u64(1..4)),
        _ => Duration::from_nanos(1 + (random.u64(..) >> random.u32(7..64))),
    }
}

fn simulate<S: Subject>(new: fn() -> S) {
    for seed in 0..8 {
        let (clock, start, _guard) = manual_clock();
        let mut run = Run {
            subject: new(),
            clock,
            pending: BTreeMap::new(),
            armed: 0,
        };
        let mut random = Rng::with_seed(seed);
        // Steps grow through the run, so that every level wraps with timers on it.
        for longest in [ms(3), ms(200), secs(15), secs(900), 15 * HOUR, YEAR / 8] {
            (0..600).for_each(|_| run.step(&mut random, longest));
        }
        while start.elapsed() < 20 * YEAR {
            run.step(&mut random, YEAR / 4);
        }
        run.advance(10 * YEAR);
        assert!(run.pending.is_empty() && run.armed > 1000, "seed {seed}");
    }
}

struct Run<S> {
    subject: S,
    clock: ManualClock,
    pending: BTreeMap<usize, Instant>,
    armed: usize,
}

impl<S: Subject> Run<S> {
    fn step(&mut self, random: &mut Rng, longest: Duration) {
        let at = self.clock.now() + distance(random);
        let chosen = self.pending.range(random.usize(..=self.armed)..).next();
        match (random.u8(..10), chosen.map(|(&number, &due)| (number, due))) {
            (0, Some((number, _))) => {
                self.subject.cancel(number);
                self.pending.remove(&number);
            }
            (1, Some((number, _))) => {
                self.subject.reset(number, at);
                self.pending.insert(number, at);
            }
            (2, Some((_, due))) if due - self.clock.now() <= longest => {
                self.advance(due - self.clock.now() - NANOSECOND);
                self.advance(NANOSECOND);
            }
            (2..=4, _) => self.advance(longest.mul_f64(random.f64())),
            _ => {
                self.subject.arm(self.armed, at);
                self.pending.insert(self.armed, at);
                self.armed += 1;
            }
        }
    }

    fn advance(&mut self, duration: Duration) {
        self.clock.advance(duration);
        let (now, mut due) = (self.clock.now(), Vec::new());
        self.pending.retain(|&number, &mut at| {
            due.extend((at <= now).then_some((at, number)));
            at > now
        });
        due.sort();
        assert_eq!(self.subject.fired(), due);
    }
}

struct Sleeps(Vec<Option<Sleep>>, Log<(Instant, usize)>);

impl Subject for Sleeps {
    fn arm(&mut self, number: usize, at: Instant) {
        let waker = waker_fn(self.1.writer(move || (Instant::now(), number)));
        let mut nap = sleep_until(at);
        assert!(poll_with(&waker, &mut nap).is_pending());
        self.0.push(Some(nap));
    }

    fn reset(&mut self, number: usize, at: Instant) {
        Pin::new(self.0[number].as_mut().unwrap()).reset(at);
    }

    fn cancel(&mut self, number: usize) {
        self.0[number] = None;
    }

    fn fired(&mut self) -> Vec<(Instant, usize)> {
        let fired = self.1.take();
        for &(_, number) in &fired {
            assert!(
                Task::new()
                    .poll(&mut self.0[number].take().unwrap())
                    .is_ready()
            );
        }
        fired
    }
}

struct Callbacks(Vec<TimerHandle>, Log<(Instant, usize)>);

impl Subject for Callbacks {
    fn arm(&mut self, number: usize, at: Instant) {
        self.0
            .push(call_at(at, self.1.writer(move || (Instant::now(), number))));
    }

    fn reset(&mut self, number: usize, at: Instant) {
        assert!(self.0[number].reset(at - Instant::now()));
    }

    fn cancel(&mut self, number: usize) {
        assert!(self.0[number].cancel());
    }

    fn fired(&mut self) -> Vec<(Instant, usize)> {
        let fired = self.1.take();
        assert!(fired.iter().all(|&(_, number)| !self.0[number].cancel()));
        fired
    }
}

/// Its consumer polls only when woken, so a missing wake shows as a missing item.
struct Queue(DelayQueue<usize>, Vec<Key>, Task);

impl Subject for Queue {
    fn arm(&mut self, number: usize, at: Instant) {
        self.1.push(self.0.insert_at(number, at));
    }

    fn reset(&mut self, number: usize, at: Instant) {
        self.0.reset_at(&self.1[number], at);
    }

    fn cancel(&mut self, number: usize) {
        assert_eq!(self.0.remove(&self.1[number]).into_inner(), number);
    }

    fn fired(&mut self) -> Vec<(Instant, usize)> {
        let woken = self.2.is_woken();
        let pop = || match woken.then(|| self.2.poll(&mut next(&mut self.0)))? {
            Poll::Ready(Some(item)) => Some((item.deadline(), item.into_inner())),
            _ => None,
        };
        iter::from_fn(pop).collect()
    }
}

#[test]
fn sleeps() {
    simulate(|| Sleeps(Vec::new(), Log::new()));
}

#[test]
fn callbacks() {
    simulate(|| Callbacks(Vec::new(), Log::new()));
}

#[test]
fn a_delay_queue() {
    simulate(|| {
        let task = Task::new();
        task.waker.wake_by_ref();
        Queue(DelayQueue::new(), Vec::new(), task)
    });
}

#[test]
fn timeouts_between_the_ticks_of_an_interval() {
    let (clock, start, _guard) = manual_clock();
    let period = 7 * HOUR + NANOSECOND;
    let (mut ticks, mut random) = (tickwheel::interval(period), Rng::with_seed(1));
    clock.block_on(async {
        for count in 0..13_000 {
            assert_eq!(ticks.tick().await, start + count * period);
            let [limit, work] = [(); 2].map(|()| distance(&mut random).min(period));
            let outcome = tickwheel::timeout(limit, tickwheel::sleep(work)).await;
            assert_eq!(outcome.is_ok(), work <= limit);
            assert_eq!(start.elapsed(), count * period + limit.min(work));
        }
    });
    assert!(start.elapsed() > 10 * YEAR);
}
