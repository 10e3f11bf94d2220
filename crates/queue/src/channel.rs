//! What a queue's senders and receivers share, and the one place that tells its flavours apart
//! for calls that do not wait on several things.

use std::io;
use std::os::fd::BorrowedFd;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::{Arc, OnceLock};
use std::task::Waker;
use std::time::Instant;

use crossbeam_utils::CachePadded;

use crate::buffer::{Buffer, Config};
use crate::clock::{Clock, Schedule};
use crate::descriptor::Descriptor;
use crate::error::{BuildError, LimitError, Refusal};
use crate::policy::{Discard, DropHandler, DropReason, Drops, Overflow};
use crate::rendezvous::Rendezvous;
use crate::stats::Stats;
use crate::store::Miss;
use crate::sync::AtomicUsize;
use crate::wait::{Order, Timeout, WaitList, Watch};

pub(crate) type Weigh<T> = Box<dyn Fn(&T) -> u64 + Send + Sync>;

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

    /// Returns whether it was the last. AcqRel puts the others' calls before what it then does.
    pub(crate) fn remove(&self) -> bool {
        self.0.fetch_sub(1, AcqRel) == 1
    }
}

/// The entry of a future or a select among those who wait for an item.
#[derive(Debug, Default)]
pub(crate) struct ItemWatch {
    watch: Watch,
    /// How many items `target_wait` has been told that it would take, or 0.
    asked: usize,
}

pub(crate) struct Channel<T> {
    pub(crate) flavor: Flavor<T>,
    pub(crate) overflow: Overflow,
    pub(crate) receivers: Arc<WaitList>,
    weigh: Option<Weigh<T>>,
    descriptor: OnceLock<Descriptor>,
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
            descriptor: OnceLock::new(),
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
            Flavor::Buffer(buffer) => {
                let mut item = slot.take().into_iter();
                let outcome = buffer.put(&mut item, weight, timeout, sink);
                *slot = item.next();
                outcome
            }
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

    pub(crate) fn reject(&self, refusal: Refusal) -> Refusal {
        self.rejected.fetch_add(1, Relaxed);
        refusal
    }

    /// Accepts an item and drops it at once.
    pub(crate) fn shed(&self, item: T, reason: DropReason) {
        self.shed.fetch_add(1, Relaxed);
        self.drops.discard(item, reason);
    }

    /// Takes an item without waiting.
    #[inline(always)]
    pub(crate) fn try_recv(&self) -> Result<T, Miss> {
        self.recv_plain().map_or_else(|| self.try_recv_slowly(), Ok)
    }

    /// The short path. Through `and_then` it would not be inlined in a build for size.
    #[inline(always)]
    fn recv_plain(&self) -> Option<T> {
        self.buffer()?.try_take_plain()
    }

    #[inline(never)]
    fn try_recv_slowly(&self) -> Result<T, Miss> {
        match &self.flavor {
            Flavor::Buffer(buffer) => buffer.try_take(&*self.drops),
            Flavor::Rendezvous(rendezvous) => rendezvous.try_take(),
            Flavor::Clock(clock) => clock.try_take(),
        }
    }

    #[inline(always)]
    pub(crate) fn recv(&self, timeout: Timeout) -> Result<T, Miss> {
        self.recv_plain()
            .map_or_else(|| self.recv_first(timeout, 1), Ok)
    }

    /// Takes an item, for a receiver that would take up to `asked` in all.
    #[inline(never)]
    pub(crate) fn recv_first(&self, timeout: Timeout, asked: usize) -> Result<T, Miss> {
        let outcome = match (self.try_recv_slowly(), &self.flavor) {
            (outcome @ (Ok(_) | Err(Miss::Closed)), _) => return outcome,
            _ if timeout == Timeout::NoWait => Err(Miss::NotYet),
            (_, Flavor::Buffer(buffer)) => buffer.take_waiting(timeout, asked, &*self.drops),
            (_, Flavor::Rendezvous(rendezvous)) => rendezvous.take(timeout),
            (_, Flavor::Clock(clock)) => clock.take(timeout),
        };
        outcome.inspect_err(|_| self.found_nothing())
    }

    /// Notes that a receive is about to tell its caller that there is nothing.
    #[inline]
    pub(crate) fn found_nothing(&self) {
        if let Some(descriptor) = self.descriptor.get() {
            descriptor.arm(self);
        }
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
        into.extend(std::iter::from_fn(|| self.try_recv().ok()).take(asked - held));
        held + into.len() - start
    }

    /// Has `waker` woken when there may be an item, for a future or a select that would take `asked`.
    pub(crate) fn listen_for_item(&self, watch: &mut ItemWatch, waker: &Waker, asked: usize) {
        if let Some(buffer) = self.buffer().filter(|_| watch.asked == 0) {
            watch.asked = asked;
            buffer.steer(|consumers, at| consumers.begin_wait(at, asked));
        }
        watch.watch.listen(&self.receivers, waker);
    }

    /// Undoes [`listen_for_item`](Self::listen_for_item), and passes on a wake-up that was not used.
    #[inline]
    pub(crate) fn stop_listening(&self, watch: &mut ItemWatch) {
        watch
            .watch
            .leave(&self.receivers, || self.receiver_surplus());
        if let (asked @ 1.., Some(buffer)) = (std::mem::take(&mut watch.asked), self.buffer()) {
            buffer.steer(|consumers, at| consumers.end_wait(at, asked));
        }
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

    pub(crate) fn fd(&self) -> io::Result<BorrowedFd<'_>> {
        if let Some(descriptor) = self.descriptor.get() {
            return Ok(descriptor.fd());
        }
        let new = Descriptor::new(self)?;
        let descriptor = self.descriptor.get_or_init(|| new);
        descriptor.arm(self);
        Ok(descriptor.fd())
    }

    pub(crate) fn close(&self) -> bool {
        each_flavor!(self, flavor => flavor.close())
    }

    /// For the last receiver: closes, and drops what is queued.
    pub(crate) fn abandon(&self) {
        match self.buffer() {
            Some(buffer) => buffer.cancel_all(&*self.drops),
            None => drop(self.close()),
        }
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
