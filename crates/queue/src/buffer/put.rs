//! The senders' side of a buffer: storing items, the overflow policy, and waiting for room.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::Buffer;
use super::pace::SAMPLES_PER_LIMIT;
use crate::backoff::{self, NAP, nap, retry_soon};
use crate::error::Refusal;
use crate::policy::{Discard, DropReason, Overflow};
use crate::store::{Miss, Ticket};
use crate::wait::{Goal, Timeout, WaitList};

/// A blocked sender stays awake if, while it held off, one slot in this many came free. At that rate
/// half the queue drains in less time than a few wake-ups take.
const SLOTS_PER_WANTED: usize = 16;
/// Or this many slots, since the time that it holds off has a limit.
const MOST_WANTED: usize = 64;

/// A patient sender is woken when half the queue is left, or this many items if that is fewer: enough
/// work of a microsecond each to last while it wakes.
const LEFT_AT_WAKE_UP: usize = 192;

/// How items are to be queued.
#[derive(Clone, Copy, Debug, Default)]
pub struct Terms {
    /// Each item's weight. On a weighed buffer, items go one to a call.
    pub weight: u64,
    /// The item counts against the limit even after it is taken, until [`Buffer::release`].
    pub holds_place: bool,
}

/// Items to be queued. It has as many as it says, and supplying one runs no user's code.
trait Items<T>: ExactSizeIterator<Item = T> {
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
    pub fn put_plain<V>(&self, value: V, convert: impl FnOnce(V) -> T) -> Result<(), V> {
        let vacancy = self.store.reserve(
            #[inline(always)]
            |serial| {
                self.plain && !self.meter.is_due(serial) && self.limit.room(serial, &self.store) > 0
            },
        );
        let Some(vacancy) = vacancy else {
            return Err(value);
        };
        vacancy.fill(convert(value));
        self.receivers.notify_claimed(WaitList::URGENT, 1);
        Ok(())
    }

    /// Queues `convert(value)` unless the buffer is full or closed, or its items are timed or weighed.
    ///
    /// # Errors
    ///
    /// The value, untouched.
    #[inline]
    pub fn put_if_room<V>(&self, value: V, convert: impl Fn(V) -> T) -> Result<(), V> {
        self.put_plain(value, &convert).or_else(|value| {
            let mut value = Some(value).into_iter();
            let items: &mut dyn ExactSizeIterator<Item = T> = &mut value.by_ref().map(convert);
            if self.plain && self.insert(items, Terms::default()).is_ok() {
                return Ok(());
            }
            Err(value.supply())
        })
    }

    /// Accepts `items` in order, under the overflow policy.
    ///
    /// # Errors
    ///
    /// Why the next of `items` was refused. It and the rest are still there.
    pub fn put<I: ExactSizeIterator<Item = T> + ?Sized>(
        &self,
        items: &mut I,
        terms: Terms,
        timeout: Timeout,
        sink: &dyn Discard<T>,
    ) -> Result<(), Refusal> {
        let mut started = None;
        loop {
            match self.offer(items, terms, sink) {
                Err(Refusal::Full) if timeout != Timeout::NoWait && !sink.is_discarding() => {}
                outcome => return outcome,
            }
            if self.overflow == Overflow::Block {
                let deadline = *started.get_or_insert_with(|| timeout.deadline());
                let mut goal = Room {
                    buffer: self,
                    items,
                    terms,
                };
                self.senders
                    .wait(&mut goal, deadline)
                    .ok_or(Refusal::Timeout)?;
            } else if self.is_refusing(terms.weight) {
                return Err(Refusal::Full);
            } else if backoff::spin_until(|| self.can_put(terms.weight).then_some(())).is_none() {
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
    pub fn offer<I: ExactSizeIterator<Item = T> + ?Sized>(
        &self,
        items: &mut I,
        terms: Terms,
        sink: &dyn Discard<T>,
    ) -> Result<(), Refusal> {
        if self
            .scale
            .as_ref()
            .is_some_and(|scale| terms.weight > scale.max)
        {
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
            match self.insert(items, terms) {
                Ok(()) => evicted.discard(),
                Err(Miss::Closed) => return Err(Refusal::Closed),
                Err(Miss::NotYet) => {
                    self.note_full();
                    let drops = self.overflow.drops() && !sink.is_discarding();
                    let step = || self.give_way(terms.weight, sink);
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
    fn give_way(&self, weight: u64, sink: &dyn Discard<T>) -> Option<Way<T>> {
        if self.can_put(weight) {
            return Some(Way::Clear);
        }
        let oldest = self.at_limit(weight)?;
        if self.overflow == Overflow::DropNewest {
            return Some(Way::Shed);
        }
        // If `oldest` has gone since, a receiver has made the room.
        let victim = sink
            .surrender_held()
            .or_else(|| self.remove_if(|serial, _| serial == oldest));
        victim.map(Way::Evicted)
    }

    /// Stores at least one item and announces it. Runs no user's code.
    fn insert<I: Items<T> + ?Sized>(&self, items: &mut I, terms: Terms) -> Result<(), Miss> {
        let count = match &self.scale {
            None => self.push(items, items.len(), terms)?,
            Some(_) if self.store.is_closed() => return Err(Miss::Closed),
            // Looking first keeps two blocked senders from waking each other for ever by
            // adding their weights and taking them off again.
            Some(scale) if self.can_put(terms.weight) && scale.add(terms.weight) => self
                .push(items, 1, terms)
                .inspect_err(|_| self.unweigh(terms.weight))?,
            Some(_) => return Err(Miss::NotYet),
        };
        self.receivers.notify_claimed(WaitList::URGENT, count);
        Ok(())
    }

    #[inline]
    fn push<I: Items<T> + ?Sized>(
        &self,
        items: &mut I,
        most: usize,
        terms: Terms,
    ) -> Result<usize, Miss> {
        let ticketed = !self.plain || terms.holds_place;
        let make = |serial| {
            let due = self.meter.is_due(serial);
            let ticket = if ticketed || due {
                self.issue(serial, terms, due)
            } else {
                Ticket::NONE
            };
            (items.supply(), ticket)
        };
        self.store
            .push(most, |serial| self.limit.room(serial, &self.store), make)
    }

    /// Does the meter's work for an item, and returns its ticket if it needs one.
    #[cold]
    fn issue(&self, serial: u64, terms: Terms, due: bool) -> Ticket {
        let sampled = due && self.meter.wants_sample(serial);
        let now = if sampled || self.max_wait.is_some() {
            self.now()
        } else {
            0
        };
        let mut span = 0;
        if sampled {
            let paced = self.pacer.as_ref().and_then(|_| self.limit.get());
            let most = paced.map_or(u64::MAX, |limit| (limit / SAMPLES_PER_LIMIT) as u64);
            span = self.meter.sample(serial, now, most);
        }
        if due {
            self.meter
                .plan(serial, self.capacity(), || self.store.taken());
        }
        if self.plain && !sampled && !terms.holds_place {
            return Ticket::NONE;
        }
        Ticket::new(now, span, terms.weight, terms.holds_place)
    }

    /// Makes the peak exact when the queue fills. Once it is, this reads nothing of the receivers'.
    fn note_full(&self) {
        if self
            .capacity()
            .is_none_or(|capacity| self.meter.raise_peak(0) < capacity as u64)
        {
            self.meter.raise_peak(self.len() as u64);
        }
    }

    /// How many more items the limit allows.
    pub fn room(&self) -> usize {
        let sent = self.store.sent();
        self.limit.room_between(self.store.taken(), sent)
    }

    /// The serial of the oldest item, if an item of `weight` would really be over the limit.
    fn at_limit(&self, weight: u64) -> Option<u64> {
        let mut oldest = 0;
        let is_full = self.limit.is_surely(|| {
            let sent = self.store.sent();
            oldest = self.store.taken();
            let too_heavy = self.scale.as_ref().is_some_and(|scale| !scale.fits(weight));
            too_heavy || self.limit.room_between(oldest, sent) == 0
        });
        is_full.then_some(oldest)
    }

    /// A quick test that only a receiver can make room: the buffer is open, its next slot is taken,
    /// and nothing in it can expire. It may miss other ways of being full.
    #[inline]
    pub fn is_stuck(&self) -> bool {
        let is_stuck = self.plain && !self.store.has_free_slot() && !self.store.is_closed();
        if is_stuck {
            self.note_full();
        }
        is_stuck
    }

    /// Whether the policy is to refuse at the limit, and an item of `weight` would be over it.
    pub fn is_refusing(&self, weight: u64) -> bool {
        matches!(self.overflow, Overflow::Fail | Overflow::CallerRuns)
            && self.at_limit(weight).is_some()
    }

    /// Whether an item of `weight` would now be stored, or refused for good.
    pub fn can_put(&self, weight: u64) -> bool {
        let has_room = || {
            self.store.has_free_slot()
                && self.limit.room(self.store.sent(), &self.store) > 0
                && self.scale.as_ref().is_none_or(|scale| scale.fits(weight))
        };
        self.store.is_closed() || has_room()
    }

    /// How many waiting senders could go on.
    pub fn sender_surplus(&self) -> usize {
        if self.store.is_closed() {
            usize::MAX
        } else {
            self.room()
        }
    }

    /// When a sender that [`offer`](Self::offer) found `Full` must try again although nobody has
    /// woken it.
    pub fn retry_put_at(&self) -> Option<Instant> {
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

/// A blocked sender's goal: to store an item, or to learn that it should start over.
struct Room<'a, T, I: ?Sized> {
    buffer: &'a Buffer<T>,
    items: &'a mut I,
    terms: Terms,
}

impl<T, I: Items<T> + ?Sized> Goal for Room<'_, T, I> {
    type Output = ();

    fn attempt(&mut self) -> Option<()> {
        let stuck = self.buffer.insert(self.items, self.terms) == Err(Miss::NotYet);
        (!stuck || self.buffer.has_expired_item()).then_some(())
    }

    fn surplus(&self) -> usize {
        self.buffer.sender_surplus()
    }

    fn traffic(&self) -> u64 {
        self.buffer.store.taken()
    }

    fn worth_waiting_for(&self) -> Option<u64> {
        let buffer = self.buffer;
        let len = buffer.len();
        let many = (len - len.div_ceil(2).min(LEFT_AT_WAKE_UP)) as u64;
        (many > 1 && buffer.scale.is_none()).then(|| {
            buffer
                .tally
                .sent_at_block
                .store(buffer.store.sent(), Relaxed);
            buffer.store.taken() + many
        })
    }

    fn is_near(&self) -> bool {
        let share = |slots: usize| (slots / SLOTS_PER_WANTED).min(MOST_WANTED);
        // With no room at all, the receivers may be waking up, or waiting for this core.
        self.buffer
            .capacity()
            .is_some_and(|slots| share(slots) <= 1)
            || !(1..share(self.buffer.len())).contains(&self.buffer.sender_surplus())
    }

    fn is_peer_searching(&self) -> bool {
        self.buffer.receivers.has_searcher()
    }

    fn hold_off(&self) -> Duration {
        self.buffer.hold_off_time()
    }

    fn before_sleep(&self) -> Option<Instant> {
        self.buffer.retry_put_at()
    }
}
