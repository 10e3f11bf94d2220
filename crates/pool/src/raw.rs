//! What Weir's other crates build on. None of it is covered by semver.

use weir_queue::BatchError;
pub use weir_queue::raw::Timeout;
use weir_queue::raw::sys::Origin;

pub use crate::group::raw as group;
pub use crate::handle::{observe, spawn_with};
pub use crate::job::{Dropped, Work, downcast};
pub use crate::turn::{Turn, spawn_internal};
use crate::{Builder, SubmitError, Submitter, TaskOptions};

/// Submits a task of a type that [`downcast`] can get back.
///
/// # Errors
///
/// As for [`Submitter::submit`].
#[inline(always)]
pub fn submit<W: Work<Output = ()> + 'static>(
    pool: &Submitter,
    task: W,
    timeout: Timeout,
) -> Result<(), SubmitError<W>> {
    pool.submit_within(task, timeout)
}

/// Like [`submit`], with options.
///
/// # Errors
///
/// As for [`TaskOptions::submit`].
pub fn submit_with<W: Work<Output = ()> + 'static>(
    options: &TaskOptions<'_>,
    task: W,
) -> Result<(), SubmitError<W>> {
    options.submit_work(task)
}

/// Submits a batch. `tasks` has as many as it says, and neither blocks nor panics.
///
/// # Errors
///
/// As for [`Submitter::submit_batch`].
#[inline]
pub fn submit_batch<W: Work<Output = ()> + 'static>(
    pool: &Submitter,
    tasks: &mut impl ExactSizeIterator<Item = W>,
    timeout: Timeout,
) -> Result<usize, BatchError> {
    pool.submit_all(tasks, timeout)
}

/// The most workers that the pool may have now.
pub fn max_workers(pool: &Submitter) -> usize {
    if pool.core.is_in_own_process() {
        pool.core.workers.max()
    } else {
        1
    }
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
