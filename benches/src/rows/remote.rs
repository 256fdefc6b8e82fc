//! C2: timers handed to an event loop by other threads.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Barrier, mpsc};
use std::thread;
use std::time::Instant;

use mio::{Events, Poll, Token, Waker};
use tickwheel::Reactor;

use super::names::count;
use crate::measure::{Sample, Series, Stopwatch, ms, nanos};
use crate::suite::metric::{CPU, P99, TIME};
use crate::suite::{Case, Entrant, Role, contenders};

const OURS: Entrant<Reactor<u64>> = Entrant::new(Role::Ours, "tickwheel");
const CHANNEL: Entrant<ChannelLoop> = Entrant::new(Role::Peer, "channel-and-heap");

const TIMERS: u64 = 1_024_000;
/// A producer reads the clock, and times a call, once in so many timers.
const STRIDE: u64 = 16;

pub fn cases() -> Vec<Case> {
    let case = |producers| {
        let all = contenders![OURS, CHANNEL => |it| Box::new(move |_| hand_over(it, producers))];
        Case::new(format!("C2/remote/{}-producers", count(producers)), all)
            .shows(&[CPU, TIME, P99])
            .fixed_rounds(3)
    };
    vec![case(1), case(4), case(100), case(1000).on_demand()]
}

trait EventLoop {
    type Time: Copy;

    fn new() -> Self;
    fn time(at: Instant) -> Self::Time;
    fn producer(&mut self) -> impl Fn(Self::Time, u64) + Send + use<Self>;
    /// Waits once, and fires what is then due.
    fn turn(&mut self, events: &mut Events, fire: impl FnMut(u64));
}

impl EventLoop for Reactor<u64> {
    type Time = tickwheel::Instant;

    fn new() -> Self {
        Reactor::new().unwrap()
    }

    fn time(at: Instant) -> Self::Time {
        at.into()
    }

    fn producer(&mut self) -> impl Fn(Self::Time, u64) + Send + use<> {
        let remote = self.remote();
        move |at, value| assert!(remote.insert(at, value).is_ok())
    }

    fn turn(&mut self, events: &mut Events, fire: impl FnMut(u64)) {
        self.poll(events, None).unwrap();
        std::iter::from_fn(|| self.pop_expired()).for_each(fire);
    }
}

/// What one writes without a library: std's unbounded channel, a `BinaryHeap`, and a `mio::Waker`
/// that is used once per turn at most.
struct ChannelLoop {
    poll: Poll,
    notifier: Arc<(Waker, AtomicBool)>,
    sender: mpsc::Sender<(Instant, u64)>,
    receiver: mpsc::Receiver<(Instant, u64)>,
    heap: BinaryHeap<Reverse<(Instant, u64)>>,
}

impl EventLoop for ChannelLoop {
    type Time = Instant;

    fn new() -> Self {
        let poll = Poll::new().unwrap();
        let waker = Waker::new(poll.registry(), Token(0)).unwrap();
        let (sender, receiver) = mpsc::channel();
        Self {
            poll,
            notifier: Arc::new((waker, false.into())),
            sender,
            receiver,
            heap: [].into(),
        }
    }

    fn time(at: Instant) -> Instant {
        at
    }

    fn producer(&mut self) -> impl Fn(Instant, u64) + Send + use<> {
        let (sender, notifier) = (self.sender.clone(), Arc::clone(&self.notifier));
        move |at, value| {
            sender.send((at, value)).unwrap();
            let (waker, notified) = &*notifier;
            if !notified.load(SeqCst) && !notified.swap(true, SeqCst) {
                waker.wake().unwrap();
            }
        }
    }

    fn turn(&mut self, events: &mut Events, mut fire: impl FnMut(u64)) {
        let wait = self
            .heap
            .peek()
            .map(|first| first.0.0.saturating_duration_since(Instant::now()));
        self.poll.poll(events, wait).unwrap();
        self.notifier.1.store(false, SeqCst);
        self.heap.extend(self.receiver.try_iter().map(Reverse));
        let now = Instant::now();
        while self.heap.peek().is_some_and(|first| first.0.0 <= now) {
            fire(self.heap.pop().unwrap().0.1);
        }
    }
}

/// Producers submit timers of 1 ms as fast as they can, until the loop has fired them all. The
/// delays are the times of single calls, a reading of the clock included.
fn hand_over<L: EventLoop>(_: &Entrant<L>, producers: usize) -> Sample {
    let mut event_loop = L::new();
    let mut events = Events::with_capacity(8);
    let each = TIMERS / producers as u64;
    // Passed twice, so that starting and ending threads is not measured.
    let gate = &Barrier::new(producers + 1);
    thread::scope(|scope| {
        let start = |producer| {
            let insert = event_loop.producer();
            scope.spawn(move || {
                let mut calls = Vec::with_capacity((each / STRIDE) as usize);
                gate.wait();
                for first in (producer * each..(producer + 1) * each).step_by(STRIDE as usize) {
                    let at = L::time(Instant::now() + ms(1));
                    // Each position is timed equally often: a thread's first call is not typical.
                    let timed = first + (producer + first / STRIDE) % STRIDE;
                    (first..timed).for_each(|value| insert(at, value));
                    let began = Instant::now();
                    insert(at, timed);
                    calls.push(nanos(began.elapsed()));
                    (timed + 1..first + STRIDE).for_each(|value| insert(at, value));
                }
                gate.wait();
                calls
            })
        };
        let threads: Vec<_> = (0..producers as u64).map(start).collect();
        thread::sleep(ms(20));

        let stopwatch = Stopwatch::of_all_threads();
        gate.wait();
        let (mut fired, mut sum) = (0, 0);
        while fired < TIMERS {
            event_loop.turn(&mut events, |value| (fired, sum) = (fired + 1, sum + value));
        }
        let spent = stopwatch.read();
        gate.wait();
        assert_eq!(sum, TIMERS * (TIMERS - 1) / 2);

        let calls = threads
            .into_iter()
            .flat_map(|thread| thread.join().unwrap());
        spent
            .with(Series::Operations, [TIMERS as f64])
            .with(Series::Delay, calls)
    })
}
