//! Handles: the outcome of one task, and the means to cancel it.
//!
//! | Part | Job |
//! |---|---|
//! | [`Handle`] | The user's end |
//! | `Latch` | Keeps the outcome, and wakes those who wait for it |
//! | `Control` | What a handle can do to its task: a `Once` here, or a schedule's `Periodic` |

mod error;
mod latch;
#[cfg(all(test, loom))]
mod model;
mod once;

use std::fmt;
use std::future::Future;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use weir_queue::raw::{Parker, Timeout};

use crate::cancel::Tie;
use crate::registry::Registry;
pub use error::{Panic, TaskError};
pub(crate) use latch::Latch;
pub(crate) use once::Returning;
pub use once::{Work, spawn_with};

/// An accepted task, as its handle and its token see it.
pub(crate) trait Control: Send + Sync {
    type Output;

    fn latch(&self) -> &Latch<Self::Output>;

    /// Drops the task (true) or, if it is too late for that, asks it to stop.
    fn cancel(&self, pool: &Registry) -> bool;

    /// Runs the task on this worker if it is queued. Returns when it will be, if that is known.
    fn help(self: Arc<Self>, pool: &Registry) -> Option<Instant>;
}

/// Has a token cancel an accepted task.
pub(crate) fn obey<C: Control + 'static>(tie: Option<&Tie>, task: &Arc<C>, pool: &Registry) {
    struct Canceller<C>(Arc<C>, Weak<Registry>);
    impl<C: Control> Wake for Canceller<C> {
        fn wake(self: Arc<Self>) {
            // A pool that is gone has settled all its tasks.
            if let Some(pool) = self.1.upgrade() {
                self.0.cancel(&pool);
            }
        }
    }
    if let Some(tie) = tie {
        let canceller = Canceller(Arc::clone(task), Weak::clone(&pool.this));
        tie.listen(&Waker::from(Arc::new(canceller)));
    }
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
    task: Arc<dyn Control<Output = T>>,
    /// Here and not in the task, so that workers do not touch its count.
    pool: Arc<Registry>,
    cancel_on_drop: bool,
    /// The outcome was taken, so there is nothing left to detach.
    spent: bool,
}

// The task's panics are contained, and its outcome is moved whole.
impl<T> std::panic::RefUnwindSafe for Handle<T> {}
impl<T> std::panic::UnwindSafe for Handle<T> {}

impl<T> Handle<T> {
    pub(crate) fn new(task: Arc<dyn Control<Output = T>>, pool: &Arc<Registry>) -> Self {
        Self {
            task,
            pool: Arc::clone(pool),
            cancel_on_drop: false,
            spent: false,
        }
    }

    /// Waits for the task to finish.
    ///
    /// One of the pool's own workers runs the task itself if it has not started, and never any
    /// other. So tasks may wait for their children on a pool of any size.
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
        self.pool.process.is_current() && self.task.cancel(&self.pool)
    }

    /// Makes dropping this handle [`cancel`](Self::cancel) the task.
    #[must_use = "dropping it cancels the task"]
    pub fn cancel_on_drop(mut self) -> Self {
        self.cancel_on_drop = true;
        self
    }

    /// `None` in a forked child, where its lock may be held for ever.
    fn latch(&self) -> Option<&Latch<T>> {
        self.pool.process.is_current().then(|| self.task.latch())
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
        look: impl Fn(&Latch<T>) -> Option<Result<T, TaskError>>,
    ) -> Option<Result<T, TaskError>> {
        let Some(latch) = self.latch() else {
            return Some(Err(TaskError::Forked));
        };
        let early = look(latch);
        if early.is_some() || timeout == Timeout::NoWait {
            return early;
        }
        if latch.is_awaiting_caller() {
            return Some(Err(TaskError::Deadlock));
        }
        self.block(latch, timeout);
        look(latch)
    }

    fn block(&self, latch: &Latch<T>, timeout: Timeout) {
        let deadline = timeout.deadline();
        let helps = timeout == Timeout::Forever && self.pool.is_worker();
        let mut parker = None;
        loop {
            let due = helps.then(|| Arc::clone(&self.task).help(&self.pool));
            if latch.is_open() {
                return;
            }
            let parker = parker.get_or_insert_with(Parker::default);
            if latch.listen(parker.waker()) {
                let woken = parker.spin_then_park(due.unwrap_or(deadline));
                if !woken && !helps {
                    return latch.forget(parker.waker());
                }
            }
        }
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
        let outcome = match this.latch() {
            None => Some(Err(TaskError::Forked)),
            Some(latch) if latch.is_awaiting_caller() => Some(Err(TaskError::Deadlock)),
            Some(latch) => latch.take_or_listen(cx.waker()),
        };
        this.note(outcome).map_or(Poll::Pending, Poll::Ready)
    }
}

impl<T> Drop for Handle<T> {
    fn drop(&mut self) {
        match self.latch() {
            // The task and its result are the parent's.
            None => std::mem::forget(Arc::clone(&self.task)),
            Some(_) if self.spent => {}
            Some(latch) => {
                if self.cancel_on_drop {
                    self.cancel();
                }
                latch.detach(&self.pool);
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
