//! The small tools: the shard's lock, a value that starts once, and a ticker's stop.

use super::{assert_on_time, at, check};
use crate::{
    Duration, Instant, Wait,
    blocking::Ticker,
    util::{Lock, Startable, sync::thread},
};
use std::{cell::Cell, io, rc::Rc};

#[test]
fn a_lock_admits_one_thread_and_hands_on_its_writes() {
    check(4, || {
        let lock = Rc::new(Lock::new(0));
        let add_twice = |lock: Rc<Lock<u32>>| move || (0..2).for_each(|_| *lock.lock() += 1);
        let other = thread::spawn(add_twice(lock.clone()));
        add_twice(lock.clone())();
        other.join();
        assert_eq!(*lock.lock(), 4);
    });
}

#[test]
fn a_lock_that_seems_stalled_is_left_alone() {
    check(4, || {
        let lock = Rc::new(Lock::new(0));
        let shared = lock.clone();
        let other = thread::spawn(move || shared.lock_unless_stalled().map(|mut sum| *sum += 1));
        *lock.lock() += 1;
        let added = u32::from(other.join().is_some());
        assert_eq!(*lock.lock(), 1 + added);
    });
}

#[test]
fn a_value_starts_once_though_the_first_try_fails() {
    check(3, || {
        let shared = Rc::new((Startable::default(), Cell::new(0)));
        let users = [(); 3].map(|()| {
            let shared = shared.clone();
            thread::spawn(move || {
                let (value, tries) = &*shared;
                let start = || match tries.replace(tries.get() + 1) {
                    0 => Err(io::ErrorKind::Other.into()),
                    earlier => Ok(earlier),
                };
                value.get_or_start(start).ok().copied()
            })
        });
        let mut seen = users.map(thread::JoinHandle::join);
        seen.sort_unstable();
        assert_eq!((seen, shared.1.get()), ([None, Some(1), Some(1)], 2));
    });
}

#[test]
fn a_stop_ends_a_ticker_that_is_going_to_sleep() {
    check(4, || {
        let mut ticker = Ticker::starting_at(at(100), Duration::from_secs(1));
        ticker.set_wait(Wait::Sleep);
        let stopper = ticker.stopper();
        thread::spawn(move || stopper.stop());
        assert_eq!(ticker.next(), None);
        assert_on_time(Instant::now(), at(0));
    });
}
