//! Finds the entries of a wheel of `(key, value)` by key. Keys are stored only in the wheel, so
//! they need not be cloned.
//!
//! This is a hash table whose buckets are one cache line each. A large map's time goes in cache
//! misses that wait for each other, and a lookup here has one where hashbrown's has two (benchmark
//! F8). A link whose bucket is full goes to the next that has room. Each bucket counts the links
//! that have passed it, so a search knows when to stop, and removal leaves no tombstone.

use crate::wheel::{Key, Wheel};
use std::{
    borrow::Borrow,
    hash::{BuildHasher, Hash},
    iter, mem,
};

const SLOTS: usize = 7;
/// The table grows beyond this many links to a bucket. At that load one in eight overflows.
const MOST_LOAD: usize = 5;
/// The hash of a slot without a link. Every key's hash has its top bit set.
const FREE: u32 = 0;

pub(super) struct KeyIndex<S> {
    /// The length is zero or a power of two.
    buckets: Box<[Bucket]>,
    len: usize,
    hasher: S,
}

#[derive(Clone, Default)]
#[repr(C, align(64))]
struct Bucket {
    /// With these, links are compared and moved without reading any cell of the wheel.
    hashes: [u32; SLOTS],
    passed: u32,
    cells: [u32; SLOTS],
}

impl Bucket {
    /// The slots that have this hash. They are compared without branches.
    #[inline(always)]
    fn slots_with(&self, hash: u32) -> impl Iterator<Item = usize> + use<> {
        let bit = |slot| u32::from(self.hashes[slot] == hash) << slot;
        let mut bits = (0..SLOTS).map(bit).fold(0, |all, bit| all | bit);
        iter::from_fn(move || {
            let slot = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
            bits &= bits - 1;
            Some(slot)
        })
    }
}

/// Where a link is, until the index next changes.
#[derive(Clone, Copy)]
pub(super) struct Link {
    hash: u32,
    /// How many buckets it has passed.
    steps: usize,
    slot: usize,
}

impl<S> KeyIndex<S> {
    pub(super) fn new(hasher: S) -> Self {
        Self {
            buckets: Box::default(),
            len: 0,
            hasher,
        }
    }

    pub(super) fn clear(&mut self) {
        self.buckets.fill(Bucket::default());
        self.len = 0;
    }

    #[inline(always)]
    pub(super) fn reserve(&mut self, additional: usize) {
        if self.len + additional > self.buckets.len() * MOST_LOAD {
            self.rebuild_for(self.len + additional);
        }
    }

    pub(super) fn shrink_to_fit(&mut self) {
        self.rebuild_for(self.len);
    }

    /// The link for `key`, and the timer, deadline and value of its entry.
    #[inline(always)]
    pub(super) fn find<'a, K: Borrow<Q>, V, Q: Eq + ?Sized>(
        &self,
        wheel: &'a Wheel<(K, V)>,
        hash: u32,
        key: &Q,
    ) -> Option<(Link, Key, u64, &'a V)> {
        self.search(hash, |cell, link| {
            let (timer, deadline, (found, value)) = wheel.at(cell)?;
            (found.borrow() == key).then_some((link, timer, deadline, value))
        })
    }

    /// Links an entry whose key has no link.
    #[inline(always)]
    pub(super) fn link(&mut self, hash: u32, timer: Key) {
        self.reserve(1);
        self.len += 1;
        self.put(hash, timer.index);
    }

    /// Unlinks an entry, if it is linked.
    #[inline(always)]
    pub(super) fn unlink(&mut self, hash: u32, timer: Key) {
        if let Some(link) = self.search(hash, |cell, link| (cell == timer.index).then_some(link)) {
            self.remove(link);
        }
    }

    #[inline(always)]
    pub(super) fn remove(&mut self, Link { hash, steps, slot }: Link) {
        for step in 0..steps {
            self.buckets[self.position(hash, step)].passed -= 1;
        }
        self.buckets[self.position(hash, steps)].hashes[slot] = FREE;
        self.len -= 1;
    }

    /// Shows `check` each link with this hash and its cell, until it gives something.
    #[inline(always)]
    fn search<R>(&self, hash: u32, check: impl Fn(u32, Link) -> Option<R>) -> Option<R> {
        for steps in 0..self.buckets.len() {
            let bucket = &self.buckets[self.position(hash, steps)];
            for slot in bucket.slots_with(hash) {
                if let Some(found) = check(bucket.cells[slot], Link { hash, steps, slot }) {
                    return Some(found);
                }
            }
            if bucket.passed == 0 {
                break;
            }
        }
        None
    }

    #[inline(always)]
    fn put(&mut self, hash: u32, cell: u32) {
        for step in 0.. {
            let bucket = &mut self.buckets[self.position(hash, step)];
            if let Some(slot) = bucket.slots_with(FREE).next() {
                (bucket.hashes[slot], bucket.cells[slot]) = (hash, cell);
                return;
            }
            bucket.passed += 1;
        }
    }

    #[inline(always)]
    fn position(&self, hash: u32, step: usize) -> usize {
        (hash as usize).wrapping_add(step) & (self.buckets.len() - 1)
    }

    #[cold]
    fn rebuild_for(&mut self, capacity: usize) {
        let size = match capacity {
            0 => 0,
            _ => capacity.div_ceil(MOST_LOAD).next_power_of_two(),
        };
        for bucket in mem::replace(&mut self.buckets, vec![Bucket::default(); size].into()) {
            for (hash, cell) in iter::zip(bucket.hashes, bucket.cells) {
                if hash != FREE {
                    self.put(hash, cell);
                }
            }
        }
    }
}

impl<S: BuildHasher> KeyIndex<S> {
    /// Multiplying by 2⁶⁴ over the golden ratio spreads the hashes of a weak hasher, which would
    /// otherwise crowd into a few buckets.
    #[inline(always)]
    pub(super) fn hash<Q: Hash + ?Sized>(&self, key: &Q) -> u32 {
        let hash = self.hasher.hash_one(key);
        ((hash ^ hash >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32 | 1 << 31
    }
}
