//! A reactor's timers, from other threads.

use crate::{
    reactor::{collect, turn},
    support::*,
};
use mio::Events;
use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    thread,
};
use tickwheel::{
    Duration, Instant, Reactor, Remote,
    error::{Closed, TryInsertError, TryUpdateError},
};

fn with_capacity<T>(capacity: usize) -> (Reactor<T>, Remote<T>) {
    let reactor = Reactor::builder()
        .remote_capacity(capacity)
        .build()
        .unwrap();
    let remote = reactor.remote();
    (reactor, remote)
}

fn glance<T>(reactor: &mut Reactor<T>) -> Vec<T> {
    turn(reactor, &mut Events::with_capacity(8), Duration::ZERO)
}

#[test]
fn an_earlier_deadline_cuts_the_reactors_sleep_short() {
    for wait in WAITS {
        let mut reactor = Reactor::builder().wait(wait).build().unwrap();
        reactor.insert(Instant::now() + HOUR, u64::MAX);
        let (remote, fired) = (reactor.remote(), Log::new());
        let answers = fired.clone();
        let sender = thread::spawn(move || {
            for n in 0..60 {
                let at = Instant::now() + us(n * 3);
                let key = remote
                    .insert(if n % 2 == 0 { at } else { at + HOUR }, n)
                    .unwrap();
                assert!(n % 2 == 0 || remote.reset(key, at));
                assert_eq!(answers.wait(1), [vec![n]]);
            }
        });
        (0..60).for_each(|_| fired.push(collect(&mut reactor, 1)));
        sender.join().unwrap();
    }
}

#[test]
fn a_later_deadline_does_not_disturb_the_reactor() {
    let (mut reactor, remote) = with_capacity(1024);
    let start = Instant::now();
    reactor.insert(start + HOUR, ());
    thread::scope(|scope| {
        scope.spawn(|| {
            for _ in 0..20 {
                thread::sleep(ms(1));
                remote.insert(start + 2 * HOUR, ()).unwrap();
            }
        });
        turn(&mut reactor, &mut Events::with_capacity(8), ms(50));
        assert_reached(start + ms(50));
    });
    glance(&mut reactor);
    assert_eq!(reactor.len(), 21);
}

#[test]
fn a_wake_ends_the_current_poll_or_the_next_and_no_other() {
    let ((mut reactor, remote), mut events) = (with_capacity::<()>(8), Events::with_capacity(8));
    remote.wake();
    turn(&mut reactor, &mut events, PATIENCE);
    for delay in (0..100).map(us) {
        thread::scope(|scope| {
            scope.spawn(|| {
                thread::sleep(delay);
                remote.wake();
            });
            turn(&mut reactor, &mut events, PATIENCE);
        });
        glance(&mut reactor);
    }
    let start = Instant::now();
    turn(&mut reactor, &mut events, ms(10));
    assert_reached(start + ms(10));
}

#[test]
fn commands_in_time_take_effect_though_the_reactor_comes_late() {
    eventually(|| {
        let ((mut reactor, remote), at) = (with_capacity(16), Instant::now() + ms(20));
        let [cancelled, put_off, _] = ['c', 'p', 'k'].map(|name| remote.insert(at, name).unwrap());
        glance(&mut reactor);
        assert!(remote.cancel(cancelled) && remote.reset(put_off, at + HOUR));
        let in_time = Instant::now() < at;
        if in_time {
            thread::sleep(ms(20));
            assert_eq!((glance(&mut reactor), reactor.len()), (vec!['k'], 1));
        }
        in_time
    });
}

#[test]
fn stale_and_foreign_keys_are_harmless() {
    let [(mut reactor, remote), (_other, foreign)] = [(); 2].map(|()| with_capacity(16));
    let stale = remote.insert(Instant::now(), 'a').unwrap();
    assert_eq!(collect(&mut reactor, 1), ['a']);
    remote.insert(Instant::now() + HOUR, 'b').unwrap();
    for key in [stale, foreign.insert(Instant::now(), 'c').unwrap()] {
        assert!(remote.reset(key, Instant::now()) && remote.cancel(key));
    }
    assert_eq!((glance(&mut reactor), reactor.len()), (vec![], 1));
}

#[test]
fn timers_that_are_cancelled_in_time_never_fire_and_leave_nothing() {
    let (mut reactor, remote) = with_capacity(256);
    let sender = thread::spawn(move || {
        let cancel_in_time = |n| {
            let at = Instant::now() + us(500);
            assert!(remote.cancel(remote.insert(at, Some(n)).unwrap()));
            Instant::now() < at
        };
        let in_time: Vec<_> = (0..100_000).map(cancel_in_time).collect();
        remote.insert(Instant::now() + ms(1), None).unwrap();
        in_time
    });
    let mut fired = Vec::new();
    while fired.last() != Some(&None) {
        fired.extend(collect(&mut reactor, 1));
    }
    let in_time = sender.join().unwrap();
    assert!(fired.into_iter().flatten().all(|n| !in_time[n]));
    assert!(reactor.is_empty() && in_time.contains(&true));
}

#[test]
fn two_million_timers_sent_to_a_blocked_reactor_all_fire() {
    const EACH: usize = 500_000;
    let ((mut reactor, remote), at) = (with_capacity(8192), Instant::now());
    let sent = AtomicUsize::new(0);
    thread::scope(|scope| {
        for sender in 0..4 {
            let (remote, sent) = (&remote, &sent);
            scope.spawn(move || {
                for n in 0..EACH {
                    remote.insert(at, (sender, n)).unwrap();
                    sent.fetch_add(1, SeqCst);
                }
            });
        }
        eventually(|| sent.load(SeqCst) >= 8192);
        thread::sleep(ms(50));
        let sent = sent.load(SeqCst);
        assert!(
            sent == 8192 || at.elapsed() >= secs(1),
            "senders did not wait"
        );

        let mut next = [0; 4];
        while next != [EACH; 4] {
            for (sender, n) in collect(&mut reactor, 1) {
                assert_eq!(n, next[sender]);
                next[sender] += 1;
            }
        }
    });
    assert!(glance(&mut reactor).is_empty() && reactor.is_empty());
}

#[test]
fn many_senders_get_through_a_tiny_queue_of_distant_timers() {
    for capacity in [1, 2, 3] {
        let (mut reactor, remote) = with_capacity(capacity);
        let senders = thread::spawn(move || {
            on_threads(16, |_| {
                (0..20).for_each(|_| _ = remote.insert(Instant::now() + HOUR, ()).unwrap());
            });
            remote.insert(Instant::now(), ()).unwrap();
        });
        assert_eq!((collect(&mut reactor, 1).len(), reactor.len()), (1, 320));
        senders.join().unwrap();
    }
}

#[test]
fn try_insert_returns_the_value_when_the_queue_is_full() {
    let ((mut reactor, remote), now) = (with_capacity(2), Instant::now());
    assert!(remote.try_insert(now, 1).is_ok() && remote.try_insert(now, 2).is_ok());
    assert_eq!(remote.try_insert(now, 3), Err(TryInsertError::Full(3)));
    assert_eq!(collect(&mut reactor, 2), [1, 2]);
    assert!(remote.try_insert(now, 3).is_ok());
}

#[test]
fn try_cancel_and_try_reset_change_nothing_until_there_is_room() {
    let ((mut reactor, remote), now) = (with_capacity(2), Instant::now());
    let [cancelled, moved] = ['c', 'm'].map(|name| remote.insert(now + HOUR, name).unwrap());
    assert_eq!(remote.try_cancel(cancelled), Err(TryUpdateError::Full));
    assert_eq!(remote.try_reset(moved, now), Err(TryUpdateError::Full));
    assert_eq!((glance(&mut reactor), reactor.len()), (vec![], 2));

    assert_eq!(remote.try_cancel(cancelled), Ok(()));
    assert_eq!(remote.try_reset(moved, now), Ok(()));
    assert_eq!((collect(&mut reactor, 1), reactor.len()), (vec!['m'], 0));
}

#[test]
fn no_call_waits_much_over_a_second_when_many_senders_find_the_reactor_stalled() {
    const SENDERS: usize = 8;
    let ((mut reactor, remote), now) = (with_capacity(1), Instant::now());
    remote.insert(now, SENDERS).unwrap();
    // The queue has room for one. Senders that each waited for the last would take eight seconds.
    on_threads(SENDERS, |sender| {
        let start = Instant::now();
        remote.insert(now, sender).unwrap();
        assert!(start.elapsed() < secs(4), "{:?}", start.elapsed());
    });
    assert_reached(now + secs(1));
    let mut fired = collect(&mut reactor, SENDERS + 1);
    fired.sort();
    assert_eq!(fired, Vec::from_iter(0..=SENDERS));
}

#[test]
fn the_reactors_own_thread_gets_past_a_full_queue_in_order() {
    fn overfill(reactor: &mut Reactor<u32>, remote: &Remote<u32>) {
        let now = Instant::now();
        for n in patiently(0..2000) {
            let key = remote.insert(now + HOUR, n).unwrap();
            assert!(if n % 2 == 0 {
                remote.reset(key, now)
            } else {
                remote.cancel(key)
            });
        }
        assert_eq!(collect(reactor, 1000), Vec::from_iter((0..2000).step_by(2)));
        assert!(reactor.is_empty());
    }
    let (mut reactor, remote) = with_capacity(4);
    overfill(&mut reactor, &remote);
    let moved = thread::spawn(move || {
        glance(&mut reactor);
        overfill(&mut reactor, &remote);
    });
    moved.join().unwrap();
}

#[test]
fn two_reactors_that_fill_each_others_queues_do_not_deadlock() {
    let [(a, to_a), (b, to_b)] = [(); 2].map(|()| with_capacity(2));
    let fired = Log::new();
    for (mut reactor, other) in [(a, to_b), (b, to_a)] {
        let fired = fired.clone();
        thread::spawn(move || {
            (0..4).for_each(|n| _ = other.insert(Instant::now(), n).unwrap());
            fired.push(collect(&mut reactor, 4));
        });
    }
    assert_eq!(fired.wait(2), [[0, 1, 2, 3]; 2]);
}

#[test]
fn a_closed_reactor_returns_new_values_and_fires_the_old() {
    let ((mut reactor, remote), now) = (with_capacity(8), Instant::now());
    let key = remote.insert(now, 1).unwrap();
    reactor.close();
    for remote in [remote, reactor.remote()] {
        assert_eq!(remote.insert(now, 2), Err(Closed(2)));
        assert_eq!(remote.try_insert(now, 3), Err(TryInsertError::Closed(3)));
        assert!(!remote.cancel(key) && !remote.reset(key, now + HOUR));
        assert_eq!(remote.try_cancel(key), Err(TryUpdateError::Closed));
        assert_eq!(remote.try_reset(key, now), Err(TryUpdateError::Closed));
    }
    assert_eq!(collect(&mut reactor, 1), [1]);
}

#[test]
fn a_reactor_that_goes_releases_its_senders_and_keeps_no_value() {
    for round in 0..50 {
        let ((mut reactor, remote), value) = (with_capacity(4), Arc::new(()));
        thread::scope(|scope| {
            for _ in 0..3 {
                scope
                    .spawn(|| while remote.insert(Instant::now() + HOUR, value.clone()).is_ok() {});
            }
            turn(&mut reactor, &mut Events::with_capacity(8), us(round * 20));
            drop(reactor);
        });
        remote.wake();
        assert_eq!(Arc::strong_count(&value), 1);
    }
}

#[test]
fn a_cancelled_values_drop_may_use_the_remote_or_panic() {
    let (mut reactor, remote) = with_capacity(8);
    let (again, later) = (remote.clone(), Instant::now() + HOUR);
    let resend = OnDrop::new(move || {
        (0..20).for_each(|_| _ = again.insert(Instant::now(), None).unwrap());
    });
    for value in [resend, OnDrop::new(|| panic!("on purpose"))] {
        assert!(remote.cancel(remote.insert(later, Some(value)).unwrap()));
    }
    remote.insert(Instant::now(), None).unwrap();
    assert_eq!(panic_message(|| glance(&mut reactor)), "on purpose");
    assert_eq!((collect(&mut reactor, 21).len(), reactor.len()), (21, 0));
}
