//! What the process holds: heap, resident memory, threads and descriptors.

use std::alloc::{GlobalAlloc, Layout, System};
use std::fs;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// Bytes allocated and not freed. Relaxed: no other memory is read on the strength of it.
static HEAP: AtomicUsize = AtomicUsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes unchanged to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HEAP.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        HEAP.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

/// The bytes that the process has allocated and not freed.
pub fn heap() -> usize {
    HEAP.load(Relaxed)
}

/// All but `heap` are zero where there is no `/proc`.
#[derive(Clone, Copy, Debug)]
pub struct Footprint {
    pub heap: usize,
    pub resident_kib: usize,
    pub threads: usize,
    pub descriptors: usize,
}

impl Footprint {
    pub fn now() -> Self {
        let heap = heap();
        let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
        let field = |name| {
            let rest = status.lines().find_map(|line| line.strip_prefix(name))?;
            rest.split_whitespace().next()?.parse().ok()
        };
        Self {
            heap,
            resident_kib: field("VmRSS:").unwrap_or(0),
            threads: field("Threads:").unwrap_or(0),
            descriptors: fs::read_dir("/proc/self/fd").map_or(0, Iterator::count),
        }
    }

    /// Whether it holds more than `start` did, beyond the tables that libraries keep for good.
    pub fn exceeds(&self, start: &Self) -> bool {
        /// parking_lot's table grows with the most threads there ever were, and is never freed.
        const TABLES: usize = 64 << 10;
        self.heap > start.heap + TABLES
            || self.threads > start.threads
            || self.descriptors > start.descriptors
    }
}
