//! A reactor's queue of commands from other threads.

use super::*;
use crate::{Reactor, Remote, util::sync::AtomicBool};
use std::{iter, os::fd::AsFd};

/// No model fills half of this, so only deadlines notify the reactor.
const ROOMY: usize = 16;

fn reactor<T>(capacity: usize) -> Reactor<T> {
    let builder = Reactor::builder().remote_capacity(capacity);
    builder.build().unwrap()
}

fn send<T: 'static, R: 'static>(
    reactor: &Reactor<T>,
    commands: impl FnOnce(Remote<T>) -> R + 'static,
) -> thread::JoinHandle<R> {
    let remote = reactor.remote();
    thread::spawn(|| commands(remote))
}

fn poll<T>(reactor: &mut Reactor<T>, max_wait: Option<Duration>) {
    let mut events = mio::Events::with_capacity(2);
    reactor.poll(&mut events, max_wait).unwrap();
}

fn pop_on_time<T>(reactor: &mut Reactor<T>) -> Option<T> {
    let (_, deadline, value) = reactor.pop_expired_entry()?;
    assert_on_time(Instant::now(), deadline);
    Some(value)
}

/// Polls until a timer comes out, which must be on time.
fn next<T>(reactor: &mut Reactor<T>) -> T {
    loop {
        match pop_on_time(reactor) {
            Some(value) => return value,
            None => poll(reactor, None),
        }
    }
}

#[test]
fn two_inserts_race_the_reactor_going_to_sleep() {
    check(2, || {
        let mut reactor = reactor(ROOMY);
        for millis in [200, 100] {
            send(&reactor, move |remote| remote.insert(at(millis), millis));
        }
        assert_eq!([next(&mut reactor), next(&mut reactor)], [100, 200]);
    });
}

/// The sender may see the old wake-up, which is early enough to need no notification.
#[test]
fn an_insert_races_the_reactor_putting_off_its_wakeup() {
    check(3, || {
        let mut reactor = reactor(ROOMY);
        reactor.insert(at(100), 100);
        assert_eq!(next(&mut reactor), 100);
        send(&reactor, |remote| remote.insert(at(200), 200));
        assert_eq!(next(&mut reactor), 200);
    });
}

#[test]
fn an_insert_reaches_a_reactor_that_is_nested_in_another_poller() {
    check(3, || {
        let mut reactor = reactor(ROOMY);
        reactor.insert(at(100), 100);
        reactor.as_fd();
        advance_to(at(100));
        send(&reactor, |remote| remote.insert(at(200), 200));
        let mut fired = Vec::new();
        while fired.len() < 2 {
            Timer::first().level(NEVER);
            poll(&mut reactor, Some(Duration::ZERO));
            fired.extend(iter::from_fn(|| pop_on_time(&mut reactor)));
        }
        assert_eq!(fired, [100, 200]);
    });
}

#[test]
fn a_cancel_and_a_reset_that_return_before_the_deadline_take_effect() {
    check(2, || {
        let mut reactor = reactor(ROOMY);
        let insert = |millis| reactor.remote().insert(at(millis), millis).unwrap();
        let (cancelled, moved) = (insert(100), insert(10_000));
        send(&reactor, move |remote| {
            assert!(remote.cancel(cancelled));
            advance_to(at(100));
            assert!(remote.reset(moved, at(200)));
        });
        assert_eq!(next(&mut reactor), 10_000);
        assert_on_time(Instant::now(), at(200));
        assert!(reactor.is_empty());
    });
}

/// Each thread sets a flag with no ordering but its wake's.
#[test]
fn no_wake_is_lost_and_each_publishes_what_came_before() {
    check(2, || {
        let mut reactor = reactor::<()>(ROOMY);
        let flags = [(); 2].map(|()| Arc::new(AtomicBool::new(false)));
        for flag in flags.clone() {
            send(&reactor, move |remote| {
                flag.swap(true, Relaxed);
                remote.wake();
            });
        }
        while !flags.iter().all(|flag| flag.load(Relaxed)) {
            poll(&mut reactor, None);
        }
    });
}

/// Senders that were not woken would go on after a second, and these timers would be late.
#[test]
fn a_sender_waits_for_room_and_keeps_its_order() {
    check(2, || {
        let mut reactor = reactor(1);
        reactor.remote().insert(at(100), 0).unwrap();
        let sender = send(&reactor, |remote| {
            for value in 1..3 {
                remote.insert(at(100), value).unwrap();
            }
            loom::skip_branch();
            Instant::now()
        });
        assert_eq!([(); 3].map(|()| next(&mut reactor)), [0, 1, 2]);
        assert_on_time(sender.join().unwrap(), at(0));
    });
}

/// Fills the queue, and starts two threads that each send one more and return when that was.
fn crowd(reactor: &Reactor<()>) -> [thread::JoinHandle<(bool, Instant)>; 2] {
    while reactor.remote().try_insert(at(100), ()).is_ok() {}
    let insert = |remote: Remote<()>| (remote.insert(at(100), ()).is_ok(), Instant::now());
    [send(reactor, insert), send(reactor, insert)]
}

/// One drain wakes one sender, and the room that it leaves is too much to notify the reactor for.
#[test]
fn a_sender_that_gets_through_wakes_the_next() {
    check(2, || {
        let mut reactor = reactor(4);
        let senders = crowd(&reactor);
        (0..6).for_each(|_| next(&mut reactor));
        assert_eq!(senders.map(|it| it.join().unwrap()), [(true, at(0)); 2]);
    });
}

#[test]
fn closing_releases_the_senders_that_wait_for_room() {
    check(2, || {
        let mut reactor = reactor(1);
        let senders = crowd(&reactor);
        reactor.close();
        assert_eq!(senders.map(|it| it.join().unwrap()), [(false, at(0)); 2]);
    });
}

#[test]
fn senders_make_their_own_room_where_waiting_could_deadlock() {
    check(2, || {
        let mut reactor = reactor(1);
        let insert_two = |remote: Remote<_>, values: [u32; 2]| {
            values.map(|value| remote.insert(at(5_000), value).unwrap())
        };
        let other = send(&reactor, move |remote| insert_two(remote, [2, 3]));
        insert_two(reactor.remote(), [0, 1]);
        assert_on_time(Instant::now(), at(0));
        other.join().unwrap();
        let mut fired = unexplored(|| [(); 4].map(|()| next(&mut reactor)));
        fired.sort_by_key(|value| value / 2);
        assert_eq!(fired, [0, 1, 2, 3]);
    });
}

#[test]
fn a_value_sent_as_the_reactor_is_dropped_is_dropped_too() {
    check(3, || {
        let (reactor, value) = (reactor(ROOMY), Arc::new(()));
        let (_keeps_the_queue, sent) = (reactor.remote(), value.clone());
        let sender = send(&reactor, |remote| drop(remote.insert(at(100), sent)));
        drop(reactor);
        sender.join().unwrap();
        assert_eq!(Arc::strong_count(&value), 1);
    });
}
