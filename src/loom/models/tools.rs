//! The small tools: the shard's lock, the lock-free stack, and a ticker's stop.

use super::{assert_on_time, at, check};
use crate::{
    Duration, Instant, Wait,
    blocking::Ticker,
    util::{
        Lock,
        stack::{Link, Stack},
        sync::{AtomicU64, Ordering::Relaxed, leak, thread},
    },
};
use std::rc::Rc;

#[test]
fn a_lock_admits_one_thread_and_hands_on_its_writes() {
    check(4, || {
        let lock = Rc::new(Lock::new(0));
        let add_twice = |lock: Rc<Lock<u32>>| move || (0..2).for_each(|_| *lock.lock() += 1);
        let other = thread::spawn(add_twice(lock.clone()));
        add_twice(lock.clone())();
        other.join().unwrap();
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
        let added = u32::from(other.join().unwrap().is_some());
        assert_eq!(*lock.lock(), 1 + added);
    });
}

struct Item {
    link: Link<Self>,
    /// Only the stack orders this.
    pushes: AtomicU64,
}

impl AsRef<Link<Self>> for Item {
    fn as_ref(&self) -> &Link<Self> {
        &self.link
    }
}

/// One item is pushed by both threads, so a push can find it on the stack or being taken off.
#[test]
fn a_stack_shows_its_reader_what_came_before_every_push() {
    check(3, || {
        let stack = Rc::new(Stack::new());
        let [shared, single] = [(); 2].map(|()| {
            let (link, pushes) = (Link::new(), AtomicU64::new(0));
            leak(Item { link, pushes })
        });
        let pushers = [vec![shared], vec![single, shared]].map(|items| {
            let stack = stack.clone();
            thread::spawn(move || {
                for item in items {
                    item.pushes.fetch_add(1, Relaxed);
                    stack.push(item);
                }
            })
        });
        let mut seen = [0, 0];
        let mut drain = || {
            for item in stack.drain() {
                seen[usize::from(std::ptr::eq(item, single))] = item.pushes.load(Relaxed);
            }
        };
        drain();
        pushers.into_iter().for_each(|it| it.join().unwrap());
        drain();
        assert_eq!(seen, [2, 1]);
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
