//! Outside tokio, a due timer is ready at once, and yet a loop of them yields.

use crate::{delay_queue::next, support::*};
use futures_util::{FutureExt, StreamExt, stream::FuturesUnordered};
use std::{pin::pin, task::Waker};
use tickwheel::{DelayQueue, Duration, Instant, Sleep, interval_at, sleep, sleep_until, timeout};

/// How many due timers in a row are ready for one waker.
const PER_WAKER: usize = 128;
/// How many are ready on one thread, whatever their wakers.
const PER_THREAD: usize = 16_384;

fn overdue() -> Sleep {
    sleep_until(Instant::now() - secs(1))
}

/// Polls a loop once. Checks that it yields and asks to be polled again.
#[track_caller]
fn assert_yields(looping: impl Future<Output = ()>) {
    let task = Task::new();
    let poll = poll_with(&task.waker, &mut pin!(looping));
    assert!(poll.is_pending() && task.is_woken());
}

#[test]
fn a_loop_of_due_timers_yields() {
    assert_yields(async {
        for _ in 0..=PER_WAKER {
            overdue().await;
        }
    });
    assert_yields(async {
        let mut ticks = interval_at(Instant::now() - secs(1), us(1));
        for _ in 0..=PER_WAKER {
            ticks.tick().await;
        }
    });
}

#[test]
fn a_loop_yields_though_each_timer_has_a_waker_of_its_own() {
    assert_yields(async {
        let mut set = FuturesUnordered::from_iter((0..8).map(|_| overdue()));
        for _ in 0..2 * PER_THREAD {
            set.next().await;
            set.push(overdue());
        }
    });
}

#[test]
fn one_tasks_due_timers_do_not_count_against_the_next() {
    let tasks = [(); 300].map(|()| Task::new());
    for (used, pair) in tasks.chunks(2).enumerate() {
        (0..used).for_each(|_| _ = poll_with(&pair[0].waker, &mut overdue()));
        assert!(
            poll_with(&pair[1].waker, &mut overdue()).is_ready(),
            "after {used}"
        );
    }
}

#[test]
fn polling_many_due_timers_once_each_finds_nearly_all_ready() {
    let mut naps = Vec::from_iter((0..5000).map(|_| overdue()));
    let polls = naps.iter_mut().map(FutureExt::now_or_never);
    let missed = polls.filter(Option::is_none).count();
    assert!(missed <= 50, "{missed} of 5,000 were pending");
}

#[test]
fn a_yield_never_becomes_a_timeout() {
    block_on(async {
        for round in 0..4 * PER_WAKER {
            assert_eq!(timeout(Duration::ZERO, overdue()).await, Ok(()), "{round}");
            // This shifts the yield from one of the two timers to the other.
            if round % 3 == 0 {
                overdue().await;
            }
        }
    });
}

#[test]
fn on_a_manual_clock_an_earlier_timer_always_beats_the_timeout_around_it() {
    let ((clock, _, _guard), mut queue) = (manual_clock(), DelayQueue::new());
    for round in 0..4 * PER_WAKER {
        queue.insert(round, secs(1));
        let mut item = pin!(timeout(secs(2), next(&mut queue)));
        let mut nap = pin!(timeout(secs(2), sleep(secs(1))));
        assert!(poll_with(Waker::noop(), &mut item).is_pending());
        assert!(poll_with(Waker::noop(), &mut nap).is_pending());
        clock.advance(secs(3));
        assert_eq!(block_on(item).unwrap().unwrap().into_inner(), round);
        assert_eq!(block_on(nap), Ok(()));
    }
}
