//! The handle that owns a pool.

use std::ops::Deref;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use weir_queue::raw::Timeout;

use crate::job::Phase;
use crate::workers::Size;
use crate::{Builder, Error, Submitter};

/// A set of worker threads and the queue that feeds them. It dereferences to its [`Submitter`],
/// which has the calls that submit tasks.
///
/// Dropping it is a [`shutdown`](Self::shutdown). From one of its own tasks or callbacks, the drop
/// only starts that, and the workers end by themselves.
///
/// In a forked child an inherited pool has no threads. It refuses tasks, and other calls fail with
/// [`Error::Forked`]. The child can make pools of its own.
#[derive(Debug)]
pub struct Pool {
    pub(crate) submitter: Submitter,
    /// Whether the drop leaves the workers to end by themselves.
    pub(crate) is_detached: AtomicBool,
}

impl Pool {
    /// A pool of `workers` threads (0: one per CPU) in which a submit waits when `capacity` tasks
    /// are waiting.
    ///
    /// # Errors
    ///
    /// As for [`Builder::build`].
    pub fn bounded(workers: usize, capacity: usize) -> Result<Self, Error> {
        Self::builder().workers(workers).capacity(capacity).build()
    }

    /// A pool of `workers` threads (0: one per CPU) in which a submit never waits.
    ///
    /// # Errors
    ///
    /// As for [`Builder::build`].
    pub fn unbounded(workers: usize) -> Result<Self, Error> {
        Self::builder().workers(workers).unbounded().build()
    }

    /// A pool with options. By default it has a worker per CPU and room for 1,024 tasks.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// A handle through which other threads, and the pool's own tasks, can submit.
    pub fn submitter(&self) -> Submitter {
        self.submitter.clone()
    }

    /// Waits until nothing is queued or running. The pool stays open. Tasks that are not due yet do
    /// not count.
    ///
    /// # Errors
    ///
    /// [`Error::Deadlock`] from one of the pool's own tasks or callbacks.
    pub fn wait(&self) -> Result<(), Error> {
        self.core.wait(Timeout::Forever)
    }

    /// Like [`wait`](Self::wait), for `timeout` at most.
    ///
    /// # Errors
    ///
    /// As for `wait`, and [`Error::Timeout`].
    pub fn wait_timeout(&self, timeout: Duration) -> Result<(), Error> {
        self.core.wait(Timeout::After(timeout))
    }

    /// Refuses tasks from outside, including those of submitters blocked now. Runs every accepted
    /// task, and all that those submit, even if the pool is paused. Then joins the threads.
    /// Periodic tasks end, and delayed ones that are not due are dropped as
    /// [`Cancelled`](crate::DropReason::Cancelled).
    ///
    /// Any shutdown may be called again, and from several threads at once.
    ///
    /// # Errors
    ///
    /// [`Error::Deadlock`] from one of the pool's own tasks or callbacks. Nothing is changed.
    pub fn shutdown(&self) -> Result<(), Error> {
        self.core.shutdown(Phase::Draining, Timeout::Forever)
    }

    /// Like [`shutdown`](Self::shutdown), waiting `timeout` at most.
    ///
    /// # Errors
    ///
    /// As for `shutdown`, and [`Error::Timeout`], after which the pool goes on draining.
    pub fn shutdown_timeout(&self, timeout: Duration) -> Result<(), Error> {
        self.core.shutdown(Phase::Draining, Timeout::After(timeout))
    }

    /// Refuses all tasks, and drops those that have not started as
    /// [`Cancelled`](crate::DropReason::Cancelled). Waits for the running ones, for which
    /// [`is_cancelled`](crate::is_cancelled) is now true, and joins the threads.
    ///
    /// # Errors
    ///
    /// As for [`shutdown`](Self::shutdown).
    pub fn shutdown_now(&self) -> Result<(), Error> {
        self.core.shutdown(Phase::Stopping, Timeout::Forever)
    }

    /// Like [`shutdown_now`](Self::shutdown_now), waiting `timeout` at most.
    ///
    /// # Errors
    ///
    /// As for `shutdown_now`, and [`Error::Timeout`], after which the pool goes on stopping.
    pub fn shutdown_now_timeout(&self, timeout: Duration) -> Result<(), Error> {
        self.core.shutdown(Phase::Stopping, Timeout::After(timeout))
    }

    /// Makes this a pool of exactly `workers` threads (0: one per CPU). Tasks submitted after it
    /// returns run on those only. A surplus worker leaves once its present task has ended.
    ///
    /// # Errors
    ///
    /// There are too many, one could not start, the pool is shutting down, or the caller is a start
    /// or stop hook. The pool works on at the size it had.
    pub fn resize(&self, workers: usize) -> Result<(), Error> {
        self.core.resize(Size::fixed(workers)?)
    }

    /// Like [`resize`](Self::resize), but makes this an [elastic](Builder::elastic) pool.
    ///
    /// # Errors
    ///
    /// As for `resize`, and `min` is above `max`.
    pub fn resize_elastic(&self, min: usize, max: usize) -> Result<(), Error> {
        self.core.resize(Size::elastic(min, max)?)
    }

    /// Has the workers start no more tasks until [`resume`](Self::resume) or a shutdown. Running
    /// tasks go on, and tasks are still accepted. It does not wait.
    ///
    /// # Errors
    ///
    /// [`Error::Closed`] if the pool is shutting down.
    pub fn pause(&self) -> Result<(), Error> {
        self.core.set_paused(true)
    }

    /// Ends a pause, however many calls began it.
    ///
    /// # Errors
    ///
    /// [`Error::Closed`] if the pool is shutting down, which has ended it already.
    pub fn resume(&self) -> Result<(), Error> {
        self.core.set_paused(false)
    }
}

impl Deref for Pool {
    type Target = Submitter;

    #[inline]
    fn deref(&self) -> &Submitter {
        &self.submitter
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if *self.is_detached.get_mut() {
            return;
        }
        match self.shutdown() {
            Err(Error::Deadlock) => self.core.detach(),
            // The tasks and the threads are the parent's, so none of it may be dropped here.
            Err(Error::Forked) => std::mem::forget(self.submitter()),
            _ => {}
        }
    }
}
