//! The counts of a key that the user has named.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Release;

use weir_queue::raw::Histogram;

/// Each count is raised before the pool's own, so whoever has waited for the pool or for a handle
/// finds it. As there, Release pairs with Acquire, and a reader takes the later stages first.
#[derive(Default)]
pub(crate) struct KeyCounts {
    pub(crate) accepted: AtomicU64,
    pub(crate) rejected: AtomicU64,
    pub(crate) started: AtomicU64,
    pub(crate) completed: AtomicU64,
    pub(crate) failed: AtomicU64,
    /// By reason.
    pub(crate) dropped: [AtomicU64; 3],
    pub(crate) peak: AtomicU64,
    /// The nanoseconds that its submitters have waited for room, apart from those on its present wait list.
    pub(crate) blocked: AtomicU64,
    /// Of every job, not of samples.
    pub(crate) wait_times: Histogram,
    pub(crate) run_times: Histogram,
}

impl KeyCounts {
    /// Adds one to the count that `which` picks, if there are any.
    #[inline]
    pub(crate) fn raise(counts: Option<&Self>, which: impl FnOnce(&Self) -> &AtomicU64) {
        counts.inspect(|counts| _ = which(counts).fetch_add(1, Release));
    }
}
