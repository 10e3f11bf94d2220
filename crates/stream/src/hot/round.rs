//! How one item reaches the subscribers of one snapshot.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};

use weir_queue::raw::{self, Parker, SendPoller, Timeout};
use weir_queue::{DropReason, Overflow, Refusal};

use super::Report;
use crate::buffer::Intake;
use crate::{Error, Monitor};

/// The publisher's end of one subscriber's buffer.
pub(super) struct Tap<T, E> {
    pub(super) intake: Intake<T, E>,
    pub(super) monitor: Monitor,
    /// An item has ended this subscriber's stream, and the buffer closes once the handler has had that
    /// item. Relaxed: it only picks one of the items that race to do so.
    is_overrun: AtomicBool,
}

impl<T, E> Tap<T, E> {
    pub(super) fn new(intake: Intake<T, E>, monitor: Monitor) -> Arc<Self> {
        Arc::new(Self {
            intake,
            monitor,
            is_overrun: AtomicBool::new(false),
        })
    }

    pub(super) fn is_open(&self) -> bool {
        !self.intake.sender().is_closed()
    }
}

pub(super) type Taps<T, E> = Arc<Vec<Arc<Tap<T, E>>>>;

/// One subscriber's copy of an item, with that subscriber's index in the snapshot.
type Parcel<T> = (usize, T);

/// An item on its way to the subscribers of one snapshot.
pub(super) struct Round<T, E> {
    pub(super) taps: Taps<T, E>,
    pub(super) report: Report,
    /// Copies whose buffers were full.
    full: Vec<Parcel<T>>,
    /// Such copies once they are in line for room.
    waiting: Vec<(usize, SendPoller<T>, Option<T>)>,
    /// Copies whose buffers were closed; without subscribers, the item itself.
    pub(super) refused: Vec<Parcel<T>>,
}

impl<T, E> Round<T, E> {
    /// Gives the item to every subscriber that has room now. The last gets the original.
    pub(super) fn begin(taps: Taps<T, E>, item: T) -> Self
    where
        T: Clone,
    {
        let mut round = Self {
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
        for index in 0..last {
            round.send((index, item.clone()), Timeout::NoWait);
        }
        round.send((last, item), Timeout::NoWait);
        round
    }

    /// Takes the original back if no subscriber has taken or dropped a copy. The copies are then
    /// nobody's, and so are not counted.
    pub(super) fn take_back(&mut self) -> Option<T> {
        if self.report != Report::default() {
            return None;
        }
        let mut copies = self.take_undelivered();
        copies.append(&mut self.refused);
        let original = copies.into_iter().max_by_key(|&(index, _)| index);
        original.map(|(_, item)| item)
    }

    fn send(&mut self, (index, item): Parcel<T>, timeout: Timeout) {
        let intake = &self.taps[index].intake;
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
            Refusal::Closed => return self.refused.push((index, item)),
            Refusal::TooHeavy => Error::TooHeavy,
            _ if policy == Overflow::Fail => Error::Overflow,
            _ => return self.full.push((index, item)),
        };
        if self.taps[index].is_overrun.swap(true, Relaxed) {
            return self.refused.push((index, item));
        }
        self.discard((index, item), DropReason::Overflow);
        self.taps[index].intake.close(Err(error));
    }

    pub(super) fn discard(&mut self, (index, item): Parcel<T>, reason: DropReason) {
        self.report.dropped += 1;
        raw::discard(self.taps[index].intake.sender(), item, reason);
    }

    /// Offers the copies that found no room again, each as soon as its own buffer has some, and
    /// says how many are left. `waker` is woken when it is worth calling again.
    pub(super) fn poll(&mut self, waker: &Waker) -> usize {
        for (index, item) in self.full.drain(..) {
            let poller = SendPoller::new(self.taps[index].intake.sender().clone());
            self.waiting.push((index, poller, Some(item)));
        }
        let mut context = Context::from_waker(waker);
        self.waiting.retain_mut(|(index, poller, slot)| {
            let Poll::Ready(sent) = poller.poll_send(&mut context, slot) else {
                return true;
            };
            self.report.accepted += usize::from(sent.is_ok());
            let refused = if sent == Err(Refusal::Closed) {
                &mut self.refused
            } else {
                &mut self.full
            };
            refused.extend(slot.take().map(|item| (*index, item)));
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
        for (index, mut poller, mut slot) in self.waiting.drain(..) {
            poller.cancel(&mut slot);
            self.full.extend(slot.map(|item| (index, item)));
        }
        std::mem::take(&mut self.full)
    }

    pub(super) fn wait(&mut self, timeout: Timeout) {
        // One buffer is waited for in the queue's own way, which wakes for many slots at a time.
        if self.full.len() > 1 {
            let mut parker = Parker::default();
            while self.poll(parker.waker()) > 1 && parker.spin_then_park(timeout.deadline()) {}
        }
        self.take_undelivered()
            .into_iter()
            .for_each(|copy| self.send(copy, timeout));
    }

    pub(super) fn give_up(&mut self, reason: DropReason) {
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
