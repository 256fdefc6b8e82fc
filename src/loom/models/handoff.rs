//! A crowd of sleeps that an engine offers to the runtime that polls them.

use super::*;
use crate::driver::{Tolerance, registration::Registration};

/// More than an engine fires before it makes an offer.
const CROWD: usize = 5;

/// Arms a crowd for 100 ms and one sleep for 200 ms, and moves time to the crowd's deadline. The
/// host has used up its budget of wake-ups by then, and a runtime has attended to the shard.
fn crowd(host: &Host) -> (Registration, Arc<Signal>) {
    let signal = Signal::new();
    let arm = |deadline: Instant| {
        let (tolerance, waker) = (Tolerance::for_length(NEVER), signal.clone().into());
        Registration::arm(Some(host.driver()), deadline.0, tolerance, waker).unwrap()
    };
    (0..CROWD).for_each(|_| _ = arm(at(100)));
    let last = arm(at(200));
    advance_to(at(100) - Duration::from_nanos(1));
    (0..10).for_each(|_| host.turn());
    advance_to(at(100));
    take(last);
    (last, signal)
}

/// Takes an offer if there is one, and returns how many sleeps that woke.
fn take(registration: Registration) -> usize {
    let mut wakers = Vec::new();
    registration.take_handoff(Instant::now().0, |_, waker| wakers.push(waker));
    wakers.into_iter().map(Waker::wake).count()
}

#[test]
fn each_sleep_is_woken_once_whether_or_not_the_offer_is_taken() {
    static TAKEN: AtomicUsize = AtomicUsize::new(0);

    check(3, || {
        let host = with_waker(Driver::builder());
        let (registration, signal) = unexplored(|| crowd(&host));
        let runtime = thread::spawn(move || TAKEN.fetch_add(take(registration), Relaxed));
        host.turn();
        runtime.join().unwrap();
        loom::skip_branch();
        for (wakes, deadline) in [(CROWD, at(100)), (CROWD + 1, at(200))] {
            while signal.wakes.load(Relaxed) < wakes {
                wait_for_deadline(&host);
                host.turn();
            }
            assert_eq!(signal.wakes.load(Relaxed), wakes);
            assert_on_time(Instant::now(), deadline);
        }
    });
    assert!(TAKEN.load(Relaxed) > 0, "no offer was ever taken");
}

#[test]
fn an_offer_is_taken_as_the_driver_shuts_down() {
    check(3, || {
        let host = with_waker(Driver::builder());
        let (registration, signal) = unexplored(|| {
            let crowd = crowd(&host);
            host.turn();
            crowd
        });
        assert!(signal.wakes.load(Relaxed) < CROWD, "nothing was offered");
        let runtime = thread::spawn(move || take(registration));
        host.driver().shutdown();
        runtime.join().unwrap();
        assert_eq!(signal.wakes.load(Relaxed), CROWD + 1);
    });
}
