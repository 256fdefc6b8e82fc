//! Puts an opened slot's entries in order, latest first.
//!
//! Comparing two entries means looking both up, which is slow. So a list is first sorted on plain
//! integers made from the top bits of its deadlines, and entries are compared only to settle ties.

use super::entry::Entries;
use alloc::vec::Vec;
use core::{cmp::Reverse, ops::RangeInclusive};

/// Up to this length, counting beats a comparison sort.
const COUNTED: usize = 256;

/// `deadlines` spans those of all the entries. `scratch` is `None` if nothing may be allocated.
pub(super) fn latest_first<T>(
    run: &mut [u32],
    deadlines: RangeInclusive<u64>,
    entries: &Entries<T>,
    scratch: Option<&mut Vec<u64>>,
) {
    let order = |&index: &u32| entries.order(index);
    let coarse = |bits: u32| {
        let shift =
            (64 - bits).saturating_sub((deadlines.end() - deadlines.start()).leading_zeros());
        let min = *deadlines.start();
        move |index| (entries.entry(index).deadline - min) >> shift
    };
    // Timers with one timeout arrive in order, and each cascade reverses them.
    if run.is_sorted_by_key(|index| Reverse(order(index))) {
        return;
    }
    if run.len() <= COUNTED {
        count_into_place(run, coarse(23));
    } else if run.is_sorted_by_key(order) {
        return run.reverse();
    } else if let Some(keys) = scratch {
        let coarse = coarse(32);
        keys.clear();
        keys.extend(
            run.iter()
                .map(|&index| !coarse(index) << 32 | u64::from(index)),
        );
        keys.sort_unstable();
        let mut rest = run;
        for tied in keys.chunk_by(|a, b| a >> 32 == b >> 32) {
            let group;
            (group, rest) = rest.split_at_mut(tied.len());
            group
                .iter_mut()
                .zip(tied)
                .for_each(|(index, &key)| *index = key as u32);
            group.sort_unstable_by_key(|index| Reverse(order(index)));
        }
        return;
    }
    // Linear if the list is already in order.
    run.sort_unstable_by_key(|index| Reverse(order(index)));
}

/// Each entry's position is the number of later ones. Counting them is quadratic, but has no
/// branches and is vectorized. Ties keep their order.
fn count_into_place(run: &mut [u32], coarse: impl Fn(u32) -> u64) {
    const LANES: usize = 8;
    let len = run.len();
    let (mut keys, mut indices) = ([0; COUNTED], [0; COUNTED]);
    for (position, &index) in run.iter().enumerate() {
        keys[position] = (coarse(index) << 8) as i32 | (COUNTED - 1 - position) as i32;
        indices[position] = index;
    }
    for (group, indices) in keys.chunks_exact(LANES).zip(indices[..len].chunks(LANES)) {
        let mut later = [0; LANES];
        for other in &keys[..len] {
            for (count, key) in later.iter_mut().zip(group) {
                *count += u32::from(other > key);
            }
        }
        for (&position, &index) in later.iter().zip(indices) {
            run[position as usize] = index;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wheel::tests::filed;

    fn shuffled(len: usize) -> Vec<u32> {
        let mut run = Vec::from_iter(0..len as u32);
        fastrand::Rng::with_seed(1).shuffle(&mut run);
        run
    }

    /// Sorts indices whose deadlines rise with them by `step`, and returns the scratch.
    fn sort(mut run: Vec<u32>, step: u64) -> Vec<u64> {
        const MIN: u64 = 1 << 60;
        let (len, mut scratch) = (run.len() as u64, Vec::new());
        let (wheel, _) = filed((0..len).map(|n| MIN + n * step));
        let deadlines = MIN..=MIN + len * step;
        latest_first(&mut run, deadlines, &wheel.entries, Some(&mut scratch));
        assert!(run.into_iter().eq((0..len as u32).rev()));
        scratch
    }

    #[test]
    fn counting_orders_by_the_coarse_key_and_keeps_ties_in_order() {
        for len in [2, 7, 8, 9, 100, COUNTED] {
            for coarse in [|index| u64::from(index / 3), |index| u64::from(index) << 15] {
                let (mut run, mut expected) = (shuffled(len), shuffled(len));
                count_into_place(&mut run, coarse);
                expected.sort_by_key(|&index| Reverse(coarse(index)));
                assert_eq!(run, expected);
            }
        }
    }

    #[test]
    fn coarse_keys_tell_apart_deadlines_that_are_spread_out() {
        for step in [1, 1000, 1 << 40] {
            let mut keys = sort(shuffled(1000), step);
            keys.dedup_by_key(|key| *key >> 32);
            assert_eq!(keys.len(), 1000, "{step}");
        }
    }

    #[test]
    fn ties_are_settled_by_insertion() {
        sort(shuffled(COUNTED), 0);
        sort(shuffled(1000), 0);
    }

    #[test]
    fn a_short_or_ordered_list_needs_no_scratch() {
        let ordered = [(0..1000).collect(), (0..1000).rev().collect()];
        for run in ordered.into_iter().chain([shuffled(COUNTED)]) {
            assert!(sort(run, 1).is_empty());
        }
    }
}
