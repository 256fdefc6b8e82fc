//! The wheel: exact deadlines, exact order and harmless keys.

use crate::support::panic_message;
use std::{collections::HashSet, iter, rc::Rc};
use tickwheel::wheel::{MAX_TIMERS, Wheel};

pub const MS: u64 = 1_000_000;
/// What the four levels cover.
pub const SPAN: u64 = (1 << 24) * MS;
/// Zero, a time that is on no slot's edge, and one counted from the Unix epoch.
const ORIGINS: [u64; 3] = [0, 262_100 * MS + 700_001, 1_800_000_000_123_456_789];

pub fn drain<T>(wheel: &mut Wheel<T>, now: u64) -> Vec<T> {
    iter::from_fn(|| wheel.pop_expired(now)).collect()
}

/// Checks that the earliest timer is pending 1 ns before `deadline`, and due at it.
#[track_caller]
fn assert_due_exactly<T>(wheel: &mut Wheel<T>, deadline: u64) -> T {
    assert!(wheel.pop_expired(deadline - 1).is_none(), "early");
    assert_eq!(wheel.next_deadline(), Some(deadline));
    wheel.pop_expired(deadline).expect("not due")
}

fn edges() -> impl Iterator<Item = u64> {
    let around = |edge| [edge - MS, edge - 1, edge, edge + 1, edge + MS];
    let edges = [64 * MS, 4096 * MS, 262_144 * MS, SPAN, 2 * SPAN, 64 * SPAN];
    edges.into_iter().flat_map(around)
}

#[test]
fn far_timers_do_not_hide_a_near_one() {
    let mut wheel = Wheel::new();
    wheel.insert(3 * SPAN + 5 * MS, "far");
    wheel.insert(u64::MAX, "last");
    assert_eq!(wheel.pop_expired(262_100 * MS), None);
    wheel.insert(262_200 * MS, "near");
    assert_eq!(assert_due_exactly(&mut wheel, 262_200 * MS), "near");
    assert_eq!(assert_due_exactly(&mut wheel, 3 * SPAN + 5 * MS), "far");
    assert_eq!(assert_due_exactly(&mut wheel, u64::MAX), "last");
}

#[test]
fn a_deadline_beyond_the_span_does_not_wrap() {
    let mut wheel = Wheel::new();
    wheel.insert(SPAN + 10 * MS, ());
    assert_eq!(wheel.pop_expired(10 * MS), None);
    assert_eq!(wheel.pop_expired(SPAN + 9 * MS), None);
    assert_due_exactly(&mut wheel, SPAN + 10 * MS);
}

#[test]
fn a_lone_deadline_at_a_levels_edge_is_exact() {
    for origin in ORIGINS {
        for edge in edges() {
            for mut wheel in [Wheel::new(), Wheel::starting_at(origin)] {
                wheel.insert(origin + edge, ());
                assert_due_exactly(&mut wheel, origin + edge);
                assert_eq!(wheel.next_deadline(), None);
            }
        }
    }
}

#[test]
fn deadlines_at_every_levels_edge_are_exact_together() {
    for origin in ORIGINS {
        let mut wheel = Wheel::new();
        edges().for_each(|edge| _ = wheel.insert(origin + edge, edge));
        for edge in edges() {
            assert_eq!(assert_due_exactly(&mut wheel, origin + edge), edge);
        }
    }
}

#[test]
fn one_jump_yields_every_level_in_order() {
    let mut wheel = Wheel::new();
    for at in [50_000, 5, 500] {
        wheel.insert(at * MS, at);
    }
    assert_eq!(drain(&mut wheel, 60_000 * MS), [5, 500, 50_000]);
}

#[test]
fn a_timer_armed_between_ticks_is_not_rounded() {
    let mut wheel = Wheel::new();
    assert_eq!(wheel.pop_expired(700_000), None);
    wheel.insert(100_700_000, ());
    assert_eq!(wheel.pop_expired(100_600_000), None);
    assert_due_exactly(&mut wheel, 100_700_000);
}

#[test]
fn a_timer_is_due_at_its_very_deadline() {
    let mut wheel = Wheel::new();
    let key = wheel.insert(10 * MS, 'a');
    assert_eq!(wheel.pop_expired_entry(10 * MS), Some((key, 10 * MS, 'a')));
}

#[test]
fn a_clock_may_step_back() {
    let mut wheel = Wheel::new();
    wheel.insert(105 * MS, ());
    let fired = [100, 99, 105, 99, 105].map(|now| drain(&mut wheel, now * MS).len());
    assert_eq!(fired, [0, 0, 1, 0, 0]);

    wheel.insert(102 * MS, ());
    assert_due_exactly(&mut wheel, 102 * MS);
}

#[test]
fn overdue_timers_come_first_and_in_order() {
    let mut wheel = Wheel::starting_at(SPAN);
    for at in [SPAN, 7, SPAN - MS, 0] {
        wheel.insert(at, at);
    }
    assert_eq!(drain(&mut wheel, SPAN), [0, 7, SPAN - MS, SPAN]);
}

#[test]
fn a_stale_key_names_nothing() {
    let tidyings: [fn(&mut Wheel<char>); 4] = [
        |_| {},
        Wheel::clear,
        Wheel::shrink_to_fit,
        |wheel| {
            wheel.clear();
            wheel.shrink_to_fit();
        },
    ];
    for tidy in tidyings {
        let mut wheel = Wheel::new();
        let stale = wheel.insert(MS, 'a');
        assert_eq!(wheel.pop_expired(MS), Some('a'));
        tidy(&mut wheel);
        assert_eq!(wheel.cancel(stale), None);

        wheel.insert(2 * MS, 'b');
        assert_eq!(wheel.cancel(stale), None);
        assert!(!wheel.reset(stale, 0));
        assert_eq!((wheel.get(stale), wheel.deadline(stale)), (None, None));
        assert_eq!(wheel.get_mut(stale), None);
        assert_eq!(assert_due_exactly(&mut wheel, 2 * MS), 'b');
    }
}

#[test]
fn a_key_is_never_issued_twice() {
    let (mut wheel, mut issued) = (Wheel::new(), HashSet::new());
    for _ in 0..70_000 {
        let key = wheel.insert(MS, ());
        assert!(issued.insert(key));
        wheel.cancel(key);
    }
    wheel.insert(MS, ());
    assert!(issued.into_iter().all(|key| wheel.cancel(key).is_none()));
}

#[test]
fn equal_deadlines_keep_the_order_of_insertion_through_resets() {
    let mut wheel = Wheel::new();
    let shared = 5000 * MS;
    let firsts = [SPAN, MS, shared, u64::MAX, shared - 1];
    let keys: Vec<_> = (0..500).map(|n| wheel.insert(firsts[n % 5], n)).collect();
    assert!(keys.iter().rev().all(|&key| wheel.reset(key, shared)));
    assert_eq!(wheel.pop_expired(shared - 1), None);
    wheel.insert(shared, 500);
    assert_eq!(drain(&mut wheel, shared), Vec::from_iter(0..=500));
}

#[test]
fn the_rest_of_a_draining_slot_can_be_cancelled_reset_and_overtaken() {
    let mut wheel = Wheel::new();
    let [_, b, c, _] = ['a', 'b', 'c', 'd'].map(|name| wheel.insert(64 * MS, name));
    assert_eq!(wheel.pop_expired(80 * MS), Some('a'));
    assert_eq!(wheel.cancel(b), Some('b'));
    assert!(wheel.reset(c, 90 * MS));
    wheel.insert(63 * MS, 'e');
    assert_eq!(drain(&mut wheel, 80 * MS), ['e', 'd']);
    assert_eq!(assert_due_exactly(&mut wheel, 90 * MS), 'c');
}

#[test]
fn following_next_deadline_reaches_a_lone_timer_in_two_steps() {
    for edge in edges().chain([u64::MAX]) {
        let mut wheel = Wheel::new();
        wheel.insert(edge, ());
        let step = |_| wheel.pop_expired(wheel.next_deadline().unwrap()).is_some();
        assert!((0..2).any(step), "{edge}");
    }
}

#[test]
fn peek_is_exact_after_cancels_and_resets() {
    let mut wheel = Wheel::new();
    let [a, b, c] = [10, 20, 30].map(|at| wheel.insert(at * MS, at));
    wheel.reset(a, SPAN);
    assert_eq!(wheel.peek(), Some((b, 20 * MS, &20)));
    wheel.cancel(b);
    assert_eq!(wheel.peek(), Some((c, 30 * MS, &30)));
    wheel.cancel(c);
    assert_eq!(wheel.peek(), Some((a, SPAN, &10)));
    wheel.cancel(a);
    assert_eq!((wheel.peek(), wheel.next_deadline()), (None, None));
}

#[test]
fn iter_and_retain_see_every_timer() {
    let mut wheel = Wheel::new();
    let keys: Vec<_> = (0..600).map(|n| wheel.insert(n * n * MS, n)).collect();
    wheel.retain(|key, at, n| {
        assert_eq!((key, at), (keys[*n as usize], *n * *n * MS));
        *n += 1;
        *n % 2 == 0
    });
    wheel.shrink_to_fit();
    let mut seen: Vec<_> = wheel.iter().map(|(_, _, &n)| n).collect();
    seen.sort();
    assert_eq!(seen, Vec::from_iter((2..=600).step_by(2)));
    assert_eq!(drain(&mut wheel, u64::MAX), seen);
}

#[test]
fn every_kind_of_iterator_sees_every_timer_once() {
    let mut wheel = Wheel::new();
    let mut timers: Vec<_> = (0..3000)
        .map(|n| (wheel.insert(n * MS, n), n * MS, n))
        .collect();
    // This leaves gaps of single timers and of whole pages.
    timers.retain(|&(key, _, n)| n % 3 > 0 && n % 2000 < 300 || wheel.cancel(key).is_none());
    let sorted = |mut seen: Vec<(_, u64, u64)>| {
        seen.sort_by_key(|&(_, at, _)| at);
        seen
    };
    for (key, at, n) in &mut wheel {
        assert!(timers.contains(&(key, at, *n)));
        *n += 1;
    }
    timers.iter_mut().for_each(|(_, _, n)| *n += 1);
    assert_eq!(
        [wheel.iter().len(), wheel.iter_mut().len()],
        [timers.len(); 2]
    );
    let borrowed = (&wheel).into_iter().map(|(key, at, &n)| (key, at, n));
    assert_eq!(sorted(borrowed.collect()), timers);
    assert_eq!(sorted(wheel.into_iter().collect()), timers);
}

#[test]
fn a_clone_has_the_same_timers_and_keys_and_goes_its_own_way() {
    let mut wheel = Wheel::with_capacity(9);
    let [_, b, c] = ['a', 'b', 'c'].map(|name| wheel.insert(MS, name));
    assert_eq!(wheel.pop_expired(MS), Some('a'));
    let mut clone = wheel.clone();
    assert_eq!((clone.capacity(), clone.cancel(b)), (9, Some('b')));
    assert!(wheel.reset(c, 0));
    assert_ne!(clone.insert(MS, 'd'), b);
    assert_eq!(drain(&mut wheel, MS), ['c', 'b']);
    assert_eq!(drain(&mut clone, MS), ['c', 'd']);
}

#[test]
fn next_deadline_is_exact_for_a_lone_timer_whatever_came_before() {
    let mut wheel = Wheel::new();
    let first = wheel.insert(MS, ());
    wheel.cancel(first);
    let key = wheel.insert(9 * MS, ());
    assert_eq!(wheel.next_deadline(), Some(9 * MS));
    for at in edges().chain([0, u64::MAX]) {
        wheel.reset(key, at);
        assert_eq!(wheel.next_deadline(), Some(at));
    }
}

#[test]
fn large_values_do_not_overflow_the_stack() {
    let mut wheel = Wheel::new();
    wheel.insert(MS, [7u8; 1 << 16]);
    assert_eq!(wheel.clone().pop_expired(MS).unwrap()[0], 7);
}

#[test]
fn values_are_dropped_when_their_timers_go() {
    let (mut wheel, value) = (Wheel::new(), Rc::new(()));
    let fill = |wheel: &mut Wheel<_>| edges().for_each(|at| _ = wheel.insert(at, value.clone()));
    fill(&mut wheel);
    wheel.clear();
    assert_eq!((Rc::strong_count(&value), wheel.len()), (1, 0));
    fill(&mut wheel);
    assert!(wheel.pop_expired(SPAN).is_some());
    assert!(wheel.clone().into_iter().next().is_some());
    drop(wheel);
    assert_eq!(Rc::strong_count(&value), 1);
}

#[test]
fn a_panic_in_retain_leaves_the_wheel_usable() {
    let mut wheel = Wheel::new();
    (0..9).for_each(|n| _ = wheel.insert(n * MS, n));
    panic_message(|| wheel.retain(|_, _, n| *n == 4 && panic!("on purpose")));
    let (len, left) = (wheel.len(), drain(&mut wheel, SPAN));
    assert!(left.len() == len && left.contains(&4) && left.is_sorted());
}

#[test]
fn try_insert_keeps_to_the_capacity() {
    let mut wheel = Wheel::new();
    assert_eq!(wheel.try_insert(0, 'a'), Err('a'));
    wheel.reserve(1);
    assert!(wheel.try_insert(0, 'b').is_ok());
    assert_eq!(wheel.try_insert(0, 'c'), Err('c'));
    wheel.clear();
    assert!(wheel.try_insert(0, 'd').is_ok());
}

#[test]
fn a_capacity_beyond_the_limit_names_the_limit() {
    for capacity in [MAX_TIMERS + 1, usize::MAX] {
        let message = panic_message(|| Wheel::<()>::with_capacity(capacity));
        assert!(message.contains(&MAX_TIMERS.to_string()), "{message}");
    }
}
