//! Operators that watch or reshape demand, and leave the items as they are.

use std::collections::VecDeque;
use std::task::Waker;
use std::time::{Duration, Instant};

use weir_queue::raw::Alarm;

use crate::error::guard;
use crate::pull::{Downstream, Setting, Sink, Step, Upstream, add, break_if, opaque_debug, spend};
use crate::{BuildError, Flow};

#[must_use = "a flow does nothing until it is consumed"]
pub struct OnRequest<S, F> {
    pub(crate) upstream: S,
    pub(crate) hook: F,
    /// Demand that the hook has seen and no item has met.
    pub(crate) seen: u64,
}

impl<S: Flow, F: FnMut(u64)> Flow for OnRequest<S, F> {
    type Item = S::Item;
    type Error = S::Error;

    fn pull(&mut self, waker: &Waker, demand: u64, mut sink: impl Sink<S::Item>) -> Step<S::Error> {
        let Self {
            upstream,
            hook,
            seen,
        } = self;
        if demand > *seen {
            let request = spend(demand, *seen);
            *seen = demand;
            if let Err(panic) = guard(|| hook(request)) {
                return Step::Done(Err(panic));
            }
        }
        upstream.pull(waker, demand, |item| {
            *seen = spend(*seen, 1);
            sink(item)
        })
    }

    fn setting(&self) -> Setting {
        self.upstream.setting()
    }
}

#[must_use = "a flow does nothing until it is consumed"]
pub struct LimitRate<S: Flow> {
    upstream: Upstream<S>,
    batch: u64,
    /// What is still to come of the current batch.
    owed: u64,
    /// What has come of it ahead of demand.
    early: VecDeque<S::Item>,
}

impl<S: Flow> LimitRate<S> {
    pub(crate) fn new(upstream: S, batch: usize) -> Result<Self, BuildError> {
        let batch = add(0, BuildError::if_zero(batch, "the batch size")? as u64);
        Ok(Self {
            upstream: Upstream::new(upstream),
            batch,
            owed: 0,
            early: VecDeque::new(),
        })
    }
}

impl<S: Flow> Flow for LimitRate<S> {
    type Item = S::Item;
    type Error = S::Error;

    fn pull(&mut self, waker: &Waker, demand: u64, sink: impl Sink<S::Item>) -> Step<S::Error> {
        let Self {
            upstream,
            batch,
            owed,
            early,
        } = self;
        let mut downstream = Downstream::new(sink, demand);
        while downstream.is_open() {
            let Some(item) = early.pop_front() else { break };
            downstream.emit(item);
        }
        if downstream.has_emitted() {
            return Step::More;
        }
        if *owed == 0 && demand > 0 {
            *owed = *batch;
        }
        let progress = upstream.pull(waker, *owed, |item| {
            *owed = spend(*owed, 1);
            if downstream.is_open() {
                downstream.emit(item);
            } else {
                early.push_back(item);
            }
            break_if(downstream.is_stopped())
        });
        if early.is_empty() {
            upstream.end_or(progress)
        } else {
            Step::after(progress)
        }
    }

    fn setting(&self) -> Setting {
        self.upstream.setting()
    }
}

/// How far a throttle may fall behind its schedule and still catch up. Timers wake late by about
/// this much, which would otherwise cap the rate at some thousands a second.
const CATCH_UP: Duration = Duration::from_millis(2);

/// The longest time between items or attempts, which keeps every sum of instants in range.
pub(super) const YEAR: Duration = Duration::from_secs(365 * 24 * 60 * 60);

#[must_use = "a flow does nothing until it is consumed"]
pub struct Throttle<S> {
    upstream: S,
    period: Duration,
    /// When the next item may pass; `None` before the first.
    next: Option<Instant>,
    alarm: Alarm,
}

opaque_debug!(OnRequest<S, F>, LimitRate<S: Flow>, Throttle<S>);

impl<S> Throttle<S> {
    pub(crate) fn new(upstream: S, per_second: f64) -> Result<Self, BuildError> {
        let period = Duration::try_from_secs_f64(per_second.recip())
            .ok()
            .filter(|&period| per_second.is_finite() && period <= YEAR)
            .ok_or(BuildError::Rate(per_second))?;
        Ok(Self {
            upstream,
            period,
            next: None,
            alarm: Alarm::default(),
        })
    }
}

impl<S: Flow> Flow for Throttle<S> {
    type Item = S::Item;
    type Error = S::Error;

    fn pull(&mut self, waker: &Waker, demand: u64, mut sink: impl Sink<S::Item>) -> Step<S::Error> {
        let Self {
            upstream,
            period,
            next,
            alarm,
        } = self;
        let not_before = next.filter(|&next| demand > 0 && Instant::now() < next);
        let allowed = if not_before.is_some() {
            0
        } else {
            demand.min(1)
        };
        let step = upstream.pull(waker, allowed, |item| {
            let now = Instant::now();
            let late = next.map_or(Duration::ZERO, |next| now.saturating_duration_since(next));
            *next = Some(now + *period - late.min(CATCH_UP));
            sink(item)
        });
        if matches!(step, Step::Pending) {
            alarm.set_or_retry(not_before, waker);
        }
        step
    }

    fn setting(&self) -> Setting {
        self.upstream.setting()
    }
}
