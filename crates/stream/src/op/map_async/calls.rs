//! The calls that `map_async` has in flight, with their timeouts and retries.
//!
//! Each item has a slot from its first attempt to its last. Slots are used again, with their box and
//! their waker, so a steady stream allocates nothing. A wake-up that was meant for a slot's earlier
//! call costs one needless poll.

use std::collections::BTreeSet;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use weir_queue::raw::{Alarm, contain};

use super::woken::Woken;
use crate::Error;
use crate::budget::without_budget;
use crate::error::guard;
use crate::op::concurrent::{Attempt, Outcome, Place, Policy, Verdict, Window};

enum Phase<T> {
    Free,
    Calling(Attempt<T>),
    /// For the next attempt, after so many failures.
    Waiting(T, u32),
}

struct Slot<T, C> {
    place: Place,
    phase: Phase<T>,
    call: Pin<Box<Option<C>>>,
    waker: Waker,
    /// When the call times out, or the wait is over.
    time: Option<Instant>,
}

pub(super) struct Calls<T, U, F, C: Future, X> {
    step: F,
    /// Reads a call's output, whether or not that can be an error.
    split: fn(C::Output) -> Result<U, X>,
    pub(super) policy: Policy<T, U, X>,
    pub(super) window: Window<U, X>,
    slots: Vec<Slot<T, C>>,
    free: Vec<usize>,
    woken: Woken,
    /// Room for the woken slots while they are polled.
    polling: Vec<usize>,
    /// The slots that have a time.
    times: BTreeSet<(Instant, usize)>,
    alarm: Alarm,
    alarm_time: Option<(Instant, Waker)>,
}

impl<T, U, F, C: Future, X> Calls<T, U, F, C, X> {
    pub(super) fn new(step: F, split: fn(C::Output) -> Result<U, X>, window: Window<U, X>) -> Self {
        Self {
            step,
            split,
            policy: Policy::new(),
            window,
            slots: Vec::new(),
            free: Vec::new(),
            woken: Woken::default(),
            polling: Vec::new(),
            times: BTreeSet::new(),
            alarm: Alarm::default(),
            alarm_time: None,
        }
    }

    /// Has `waker` woken when there is something for [`advance`](Self::advance) to do.
    pub(super) fn listen(&mut self, waker: &Waker) {
        if self.free.len() == self.slots.len() {
            return;
        }
        self.woken.listen(waker);
        let Some(&(first, _)) = self.times.first() else {
            return;
        };
        // Most calls finish in time. An alarm that was set for one of those is left to ring for
        // nothing, which is cheaper than setting it again after each.
        let is_set = |(time, set): &(Instant, Waker)| {
            *time <= first && set.will_wake(waker) && *time > Instant::now()
        };
        if !self.alarm_time.as_ref().is_some_and(is_set) {
            let outcome = self.alarm.set(first, waker);
            self.alarm_time = outcome.is_ok().then(|| (first, waker.clone()));
            // Without a timer thread, the only way to keep time is to be polled again.
            outcome.unwrap_or_else(|_| waker.wake_by_ref());
        }
    }

    #[inline]
    fn set_time(&mut self, index: usize, time: Option<Instant>) {
        if let Some(earlier) = std::mem::replace(&mut self.slots[index].time, time) {
            self.times.remove(&(earlier, index));
        }
        if let Some(time) = time {
            self.times.insert((time, index));
        }
    }

    #[inline]
    fn settle(&mut self, index: usize, outcome: Outcome<U, X>) {
        self.set_time(index, None);
        self.free.push(index);
        let has_failed = outcome.is_err();
        self.window.finish(self.slots[index].place, outcome);
        if let Some(cutoff) = self.window.cutoff().filter(|_| has_failed) {
            self.cancel_from(cutoff);
        }
    }

    /// Drops the calls for the items from `first` on.
    #[cold]
    fn cancel_from(&mut self, first: Place) {
        for index in 0..self.slots.len() {
            let slot = &mut self.slots[index];
            if slot.place < first {
                continue;
            }
            contain(|| slot.call.set(None));
            match std::mem::replace(&mut slot.phase, Phase::Free) {
                Phase::Free => continue,
                Phase::Calling(attempt) => self.policy.abandon(attempt, None),
                Phase::Waiting(item, _) => self.policy.dropped_inputs.cancel(item),
            }
            self.set_time(index, None);
            self.free.push(index);
        }
    }
}

impl<T, U, F: FnMut(T) -> C, C: Future, X> Calls<T, U, F, C, X> {
    /// Makes the first call for an item, and polls it.
    #[inline(always)]
    pub(super) fn start(&mut self, item: T) {
        let index = self.free.pop().unwrap_or_else(|| self.add_slot());
        self.slots[index].place = self.window.start();
        if self.policy.is_plain() {
            self.slots[index].phase = Phase::Calling(Attempt::PLAIN);
            self.poll_after(index, |step, call| call.set(Some(step(item))));
        } else {
            self.call(index, item, 0);
        }
    }

    #[cold]
    fn add_slot(&mut self) -> usize {
        self.slots.push(Slot {
            place: 0,
            phase: Phase::Free,
            call: Box::pin(None),
            waker: self.woken.add_slot(),
            time: None,
        });
        self.slots.len() - 1
    }

    /// Polls the calls that were woken, and then deals with the slots whose time has come.
    pub(super) fn advance(&mut self) {
        if self.free.len() == self.slots.len() {
            return;
        }
        let mut polling = std::mem::take(&mut self.polling);
        self.woken.take(&mut polling);
        polling.drain(..).for_each(|index| self.poll(index));
        self.polling = polling;

        let now = (!self.times.is_empty()).then(Instant::now);
        while let Some(&(time, index)) = self.times.first().filter(|(time, _)| Some(*time) <= now) {
            // An answer that has come counts, even if tokio's budget has kept the call from it so far.
            without_budget(|| self.poll(index));
            if self.slots[index].time != Some(time) {
                continue;
            }
            match std::mem::replace(&mut self.slots[index].phase, Phase::Free) {
                Phase::Waiting(item, failures) => self.call(index, item, failures),
                Phase::Calling(attempt) => self.end_call(index, attempt, Err(Error::TimedOut)),
                Phase::Free => unreachable!("a free slot has no time"),
            }
        }
    }

    fn call(&mut self, index: usize, item: T, failures: u32) {
        match guard(|| self.policy.begin(&item, failures)) {
            Ok(attempt) => {
                self.set_time(index, attempt.deadline);
                self.slots[index].phase = Phase::Calling(attempt);
                self.poll_after(index, |step, call| call.set(Some(step(item))));
            }
            Err(panic) => {
                self.policy.dropped_inputs.cancel(item);
                self.settle(index, Err(panic));
            }
        }
    }

    #[inline(always)]
    fn poll(&mut self, index: usize) {
        if matches!(self.slots[index].phase, Phase::Calling(_)) {
            self.poll_after(index, |_, _| {});
        }
    }

    /// Polls a slot that is calling, once `prepare` has had the chance to make the call.
    #[inline(always)]
    fn poll_after(&mut self, index: usize, prepare: impl FnOnce(&mut F, &mut Pin<Box<Option<C>>>)) {
        let Slot {
            place,
            phase,
            call,
            waker,
            ..
        } = &mut self.slots[index];
        let polled = guard(|| {
            prepare(&mut self.step, call);
            let future = call.as_mut().as_pin_mut()?;
            let Poll::Ready(output) = future.poll(&mut Context::from_waker(waker)) else {
                return None;
            };
            call.set(None);
            Some((self.split)(output))
        });
        let result = match polled {
            Ok(None) => return,
            Ok(Some(Ok(result))) if self.policy.is_plain() => {
                *phase = Phase::Free;
                self.free.push(index);
                return self.window.finish(*place, Ok(Some(result)));
            }
            Ok(Some(result)) => result.map_err(Error::Failed),
            Err(panic) => Err(panic),
        };
        if let Phase::Calling(attempt) = std::mem::replace(phase, Phase::Free) {
            self.end_call(index, attempt, result);
        }
    }

    #[inline(never)]
    fn end_call(&mut self, index: usize, attempt: Attempt<T>, result: Result<U, Error<X>>) {
        // Only a call that has timed out or panicked is still there.
        let result = guard(|| self.slots[index].call.set(None)).and(result);
        let failures = attempt.failures() + 1;
        match self.policy.judge(attempt, result) {
            Verdict::Settled(outcome) => self.settle(index, outcome),
            Verdict::Again(item, time) => {
                self.slots[index].phase = Phase::Waiting(item, failures);
                self.set_time(index, Some(time));
            }
        }
    }
}

impl<T, U, F, C: Future, X> Drop for Calls<T, U, F, C, X> {
    fn drop(&mut self) {
        (self.window.drain()).for_each(|result| self.policy.dropped_results.cancel(result));
        self.cancel_from(0);
    }
}
