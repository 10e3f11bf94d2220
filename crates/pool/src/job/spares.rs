//! Memory for jobs that do not fit in a [`Job`](super::Job).
//!
//! Such a job is allocated by one thread and freed by another, which is an allocator's worst case:
//! the two meet at its lock, and it costs ten times as much as the rest of the task. So workers leave
//! the emptied blocks on a shelf, one for each size, and submitters look there first.

use std::alloc::{Layout, alloc, dealloc, handle_alloc_error};
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::sync::OnceLock;

use weir_queue::raw::Shelf;

/// The smallest block, and the alignment of all: a cache line, so that no two jobs share one.
const LINE: usize = 64;
/// Blocks double in size this many times less one, up to 512 bytes. Beyond that the copying is
/// most of the cost.
const SIZES: usize = 4;
/// The blocks of one size that a pool keeps: enough for a full pool of the default capacity, and for
/// its workers. That is about 1 MiB if all sizes are in use.
const KEPT: usize = 1024 + 64;

/// Uninitialised memory.
struct Block {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: it owns its memory, and there is nothing in it.
unsafe impl Send for Block {}

impl Block {
    /// `layout` is not of size zero.
    fn new(layout: Layout) -> Self {
        assert!(layout.size() > 0);
        // SAFETY: just checked.
        let start = NonNull::new(unsafe { alloc(layout) });
        Self {
            start: start.unwrap_or_else(|| handle_alloc_error(layout)),
            layout,
        }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout.
        unsafe { dealloc(self.start.as_ptr(), self.layout) }
    }
}

/// A pool's emptied blocks. A shelf is made when its first block comes back.
#[derive(Debug, Default)]
pub(super) struct Spares([OnceLock<Option<Shelf<Block>>>; SIZES]);

impl Spares {
    /// Moves `value` to the heap, where it stays until it is [retrieved](Self::retrieve).
    #[inline(always)]
    pub(super) fn store<T>(&self, value: T) -> NonNull<T> {
        let (shelf, layout) = const { block_for::<T>() };
        let spare = shelf.and_then(|shelf| self.take(shelf));
        let block = ManuallyDrop::new(spare.unwrap_or_else(|| Block::new(layout)));
        let start = block.start.cast();
        // SAFETY: the block is ours, and like all on that shelf it has `layout`, which holds a `T`.
        unsafe { start.write(value) };
        start
    }

    /// # Safety
    ///
    /// `start` came from [`store`](Self::store), and is not used again.
    #[inline(always)]
    pub(super) unsafe fn retrieve<T>(&self, start: NonNull<T>) -> T {
        let (shelf, layout) = const { block_for::<T>() };
        // SAFETY: `store` wrote a `T` here, and by the caller's promise it is read once.
        let (value, start) = (unsafe { start.read() }, start.cast());
        let block = Block { start, layout };
        if let Some(shelf) = shelf {
            self.put(shelf, block);
        }
        value
    }

    #[inline(never)]
    fn take(&self, shelf: usize) -> Option<Block> {
        self.0[shelf].get()?.as_ref()?.take()
    }

    #[inline(never)]
    fn put(&self, shelf: usize, block: Block) {
        if let Some(shelf) = self.0[shelf].get_or_init(|| Shelf::new(KEPT)) {
            shelf.put(block);
        }
    }
}

/// The shelf and the layout of the block for a `T`. There is no shelf if a `T` is too large for any,
/// or too strictly aligned.
const fn block_for<T>() -> (Option<usize>, Layout) {
    let shelf = size_of::<T>().div_ceil(LINE).next_power_of_two().ilog2() as usize;
    let (shelf, size, align) = if shelf < SIZES && align_of::<T>() <= LINE {
        (Some(shelf), LINE << shelf, LINE)
    } else {
        // Rounded up, since an aligned job may have no size at all.
        (None, size_of::<T>() | 1, align_of::<T>())
    };
    match Layout::from_size_align(size, align) {
        Ok(layout) => (shelf, layout),
        Err(_) => panic!("the job is too large"),
    }
}
