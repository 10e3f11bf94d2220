//! A bounded pool allocates nothing per task, and no pool does per fork. This has a binary of its own,
//! for its allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Barrier, Mutex};
use std::time::Duration;

use weir_pool::{Overflow, Pool};

const TASKS: usize = 20_000;
/// What does not grow with the tasks: histograms, a parker for each thread, the first waits.
const FIXED: usize = 64;

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

/// The count is the whole process's, so the tests take turns.
static TURN: Mutex<()> = Mutex::new(());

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

/// Counts, on all threads, while closures of `WORDS` 64-bit words go through a pool.
fn allocations<const WORDS: usize>(overflow: Overflow, capacity: usize) -> usize {
    let builder = Pool::builder().workers(2).capacity(capacity);
    let pool = builder.overflow(overflow).build().unwrap();
    let before = ALLOCATIONS.load(Relaxed);
    for word in 0..TASKS {
        let words = [word as u64; WORDS];
        let _refused_under_fail = pool.submit(move || _ = black_box(words));
    }
    pool.wait_timeout(Duration::from_secs(60)).unwrap();
    ALLOCATIONS.load(Relaxed) - before
}

#[test]
fn small_closures_take_no_allocation_and_larger_ones_few() {
    use Overflow::{Block, CallerRuns, DropNewest, DropOldest, Fail};
    let _turn = TURN.lock();
    for overflow in [Block, DropNewest, DropOldest, Fail, CallerRuns] {
        for capacity in [4, 1024] {
            let count = allocations::<3>(overflow, capacity);
            assert!(count <= FIXED, "{count} under {overflow:?} at {capacity}");
        }
    }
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

#[test]
fn forks_take_no_allocation_whether_or_not_they_are_stolen() {
    let _turn = TURN.lock();
    let (pool, both) = (Pool::bounded(2, 4).unwrap(), Barrier::new(2));
    let (large, mut numbers) = ([0_usize; 100], [0; 100]);
    let mut round = || {
        pool.join(|| pool.join(|| (), || ()), move || black_box(large));
        pool.join(|| both.wait(), || both.wait());
        pool.fork_for(0..2, 1, |_| _ = both.wait());
        pool.fork_chunks(&mut numbers, 0, |start, chunk| chunk.fill(start));
    };
    (0..100).for_each(|_| round());
    let before = ALLOCATIONS.load(Relaxed);
    (0..10 * FIXED).for_each(|_| round());
    let count = ALLOCATIONS.load(Relaxed) - before;
    assert!(count <= FIXED, "{count} allocations");
}
