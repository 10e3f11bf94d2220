//! Where a job waits, so that its handle can have it taken out.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

/// The scheduler's numbers for one job and its sub-queue. It may outlive both, and then finds nothing.
///
/// It is read under the scheduler's lock. It is set there too, or else before the job's handle exists,
/// so Relaxed is enough.
#[derive(Default)]
pub(crate) struct Locator {
    /// One more than the sub-queue, or 0 for none.
    queue: AtomicUsize,
    id: AtomicU64,
}

impl Locator {
    pub(crate) fn set(&self, queue: usize, id: u64) {
        self.queue.store(queue + 1, Relaxed);
        self.id.store(id, Relaxed);
    }

    pub(crate) fn clear(&self) {
        self.queue.store(0, Relaxed);
    }

    pub(crate) fn get(&self) -> Option<(usize, u64)> {
        Some((
            self.queue.load(Relaxed).checked_sub(1)?,
            self.id.load(Relaxed),
        ))
    }
}
