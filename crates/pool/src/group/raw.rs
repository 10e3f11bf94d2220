//! What the C library needs of groups.

use std::ffi::c_int;

use weir_queue::raw::Timeout;

use super::Group;
use super::shared::Record;
use crate::job::{Job, Work, is_large};
use crate::{Error, SubmitError, admission};

/// Submits a job, like [`Group::submit_timeout`].
pub fn submit<W: Work<Output = Result<(), E>> + 'static, E: Send + 'static>(
    group: &Group<E>,
    work: W,
    timeout: Timeout,
) -> Result<(), SubmitError<W>> {
    if const { is_large::<W>() } {
        return admission::boxed(work, |work| {
            group.shared.submit(work, timeout, Job::carrying)
        });
    }
    group.shared.submit(work, timeout, Job::carrying)
}

/// Waits, and leaves the errors in the group. Returns the first, and whether any job was dropped.
pub fn wait(group: &Group<c_int>, timeout: Timeout) -> Result<(Option<c_int>, bool), Error> {
    let record = group.shared.wait(timeout)?;
    Ok((copies(&record).next(), record.lost.is_some()))
}

/// The errors so far.
pub fn errors(group: &Group<c_int>) -> Result<Vec<c_int>, Error> {
    Ok(copies(&*group.shared.record()?).collect())
}

fn copies(record: &Record) -> impl Iterator<Item = c_int> {
    (record.errors.iter()).filter_map(|error| error.downcast_ref().copied())
}
