//! A buffer without policies, for an owner that has its own and keeps some items elsewhere.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::room::low_water;
use super::{Buffer, Config, Delivery, Meter};
use crate::error::BuildError;
use crate::store::Miss;
use crate::wait::WaitList;

/// A first-in-first-out queue that any number of threads use without a lock. It numbers its items
/// from 0 (their *serial*), times a sample of their waits, and wakes those who wait for an item or for room.
/// It never drops an item, and is never closed.
///
/// Its owner can [`suspend`](Self::suspend) the senders. Until it [resumes](Self::resume_with) them
/// the queue only shrinks, so the owner can judge the room exactly. Those two calls,
/// [`evict_if`](Self::evict_if) and [`set_limit`](Self::set_limit) wake nobody, and are meant to be
/// made under one lock of the owner's.
#[derive(Debug)]
pub struct Fifo<T>(Buffer<T>);

/// An item that was taken out undelivered, with what its owner needs to keep it elsewhere.
#[derive(Debug)]
pub struct Evicted<T> {
    /// The item.
    pub item: T,
    /// How many items were sent before it.
    pub serial: u64,
    /// If it is a sample, how many items it stands for; else 0.
    pub span: u32,
    /// If it is a sample, the nanoseconds that it has waited.
    pub waited: u64,
}

impl<T> Fifo<T> {
    /// A queue whose receivers wait on `receivers`. A capacity of `None` is unbounded.
    ///
    /// # Errors
    ///
    /// The capacity is out of range, or there is no memory for it.
    pub fn new(capacity: Option<usize>, receivers: Arc<WaitList>) -> Result<Self, BuildError> {
        let config = Config {
            capacity,
            ..Config::default()
        };
        let mut buffer = Buffer::new(&config, receivers)?;
        buffer.entry.meter = Meter::thorough();
        Ok(Self(buffer))
    }

    /// One quick attempt to queue `convert(value)`, which returns its serial. If it fails, go on with
    /// [`put`](Self::put).
    ///
    /// # Errors
    ///
    /// The value, untouched.
    #[inline(always)]
    pub fn put_quickly<V>(&self, value: V, convert: impl FnOnce(V) -> T) -> Result<u64, V> {
        self.0.put_plain_at(value, convert)
    }

    /// Queues at least one of `items`, which has as many as it says and runs no user's code.
    /// Returns the serial of the first.
    ///
    /// # Errors
    ///
    /// `Closed` while senders are suspended. `NotYet` if it is full, or if a receiver is still
    /// emptying the next slot.
    #[inline]
    pub fn put<I: ExactSizeIterator<Item = T> + ?Sized>(&self, items: &mut I) -> Result<u64, Miss> {
        self.0.insert(items, 0).inspect_err(|_| self.0.note_full())
    }

    /// Refuses senders until [`resume_with`](Self::resume_with) succeeds. Returns how many items
    /// were [`sent`](Self::sent) before.
    pub fn suspend(&self) -> u64 {
        self.0.store.suspend();
        self.sent()
    }

    /// Like [`put`](Self::put), but gets past a suspension and ends it.
    pub fn resume_with<I: ExactSizeIterator<Item = T> + ?Sized>(
        &self,
        items: &mut I,
    ) -> Option<u64> {
        Some(self.0.push::<true, _>(items, items.len(), 0).ok()?.0)
    }

    /// Has senders stop at `limit` items, which may be 0. A lower limit binds only the sends that
    /// begin afterwards, so it is exact only if it is set during a suspension.
    #[inline]
    pub fn set_limit(&self, limit: usize) {
        self.0.entry.limit.set(limit as u64);
    }

    /// One quick attempt at [`take_if`](Self::take_if). Most items go to `consume`, with no copy
    /// on the way, and the others to `deliver`. If it finds nothing, go on with `take_if`.
    #[inline(always)]
    pub fn take_quickly(
        &self,
        admits: impl Fn(u64) -> bool,
        consume: impl FnOnce(T),
        deliver: impl FnOnce(Delivery<T>),
    ) -> bool {
        let settle = |item, ticket| deliver(self.0.deliver(item, ticket));
        self.0.take_plain(admits, consume, settle).is_some()
    }

    /// Takes the oldest item, if it is ready and `admits` its serial. `admits` sees all that the
    /// item's sender had done by the time of the send.
    #[inline]
    pub fn take_if(&self, admits: impl Fn(u64) -> bool + Copy) -> Option<Delivery<T>> {
        let mut slot = None;
        let claim = self.0.claim(admits, &mut slot)?;
        Some(self.0.deliver(slot?, claim.ticket))
    }

    /// Like [`take_if`](Self::take_if), for an item that is not to count as delivered.
    pub fn evict_if(&self, admits: &dyn Fn(u64) -> bool) -> Option<Evicted<T>> {
        let first = self.0.evict_if(|serial, _| admits(serial))?;
        let (serial, ticket, item) = (first.serial, first.ticket, first.take());
        let (span, waited) = (ticket.span(), self.0.wait_of(ticket));
        Some(Evicted {
            item,
            serial,
            span,
            waited,
        })
    }
}

/// Counts.
impl<T> Fifo<T> {
    /// How many items were ever queued, which is the serial of the next.
    #[inline]
    pub fn sent(&self) -> u64 {
        self.0.store.sent()
    }

    /// How many items have left, which is the serial of the oldest.
    #[inline]
    pub fn taken(&self) -> u64 {
        self.0.store.taken()
    }

    /// How many items are queued, including those that a sender is still writing.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether [`len`](Self::len) is 0.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// How many more items the limit allows. If that is 0, it really was so during the call.
    pub fn room(&self) -> usize {
        self.0.room()
    }

    /// Whether every slot is in use. Unlike [`room`](Self::room) it leaves the receivers' position
    /// in their cache.
    #[inline]
    pub fn has_no_free_slot(&self) -> bool {
        let is_full = !self.0.store.has_free_slot();
        if is_full {
            self.0.note_full();
        }
        is_full
    }

    /// Notes a length that was seen, and returns the greatest that ever was.
    #[inline]
    pub fn raise_peak(&self, len: usize) -> u64 {
        self.0.entry.meter.raise_peak(len as u64)
    }
}

/// Waiting.
impl<T> Fifo<T> {
    /// Those who wait for room.
    pub fn senders(&self) -> &WaitList {
        &self.0.senders
    }

    /// Blocks a sender until an `attempt` succeeds (true) or until `deadline` (false). `len` is how
    /// many items it is waiting behind, wherever they are kept. Neither runs users' code.
    pub fn wait_for_room(
        &self,
        attempt: &mut dyn FnMut() -> bool,
        len: &dyn Fn() -> usize,
        deadline: Option<Instant>,
    ) -> bool {
        self.0.wait_for_room(attempt, len, 0, deadline)
    }

    /// Tells the senders that the limit has risen. They are now behind `len` items, out of `most`.
    #[inline]
    pub fn announce_room(&self, len: usize, most: usize) {
        let progress = match len <= low_water(most) {
            true => WaitList::URGENT,
            false => WaitList::EAGER_ONLY,
        };
        self.0.senders.pass_on(progress, || self.room());
    }

    /// How long a receiver that has just found nothing should wait before it looks again, having
    /// taken `others` items from elsewhere since the last time.
    pub fn hold_off(&self, others: u64) -> Duration {
        self.0.hold_off().max(self.0.hold_off_after(others))
    }

    /// How long a sender that has just found no room should wait before it looks again.
    pub fn hold_off_time(&self) -> Duration {
        self.0.hold_off_time()
    }

    /// Called by a receiver that is listed, and about to sleep. Returns when it must look again
    /// although nobody has woken it.
    pub fn before_sleep(&self) -> Option<Instant> {
        self.0.note_quiet();
        self.0.retry_take_at()
    }
}
