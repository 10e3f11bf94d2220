//! Submitting and shutting down from async code, on any runtime.
//!
//! A submit that awaits room repeats an attempt that does not wait. Between attempts the task is in
//! the caller's slot, so there is no moment at which dropping the future could lose it.

use std::future::{poll_fn, ready};
use std::pin::{Pin, pin};
use std::task::Poll;
use std::time::Instant;

use weir_queue::Refusal;
use weir_queue::raw::{Timeout, cooperate};

use crate::admission::{self, Listener, Waiter};
use crate::job::Phase;
use crate::workers::RETRY;
use crate::{Error, Handle, Pool, SubmitError, Submitter, TaskOptions};

impl TaskOptions<'_> {
    /// Like [`Submitter::submit_async`], with these options.
    ///
    /// # Errors
    ///
    /// As for [`submit`](Self::submit).
    ///
    /// # Cancel safety
    ///
    /// A future that is dropped before it completes drops the task, which was not accepted.
    pub async fn submit_async<F>(&self, task: F) -> Result<(), SubmitError<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        let mut slot = Some(task);
        let outcome = self.submit_async_from(&mut slot).await;
        outcome.map_err(|refusal| refused(refusal, slot))
    }

    /// Like [`Submitter::spawn_async`], with these options.
    ///
    /// # Errors
    ///
    /// As for [`submit`](Self::submit).
    ///
    /// # Cancel safety
    ///
    /// A future that is dropped before it completes drops the task, which was not accepted.
    pub async fn spawn_async<T, F>(&self, task: F) -> Result<Handle<T>, SubmitError<F>>
    where
        T: Send + 'static,
        F: FnOnce() -> T + Send + 'static,
    {
        let mut slot = Some(task);
        let outcome = self.spawn_async_from(&mut slot).await;
        outcome.map_err(|refusal| refused(refusal, slot))
    }

    /// Like [`submit_async`](Self::submit_async), for the task in `slot`. If there is none, it does
    /// nothing and succeeds.
    ///
    /// # Errors
    ///
    /// Why the task was refused.
    ///
    /// # Cancel safety
    ///
    /// However the future ends, `slot` is then empty if the task was accepted and holds it if not.
    pub async fn submit_async_from<F>(&self, slot: &mut Option<F>) -> Result<(), Refusal>
    where
        F: FnOnce() + Send + 'static,
    {
        if slot.is_none() {
            return within_budget(ready(Ok(()))).await;
        }
        self.await_room(slot, |options, task| options.submit(task))
            .await
    }

    /// Like [`spawn_async`](Self::spawn_async), for the task in `slot`.
    ///
    /// # Errors
    ///
    /// Why the task was refused.
    ///
    /// # Panics
    ///
    /// If `slot` is empty.
    ///
    /// # Cancel safety
    ///
    /// Either the future completes with the handle, or `slot` still holds the task.
    pub async fn spawn_async_from<T, F>(&self, slot: &mut Option<F>) -> Result<Handle<T>, Refusal>
    where
        T: Send + 'static,
        F: FnOnce() -> T + Send + 'static,
    {
        self.await_room(slot, |options, task| options.spawn(task))
            .await
    }

    async fn await_room<F, R>(
        &self,
        slot: &mut Option<F>,
        submit: impl Fn(&Self, F) -> Result<R, SubmitError<F>>,
    ) -> Result<R, Refusal> {
        let mut options = self.clone();
        let attempt = move |waiter: Waiter| {
            options.waiter = waiter;
            let task = slot.take().expect("the slot holds no task");
            submit(&options, task).map_err(|error| {
                let refusal = error.kind();
                *slot = Some(error.into_inner());
                refusal
            })
        };
        let admitted = admission::admit_async(self.core, self.target(), self.waiter, attempt);
        within_budget(pin!(admitted)).await
    }
}

/// Awaits `future`, for one unit of the task's budget.
pub(crate) fn within_budget<F: Future + Unpin>(mut future: F) -> impl Future<Output = F::Output> {
    poll_fn(move |cx| cooperate(cx, |cx| Pin::new(&mut future).poll(cx)))
}

fn refused<F>(refusal: Refusal, slot: Option<F>) -> SubmitError<F> {
    SubmitError::new(refusal, slot.expect("a refused task is in its slot"))
}

impl Submitter {
    /// Like [`submit`](Self::submit), but the async task waits for room and not the thread. It waits
    /// under [`CallerRuns`](crate::Overflow::CallerRuns) too, rather than run the task on a runtime's thread.
    ///
    /// # Errors
    ///
    /// As for `submit`.
    ///
    /// # Cancel safety
    ///
    /// A future that is dropped before it completes drops the task, which was not accepted. Use
    /// [`TaskOptions::submit_async_from`] to keep it.
    pub async fn submit_async<F>(&self, task: F) -> Result<(), SubmitError<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.task().submit_async(task).await
    }

    /// Like [`submit_async`](Self::submit_async), for a task whose outcome is wanted. It completes
    /// when the task is accepted; await the handle next.
    ///
    /// # Errors
    ///
    /// As for [`submit`](Self::submit).
    ///
    /// # Cancel safety
    ///
    /// A future that is dropped before it completes drops the task, which was not accepted. Use
    /// [`TaskOptions::spawn_async_from`] to keep it.
    pub async fn spawn_async<T, F>(&self, task: F) -> Result<Handle<T>, SubmitError<F>>
    where
        T: Send + 'static,
        F: FnOnce() -> T + Send + 'static,
    {
        self.task().spawn_async(task).await
    }
}

impl Pool {
    /// Like [`shutdown`](Self::shutdown), but the async task waits and not the thread. After it,
    /// dropping the pool does not block.
    ///
    /// # Errors
    ///
    /// As for `shutdown`.
    ///
    /// # Cancel safety
    ///
    /// The shutdown begins at the first poll, and goes on if the future is dropped.
    pub async fn shutdown_async(&self) -> Result<(), Error> {
        self.await_end(Phase::Draining).await
    }

    /// Like [`shutdown_now`](Self::shutdown_now), but the async task waits and not the thread.
    ///
    /// # Errors
    ///
    /// As for `shutdown_now`.
    ///
    /// # Cancel safety
    ///
    /// The shutdown begins at the first poll, and goes on if the future is dropped.
    pub async fn shutdown_now_async(&self) -> Result<(), Error> {
        self.await_end(Phase::Stopping).await
    }

    async fn await_end(&self, phase: Phase) -> Result<(), Error> {
        let core = &*self.core;
        // The shutdown begins even if the task's budget is used up. An error is returned below.
        if core.check_outside().is_ok() {
            core.begin_shutdown(phase);
        }
        let mut listener = Listener::new(core);
        let gone = poll_fn(|cx| {
            core.check_outside()?;
            listener.listen(None, cx.waker());
            if core.is_gone() {
                return Poll::Ready(Ok(()));
            }
            // Nothing else will try again to start a worker for what is queued.
            if core.workers.is_stalled() {
                core.allow_growth();
                listener.wake_at(Some(Instant::now() + RETRY), cx.waker());
            }
            Poll::Pending
        });
        // What is left is to join threads that have run their stop hooks.
        within_budget(gone)
            .await
            .and_then(|()| core.shutdown(phase, Timeout::Forever))
    }
}
