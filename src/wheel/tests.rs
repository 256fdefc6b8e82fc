//! What the model test cannot see from outside: reserving, and putting work off.

use super::{front::RUN, recent::RECENT, slots::TICK, *};
use alloc::{format, vec::Vec};

/// A wheel at time zero with these deadlines in its slots, and their keys.
pub(super) fn filed(deadlines: impl IntoIterator<Item = u64>) -> (Wheel<()>, Vec<Key>) {
    let mut wheel = Wheel::new();
    let keys = deadlines.into_iter().map(|at| wheel.insert(at, ()));
    let keys = keys.collect();
    wheel.settle();
    (wheel, keys)
}

fn place(wheel: &Wheel<()>, key: Key) -> u32 {
    wheel.entries.cell(key.index).1
}

#[test]
fn the_limit_is_as_many_as_the_front_has_places_for() {
    assert_eq!(front::HEAP - RUN, MAX_TIMERS as u32 + 1);
    assert_eq!(u32::MAX - front::HEAP, MAX_TIMERS as u32);
}

#[test]
#[should_panic = "at most 1073741823 timers"]
fn reserving_beyond_the_limit_panics() {
    Wheel::<()>::with_capacity(usize::MAX);
}

#[test]
fn every_part_reserves_room_and_gives_it_up() {
    let room = |wheel: &Wheel<()>| {
        [
            wheel.capacity(),
            wheel.entries.end() as usize,
            wheel.slots.slots.capacity(),
            wheel.slots.chunks.end() as usize,
            wheel.front.run.capacity(),
            wheel.front.heap.capacity(),
        ]
    };
    let mut wheel = Wheel::with_capacity(1000);
    let reserved = room(&wheel);
    assert!(reserved.iter().all(|&room| room >= 1000), "{reserved:?}");
    let accepted = (0..2000).filter(|&n| wheel.try_insert(n << 40, ()).is_ok());
    assert_eq!(accepted.count(), 1000);
    wheel.clear();
    wheel.reserve(10);
    assert_eq!((wheel.len(), room(&wheel)), (0, reserved));
    wheel.shrink_to_fit();
    assert_eq!(room(&wheel), [0; 6]);
}

#[test]
fn only_a_reset_to_an_earlier_deadline_moves_a_timer() {
    let mut wheel = Wheel::new();
    let key = wheel.insert(5 * TICK, ());
    for (ticks, moved) in [(5, false), (9, false), (8, true)] {
        let before = place(&wheel, key);
        wheel.reset(key, ticks * TICK);
        assert_eq!(place(&wheel, key) != before, moved, "{ticks}");
    }
}

#[test]
fn new_timers_are_filed_a_batch_at_a_time() {
    let mut wheel = Wheel::new();
    let batch = (RUN - RECENT) as usize;
    for n in 0..3 * batch {
        wheel.insert(TICK, ());
        assert_eq!(wheel.recent.indices().len(), n % batch + 1);
    }
}

#[test]
fn a_timeout_cancelled_at_once_causes_no_wake_up() {
    let (mut wheel, _) = filed([9 * TICK]);
    let key = wheel.insert(TICK, ());
    wheel.cancel(key);
    assert_eq!(wheel.next_deadline(), Some(9 * TICK));
}

#[test]
fn a_change_after_a_long_peek_makes_the_next_peek_short() {
    let changes: [fn(&mut Wheel<()>, Key); 3] = [
        |wheel, key| _ = wheel.cancel(key),
        |wheel, key| _ = wheel.reset(key, u64::MAX),
        |wheel, _| (RECENT..=RUN).for_each(|_| _ = wheel.insert(u64::MAX, ())),
    ];
    for change in changes {
        for (near, searched_after) in [(5, 5), (32, 32), (33, 0), (500, 0)] {
            let (mut wheel, keys) = filed((0..near).map(|n| TICK + n).chain([9 * TICK; 2]));
            assert_eq!(wheel.search_earliest().1, near as usize);
            wheel.peek();
            change(&mut wheel, keys[near as usize]);
            assert_eq!(wheel.search_earliest(), (Some(0), searched_after));
            assert_eq!(wheel.slots.len(1) as usize, searched_after);
            assert!(wheel.slots.len(9) > 0 && !*wheel.long_peek.get_mut());
        }
    }
}

#[test]
fn a_long_peek_is_heeded_when_a_slot_ties_with_the_front() {
    let (mut wheel, keys) = filed([TICK; 3]);
    wheel.pop_expired(TICK);
    (0..100).for_each(|_| _ = wheel.insert(TICK, ()));
    wheel.peek();
    wheel.cancel(keys[1]);
    assert_eq!(wheel.search_earliest(), (Some(keys[2].index), 0));
}

#[test]
fn debug_shows_the_length_and_the_next_deadline() {
    let shown = format!("{:?}", filed([7, 9]).0);
    assert_eq!(shown, "Wheel { len: 2, next_deadline: Some(7), .. }");
}

#[cfg(feature = "std")]
#[test]
fn the_driver_is_told_of_inserts_chores_and_expiries() {
    let (mut wheel, _) = filed([6400 * TICK; 2000]);
    assert_eq!(wheel.inserted(), 2000);
    assert_eq!(Some(wheel.next_chore()), wheel.next_deadline());
    assert!(!wheel.has_expired(6400 * TICK - 1) && wheel.has_expired(6400 * TICK));
}
