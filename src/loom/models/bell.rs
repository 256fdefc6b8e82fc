//! The bell on its own, with each kind of waiter.

use super::{assert_on_time, at, check};
use crate::{
    Instant, Wait,
    clock::NEVER,
    reactor::{
        bell::{Bell, Ringer},
        poller::Poller,
    },
    sys::Alarm,
    util::sync::{AtomicU64, Mutex, Ordering::Relaxed, thread},
};
use std::{sync::Arc, task::Waker};

/// Two threads each publish a deadline, with no ordering but the bell's, and ring. `reset` and
/// `wait` are the waiter's, which must meet both deadlines.
fn serve_two<W>(bell: &Arc<Bell>, mut waiter: W, reset: fn(&mut W), wait: fn(&mut W)) {
    let mut unserved = Vec::from([at(200), at(100)].map(|Instant(deadline)| {
        let work = Arc::new(AtomicU64::new(NEVER));
        let (bell, published) = (bell.clone(), work.clone());
        thread::spawn(move || {
            published.store(deadline, Relaxed);
            bell.ring_by(deadline);
        });
        work
    }));
    loop {
        reset(&mut waiter);
        let mut next = NEVER;
        unserved.retain(|work| {
            let (deadline, now) = (Instant(work.load(Relaxed)), Instant::now());
            if deadline <= now {
                assert_on_time(now, deadline);
            } else {
                next = next.min(deadline.0);
            }
            deadline > now
        });
        if unserved.is_empty() {
            return;
        }
        bell.note(next);
        wait(&mut waiter);
    }
}

fn serve_two_alone(ringer: Ringer) {
    let bell = Arc::new(Bell::new(ringer, Wait::Sleep));
    serve_two(
        &bell,
        &bell,
        |bell| _ = bell.reset(NEVER),
        |bell| bell.block(),
    );
}

#[test]
fn rings_reach_a_waiter_on_the_alarm() {
    check(3, || serve_two_alone(Ringer::Alarm(Alarm::new().unwrap())));
}

#[test]
fn rings_reach_a_thread_that_has_taken_a_wakers_place() {
    check(3, || {
        serve_two_alone(Ringer::Waker(Waker::noop().clone(), Mutex::new(None)));
    });
}

#[test]
fn rings_reach_a_waiter_in_a_poller() {
    check(2, || {
        let poller = Poller::new(Wait::Sleep).unwrap();
        serve_two(
            &poller.bell.clone(),
            (poller, mio::Events::with_capacity(2)),
            |(poller, _)| poller.reset(NEVER),
            |(poller, events)| _ = poller.wait(events, None).unwrap(),
        );
    });
}
