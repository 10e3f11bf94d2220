//! The senders' side of a buffer: storing items, and the overflow policy.

use std::time::{Duration, Instant};

use super::{Buffer, Seniority};
use crate::backoff::{self, NAP, nap, retry_soon, spin_for_peer};
use crate::error::Refusal;
use crate::policy::{Discard, DropReason, Overflow};
use crate::pop_front::Single;
use crate::store::{Miss, Ticket};
use crate::wait::{Timeout, WaitList, earliest};

/// Items to be queued. It has as many as it says, and supplying one runs no user's code.
pub(super) trait Items<T>: ExactSizeIterator<Item = T> {
    #[inline(always)]
    fn supply(&mut self) -> T {
        self.next().expect("the iterator's length is exact")
    }
}

impl<T, I: ExactSizeIterator<Item = T> + ?Sized> Items<T> for I {}

impl<T> Buffer<T> {
    /// The short path: one attempt to queue `convert(value)`, if it needs no ticket, policy or
    /// waiting. Failing says nothing about the buffer: go on with [`put`](Self::put).
    ///
    /// # Errors
    ///
    /// The value, untouched.
    #[inline(always)]
    pub(crate) fn put_plain<V>(&self, value: V, convert: impl FnOnce(V) -> T) -> Result<(), V> {
        self.put_plain_at(value, convert).map(drop)
    }

    /// Like [`put_plain`](Self::put_plain), and returns the item's serial.
    #[inline(always)]
    pub(super) fn put_plain_at<V>(&self, value: V, convert: impl FnOnce(V) -> T) -> Result<u64, V> {
        let mut at = 0;
        let vacancy = self.store.reserve(
            #[inline(always)]
            |serial| {
                at = serial;
                self.plain
                    && !self.entry.meter.is_due(serial)
                    && self.entry.limit.room(serial, &self.store) > 0
            },
        );
        let Some(vacancy) = vacancy else {
            return Err(value);
        };
        vacancy.fill(convert(value));
        self.receivers.notify_claimed(WaitList::URGENT, 1);
        Ok(at)
    }

    /// Queues the item in `slot` unless the buffer is full or closed, or its items are timed or weighed.
    pub(crate) fn put_if_room(&self, slot: &mut Option<T>) {
        if self.plain && slot.is_some() {
            let _stays_in_slot = self.insert(&mut Single(slot), 0);
        }
    }

    /// Accepts `items` in order, under the overflow policy. `weight` is that of each; on a weighed
    /// buffer they go one to a call.
    ///
    /// # Errors
    ///
    /// Why the next of `items` was refused. It and the rest are still there.
    pub(crate) fn put<I: ExactSizeIterator<Item = T> + ?Sized>(
        &self,
        items: &mut I,
        weight: u64,
        timeout: Timeout,
        sink: &dyn Discard<T>,
    ) -> Result<(), Refusal> {
        let (mut started, mut seniority) = (None, Seniority::default());
        let outcome = loop {
            match self.offer(items, weight, sink) {
                Err(Refusal::Full) if !sink.is_discarding() => {}
                outcome => break outcome,
            }
            if timeout == Timeout::NoWait {
                // A drop policy never refuses. A preempted peer is in the way, so the new item goes.
                match self.overflow.drops() {
                    true => self.shed(items, sink)?,
                    false => break Err(Refusal::Full),
                }
            } else if self.overflow == Overflow::Block {
                let deadline = *started.get_or_insert_with(|| timeout.deadline());
                let mut attempt = || {
                    let is_over = self.insert(items, weight) != Err(Miss::NotYet);
                    if !is_over {
                        self.note_miss(&mut seniority, weight);
                    }
                    // It also ends for an expired item, which only starting over can remove.
                    is_over || self.has_expired_item()
                };
                if !self.wait_for_room(&mut attempt, &|| self.len(), weight, deadline) {
                    break Err(Refusal::Timeout);
                }
            } else if self.is_refusing(weight) {
                break Err(Refusal::Full);
            } else if backoff::spin_until(|| self.can_put(weight).then_some(())).is_none() {
                nap();
            }
        };
        self.give_up_seniority(&mut seniority, weight);
        outcome
    }

    /// Accepts the next of `items` and drops it.
    fn shed<I: Items<T> + ?Sized>(
        &self,
        items: &mut I,
        sink: &dyn Discard<T>,
    ) -> Result<(), Refusal> {
        let is_open = self.tally.shed.admit();
        (is_open.then(|| sink.discard(items.supply(), DropReason::Overflow))).ok_or(Refusal::Closed)
    }

    /// Notes that a waiting sender has found no room, and reserves some if it is being overtaken.
    #[inline]
    pub(crate) fn note_miss(&self, sender: &mut Seniority, weight: u64) {
        let Some(scale) = self.scale.as_ref().filter(|_| !self.overflow.drops()) else {
            return;
        };
        let since = *sender.since.get_or_insert_with(|| self.store.sent());
        if self.store.taken() >= since && self.store.sent() > since && !scale.fits(weight) {
            scale.reserve(sender, weight);
        }
    }

    /// For a sender that has stopped waiting: lets in those whom its reservation has held back.
    #[inline]
    pub(crate) fn give_up_seniority(&self, sender: &mut Seniority, weight: u64) {
        if let Some(scale) = &self.scale {
            if scale.release(&std::mem::take(sender), weight) {
                self.senders.notify_all();
            }
        }
    }

    /// Like [`put`](Self::put) without waiting: applies the drop policies, and otherwise says
    /// `Full`. It can also say so when a peer is preempted in mid-operation.
    ///
    /// # Errors
    ///
    /// Why the next of `items` was refused.
    pub(crate) fn offer<I: ExactSizeIterator<Item = T> + ?Sized>(
        &self,
        items: &mut I,
        weight: u64,
        sink: &dyn Discard<T>,
    ) -> Result<(), Refusal> {
        if self.scale.as_ref().is_some_and(|scale| weight > scale.max) {
            return Err(Refusal::TooHeavy);
        }
        if self.max_wait.is_some() && !sink.is_discarding() {
            self.expire(sink);
        }
        // Evicted items reach the handler only after their place is filled. Otherwise a handler
        // that sends them again would take that place, and be called again for ever.
        let mut evicted = Evicted {
            first: None,
            more: Vec::new(),
            sink,
        };
        while items.len() > 0 {
            match self.insert(items, weight) {
                Ok(_) => evicted.discard(),
                Err(Miss::Closed) => return Err(Refusal::Closed),
                Err(Miss::NotYet) => {
                    self.note_full();
                    let drops = self.overflow.drops() && !sink.is_discarding();
                    let step = || self.give_way(weight, &mut evicted);
                    match drops.then(|| backoff::spin_until(step)).flatten() {
                        Some(Way::Clear) => {}
                        Some(Way::Shed) => self.shed(items, sink)?,
                        None => return Err(Refusal::Full),
                    }
                }
            }
        }
        Ok(())
    }

    /// One step of a drop policy, or `None` while a peer is in mid-operation.
    fn give_way(&self, weight: u64, evicted: &mut Evicted<'_, T>) -> Option<Way> {
        if self.can_put(weight) {
            return Some(Way::Clear);
        }
        let oldest = self.at_limit(weight)?;
        if self.overflow == Overflow::DropNewest {
            return Some(Way::Shed);
        }
        // If `oldest` has gone since, a receiver has made the room.
        self.remove_if(|serial, _| serial == oldest, evicted.next_slot())
            .then_some(Way::Clear)
    }

    /// Stores at least one item and announces it. Returns the serial of the first. Runs no user's code.
    pub(super) fn insert<I: Items<T> + ?Sized>(
        &self,
        items: &mut I,
        weight: u64,
    ) -> Result<u64, Miss> {
        let (first, count) = match &self.scale {
            None => self.push::<false, I>(items, items.len(), weight)?,
            Some(_) if self.store.is_closed() => return Err(Miss::Closed),
            // Looking first keeps two blocked senders from waking each other for ever by
            // adding their weights and taking them off again.
            Some(scale) if self.can_put(weight) && scale.add(weight) => self
                .push::<false, I>(items, 1, weight)
                .inspect_err(|_| self.unweigh(weight))?,
            Some(_) => return Err(Miss::NotYet),
        };
        self.receivers.notify_claimed(WaitList::URGENT, count);
        Ok(first)
    }

    #[inline]
    pub(super) fn push<const REOPENS: bool, I: Items<T> + ?Sized>(
        &self,
        items: &mut I,
        most: usize,
        weight: u64,
    ) -> Result<(u64, usize), Miss> {
        let make = |serial| {
            let due = self.entry.meter.is_due(serial);
            let ticket = if !self.plain || due {
                self.issue(serial, weight, due)
            } else {
                Ticket::NONE
            };
            (items.supply(), ticket)
        };
        self.store.push::<REOPENS>(
            most,
            |serial| self.entry.limit.room(serial, &self.store),
            make,
        )
    }

    /// Does the meter's work for an item, and returns its ticket if it needs one.
    #[cold]
    fn issue(&self, serial: u64, weight: u64, due: bool) -> Ticket {
        let sampled = due && self.entry.meter.wants_sample(serial);
        let now = if sampled || self.max_wait.is_some() {
            self.now()
        } else {
            0
        };
        let span = match sampled {
            true => self.entry.meter.sample(serial, now),
            false => 0,
        };
        if due {
            self.entry
                .meter
                .plan(serial, self.capacity(), || self.store.taken());
        }
        if self.plain && span == 0 {
            return Ticket::NONE;
        }
        Ticket::new(now, span, weight)
    }

    /// Makes the peak exact when the queue fills. Once it is, this reads nothing of the receivers'.
    pub(super) fn note_full(&self) {
        if self
            .capacity()
            .is_none_or(|capacity| self.entry.meter.raise_peak(0) < capacity as u64)
        {
            self.entry.meter.raise_peak(self.len() as u64);
        }
    }

    /// How many more items the limit allows.
    pub(crate) fn room(&self) -> usize {
        self.entry.limit.room_now(&self.store).0
    }

    /// The serial of the oldest item, if an item of `weight` would really be over the limit.
    fn at_limit(&self, weight: u64) -> Option<u64> {
        let (room, oldest) = self.entry.limit.room_now(&self.store);
        let too_heavy = self.scale.as_ref().is_some_and(|scale| !scale.fits(weight));
        (too_heavy || room == 0).then_some(oldest)
    }

    /// Whether the policy is to refuse at the limit, and an item of `weight` would be over it.
    pub(crate) fn is_refusing(&self, weight: u64) -> bool {
        self.overflow == Overflow::Fail && self.at_limit(weight).is_some()
    }

    /// Whether an item of `weight` would now be stored, or refused for good.
    pub(crate) fn can_put(&self, weight: u64) -> bool {
        let has_room = || {
            self.store.has_free_slot()
                && self.entry.limit.room(self.store.sent(), &self.store) > 0
                && self.scale.as_ref().is_none_or(|scale| scale.fits(weight))
        };
        self.store.is_closed() || has_room()
    }

    /// A count that rises whenever a send stops being possible. It first lets a receiver that is in
    /// mid-operation free its slot, unless that was preempted.
    pub(crate) fn put_version(&self) -> u64 {
        spin_for_peer(|| (self.store.has_free_slot() || self.room() == 0).then_some(()));
        self.store.sent()
    }

    /// How many waiting senders could go on.
    pub(crate) fn sender_surplus(&self) -> usize {
        if self.store.is_closed() {
            usize::MAX
        } else {
            self.room()
        }
    }

    /// When a sender that [`offer`](Self::offer) found `Full` must try again although nobody has
    /// woken it.
    pub(crate) fn retry_put_at(&self, weight: u64) -> Option<Instant> {
        if self.overflow.drops() {
            return Some(Instant::now() + NAP);
        }
        let soon = match &self.scale {
            // Room by the positions: a receiver is still reading the next slot, or has only just finished.
            None => (self.room() > 0).then(|| retry_soon(|| self.store.has_free_slot())),
            // One that takes a weighed item wakes the senders afterwards, with a fence. But nobody is
            // woken when a reservation lapses, and one may just have.
            Some(scale) => (scale.lapses_at()).or_else(|| self.can_put(weight).then(Instant::now)),
        };
        earliest(soon, self.next_expiry())
    }

    fn next_expiry(&self) -> Option<Instant> {
        let max_wait = self.max_wait?;
        let age = self.store.peek().map_or(0, |oldest| oldest.age(self.now()));
        Instant::now().checked_add(Duration::from_nanos(max_wait.saturating_sub(age)))
    }
}

/// What a drop policy did about a full buffer.
enum Way {
    /// There is room after all, or it has evicted an item.
    Clear,
    /// It chose the new item.
    Shed,
}

/// Evicted items that the handler has yet to see. One is usual, and takes no allocation.
struct Evicted<'a, T> {
    first: Option<T>,
    more: Vec<Option<T>>,
    sink: &'a dyn Discard<T>,
}

impl<T> Evicted<'_, T> {
    fn next_slot(&mut self) -> &mut Option<T> {
        if self.first.is_some() && self.more.last().is_none_or(Option::is_some) {
            self.more.push(None);
        }
        self.more.last_mut().unwrap_or(&mut self.first)
    }

    #[inline]
    fn discard(&mut self) {
        if self.first.is_some() {
            for slot in std::iter::once(&mut self.first).chain(&mut self.more) {
                self.sink.discard_from(slot, DropReason::Overflow);
            }
            self.more.clear();
        }
    }
}

impl<T> Drop for Evicted<'_, T> {
    fn drop(&mut self) {
        self.discard();
    }
}
