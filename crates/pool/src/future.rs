//! Submitting and shutting down from async code, on any runtime.
//!
//! A submit that awaits room repeats a try call. Between tries the task is in the caller's slot, so
//! there is no moment at which dropping the future could lose it.

use std::future::poll_fn;
use std::task::Poll;
use std::time::Instant;

use weir_queue::raw::{Alarm, Discard, Timeout, WaitList, Watch, earliest, has_passed};
use weir_queue::{Overflow, Refusal};

use crate::crew::Phase;
use crate::registry::Registry;
use crate::sizing::RETRY;
use crate::{Error, Handle, Pool, SubmitError, Submitter, TaskOptions};

/// A future's place on one of a pool's lists, which it leaves however it ends.
struct Waiting<'a, S: Fn() -> usize> {
    pool: &'a Registry,
    list: &'a WaitList,
    /// How many others on the list could go on.
    surplus: S,
    watch: Watch,
    /// Made on first use, since most futures never need it.
    alarm: Option<Alarm>,
}

impl<'a, S: Fn() -> usize> Waiting<'a, S> {
    fn new(pool: &'a Registry, list: &'a WaitList, surplus: S) -> Self {
        Self {
            pool,
            list,
            surplus,
            watch: Watch::default(),
            alarm: None,
        }
    }

    fn alarm(&mut self) -> &mut Alarm {
        self.alarm
            .get_or_insert_with(|| Alarm::new(self.pool.setup.origin()))
    }
}

impl<S: Fn() -> usize> Drop for Waiting<'_, S> {
    fn drop(&mut self) {
        if self.pool.process.is_current() {
            self.watch.leave(self.list, &self.surplus);
        }
    }
}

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
            return Ok(());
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
        let (pool, lane) = (&**self.pool, self.lane);
        let may_wait = self.timeout != Timeout::NoWait && self.delay.is_zero();
        let deadline = self.timeout.deadline();
        let mut attempt = self.clone();
        attempt.tentative = true;
        let mut waiting = Waiting::new(pool, lane.senders(), || lane.sender_surplus());
        let outcome = poll_fn(|cx| {
            // A worker must not wait for room that it may have to make. Its own submit never does.
            attempt.timeout = match pool.is_worker() {
                true => self.timeout,
                false => Timeout::NoWait,
            };
            loop {
                let task = slot.take().expect("the slot holds no task");
                let error = match submit(&attempt, task) {
                    Ok(accepted) => return Poll::Ready(Ok(accepted)),
                    Err(error) => error,
                };
                let refusal = error.kind();
                *slot = Some(error.into_inner());
                let fails = pool.overflow() == Overflow::Fail && lane.is_refusing(0);
                if refusal != Refusal::Full || !may_wait || fails || pool.is_discarding() {
                    return Poll::Ready(Err(refusal));
                }
                if has_passed(deadline) {
                    return Poll::Ready(Err(Refusal::Timeout));
                }
                waiting.watch.listen(lane.senders(), cx.waker());
                if !lane.can_put(0) {
                    let look = pool.next_tending(lane, deadline).or(deadline);
                    let retry = earliest(look, lane.retry_put_at());
                    waiting.alarm().set_or_retry(retry, cx.waker());
                    return Poll::Pending;
                }
            }
        });
        outcome.await.inspect_err(|_| pool.ledger.reject())
    }
}

fn refused<F>(refusal: Refusal, slot: Option<F>) -> SubmitError<F> {
    SubmitError::new((refusal, slot.expect("a refused task is in its slot")))
}

impl Submitter {
    /// Like [`submit`](Self::submit), but the async task waits for room and not the thread. It waits
    /// under [`CallerRuns`](Overflow::CallerRuns) too, rather than run the task on a runtime's thread.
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
        let pool = &*self.registry;
        pool.check_outside()?;
        pool.begin_shutdown(phase);
        let mut waiting = Waiting::new(pool, &pool.crew.changes, || 0);
        let gone = poll_fn(|cx| {
            pool.check_outside()?;
            waiting.watch.listen(&pool.crew.changes, cx.waker());
            if pool.crew.is_gone() {
                return Poll::Ready(Ok(()));
            }
            // Nothing else will try again to start a worker for what is queued.
            if pool.crew.orders().stalled {
                pool.offer_growth();
                waiting
                    .alarm()
                    .set_or_retry(Some(Instant::now() + RETRY), cx.waker());
            }
            Poll::Pending
        });
        // What is left is to join threads that have run their stop hooks.
        gone.await
            .and_then(|()| pool.shutdown(phase, Timeout::Forever))
    }
}
