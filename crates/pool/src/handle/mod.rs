//! Handles: the outcome of one task, and the means to cancel it.

mod latch;

use std::fmt;
use std::future::Future;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use weir_queue::raw::{Parker, Timeout, cooperate};

use crate::job::{Outcome, TaskError, Work};
use crate::offers::wait_with_help;
use crate::options::later;
use crate::sched::NotNow;
use crate::workers::Core;
use crate::{SubmitError, TaskOptions};
pub(crate) use latch::Latch;

/// Submits `work` with all of `options`, and returns its handle.
pub fn spawn_with<W>(
    options: &TaskOptions<'_>,
    work: W,
) -> Result<Handle<W::Output>, SubmitError<W>>
where
    W: Work<Output: Send> + 'static,
{
    let latch = Latch::new(options);
    options.queue(work, &latch)?;
    Ok(Handle::new(latch, options.core, None))
}

/// The outcome of a task: its result, its panic, or why it was dropped. Wait for it, poll it, or
/// `.await` it.
///
/// ```
/// let pool = weir_pool::Pool::bounded(2, 16)?;
/// let handle = pool.spawn(|| 6 * 7)?;
/// assert_eq!(handle.wait()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// Dropping a handle detaches the task, unless [`cancel_on_drop`](Self::cancel_on_drop) was asked
/// for. A panic that is not taken from the handle goes to the pool's
/// [panic handler](crate::Builder::on_panic). A handle may outlive its pool.
///
/// Once a handle is finished the pool's [`Stats`](crate::Stats) show its task, and the drop handler
/// has returned if it was called. Once [`Pool::wait`](crate::Pool::wait) has waited for a task, its
/// handle is finished.
///
/// # Cancel safety
///
/// Awaiting `&mut handle` takes nothing until it completes.
pub struct Handle<T> {
    latch: Arc<Latch<T>>,
    /// The pool. The handle holds it and the latch does not, so that workers never touch its
    /// reference count.
    core: Arc<Core>,
    /// The time between the runs of a periodic task.
    period: Option<Duration>,
    cancel_on_drop: bool,
    /// The outcome was taken, so there is nothing left to detach.
    spent: bool,
}

// SAFETY: `new` makes a handle only for a `T` that is `Send`, and a shared handle gives no access to one.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: likewise.
unsafe impl<T> Sync for Handle<T> {}

// The task's panics are contained, and its outcome is moved whole.
impl<T> std::panic::RefUnwindSafe for Handle<T> {}
impl<T> std::panic::UnwindSafe for Handle<T> {}

impl<T> Handle<T> {
    /// For a task that has just been submitted.
    pub(crate) fn new(latch: Arc<Latch<T>>, core: &Arc<Core>, period: Option<Duration>) -> Self
    where
        T: Send,
    {
        // A token that was cancelled during the submit may have come too early to find the task.
        if latch.signal.is_cancelled() {
            latch.cancel(core);
        }
        Self {
            latch,
            core: Arc::clone(core),
            period,
            cancel_on_drop: false,
            spent: false,
        }
    }

    /// Waits for the task to finish.
    ///
    /// One of the pool's own workers runs the task itself if it has not started, and never any
    /// other. So tasks may wait for their children on a pool of any size. A
    /// [`key_limit`](crate::Builder::key_limit) still holds, so tasks that fill it must not all wait for
    /// others of their key. Under a limit of one the worker first runs the key's earlier tasks.
    ///
    /// # Errors
    ///
    /// The task panicked or was dropped, or this thread cannot wait for it.
    pub fn wait(mut self) -> Result<T, TaskError> {
        self.take_within(Timeout::Forever)
            .expect("an untimed wait does not run out")
    }

    /// Like [`wait`](Self::wait), but never runs the task, and gives `None` after `timeout`.
    pub fn wait_timeout(&mut self, timeout: Duration) -> Option<Result<T, TaskError>> {
        self.take_within(Timeout::After(timeout))
    }

    /// Takes the outcome, if the task has finished.
    pub fn try_wait(&mut self) -> Option<Result<T, TaskError>> {
        self.take_within(Timeout::NoWait)
    }

    /// Whether the task has run or been dropped, or is out of reach in a forked child.
    pub fn is_finished(&self) -> bool {
        self.latch().is_none_or(Latch::is_open)
    }

    /// Drops the task as [`Cancelled`](crate::DropReason::Cancelled), on this thread, and returns
    /// true. If it has started, makes [`is_cancelled`](crate::is_cancelled) true in it and returns
    /// false, as it does if the task has finished. It does not wait.
    pub fn cancel(&self) -> bool {
        self.latch.cancel(&self.core)
    }

    /// Makes dropping this handle [`cancel`](Self::cancel) the task.
    #[must_use = "dropping it cancels the task"]
    pub fn cancel_on_drop(mut self) -> Self {
        self.cancel_on_drop = true;
        self
    }

    /// `None` in a forked child, where its lock may be held for ever.
    fn latch(&self) -> Option<&Latch<T>> {
        self.core.is_in_own_process().then_some(&self.latch)
    }

    fn take_within(&mut self, timeout: Timeout) -> Option<Result<T, TaskError>> {
        let outcome = self.await_with(timeout, Latch::take);
        self.note(outcome)
    }

    fn note(&mut self, outcome: Option<Result<T, TaskError>>) -> Option<Result<T, TaskError>> {
        self.spent = !matches!(outcome, None | Some(Err(TaskError::Deadlock)));
        outcome
    }

    /// Waits until `look` finds the latch open.
    fn await_with(
        &self,
        timeout: Timeout,
        look: impl Fn(&Latch<T>) -> Option<Outcome<T>>,
    ) -> Option<Outcome<T>> {
        let Some(latch) = self.latch() else {
            return Some(Err(TaskError::Forked));
        };
        let early = look(latch);
        if early.is_some() || timeout == Timeout::NoWait {
            return early;
        }
        if latch.signal.section.is_entered() {
            return Some(Err(TaskError::Deadlock));
        }
        let deadline = timeout.deadline();
        // A worker runs the task itself, since there may be no other worker to do so. Any other
        // thread that is inside one of the pool's tasks or forks may be keeping a worker waiting,
        // and offers that worker the task.
        let helps = timeout == Timeout::Forever && self.core.ledger.is_worker();
        let is_guest = timeout == Timeout::Forever && !helps && self.core.ledger.is_in_task();
        if is_guest && self.core.sched.is_behind_caller(&latch.locator) {
            return Some(Err(TaskError::Deadlock));
        }
        let block = || self.block(helps, deadline, &look);
        let help = || _ = self.block(true, None, |latch| latch.is_open().then_some(Ok(())));
        match is_guest {
            true => wait_with_help(&self.core.ledger, help, block),
            false => block(),
        }
    }

    /// Sleeps until `look` finds the latch open, or until `deadline`. If it `helps`, it runs the task.
    fn block<R>(
        &self,
        helps: bool,
        deadline: Option<Instant>,
        look: impl Fn(&Latch<T>) -> Option<Outcome<R>>,
    ) -> Option<Outcome<R>> {
        let (latch, mut parker) = (&self.latch, None);
        loop {
            let wake_at = match helps.then(|| self.help()) {
                None => deadline,
                Some(NotNow::Gone) => None,
                Some(NotNow::Until(time)) => Some(time),
                Some(NotNow::Never) => return Some(Err(TaskError::Deadlock)),
            };
            // The task may have forked, and this may be the child.
            let outcome = self.latch().map_or(Some(Err(TaskError::Forked)), &look);
            if outcome.is_some() {
                return outcome;
            }
            let parker = parker.get_or_insert_with(Parker::default);
            if latch.listen(parker.waker()) && !parker.spin_then_park(wake_at) && !helps {
                latch.forget(parker.waker());
                return look(latch);
            }
        }
    }

    /// Runs the task on this worker if it is still queued, after any of its key's tasks that must
    /// come first. Returns why there is nothing more to run for now.
    fn help(&self) -> NotNow {
        while self.core.is_in_own_process() {
            match (self.core.sched.take(&self.latch.locator), self.period) {
                (Ok((next, is_own)), period) => {
                    self.core.run_as_guest(next);
                    if is_own && period.is_none() {
                        break;
                    }
                }
                // The worker that runs a periodic task now may be gone by the time of its next run.
                (Err(NotNow::Gone), Some(period)) => {
                    return NotNow::Until(later(Instant::now(), period));
                }
                (Err(not_now), _) => return not_now,
            }
        }
        NotNow::Gone
    }
}

/// Waits like a [`Handle`], but leaves the outcome for other threads to see too.
pub fn observe(handle: &Handle<()>, timeout: Timeout) -> Option<Result<(), TaskError>> {
    handle.await_with(timeout, Latch::peek)
}

impl<T> Future for Handle<T> {
    type Output = Result<T, TaskError>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        cooperate(cx, |cx| {
            let outcome = match this.latch() {
                None => Some(Err(TaskError::Forked)),
                Some(latch) if latch.signal.section.is_entered() => Some(Err(TaskError::Deadlock)),
                Some(latch) => latch.take_or_listen(cx.waker()),
            };
            this.note(outcome).map_or(Poll::Pending, Poll::Ready)
        })
    }
}

impl<T> Drop for Handle<T> {
    fn drop(&mut self) {
        match self.latch() {
            // The task and its result are the parent's.
            None => std::mem::forget(Arc::clone(&self.latch)),
            Some(_) if self.spent => {}
            Some(latch) => {
                if self.cancel_on_drop {
                    self.cancel();
                }
                latch.detach(&self.core.ledger);
            }
        }
    }
}

impl<T> fmt::Debug for Handle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle")
            .field("finished", &self.is_finished())
            .finish_non_exhaustive()
    }
}
