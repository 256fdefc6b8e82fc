//! What the process holds: memory and descriptors.

use std::alloc::System;
use std::{fmt, fs};

#[global_allocator]
static HEAP: cap::Cap<System> = cap::Cap::new(System, usize::MAX);

#[derive(Clone, Copy)]
pub struct Usage {
    /// Bytes allocated and not freed, the ledger's included.
    heap: usize,
    /// `None` on systems that do not list them.
    descriptors: Option<usize>,
}

impl Usage {
    pub fn now() -> Self {
        Self {
            heap: HEAP.allocated(),
            descriptors: fs::read_dir("/dev/fd").map(Iterator::count).ok(),
        }
    }

    /// Whether this is no more than `earlier`, but for `spare` bytes.
    pub fn is_back_to(self, earlier: Self, spare: usize) -> bool {
        self.heap <= earlier.heap + spare && self.descriptors <= earlier.descriptors
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "heap {:.2} MB", megabytes(self.heap))?;
        self.descriptors
            .map_or(Ok(()), |count| write!(f, ", {count} descriptors"))
    }
}

/// The resident set also counts what the allocator keeps for later, so it is reported, not judged.
pub fn resident() -> String {
    memory_stats::memory_stats().map_or("unknown".into(), |memory| {
        format!("{:.1} MB", megabytes(memory.physical_mem))
    })
}

/// glibc keeps freed small blocks, such as the ledger's records, until it is asked for them.
pub fn trim_allocator() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: the call has no preconditions.
    unsafe {
        libc::malloc_trim(0);
    }
}

fn megabytes(bytes: usize) -> f64 {
    bytes as f64 / 1e6
}
