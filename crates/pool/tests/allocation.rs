//! A bounded pool allocates nothing per task. This has a binary of its own, for its allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use weir_pool::{Overflow, Pool};

const TASKS: usize = 20_000;
/// What does not grow with the tasks: histograms, a parker for each thread, the first waits.
const FIXED: usize = 64;

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Relaxed);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: likewise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Counts, on all threads, while closures of `WORDS` words go through a pool.
fn allocations<const WORDS: usize>(overflow: Overflow, capacity: usize) -> usize {
    let builder = Pool::builder().workers(2).capacity(capacity);
    let pool = builder.overflow(overflow).build().unwrap();
    let before = ALLOCATIONS.load(Relaxed);
    for word in 0..TASKS {
        let words = [word; WORDS];
        let _refused_under_fail = pool.submit(move || _ = black_box(words));
    }
    pool.wait_timeout(Duration::from_secs(60)).unwrap();
    ALLOCATIONS.load(Relaxed) - before
}

#[test]
fn small_closures_take_no_allocation_and_larger_ones_few() {
    use Overflow::{Block, CallerRuns, DropNewest, DropOldest, Fail};
    for overflow in [Block, DropNewest, DropOldest, Fail, CallerRuns] {
        for capacity in [4, 1024] {
            let count = allocations::<3>(overflow, capacity);
            assert!(count <= FIXED, "{count} under {overflow:?} at {capacity}");
        }
    }
    // In this test, since the count is the whole process's.
    for run in [allocations::<4>, allocations::<64>] {
        // The best of several: nothing is reused while a worker is preempted in shelving a block.
        let count = (0..5).map(|_| run(Block, 4)).min().unwrap();
        assert!(
            count <= TASKS / 2,
            "{count}: large closures reuse no memory"
        );
    }
    assert!(
        allocations::<65>(Block, 1024) >= TASKS,
        "nothing is counted"
    );
}
