//! `DelayMap`, and the methods of `DelayQueue` that tokio-util's lacks.

use crate::support::*;
use std::{
    collections::BTreeMap,
    hash::{BuildHasher, BuildHasherDefault, Hasher, RandomState},
    task::Poll,
};
use tickwheel::{DelayMap, DelayQueue, Driver, Duration, Instant};

#[test]
fn an_entry_is_gone_from_its_deadline_on_and_is_still_collected() {
    let (clock, start, _guard) = manual_clock();
    let mut map = DelayMap::new();
    map.insert(String::from("key"), 1, ms(10));
    clock.advance(ms(10) - NANOSECOND);
    assert_eq!(map.get("key"), Some(&1));
    assert_eq!(map.deadline("key"), Some(start + ms(10)));
    assert_eq!(format!("{map:?}"), r#"{"key": 1}"#);
    clock.advance(NANOSECOND);
    assert!(map.get("key").is_none() && map.get_mut("key").is_none());
    assert!(!map.contains_key("key") && map.deadline("key").is_none());
    assert!(!map.touch("key", HOUR) && !map.touch("key", Duration::MAX));
    assert_eq!(
        map.iter_mut().count() + map.keys().count() + map.values().count(),
        0
    );
    map.retain(|_, _| panic!("it was shown an expired entry"));
    assert_eq!(map.insert("key".into(), 2, ms(1)), None);
    assert_eq!((map.len(), map.pop_expired()), (2, Some(("key".into(), 1))));
    assert_eq!((map.pop_expired(), map.remove("key")), (None, Some(2)));
}

#[test]
fn an_empty_map_waits_and_an_insertion_wakes_its_task() {
    let ((clock, _, _guard), task) = (manual_clock(), Task::new());
    let mut map = DelayMap::new();
    drop(task.start(map.next_expired()));
    map.insert(1, 'a', HOUR);
    assert!(task.is_woken());
    drop(task.start(map.next_expired()));
    assert!(map.touch(&1, ms(1)) && task.is_woken());
    drop(task.start(map.next_expired()));
    clock.advance(ms(1));
    assert!(task.is_woken());
    assert_eq!(task.poll(&mut map.next_expired()), Poll::Ready((1, 'a')));
    drop(task.start(map.next_expired()));
    map.insert(2, 'b', Duration::MAX);
    clock.advance(100 * YEAR);
    drop(task.start(map.next_expired()));
    assert!(map.touch(&2, Duration::ZERO) && task.is_woken());
    assert_eq!(task.poll(&mut map.next_expired()), Poll::Ready((2, 'b')));
}

#[derive(Default)]
struct AlwaysCollides;

impl Hasher for AlwaysCollides {
    fn write(&mut self, _: &[u8]) {}

    fn finish(&self) -> u64 {
        0
    }
}

/// Each value is the number of the step that inserted it.
fn compare_with_a_model(hasher: impl BuildHasher) {
    let ((clock, _, _guard), mut random) = (manual_clock(), fastrand::Rng::with_seed(14));
    let mut map = DelayMap::with_hasher(hasher);
    let (mut live, mut expired) = (BTreeMap::<u8, (Instant, u32)>::new(), Vec::new());
    for step in 0..20_000 {
        let (now, key, ttl) = (clock.now(), random.u8(..50), us(random.u64(..40) * 100));
        live.retain(|&key, &mut (at, value)| {
            expired.extend((at <= now).then_some((at, (key, value))));
            at > now
        });
        let (old, new) = (live.get(&key).map(|&(_, value)| value), (now + ttl, step));
        assert_eq!(map.get(&key).copied(), old);
        assert_eq!(map.len(), live.len() + expired.len());
        assert_eq!(map.iter().count(), live.len());
        match random.u8(..100) {
            0..20 => {
                assert_eq!(map.insert(key, step, ttl), old);
                live.insert(key, new);
            }
            20..25 => {
                assert_eq!(map.insert_at(key, step, now + ttl), old);
                live.insert(key, new);
            }
            25..35 => {
                let value = *map.get_or_insert_with(key, || step, ttl);
                assert_eq!(value, live.entry(key).or_insert(new).1);
            }
            35..50 => {
                assert_eq!(map.touch(&key, ttl), old.is_some());
                live.entry(key).and_modify(|(at, _)| *at = now + ttl);
            }
            50..60 => assert_eq!(map.remove(&key), live.remove(&key).map(|(_, it)| it)),
            60..80 => {
                let first = expired.iter().map(|&(at, _)| at).min();
                let popped = map.pop_expired();
                let place = expired.iter().position(|&(_, it)| Some(it) == popped);
                assert_eq!(place.map(|place| expired.remove(place).0), first);
                assert_eq!(popped.is_some(), first.is_some());
            }
            80 => {
                map.retain(|key, _| key % 3 > 0);
                live.retain(|key, _| key % 3 > 0);
            }
            81 => map.shrink_to_fit(),
            82 => map.reserve(100),
            83 if key == 0 => {
                map.clear();
                (live, expired) = Default::default();
            }
            _ => clock.advance(us(100)),
        }
    }
}

#[test]
fn random_operations_agree_with_a_model() {
    compare_with_a_model(RandomState::new());
    compare_with_a_model(BuildHasherDefault::<AlwaysCollides>::default());
}

#[test]
fn every_key_is_found_while_a_crowded_map_grows_turns_over_and_shrinks() {
    let _clock = manual_clock();
    // The first two sizes fill the index as far as it goes before it grows.
    for size in [10, 5 * 1024, 5 * 1024 + 1] {
        let mut map = DelayMap::new();
        for key in 0..10 * size {
            if key >= size {
                assert_eq!(map.remove(&(key - size)), Some(key - size));
            }
            assert_eq!(map.insert(key, key, HOUR), None);
        }
        assert!((0..11 * size).all(|key| map.contains_key(&key) == (key / size == 9)));
        map.retain(|&key, _| key == 9 * size);
        map.shrink_to_fit();
        assert_eq!(map.remove(&(9 * size)), Some(9 * size));
        map.shrink_to_fit();
        assert!(map.is_empty() && map.get(&0).is_none());
    }
}

#[test]
fn entries_expire_in_order_and_never_early_across_a_shutdown() {
    let (driver, _guard) = own_driver(Driver::builder());
    let (mut map, start) = (DelayMap::with_capacity(20), Instant::now());
    for key in (0..20).rev() {
        map.insert_at(key, start + us(key * 700), start + us(key * 700));
    }
    for expected in 0..20 {
        let (key, deadline) = block_on(map.next_expired());
        assert_eq!(key, expected);
        assert_reached(deadline);
        if key == 5 {
            driver.shutdown();
        }
    }
}

#[test]
fn a_queue_shows_and_resets_an_item_until_it_has_left() {
    let (clock, start, _guard) = manual_clock();
    let mut queue = DelayQueue::new();
    let key = queue.insert('a', ms(1));
    clock.advance(ms(5));
    assert_eq!(queue.get(&key), Some(&'a'));
    assert!(queue.try_reset(&key, ms(1)) && queue.pop_expired().is_none());
    assert_eq!(queue.deadline(&key), start + ms(6));
    assert!(queue.try_reset_at(&key, start) && queue.pop_expired().is_some());
    assert!(!queue.try_reset(&key, ms(1)) && !queue.try_reset_at(&key, start));
    assert!(queue.is_empty());
}

#[test]
fn retain_filters_a_queue_and_tells_its_task_when_nothing_is_left() {
    let ((_clock, start, _guard), task) = (manual_clock(), Task::new());
    let mut queue = DelayQueue::new();
    let keys = [1, 2, 3].map(|item| queue.insert(item, ms(item)));
    drop(task.start(futures_util::StreamExt::next(&mut queue)));
    queue.retain(|key, at, item| {
        assert_eq!((key, at), (keys[*item as usize - 1], start + ms(*item)));
        *item *= 10;
        *item != 20
    });
    assert_eq!(
        keys.map(|key| queue.get(&key).copied()),
        [Some(10), None, Some(30)]
    );
    queue.retain(|_, _, _| false);
    assert!(task.is_woken());
}
