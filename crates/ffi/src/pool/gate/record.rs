//! The table in which each submitting thread says which gate it is inside.

use std::sync::atomic::Ordering::{Relaxed, Release};

use weir_queue::raw::sync::AtomicUsize;

/// Where one thread says which gate it is inside. Aligned to the pair of cache lines that
/// processors fetch together.
///
/// It belongs for good to the first thread address that claims it, so a thread needs no
/// destructor. A later thread at the same address, as most are, takes it over.
#[derive(Debug)]
#[cfg_attr(loom, derive(Default))]
#[repr(align(128))]
pub(super) struct Record {
    /// The address of the thread, or zero.
    pub(super) owner: AtomicUsize,
    /// The address of the gate, or zero.
    pub(super) gate: AtomicUsize,
    #[cfg(loom)]
    pub(super) barrier: super::model::Barrier,
}

/// 256 records: few of a program's submitting threads collide, and a shutdown reads them all in
/// less time than it takes to join a thread.
const RECORD_BITS: u32 = if cfg!(loom) { 1 } else { 8 };

#[cfg(not(loom))]
pub(super) static RECORDS: [Record; 1 << RECORD_BITS] = [const {
    Record {
        owner: AtomicUsize::new(0),
        gate: AtomicUsize::new(0),
    }
}; 1 << RECORD_BITS];

#[cfg(loom)]
loom::lazy_static! {
    pub(super) static ref RECORDS: [Record; 1 << RECORD_BITS] = Default::default();
}

impl Record {
    /// This thread's record, unless it is another's or an outer call is using it.
    #[inline(always)]
    pub(super) fn idle(thread: usize) -> Option<&'static Self> {
        // Fibonacci hashing, which spreads evenly spaced addresses, such as stacks', evenly.
        let hash = (thread as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let record = &RECORDS[(hash >> (u64::BITS - RECORD_BITS)) as usize];
        // Relaxed: the owner is set once, and only the owner writes `gate`.
        let owner = record.owner.load(Relaxed);
        if owner == 0 {
            record.claim(thread);
        }
        (owner == thread && record.gate.load(Relaxed) == 0).then_some(record)
    }

    /// Tries to get the record for this thread's next call.
    #[cold]
    fn claim(&self, thread: usize) {
        let _won_or_lost = self.owner.compare_exchange(0, thread, Relaxed, Relaxed);
    }

    /// Names `gate`, or with zero none.
    #[inline(always)]
    pub(super) fn write(&self, gate: usize) {
        // Release: pairs with `Gate::records`, so that this thread's use of the gate that it named
        // before comes before that is freed.
        self.gate.store(gate, Release);
        // Keeps the next load after the store, for `Fence::everywhere` to order them.
        #[cfg(not(loom))]
        std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::SeqCst);
        #[cfg(loom)]
        self.barrier.compiler_fence();
    }
}
