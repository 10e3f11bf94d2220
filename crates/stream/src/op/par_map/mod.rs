//! The consumer's side of `par_map`: keeps a window of items in flight, and puts results in order.
//!
//! Waking the consumer costs as much as several short items, so while there is plenty to do it
//! sleeps until much of the window is finished. An alarm bounds that sleep, so a finished result is
//! never held back for long by slow items behind it.

mod crew;

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use weir_pool::Submitter;
use weir_queue::raw::Alarm;

use self::crew::{Crew, Place, WakeAt};
use crate::pull::{Downstream, Setting, Sink, Step, Upstream, break_if, opaque_debug};
use crate::{BuildError, DropReason, Error, Flow};

/// The longest that a finished result waits for others to finish. A wake-up takes some microseconds,
/// so one in this time costs little, and a stream's turn on a worker may delay it as long anyway.
const LINGER: Duration = Duration::from_millis(1);

/// With fewer unfinished items than this to a lane, too few wake-ups are saved to pay for an alarm.
const WORTH_LINGERING: usize = 4;

/// While there are results to deliver, the window is refilled only once more than one part in this
/// many is free. That spreads the cost of a pull over many items, and the rest keeps the pool busy.
const REFILL_PARTS: usize = 4;

/// Results, in the order in which they will be delivered.
struct Window<U> {
    /// `None` is a result that is not finished, ahead of one that is.
    slots: VecDeque<Option<Result<U, Error>>>,
    /// How many have been delivered, which is the place of the first slot.
    delivered: Place,
    collected: Place,
    ordered: bool,
}

impl<U> Window<U> {
    fn put(&mut self, place: Place, result: Result<U, Error>) {
        self.collected = self.collected.wrapping_add(1);
        let index = if self.ordered {
            place.wrapping_sub(self.delivered)
        } else {
            self.slots.len()
        };
        if index >= self.slots.len() {
            self.slots.resize_with(index + 1, || None);
        }
        self.slots[index] = Some(result);
    }

    fn head(&self) -> Option<&Result<U, Error>> {
        self.slots.front()?.as_ref()
    }

    /// Takes the first result if it is finished, and is either wanted or an error.
    fn pop(&mut self, wanted: bool) -> Option<Result<U, Error>> {
        self.head().filter(|head| wanted || head.is_err())?;
        self.delivered = self.delivered.wrapping_add(1);
        self.slots.pop_front()?
    }
}

/// A flow whose items are mapped on a pool. See [`Flow::par_map`].
#[must_use = "a flow does nothing until it is consumed"]
pub struct ParMap<S: Flow, U, F> {
    upstream: Upstream<S>,
    may_block: bool,
    limit: usize,
    /// How many items have been handed out, which is the place of the next.
    started: Place,
    next_lane: usize,
    window: Window<U>,
    /// `window.collected` when the consumer last went to sleep.
    collected_at_sleep: Place,
    alarm: Alarm,
    alarm_time: Option<(Instant, Waker)>,
    crew: Arc<Crew<S::Item, U, F>>,
}

opaque_debug!(ParMap<S: Flow, U, F>);

impl<S: Flow, U, F> ParMap<S, U, F> {
    pub(crate) fn new(
        upstream: S,
        pool: &Submitter,
        limit: usize,
        ordered: bool,
        work: F,
    ) -> Result<Self, BuildError> {
        let limit = BuildError::if_zero(limit, "the number of items in flight")?;
        let width = weir_pool::raw::max_workers(pool).clamp(1, limit);
        Ok(Self {
            may_block: upstream.setting().may_block,
            upstream: Upstream::new(upstream),
            limit,
            started: 0,
            next_lane: 0,
            window: Window {
                slots: VecDeque::new(),
                delivered: 0,
                collected: 0,
                ordered,
            },
            collected_at_sleep: 0,
            alarm: Alarm::new(weir_pool::raw::origin(pool)),
            alarm_time: None,
            crew: Arc::new(Crew::new(pool.clone(), width, work)),
        })
    }

    /// Gives the handlers what is in this stage when the stream is cancelled or fails: `inputs` the
    /// items that were not started, and `results` what was not delivered. Without them, both are
    /// dropped. The reason is [`DropReason::Cancelled`].
    ///
    /// An item that is running then is finished first, so its result may come on a worker, after
    /// the stream has ended.
    pub fn on_drop(
        self,
        inputs: impl Fn(S::Item, DropReason) + Send + Sync + 'static,
        results: impl Fn(U, DropReason) + Send + Sync + 'static,
    ) -> Self {
        self.crew.dropped_inputs.set(inputs);
        self.crew.dropped_results.set(results);
        self
    }

    fn in_flight(&self) -> usize {
        self.started.wrapping_sub(self.window.delivered)
    }

    fn collect(&mut self, wake: Option<(WakeAt, &Waker)>) {
        self.crew
            .collect(wake, |place, result| self.window.put(place, result));
    }

    /// Chooses what to sleep until. It lingers only while results keep coming.
    fn wake_at(&mut self, waker: &Waker) -> WakeAt {
        let per_lane = self.started.wrapping_sub(self.window.collected) / self.crew.width();
        let moving = self.window.collected != self.collected_at_sleep;
        self.collected_at_sleep = self.window.collected;
        if moving && per_lane >= WORTH_LINGERING {
            // An alarm that is still to ring is left alone: setting one may wake the timer thread.
            let now = Instant::now();
            let is_set = self
                .alarm_time
                .as_ref()
                .is_some_and(|(time, set)| *time > now && set.will_wake(waker));
            if is_set || self.alarm.set(now + LINGER, waker).is_ok() {
                if !is_set {
                    self.alarm_time = Some((now + LINGER, waker.clone()));
                }
                // The last quarter keeps the runners busy while the consumer wakes.
                return WakeAt::Count(per_lane - per_lane / 4);
            }
        }
        if self.window.ordered {
            WakeAt::Item(self.window.delivered)
        } else {
            WakeAt::Count(1)
        }
    }
}

impl<S: Flow, U, F> ParMap<S, U, F>
where
    S::Item: Send + 'static,
    U: Send + 'static,
    F: Fn(S::Item) -> U + Send + Sync + 'static,
{
    /// Starts items while there is room. Each starts at once, in case the source then waits.
    fn refill(&mut self, waker: &Waker, wanted: bool) -> bool {
        let room = self.limit - self.in_flight();
        let results_first = self.may_block && wanted;
        let Self {
            upstream,
            crew,
            started,
            next_lane,
            ..
        } = self;
        upstream.pull(waker, room as u64, |item| {
            crew.push(*next_lane, *started, item);
            *started = started.wrapping_add(1);
            *next_lane = if *next_lane + 1 == crew.width() {
                0
            } else {
                *next_lane + 1
            };
            break_if(results_first && crew.has_results())
        })
    }
}

impl<S: Flow, U, F> Flow for ParMap<S, U, F>
where
    S::Item: Send + 'static,
    U: Send + 'static,
    F: Fn(S::Item) -> U + Send + Sync + 'static,
{
    type Item = U;
    type Error = S::Error;

    fn pull(&mut self, waker: &Waker, demand: u64, sink: impl Sink<U>) -> Step<S::Error> {
        if self.window.head().is_none() && self.crew.has_results() {
            self.collect(None);
        }

        // Refilling comes first, so that the pool works while the consumer does; but a source that
        // may wait is not called while there is something to deliver.
        let can_deliver = demand > 0 && self.window.head().is_some();
        let worth_refilling =
            !self.may_block && self.limit - self.in_flight() > self.limit / REFILL_PARTS;
        let progress = (!can_deliver || worth_refilling) && self.refill(waker, demand > 0);

        let mut downstream = Downstream::new(sink, demand);
        while let Some(result) = self.window.pop(downstream.is_open()) {
            match result {
                Ok(item) => downstream.emit(item),
                Err(panic) => return Step::Done(Err(panic.widen())),
            }
        }
        if self.in_flight() == 0 {
            return self.upstream.end_or(progress || downstream.has_emitted());
        }
        let progress = progress || downstream.has_emitted();
        if self.window.head().is_some() {
            return Step::after(progress);
        }

        if !progress {
            let wake_at = self.wake_at(waker);
            self.collect(Some((wake_at, waker)));
        }
        // Also after progress, which an upstream that drops its items can make for ever.
        if self.window.head().is_none() && self.crew.is_shut_down() {
            self.collect(None);
            if self.window.head().is_none() {
                return Step::Done(Err(Error::ShutDown));
            }
        }
        Step::after(progress || self.window.head().is_some())
    }

    fn setting(&self) -> Setting {
        Setting {
            pool: Some(self.crew.pool.clone()),
            may_block: self.may_block,
        }
    }
}

impl<S: Flow, U, F> Drop for ParMap<S, U, F> {
    fn drop(&mut self) {
        let finished = self.window.slots.drain(..).flatten().flatten();
        finished.for_each(|result| self.crew.dropped_results.cancel(result));
        self.crew.cancel();
    }
}
