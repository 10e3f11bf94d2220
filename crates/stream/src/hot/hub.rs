//! The list of subscribers, and how one item reaches them all.
//!
//! A producer takes a snapshot of the list and holds no lock after that. Waiting producers sleep on
//! the subscribers' own queues, each with its item, so there is no hidden queue and a close, which
//! closes those queues, releases them at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;
use weir_queue::raw::{self, Parker, SendPoller, Timeout};
use weir_queue::{Builder, DropReason, Overflow, Refusal};

use super::{Closed, Report};
use crate::buffer::{Intake, Outlet, channel};
use crate::pull::End;
use crate::{BuildError, Error, Monitor};

/// The publisher's end of one subscriber's buffer.
struct Tap<T, E> {
    intake: Intake<T, E>,
    monitor: Monitor,
}

impl<T, E> Tap<T, E> {
    fn is_open(&self) -> bool {
        !self.intake.sender().is_closed()
    }
}

type Taps<T, E> = Arc<Vec<Arc<Tap<T, E>>>>;

struct State<T, E> {
    /// Those that have closed are removed when a producer meets one, or when the list is full.
    taps: Taps<T, E>,
    end: Option<End<E>>,
}

pub(super) struct Hub<T, E> {
    state: Mutex<State<T, E>>,
    /// Relaxed: these counts order nothing.
    published: AtomicU64,
    unheard: AtomicU64,
}

/// One subscriber's copy of an item, with that subscriber's place in the snapshot.
type Parcel<T> = (usize, T);

/// An item on its way to the subscribers of one snapshot.
pub(super) struct Round<T, E> {
    taps: Taps<T, E>,
    report: Report,
    /// Copies whose buffers were full.
    full: Vec<Parcel<T>>,
    /// Such copies once they are in line for room.
    waiting: Vec<(usize, SendPoller<T>, Option<T>)>,
    /// Copies whose buffers were closed; without subscribers, the item itself.
    refused: Vec<Parcel<T>>,
}

impl<T, E> Round<T, E> {
    fn send(&mut self, (place, item): Parcel<T>, timeout: Timeout) {
        let intake = &self.taps[place].intake;
        let policy = raw::overflow(intake.sender());
        // A try call may say "full" while the consumer is preempted, which must not end its stream.
        let timeout = if policy == Overflow::Fail {
            Timeout::Forever
        } else {
            timeout
        };
        let refused = match raw::offer(intake.sender(), item, timeout) {
            Ok(dropped) => {
                self.report.accepted += usize::from(dropped == 0 || policy != Overflow::DropNewest);
                self.report.dropped += dropped;
                return;
            }
            Err(refused) => refused,
        };
        let (kind, item) = (refused.kind(), refused.into_inner());
        let error = match kind {
            Refusal::Closed => return self.refused.push((place, item)),
            Refusal::TooHeavy => Error::TooHeavy,
            _ if policy == Overflow::Fail => Error::Overflow,
            _ => return self.full.push((place, item)),
        };
        self.discard((place, item), DropReason::Overflow);
        self.taps[place].intake.close(Err(error));
    }

    fn discard(&mut self, (place, item): Parcel<T>, reason: DropReason) {
        self.report.dropped += 1;
        raw::discard(self.taps[place].intake.sender(), item, reason);
    }

    /// Offers the copies that found no room again, each as soon as its own buffer has some, and
    /// says how many are left. `waker` is woken when it is worth calling again.
    pub(super) fn poll(&mut self, waker: &Waker) -> usize {
        for (place, item) in self.full.drain(..) {
            let poller = SendPoller::new(self.taps[place].intake.sender().clone());
            self.waiting.push((place, poller, Some(item)));
        }
        let mut context = Context::from_waker(waker);
        self.waiting.retain_mut(|(place, poller, slot)| {
            let Poll::Ready(sent) = poller.poll_send(&mut context, slot) else {
                return true;
            };
            self.report.accepted += usize::from(sent.is_ok());
            let refused = if sent == Err(Refusal::Closed) {
                &mut self.refused
            } else {
                &mut self.full
            };
            refused.extend(slot.take().map(|item| (*place, item)));
            false
        });
        self.waiting.len()
    }

    /// Whether some subscriber has yet to make room.
    pub(super) fn is_held_up(&self) -> bool {
        !self.full.is_empty() || !self.waiting.is_empty()
    }

    /// Takes the copies that have found no room.
    fn take_undelivered(&mut self) -> Vec<Parcel<T>> {
        for (place, mut poller, mut slot) in self.waiting.drain(..) {
            poller.cancel(&mut slot);
            self.full.extend(slot.map(|item| (place, item)));
        }
        std::mem::take(&mut self.full)
    }

    fn wait(&mut self, timeout: Timeout) {
        // One buffer is waited for in the queue's own way, which wakes for many slots at a time.
        if self.full.len() > 1 {
            let mut parker = Parker::default();
            while self.poll(parker.waker()) > 1 && parker.spin_then_park(timeout.deadline()) {}
        }
        self.take_undelivered()
            .into_iter()
            .for_each(|copy| self.send(copy, timeout));
    }

    fn give_up(&mut self, reason: DropReason) {
        self.take_undelivered()
            .into_iter()
            .for_each(|copy| self.discard(copy, reason));
    }
}

impl<T, E> Drop for Round<T, E> {
    fn drop(&mut self) {
        self.give_up(DropReason::Cancelled);
    }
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

    pub(super) fn monitors(&self) -> Vec<Monitor> {
        let taps = Arc::clone(&self.state.lock().taps);
        taps.iter()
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
        taps.push(Arc::new(Tap { intake, monitor }));
        let is_full = taps.len() == taps.capacity();
        drop(state);
        if is_full {
            self.prune();
        }
        Ok(outlet)
    }

    /// Gives the item to every subscriber that has room now. The last gets the original.
    pub(super) fn begin(&self, item: T) -> Round<T, E> {
        let taps = Arc::clone(&self.state.lock().taps);
        let mut round = Round {
            taps,
            report: Report::default(),
            full: Vec::new(),
            waiting: Vec::new(),
            refused: Vec::new(),
        };
        let Some(last) = round.taps.len().checked_sub(1) else {
            round.refused.push((0, item));
            return round;
        };
        for place in 0..last {
            round.send((place, item.clone()), Timeout::NoWait);
        }
        round.send((last, item), Timeout::NoWait);
        round
    }

    pub(super) fn publish(&self, item: T, timeout: Timeout) -> Result<Report, Closed<T>> {
        let mut round = self.begin(item);
        if timeout != Timeout::NoWait && round.is_held_up() {
            round.wait(timeout.started());
        }
        self.finish(round)
    }

    /// Settles the copies that no buffer took.
    pub(super) fn finish(&self, mut round: Round<T, E>) -> Result<Report, Closed<T>> {
        round.give_up(DropReason::Overflow);
        let mut refused = std::mem::take(&mut round.refused);
        let is_closed = !refused.is_empty() && self.prune();
        if refused.len() >= round.taps.len().max(1) {
            refused.sort_unstable_by_key(|&(place, _)| place);
            if let Some((_, original)) = refused.pop().filter(|_| is_closed) {
                return Err(Closed(original));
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
