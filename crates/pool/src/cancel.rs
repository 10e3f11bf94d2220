//! The token that cancels many tasks at once.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::task::Waker;

use weir_queue::raw::sync::{AtomicBool, Mutex, lock};
use weir_queue::raw::sys::Process;
use weir_queue::raw::{Order, WaitList, Watch};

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
pub struct CancelToken(Arc<Shared>);

struct Shared {
    /// Release pairs with Acquire, so a task that sees it set also sees what led to that.
    cancelled: AtomicBool,
    listeners: WaitList,
    process: Process,
}

impl CancelToken {
    /// A token that is not cancelled.
    pub fn new() -> Self {
        Self(Arc::new(Shared {
            cancelled: AtomicBool::new(false),
            listeners: WaitList::new(Order::Oldest),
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

/// One listener's link to a token. Its owner must [`release`](Self::release) it, or the token keeps
/// the waker.
#[derive(Debug)]
pub struct Tie {
    token: CancelToken,
    /// `None` once released.
    watch: Mutex<Option<Watch>>,
}

impl Tie {
    /// A link that is not listening yet.
    pub fn new(token: &CancelToken) -> Self {
        Self {
            token: token.clone(),
            watch: Mutex::new(Some(Watch::default())),
        }
    }

    /// Whether the token is cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.token.is_cancelled()
    }

    /// Has `waker` woken, with no lock held and perhaps twice, when the token is cancelled. If it is
    /// already, that happens in this call. After a release nothing is listed.
    pub fn listen(&self, waker: &Waker) {
        if let (Some(watch), Some(list)) = (&mut *lock(&self.watch), self.token.listeners()) {
            watch.listen(list, waker);
        }
        if self.is_cancelled() {
            waker.wake_by_ref();
        }
    }

    /// Stops listening for good. A wake-up already on its way still arrives.
    pub fn release(&self) {
        let watch = lock(&self.watch).take();
        if let (Some(mut watch), Some(list)) = (watch, self.token.listeners()) {
            watch.leave(list, || 0);
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    /// A token that listed its tasks for good would keep them, and they it.
    #[test]
    fn tasks_that_have_ended_let_go_of_their_token() {
        let (pool, token) = (crate::Pool::unbounded(1).unwrap(), CancelToken::new());
        pool.pause().unwrap();
        pool.task().token(&token).submit(|| ()).unwrap();
        pool.shutdown().unwrap();
        assert_eq!(Arc::strong_count(&token.0), 1);
    }
}
