//! The futures under executors that know nothing of them.

use std::future::{pending, ready};
use std::time::SystemTime;

use futures_lite::{StreamExt, future};
use tickwheel::{DelayQueue, Duration, Instant, interval, sleep, sleep_until_wall, timeout};

use crate::{HOUR, MS, bounded};

pub async fn use_every_future() {
    let start = Instant::now();
    sleep(MS / 3).await;
    assert!(start.elapsed() >= MS / 3);

    assert_eq!(timeout(HOUR, ready(7)).await, Ok(7));
    assert_eq!(timeout(HOUR, sleep(MS)).await, Ok(()));
    let start = Instant::now();
    assert!(timeout(2 * MS, pending::<()>()).await.is_err());
    assert!(start.elapsed() >= 2 * MS);

    let mut ticks = interval(MS);
    let first = ticks.tick().await;
    for number in 1..=5 {
        assert_eq!(ticks.next().await, Some(first + number * MS));
        assert!(first.elapsed() >= number * MS);
    }

    let (mut queue, start) = (DelayQueue::new(), Instant::now());
    for item in [3, 1, 2] {
        queue.insert_at(item, start + item * MS);
    }
    let items = queue.map(|expired| {
        assert!(start.elapsed() >= *expired.get_ref() * MS);
        expired.into_inner()
    });
    assert_eq!(items.collect::<Vec<_>>().await, [1, 2, 3]);

    let deadline = SystemTime::now() + MS;
    sleep_until_wall(deadline).await;
    assert!(SystemTime::now() >= deadline);
}

#[test]
fn under_a_bare_block_on() {
    future::block_on(bounded(use_every_future()));
}

#[test]
fn under_smol_with_tasks_moving_between_threads() {
    let executor = smol::Executor::new();
    let (stop, stopped) = smol::channel::bounded::<()>(1);
    std::thread::scope(|scope| {
        let _stop = stop;
        for _ in 0..3 {
            scope.spawn(|| smol::block_on(executor.run(stopped.recv())));
        }
        let tasks: Vec<_> = (0..200)
            .map(|_| executor.spawn(use_every_future()))
            .collect();
        for task in tasks {
            smol::block_on(bounded(task));
        }
    });
}

#[test]
fn a_loop_of_due_sleeps_lets_smols_other_tasks_run() {
    let executor = smol::LocalExecutor::new();
    let other_ran = std::rc::Rc::new(std::cell::Cell::new(false));
    let seen = other_ran.clone();
    let busy = executor.spawn(async move {
        for _ in 0..10_000 {
            sleep(Duration::ZERO).await;
        }
        seen.get()
    });
    let _other = executor.spawn(async move { other_ran.set(true) });
    assert!(smol::block_on(executor.run(bounded(busy))));
}
