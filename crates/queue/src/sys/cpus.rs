//! How many CPUs the process may use.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::Whose;
use super::platform::Cpus;

/// What the last count found, or 0 before the first: counting reads several files, which a wait cannot
/// afford. It is one word so that its parts agree.
static FOUND: AtomicUsize = AtomicUsize::new(0);
const COUNTED: usize = 1;
const SEVERAL: usize = 2;
/// Above the two flags is the number of CPUs that the affinity mask had then.
const MASK_SHIFT: u32 = 2;

/// It is 0 if the system does not tell.
fn in_mask() -> usize {
    Cpus::of(Whose::Caller).map_or(0, |cpus| cpus.count())
}

/// Counts the CPUs that the affinity mask and the container's quota allow.
pub fn available_cpus() -> usize {
    let cpus = std::thread::available_parallelism().map_or(1, usize::from);
    let several = if cpus > 1 { SEVERAL } else { 0 };
    FOUND.store(in_mask() << MASK_SHIFT | several | COUNTED, Relaxed);
    cpus
}

/// Counts them again if the affinity mask has changed, so that waiting threads know whether to spin.
pub fn notice_affinity() {
    if in_mask() != FOUND.load(Relaxed) >> MASK_SHIFT {
        available_cpus();
    }
}

/// Whether a peer can make progress while this thread spins.
#[inline]
pub(crate) fn has_other_cpus() -> bool {
    match FOUND.load(Relaxed) {
        0 => available_cpus() > 1,
        found => found & SEVERAL != 0,
    }
}
