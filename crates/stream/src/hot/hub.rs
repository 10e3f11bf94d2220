//! The list of subscribers, and the counts of what was published to them.
//!
//! A producer takes a snapshot of the list and holds no lock after that. Waiting producers sleep on
//! the subscribers' own queues, each with its item, so there is no hidden queue and a close, which
//! closes those queues, releases them at once.
//!
//! A drop handler may publish, and what it publishes may be dropped in turn. To end that, a handler's
//! item that no subscriber has room for is handed back, as a queue would do. If some take it, the
//! others' handlers get their copies, and whatever those publish is handed back at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use weir_queue::raw::{self, Section, Timeout};
use weir_queue::{Builder, DropReason};

use super::round::{Round, Tap, Taps};
use super::{Closed, Report};
use crate::buffer::{Outlet, channel};
use crate::pull::End;
use crate::{BuildError, Monitor};

struct State<T, E> {
    /// The subscribers. Those that have closed are removed when a producer meets one, or when the
    /// list is full.
    taps: Taps<T, E>,
    end: Option<End<E>>,
}

pub(super) struct Hub<T, E> {
    state: Mutex<State<T, E>>,
    /// How many items were published, and how many of those had no subscriber. Relaxed: these
    /// counts order nothing.
    published: AtomicU64,
    unheard: AtomicU64,
    /// Entered for each publish, since the handlers and destructors that it calls may publish too.
    publishing: Section,
    /// Entered for a publish that one of those makes.
    republishing: Section,
}

impl<T, E: Clone> Hub<T, E> {
    pub(super) fn new() -> Self {
        let state = Mutex::new(State {
            taps: Arc::default(),
            end: None,
        });
        Self {
            state,
            published: AtomicU64::new(0),
            unheard: AtomicU64::new(0),
            publishing: Section::default(),
            republishing: Section::default(),
        }
    }

    pub(super) fn close(&self, end: End<E>) {
        let kept = end.clone();
        let mut state = self.state.lock();
        if state.end.is_none() {
            state.end = Some(kept);
            let taps = std::mem::take(&mut state.taps);
            drop(state);
            taps.iter().for_each(|tap| tap.intake.close(end.clone()));
        }
    }

    fn taps(&self) -> Taps<T, E> {
        Arc::clone(&self.state.lock().taps)
    }

    pub(super) fn monitors(&self) -> Vec<Monitor> {
        (self.taps().iter())
            .filter(|tap| tap.is_open())
            .map(|tap| tap.monitor.clone())
            .collect()
    }

    pub(super) fn published(&self) -> u64 {
        self.published.load(Relaxed)
    }

    pub(super) fn unheard(&self) -> u64 {
        self.unheard.load(Relaxed)
    }

    /// Removes the subscribers that have closed, and says whether the hub itself has.
    fn prune(&self) -> bool {
        let mut state = self.state.lock();
        let mut open =
            Vec::with_capacity(2 * state.taps.iter().filter(|tap| tap.is_open()).count());
        open.extend(state.taps.iter().filter(|tap| tap.is_open()).cloned());
        let (old, closed) = (
            std::mem::replace(&mut state.taps, Arc::new(open)),
            state.end.is_some(),
        );
        // The last hold on a queue drops its user's closures, so it goes outside the lock.
        drop(state);
        drop(old);
        closed
    }
}

impl<T: Clone + Send + 'static, E: Clone> Hub<T, E> {
    pub(super) fn join(&self, buffer: Builder<T>) -> Result<Outlet<T, E>, BuildError> {
        let (intake, outlet) = channel(buffer)?;
        BuildError::if_zero(
            intake.sender().capacity().unwrap_or(usize::MAX),
            "the capacity",
        )?;
        let monitor = outlet.monitor();
        let mut state = self.state.lock();
        if let Some(end) = state.end.clone() {
            drop(state);
            intake.close(end);
            return Ok(outlet);
        }
        let taps = Arc::make_mut(&mut state.taps);
        taps.push(Tap::new(intake, monitor));
        let is_full = taps.len() == taps.capacity();
        drop(state);
        if is_full {
            self.prune();
        }
        Ok(outlet)
    }

    /// Gives the item to every subscriber that has room now.
    pub(super) fn begin(&self, item: T) -> Round<T, E> {
        Round::begin(self.taps(), item)
    }

    pub(super) fn publish(&self, item: T, timeout: Timeout) -> Result<Report, Closed<T>> {
        if self.republishing.is_entered() {
            return Err(self.refusal(item));
        }
        let taps = self.taps();
        let in_handler = self.publishing.is_entered()
            || taps
                .iter()
                .any(|tap| raw::is_discarding(tap.intake.sender()));
        let section = if in_handler {
            &self.republishing
        } else {
            &self.publishing
        };
        section.enter(|| {
            let mut round = Round::begin(taps, item);
            if timeout != Timeout::NoWait && round.is_held_up() {
                round.wait(timeout.started());
            }
            match in_handler.then(|| round.take_back()).flatten() {
                Some(item) => Err(self.refusal(item)),
                None => self.finish(round),
            }
        })
    }

    fn refusal(&self, item: T) -> Closed<T> {
        let is_closed = self.state.lock().end.is_some();
        Closed { item, is_closed }
    }

    /// Settles the copies that no buffer took.
    pub(super) fn finish(&self, mut round: Round<T, E>) -> Result<Report, Closed<T>> {
        round.give_up(DropReason::Overflow);
        let mut refused = std::mem::take(&mut round.refused);
        let is_closed = !refused.is_empty() && self.prune();
        // No subscriber was open. If the hub has closed, the producer gets back the original, which
        // was meant for the last subscriber. Otherwise the item counts as published to nobody.
        if refused.len() >= round.taps.len().max(1) {
            refused.sort_unstable_by_key(|&(index, _)| index);
            if let Some((_, original)) = refused.pop().filter(|_| is_closed) {
                return Err(self.refusal(original));
            }
            self.unheard.fetch_add(1, Relaxed);
            round.report.dropped = 1;
        } else if is_closed {
            refused
                .into_iter()
                .for_each(|copy| round.discard(copy, DropReason::Cancelled));
        }
        self.published.fetch_add(1, Relaxed);
        Ok(round.report)
    }
}
