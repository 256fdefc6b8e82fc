//! `FutureExt`, moving a timeout's deadline, and what `futures::select!` asks of each timer.

use crate::support::*;
use futures_util::{StreamExt, future::FusedFuture, stream::FusedStream};
use std::{
    future::{pending, ready},
    pin::{Pin, pin},
    task::Poll,
};
use tickwheel::{DelayQueue, Driver, Duration, FutureExt, error::Elapsed, sleep, sleep_until_wall};

#[test]
fn a_timeout_tells_and_moves_its_deadline() {
    let ((clock, start, _guard), task) = (manual_clock(), Task::new());
    let mut idle = task.start(pending::<()>().timeout(ms(10)));
    assert_eq!(idle.deadline(), start + ms(10));
    Pin::new(&mut idle).reset(start + ms(30));
    clock.advance(ms(30) - NANOSECOND);
    assert!(!task.is_woken() && idle.deadline() == start + ms(30));
    clock.advance(NANOSECOND);
    assert!(task.is_woken());
    assert_eq!(task.poll(&mut idle), Poll::Ready(Err(Elapsed::new())));
}

#[test]
fn a_timeout_that_ran_out_can_be_given_more_time() {
    let (clock, start, _guard) = manual_clock();
    let mut job = pin!(sleep(ms(30)).timeout_at(start + ms(10)));
    assert!(!job.is_terminated());
    assert!(clock.block_on(job.as_mut()).is_err() && job.is_terminated());
    job.as_mut().reset(start + HOUR);
    assert!(!job.is_terminated());
    assert!(clock.block_on(job.as_mut()).is_ok() && job.is_terminated());
    job.as_mut().reset(start + HOUR);
    assert!(job.is_terminated(), "its future must not be polled again");
}

#[test]
fn a_sleep_is_terminated_from_its_completion_until_a_reset() {
    let check = || {
        let mut nap = pin!(sleep(Duration::ZERO));
        for _ in 0..2 {
            assert!(!nap.is_terminated(), "being due is not having completed");
            block_on(nap.as_mut());
            assert!(nap.is_terminated());
            let deadline = nap.deadline();
            nap.as_mut().reset(deadline);
        }
        let mut wall = sleep_until_wall(std::time::UNIX_EPOCH);
        assert!(!wall.is_terminated());
        block_on(&mut wall);
        assert!(wall.is_terminated());
    };
    check();
    let _clock = manual_clock();
    check();
}

#[test]
fn a_queue_is_terminated_from_its_none_until_an_insertion() {
    let mut queue = DelayQueue::new();
    assert!(!queue.is_terminated());
    for delay in [Duration::ZERO, Duration::MAX] {
        assert!(block_on(queue.next()).is_none() && queue.is_terminated());
        let key = queue.insert((), delay);
        assert!(!queue.is_terminated());
        queue.remove(&key);
        assert!(!queue.is_terminated());
    }
}

#[test]
fn a_timeout_can_be_made_on_a_given_driver() {
    let driver = Driver::builder().build().unwrap();
    assert_eq!(block_on(driver.timeout(Duration::ZERO, ready(7))), Ok(7));
    let task = Task::new();
    let mut stuck = task.start(driver.timeout(HOUR, pending::<()>()));
    assert_eq!(driver.stats().pending, 1);
    driver.shutdown();
    assert!(task.is_woken() && task.poll(&mut stuck).is_pending());
    Pin::new(&mut stuck).reset(tickwheel::Instant::now() + ms(1));
    assert!(block_on(stuck).is_err());
}
