//! What becomes of an item after an attempt: a result, another attempt, a handler, or the stream's end.

use std::time::{Duration, Instant};

use weir_queue::DropReason;
use weir_queue::raw::contain;

use super::{Outcome, Retry};
use crate::error::guard;
use crate::op::handler::Handler;
use crate::{BuildError, Error};

type IsWorthRetrying<X> = Box<dyn Fn(&Error<X>) -> bool + Send + Sync>;
type OnFailure<T, U, X> = Box<dyn Fn(T, Error<X>) -> Option<U> + Send + Sync>;

/// The options of a step from `T` to `U` that can fail with `X`.
pub(crate) struct Policy<T, U, X> {
    /// `T::clone`, once an option needs the item after the step has consumed it.
    copy: Option<fn(&T) -> T>,
    retry: Option<(Retry, IsWorthRetrying<X>)>,
    timeout: Option<Duration>,
    on_failure: Option<OnFailure<T, U, X>>,
    pub(in crate::op) dropped_inputs: Handler<T>,
    pub(in crate::op) dropped_results: Handler<U>,
}

/// What is kept of an item while the step has it.
pub(crate) struct Attempt<T> {
    /// How many attempts came before this one.
    failures: u32,
    copy: Option<T>,
    pub(crate) deadline: Option<Instant>,
}

pub(crate) enum Verdict<T, U, X> {
    Settled(Outcome<U, X>),
    /// Try the item again at this time.
    Again(T, Instant),
}

impl<T, U, X> Policy<T, U, X> {
    pub(crate) fn new() -> Self {
        Self {
            copy: None,
            retry: None,
            timeout: None,
            on_failure: None,
            dropped_inputs: Handler::new(),
            dropped_results: Handler::new(),
        }
    }

    pub(crate) fn set_timeout(&mut self, timeout: Duration) -> Result<(), BuildError> {
        self.timeout = Some(BuildError::if_zero(timeout, "the timeout")?);
        Ok(())
    }

    /// Whether an attempt that succeeds needs neither [`begin`](Self::begin) nor
    /// [`judge`](Self::judge), which would cost a short step a good part of its time.
    #[inline]
    pub(crate) fn is_plain(&self) -> bool {
        self.copy.is_none() && self.timeout.is_none()
    }

    /// Begins an attempt. It may panic, since it clones the item.
    #[inline]
    pub(crate) fn begin(&self, item: &T, failures: u32) -> Attempt<T> {
        Attempt {
            failures,
            copy: self.copy.map(|copy| copy(item)),
            deadline: (self.timeout).and_then(|timeout| Instant::now().checked_add(timeout)),
        }
    }

    #[inline]
    pub(crate) fn judge(
        &self,
        attempt: Attempt<T>,
        result: Result<U, Error<X>>,
    ) -> Verdict<T, U, X> {
        let verdict = guard(|| match result {
            Ok(result) => {
                drop(attempt);
                Verdict::Settled(Ok(Some(result)))
            }
            Err(error) => self.judge_failure(attempt, error),
        });
        verdict.unwrap_or_else(|panic| Verdict::Settled(Err(panic)))
    }

    #[cold]
    fn judge_failure(&self, attempt: Attempt<T>, mut error: Error<X>) -> Verdict<T, U, X> {
        let Some(item) = attempt.copy else {
            return Verdict::Settled(Err(error));
        };
        if let Some((retry, is_worth_it)) = self.retry.as_ref().filter(|_| !is_panic(&error)) {
            if let Some(wait) = retry.wait_after(attempt.failures + 1) {
                match guard(|| is_worth_it(&error)) {
                    Ok(true) => return Verdict::Again(item, Instant::now() + wait),
                    Ok(false) => {}
                    Err(panic) => error = panic,
                }
            }
        }
        match self.on_failure.as_ref().filter(|_| !is_panic(&error)) {
            Some(handler) => Verdict::Settled(Ok(handler(item, error))),
            None => {
                self.dropped_inputs.cancel(item);
                Verdict::Settled(Err(error))
            }
        }
    }

    /// What an attempt comes to that has returned `result` too late.
    #[cold]
    pub(crate) fn time_out(&self, result: Result<U, Error<X>>) -> Result<U, Error<X>> {
        match result {
            Ok(late) => self.dropped_results.discard(late, DropReason::Expired),
            Err(error) if is_panic(&error) => return Err(error),
            Err(error) => _ = contain(|| drop(error)),
        }
        Err(Error::TimedOut)
    }

    /// Accounts for an attempt whose outcome is not wanted: by its result if it has one, or else by
    /// its item.
    #[cold]
    pub(crate) fn abandon(&self, attempt: Attempt<T>, result: Option<U>) {
        match (result, attempt.copy) {
            (Some(result), _) => self.dropped_results.cancel(result),
            (None, Some(item)) => self.dropped_inputs.cancel(item),
            (None, None) => {}
        }
    }

    pub(crate) fn set_on_drop(
        &mut self,
        inputs: impl Fn(T, DropReason) + Send + Sync + 'static,
        results: impl Fn(U, DropReason) + Send + Sync + 'static,
    ) {
        self.dropped_inputs.set(inputs);
        self.dropped_results.set(results);
    }
}

impl<T: Clone, U, X> Policy<T, U, X> {
    pub(crate) fn keep_copies(&mut self) {
        self.copy = Some(T::clone);
    }

    pub(crate) fn set_retry(
        &mut self,
        retry: Retry,
        is_worth_it: impl Fn(&Error<X>) -> bool + Send + Sync + 'static,
    ) {
        self.keep_copies();
        self.retry = Some((retry, Box::new(is_worth_it)));
    }

    pub(crate) fn set_on_failure(
        &mut self,
        handler: impl Fn(T, Error<X>) -> Option<U> + Send + Sync + 'static,
    ) {
        self.keep_copies();
        self.on_failure = Some(Box::new(handler));
    }
}

impl<T> Attempt<T> {
    /// What [`Policy::begin`] gives for a plain policy.
    pub(crate) const PLAIN: Self = Self {
        failures: 0,
        copy: None,
        deadline: None,
    };

    pub(crate) fn failures(&self) -> u32 {
        self.failures
    }
}

/// A panic is a bug and not an item's bad luck, so it ends the stream whatever the options.
fn is_panic<X>(error: &Error<X>) -> bool {
    matches!(error, Error::Panicked(_))
}
