//! The consumer's side of `par_map`: keeps a window of items in flight, and delivers their results.
//!
//! Waking the consumer costs as much as several short items, so while there is plenty to do it
//! sleeps until much of the window is finished. An alarm bounds that sleep, so a finished result is
//! never held back for long by slow items behind it.

mod inputs;
mod keys;
mod options;
mod runners;
mod work;

use std::convert::Infallible;
use std::hash::Hash;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use weir_pool::Submitter;
use weir_queue::raw::Alarm;

use self::keys::{Keys, Lines};
use self::runners::{Runners, WakeAt};
use self::work::{Input, Work};
use super::concurrent::{Outcome, Place, Policy, Window};
use crate::error::guard;
use crate::pull::{Downstream, Setting, Sink, Step, Upstream, break_if, opaque_debug};
use crate::stop::Stop;
use crate::{BuildError, Error, Flow};

/// The longest that a finished result waits for others to finish. A wake-up takes some microseconds,
/// so one in this time costs little, and a stream's turn on a worker may delay it as long anyway.
const LINGER: Duration = Duration::from_millis(1);

/// With fewer unfinished items than this to a runner, too few wake-ups are saved to pay for an alarm.
const WORTH_LINGERING: usize = 4;

/// While there are results to deliver, the window is refilled only once more than one part in this
/// many is free. That spreads the cost of a pull over many items, and the rest keeps the pool busy.
const REFILL_PARTS: usize = 4;

/// A flow whose items are mapped on a pool, by a step that can fail with `X`. See [`Flow::par_map`].
#[must_use = "a flow does nothing until it is consumed"]
pub struct ParMap<S: Flow, U, F, X = Infallible> {
    upstream: Upstream<S>,
    may_block: bool,
    window: Window<U, X>,
    keys: Option<Box<dyn Keys<S::Item>>>,
    runners: Arc<Runners<S::Item, U, F, X>>,
    /// Whose queue gets the next input.
    next_runner: usize,
    /// Outcomes on their way from the runners to the window.
    collected: Vec<(Place, Outcome<U, X>)>,
    /// Makes the step's error the flow's.
    widen: fn(X) -> S::Error,
    /// How many items were finished when the consumer last went to sleep.
    finished_at_sleep: u64,
    /// Whether the runners may still have the waker from that sleep.
    has_left_waker: bool,
    alarm: Alarm,
    alarm_time: Option<(Instant, Waker)>,
}

opaque_debug!(ParMap<S: Flow, U, F, X>);

impl<S: Flow, U, F: Fn(S::Item) -> U> ParMap<S, U, F> {
    pub(crate) fn plain(
        upstream: S,
        pool: &Submitter,
        limit: usize,
        ordered: bool,
        step: F,
    ) -> Result<Self, BuildError> {
        let work = Work {
            step,
            call: |step, item| Ok(step(item)),
            policy: Policy::new(),
        };
        Self::new(upstream, pool, limit, ordered, work, |never| match never {})
    }
}

impl<S: Flow, U, F: Fn(S::Item) -> Result<U, S::Error>> ParMap<S, U, F, S::Error> {
    pub(crate) fn fallible(
        upstream: S,
        pool: &Submitter,
        limit: usize,
        ordered: bool,
        step: F,
    ) -> Result<Self, BuildError> {
        let work = Work {
            step,
            call: |step, item| step(item),
            policy: Policy::new(),
        };
        Self::new(upstream, pool, limit, ordered, work, |error| error)
    }
}

impl<S: Flow, U, F, X> ParMap<S, U, F, X> {
    fn new(
        upstream: S,
        pool: &Submitter,
        limit: usize,
        ordered: bool,
        work: Work<S::Item, U, F, X>,
        widen: fn(X) -> S::Error,
    ) -> Result<Self, BuildError> {
        let window = Window::new(limit, ordered)?;
        let setting = upstream.setting();
        let upstream_stop = Stop::with_upstream(setting.stops);
        Ok(Self {
            upstream: Upstream::new(upstream),
            may_block: setting.may_block,
            window,
            keys: None,
            runners: Arc::new(Runners::new(pool, limit, ordered, upstream_stop, work)),
            next_runner: 0,
            collected: Vec::new(),
            widen,
            finished_at_sleep: 0,
            has_left_waker: false,
            alarm: Alarm::new(weir_pool::raw::origin(pool)),
            alarm_time: None,
        })
    }

    /// Keeps the items of each key in order, in a stage that is otherwise unordered.
    pub(crate) fn by_key<K: Hash + Eq + Send + Sync + 'static>(
        mut self,
        key_of: impl Fn(&S::Item) -> K + Send + Sync + 'static,
    ) -> Self
    where
        S::Item: Send + 'static,
    {
        self.keys = Some(Box::new(Lines::new(key_of)));
        self
    }

    fn collect(&mut self, wake: Option<(WakeAt, &Waker)>) {
        if std::mem::replace(&mut self.has_left_waker, wake.is_some()) || wake.is_some() {
            self.runners.set_waker(wake.map(|(_, waker)| waker.clone()));
        }
        self.runners
            .collect(wake.map(|(at, _)| at), &mut self.collected);
        if self.keys.is_some() {
            // Two results of one key may have been in different outboxes.
            self.collected.sort_by_key(|&(place, _)| place);
        }
        for (place, outcome) in self.collected.drain(..) {
            self.window.finish(place, outcome);
        }
    }

    /// Chooses what to sleep until. It lingers only while results keep coming.
    fn wake_at(&mut self, waker: &Waker) -> WakeAt {
        let per_runner = self.window.unfinished() / self.runners.width();
        let moving = self.window.finished() != self.finished_at_sleep;
        self.finished_at_sleep = self.window.finished();
        if moving && per_runner >= WORTH_LINGERING {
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
                return WakeAt::Count(per_runner - per_runner / 4);
            }
        }
        self.window.awaited().map_or(WakeAt::Count(1), WakeAt::Item)
    }
}

impl<S: Flow, U, F, X> ParMap<S, U, F, X>
where
    S::Item: Send + 'static,
    U: Send + 'static,
    F: Send + Sync + 'static,
    X: Send + 'static,
{
    /// Starts items while there is room. Each starts at once, in case the source then waits.
    fn refill(&mut self, waker: &Waker, wanted: bool) -> bool {
        let Self {
            upstream,
            window,
            keys,
            runners,
            next_runner,
            ..
        } = self;
        let stop = &runners.upstream_stop;
        if stop.is_raised() {
            upstream.cancel();
            return false;
        }
        let results_first = self.may_block && wanted;
        let room = window.room() as u64;
        let mut unkeyed = None;
        let start = |item| {
            let input = match keys {
                None => Some(Input::new(window.start(), item, None)),
                Some(keys) => match guard(|| keys.line_of(&item)) {
                    Ok(line) => line.join(window.start(), item),
                    Err(panic) => {
                        unkeyed = Some((item, panic));
                        return ControlFlow::Break(());
                    }
                },
            };
            if let Some(input) = input {
                runners.push(*next_runner, input);
                *next_runner = if *next_runner + 1 == runners.width() {
                    0
                } else {
                    *next_runner + 1
                };
            }
            break_if(stop.is_raised() || (results_first && runners.has_outcomes()))
        };
        let progress = stop.around(|| upstream.pull(waker, room, start));
        if let Some((item, panic)) = unkeyed {
            runners.discard_input(item);
            upstream.finish(Err(panic));
        }
        progress
    }
}

impl<S: Flow, U, F, X> Flow for ParMap<S, U, F, X>
where
    S::Item: Send + 'static,
    U: Send + 'static,
    F: Send + Sync + 'static,
    X: Send + 'static,
{
    type Item = U;
    type Error = S::Error;

    fn pull(&mut self, waker: &Waker, demand: u64, sink: impl Sink<U>) -> Step<S::Error> {
        if !self.window.is_ready() && self.runners.has_outcomes() {
            self.collect(None);
        }

        // Refilling comes first, so that the pool works while the consumer does; but a source that
        // may wait is not called while there is something to deliver.
        let can_deliver = demand > 0 && self.window.is_ready();
        let worth_refilling =
            !self.may_block && self.window.room() > self.window.limit() / REFILL_PARTS;
        let mut progress = (!can_deliver || worth_refilling) && self.refill(waker, demand > 0);

        match self.window.deliver(&mut Downstream::new(sink, demand)) {
            Ok(made_room) => progress |= made_room,
            Err(error) => return Step::Done(Err(error.map(self.widen))),
        }
        if self.window.is_empty() {
            return self.upstream.end_or(progress);
        }
        if self.window.is_ready() {
            return Step::after(progress);
        }

        if !progress {
            let wake_at = self.wake_at(waker);
            self.collect(Some((wake_at, waker)));
        }
        // This is checked even after progress, since an upstream that drops its items can make
        // progress for ever.
        if !self.window.is_ready() && self.runners.is_shut_down() {
            self.collect(None);
            if !self.window.is_ready() {
                return Step::Done(Err(Error::ShutDown));
            }
        }
        Step::after(progress || self.window.is_ready())
    }

    fn setting(&self) -> Setting {
        Setting {
            pool: Some(self.runners.pool.clone()),
            may_block: self.may_block,
            may_idle: self.window.is_empty() && self.upstream.may_idle(),
            stops: vec![self.runners.stop.clone()],
        }
    }
}

impl<S: Flow, U, F, X> Drop for ParMap<S, U, F, X> {
    fn drop(&mut self) {
        let in_line = || {
            self.keys
                .as_mut()
                .map_or_else(Vec::new, |keys| keys.drain())
        };
        self.runners.close(self.window.drain(), in_line);
    }
}
