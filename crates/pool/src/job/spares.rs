//! Memory for jobs that do not fit in a [`Job`](super::Job).
//!
//! Such a job is allocated by one thread and freed by another, which is an allocator's worst case:
//! the two meet at its lock, and it costs ten times as much as the rest of the task. So workers leave
//! the emptied blocks on a shelf, one for each size, and submitters look there first.

use std::mem::MaybeUninit;
use std::ptr::{NonNull, slice_from_raw_parts_mut};

use weir_queue::raw::Shelf;

/// Blocks on shelf `n` are 2^n lines long, up to 512 bytes. Beyond that the copying is most of the cost.
const SHELVES: usize = 4;
/// The blocks of one size that a pool keeps: enough for a full pool of the default capacity, and for
/// its workers. That is about 1 MiB if all sizes are in use.
const KEPT: usize = 1024 + 64;

/// A cache line, so that no two jobs share one.
#[repr(C, align(64))]
struct Line([u8; 64]);

type Block = Box<[MaybeUninit<Line>]>;

/// The shelf whose blocks hold a `T`, unless it is too large for any, or too strictly aligned.
const fn shelf_for<T>() -> Option<usize> {
    let lines = size_of::<T>().div_ceil(size_of::<Line>());
    let shelf = lines.next_power_of_two().ilog2() as usize;
    let fits = shelf < SHELVES && align_of::<T>() <= align_of::<Line>();
    if fits { Some(shelf) } else { None }
}

/// A pool's emptied blocks.
#[derive(Default)]
pub(super) struct Spares([Shelf<Block, KEPT>; SHELVES]);

impl Spares {
    /// Moves `value` to the heap, where it stays until it is [retrieved](Self::retrieve).
    #[inline(always)]
    pub(super) fn store<T>(&self, value: T) -> NonNull<T> {
        let Some(shelf) = (const { shelf_for::<T>() }) else {
            return Box::leak(Box::new(value)).into();
        };
        let start = NonNull::from(Box::leak(self.take(shelf))).cast();
        // SAFETY: the block is ours, and those of that shelf are large enough, and aligned, for a `T`.
        unsafe { start.write(value) };
        start
    }

    /// # Safety
    ///
    /// `start` came from [`store`](Self::store), and is not used again.
    #[inline(always)]
    pub(super) unsafe fn retrieve<T>(&self, start: NonNull<T>) -> T {
        // SAFETY: `store` made the same choice, and leaked a box of this type with a `T` at its start.
        unsafe {
            let Some(shelf) = (const { shelf_for::<T>() }) else {
                return *Box::from_raw(start.as_ptr());
            };
            let value = start.read();
            let block = slice_from_raw_parts_mut(start.as_ptr().cast(), 1 << shelf);
            self.put(shelf, Box::from_raw(block));
            value
        }
    }

    #[inline(never)]
    fn take(&self, shelf: usize) -> Block {
        (self.0[shelf].take()).unwrap_or_else(|| Box::new_uninit_slice(1 << shelf))
    }

    #[inline(never)]
    fn put(&self, shelf: usize, block: Block) {
        self.0[shelf].put(block);
    }
}
