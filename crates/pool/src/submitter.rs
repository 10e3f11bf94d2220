//! Submitting plain tasks, singly and in batches.

use std::sync::Arc;
use std::time::Duration;

use weir_queue::BatchError;
use weir_queue::raw::{PopFront, Timeout, batch_result};

use crate::admission::{self, Request};
use crate::job::{Job, Work, is_large};
use crate::sched::{Jobs, Lane, Target};
use crate::workers::Core;
use crate::{Stats, SubmitError};

/// Submits tasks to a [`Pool`](crate::Pool). It is cheap to clone, and does not keep the pool open.
///
/// A submit that fails hands the task back. One that succeeds gives it to the pool, which either
/// runs it or passes it to the [drop handler](crate::Builder::on_drop).
#[derive(Clone, Debug)]
pub struct Submitter {
    pub(crate) core: Arc<Core>,
}

impl Submitter {
    /// Queues a task. If the pool is full its [policy](crate::Overflow) applies; the default is to
    /// wait. A closure of up to three words takes no allocation in a bounded pool. One of up to
    /// 512 bytes mostly reuses an earlier one's memory, of which a pool keeps about 1 MiB at most.
    ///
    /// The pool's own workers never wait: what they submit to a full pool under `Block` is accepted
    /// beyond the capacity, and starts ahead of other tasks. Their try calls are refused like anyone's.
    ///
    /// # Errors
    ///
    /// The pool is shut down, or is full under `Fail`.
    #[inline]
    pub fn submit<F: FnOnce() + Send + 'static>(&self, task: F) -> Result<(), SubmitError<F>> {
        submit(self, task, Timeout::Forever)
    }

    /// Queues a task without waiting. The drop policies still apply, but the caller never runs it.
    /// `DropOldest` drops this task instead if the oldest one's submitter is preempted in its call.
    ///
    /// # Errors
    ///
    /// The pool is shut down, or is full under `Block`, `Fail` or `CallerRuns`.
    #[inline]
    pub fn try_submit<F: FnOnce() + Send + 'static>(&self, task: F) -> Result<(), SubmitError<F>> {
        submit(self, task, Timeout::NoWait)
    }

    /// Queues a task, waiting at most `timeout` for room. Zero makes it a try call, like
    /// [`try_submit`](Self::try_submit), whose refusal is `Full` and not `Timeout`.
    ///
    /// # Errors
    ///
    /// As for [`submit`](Self::submit), and the time ran out.
    #[inline]
    pub fn submit_timeout<F: FnOnce() + Send + 'static>(
        &self,
        task: F,
        timeout: Duration,
    ) -> Result<(), SubmitError<F>> {
        submit(self, task, room_timeout(timeout))
    }

    /// Queues all of `tasks` in order, as [`submit`](Self::submit) would but faster, and returns how
    /// many that was. Other submitters' tasks may come between them.
    ///
    /// # Errors
    ///
    /// As for `submit`. The accepted tasks have left `tasks`, and the rest are still there.
    pub fn submit_batch<F: FnOnce() + Send + 'static>(
        &self,
        tasks: &mut Vec<F>,
    ) -> Result<usize, BatchError> {
        submit_batch(self, &mut PopFront::new(tasks), Timeout::Forever)
    }

    /// Like [`submit_batch`](Self::submit_batch), without waiting.
    ///
    /// # Errors
    ///
    /// As for [`try_submit`](Self::try_submit). The tasks not accepted are still in `tasks`.
    pub fn try_submit_batch<F: FnOnce() + Send + 'static>(
        &self,
        tasks: &mut Vec<F>,
    ) -> Result<usize, BatchError> {
        submit_batch(self, &mut PopFront::new(tasks), Timeout::NoWait)
    }

    /// Like [`submit_batch`](Self::submit_batch), waiting at most `timeout` in all. Zero makes it
    /// a try call.
    ///
    /// # Errors
    ///
    /// As for [`submit_timeout`](Self::submit_timeout). The tasks not accepted are still in `tasks`.
    pub fn submit_batch_timeout<F: FnOnce() + Send + 'static>(
        &self,
        tasks: &mut Vec<F>,
        timeout: Duration,
    ) -> Result<usize, BatchError> {
        submit_batch(self, &mut PopFront::new(tasks), room_timeout(timeout))
    }

    /// The pool's counters and measurements. They can still be read after a shutdown.
    pub fn stats(&self) -> Stats {
        Stats::of(&self.core)
    }
}

/// Submits a task of any type, which the drop handler can [get back](crate::raw::downcast).
#[inline(always)]
pub fn submit<W>(pool: &Submitter, task: W, timeout: Timeout) -> Result<(), SubmitError<W>>
where
    W: Work<Output = ()> + 'static,
{
    if const { is_large::<W>() } {
        return admission::boxed(task, |task| submit_as_it_is(pool, task, timeout));
    }
    submit_as_it_is(pool, task, timeout)
}

#[inline(always)]
fn submit_as_it_is<W>(pool: &Submitter, task: W, timeout: Timeout) -> Result<(), SubmitError<W>>
where
    W: Work<Output = ()> + 'static,
{
    let core = &*pool.core;
    let make = |task| Job::new(&core.ledger, task, ());
    admission::push_quickly(core, Target::lane(Lane::Normal), task, make).or_else(|task| {
        admission::admit_plain(core, task, timeout, |task, captured| {
            Job::carrying(&core.ledger, task, (), captured)
        })
    })
}

/// Submits a batch. `tasks` has as many as it says, and neither blocks nor panics.
#[inline]
pub fn submit_batch<W: Work<Output = ()> + 'static>(
    pool: &Submitter,
    tasks: &mut impl ExactSizeIterator<Item = W>,
    timeout: Timeout,
) -> Result<usize, BatchError> {
    let (core, offered) = (&*pool.core, tasks.len());
    let request = Request::plain(timeout);
    let outcome = match core.ledger.capture() {
        None => {
            let make = |task| Job::new(&core.ledger, task, ());
            admission::admit(core, request, &mut tasks.map(make))
        }
        Some(captured) => {
            let make = |task| Job::carrying(&core.ledger, task, (), Some(&captured));
            admission::admit(core, request, &mut tasks.map(make) as &mut dyn Jobs)
        }
    };
    batch_result(offered - tasks.len(), outcome)
}

/// Converts a user's timeout into how long a submit waits for room. Zero makes it a try call, as in
/// C.
#[inline]
pub(crate) fn room_timeout(timeout: Duration) -> Timeout {
    if timeout.is_zero() {
        Timeout::NoWait
    } else {
        Timeout::After(timeout)
    }
}
