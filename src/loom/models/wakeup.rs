//! `Wakeup` on its own, with each kind of waiter.

use super::*;
use crate::{
    Wait,
    park::{
        poller::Poller,
        wakeup::{Signal, Wakeup},
    },
    sys::Alarm,
    util::sync::{AtomicU64, OnceLock},
};

/// Two threads each publish a deadline, with no ordering but the wake-up's, and notify. `reset`
/// and `wait` are the waiter's, which must meet both deadlines.
fn serve_two<W>(wakeup: &Arc<Wakeup>, mut waiter: W, reset: fn(&mut W), wait: fn(&mut W)) {
    let mut unserved = Vec::from([at(200), at(100)].map(|Instant(deadline)| {
        let work = Arc::new(AtomicU64::new(NEVER));
        let (wakeup, published) = (wakeup.clone(), work.clone());
        thread::spawn(move || {
            published.store(deadline, Relaxed);
            wakeup.notify(deadline);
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
        wakeup.lower(next);
        wait(&mut waiter);
    }
}

fn serve_two_in_park(signal: Signal) {
    let wakeup = Wakeup::new(signal, Wait::Sleep);
    serve_two(
        &wakeup,
        &wakeup,
        |wakeup| _ = wakeup.reset(NEVER),
        |wakeup| _ = wakeup.park(),
    );
}

fn alarm() -> Signal {
    Signal::Alarm(Alarm::new().unwrap())
}

#[test]
fn notifications_reach_a_waiter_on_the_alarm() {
    check(3, || serve_two_in_park(alarm()));
}

#[test]
fn notifications_reach_a_waiter_that_has_no_alarm() {
    check(3, || serve_two_in_park(Signal::Unpark(OnceLock::new())));
}

#[test]
fn notifications_reach_a_waiter_in_a_poller() {
    check(3, || {
        let poller = Poller::new(Wait::Sleep).unwrap();
        serve_two(
            &poller.wakeup.clone(),
            (poller, mio::Events::with_capacity(2)),
            |(poller, _)| poller.reset(NEVER),
            |(poller, events)| _ = poller.wait(events, None).unwrap(),
        );
    });
}

/// One thread notifies for `stalled` and stops around its setting of the alarm. Another notifies
/// for `punctual`, and the waiter must be awake by `latest`.
fn stall_one_notifier(stall: [Duration; 2], [stalled, punctual, latest]: [Instant; 3]) {
    check(3, move || {
        let wakeup = Wakeup::new(alarm(), Wait::Sleep);
        let (waiter, other) = (wakeup.clone(), wakeup.clone());
        let waiter = unexplored(|| {
            let waiter = thread::spawn(move || Instant(waiter.park()));
            thread::sleep(Duration::from_nanos(1));
            waiter
        });
        thread::spawn(move || {
            Timer::stall_next_set(stall[0], stall[1]);
            other.notify(stalled.0);
        });
        wakeup.notify(punctual.0);
        let woke = waiter.join().unwrap();
        loom::skip_branch();
        assert!((stalled.min(punctual)..=latest).contains(&woke), "{woke:?}");
    });
}

const STALL: Duration = Duration::from_millis(500);

/// Its setting may replace the earlier one, and is at most 10 ms ahead.
#[test]
fn a_thread_that_stops_just_after_setting_the_alarm_delays_others_by_10_ms_at_most() {
    stall_one_notifier([Duration::ZERO, STALL], [at(1_000), at(1), at(11)]);
}

/// The other thread finds the wake-up lowered already, and must not rely on that.
#[test]
fn a_thread_that_stops_just_before_setting_the_alarm_delays_no_other() {
    stall_one_notifier([STALL, Duration::ZERO], [at(1), at(2), at(2)]);
}
