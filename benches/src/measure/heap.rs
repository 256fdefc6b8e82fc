//! Counts heap use. Until [`watch`] is called, an allocation pays only for reading one flag.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicU64};

static WATCHING: AtomicBool = AtomicBool::new(false);
static BYTES: AtomicIsize = AtomicIsize::new(0);
static ALLOCATIONS: AtomicU64 = AtomicU64::new(0);

pub fn watch() {
    WATCHING.store(true, Relaxed);
}

/// Bytes requested and not freed since [`watch`].
pub fn bytes() -> f64 {
    BYTES.load(Relaxed) as f64
}

/// Allocations and reallocations since [`watch`].
pub fn allocations() -> u64 {
    ALLOCATIONS.load(Relaxed)
}

#[inline]
fn note(old_size: usize, new_size: usize) {
    if WATCHING.load(Relaxed) {
        BYTES.fetch_add(new_size as isize - old_size as isize, Relaxed);
        ALLOCATIONS.fetch_add(u64::from(new_size > 0), Relaxed);
    }
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes to the system allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        note(0, layout.size());
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        note(0, layout.size());
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        note(layout.size(), new_size);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.realloc(block, layout, new_size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        note(layout.size(), 0);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(block, layout) }
    }
}
