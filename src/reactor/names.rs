//! Finds a remote timer's storage from its [`RemoteKey`].
//!
//! A thread mints its keys in sequence, so they are filed in groups of neighbours. Most inserts then
//! hit the group that the last one did, and the table is a fraction of the size.

use super::remote::RemoteKey;
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;

const GROUP: u64 = 16;
/// Groups that the table keeps room for however empty it is.
const KEPT: usize = 4096;

#[derive(Default)]
struct Group {
    /// One bit for each key that is present.
    present: u16,
    indices: [u32; GROUP as usize],
}

#[derive(Default)]
pub(super) struct Names(FxHashMap<u64, Group>);

fn split(name: RemoteKey) -> (u64, usize) {
    (name.number() / GROUP, (name.number() % GROUP) as usize)
}

impl Names {
    #[inline]
    pub(super) fn insert(&mut self, name: RemoteKey, index: u32) {
        let (group, member) = split(name);
        let group = self.0.entry(group).or_default();
        group.present |= 1 << member;
        group.indices[member] = index;
    }

    #[inline]
    pub(super) fn get(&self, name: RemoteKey) -> Option<u32> {
        let (group, member) = split(name);
        let group = self.0.get(&group)?;
        (group.present & 1 << member != 0).then_some(group.indices[member])
    }

    #[inline]
    pub(super) fn remove(&mut self, name: RemoteKey) {
        let (group, member) = split(name);
        let Entry::Occupied(mut group) = self.0.entry(group) else {
            return;
        };
        group.get_mut().present &= !(1 << member);
        if group.get().present == 0 {
            group.remove();
            if self.0.capacity() > 8 * self.0.len() + KEPT {
                self.0.shrink_to(2 * self.0.len() + KEPT / 4);
            }
        }
    }
}
