//! The options of `par_map`, as users see them.

use std::time::Duration;

use super::ParMap;
use crate::{BuildError, DropReason, Error, Flow, Retry};

impl<S: Flow, U, F, X> ParMap<S, U, F, X> {
    /// Tries an item that fails or times out again, so the step must be safe to repeat. The item is
    /// cloned for each attempt. A panic is not retried.
    ///
    /// An item that waits for its next attempt holds no worker. It stays in flight and keeps its
    /// turn: later items of its key do not start, and in an ordered stage later results wait.
    ///
    /// ```
    /// use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
    /// use std::time::Duration;
    /// use weir_pool::Pool;
    /// use weir_stream::{Flow, Retry, range};
    ///
    /// let (pool, calls) = (Pool::bounded(2, 16)?, AtomicU32::new(0));
    /// let flaky = move |n| if calls.fetch_add(1, Relaxed) < 2 { Err("busy") } else { Ok(n) };
    /// let retry = Retry::new(3, Duration::from_millis(1), Duration::from_secs(1))?;
    /// let all: Vec<u32> = range(0..4).try_par_map(&pool, 4, flaky)?.retry(retry).collect()?;
    /// assert_eq!(all, [0, 1, 2, 3]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn retry(self, retry: Retry) -> Self
    where
        S::Item: Clone,
    {
        self.retry_if(retry, |_| true)
    }

    /// Like [`retry`](Self::retry), for the errors that `is_worth_it` accepts: [`Error::Failed`] or
    /// [`Error::TimedOut`]. It runs on the worker.
    pub fn retry_if(
        self,
        retry: Retry,
        is_worth_it: impl Fn(&Error<X>) -> bool + Send + Sync + 'static,
    ) -> Self
    where
        S::Item: Clone,
    {
        self.runners
            .configure(|policy| policy.set_retry(retry, is_worth_it));
        self
    }

    /// Fails an attempt that runs for longer than `timeout`, with [`Error::TimedOut`].
    ///
    /// Nothing interrupts a worker. From that time on `weir_pool::is_cancelled` is true in the step,
    /// and the attempt fails when the step returns. A result that it returns then goes to
    /// [`on_drop`](Self::on_drop) as [`DropReason::Expired`].
    ///
    /// # Errors
    ///
    /// If `timeout` is zero.
    pub fn timeout(self, timeout: Duration) -> Result<Self, BuildError> {
        self.runners
            .configure(|policy| policy.set_timeout(timeout))?;
        Ok(self)
    }

    /// Gives `handler` each item whose last attempt has failed or timed out, in place of ending the
    /// stream. It returns `None` to leave the item out, or a result to stand for it. It runs on the
    /// worker, before the next item of that key starts. A panic in the step still ends the stream.
    #[doc(alias = "dead_letter")]
    pub fn on_failure(
        self,
        handler: impl Fn(S::Item, Error<X>) -> Option<U> + Send + Sync + 'static,
    ) -> Self
    where
        S::Item: Clone,
    {
        self.runners
            .configure(|policy| policy.set_on_failure(handler));
        self
    }

    /// Gives the handlers what is in this stage when the stream is cancelled or fails: `inputs` the
    /// items that were not started, and `results` what was not delivered. Without them, both are
    /// dropped. The reason is [`DropReason::Cancelled`], but for the late results of a
    /// [`timeout`](Self::timeout).
    ///
    /// With [`retry`](Self::retry) or [`on_failure`](Self::on_failure) the stage keeps each item
    /// until it has a result, so `inputs` also gets those that failed or were waiting. Without them, an
    /// item that fails has been consumed by the step.
    ///
    /// An item that is running then is finished first, so a handler may be called on a worker, after
    /// the stream has ended.
    pub fn on_drop(
        self,
        inputs: impl Fn(S::Item, DropReason) + Send + Sync + 'static,
        results: impl Fn(U, DropReason) + Send + Sync + 'static,
    ) -> Self {
        self.runners
            .configure(|policy| policy.set_on_drop(inputs, results));
        self
    }
}
