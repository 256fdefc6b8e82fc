//! Lists of cell indices, in chunks from one pool.
//!
//! Unlike a list linked through the cells, a chunk lets the cache misses for its cells overlap.

use super::slab::{NONE, Slab};
use core::iter;

/// A chunk's first word is the place that comes before the chunk, and the rest are indices.
pub(super) const CHUNK: usize = 32;

pub(super) type Chunks = Slab<[u32; CHUNK], 8>;

/// A place is a chunk's number times `CHUNK`, plus an offset.
#[inline(always)]
fn split(place: u32) -> (u32, usize) {
    (place / CHUNK as u32, place as usize % CHUNK)
}

#[derive(Clone, Copy)]
pub(super) struct List {
    /// The place of the last index. Every chunk before its own is full.
    last: u32,
    pub(super) len: u32,
}

impl List {
    pub(super) const EMPTY: Self = Self { last: NONE, len: 0 };

    /// Whether `push` needs another chunk.
    #[inline(always)]
    pub(super) fn is_full(self) -> bool {
        split(self.last).1 == CHUNK - 1
    }

    /// Appends an index and returns its place.
    #[inline(always)]
    pub(super) fn push(&mut self, index: u32, chunks: &mut Chunks) -> u32 {
        if self.is_full() {
            let chunk = chunks.claim();
            chunks[chunk][0] = self.last;
            self.last = chunk.checked_mul(CHUNK as u32).expect("too many chunks");
        }
        self.last += 1;
        self.len += 1;
        let (chunk, offset) = split(self.last);
        chunks[chunk][offset] = index;
        self.last
    }

    /// Overwrites the index at `place` with the last one, which it returns, and shortens the list.
    #[inline]
    pub(super) fn swap_remove(&mut self, place: u32, chunks: &mut Chunks) -> u32 {
        let ((chunk, offset), (last_chunk, last_offset)) = (split(place), split(self.last));
        let moved = chunks[last_chunk][last_offset];
        chunks[chunk][offset] = moved;
        self.last -= 1;
        self.len -= 1;
        if last_offset == 1 {
            self.last = chunks[last_chunk][0];
            chunks.remove(last_chunk);
        }
        moved
    }

    /// The indices, a chunk at a time.
    #[inline]
    pub(super) fn slices(self, chunks: &Chunks) -> impl Iterator<Item = &[u32]> {
        let mut last = self.last;
        iter::from_fn(move || {
            let (chunk, offset) = (last != NONE).then(|| split(last))?;
            last = chunks[chunk][0];
            Some(&chunks[chunk][1..=offset])
        })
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
        self.last = buffer[0];
        self.len -= offset as u32;
        Some(&buffer[1..=offset])
    }
}
