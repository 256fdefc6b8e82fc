//! Finds the entries of a wheel of `(key, value)` by key. Keys are stored only in the wheel, so
//! they need not be cloned.

use crate::wheel::{Key, Wheel};
use hashbrown::HashTable;
use std::{
    borrow::Borrow,
    hash::{BuildHasher, Hash},
};

pub(super) struct KeyIndex<S> {
    links: HashTable<Link>,
    hasher: S,
}

#[derive(Clone, Copy)]
struct Link {
    cell: u32,
    /// With this the table grows without reading any cell.
    hash: u32,
}

impl Link {
    #[inline]
    fn table_hash(&self) -> u64 {
        widen(self.hash)
    }

    #[inline(always)]
    fn follow<'a, K: Borrow<Q>, V, Q: Eq + ?Sized>(
        self,
        wheel: &'a Wheel<(K, V)>,
        key: &Q,
    ) -> Option<(Key, u64, &'a V)> {
        let (timer, deadline, (found, value)) = wheel.at(self.cell)?;
        (found.borrow() == key).then_some((timer, deadline, value))
    }
}

/// The table takes a bucket from the low bits and a tag from the high ones.
#[inline(always)]
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl<S> KeyIndex<S> {
    pub(super) fn new(hasher: S) -> Self {
        let links = HashTable::new();
        Self { links, hasher }
    }

    pub(super) fn clear(&mut self) {
        self.links.clear();
    }

    pub(super) fn reserve(&mut self, additional: usize) {
        self.links.reserve(additional, Link::table_hash);
    }

    pub(super) fn shrink_to_fit(&mut self) {
        self.links.shrink_to_fit(Link::table_hash);
    }
}

impl<S: BuildHasher> KeyIndex<S> {
    #[inline(always)]
    pub(super) fn hash<Q: Hash + ?Sized>(&self, key: &Q) -> u32 {
        let hash = self.hasher.hash_one(key);
        (hash ^ hash >> 32) as u32
    }

    /// The timer, deadline and value of the entry that is linked for `key`.
    #[inline(always)]
    pub(super) fn find<'a, K: Borrow<Q>, V, Q: Eq + ?Sized>(
        &self,
        wheel: &'a Wheel<(K, V)>,
        hash: u32,
        key: &Q,
    ) -> Option<(Key, u64, &'a V)> {
        let mut found = None;
        self.links.find(widen(hash), |link| {
            found = link.follow(wheel, key);
            found.is_some()
        });
        found
    }

    /// Unlinks the entry for `key`, and returns its timer and deadline.
    #[inline(always)]
    pub(super) fn take<K: Borrow<Q>, V, Q: Hash + Eq + ?Sized>(
        &mut self,
        wheel: &Wheel<(K, V)>,
        key: &Q,
    ) -> Option<(Key, u64)> {
        let mut found = None;
        let link = self.links.find_entry(widen(self.hash(key)), |link| {
            found = link.follow(wheel, key);
            found.is_some()
        });
        link.ok()?.remove();
        found.map(|(timer, deadline, _)| (timer, deadline))
    }

    /// Links an entry whose key has no link.
    #[inline(always)]
    pub(super) fn link(&mut self, hash: u32, timer: Key) {
        let cell = timer.index;
        (self.links).insert_unique(widen(hash), Link { cell, hash }, Link::table_hash);
    }

    /// Unlinks an entry, if it is linked.
    #[inline]
    pub(super) fn unlink(&mut self, hash: u32, timer: Key) {
        let is_it = |link: &Link| link.cell == timer.index;
        if let Ok(link) = self.links.find_entry(widen(hash), is_it) {
            link.remove();
        }
    }
}
