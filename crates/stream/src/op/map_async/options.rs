//! The options of `map_async`, as users see them.

use std::time::Duration;

use super::MapAsync;
use crate::{BuildError, DropReason, Error, Flow, Retry};

impl<S: Flow, U, F, C: Future, X> MapAsync<S, U, F, C, X> {
    /// Makes the call again for an item that fails or times out, so it must be safe to repeat. The
    /// item is cloned for each attempt. A panic is not retried.
    ///
    /// An item that waits for its next attempt stays in flight, and the other calls go on.
    ///
    /// ```
    /// use std::sync::mpsc;
    /// use std::time::Duration;
    /// use weir_stream::{Flow, Retry, range};
    ///
    /// let call = |n: u32| async move { if n == 2 { Err("no such user") } else { Ok(n) } };
    /// let (dead_letters, failed) = mpsc::channel();
    /// let found: Vec<u32> = range(0..4)
    ///     .try_map_async(8, call)?
    ///     .timeout(Duration::from_secs(5))?
    ///     .retry(Retry::new(3, Duration::from_millis(1), Duration::from_secs(1))?)
    ///     .on_failure(move |n, error| {
    ///         dead_letters.send(format!("{n}: {error}")).expect("a receiver");
    ///         None
    ///     })
    ///     .collect()?;
    /// assert_eq!(found, [0, 1, 3]);
    /// assert_eq!(failed.recv()?, "2: no such user");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn retry(self, retry: Retry) -> Self
    where
        S::Item: Clone,
    {
        self.retry_if(retry, |_| true)
    }

    /// Like [`retry`](Self::retry), for the errors that `is_worth_it` accepts: [`Error::Failed`] or
    /// [`Error::TimedOut`].
    pub fn retry_if(
        mut self,
        retry: Retry,
        is_worth_it: impl Fn(&Error<X>) -> bool + Send + Sync + 'static,
    ) -> Self
    where
        S::Item: Clone,
    {
        self.calls.policy.set_retry(retry, is_worth_it);
        self
    }

    /// Drops a call that is not finished after `timeout`, which fails that attempt with
    /// [`Error::TimedOut`]. The call is polled once more first, so an answer that has come
    /// is not lost to a consumer that is late.
    ///
    /// # Errors
    ///
    /// If `timeout` is zero.
    pub fn timeout(mut self, timeout: Duration) -> Result<Self, BuildError> {
        self.calls.policy.set_timeout(timeout)?;
        Ok(self)
    }

    /// Gives `handler` each item whose last attempt has failed or timed out, in place of ending the
    /// stream. It returns `None` to leave the item out, or a result to stand for it. A panic in a
    /// call still ends the stream.
    ///
    /// It runs where the calls are polled, so it must not block. To write the item somewhere, return
    /// a result that says it failed, and let a later stage do that.
    #[doc(alias = "dead_letter")]
    pub fn on_failure(
        mut self,
        handler: impl Fn(S::Item, Error<X>) -> Option<U> + Send + Sync + 'static,
    ) -> Self
    where
        S::Item: Clone,
    {
        self.calls.policy.set_on_failure(handler);
        self
    }

    /// Gives the handlers what is in this stage when the stream is cancelled or fails: `inputs` the
    /// items that have no result, and `results` what was not delivered. Without them, both are
    /// dropped. The reason is [`DropReason::Cancelled`].
    ///
    /// A call that is dropped takes its item with it, so the stage keeps a clone of each.
    pub fn on_drop(
        mut self,
        inputs: impl Fn(S::Item, DropReason) + Send + Sync + 'static,
        results: impl Fn(U, DropReason) + Send + Sync + 'static,
    ) -> Self
    where
        S::Item: Clone,
    {
        self.calls.policy.keep_copies();
        self.calls.policy.set_on_drop(inputs, results);
        self
    }
}
