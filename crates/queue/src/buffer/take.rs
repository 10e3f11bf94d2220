//! The receivers' side of a buffer: taking items, expiring them, and waiting for them.
//!
//! Taking has two steps. [`Buffer::claim`] runs no user's code, so a searcher may call it.
//! [`Buffer::settle`] does the measuring, and calls the drop handler if the item has expired.
//!
//! Off the short path an item goes straight to the caller's `slot`, an empty `Option`. A debug build
//! takes stack for each move of a value, and returning a large item through every layer would overflow it.

use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::time::{Duration, Instant};

use super::{Buffer, MAX_CAPACITY};
use crate::backoff::{nap, retry_soon, spin_for_peer};
use crate::policy::{Discard, DropReason};
use crate::store::{Miss, Occupant, Ticket};
use crate::sync::AtomicU64;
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

/// What is known of an item that has left the store, and has yet to be [settled](Buffer::settle).
#[derive(Clone, Copy, Debug)]
#[must_use]
pub(super) struct Claim {
    /// Whether it was sampled, and when; see [`Ticket`].
    pub(super) ticket: Ticket,
    expired: bool,
}

/// An item that is now the receiver's.
#[derive(Debug)]
pub struct Delivery<T> {
    /// The item.
    pub item: T,
    /// If it is a sample, how many items it stands for; else 0.
    pub span: u32,
    /// If it is a sample, the nanoseconds that it has waited.
    pub waited: u64,
}

/// Counts an item as removed before it leaves the store, and takes that back if the item stays.
struct Removal<'a>(&'a AtomicU64);

impl<'a> Removal<'a> {
    fn new<T>(buffer: &'a Buffer<T>) -> Self {
        // AcqRel: the store's own ordering carries it to whoever sees the item gone.
        buffer.tally.removed.fetch_add(1, AcqRel);
        Self(&buffer.tally.removed)
    }

    fn keep(self) {
        std::mem::forget(self);
    }
}

impl Drop for Removal<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, AcqRel);
    }
}

impl<T> Buffer<T> {
    /// Moves the oldest item to `slot`, if it is there to be taken and `admits` its serial.
    #[inline]
    pub(super) fn claim(
        &self,
        admits: impl Fn(u64) -> bool + Copy,
        slot: &mut Option<T>,
    ) -> Option<Claim> {
        let plain = (self.store).claim_one(admits, |first| self.vacate(first, slot));
        match plain {
            Some(ticket) => Some(Claim {
                ticket,
                expired: false,
            }),
            None if self.store.may_pop() => self.claim_ticketed(&admits, slot),
            None => None,
        }
    }

    /// The short path of [`claim`](Self::claim). If the oldest item needs nothing more it goes straight
    /// to `consume`; else it goes to `settle` with its ticket. The item is read only once its way is known,
    /// which saves copies of it. If this finds nothing, go on with `claim`.
    #[inline(always)]
    pub(super) fn take_plain<R>(
        &self,
        admits: impl Fn(u64) -> bool,
        consume: impl FnOnce(T) -> R,
        settle: impl FnOnce(T, Ticket) -> R,
    ) -> Option<R> {
        self.store.claim_one(
            admits,
            #[inline(always)]
            |first| {
                let (serial, ticket) = (first.serial, first.ticket);
                if ticket.is_none() && !self.senders.is_due(serial + 1) {
                    consume(first.take())
                } else {
                    let item = first.take();
                    self.announce_departure(serial, ticket);
                    settle(item, ticket)
                }
            },
        )
    }

    #[cold]
    fn claim_ticketed(&self, admits: &dyn Fn(u64) -> bool, slot: &mut Option<T>) -> Option<Claim> {
        let (first, removal) = self.store.pop_if(|serial, ticket| {
            admits(serial).then(|| self.is_expired(ticket).then(|| Removal::new(self)))
        })?;
        Some(Claim {
            expired: removal.map(Removal::keep).is_some(),
            ticket: self.vacate(first, slot),
        })
    }

    /// Moves an item to `slot`, tells the senders that it has gone, and returns its ticket.
    #[inline]
    fn vacate(&self, occupant: Occupant<'_, T>, slot: &mut Option<T>) -> Ticket {
        let (serial, ticket) = (occupant.serial, occupant.ticket);
        occupant.move_to(slot);
        self.announce_departure(serial, ticket);
        ticket
    }

    #[inline(never)]
    fn announce_departure(&self, serial: u64, ticket: Ticket) {
        if !ticket.is_none() {
            self.unweigh(ticket.weight);
        }
        self.announce_room(serial, 1);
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

    /// Returns true if the claimed item in `slot` is to be handed over. If it has expired it is discarded.
    #[inline]
    fn settle(&self, claim: Claim, slot: &mut Option<T>, sink: &dyn Discard<T>) -> bool {
        if claim.expired {
            sink.discard_from(slot, DropReason::Expired);
        } else if !claim.ticket.is_none() {
            self.measure_one(claim.ticket);
        }
        !claim.expired
    }

    /// Hands over a claimed item to an owner that keeps its own record of waits.
    #[inline(always)]
    pub(super) fn deliver(&self, item: T, ticket: Ticket) -> Delivery<T> {
        let (span, waited) = (ticket.span(), self.wait_of(ticket));
        Delivery { item, span, waited }
    }

    /// How long an item has waited if it is a sample, and else 0.
    #[inline(always)]
    pub(super) fn wait_of(&self, ticket: Ticket) -> u64 {
        match ticket.span() {
            0 => 0,
            _ => ticket.age(self.now()),
        }
    }

    /// Records the wait of a delivered item if it is a sample.
    #[cold]
    fn measure(&self, ticket: Ticket) {
        if ticket.span() > 0 {
            let now = self.now();
            let time = self.epoch + Duration::from_nanos(now);
            self.waits.record(ticket.age(now), ticket.span(), time);
        }
    }

    /// The same for an item that was taken alone, of which `target_wait` then hears too.
    #[cold]
    fn measure_one(&self, ticket: Ticket) {
        self.measure(ticket);
        if ticket.span() > 0 {
            self.steer(|consumers, at| consumers.took(at, 1, 1));
        }
    }

    /// The short path of [`try_take`](Self::try_take).
    #[inline(always)]
    pub(crate) fn try_take_plain(&self) -> Option<T> {
        // An item that can expire never takes this path.
        let settle = |item, ticket| {
            self.measure_one(ticket);
            item
        };
        self.take_plain(|_| true, |item| item, settle)
    }

    /// Moves the oldest item to `slot` without waiting.
    pub(crate) fn try_take(&self, slot: &mut Option<T>, sink: &dyn Discard<T>) -> Result<(), Miss> {
        while let Some(claim) = self.claim(|_| true, slot) {
            if self.settle(claim, slot, sink) {
                return Ok(());
            }
        }
        self.note_empty();
        Err(if self.store.is_finished() {
            Miss::Closed
        } else {
            Miss::NotYet
        })
    }

    /// Waits for an item, once [`try_take`](Self::try_take) has found none. The caller would take
    /// up to `asked` in all.
    pub(crate) fn take_waiting(
        &self,
        slot: &mut Option<T>,
        timeout: Timeout,
        asked: usize,
        sink: &dyn Discard<T>,
    ) -> Result<(), Miss> {
        let deadline = timeout.deadline();
        loop {
            self.steer(|consumers, at| consumers.begin_wait(at, asked));
            let claim = self.receivers.wait(&mut Arrival(self, slot), deadline);
            self.steer(|consumers, at| consumers.end_wait(at, asked));
            let claim = claim.ok_or(Miss::NotYet)?.ok_or(Miss::Closed)?;
            if self.settle(claim, slot, sink) {
                return Ok(());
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
        while into.len() - start < most && self.store.may_pop() {
            let wanted = (most - (into.len() - start)).min(STEP);
            into.reserve(wanted);
            let run = self.store.pop_run(wanted, |item, ticket| {
                into.push(item);
                if !ticket.is_none() {
                    self.unweigh(ticket.weight);
                    self.measure(ticket);
                }
            });
            let Some((serial, count)) = run else {
                let mut slot = None;
                match self.claim_ticketed(&|_| true, &mut slot) {
                    Some(claim) if claim.expired => {
                        sink.discard_from(&mut slot, DropReason::Expired)
                    }
                    Some(claim) => self.measure(claim.ticket),
                    None => break,
                }
                if let Some(item) = slot {
                    into.push(item);
                }
                continue;
            };
            self.announce_room(serial, count);
        }
        into.len() - start
    }

    /// Claims the oldest item, not to be delivered, if `chosen` says so of its serial and ticket. It
    /// wakes nobody.
    pub(super) fn evict_if(&self, chosen: impl Fn(u64, Ticket) -> bool) -> Option<Occupant<'_, T>> {
        let count = |serial, ticket| chosen(serial, ticket).then(|| Removal::new(self));
        let (first, removal) = self.store.pop_if(count)?;
        removal.keep();
        Some(first)
    }

    /// Like [`evict_if`](Self::evict_if), but moves the item to `slot` and tells those concerned.
    /// Returns whether there was one.
    pub(super) fn remove_if(
        &self,
        chosen: impl Fn(u64, Ticket) -> bool,
        slot: &mut Option<T>,
    ) -> bool {
        let Some(first) = self.evict_if(chosen) else {
            return false;
        };
        self.vacate(first, slot);
        if self.store.is_finished() {
            // No receiver saw the last item go, so none would tell the others.
            self.receivers.notify_all();
        }
        true
    }

    /// Discards the oldest items for as long as they can be taken, and are `chosen`.
    fn discard_while(
        &self,
        chosen: impl Fn(u64, Ticket) -> bool,
        reason: DropReason,
        sink: &dyn Discard<T>,
    ) {
        let mut slot = None;
        while self.remove_if(&chosen, &mut slot) {
            sink.discard_from(&mut slot, reason);
        }
    }

    /// Discards the items that have outstayed `max_wait`.
    pub(super) fn expire(&self, sink: &dyn Discard<T>) {
        // Only those here now: the handler may send more.
        let end = self.store.sent();
        let has_expired = |serial, ticket| serial < end && self.is_expired(ticket);
        self.discard_while(has_expired, DropReason::Expired, sink);
    }

    /// Whether the oldest item has outstayed `max_wait`.
    pub(crate) fn has_expired_item(&self) -> bool {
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

    /// Closes, and discards everything, waiting for any sender that is in mid-operation.
    pub(crate) fn cancel_all(&self, sink: &dyn Discard<T>) {
        self.close();
        self.discard_while(|_, _| true, DropReason::Cancelled, sink);
        while !self.store.is_finished() {
            nap();
            self.discard_while(|_, _| true, DropReason::Cancelled, sink);
        }
    }

    /// Whether a take would now find an item, or that none will ever come.
    pub(crate) fn can_take(&self) -> bool {
        self.store.peek().is_some() || self.store.is_finished()
    }

    /// A count that rises whenever a take stops being possible. It first lets a sender that is in
    /// mid-operation finish, unless that was preempted: items that are complete may be behind it.
    pub(crate) fn take_version(&self) -> u64 {
        spin_for_peer(|| (self.is_empty() || self.can_take()).then_some(()));
        self.store.taken()
    }

    /// When a receiver that is listed and has found nothing must look again although nobody has
    /// woken it.
    pub(crate) fn retry_take_at(&self) -> Option<Instant> {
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

    /// Notes that a receiver is going to sleep, which no sender then should.
    pub(crate) fn note_quiet(&self) {
        self.entry.meter.pause();
        if self.senders.is_due(WaitList::URGENT) && self.is_empty() {
            self.senders.pass_on(WaitList::URGENT, || self.room());
        }
    }

    /// How long a receiver that has just emptied the buffer should leave it alone. Looking again
    /// at once would take from a fast producer each cache line that it is about to write.
    pub(crate) fn hold_off(&self) -> Duration {
        let taken = self.store.taken();
        let streak = taken.saturating_sub(self.tally.dry_at.load(Relaxed));
        self.tally.dry_at.store(taken, Relaxed);
        self.hold_off_after(streak)
    }

    /// The same, for a receiver that found `streak` items in a row.
    pub(super) fn hold_off_after(&self, streak: u64) -> Duration {
        if streak < STREAK {
            return Duration::ZERO;
        }
        self.hold_off_time()
            .min(HOLD_OFF_PER_ITEM.saturating_mul(u32::try_from(streak).unwrap_or(u32::MAX)))
    }

    /// The longest that either side holds off.
    pub(crate) fn hold_off_time(&self) -> Duration {
        let slots = self.capacity().unwrap_or(MAX_CAPACITY);
        let per_slot = if size_of::<T>() <= size_of::<u64>() {
            HOLD_OFF_PER_SMALL_SLOT
        } else {
            HOLD_OFF_PER_SLOT
        };
        (per_slot * slots as u32).min(LONGEST_HOLD_OFF)
    }
}

/// A blocked receiver's goal: an item in its slot, or `None` when there will be no more.
struct Arrival<'a, T>(&'a Buffer<T>, &'a mut Option<T>);

impl<T> Goal for Arrival<'_, T> {
    type Output = Option<Claim>;

    #[inline]
    fn attempt(&mut self) -> Option<Self::Output> {
        let claim = self.0.claim(|_| true, self.1);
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
