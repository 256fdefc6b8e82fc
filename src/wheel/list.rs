//! Lists of cell indices, stored in chunks from one pool.
//!
//! Unlike a list that is linked through the cells, a chunk lets the cache misses for its cells
//! overlap.

use super::slab::{NONE, Slab};
use core::iter;

/// The first word of a chunk is the place that comes before the chunk, and the rest are indices.
/// A place is a chunk's number times `CHUNK`, plus an offset.
pub(super) const CHUNK: usize = 32;

pub(super) type Chunks = Slab<[u32; CHUNK], 8>;

#[inline(always)]
fn split(place: u32) -> (u32, usize) {
    (place / CHUNK as u32, place as usize % CHUNK)
}

#[derive(Clone, Copy)]
pub(super) struct List {
    /// The place of the last index. Every chunk before its own is full.
    last: u32,
    /// How many chunks the list has.
    chunks: u32,
}

impl List {
    pub(super) const EMPTY: Self = Self {
        last: NONE,
        chunks: 0,
    };

    #[inline]
    pub(super) fn len(self) -> u32 {
        (self.chunks * (CHUNK as u32 - 1)) - !self.last % CHUNK as u32
    }

    /// Whether `push` must be preceded by `add_chunk`.
    #[inline(always)]
    pub(super) fn is_full(self) -> bool {
        split(self.last).1 == CHUNK - 1
    }

    pub(super) fn add_chunk(&mut self, chunks: &mut Chunks) {
        let chunk = chunks.claim();
        chunks[chunk][0] = self.last;
        self.chunks += 1;
        self.last = chunk.checked_mul(CHUNK as u32).expect("too many chunks");
    }

    /// Appends an index and returns its place.
    #[inline(always)]
    pub(super) fn push(&mut self, index: u32, chunks: &mut Chunks) -> u32 {
        self.last += 1;
        let place = self.last;
        let (chunk, offset) = split(place);
        chunks[chunk][offset] = index;
        place
    }

    /// Removes the index at `place`. If the last index takes that place, it is returned.
    #[inline]
    pub(super) fn swap_remove(&mut self, place: u32, chunks: &mut Chunks) -> Option<u32> {
        let last = self.last;
        let ((chunk, offset), (last_chunk, last_offset)) = (split(place), split(last));
        let moved = chunks[last_chunk][last_offset];
        chunks[chunk][offset] = moved;
        self.last -= 1;
        if last_offset == 1 {
            (self.last, self.chunks) = (chunks[last_chunk][0], self.chunks - 1);
            chunks.remove(last_chunk);
        }
        (place != last).then_some(moved)
    }

    pub(super) fn iter(self, chunks: &Chunks) -> impl Iterator<Item = u32> {
        let mut last = self.last;
        let slices = iter::from_fn(move || {
            let (chunk, offset) = (last != NONE).then(|| split(last))?;
            last = chunks[chunk][0];
            Some(&chunks[chunk][1..=offset])
        });
        slices.flatten().copied()
    }

    /// Removes the last chunk, and returns a copy of its indices in `buffer`.
    #[inline]
    pub(super) fn pop_chunk<'a>(
        &mut self,
        buffer: &'a mut [u32; CHUNK],
        chunks: &mut Chunks,
    ) -> Option<&'a [u32]> {
        let (chunk, offset) = (self.last != NONE).then(|| split(self.last))?;
        *buffer = chunks[chunk];
        chunks.remove(chunk);
        (self.last, self.chunks) = (buffer[0], self.chunks - 1);
        Some(&buffer[1..=offset])
    }
}
