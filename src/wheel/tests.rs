//! What the model test cannot see from outside: how much work a call does, and reserving.

mod parts;

use super::{schedule::CROWD, slots::TICK, *};
use alloc::{format, vec::Vec};

const SECOND: u64 = 1000 * TICK;
const HOUR: u64 = 3600 * SECOND;
/// Enough timers that a call which read a tenth of them would break the bound of `bounded`.
const MANY: u64 = 100 * CROWD as u64;
/// How widely deadlines are spread: not at all, within a tick, and over each of three levels.
const SPREADS: [u64; 5] = [1, TICK, 60 * TICK, 4 * SECOND, 250 * SECOND];

/// A wheel with timers at random deadlines from `start`, and their keys in another order.
fn scattered(len: u64, start: u64, spread: u64) -> (Wheel<()>, Vec<Key>) {
    scatter(Wheel::new(), len, start, spread)
}

fn scatter(mut wheel: Wheel<()>, len: u64, start: u64, spread: u64) -> (Wheel<()>, Vec<Key>) {
    let mut random = fastrand::Rng::with_seed(spread);
    let mut insert = |at| bounded(&mut wheel, |wheel| wheel.insert(at, ()));
    let mut keys = Vec::from_iter((0..len).map(|_| insert(start + random.u64(..spread))));
    random.shuffle(&mut keys);
    (wheel, keys)
}

/// What a call returns, and how many reminders it reads.
fn work<R>(wheel: &mut Wheel<()>, call: impl FnOnce(&mut Wheel<()>) -> R) -> (R, u64) {
    wheel.schedule.work.set(0);
    (call(wheel), wheel.schedule.work.get())
}

/// Checks that a call reads only a few slots' worth of reminders.
#[track_caller]
fn bounded<R>(wheel: &mut Wheel<()>, call: impl FnOnce(&mut Wheel<()>) -> R) -> R {
    let (result, work) = work(wheel, call);
    assert!(work <= 8 * u64::from(CROWD), "read {work} reminders");
    result
}

/// How often a sleeper that follows `next_deadline` wakes until the next timer fires.
fn wake_ups(wheel: &mut Wheel<()>) -> usize {
    let fires = |_: &usize| wheel.pop_expired(wheel.next_deadline().unwrap()).is_some();
    (1..).find(fires).unwrap()
}

#[test]
fn peeking_and_cancelling_among_far_timers_is_bounded() {
    for spread in SPREADS {
        let (mut wheel, keys) = scattered(MANY, HOUR, spread);
        for &key in &keys[..500] {
            let first = bounded(&mut wheel, |wheel| wheel.peek().unwrap().0);
            bounded(&mut wheel, |wheel| wheel.cancel(key));
            bounded(&mut wheel, |wheel| wheel.cancel(first));
        }
    }
}

#[test]
fn near_timers_cost_the_same_beside_far_ones() {
    for spread in SPREADS {
        let (mut wheel, _) = scattered(MANY, HOUR, spread);
        for at in (1..1000).map(|round| round * 7 * TICK) {
            let ((), work) = work(&mut wheel, |wheel| {
                let key = wheel.insert(at, ());
                assert_eq!(wheel.peek(), Some((key, at, &())));
                assert_eq!(wheel.pop_expired(at), Some(()));
            });
            assert!(work <= 2, "read {work} reminders");
            assert!(bounded(&mut wheel, |wheel| wheel.peek().unwrap().1) >= HOUR);
        }
    }
}

#[test]
fn a_pop_is_bounded_after_all_but_one_timer_moved_later() {
    for spread in SPREADS {
        let (mut wheel, keys) = scattered(MANY, SECOND, spread);
        let last = wheel.insert(SECOND + spread, ());
        for &key in &keys {
            let later = wheel.deadline(key).unwrap() + HOUR;
            assert!(bounded(&mut wheel, |wheel| wheel.reset(key, later)));
        }
        let mut pop = || bounded(&mut wheel, |wheel| wheel.pop_expired_entry(HOUR));
        assert_eq!([pop(), pop()], [Some((last, SECOND + spread, ())), None]);
        wheel.check_invariants();
    }
}

#[test]
fn every_pop_is_bounded_when_all_timers_are_due_at_once() {
    for spread in SPREADS {
        let (mut wheel, keys) = scattered(MANY, HOUR, spread);
        // Resets put the timers of one deadline out of the order of their ranks.
        for &key in &keys[..keys.len() / 2] {
            bounded(&mut wheel, |wheel| wheel.reset(key, HOUR + spread / 2));
        }
        let pop = || bounded(&mut wheel, |wheel| wheel.pop_expired_entry(u64::MAX));
        let fired = Vec::from_iter(core::iter::from_fn(pop).map(|(key, at, ())| (at, key.rank)));
        assert!(fired.len() == keys.len() && fired.is_sorted());
    }
}

#[test]
fn overdue_timers_do_not_pile_up_in_the_ready_queue() {
    let (mut wheel, _) = scattered(2, HOUR, 1);
    wheel.pop_expired(HOUR);
    for at in 0..MANY {
        bounded(&mut wheel, |wheel| wheel.insert(at, ()));
        assert!(wheel.schedule.ready.len() <= 2 * CROWD as usize);
    }
}

#[test]
fn cancelled_timers_cause_few_wake_ups() {
    for (len, spread) in [50, MANY]
        .into_iter()
        .flat_map(|len| SPREADS.map(|s| (len, s)))
    {
        let (mut wheel, keys) = scattered(len, SECOND, spread);
        wheel.insert(SECOND + spread, ());
        wheel.insert(HOUR, ());
        for key in keys {
            bounded(&mut wheel, |wheel| wheel.cancel(key));
        }
        assert!(wake_ups(&mut wheel) <= 3);
    }
}

#[test]
fn resets_to_ever_earlier_times_leave_nothing_behind() {
    let (mut wheel, keys) = scattered(5, 100 * HOUR, 1);
    for (round, &key) in (0..MANY).zip(keys.iter().cycle()) {
        wheel.reset(key, 100 * HOUR - round * SECOND);
        let lists = wheel.schedule.slots.lists();
        assert_eq!(lists.map(|(_, slot)| slot.list.len()).sum::<u32>(), 5);
    }
    assert_eq!(wake_ups(&mut wheel), 1);
}

#[test]
fn replacing_timeouts_of_one_length_seldom_moves_a_reminder() {
    for (len, most) in [(1, 0), (100, 0), (MANY, 5 * MANY)] {
        let (mut wheel, mut keys) = scattered(len, SECOND, SECOND);
        let mut random = fastrand::Rng::with_seed(1);
        let ((), work) = work(&mut wheel, |wheel| {
            for round in 0..10 * len {
                let key = &mut keys[random.usize(..len as usize)];
                wheel.cancel(*key);
                *key = wheel.insert(2 * SECOND + round * SECOND / len, ());
            }
        });
        assert!(work <= most, "read {work} reminders for {len} timers");
    }
}

#[test]
fn a_full_reserved_wheel_has_room_to_cascade() {
    for spread in SPREADS {
        let wheel = Wheel::with_capacity(MANY as usize);
        let reserved = wheel.footprint();
        assert!(reserved[1] < 2 * MANY as usize && reserved[4] < 4 * MANY as usize);
        let (mut wheel, _) = scatter(wheel, MANY, 0, spread);
        for _ in 0..2 * MANY {
            let (_, at, ()) = bounded(&mut wheel, |wheel| wheel.pop_expired_entry(HOUR)).unwrap();
            bounded(&mut wheel, |wheel| wheel.try_insert(at + spread, ())).unwrap();
        }
        assert_eq!(wheel.footprint(), reserved);
    }
}

#[test]
fn a_wheel_whose_reserve_runs_out_keeps_its_timers_in_order() {
    let mut wheel = Wheel::with_capacity(3 * CROWD as usize);
    let (mut rebuilds, reserved) = (0, wheel.footprint());
    // Each crowd leaves two timers behind, which keep its rings in use.
    for at in (1..60).rev().map(|round| round * HOUR) {
        let lists = wheel.schedule.slots.lists().count();
        let keys = Vec::from_iter((0..CROWD + 33).map(|_| wheel.try_insert(at, ()).unwrap()));
        for &key in &keys[1..keys.len() - 1] {
            wheel.cancel(key);
        }
        rebuilds += usize::from(wheel.schedule.slots.lists().count() < lists);
        wheel.check_invariants();
    }
    assert!(rebuilds > 0 && wheel.footprint() == reserved);
    let fired = core::iter::from_fn(|| wheel.pop_expired_entry(u64::MAX));
    assert!(
        fired
            .map(|(_, at, ())| at)
            .eq((2..120).map(|n| n / 2 * HOUR))
    );
}

#[test]
fn a_due_slot_cascades_through_the_four_levels() {
    let mut wheel = Wheel::new();
    let widths = [262_144 * TICK, 4096 * TICK, 64 * TICK, TICK];
    // Backing off makes a slot of level 1 cascade too.
    wheel.schedule.backoff = usize::MAX;
    for at in [[0; 40].as_slice(), &widths].concat() {
        wheel.insert(at, ());
    }
    assert_eq!(
        work(&mut wheel, |wheel| wheel.pop_expired(0)).1,
        44 + 43 + 42 + 41 + 40
    );
    let lists = wheel
        .schedule
        .slots
        .lists()
        .map(|(id, slot)| (id % 64, slot.min));
    assert!(lists.eq(widths.into_iter().rev().map(|width| (1, width))));
}

/// Fills the slot of level 1 with this number, and returns how many lists then hold its timers.
fn fill_lap(wheel: &mut Wheel<()>, lap: u64, len: u64, step: u64) -> usize {
    (0..len).for_each(|n| _ = wheel.insert(lap * 64 * TICK + n * step, ()));
    let lists = wheel.schedule.slots.lists();
    lists.filter(|it| it.1.min / (64 * TICK) == lap).count()
}

#[test]
fn level_1_cascades_early_only_while_there_are_short_timers() {
    let mut wheel = Wheel::new();
    wheel.insert(HOUR + 63 * 64 * TICK, ());
    let first = HOUR / (64 * TICK) / 64 * 64;
    for lap in [first + 60, first] {
        fill_lap(&mut wheel, lap, 64, TICK);
    }
    assert!(wheel.pop_expired(first * 64 * TICK).is_some());
    assert_eq!(wheel.schedule.ready.len(), 63);
    assert_eq!(fill_lap(&mut wheel, first + 1, 64, TICK), 1);

    // Each of these timers moves 40 entries of the queue.
    for n in 0..30 {
        if n == 25 {
            assert_eq!(fill_lap(&mut wheel, first + 7, 32, TICK), 1);
        }
        wheel.insert((first * 64 + 41) * TICK - 1 - n, ());
    }
    assert_eq!(wheel.schedule.backoff, 1200);
    assert_eq!(fill_lap(&mut wheel, first + 2, 32, TICK), 32);
    assert_eq!(fill_lap(&mut wheel, first + 15, 32, TICK), 32);
    // Nothing is gained for a slot that is short, or far off, or has only one tick.
    assert_eq!(fill_lap(&mut wheel, first + 3, 31, TICK), 1);
    assert_eq!(fill_lap(&mut wheel, first + 16, 64, TICK), 1);
    assert_eq!(fill_lap(&mut wheel, first + 4, 64, 1000), 1);

    while wheel.pop_expired((first + 5) * 64 * TICK).is_some() {}
    assert_eq!(fill_lap(&mut wheel, first + 6, 64, TICK), 1);
    assert_eq!(wheel.schedule.backoff, 0);
}

#[test]
fn only_sorting_a_slot_of_several_ticks_ends_the_backoff() {
    for (span, left) in [(TICK - 1, 498), (TICK, 0)] {
        let mut wheel = Wheel::new();
        fill_lap(&mut wheel, 0, 2, span);
        wheel.schedule.backoff = 500;
        assert_eq!(wheel.pop_expired(0), Some(()));
        assert_eq!(wheel.schedule.backoff, left);
    }
}

#[test]
fn a_due_slot_is_sorted_at_once_unless_nearly_all_of_it_is_stale() {
    for (fresh, read_twice) in [(8, 0), (7, 7)] {
        let (mut wheel, keys) = scattered(64, SECOND, TICK);
        (keys[fresh..].iter()).for_each(|&key| _ = wheel.reset(key, u64::MAX));
        let popped = work(&mut wheel, |wheel| wheel.pop_expired(HOUR));
        assert_eq!(popped, (Some(()), 64 + read_twice));
    }
}

#[test]
fn a_few_timers_with_one_deadline_are_not_divided_by_rank() {
    let (mut wheel, keys) = scattered(40, SECOND, 1);
    wheel.cancel(keys[0]);
    assert_eq!(wheel.pop_expired(SECOND), Some(()));
    assert_eq!(wheel.schedule.ready.len(), 38);
}

#[test]
fn a_reserve_has_few_rings_and_a_chunk_for_each_list() {
    for (timers, rings, chunks) in [(1, 2, 8), (100, 25, 104), (MANY as usize, 438, 13_216)] {
        let reserved = Wheel::<()>::with_capacity(timers).footprint();
        assert_eq!((reserved[4] / 64, reserved[1]), (rings, chunks));
    }
}

#[test]
fn cancelled_ready_timers_cause_one_wake_up_and_keep_no_memory() {
    let mut wheel = Wheel::new();
    let keys = Vec::from_iter((0..30).map(|n| wheel.insert(n * TICK, ())));
    assert_eq!(wheel.pop_expired(0), Some(()));
    keys[..28].iter().for_each(|&key| _ = wheel.cancel(key));
    assert_eq!(wheel.peek(), Some((keys[28], 28 * TICK, &())));
    assert_eq!(wake_ups(&mut wheel), 2);
    wheel.clear();
    wheel.shrink_to_fit();
    assert_eq!(wheel.schedule.ready.capacity(), 0);
}

#[test]
fn a_ready_timer_that_is_reset_to_its_own_deadline_fires_once() {
    for resets in 0..12 {
        let mut wheel = Wheel::with_capacity(3);
        let room = wheel.schedule.ready.capacity();
        let [_, b, _] = ['a', 'b', 'c'].map(|name| wheel.insert(TICK, name));
        assert_eq!(wheel.pop_expired(TICK), Some('a'));
        assert!((0..resets).all(|_| wheel.reset(b, TICK)));
        wheel.check_invariants();
        let fired = [(); 3].map(|()| wheel.pop_expired(TICK));
        assert_eq!(fired, [Some('b'), Some('c'), None]);
        assert_eq!(wheel.schedule.ready.capacity(), room);
    }
}

#[test]
fn a_reset_to_the_deadline_of_ready_timers_keeps_its_rank() {
    let mut wheel = Wheel::new();
    let [_, b, _] = [(5, 'a'), (HOUR, 'b'), (5, 'c')].map(|(at, name)| wheel.insert(at, name));
    assert_eq!(wheel.pop_expired(5), Some('a'));
    // These two share a slot, while 'c' is ready.
    wheel.insert(5, 'd');
    assert!(wheel.reset(b, 6) && wheel.reset(b, 5));
    assert_eq!(
        [(); 3].map(|()| wheel.pop_expired(5).unwrap()),
        ['b', 'c', 'd']
    );
}

#[test]
fn memory_follows_the_timers_down() {
    let (mut wheel, _) = scattered(MANY, HOUR, 250 * SECOND);
    let most = wheel.footprint();
    wheel.retain(|key, _, _| key.index < 10);
    let left = wheel.footprint();
    assert!(
        (0..3).all(|part| left[part] <= most[part] / 4),
        "{left:?} of {most:?}"
    );
}

#[test]
fn a_later_deadline_keeps_the_cells_reminder() {
    let (mut wheel, keys) = scattered(1, SECOND, 1);
    let reminder = |wheel: &Wheel<()>| wheel.schedule.slots.lists().map(|it| it.1.max).max();
    wheel.reset(keys[0], 2 * SECOND);
    assert_eq!(reminder(&wheel), Some(SECOND));
    wheel.cancel(keys[0]);
    wheel.insert(3 * SECOND, ());
    assert_eq!(reminder(&wheel), Some(SECOND));
}

#[test]
fn next_deadline_is_exact_for_a_lone_timer() {
    let (mut wheel, keys) = scattered(2, SECOND, 1);
    wheel.cancel(keys[0]);
    wheel.reset(keys[1], HOUR);
    assert_eq!(wheel.next_deadline(), Some(HOUR));
}

#[test]
fn memory_comes_back_as_the_survivors_of_a_burst_are_replaced() {
    let (mut wheel, mut keys) = scattered(MANY, HOUR, SECOND);
    keys.drain(500..).for_each(|key| _ = wheel.cancel(key));
    assert!(wheel.schedule.cells.allocated > 8000);
    for round in 0..40 * keys.len() {
        let key = &mut keys[round % 500];
        let new = wheel.insert(2 * HOUR, ());
        wheel.cancel(mem::replace(key, new));
    }
    assert!(wheel.schedule.cells.allocated < 4000);
    wheel.check_invariants();
}

#[test]
fn the_capacity_is_what_was_reserved() {
    let mut wheel = Wheel::with_capacity(2);
    assert!(wheel.try_insert(1, 'a').is_ok() && !wheel.is_empty());
    wheel.reserve(0);
    assert!(wheel.try_insert(2, 'b').is_ok());
    assert_eq!(wheel.clone().try_insert(3, 'c'), Err('c'));
    wheel.reserve(3);
    assert_eq!((wheel.capacity(), wheel.clone().capacity()), (5, 5));
    wheel.shrink_to_fit();
    assert_eq!(wheel.capacity(), 0);
}

#[test]
#[should_panic = "at most 1073741823 timers"]
fn reserving_beyond_the_limit_panics() {
    Wheel::<()>::new().reserve(MAX_TIMERS + 1);
}

#[test]
fn the_iterators_agree() {
    let (mut wheel, keys) = scattered(300, HOUR, SECOND);
    keys[..100].iter().for_each(|&key| _ = wheel.cancel(key));
    let timers = Vec::from_iter(wheel.iter().map(|(key, at, ())| (key, at)));
    let mutable = wheel.iter_mut().map(|(key, at, ())| (key, at));
    assert!(timers.len() == 200 && mutable.eq(timers.clone()));
    assert!(wheel.into_iter().map(|(key, at, ())| (key, at)).eq(timers));
}

#[test]
fn debug_shows_the_length_and_the_next_deadline() {
    let (wheel, _) = scattered(2, 7, 1);
    let shown = format!("{wheel:?}");
    assert_eq!(shown, "Wheel { len: 2, next_deadline: Some(7), .. }");
    assert_eq!(format!("{:?}", wheel.iter()), "Iter { len: 2, .. }");
}

#[cfg(feature = "std")]
#[test]
fn the_driver_is_told_of_inserts_and_expiries() {
    let (mut wheel, _) = scattered(2000, SECOND, 1);
    assert_eq!(wheel.inserted(), 2000);
    assert!(!wheel.has_expired(SECOND - 1) && wheel.has_expired(SECOND));
}
