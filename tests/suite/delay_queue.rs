//! `DelayQueue`.

use crate::support::*;
use futures_core::Stream;
use std::{future::poll_fn, pin::Pin, task::Poll};
use tickwheel::{
    DelayQueue, Duration, Instant,
    delay_queue::{Expired, Key},
};

pub fn next<T>(queue: &mut DelayQueue<T>) -> impl Future<Output = Option<Expired<T>>> + Unpin {
    poll_fn(|cx| Pin::new(&mut *queue).poll_next(cx))
}

fn poll<T>(task: &Task, queue: &mut DelayQueue<T>) -> Poll<Option<T>> {
    let poll = task.poll(&mut next(queue));
    poll.map(|item| item.map(Expired::into_inner))
}

#[test]
fn an_overdue_item_that_is_reset_yields_once_at_its_last_deadline() {
    let ((clock, start, _guard), mut queue) = (manual_clock(), DelayQueue::new());
    let key = queue.insert_at('a', start - ms(10));
    queue.reset(&key, ms(100));
    queue.reset_at(&key, start + ms(50));
    let item = clock.block_on(next(&mut queue)).unwrap();
    assert_eq!(
        (item.key(), item.deadline(), *item.get_ref()),
        (key, start + ms(50), 'a')
    );
    assert!(clock.block_on(next(&mut queue)).is_none());
    assert_eq!(start.elapsed(), ms(50));
}

#[test]
fn an_expired_item_can_still_be_removed() {
    let ((clock, _, _guard), task) = (manual_clock(), Task::new());
    let mut queue = DelayQueue::new();
    let [_, second] = ['a', 'b'].map(|name| queue.insert(name, ms(64)));
    clock.advance(ms(80));
    assert_eq!(poll(&task, &mut queue), Poll::Ready(Some('a')));
    assert_eq!(queue.remove(&second).into_inner(), 'b');
    assert_eq!(poll(&task, &mut queue), Poll::Ready(None));
}

fn changes_wake_the_consumer() {
    type Change = fn(&mut DelayQueue<char>, &Key);
    let changes: [(Change, Option<char>); 4] = [
        (
            |queue, key| queue.reset_at(key, Instant::now() - ms(1)),
            Some('a'),
        ),
        (|queue, _| _ = queue.insert('b', Duration::ZERO), Some('b')),
        (|queue, key| _ = queue.remove(key), None),
        (|queue, _| queue.clear(), None),
    ];
    for (change, outcome) in changes {
        let (mut queue, earlier, task) = (DelayQueue::new(), Task::new(), Task::new());
        let key = queue.insert('a', HOUR);
        assert!(poll(&earlier, &mut queue).is_pending() && poll(&task, &mut queue).is_pending());
        change(&mut queue, &key);
        assert!(task.is_woken() && !earlier.is_woken());
        assert_eq!(poll(&task, &mut queue), Poll::Ready(outcome));
    }
}

#[test]
fn a_waiting_consumer_is_woken_at_once_by_a_change() {
    changes_wake_the_consumer();
    let _clock = manual_clock();
    changes_wake_the_consumer();
}

#[test]
fn an_empty_queue_carries_on_after_an_insert() {
    let ((clock, _, _guard), task) = (manual_clock(), Task::new());
    let mut queue = DelayQueue::new();
    assert_eq!(poll(&task, &mut queue), Poll::Ready(None));
    queue.insert('a', ms(5));
    assert!(task.is_woken() && poll(&task, &mut queue).is_pending());
    queue.insert('b', ms(6));
    assert!(!task.is_woken(), "a later item is no reason to poll");
    clock.advance(ms(5));
    assert!(task.is_woken());
    assert_eq!(poll(&task, &mut queue), Poll::Ready(Some('a')));
}

#[test]
fn any_delay_is_accepted() {
    let ((clock, start, _guard), mut queue) = (manual_clock(), DelayQueue::new());
    queue.insert("never", Duration::MAX);
    queue.insert("decade", 10 * YEAR);
    let first = clock.block_on(next(&mut queue)).unwrap();
    assert_eq!((first.into_inner(), start.elapsed()), ("decade", 10 * YEAR));
    clock.advance(Duration::MAX);
    assert!(poll(&Task::new(), &mut queue).is_pending());
}

#[test]
fn items_come_in_exact_order_and_never_early_on_the_system_clock() {
    let (mut queue, start) = (DelayQueue::new(), Instant::now());
    let mut items: Vec<_> = (0..3000)
        .map(|n| (start + us(n * 37 % 1000 * 30), n))
        .collect();
    items.iter().for_each(|&(at, n)| _ = queue.insert_at(n, at));
    items.sort();
    for (at, n) in items {
        assert_eq!(block_on(next(&mut queue)).unwrap().into_inner(), n);
        assert_reached(at);
    }
    assert!(block_on(next(&mut queue)).is_none());
}

#[test]
fn a_stale_key_panics_or_gives_none_and_names_no_other_item() {
    let mut queue = DelayQueue::new();
    let stale = queue.insert('a', HOUR);
    queue.clear();
    queue.compact();
    let fresh = queue.insert('b', HOUR);
    let messages = [
        panic_message(|| queue.remove(&stale)),
        panic_message(|| queue.reset(&stale, ms(1))),
        panic_message(|| queue.reset_at(&stale, Instant::now())),
        panic_message(|| queue.deadline(&stale)),
    ];
    assert!(
        messages
            .iter()
            .all(|message| message.contains("expired or been removed"))
    );
    assert!(queue.try_remove(&stale).is_none() && queue.get_mut(&stale).is_none());
    assert_eq!((queue.get(&stale), queue.get(&fresh)), (None, Some(&'b')));
}

#[test]
fn items_can_be_seen_and_changed_in_place() {
    let ((_clock, start, _guard), mut queue) = (manual_clock(), DelayQueue::with_capacity(10));
    assert_eq!(
        (queue.capacity(), queue.peek(), queue.is_empty()),
        (10, None, true)
    );
    let [late, soon] = [20, 10].map(|delay| queue.insert(delay, ms(delay)));
    *queue.get_mut(&late).unwrap() += 1;
    queue.shrink_to_fit();
    assert_eq!(
        (queue.capacity(), queue.len(), queue.peek()),
        (2, 2, Some(soon))
    );
    let mut items: Vec<_> = queue.iter().collect();
    items.sort_by_key(|&(_, at, _)| at);
    assert_eq!(
        items,
        [(soon, start + ms(10), &10), (late, start + ms(20), &21)]
    );
    assert_eq!(queue.deadline(&late), start + ms(20));
}
