//! `Reactor` on its own thread.

use crate::support::*;
use mio::{Events, Interest, Token, net::UdpSocket};
use std::{io, iter};
use tickwheel::{Duration, Instant, RESERVED_TOKENS, Reactor};

/// Polls once, checks that nothing is early, and returns what has expired.
#[track_caller]
pub fn turn<T>(reactor: &mut Reactor<T>, events: &mut Events, max_wait: Duration) -> Vec<T> {
    let start = Instant::now();
    reactor.poll(events, Some(max_wait)).unwrap();
    assert!(start.elapsed() < PATIENCE, "nothing woke the reactor");
    let expired = iter::from_fn(|| reactor.pop_expired_entry());
    expired
        .map(|(_, at, value)| (assert_reached(at), value).1)
        .collect()
}

/// Polls until at least `count` timers have expired.
#[track_caller]
pub fn collect<T>(reactor: &mut Reactor<T>, count: usize) -> Vec<T> {
    let (mut events, mut values) = (Events::with_capacity(8), Vec::new());
    while values.len() < count {
        values.extend(turn(reactor, &mut events, PATIENCE));
    }
    values
}

/// A loopback socket that is registered with the reactor, and has a datagram to read.
pub fn readable_socket<T>(reactor: &Reactor<T>, token: Token) -> UdpSocket {
    let mut socket = UdpSocket::bind(([127, 0, 0, 1], 0).into()).unwrap();
    reactor
        .registry()
        .register(&mut socket, token, Interest::READABLE)
        .unwrap();
    socket
        .send_to(b"ping", socket.local_addr().unwrap())
        .unwrap();
    socket
}

pub fn io_tokens(events: &Events) -> Vec<Token> {
    let tokens = events.iter().map(|event| event.token());
    tokens
        .filter(|token| !RESERVED_TOKENS.contains(token))
        .collect()
}

#[test]
fn timers_come_in_order_and_never_early_in_every_way_of_waiting() {
    for wait in WAITS {
        let mut reactor = Reactor::builder().wait(wait).build().unwrap();
        let start = Instant::now();
        for n in 0..200 {
            let offset = us(n * 37 % 100 * 150);
            reactor.insert(start + offset, (offset, n));
        }
        assert!(collect(&mut reactor, 200).is_sorted());
        assert!(reactor.is_empty() && reactor.next_deadline().is_none());
    }
}

#[test]
fn timers_can_be_cancelled_and_moved_either_way() {
    let (mut reactor, start) = (Reactor::new().unwrap(), Instant::now());
    let [gone, later] = ["gone", "later"].map(|name| reactor.insert(start, name));
    let sooner = reactor.insert(start + HOUR, "sooner");
    assert_eq!(
        (reactor.cancel(gone), reactor.cancel(gone)),
        (Some("gone"), None)
    );
    assert!(reactor.reset(later, start + ms(4)) && reactor.reset(sooner, start + ms(2)));
    assert!(reactor.len() == 2 && reactor.next_deadline() <= Some(start + ms(2)));
    assert_eq!(collect(&mut reactor, 2), ["sooner", "later"]);
    assert!(!reactor.reset(later, start) && !reactor.reset(gone, start));
}

#[test]
fn a_lone_timer_takes_at_most_two_polls() {
    let (mut reactor, mut events) = (Reactor::new().unwrap(), Events::with_capacity(8));
    for delay in [us(10), us(900), ms(70), ms(200)] {
        reactor.insert(Instant::now() + delay, ());
        assert!((0..2).any(|_| turn(&mut reactor, &mut events, PATIENCE).len() == 1));
    }
}

#[test]
fn distant_timers_leave_the_whole_wait_to_pass() {
    for wait in WAITS {
        for distance in [100 * YEAR, Duration::MAX] {
            let mut reactor = Reactor::builder().wait(wait).build().unwrap();
            let start = Instant::now();
            reactor.insert(start + distance, ());
            assert_eq!(
                turn(&mut reactor, &mut Events::with_capacity(8), ms(10)),
                []
            );
            assert_reached(start + ms(10));
        }
    }
}

#[test]
fn the_longest_wait_is_no_error() {
    let mut reactor = Reactor::new().unwrap();
    for max_wait in [100 * YEAR, Duration::MAX] {
        reactor.insert(Instant::now() + ms(1), ());
        assert_eq!(
            turn(&mut reactor, &mut Events::with_capacity(8), max_wait),
            [()]
        );
    }
}

#[test]
fn io_ends_a_wait_for_a_distant_timer() {
    for wait in WAITS {
        let mut reactor = Reactor::builder().wait(wait).build().unwrap();
        let (_socket, mut events) = (
            readable_socket(&reactor, Token(7)),
            Events::with_capacity(8),
        );
        reactor.insert(Instant::now() + HOUR, ());
        assert_eq!(turn(&mut reactor, &mut events, PATIENCE), []);
        assert_eq!(io_tokens(&events), [Token(7)]);
        turn(&mut reactor, &mut events, Duration::ZERO);
        assert_eq!(io_tokens(&events), [], "old events are cleared");
    }
}

#[test]
fn a_timer_that_rearms_itself_for_ever_starves_neither_io_nor_other_timers() {
    let (mut reactor, mut events) = (Reactor::new().unwrap(), Events::with_capacity(8));
    reactor.insert(Instant::now(), "again");
    reactor.insert(Instant::now() + ms(5), "once");
    let _socket = readable_socket(&reactor, Token(7));
    let (mut heard, mut fired) = (false, false);
    for _ in patiently(0u64..) {
        reactor.poll(&mut events, None).unwrap();
        heard |= io_tokens(&events) == [Token(7)];
        for _ in patiently(0u64..) {
            match reactor.pop_expired() {
                Some("again") => _ = reactor.insert(Instant::now(), "again"),
                Some(_) => fired = true,
                None => break,
            }
        }
        if heard && fired {
            break;
        }
    }
}

#[test]
fn a_remote_capacity_of_zero_is_refused() {
    let error = Reactor::<()>::builder()
        .remote_capacity(0)
        .build()
        .unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::InvalidInput);
    assert!(error.to_string().contains("capacity"));
}
