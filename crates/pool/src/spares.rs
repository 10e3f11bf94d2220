//! Memory for jobs that do not fit in a lane's slot.
//!
//! Such a job is allocated by one thread and freed by another, which is an allocator's worst case:
//! the two meet at its lock, and it costs ten times as much as the rest of the task. So workers leave
//! the emptied blocks on a shelf, one for each size, and submitters look there first.

use std::alloc::{Layout, alloc, dealloc, handle_alloc_error};
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::sync::OnceLock;

use weir_queue::DropReason;
use weir_queue::raw::Shelf;

use crate::entry::Job;
use crate::ledger::Runner;
use crate::registry::Registry;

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
pub(crate) struct Spares([OnceLock<Option<Shelf<Block>>>; SIZES]);

impl Spares {
    /// Moves `job` to the heap.
    #[inline(always)]
    pub(crate) fn house<J>(&self, job: J) -> Housed<J> {
        let spare = Housed::<J>::SHELF.and_then(|shelf| self.take(shelf));
        let block = ManuallyDrop::new(spare.unwrap_or_else(|| Block::new(Housed::<J>::LAYOUT)));
        let start = block.start.cast();
        // SAFETY: the block is ours, and like all on that shelf it has `LAYOUT`, which holds a `J`.
        unsafe { start.write(job) };
        Housed(start, PhantomData)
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

/// Like a `Box<J>`, in a block that can be used again.
pub(crate) struct Housed<J>(NonNull<J>, PhantomData<J>);

// SAFETY: it owns its `J`.
unsafe impl<J: Send> Send for Housed<J> {}

impl<J> Housed<J> {
    /// `None` if a `J` is too large for any, or too strictly aligned.
    const SHELF: Option<usize> = {
        let shelf = size_of::<J>().div_ceil(LINE).next_power_of_two().ilog2() as usize;
        if shelf < SIZES && align_of::<J>() <= LINE {
            Some(shelf)
        } else {
            None
        }
    };

    const LAYOUT: Layout = {
        let (size, align) = match Self::SHELF {
            Some(shelf) => (LINE << shelf, LINE),
            // Rounded up, since an aligned job may have no size at all.
            None => (size_of::<J>() | 1, align_of::<J>()),
        };
        match Layout::from_size_align(size, align) {
            Ok(layout) => layout,
            Err(_) => panic!("the job is too large"),
        }
    };

    /// # Safety
    ///
    /// `self` is not used or dropped afterwards.
    #[inline(always)]
    unsafe fn split(&self) -> (J, Block) {
        let (start, layout) = (self.0.cast(), Self::LAYOUT);
        // SAFETY: `house` wrote a `J` here, and by the caller's promise it is read once.
        (unsafe { self.0.read() }, Block { start, layout })
    }

    #[inline(always)]
    fn leave(self, spares: &Spares) -> J {
        // SAFETY: it is not dropped.
        let (job, block) = unsafe { ManuallyDrop::new(self).split() };
        if let Some(shelf) = Self::SHELF {
            spares.put(shelf, block);
        }
        job
    }
}

impl<J> Drop for Housed<J> {
    fn drop(&mut self) {
        // SAFETY: this is its end.
        drop(unsafe { self.split() });
    }
}

impl<J: Job> Job for Housed<J> {
    fn run(self, runner: &Runner<'_>) {
        self.leave(&runner.pool().spares).run(runner);
    }

    fn discard(self, pool: &Registry, reason: DropReason) {
        self.leave(&pool.spares).discard(pool, reason);
    }
}
