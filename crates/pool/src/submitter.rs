//! Submitting plain tasks, singly and in batches.

use std::sync::Arc;
use std::time::Duration;

use weir_queue::BatchError;
use weir_queue::raw::{PopFront, Terms, Timeout, batch_result};

use crate::registry::Registry;
use crate::task::{Plain, Runnable};
use crate::{Stats, SubmitError};

/// Submits tasks to a [`Pool`](crate::Pool). It is cheap to clone, and does not keep the pool open.
///
/// A submit that fails hands the task back. One that succeeds gives it to the pool, which either
/// runs it or passes it to the [drop handler](crate::Builder::on_drop).
#[derive(Clone, Debug)]
pub struct Submitter {
    pub(crate) registry: Arc<Registry>,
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
        self.submit_within(task, Timeout::Forever)
    }

    /// Queues a task without waiting. The drop policies still apply, but the caller never runs it.
    ///
    /// # Errors
    ///
    /// The pool is shut down, or is full under `Block`, `Fail` or `CallerRuns`. It may also look
    /// full while another thread is preempted in the middle of a call on it.
    #[inline]
    pub fn try_submit<F: FnOnce() + Send + 'static>(&self, task: F) -> Result<(), SubmitError<F>> {
        self.submit_within(task, Timeout::NoWait)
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
        self.submit_within(task, wait_for_room(timeout))
    }

    #[inline(always)]
    pub(crate) fn submit_within<R: Runnable>(
        &self,
        task: R,
        timeout: Timeout,
    ) -> Result<(), SubmitError<R>> {
        self.registry
            .submit(&self.registry.lanes.normal, task, Plain, timeout)
            .map_err(SubmitError::new)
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
        self.submit_all(&mut PopFront::new(tasks), Timeout::Forever)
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
        self.submit_all(&mut PopFront::new(tasks), Timeout::NoWait)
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
        self.submit_all(&mut PopFront::new(tasks), wait_for_room(timeout))
    }

    #[inline]
    pub(crate) fn submit_all<R: Runnable>(
        &self,
        tasks: &mut impl ExactSizeIterator<Item = R>,
        timeout: Timeout,
    ) -> Result<usize, BatchError> {
        let (pool, offered) = (&self.registry, tasks.len());
        let mut entries = tasks.map(|task| pool.pack(Plain(task)));
        let outcome = pool.admit(&pool.lanes.normal, &mut entries, Terms::default(), timeout);
        batch_result(
            offered - entries.len(),
            outcome.inspect_err(|_| pool.ledger.reject()),
        )
    }

    /// The pool's counters and measurements. They can still be read after a shutdown.
    pub fn stats(&self) -> Stats {
        self.registry.stats()
    }
}

/// The timeout of a submit. Zero makes it a try call, as in C.
#[inline]
pub(crate) fn wait_for_room(timeout: Duration) -> Timeout {
    if timeout.is_zero() {
        Timeout::NoWait
    } else {
        Timeout::After(timeout)
    }
}
