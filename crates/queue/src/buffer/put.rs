//! The senders' side of a buffer: storing items, and the overflow policy.

use std::time::{Duration, Instant};

use super::Buffer;
use crate::backoff::{self, NAP, nap, retry_soon};
use crate::error::Refusal;
use crate::policy::{Discard, DropReason, Overflow};
use crate::store::{Miss, Ticket};
use crate::wait::{Timeout, WaitList};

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
                self.plain && !self.meter.is_due(serial) && self.limit.room(serial, &self.store) > 0
            },
        );
        let Some(vacancy) = vacancy else {
            return Err(value);
        };
        vacancy.fill(convert(value));
        self.receivers.notify_claimed(WaitList::URGENT, 1);
        Ok(at)
    }

    /// Queues `convert(value)` unless the buffer is full or closed, or its items are timed or weighed.
    ///
    /// # Errors
    ///
    /// The value, untouched.
    #[inline]
    pub(crate) fn put_if_room<V>(&self, value: V, convert: impl Fn(V) -> T) -> Result<(), V> {
        self.put_plain(value, &convert).or_else(|value| {
            let mut value = Some(value).into_iter();
            let items: &mut dyn ExactSizeIterator<Item = T> = &mut value.by_ref().map(convert);
            if self.plain && self.insert(items, 0).is_ok() {
                return Ok(());
            }
            Err(value.supply())
        })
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
        let mut started = None;
        loop {
            match self.offer(items, weight, sink) {
                Err(Refusal::Full) if timeout != Timeout::NoWait && !sink.is_discarding() => {}
                outcome => return outcome,
            }
            if self.overflow == Overflow::Block {
                let deadline = *started.get_or_insert_with(|| timeout.deadline());
                // It also ends for an expired item, which only starting over can remove.
                let mut attempt =
                    || self.insert(items, weight) != Err(Miss::NotYet) || self.has_expired_item();
                if !self.wait_for_room(&mut attempt, &|| self.len(), deadline) {
                    return Err(Refusal::Timeout);
                }
            } else if self.is_refusing(weight) {
                return Err(Refusal::Full);
            } else if backoff::spin_until(|| self.can_put(weight).then_some(())).is_none() {
                nap();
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
                    let step = || self.give_way(weight);
                    match drops.then(|| backoff::spin_until(step)).flatten() {
                        Some(Way::Clear) => {}
                        Some(Way::Shed) if !self.tally.shed.admit() => return Err(Refusal::Closed),
                        Some(Way::Shed) => sink.discard(items.supply(), DropReason::Overflow),
                        Some(Way::Evicted(item)) => evicted.push(item),
                        None => return Err(Refusal::Full),
                    }
                }
            }
        }
        Ok(())
    }

    /// One step of a drop policy, or `None` while a peer is in mid-operation.
    fn give_way(&self, weight: u64) -> Option<Way<T>> {
        if self.can_put(weight) {
            return Some(Way::Clear);
        }
        let oldest = self.at_limit(weight)?;
        if self.overflow == Overflow::DropNewest {
            return Some(Way::Shed);
        }
        // If `oldest` has gone since, a receiver has made the room.
        let victim = self.remove_if(|serial, _| serial == oldest);
        victim.map(Way::Evicted)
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
            let due = self.meter.is_due(serial);
            let ticket = if !self.plain || due {
                self.issue(serial, weight, due)
            } else {
                Ticket::NONE
            };
            (items.supply(), ticket)
        };
        self.store
            .push::<REOPENS>(most, |serial| self.limit.room(serial, &self.store), make)
    }

    /// Does the meter's work for an item, and returns its ticket if it needs one.
    #[cold]
    fn issue(&self, serial: u64, weight: u64, due: bool) -> Ticket {
        let sampled = due && self.meter.wants_sample(serial);
        let now = if sampled || self.max_wait.is_some() {
            self.now()
        } else {
            0
        };
        let span = match sampled {
            true => self.meter.sample(serial, now),
            false => 0,
        };
        if due {
            self.meter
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
            .is_none_or(|capacity| self.meter.raise_peak(0) < capacity as u64)
        {
            self.meter.raise_peak(self.len() as u64);
        }
    }

    /// How many more items the limit allows.
    pub(crate) fn room(&self) -> usize {
        self.limit.room_now(&self.store).0
    }

    /// The serial of the oldest item, if an item of `weight` would really be over the limit.
    fn at_limit(&self, weight: u64) -> Option<u64> {
        let (room, oldest) = self.limit.room_now(&self.store);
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
                && self.limit.room(self.store.sent(), &self.store) > 0
                && self.scale.as_ref().is_none_or(|scale| scale.fits(weight))
        };
        self.store.is_closed() || has_room()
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
    pub(crate) fn retry_put_at(&self) -> Option<Instant> {
        if self.overflow.drops() {
            return Some(Instant::now() + NAP);
        }
        // Room by the positions: a receiver is still reading the next slot, or has only just finished.
        // One that takes a weighed item wakes the senders afterwards, with a fence.
        if self.scale.is_none() && self.room() > 0 {
            return Some(retry_soon(|| self.store.has_free_slot()));
        }
        let max_wait = self.max_wait?;
        let age = self.store.peek().map_or(0, |oldest| oldest.age(self.now()));
        Instant::now().checked_add(Duration::from_nanos(max_wait.saturating_sub(age)))
    }
}

/// What a drop policy did about a full buffer.
enum Way<T> {
    /// Nothing: there is room after all.
    Clear,
    /// It chose the new item.
    Shed,
    Evicted(T),
}

/// Evicted items that the handler has yet to see. One is usual, and takes no allocation.
struct Evicted<'a, T> {
    first: Option<T>,
    more: Vec<T>,
    sink: &'a dyn Discard<T>,
}

impl<T> Evicted<'_, T> {
    fn push(&mut self, item: T) {
        match self.first {
            None => self.first = Some(item),
            Some(_) => self.more.push(item),
        }
    }

    #[inline]
    fn discard(&mut self) {
        if let Some(first) = self.first.take() {
            for item in [first].into_iter().chain(self.more.drain(..)) {
                self.sink.discard(item, DropReason::Overflow);
            }
        }
    }
}

impl<T> Drop for Evicted<'_, T> {
    fn drop(&mut self) {
        self.discard();
    }
}
