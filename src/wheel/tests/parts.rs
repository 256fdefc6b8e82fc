//! The sort, the lists and the slab, each without a wheel around it.

use super::{HOUR, SPREADS};
use crate::wheel::{
    list,
    ready::{self, Entry},
    slab::Slab,
};
use alloc::vec::Vec;

#[test]
fn the_sort_is_exact_for_any_length_and_spread() {
    let mut random = fastrand::Rng::with_seed(1);
    for (len, spread) in [0, 7, 8, 100, 4096]
        .into_iter()
        .flat_map(|len| SPREADS.map(|s| (len, s)))
    {
        // Half of the deadlines are close together, so that they share buckets.
        let entry = |index| {
            let near = [spread, spread.min(50)][index as usize % 2];
            let order = (HOUR + random.u64(..near), random.u64(..));
            Entry { order, index }
        };
        let mut entries = Vec::from_iter((0..len).map(entry));
        ready::sort(&mut entries, HOUR, HOUR + spread - 1);
        assert!(entries.iter().rev().is_sorted_by(|a, b| a.order < b.order));
        assert_eq!(entries.len(), len as usize);
    }
}

#[test]
fn a_list_knows_its_length() {
    let (mut list, mut chunks) = (list::List::EMPTY, list::Chunks::new());
    for index in 0..70 {
        assert_eq!(list.len(), index);
        if list.is_full() {
            list.add_chunk(&mut chunks);
        }
        list.push(index, &mut chunks);
    }
    for len in [62, 31, 0] {
        list.pop_chunk(&mut [0; list::CHUNK], &mut chunks);
        assert_eq!(list.len(), len);
    }
}

#[test]
fn a_slab_keeps_its_reserve_and_some_spare_pages() {
    // The 33 values that were freed first are kept for reuse, with their pages.
    for (reserved, kept) in [(0, 68), (200, 200)] {
        let mut slab = Slab::<u8, 4>::new();
        slab.reserve(reserved);
        assert_eq!((slab.allocated, slab.has_room()), (reserved, reserved > 0));
        for _ in 0..2 {
            let mut indices = Vec::from_iter((0..1000).map(|_| slab.claim()));
            assert!(!slab.has_room() && !slab.has_shrunk());
            assert_eq!((slab.len(), slab.indices()), (1000, 0..1000));
            indices.sort();
            indices.into_iter().for_each(|index| slab.remove(index));
            assert!(slab.len() == 0 && slab.has_shrunk());
            assert!((reserved.max(32)..=kept).contains(&slab.allocated));
        }
        slab.trim(|_, _| ());
        assert_eq!((slab.allocated, slab.has_shrunk()), (reserved, false));
    }
}

#[test]
fn a_slab_drops_no_page_until_it_has_enough_to_spare() {
    let mut slab = Slab::<u8, 64>::new();
    (0..64 * 64).for_each(|_| _ = slab.claim());
    for index in (0..64 * 64).rev() {
        slab.remove(index);
        let pages = slab.allocated / 64;
        let in_use = slab.len().div_ceil(64);
        assert!(((in_use + 7).min(64)..=in_use + 10).contains(&pages));
        assert_eq!(slab.has_shrunk(), pages < 32);
    }
}

#[test]
fn a_small_slab_is_not_worth_a_trim_but_gives_its_pages_back_in_one() {
    let mut slab = Slab::<u8, 64>::new();
    slab.reserve(128);
    (0..31 * 64).for_each(|_| _ = slab.claim());
    (0..31 * 64).for_each(|index| slab.remove(index));
    assert!(slab.allocated < 15 * 64 && !slab.has_shrunk());
    slab.trim(|_, _| ());
    assert_eq!(slab.allocated, 128);
}

#[test]
fn a_slab_reuses_freed_values_first_unless_it_is_sparse() {
    // It is sparse once it has eight pages more than twice what its values need.
    for (len, reused) in [(1792, [Some(0), Some(12), Some(8)]), (1700, [None; 3])] {
        let mut slab = Slab::<u8, 64>::new();
        (0..4096).for_each(|_| _ = slab.claim());
        let freed = (0..4096).filter(|index| index % 4 != 0);
        freed.take(4096 - len).for_each(|index| slab.remove(index));
        while slab.reuse().is_some() {}
        [0, 4, 8, 12]
            .into_iter()
            .for_each(|index| slab.remove(index));
        assert_eq!([(); 3].map(|()| slab.reuse()), reused);
    }
}
