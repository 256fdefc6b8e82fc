//! Maps a [`RemoteKey`] to its timer's index in the wheel.
//!
//! A thread numbers its keys in sequence, so one entry of the hash map holds a group of consecutive
//! keys. Most inserts then use the same entry as the last one, and the map is a fraction of the size.

use super::remote::RemoteKey;
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;

const GROUP: u64 = 16;
/// The map is not shrunk unless it has room for at least this many groups more than it needs.
const SPARE_CAPACITY: usize = 4096;

#[derive(Default)]
struct Group {
    /// One bit for each key that is present.
    present: u16,
    indices: [u32; GROUP as usize],
}

#[derive(Default)]
pub(super) struct RemoteIndex(FxHashMap<u64, Group>);

/// A key's group, and its position there.
fn split(key: RemoteKey) -> (u64, usize) {
    (key.number() / GROUP, (key.number() % GROUP) as usize)
}

impl RemoteIndex {
    #[inline]
    pub(super) fn insert(&mut self, key: RemoteKey, index: u32) {
        let (group, member) = split(key);
        let group = self.0.entry(group).or_default();
        group.present |= 1 << member;
        group.indices[member] = index;
    }

    #[inline]
    pub(super) fn get(&self, key: RemoteKey) -> Option<u32> {
        let (group, member) = split(key);
        let group = self.0.get(&group)?;
        (group.present & 1 << member != 0).then_some(group.indices[member])
    }

    #[inline]
    pub(super) fn remove(&mut self, key: RemoteKey) {
        let (group, member) = split(key);
        let Entry::Occupied(mut group) = self.0.entry(group) else {
            return;
        };
        group.get_mut().present &= !(1 << member);
        if group.get().present == 0 {
            group.remove();
            if self.0.capacity() > 8 * self.0.len() + SPARE_CAPACITY {
                self.0.shrink_to(2 * self.0.len() + SPARE_CAPACITY / 4);
            }
        }
    }
}
