//! Asking jobs to stop: the user's token, and the signal that a handle's or a group's jobs look at.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Instant;

use waker_fn::waker_fn;
use weir_queue::DropReason;
use weir_queue::raw::sync::AtomicBool;
use weir_queue::raw::sys::Process;
use weir_queue::raw::{Section, WaitList, Watch};

/// Cancels every task that was submitted with it, on any number of pools. Clones are the same
/// token, and once cancelled it stays so.
///
/// ```
/// use weir_pool::{CancelToken, Pool};
///
/// let (pool, token) = (Pool::bounded(2, 16)?, CancelToken::new());
/// for _ in 0..10 {
///     pool.task().token(&token).submit(|| while !weir_pool::is_cancelled() {})?;
/// }
/// token.cancel();
/// pool.wait()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct CancelToken(Arc<Token>);

struct Token {
    /// Release pairs with Acquire, so a task that sees it set also sees what led to that.
    cancelled: AtomicBool,
    listeners: WaitList,
    process: Process,
}

impl CancelToken {
    /// A token that is not cancelled.
    pub fn new() -> Self {
        Self(Arc::new(Token {
            cancelled: AtomicBool::new(false),
            listeners: WaitList::default(),
            process: Process::current(),
        }))
    }

    /// Drops the token's tasks that have not started, on this thread, and makes
    /// [`is_cancelled`](crate::is_cancelled) true in those that are running. It does not wait for
    /// them. Tasks submitted with the token from now on are accepted and dropped.
    ///
    /// In a forked child an inherited token leaves its tasks queued, to be dropped in their turn.
    pub fn cancel(&self) {
        self.0.cancelled.store(true, Release);
        if self.0.process.is_current() {
            self.0.listeners.notify_all();
        }
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    pub fn is_cancelled(&self) -> bool {
        self.0.cancelled.load(Acquire)
    }

    /// `None` in a forked child, where the list's lock may be held for ever.
    fn listeners(&self) -> Option<&WaitList> {
        self.0.process.is_current().then_some(&self.0.listeners)
    }
}

impl Default for CancelToken {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for CancelToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CancelToken")
            .field("cancelled", &self.is_cancelled())
            .finish()
    }
}

/// What a handle or a group shares with its jobs, so that they can tell whether to start and to go on.
#[derive(Default)]
pub(crate) struct Signal {
    /// Release pairs with Acquire, so a task that sees it set also sees what led to that.
    raised: AtomicBool,
    /// Boxed, since most signals have none.
    conditions: Option<Box<Conditions>>,
    /// Entered to run or to drop one of the jobs. A wait for them from in there would never end.
    pub(crate) section: Section,
}

struct Conditions {
    /// With this signal's entry among its listeners.
    token: Option<(CancelToken, Watch)>,
    deadline: Option<Instant>,
}

impl Signal {
    /// A signal that also follows `token` and `deadline`.
    ///
    /// `on_cancel` is called, with no lock held, when the token is cancelled. A cancel that comes
    /// before a job is queued cannot remove it, so look at the signal again after queueing one.
    pub(crate) fn new(
        token: Option<&CancelToken>,
        deadline: Option<Instant>,
        on_cancel: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        let token = token.map(|token| {
            let mut watch = Watch::default();
            if let Some(listeners) = token.listeners() {
                watch.listen(listeners, &waker_fn(on_cancel));
            }
            (token.clone(), watch)
        });
        let has_conditions = token.is_some() || deadline.is_some();
        Self {
            conditions: has_conditions.then(|| Box::new(Conditions { token, deadline })),
            ..Self::default()
        }
    }

    /// Asks the jobs to stop.
    pub(crate) fn raise(&self) {
        self.raised.store(true, Release);
    }

    /// Whether the jobs have been asked to stop, directly or through the token.
    #[inline]
    pub(crate) fn is_cancelled(&self) -> bool {
        self.raised.load(Acquire) || self.conditions.as_ref().is_some_and(|c| c.is_cancelled())
    }

    /// Why the token or the deadline keeps a job from starting now, if either does.
    #[inline]
    pub(crate) fn broken_condition(&self) -> Option<DropReason> {
        let conditions = self.conditions.as_ref()?;
        match conditions.is_cancelled() {
            true => Some(DropReason::Cancelled),
            false => expiry(conditions.deadline?),
        }
    }
}

/// Whether a job with this deadline is too late to start.
pub(super) fn expiry(deadline: Instant) -> Option<DropReason> {
    (Instant::now() > deadline).then_some(DropReason::Expired)
}

impl Conditions {
    fn is_cancelled(&self) -> bool {
        (self.token.as_ref()).is_some_and(|(token, _)| token.is_cancelled())
    }
}

impl Drop for Conditions {
    /// Leaves the token's listeners, which would otherwise grow with every task that ever had it.
    fn drop(&mut self) {
        if let Some((token, watch)) = &mut self.token {
            if let Some(listeners) = token.listeners() {
                watch.leave(listeners, || 0);
            }
        }
    }
}
