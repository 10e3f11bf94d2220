//! How many CPUs the process may use.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The last answer, or 0. Finding out reads several files, which a wait cannot afford.
static CPUS: AtomicUsize = AtomicUsize::new(0);

/// Counts the CPUs that the affinity mask and the container's quota allow.
pub fn available_cpus() -> usize {
    let cpus = std::thread::available_parallelism().map_or(1, usize::from);
    CPUS.store(cpus, Relaxed);
    cpus
}

/// Whether a peer can make progress while this thread spins.
#[inline]
pub(crate) fn has_other_cpus() -> bool {
    match CPUS.load(Relaxed) {
        0 => available_cpus() > 1,
        cpus => cpus > 1,
    }
}
