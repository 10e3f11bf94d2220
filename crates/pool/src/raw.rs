//! What Weir's other crates build on. None of it is covered by semver.

use weir_queue::BatchError;
pub use weir_queue::raw::Timeout;
use weir_queue::raw::sys::Origin;

pub use crate::admit::Turn;
pub use crate::cancel::Tie;
pub use crate::group::raw as group;
pub use crate::handle::{Work, observe, spawn_with};
pub use crate::task::{Runnable, downcast};
use crate::{Builder, SubmitError, Submitter, TaskOptions};

/// Submits a task of a type that [`downcast`] can get back.
///
/// # Errors
///
/// As for [`Submitter::submit`].
#[inline(always)]
pub fn submit<R: Runnable>(
    pool: &Submitter,
    task: R,
    timeout: Timeout,
) -> Result<(), SubmitError<R>> {
    pool.submit_within(task, timeout)
}

/// Like [`submit`], with options.
///
/// # Errors
///
/// As for [`TaskOptions::submit`].
pub fn submit_with<R: Runnable>(options: &TaskOptions<'_>, task: R) -> Result<(), SubmitError<R>> {
    options.submit_runnable(task)
}

/// Submits a batch. `tasks` has as many as it says, and neither blocks nor panics.
///
/// # Errors
///
/// As for [`Submitter::submit_batch`].
#[inline]
pub fn submit_batch<R: Runnable>(
    pool: &Submitter,
    tasks: &mut impl ExactSizeIterator<Item = R>,
    timeout: Timeout,
) -> Result<usize, BatchError> {
    pool.submit_all(tasks, timeout)
}

/// Queues a piece of Weir's own work, which no policy touches. It is called exactly once.
pub fn spawn_internal(pool: &Submitter, work: impl FnOnce(Turn) + Send + 'static) {
    pool.registry.spawn_internal(work);
}

/// The most workers that the pool may have now.
pub fn max_workers(pool: &Submitter) -> usize {
    if pool.registry.process.is_current() {
        pool.registry.crew.orders().size.max
    } else {
        1
    }
}

/// The signal mask, CPUs and priority of the pool's threads.
pub fn origin(pool: &Submitter) -> Origin {
    pool.registry.setup.origin()
}

/// Gives the pool's threads `origin`, in place of that of the thread that builds it.
pub fn with_origin(mut builder: Builder, origin: Origin) -> Builder {
    builder.setup.origin = Some(origin);
    builder
}

/// Whether this thread is one of the pool's workers.
pub fn is_worker(pool: &Submitter) -> bool {
    pool.registry.is_worker()
}
