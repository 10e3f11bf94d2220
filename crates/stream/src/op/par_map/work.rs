//! One attempt at one item, on a worker.

use std::sync::Arc;
use std::time::Instant;

use weir_pool::raw::cancelled_when;
use weir_queue::raw::{contain, has_passed};

use super::keys::Line;
use crate::Error;
use crate::error::guard;
use crate::op::concurrent::{Attempt, Outcome, Place, Policy, Verdict};

/// An item that is ready for an attempt.
pub(super) struct Input<T> {
    pub(super) place: Place,
    pub(super) item: T,
    failures: u32,
    line: Option<Arc<Line<T>>>,
}

impl<T> Input<T> {
    pub(super) fn new(place: Place, item: T, line: Option<Arc<Line<T>>>) -> Self {
        Self {
            place,
            item,
            failures: 0,
            line,
        }
    }
}

/// What came of an attempt.
pub(super) enum Done<T, U, X> {
    /// The item is finished, and the next in its line may start.
    Settled(Place, Outcome<U, X>, Option<Arc<Line<T>>>),
    Again(Instant, Input<T>),
    /// The item was not wanted, and has been accounted for.
    Discarded,
}

/// All of the user's code that a runner calls.
pub(super) struct Work<T, U, F, X> {
    pub(super) step: F,
    /// Calls `step`, whether or not that can fail.
    pub(super) call: fn(&F, T) -> Result<U, X>,
    pub(super) policy: Policy<T, U, X>,
}

impl<T, U, F, X> Work<T, U, F, X> {
    /// Runs the step once, unless its result would be discarded. It does not unwind.
    #[inline(always)]
    pub(super) fn attempt(
        &self,
        input: Input<T>,
        is_unwanted: impl Fn(Place) -> bool + Sync,
    ) -> Done<T, U, X> {
        let Input {
            place,
            item,
            failures,
            line,
        } = input;
        let policy = &self.policy;
        if is_unwanted(place) {
            policy.dropped_inputs.cancel(item);
            return Done::Discarded;
        }
        let attempt = match policy.is_plain() {
            true => Attempt::PLAIN,
            false => match guard(|| policy.begin(&item, failures)) {
                Ok(attempt) => attempt,
                Err(panic) => {
                    policy.dropped_inputs.cancel(item);
                    return Done::Settled(place, Err(panic), line);
                }
            },
        };
        let deadline = attempt.deadline;
        let is_cancelled = || is_unwanted(place) || has_passed(deadline);
        let result = cancelled_when(&is_cancelled, || guard(|| (self.call)(&self.step, item)));
        let mut result = match result {
            Ok(Ok(result)) if policy.is_plain() && !is_unwanted(place) => {
                return Done::Settled(place, Ok(Some(result)), line);
            }
            result => result.and_then(|result| result.map_err(Error::Failed)),
        };

        // A step that has seen itself cancelled may have returned anything.
        if is_unwanted(place) {
            contain(|| policy.abandon(attempt, result.ok()));
            return Done::Discarded;
        }
        if has_passed(deadline) {
            result = policy.time_out(result);
        }
        match policy.judge(attempt, result) {
            Verdict::Settled(outcome) => Done::Settled(place, outcome, line),
            Verdict::Again(item, time) => {
                let failures = failures + 1;
                Done::Again(
                    time,
                    Input {
                        place,
                        item,
                        failures,
                        line,
                    },
                )
            }
        }
    }

    /// Accounts for what a runner holds when the stage has gone.
    #[cold]
    pub(super) fn discard(&self, done: Done<T, U, X>, next: Option<Input<T>>) {
        let policy = &self.policy;
        if let Some(input) = next {
            policy.dropped_inputs.cancel(input.item);
        }
        match done {
            Done::Settled(_, Ok(Some(result)), _) => policy.dropped_results.cancel(result),
            Done::Again(_, input) => policy.dropped_inputs.cancel(input.item),
            Done::Settled(..) | Done::Discarded => {}
        }
    }
}
