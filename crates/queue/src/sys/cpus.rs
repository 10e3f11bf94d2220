//! How many CPUs the process may use.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::Whose;
use super::platform::Cpus;

/// The last answer, or 0. Finding out reads several files, which a wait cannot afford.
static CPUS: AtomicUsize = AtomicUsize::new(0);
/// How many CPUs the affinity mask allowed then, or 0 if the system does not tell.
static IN_MASK: AtomicUsize = AtomicUsize::new(0);

fn in_mask() -> usize {
    Cpus::of(Whose::Caller).map_or(0, |cpus| cpus.count())
}

/// Counts the CPUs that the affinity mask and the container's quota allow.
pub fn available_cpus() -> usize {
    let cpus = std::thread::available_parallelism().map_or(1, usize::from);
    CPUS.store(cpus, Relaxed);
    IN_MASK.store(in_mask(), Relaxed);
    cpus
}

/// Counts them again if the affinity mask has changed, so that waiting threads know whether to spin.
pub fn notice_affinity() {
    if in_mask() != IN_MASK.load(Relaxed) {
        available_cpus();
    }
}

/// Whether a peer can make progress while this thread spins.
#[inline]
pub(crate) fn has_other_cpus() -> bool {
    match CPUS.load(Relaxed) {
        0 => available_cpus() > 1,
        cpus => cpus > 1,
    }
}
