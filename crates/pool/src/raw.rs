//! What Weir's other crates build on. None of it is covered by semver.

use std::sync::atomic::Ordering::Relaxed;

pub use weir_queue::raw::Timeout;
use weir_queue::raw::sys::Origin;

pub use crate::cause::caused;
pub use crate::group::raw as group;
pub use crate::handle::{observe, spawn_with};
use crate::job::Phase;
pub use crate::job::current::{cancelled_only_when, cancelled_when, is_in_stage};
pub use crate::job::{Captured, Dropped, Work, downcast};
pub use crate::options::submit_with;
pub use crate::submitter::{submit, submit_batch};
pub use crate::turn::{Turn, spawn_internal};
use crate::{Builder, Pool, Submitter};

/// Begins a shutdown that nobody waits for, not even the drop of `pool`.
pub fn detach(pool: &Pool) {
    // Relaxed: only the drop reads it, which comes after this borrow has ended.
    pool.is_detached.store(true, Relaxed);
    pool.core.detach();
}

/// Whether an immediate shutdown is under way, which cancels the tasks that are running.
#[inline]
pub fn is_stopping(pool: &Submitter) -> bool {
    pool.core.ledger.phase() == Phase::Stopping
}

/// The most workers that the pool may have now.
pub fn max_workers(pool: &Submitter) -> usize {
    match pool.core.is_in_own_process() {
        true => pool.core.workers.max(),
        false => 1,
    }
}

/// What the pool [carries](Builder::carry), as of this thread and this moment. It runs users' code.
/// Turns capture nothing themselves, since any thread that wakes a stream may queue one.
pub fn capture(pool: &Submitter) -> Option<Captured> {
    pool.core.ledger.capture()
}

/// The signal mask, CPUs and priority of the pool's threads.
pub fn origin(pool: &Submitter) -> Origin {
    pool.core.origin.clone()
}

/// Gives the pool's threads `origin`, in place of that of the thread that builds it.
pub fn with_origin(mut builder: Builder, origin: Origin) -> Builder {
    builder.origin = Some(origin);
    builder
}

/// Has each worker's thread call `around`, which must call its argument once, for all that it does.
pub fn around_workers(mut builder: Builder, around: fn(&dyn Fn())) -> Builder {
    builder.setup.around = around;
    builder
}
