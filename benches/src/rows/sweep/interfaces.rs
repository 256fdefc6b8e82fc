//! Every way to hold a timer in tickwheel, behind one trait.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::mpsc;
use std::task::Context;
use std::thread;

use mio::Events;
use tickwheel::wheel::{Key, Wheel};
use tickwheel::{
    DelayQueue, Driver, Instant, ManualClock, Reactor, Remote, RemoteKey, Sleep, TimerHandle,
    delay_queue,
};

use crate::measure::{tally, us};

pub type Canceller<H> = Box<dyn Fn(H) -> bool + Send>;

/// `reset` and `cancel` tell whether the timer was still pending.
pub trait Interface: 'static {
    type Handle: Send;

    fn new() -> Self;

    fn now(&mut self) -> Instant {
        Instant::now()
    }

    fn arm(&mut self, at: Instant, cx: &mut Context<'_>) -> Self::Handle;
    fn reset(&mut self, handle: &mut Self::Handle, at: Instant, cx: &mut Context<'_>) -> bool;
    fn cancel(&mut self, handle: Self::Handle) -> bool;

    /// Cancels from another thread, if the interface can.
    fn canceller(&self) -> Option<Canceller<Self::Handle>> {
        None
    }

    /// Waits until all of `handles`, which are due by `last`, have fired, and takes them.
    async fn fire(&mut self, handles: &mut Vec<Self::Handle>, last: Instant);
    /// How many timers remain once all work in other threads is done.
    fn left(&mut self) -> usize;
}

/// The wheel's clock moves only to fire timers.
pub struct OnWheel {
    wheel: Wheel<()>,
    origin: Instant,
    now: Instant,
}

impl OnWheel {
    fn nanos(&self, at: Instant) -> u64 {
        (at - self.origin).as_nanos() as u64
    }
}

impl Interface for OnWheel {
    type Handle = Key;

    fn new() -> Self {
        let now = Instant::now();
        Self {
            wheel: Wheel::new(),
            origin: now,
            now,
        }
    }

    fn now(&mut self) -> Instant {
        self.now
    }

    fn arm(&mut self, at: Instant, _: &mut Context<'_>) -> Key {
        self.wheel.insert(self.nanos(at), ())
    }

    fn reset(&mut self, key: &mut Key, at: Instant, _: &mut Context<'_>) -> bool {
        self.wheel.reset(*key, self.nanos(at))
    }

    fn cancel(&mut self, key: Key) -> bool {
        self.wheel.cancel(key).is_some()
    }

    async fn fire(&mut self, keys: &mut Vec<Key>, last: Instant) {
        self.now = last;
        let now = self.nanos(self.now);
        keys.drain(..)
            .for_each(|_| self.wheel.pop_expired(now).unwrap());
    }

    fn left(&mut self) -> usize {
        self.wheel.len()
    }
}

pub struct OnReactor(Reactor<()>, Events);

impl Interface for OnReactor {
    type Handle = Key;

    fn new() -> Self {
        Self(Reactor::new().unwrap(), Events::with_capacity(8))
    }

    fn arm(&mut self, at: Instant, _: &mut Context<'_>) -> Key {
        self.0.insert(at, ())
    }

    fn reset(&mut self, key: &mut Key, at: Instant, _: &mut Context<'_>) -> bool {
        self.0.reset(*key, at)
    }

    fn cancel(&mut self, key: Key) -> bool {
        self.0.cancel(key).is_some()
    }

    async fn fire(&mut self, keys: &mut Vec<Key>, _: Instant) {
        for _ in keys.drain(..) {
            while self.0.pop_expired().is_none() {
                self.0.poll(&mut self.1, None).unwrap();
            }
        }
    }

    fn left(&mut self) -> usize {
        self.0.len()
    }
}

/// A reactor on a thread of its own. A timer whose payload is `true` asks it for a report.
pub struct OnRemote {
    remote: Remote<bool>,
    /// Timers fired since the last report, and timers left.
    reports: mpsc::Receiver<(usize, usize)>,
}

impl OnRemote {
    fn report_at(&self, at: Instant) -> (usize, usize) {
        self.remote.insert(at, true).unwrap();
        self.reports.recv().unwrap()
    }
}

impl Interface for OnRemote {
    type Handle = RemoteKey;

    fn new() -> Self {
        let mut reactor = Reactor::new().unwrap();
        let remote = reactor.remote();
        let (report, reports) = mpsc::channel();
        thread::spawn(move || {
            let (mut events, mut fired) = (Events::with_capacity(8), 0);
            loop {
                match reactor.pop_expired() {
                    Some(true) => report
                        .send((std::mem::take(&mut fired), reactor.len()))
                        .unwrap(),
                    Some(false) => fired += 1,
                    None => reactor.poll(&mut events, None).unwrap(),
                }
            }
        });
        Self { remote, reports }
    }

    fn arm(&mut self, at: Instant, _: &mut Context<'_>) -> RemoteKey {
        self.remote.insert(at, false).unwrap()
    }

    fn reset(&mut self, key: &mut RemoteKey, at: Instant, _: &mut Context<'_>) -> bool {
        self.remote.reset(*key, at)
    }

    fn cancel(&mut self, key: RemoteKey) -> bool {
        self.remote.cancel(key)
    }

    fn canceller(&self) -> Option<Canceller<RemoteKey>> {
        let remote = self.remote.clone();
        Some(Box::new(move |key| remote.cancel(key)))
    }

    async fn fire(&mut self, keys: &mut Vec<RemoteKey>, last: Instant) {
        assert_eq!(self.report_at(last).0, keys.drain(..).len());
    }

    fn left(&mut self) -> usize {
        self.report_at(Instant::now()).1
    }
}

/// Sleeps, all polled with one task's waker.
pub struct Futures(Option<ManualClock>);

impl Futures {
    pub fn on_manual_clock() -> Self {
        let clock = ManualClock::new();
        std::mem::forget(clock.enter());
        Self(Some(clock))
    }
}

impl Interface for Futures {
    type Handle = Sleep;

    fn new() -> Self {
        Self(None)
    }

    fn arm(&mut self, at: Instant, cx: &mut Context<'_>) -> Sleep {
        let mut sleep = tickwheel::sleep_until(at);
        assert!(Pin::new(&mut sleep).poll(cx).is_pending() || at <= Instant::now());
        sleep
    }

    fn reset(&mut self, sleep: &mut Sleep, at: Instant, cx: &mut Context<'_>) -> bool {
        Pin::new(&mut *sleep).reset(at);
        Pin::new(sleep).poll(cx).is_pending()
    }

    // Dropping tells nothing, so `left` is the only check.
    fn cancel(&mut self, _: Sleep) -> bool {
        true
    }

    fn canceller(&self) -> Option<Canceller<Sleep>> {
        Some(Box::new(|_| true))
    }

    async fn fire(&mut self, sleeps: &mut Vec<Sleep>, last: Instant) {
        if let Some(clock) = &self.0 {
            clock.advance(last - clock.now());
        }
        for sleep in sleeps.drain(..) {
            sleep.await;
        }
    }

    fn left(&mut self) -> usize {
        Driver::current().stats().pending as usize
    }
}

pub struct OnDelayQueue(DelayQueue<()>);

impl Interface for OnDelayQueue {
    type Handle = delay_queue::Key;

    fn new() -> Self {
        Self(DelayQueue::new())
    }

    fn arm(&mut self, at: Instant, _: &mut Context<'_>) -> Self::Handle {
        self.0.insert_at((), at)
    }

    // Panics if the timer is gone.
    fn reset(&mut self, key: &mut Self::Handle, at: Instant, _: &mut Context<'_>) -> bool {
        self.0.reset_at(key, at);
        true
    }

    fn cancel(&mut self, key: Self::Handle) -> bool {
        self.0.try_remove(&key).is_some()
    }

    async fn fire(&mut self, keys: &mut Vec<Self::Handle>, _: Instant) {
        for _ in keys.drain(..) {
            poll_fn(|cx| self.0.poll_expired(cx)).await.unwrap();
        }
    }

    fn left(&mut self) -> usize {
        self.0.len()
    }
}

pub struct Callbacks {
    /// What the tally comes to once every callback has run or been cancelled elsewhere.
    expected: u64,
}

impl Callbacks {
    fn settle(&self) {
        while tally::total() < self.expected {
            thread::sleep(us(500));
        }
        assert_eq!(tally::total(), self.expected);
    }
}

impl Interface for Callbacks {
    type Handle = TimerHandle;

    fn new() -> Self {
        Self { expected: 0 }
    }

    fn arm(&mut self, at: Instant, _: &mut Context<'_>) -> TimerHandle {
        self.expected += 1;
        tickwheel::call_at(at, tally::add)
    }

    fn reset(&mut self, handle: &mut TimerHandle, at: Instant, _: &mut Context<'_>) -> bool {
        handle.reset(at.saturating_duration_since(Instant::now()))
    }

    fn cancel(&mut self, handle: TimerHandle) -> bool {
        let cancelled = handle.cancel();
        self.expected -= u64::from(cancelled);
        cancelled
    }

    fn canceller(&self) -> Option<Canceller<TimerHandle>> {
        Some(Box::new(|handle| {
            tally::add();
            handle.cancel()
        }))
    }

    async fn fire(&mut self, handles: &mut Vec<TimerHandle>, last: Instant) {
        thread::sleep(last.saturating_duration_since(Instant::now()));
        self.settle();
        handles.clear();
    }

    fn left(&mut self) -> usize {
        self.settle();
        Driver::current().stats().pending as usize
    }
}
