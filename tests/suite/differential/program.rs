//! A small language of futures, and its interpreter.

use crate::{
    library::{Library, Timer},
    runtimes::{Route, Sender},
};
use futures_util::{
    FutureExt, StreamExt,
    future::{self, BoxFuture},
    stream::{self, FuturesOrdered},
};
use std::{
    convert::identity,
    ops::Range,
    sync::{Arc, Mutex},
};
use tickwheel::{Duration, Instant};

#[derive(Clone, Debug)]
pub enum Program {
    Never,
    Yield,
    /// Spends this much of the task's budget.
    Spend(u32),
    /// Moves a paused clock on at once, as blocking moves the system's.
    Stall(Duration),
    Wait(Timer, Duration),
    /// Sends on the route with this index.
    Send(usize),
    Receive(usize),
    Timeout(Box<Program>, Duration),
    /// A `select!` that prefers the program to the timer.
    Select(Box<Program>, Timer, Duration),
    /// A `select!` that prefers the first program.
    Race(Box<[Program; 2]>),
    Sequence(Vec<Program>),
    Join(Vec<Program>),
    Unordered(Vec<Program>),
    Spawn(Box<Program>),
}

/// How each part of a program ended.
#[derive(Debug, PartialEq)]
pub enum Answer {
    Done,
    Elapsed,
    Branch(usize, Box<Answer>),
    All(Vec<Answer>),
    /// On a paused clock, an answer comes with its time.
    At(Duration, Box<Answer>),
}

#[derive(Clone, Copy)]
pub enum Clock {
    /// A delay counts from when its step begins. Answers are timed from this instant.
    Paused(Instant),
    /// Every delay counts from `origin`, so deadlines do not depend on the machine's speed. If
    /// `eager`, all timers are made at the start, and not when their steps begin.
    System { origin: Instant, eager: bool },
}

/// What the tasks of one run share.
pub struct World {
    library: Library,
    clock: Clock,
    senders: Mutex<Vec<Option<Sender>>>,
    replies: Mutex<Vec<Option<BoxFuture<'static, ()>>>>,
}

impl World {
    pub fn new(library: Library, clock: Clock, routes: &[Route]) -> Arc<Self> {
        let ends = routes.iter().map(|route| route.open());
        let (senders, replies) = ends.map(|(send, reply)| (Some(send), Some(reply))).unzip();
        let (senders, replies) = (Mutex::new(senders), Mutex::new(replies));
        Arc::new(Self {
            library,
            clock,
            senders,
            replies,
        })
    }

    pub fn send(&self, route: usize) {
        let send = self.senders.lock().unwrap()[route].take();
        send.unwrap()();
    }

    fn deadline(&self, delay: Duration) -> Instant {
        match self.clock {
            Clock::Paused(_) => now() + delay,
            Clock::System { origin, .. } => origin + delay,
        }
    }

    pub fn run(self: &Arc<Self>, program: Program) -> BoxFuture<'static, Answer> {
        let world = self.clone();
        match self.clock {
            Clock::System { eager: true, .. } => self.build(program),
            Clock::System { .. } => Box::pin(async move { world.build(program).await }),
            Clock::Paused(start) => Box::pin(async move {
                let answer = world.build(program).await;
                Answer::At(now() - start, answer.into())
            }),
        }
    }

    fn build(self: &Arc<Self>, program: Program) -> BoxFuture<'static, Answer> {
        let (library, run) = (self.library, |program| self.run(program));
        let run_all = |parts: Vec<Program>| Vec::from_iter(parts.into_iter().map(run));
        let or_elapsed = |answer: Option<Answer>| answer.unwrap_or(Answer::Elapsed);
        match program {
            Program::Never => future::pending().boxed(),
            Program::Yield => done(tokio::task::yield_now()),
            Program::Spend(units) => done(async move {
                for _ in 0..units {
                    tokio::task::consume_budget().await;
                }
            }),
            Program::Stall(time) => done(tokio::time::advance(time)),
            Program::Wait(timer, delay) => {
                let deadline = self.deadline(delay);
                let timer = library.timer(timer, deadline);
                done(timer.map(move |()| assert!(now() >= deadline, "early")))
            }
            Program::Send(route) => {
                let world = self.clone();
                done(async move { world.send(route) })
            }
            Program::Receive(route) => done(self.replies.lock().unwrap()[route].take().unwrap()),
            Program::Timeout(inner, delay) => library
                .timeout(self.deadline(delay), run(*inner))
                .map(or_elapsed)
                .boxed(),
            Program::Select(inner, timer, delay) => library
                .select(timer, self.deadline(delay), run(*inner))
                .map(or_elapsed)
                .boxed(),
            Program::Race(both) => {
                let [first, second] = both.map(run);
                Box::pin(async {
                    tokio::select! {
                        biased;
                        answer = first => Answer::Branch(0, answer.into()),
                        answer = second => Answer::Branch(1, answer.into()),
                    }
                })
            }
            Program::Sequence(parts) => {
                let answers = stream::iter(run_all(parts)).then(identity);
                answers.collect().map(Answer::All).boxed()
            }
            Program::Join(parts) => future::join_all(run_all(parts)).map(Answer::All).boxed(),
            // This is a `FuturesUnordered` that puts its outputs back in order.
            Program::Unordered(parts) => FuturesOrdered::from_iter(run_all(parts))
                .collect()
                .map(Answer::All)
                .boxed(),
            Program::Spawn(inner) => tokio::spawn(run(*inner)).map(Result::unwrap).boxed(),
        }
    }
}

fn now() -> Instant {
    tokio::time::Instant::now().into()
}

fn done(step: impl Future<Output = ()> + Send + 'static) -> BoxFuture<'static, Answer> {
    step.map(|()| Answer::Done).boxed()
}

/// The timers that keep to a deadline given as an `Instant`.
pub fn any_timer(random: &mut fastrand::Rng) -> Timer {
    [Timer::Sleep, Timer::Reset, Timer::Interval, Timer::Queue][random.usize(..4)]
}

pub fn seeds(count: u64) -> Range<u64> {
    let factor = std::env::var("TICKWHEEL_SEEDS").map_or(1, |factor| factor.parse().unwrap());
    0..count * factor
}
