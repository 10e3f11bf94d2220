//! Groups as Rust users see them.

use std::convert::Infallible;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use weir_queue::raw::Timeout;

use super::shared::Record;
use super::{GroupError, Rules, Shared, raw};
use crate::sched::Lane;
use crate::submitter::room_timeout;
use crate::{CancelToken, Error, SubmitError, Submitter};

/// Jobs on a pool that are waited for and cancelled together. Made by [`Submitter::group`].
///
/// ```
/// use weir_pool::{GroupError, Pool};
///
/// let pool = Pool::bounded(4, 100)?;
/// let group = pool.group().limit(2).build()?;
/// for text in ["1", "two", "3"] {
///     group.submit(move || text.parse::<u32>().map(|n| println!("{n}")))?;
/// }
/// assert!(matches!(group.wait(), Err(GroupError::Failed(_))));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// The jobs are tasks of the pool: they take up its room, meet its policy, show in its counters and
/// reach its drop handler. The first to return an error or to panic [cancels](Self::cancel) the
/// group. A group can be used again after a wait, but it never forgets a failure or a dropped job.
///
/// Clones are the same group, so a job can add jobs. Dropping them all does not wait, and the jobs
/// still run.
pub struct Group<E = Infallible> {
    pub(super) shared: Arc<Shared>,
    error: PhantomData<fn(E) -> E>,
}

/// Options for a [`Group`]. Made by [`Submitter::group`].
#[derive(Clone, Debug)]
#[must_use]
pub struct GroupBuilder<'a> {
    pool: &'a Submitter,
    rules: Rules,
    token: Option<CancelToken>,
}

impl Submitter {
    /// Starts to make a [`Group`].
    pub fn group(&self) -> GroupBuilder<'_> {
        GroupBuilder {
            pool: self,
            rules: Rules::default(),
            token: None,
        }
    }
}

impl GroupBuilder<'_> {
    /// Runs at most `jobs` at once. The others wait in order, occupy no worker, and count against
    /// the pool's capacity. With a limit of one, each job sees all that the one before it did.
    ///
    /// A job that was passed over because of the limit keeps its age. It starts before younger tasks
    /// as soon as the limit allows, so a busy group can keep `jobs` workers to itself.
    ///
    /// While the group is at its limit, a submit to a full pool under `CallerRuns` does as under
    /// `Block`. Below it, the caller runs the group's oldest job, which may not be the new one.
    pub fn limit(mut self, jobs: usize) -> Self {
        self.rules.limit = Some(jobs);
        self
    }

    /// Has an error or a panic cancel nothing, and keeps every error for the wait.
    pub fn collect_all(mut self, collect_all: bool) -> Self {
        self.rules.carries_on = collect_all;
        self
    }

    /// Has `token` [cancel](Group::cancel) the group. A failure in the group leaves the token as it is.
    pub fn token(mut self, token: &CancelToken) -> Self {
        self.token = Some(token.clone());
        self
    }

    /// Makes the group, for jobs whose error is an `E`.
    ///
    /// # Errors
    ///
    /// The limit is zero, or the pool is shut down or was inherited through `fork`. The pool's own
    /// tasks can still make groups while it drains.
    pub fn build<E: Send + 'static>(self) -> Result<Group<E>, Error> {
        if self.rules.limit == Some(0) {
            return Err(Error::Invalid("a group's limit must be at least 1"));
        }
        let token = self.token.as_ref();
        Ok(Group {
            shared: Shared::new(&self.pool.core, Lane::Normal, self.rules, token)?,
            error: PhantomData,
        })
    }
}

impl<E: Send + 'static> Group<E> {
    /// Queues a job, as [`Submitter::submit`] does a task. A cancelled group accepts the job and
    /// drops it.
    ///
    /// # Errors
    ///
    /// As for that. A cancelled group also refuses what a drop handler submits, as
    /// [`Cancelled`](crate::Refusal::Cancelled). A refused job is no part of the group.
    pub fn submit<F>(&self, job: F) -> Result<(), SubmitError<F>>
    where
        F: FnOnce() -> Result<(), E> + Send + 'static,
    {
        raw::submit(self, job, Timeout::Forever)
    }

    /// Like [`submit`](Self::submit), without waiting.
    ///
    /// # Errors
    ///
    /// As for [`Submitter::try_submit`].
    pub fn try_submit<F>(&self, job: F) -> Result<(), SubmitError<F>>
    where
        F: FnOnce() -> Result<(), E> + Send + 'static,
    {
        raw::submit(self, job, Timeout::NoWait)
    }

    /// Like [`submit`](Self::submit), waiting at most `timeout` for room. Zero makes it a try call.
    ///
    /// # Errors
    ///
    /// As for [`Submitter::submit_timeout`].
    pub fn submit_timeout<F>(&self, job: F, timeout: Duration) -> Result<(), SubmitError<F>>
    where
        F: FnOnce() -> Result<(), E> + Send + 'static,
    {
        raw::submit(self, job, room_timeout(timeout))
    }

    /// Waits until every job has ended or been dropped, including those added meanwhile.
    ///
    /// On one of the pool's workers it runs the group's jobs itself as it waits, and no others.
    ///
    /// # Errors
    ///
    /// A job failed, panicked or was dropped. Or this is one of the group's own jobs, or the drop
    /// handler of one.
    pub fn wait(&self) -> Result<(), GroupError<E>> {
        self.wait_within(Timeout::Forever)
    }

    /// Like [`wait`](Self::wait), for `timeout` at most. It runs no jobs.
    ///
    /// # Errors
    ///
    /// As for `wait`, and the time ran out, after which the group goes on.
    pub fn wait_timeout(&self, timeout: Duration) -> Result<(), GroupError<E>> {
        self.wait_within(Timeout::After(timeout))
    }

    /// Like [`wait`](Self::wait), but the async task waits and not the thread. It works on any
    /// executor, and runs no jobs.
    ///
    /// The wait begins at the first poll. It ends once the group has been idle since then, even if
    /// another waiter has already submitted more.
    ///
    /// # Errors
    ///
    /// As for `wait`.
    ///
    /// # Cancel safety
    ///
    /// A future that is dropped before it completes has taken no error, and the group goes on.
    pub async fn wait_async(&self) -> Result<(), GroupError<E>> {
        let record = self.shared.wait_async().await;
        Self::take_outcome(&mut *record.map_err(GroupError::Wait)?)
    }

    fn wait_within(&self, timeout: Timeout) -> Result<(), GroupError<E>> {
        Self::take_outcome(&mut *self.shared.wait(timeout).map_err(GroupError::Wait)?)
    }

    /// What a wait returns. It takes the errors out of `record`.
    fn take_outcome(record: &mut Record) -> Result<(), GroupError<E>> {
        if record.failed {
            let errors = record.errors.drain(..).flat_map(|error| error.downcast());
            Err(GroupError::Failed(errors.map(|error| *error).collect()))
        } else if record.panicked {
            Err(GroupError::Panicked)
        } else {
            record.lost.map(GroupError::Dropped).map_or(Ok(()), Err)
        }
    }

    /// Drops the jobs that have not started, and all later ones, as
    /// [`Cancelled`](crate::DropReason::Cancelled). For the running ones
    /// [`is_cancelled`](crate::is_cancelled) is now true. It does not wait for them.
    pub fn cancel(&self) {
        self.shared.cancel();
    }

    /// Whether the group has been cancelled, by a call or by a failure. A producer can stop then.
    pub fn is_cancelled(&self) -> bool {
        self.shared.signal.is_cancelled()
    }
}

impl<E> Clone for Group<E> {
    fn clone(&self) -> Self {
        Self {
            shared: Arc::clone(&self.shared),
            error: PhantomData,
        }
    }
}

impl<E> fmt::Debug for Group<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Group")
            .field("cancelled", &self.shared.signal.is_cancelled())
            .finish_non_exhaustive()
    }
}
