//! A count of admissions that can be closed.

use std::sync::atomic::Ordering::{AcqRel, Acquire};

use crate::sync::AtomicU64;

const CLOSED: u64 = 1 << 63;

/// Counts admissions. Once closed it admits nobody, so its count is final.
///
/// Every access acquires and every change releases: whoever is refused sees all that the closer
/// did before.
#[derive(Debug, Default)]
pub(crate) struct ClosableCount(AtomicU64);

impl ClosableCount {
    /// Admits one, unless closed.
    pub(crate) fn admit(&self) -> bool {
        let admit = |count| (count & CLOSED == 0).then_some(count + 1);
        self.0.fetch_update(AcqRel, Acquire, admit).is_ok()
    }

    /// Admits no more. Returns whether it was open.
    pub(crate) fn close(&self) -> bool {
        self.0.fetch_or(CLOSED, AcqRel) & CLOSED == 0
    }

    /// How many have been admitted.
    pub(crate) fn count(&self) -> u64 {
        self.0.load(Acquire) & !CLOSED
    }
}
