//! What a queue's senders and receivers share, and the one place that tells its flavours apart
//! for calls that do not wait on several things.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use crossbeam_utils::CachePadded;

use crate::buffer::{Buffer, Config};
use crate::clock::{Clock, Schedule};
use crate::descriptor::Descriptor;
use crate::error::{BuildError, LimitError, Refusal};
use crate::policy::{Discard, DropHandler, DropReason, Drops, Overflow};
use crate::pop_front::Single;
use crate::rendezvous::Rendezvous;
use crate::stats::Stats;
use crate::store::Miss;
use crate::sync::AtomicUsize;
use crate::wait::{Order, Timeout, WaitList};

pub(crate) type Weigh<T> = Box<dyn Fn(&T) -> u64 + Send + Sync>;

/// Whether items take the short paths, which pass them by value. A debug build takes stack for each
/// move of a value, so larger ones stay in their caller's slot. Their copying is most of their cost anyway.
pub(crate) const fn is_small<T>() -> bool {
    size_of::<T>() <= 1024
}

// A buffer is large, but it is also the usual flavour, and a box would cost it a load per item.
#[expect(clippy::large_enum_variant)]
pub(crate) enum Flavor<T> {
    Buffer(Buffer<T>),
    Rendezvous(Rendezvous<T>),
    Clock(Clock<T>),
}

macro_rules! each_flavor {
    ($channel:expr, $inner:ident => $call:expr) => {
        match &$channel.flavor {
            Flavor::Buffer($inner) => $call,
            Flavor::Rendezvous($inner) => $call,
            Flavor::Clock($inner) => $call,
        }
    };
}

/// The handles on one end of a queue.
pub(crate) struct Handles(AtomicUsize);

impl Handles {
    pub(crate) fn add(&self) {
        // Relaxed: as for `Arc`, the caller holds a handle, so the count cannot reach 0 meanwhile.
        self.0.fetch_add(1, Relaxed);
    }

    /// Adds one, unless the last has gone. Returns whether it did.
    pub(crate) fn add_if_any(&self) -> bool {
        // Relaxed: a count that was not 0 has closed nothing, and the caller's `remove` orders the rest.
        let add = |count: usize| (count > 0).then(|| count + 1);
        self.0.fetch_update(Relaxed, Relaxed, add).is_ok()
    }

    pub(crate) fn count(&self) -> usize {
        self.0.load(Acquire)
    }

    /// Returns whether it was the last. AcqRel puts the others' calls before what it then does.
    pub(crate) fn remove(&self) -> bool {
        self.0.fetch_sub(1, AcqRel) == 1
    }
}

pub(crate) struct Channel<T> {
    pub(crate) flavor: Flavor<T>,
    pub(crate) overflow: Overflow,
    pub(crate) receivers: Arc<WaitList>,
    weigh: Option<Weigh<T>>,
    pub(crate) item_descriptor: Descriptor,
    pub(crate) room_descriptor: Descriptor,
    /// Those who wait for the queue to close. Few queues have any, so the first makes the list.
    pub(crate) close_waiters: OnceLock<Box<WaitList>>,
    pub(crate) drops: CachePadded<Drops<T>>,
    /// Relaxed: these counts order nothing.
    rejected: AtomicU64,
    /// Items accepted only to be dropped, outside any policy.
    shed: AtomicU64,
    pub(crate) sending: Handles,
    pub(crate) receiving: Handles,
}

// The user's closures are called with no invariant broken, and their panics are contained or
// come before any change.
impl<T> std::panic::RefUnwindSafe for Channel<T> {}

impl<T> Channel<T> {
    pub(crate) fn new(
        config: &Config,
        on_drop: Option<DropHandler<T>>,
        weigh: Option<Weigh<T>>,
    ) -> Result<Arc<Self>, BuildError> {
        let receivers = Arc::new(WaitList::new(Order::Oldest));
        let flavor = match config.capacity {
            Some(0) => Flavor::Rendezvous(Rendezvous::new(Arc::clone(&receivers))),
            _ => Flavor::Buffer(Buffer::new(config, Arc::clone(&receivers))?),
        };
        let drops = CachePadded::new(Drops::new(on_drop));
        Ok(Arc::new(Self {
            overflow: config.overflow,
            weigh,
            drops,
            ..Self::over(flavor, receivers)
        }))
    }

    pub(crate) fn clock(schedule: Schedule, item: fn(Instant) -> T) -> Arc<Self> {
        let receivers = Arc::new(WaitList::new(Order::Oldest));
        let flavor = Flavor::Clock(Clock::new(schedule, item, Arc::clone(&receivers)));
        Arc::new(Self::over(flavor, receivers))
    }

    pub(crate) fn over(flavor: Flavor<T>, receivers: Arc<WaitList>) -> Self {
        Self {
            flavor,
            overflow: Overflow::Block,
            receivers,
            weigh: None,
            item_descriptor: Descriptor::default(),
            room_descriptor: Descriptor::default(),
            close_waiters: OnceLock::new(),
            drops: CachePadded::new(Drops::new(None)),
            rejected: AtomicU64::new(0),
            shed: AtomicU64::new(0),
            sending: Handles(AtomicUsize::new(0)),
            receiving: Handles(AtomicUsize::new(0)),
        }
    }

    #[inline(always)]
    pub(crate) fn buffer(&self) -> Option<&Buffer<T>> {
        match &self.flavor {
            Flavor::Buffer(buffer) => Some(buffer),
            _ => None,
        }
    }

    pub(crate) fn rendezvous(&self) -> Option<&Rendezvous<T>> {
        match &self.flavor {
            Flavor::Rendezvous(rendezvous) => Some(rendezvous),
            _ => None,
        }
    }

    pub(crate) fn is_timer(&self) -> bool {
        matches!(self.flavor, Flavor::Clock(_))
    }

    pub(crate) fn is_weighed(&self) -> bool {
        self.weigh.is_some()
    }

    /// Weighs an item. This may run the user's code, so it comes before anything else.
    pub(crate) fn weight_of(&self, item: &T) -> u64 {
        self.weigh.as_ref().map_or(0, |weigh| weigh(item))
    }

    /// Sends the item in `slot`, where it stays if it is refused. Counts no refusal.
    pub(crate) fn send(
        &self,
        slot: &mut Option<T>,
        weight: u64,
        timeout: Timeout,
    ) -> Result<(), Refusal> {
        self.send_with(slot, weight, timeout, &*self.drops)
    }

    pub(crate) fn send_with(
        &self,
        slot: &mut Option<T>,
        weight: u64,
        timeout: Timeout,
        sink: &dyn Discard<T>,
    ) -> Result<(), Refusal> {
        match &self.flavor {
            Flavor::Buffer(buffer) => buffer.put(&mut Single(slot), weight, timeout, sink),
            Flavor::Rendezvous(rendezvous) if timeout != Timeout::NoWait && self.may_wait() => {
                rendezvous.give(slot, timeout)
            }
            Flavor::Rendezvous(rendezvous) => {
                rendezvous.try_give(slot).map_err(|miss| match miss {
                    Miss::NotYet => Refusal::Full,
                    Miss::Closed => Refusal::Closed,
                })
            }
            Flavor::Clock(_) => unreachable!("a timer has no sender"),
        }
    }

    /// Whether a send that finds the queue full waits for room.
    pub(crate) fn may_wait(&self) -> bool {
        self.overflow == Overflow::Block && !self.drops.is_discarding()
    }

    /// Notes that a send is about to tell its caller that an item of `weight` is refused.
    pub(crate) fn reject(&self, refusal: Refusal, weight: u64) -> Refusal {
        self.rejected.fetch_add(1, Relaxed);
        if refusal.is_full() {
            self.found_no_room(weight);
        }
        refusal
    }

    /// Accepts an item and drops it at once.
    pub(crate) fn shed(&self, item: T, reason: DropReason) {
        self.shed.fetch_add(1, Relaxed);
        self.drops.discard(item, reason);
    }

    /// Takes an item without waiting, and leaves the descriptor as it is.
    #[inline(always)]
    pub(crate) fn try_recv(&self) -> Result<T, Miss> {
        self.recv_or(|slot| self.try_recv_slowly(slot))
    }

    /// Like [`try_recv`](Self::try_recv), for a caller that keeps the item in `slot` anyway.
    #[inline(always)]
    pub(crate) fn try_recv_into(&self, slot: &mut Option<T>) -> Result<(), Miss> {
        match const { is_small::<T>() } {
            true => self.try_recv().map(|item| *slot = Some(item)),
            false => self.try_recv_slowly(slot),
        }
    }

    #[inline(always)]
    pub(crate) fn recv(&self, timeout: Timeout) -> Result<T, Miss> {
        self.recv_or(|slot| self.recv_into(slot, timeout, 1))
    }

    /// Takes the short path, or else the item that `slowly` puts in a slot.
    #[inline(always)]
    fn recv_or(&self, slowly: impl FnOnce(&mut Option<T>) -> Result<(), Miss>) -> Result<T, Miss> {
        if const { is_small::<T>() } {
            // Through `and_then` it would not be inlined in a program built for size.
            if let Flavor::Buffer(buffer) = &self.flavor {
                if let Some(item) = buffer.try_take_plain() {
                    return Ok(item);
                }
            }
        }
        let mut slot = None;
        let miss = slowly(&mut slot).err();
        slot.ok_or(miss.unwrap_or(Miss::NotYet))
    }

    /// Moves an item to `slot` without waiting.
    #[inline(never)]
    fn try_recv_slowly(&self, slot: &mut Option<T>) -> Result<(), Miss> {
        match &self.flavor {
            Flavor::Buffer(buffer) => buffer.try_take(slot, &*self.drops),
            Flavor::Rendezvous(rendezvous) => rendezvous.try_take(slot),
            Flavor::Clock(clock) => clock.try_take(slot),
        }
    }

    /// Moves an item to `slot`, for a receiver that would take up to `asked` in all.
    #[inline(never)]
    pub(crate) fn recv_into(
        &self,
        slot: &mut Option<T>,
        timeout: Timeout,
        asked: usize,
    ) -> Result<(), Miss> {
        let outcome = match &self.flavor {
            _ if timeout == Timeout::NoWait => self.try_recv_slowly(slot),
            Flavor::Rendezvous(rendezvous) => rendezvous.take(slot, timeout),
            Flavor::Buffer(buffer) => match buffer.try_take(slot, &*self.drops) {
                Err(Miss::NotYet) => buffer.take_waiting(slot, timeout, asked, &*self.drops),
                outcome => outcome,
            },
            Flavor::Clock(clock) => clock.try_take(slot).or_else(|_| clock.take(slot, timeout)),
        };
        if outcome == Err(Miss::NotYet) {
            self.found_nothing();
        }
        outcome
    }

    /// Fills up a batch that has `held` items of the `asked`, with those that are ready now. Returns
    /// how many it then has.
    pub(crate) fn fill_batch(&self, into: &mut Vec<T>, held: usize, asked: usize) -> usize {
        if let Some(buffer) = self.buffer() {
            let size = held + buffer.take_ready(into, asked - held, &*self.drops);
            if size > 0 {
                buffer.steer(|consumers, at| consumers.took(at, size, asked));
            }
            return size;
        }
        let start = into.len();
        while held + into.len() - start < asked {
            let Ok(item) = self.try_recv() else { break };
            into.push(item);
        }
        held + into.len() - start
    }

    /// Whether a receive would now find an item, or that none will ever come.
    pub(crate) fn can_recv(&self) -> bool {
        each_flavor!(self, flavor => flavor.can_take())
    }

    /// How many waiting receivers could go on.
    pub(crate) fn receiver_surplus(&self) -> usize {
        self.buffer()
            .map_or_else(|| usize::from(self.can_recv()), Buffer::receiver_surplus)
    }

    /// When a waiting receiver must look again although nobody has woken it.
    pub(crate) fn retry_recv_at(&self) -> Option<Instant> {
        match &self.flavor {
            Flavor::Buffer(buffer) => buffer.retry_take_at(),
            Flavor::Rendezvous(_) => None,
            Flavor::Clock(clock) => clock.next(),
        }
    }

    /// A count that rises whenever a receive stops being possible.
    pub(crate) fn recv_version(&self) -> u64 {
        match &self.flavor {
            Flavor::Buffer(buffer) => buffer.take_version(),
            Flavor::Rendezvous(rendezvous) => rendezvous.version(),
            Flavor::Clock(clock) => clock.version(),
        }
    }

    /// A count that rises whenever a send stops being possible.
    pub(crate) fn send_version(&self) -> u64 {
        (self.buffer()).map_or_else(|| self.recv_version(), Buffer::put_version)
    }

    pub(crate) fn close(&self) -> bool {
        let was_open = each_flavor!(self, flavor => flavor.close());
        // That ended with a fence. A waiter has one between making the list and looking.
        (self.close_waiters.get()).inspect(|waiters| waiters.notify_all());
        was_open
    }

    /// For the last receiver: closes, and drops what is queued.
    pub(crate) fn abandon(&self) {
        self.close();
        self.buffer()
            .inspect(|buffer| buffer.cancel_all(&*self.drops));
    }

    pub(crate) fn is_closed(&self) -> bool {
        each_flavor!(self, flavor => flavor.is_closed())
    }

    pub(crate) fn len(&self) -> usize {
        match &self.flavor {
            Flavor::Buffer(buffer) => buffer.len(),
            Flavor::Rendezvous(_) => 0,
            Flavor::Clock(clock) => clock.len(),
        }
    }

    pub(crate) fn capacity(&self) -> Option<usize> {
        self.buffer()
            .map_or(Some(usize::from(self.is_timer())), Buffer::capacity)
    }

    pub(crate) fn limit(&self) -> Option<usize> {
        self.buffer().map_or(self.capacity(), Buffer::limit)
    }

    pub(crate) fn set_limit(&self, limit: usize) -> Result<(), LimitError> {
        self.buffer()
            .ok_or(LimitError { capacity: None })?
            .set_limit(limit)
    }

    pub(crate) fn stats(&self) -> Stats {
        // Fates before acceptances, so that no item is seen dropped and not accepted.
        let [dropped_overflow, dropped_expired, dropped_cancelled] = self.drops.counts();
        let stats = each_flavor!(self, flavor => flavor.stats());
        Stats {
            accepted: stats.accepted + self.shed.load(Relaxed),
            rejected: self.rejected.load(Relaxed),
            dropped: dropped_overflow + dropped_expired + dropped_cancelled,
            dropped_overflow,
            dropped_expired,
            dropped_cancelled,
            ..stats
        }
    }
}

/// The methods and traits that both ends of a queue have.
macro_rules! either_end {
    ($end:ident, $handles:ident) => {
        impl<T> $end<T> {
            pub(crate) fn new(channel: std::sync::Arc<$crate::channel::Channel<T>>) -> Self {
                channel.$handles.add();
                Self { channel }
            }

            /// Closes the queue: senders are refused, including those blocked now, and receivers
            /// get what was accepted and then an error. Returns whether it was open.
            pub fn close(&self) -> bool {
                self.channel.close()
            }

            /// Whether the queue is closed. It may still hold items.
            pub fn is_closed(&self) -> bool {
                self.channel.is_closed()
            }

            /// How many items are waiting.
            pub fn len(&self) -> usize {
                self.channel.len()
            }

            /// Whether no item is waiting. A rendezvous queue is always empty.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// Whether as many items are waiting as the [limit](Self::limit) allows. A rendezvous
            /// queue is always full.
            pub fn is_full(&self) -> bool {
                self.limit().is_some_and(|limit| self.len() >= limit)
            }

            /// The capacity that the queue was made with, or `None` if it is unbounded.
            pub fn capacity(&self) -> Option<usize> {
                self.channel.capacity()
            }

            /// The length at which the overflow policy applies now: the capacity, unless
            /// [`set_limit`](Self::set_limit) or `target_wait` has lowered it.
            pub fn limit(&self) -> Option<usize> {
                self.channel.limit()
            }

            /// Changes a bounded queue's limit. Raising it lets blocked senders go on. Lowering it
            /// drops nothing, but the next send finds the queue full and applies the policy.
            ///
            /// # Errors
            ///
            /// `limit` is not between 1 and the capacity, or the queue is not bounded.
            pub fn set_limit(&self, limit: usize) -> Result<(), $crate::LimitError> {
                self.channel.set_limit(limit)
            }

            /// How many senders the queue has, not counting weak ones. A timer has none.
            pub fn sender_count(&self) -> usize {
                self.channel.sending.count()
            }

            /// How many receivers the queue has.
            pub fn receiver_count(&self) -> usize {
                self.channel.receiving.count()
            }

            /// The queue's counters and measurements.
            pub fn stats(&self) -> $crate::Stats {
                self.channel.stats()
            }

            /// Whether both are handles on one queue.
            pub fn same_channel(&self, other: &Self) -> bool {
                std::sync::Arc::ptr_eq(&self.channel, &other.channel)
            }
        }

        impl<T> Clone for $end<T> {
            fn clone(&self) -> Self {
                Self::new(std::sync::Arc::clone(&self.channel))
            }
        }

        impl<T> std::fmt::Debug for $end<T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($end))
                    .field("len", &self.len())
                    .field("capacity", &self.capacity())
                    .field("closed", &self.is_closed())
                    .finish()
            }
        }
    };
}
pub(crate) use either_end;
