//! A reactor inside a mio `Poll`, which is edge-triggered.

use crate::{
    reactor::{io_tokens, readable_socket, turn},
    support::*,
};
use mio::{Events, Interest, Poll, Token, event::Source};
use std::thread;
use tickwheel::{Duration, Instant, Reactor};

/// Someone else's poller, with a waker of its own, that watches one source.
pub struct Outer {
    poll: Poll,
    _waker: mio::Waker,
}

impl Outer {
    pub fn watching(source: &mut impl Source) -> Self {
        let poll = Poll::new().unwrap();
        let _waker = mio::Waker::new(poll.registry(), Token(0)).unwrap();
        poll.registry()
            .register(source, Token(1), Interest::READABLE)
            .unwrap();
        Self { poll, _waker }
    }

    pub fn is_told_within(&mut self, limit: Duration) -> bool {
        let mut events = Events::with_capacity(4);
        self.poll.poll(&mut events, Some(limit)).unwrap();
        !events.is_empty()
    }

    #[track_caller]
    pub fn wait(&mut self) {
        assert!(
            self.is_told_within(PATIENCE),
            "the outer poller was not told"
        );
    }

    /// Checks that the source falls silent after a few more turns.
    #[track_caller]
    pub fn assert_comes_to_rest(&mut self, mut turn: impl FnMut()) {
        let rests = (0..5).any(|_| !self.is_told_within(ms(10)) || (turn(), false).1);
        assert!(rests, "the source is readable for ever");
    }

    fn collect<T>(&mut self, reactor: &mut Reactor<T>, count: usize) -> Vec<T> {
        let (mut events, mut values) = (Events::with_capacity(8), Vec::new());
        while values.len() < count {
            self.wait();
            values.extend(turn(reactor, &mut events, Duration::ZERO));
        }
        values
    }
}

#[test]
fn inserts_and_resets_set_the_alarm_themselves() {
    for wait in WAITS {
        let mut reactor = Reactor::builder().wait(wait).build().unwrap();
        reactor.insert(Instant::now() + ms(1), "before nesting");
        let mut outer = Outer::watching(&mut reactor);
        assert_eq!(outer.collect(&mut reactor, 1), ["before nesting"]);

        let distant = reactor.insert(Instant::now() + HOUR, "reset");
        for at in [
            Instant::now() + ms(2),
            Instant::now() - HOUR,
            Instant::now() - HOUR,
        ] {
            reactor.insert(at, "inserted");
            assert_eq!(outer.collect(&mut reactor, 1), ["inserted"]);
        }
        assert!(reactor.reset(distant, Instant::now() + ms(1)));
        assert_eq!(outer.collect(&mut reactor, 1), ["reset"]);
    }
}

#[test]
fn every_timer_of_a_random_stream_gets_its_edge() {
    let (mut reactor, mut random) = (Reactor::new().unwrap(), fastrand::Rng::with_seed(1));
    let mut outer = Outer::watching(&mut reactor);
    for _ in 0..200 {
        let mut soon = || Instant::now() + us(random.u64(..600)) - us(100);
        let keys = [(); 4].map(|()| reactor.insert(soon(), ()));
        reactor.cancel(keys[0]);
        reactor.reset(keys[1], soon());
        assert_eq!(outer.collect(&mut reactor, 3).len(), 3);
    }
}

#[test]
fn timers_that_are_left_unpopped_ask_again() {
    let mut reactor = Reactor::new().unwrap();
    let (mut outer, now) = (Outer::watching(&mut reactor), Instant::now());
    (0..5).for_each(|n| _ = reactor.insert(now, n));
    for n in 0..5 {
        outer.wait();
        reactor
            .poll(&mut Events::with_capacity(8), Some(Duration::ZERO))
            .unwrap();
        assert_eq!(reactor.pop_expired(), Some(n));
    }
}

#[test]
fn remotes_reach_the_outer_poller() {
    let mut reactor = Reactor::builder().remote_capacity(4).build().unwrap();
    let remote = reactor.remote();
    remote.insert(Instant::now() + ms(1), 0).unwrap();
    let mut outer = Outer::watching(&mut reactor);
    assert_eq!(outer.collect(&mut reactor, 1), [0]);
    thread::scope(|scope| {
        scope.spawn(|| (0..500).for_each(|n| _ = remote.insert(Instant::now(), n).unwrap()));
        assert_eq!(outer.collect(&mut reactor, 500), Vec::from_iter(0..500));
    });
    let mut events = Events::with_capacity(8);
    outer.assert_comes_to_rest(|| _ = turn(&mut reactor, &mut events, Duration::ZERO));
    remote.wake();
    outer.wait();
}

#[test]
fn io_events_that_do_not_fit_ask_again() {
    let mut reactor = Reactor::<()>::new().unwrap();
    let mut outer = Outer::watching(&mut reactor);
    let _sockets: Vec<_> = (0..9)
        .map(|n| readable_socket(&reactor, Token(n)))
        .collect();
    let (mut events, mut heard) = (Events::with_capacity(2), Vec::new());
    while heard.len() < 9 {
        outer.wait();
        turn(&mut reactor, &mut events, Duration::ZERO);
        heard.extend(io_tokens(&events));
    }
    heard.sort();
    assert_eq!(heard, Vec::from_iter((0..9).map(Token)));
}

fn comes_to_rest(room: usize) {
    let (mut reactor, mut events) = (Reactor::new().unwrap(), Events::with_capacity(room));
    let mut outer = Outer::watching(&mut reactor);
    reactor.insert(Instant::now() + 100 * YEAR, ());
    reactor.insert(Instant::now(), ());
    outer.wait();
    outer.assert_comes_to_rest(|| _ = turn(&mut reactor, &mut events, Duration::ZERO));
}

#[test]
fn a_reactor_with_nothing_due_comes_to_rest() {
    comes_to_rest(8);
}

#[test]
fn a_reactor_with_room_for_one_event_comes_to_rest() {
    comes_to_rest(1);
}
