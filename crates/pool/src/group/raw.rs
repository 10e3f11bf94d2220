//! What the C library needs of groups.

use std::any::Any;

use weir_queue::raw::Timeout;

use super::Group;
use crate::job::{Job, Work};
use crate::{Error, SubmitError};

/// Submits a job.
///
/// # Errors
///
/// As for [`Group::submit_timeout`].
pub fn submit<W: Work<Output = Result<(), E>> + 'static, E: Send + 'static>(
    group: &Group<E>,
    work: W,
    timeout: Timeout,
) -> Result<(), SubmitError<W>> {
    let outcome = group.shared.submit(work, timeout, Job::new);
    outcome.map_err(SubmitError::new)
}

/// Waits, and leaves the errors in the group. Returns the first, and whether any job was dropped.
///
/// # Errors
///
/// Those of [`GroupError::Wait`](crate::GroupError::Wait).
pub fn wait<E: Copy + 'static>(
    group: &Group<E>,
    timeout: Timeout,
) -> Result<(Option<E>, bool), Error> {
    group.shared.wait(timeout, |record| {
        (copies(&record.errors).next(), record.lost.is_some())
    })
}

/// The errors so far.
///
/// # Errors
///
/// [`Error::Forked`].
pub fn errors<E: Copy + 'static>(group: &Group<E>) -> Result<Vec<E>, Error> {
    group.shared.peek(|record| copies(&record.errors).collect())
}

fn copies<E: Copy + 'static>(errors: &[Box<dyn Any + Send>]) -> impl Iterator<Item = E> {
    errors
        .iter()
        .filter_map(|error| error.downcast_ref().copied())
}
