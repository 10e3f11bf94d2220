//! The receivers' side of a buffer: taking items, expiring them, and waiting for them.
//!
//! Taking has two steps. [`Buffer::claim`] runs no user's code, so a searcher may call it.
//! [`Buffer::settle`] does the measuring, and calls the drop handler if the item has expired.

use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::time::{Duration, Instant};

use super::{Buffer, MAX_CAPACITY};
use crate::backoff::{nap, retry_soon};
use crate::policy::{Discard, DropReason};
use crate::store::{Miss, Popped, Ticket};
use crate::wait::{Goal, Timeout, WaitList};

/// A receiver that empties the queue after this many items in a row has a fast producer, and
/// holds off. After fewer it may be in a dialogue, which holding off would slow.
const STREAK: u64 = 4;
/// The time to hold off per slot of capacity: less than the fastest peer needs to fill or empty it.
const HOLD_OFF_PER_SLOT: Duration = Duration::from_nanos(6);
/// The same for items of one word, which a batch moves twice as fast.
const HOLD_OFF_PER_SMALL_SLOT: Duration = Duration::from_nanos(3);
/// The time to hold off per item of the streak, so that it grows only as long as it pays.
const HOLD_OFF_PER_ITEM: Duration = Duration::from_nanos(100);
/// Long enough for several hundred items, and still less than a wake-up takes.
const LONGEST_HOLD_OFF: Duration = Duration::from_micros(6);

/// For how many items a patient sender is left asleep at a time: enough to make the check free.
const POSTPONEMENT: u64 = 4096;

/// An item that has left the store, and has yet to be [settled](Buffer::settle).
#[derive(Debug)]
#[must_use]
pub struct Claim<T> {
    item: T,
    /// Whether it was sampled, and when; see [`Ticket`].
    ticket: Ticket,
    expired: bool,
}

impl<T> Claim<T> {
    /// Whether the item still [counts against the limit](super::Terms::holds_place).
    pub fn holds_place(&self) -> bool {
        !self.expired && self.ticket.holds_place()
    }

    /// The item, for an owner that will drop it instead of settling it.
    pub fn into_item(self) -> T {
        self.item
    }

    /// A claim that any buffer settles by delivering `item`, with nothing to measure or count.
    pub fn new(item: T) -> Self {
        Self {
            item,
            ticket: Ticket::NONE,
            expired: false,
        }
    }
}

/// An item that is now the receiver's.
#[derive(Debug)]
pub struct Delivery<T> {
    /// The item.
    pub item: T,
    /// If it is a sample, how many items it stands for; else 0.
    pub span: u32,
}

/// What must be on the books before an item leaves the store. It is undone if the item stays.
struct Booking<'a, T> {
    buffer: &'a Buffer<T>,
    kind: Option<Booked>,
}

#[derive(Clone, Copy, PartialEq)]
enum Booked {
    Removal,
    HeldPlace,
}

impl<'a, T> Booking<'a, T> {
    fn new(buffer: &'a Buffer<T>, kind: Option<Booked>) -> Self {
        match kind {
            // AcqRel: the store's own ordering carries it to whoever sees the item gone.
            Some(Booked::Removal) => drop(buffer.tally.removed.fetch_add(1, AcqRel)),
            Some(Booked::HeldPlace) => {
                buffer.limit.raise_doubt();
                buffer.limit.hold();
            }
            None => {}
        }
        Self { buffer, kind }
    }

    fn keep(mut self) -> Option<Booked> {
        if self.kind == Some(Booked::HeldPlace) {
            self.buffer.limit.end_doubt();
        }
        self.kind.take()
    }
}

impl<T> Drop for Booking<'_, T> {
    fn drop(&mut self) {
        match self.kind {
            Some(Booked::Removal) => drop(self.buffer.tally.removed.fetch_sub(1, AcqRel)),
            Some(Booked::HeldPlace) => {
                self.buffer.limit.release();
                // Before the wakers, which may send.
                self.buffer.limit.end_doubt();
                self.buffer.announce_release();
            }
            None => {}
        }
    }
}

impl<T> Buffer<T> {
    /// Takes the oldest item out of the store, if it is there to be taken.
    #[inline]
    pub fn claim(&self) -> Option<Claim<T>> {
        let plain = self.store.claim_one(|first| self.complete(first.pop()));
        plain.or_else(|| self.store.peek().and_then(|_| self.claim_ticketed()))
    }

    /// The short path. If the oldest item needs nothing more, and is still `wanted` once it has been
    /// claimed, it goes straight to `consume`; else its claim goes to `settle`. If this finds nothing,
    /// go on with [`claim`](Self::claim).
    ///
    /// `wanted` must be brief and must not unwind. The item is read only once its way is known, which
    /// saves copies of it.
    #[inline(always)]
    pub fn take_plain<R>(
        &self,
        wanted: impl FnOnce() -> bool,
        consume: impl FnOnce(T) -> R,
        settle: impl FnOnce(Claim<T>) -> R,
    ) -> Option<R> {
        self.store.claim_one(
            #[inline(always)]
            |first| {
                if first.ticket.is_none() && !self.senders.is_due(first.serial + 1) && wanted() {
                    consume(first.take())
                } else {
                    settle(self.complete(first.pop()))
                }
            },
        )
    }

    #[inline(never)]
    fn complete(
        &self,
        Popped {
            item,
            serial,
            ticket,
        }: Popped<T>,
    ) -> Claim<T> {
        if !ticket.is_none() {
            self.book_late(ticket);
        }
        self.announce_room(serial, 1);
        Claim {
            item,
            ticket,
            expired: false,
        }
    }

    #[cold]
    fn claim_ticketed(&self) -> Option<Claim<T>> {
        let (popped, booking) = self.store.pop_if(|_, ticket| {
            let held = ticket.holds_place().then_some(Booked::HeldPlace);
            Some(Booking::new(
                self,
                self.is_expired(ticket).then_some(Booked::Removal).or(held),
            ))
        })?;
        let booked = booking.keep();
        let ticket = popped.ticket;
        Some(Claim {
            item: self.vacate(popped),
            ticket,
            expired: booked == Some(Booked::Removal),
        })
    }

    /// Does the books for a ticket that the store could not show beforehand.
    #[cold]
    fn book_late(&self, ticket: Ticket) {
        if ticket.holds_place() {
            self.limit.hold();
        }
        self.unweigh(ticket.weight);
    }

    /// Tells the senders that an item has gone.
    fn vacate(&self, popped: Popped<T>) -> T {
        self.unweigh(popped.ticket.weight);
        self.announce_room(popped.serial, 1);
        popped.item
    }

    /// Tells the senders that `count` items have gone, from `serial` on. Those in a patient sleep
    /// are left in it while some other sender keeps the queue going.
    #[inline]
    fn announce_room(&self, serial: u64, count: usize) {
        let taken = serial + count as u64;
        if self.senders.is_due(taken) {
            let is_supplied = self.store.sent() != self.tally.sent_at_block.load(Relaxed);
            if !(is_supplied && self.senders.postpone(taken + POSTPONEMENT)) {
                self.senders.notify_claimed(taken, count);
            }
        }
    }

    pub(super) fn unweigh(&self, weight: u64) {
        if let Some(scale) = &self.scale {
            scale.subtract(weight);
            // All, since there is no telling whose item fits now.
            self.senders.notify_all();
        }
    }

    /// Gives up a place that a delivered item [held](super::Terms::holds_place).
    pub fn release(&self) {
        self.limit.release();
        self.announce_release();
    }

    fn announce_release(&self) {
        self.senders.notify(self.store.taken(), 1);
    }

    /// Marks a claim that was kept for a while as expired, if it has since outstayed `max_wait`.
    /// Like any expired item it then holds no place.
    pub fn reconsider(&self, claim: &mut Claim<T>) {
        if !claim.expired && self.is_expired(claim.ticket) {
            claim.expired = true;
            Booking::new(self, Some(Booked::Removal)).keep();
            if claim.ticket.holds_place() {
                self.release();
            }
        }
    }

    /// Hands over a claimed item, or discards it if it has expired.
    #[inline(always)]
    pub fn settle(&self, claim: Claim<T>, sink: &dyn Discard<T>) -> Option<Delivery<T>> {
        if claim.expired {
            sink.discard(claim.item, DropReason::Expired);
            return None;
        }
        let span = if claim.ticket.is_none() {
            0
        } else {
            self.measure(claim.ticket)
        };
        Some(Delivery {
            item: claim.item,
            span,
        })
    }

    /// Records a delivered item if it is a sample, and returns its span.
    #[cold]
    fn measure(&self, ticket: Ticket) -> u32 {
        if ticket.span() > 0 {
            let now = self.now();
            self.waits.record(
                ticket.age(now),
                ticket.span(),
                self.epoch + Duration::from_nanos(now),
            );
            self.steer(|pace| pace.took(now, self.delivered(), self.receivers.is_attended()));
        }
        ticket.span()
    }

    /// The short path of [`try_take`](Self::try_take).
    #[inline(always)]
    pub(crate) fn try_take_plain(&self) -> Option<T> {
        // An item that can expire never takes this path.
        let settle = |Claim { item, ticket, .. }| {
            self.measure(ticket);
            item
        };
        self.take_plain(|| true, |item| item, settle)
    }

    /// Takes the oldest item without waiting.
    pub(crate) fn try_take(&self, sink: &dyn Discard<T>) -> Result<T, Miss> {
        while let Some(claim) = self.claim() {
            if let Some(delivery) = self.settle(claim, sink) {
                return Ok(delivery.item);
            }
        }
        self.note_empty();
        Err(if self.store.is_finished() {
            Miss::Closed
        } else {
            Miss::NotYet
        })
    }

    /// Waits for an item, once [`try_take`](Self::try_take) has found none.
    pub(crate) fn take_waiting(&self, timeout: Timeout, sink: &dyn Discard<T>) -> Result<T, Miss> {
        let deadline = timeout.deadline();
        loop {
            let claim = self
                .receivers
                .wait(&mut Arrival(self), deadline)
                .ok_or(Miss::NotYet)?;
            if let Some(delivery) = self.settle(claim.ok_or(Miss::Closed)?, sink) {
                return Ok(delivery.item);
            }
        }
    }

    /// Appends up to `most` items that are ready now, and returns how many.
    pub(crate) fn take_ready(
        &self,
        into: &mut Vec<T>,
        most: usize,
        sink: &dyn Discard<T>,
    ) -> usize {
        /// Room is made before items are claimed, this much at a time, since `most` may be huge.
        const STEP: usize = 256;
        let start = into.len();
        while into.len() - start < most && self.store.peek().is_some() {
            let wanted = (most - (into.len() - start)).min(STEP);
            into.reserve(wanted);
            let run = self.store.pop_run(wanted, |item, ticket| {
                into.push(item);
                if !ticket.is_none() {
                    self.book_late(ticket);
                    self.measure(ticket);
                }
            });
            let Some((serial, count)) = run else {
                let delivery = self
                    .claim_ticketed()
                    .and_then(|claim| self.settle(claim, sink));
                into.extend(delivery.map(|delivery| delivery.item));
                continue;
            };
            self.announce_room(serial, count);
        }
        into.len() - start
    }

    /// Removes the oldest item undelivered, if `chosen` says so of its serial and ticket.
    pub(super) fn remove_if(&self, chosen: impl Fn(u64, Ticket) -> bool) -> Option<T> {
        let book = |serial, ticket| {
            chosen(serial, ticket).then(|| Booking::new(self, Some(Booked::Removal)))
        };
        let (popped, booking) = self.store.pop_if(book)?;
        booking.keep();
        let item = self.vacate(popped);
        if self.store.is_finished() {
            // No receiver saw the last item go, so none would tell the others.
            self.receivers.notify_all();
        }
        Some(item)
    }

    /// Discards the items that have outstayed `max_wait`.
    pub(super) fn expire(&self, sink: &dyn Discard<T>) {
        // Only those here now: the handler may send more.
        let end = self.store.sent();
        while let Some(item) =
            self.remove_if(|serial, ticket| serial < end && self.is_expired(ticket))
        {
            sink.discard(item, DropReason::Expired);
        }
    }

    /// Whether the oldest item has outstayed `max_wait`.
    pub fn has_expired_item(&self) -> bool {
        self.max_wait.is_some()
            && self
                .store
                .peek()
                .is_some_and(|oldest| self.is_expired(oldest))
    }

    fn is_expired(&self, ticket: Ticket) -> bool {
        self.max_wait
            .is_some_and(|max_wait| !ticket.is_none() && ticket.age(self.now()) > max_wait)
    }

    /// Discards as `Cancelled` the items that can be taken now.
    pub fn cancel_ready(&self, sink: &dyn Discard<T>) {
        while let Some(item) = self.remove_if(|_, _| true) {
            sink.discard(item, DropReason::Cancelled);
        }
    }

    /// Closes, and discards everything, waiting for any sender that is in mid-operation.
    pub(crate) fn cancel_all(&self, sink: &dyn Discard<T>) {
        self.close();
        self.cancel_ready(sink);
        while !self.store.is_finished() {
            nap();
            self.cancel_ready(sink);
        }
    }

    /// Whether a take would now find an item, or that none will ever come.
    pub(crate) fn can_take(&self) -> bool {
        self.store.peek().is_some() || self.store.is_finished()
    }

    /// When a receiver that is listed and has found nothing must look again although nobody has
    /// woken it.
    pub fn retry_take_at(&self) -> Option<Instant> {
        (!self.is_empty()).then(|| retry_soon(|| self.store.peek().is_some() || self.is_empty()))
    }

    /// How many waiting receivers could go on.
    pub(crate) fn receiver_surplus(&self) -> usize {
        if self.store.is_closed() {
            usize::MAX
        } else {
            self.len()
        }
    }

    /// Tells `target_wait` that a receiver came for an item and found none.
    #[inline]
    pub fn note_empty(&self) {
        if self.pacer.as_ref().is_some_and(|pacer| pacer.is_timing()) {
            self.steer(|pace| pace.starved(self.now(), self.delivered()));
        }
    }

    /// Notes that a receiver is going to sleep, which no sender then should.
    pub fn note_quiet(&self) {
        self.meter.pause();
        if self.senders.is_due(WaitList::URGENT) && self.is_empty() {
            self.senders.pass_on(WaitList::URGENT, || self.room());
        }
    }

    /// How long a receiver that has just emptied the buffer should leave it alone. Looking again
    /// at once would take from a fast producer each cache line that it is about to write.
    pub fn hold_off(&self) -> Duration {
        let taken = self.store.taken();
        let streak = taken.saturating_sub(self.dry_at.load(Relaxed));
        self.dry_at.store(taken, Relaxed);
        if streak < STREAK {
            return Duration::ZERO;
        }
        self.hold_off_time()
            .min(HOLD_OFF_PER_ITEM.saturating_mul(u32::try_from(streak).unwrap_or(u32::MAX)))
    }

    pub(super) fn hold_off_time(&self) -> Duration {
        let slots = self.capacity().unwrap_or(MAX_CAPACITY);
        let per_slot = if size_of::<T>() <= size_of::<u64>() {
            HOLD_OFF_PER_SMALL_SLOT
        } else {
            HOLD_OFF_PER_SLOT
        };
        (per_slot * slots as u32).min(LONGEST_HOLD_OFF)
    }
}

/// A blocked receiver's goal: an item, or `None` when there will be no more.
struct Arrival<'a, T>(&'a Buffer<T>);

impl<T> Goal for Arrival<'_, T> {
    type Output = Option<Claim<T>>;

    #[inline]
    fn attempt(&mut self) -> Option<Self::Output> {
        let claim = self.0.claim();
        (claim.is_some() || self.0.store.is_finished()).then_some(claim)
    }

    fn surplus(&self) -> usize {
        self.0.receiver_surplus()
    }

    fn traffic(&self) -> u64 {
        self.0.traffic()
    }

    fn is_peer_searching(&self) -> bool {
        self.0.senders.has_searcher()
    }

    fn hold_off(&self) -> Duration {
        self.0.hold_off()
    }

    fn before_sleep(&self) -> Option<Instant> {
        self.0.note_quiet();
        // A rival may have taken the last item since the attempt, and tells nobody.
        let ended = || self.0.store.is_finished().then(Instant::now);
        self.0.retry_take_at().or_else(ended)
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::sync::Arc;

    use super::{Booked, Booking};
    use crate::Overflow;
    use crate::buffer::{Buffer, Config};
    use crate::wait::{Order, WaitList};

    #[test]
    fn an_item_that_is_counted_twice_sets_off_no_policy() {
        let config = Config {
            capacity: Some(2),
            overflow: Overflow::Fail,
            ..Config::default()
        };
        let buffer = Buffer::new(&config, Arc::new(WaitList::new(Order::Oldest))).unwrap();
        let put = || buffer.put_if_room((), |()| ()).unwrap();
        put();
        let lost = Booking::new(&buffer, Some(Booked::HeldPlace));
        assert!(!buffer.can_put(0) && !buffer.is_refusing(0));
        drop(lost);
        let won = Booking::new(&buffer, Some(Booked::HeldPlace));
        assert!(buffer.claim().is_some());
        won.keep();
        put();
        assert!(buffer.is_refusing(0));
    }
}
