//! A queue with room in it: a store, its limits, its overflow policy and its counters.
//!
//! A channel is made of this, and so is a pool's [`Fifo`]. An item that is not timed, weighed or sampled
//! takes the short paths, [`Buffer::put_plain`] and [`Buffer::take_plain`].

mod fifo;
mod limit;
mod meter;
mod pace;
mod put;
mod room;
mod scale;
mod take;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use crate::closable::ClosableCount;
use crate::error::{BuildError, LimitError};
use crate::histogram::Histogram;
use crate::policy::Overflow;
use crate::stats::Stats;
use crate::store::{Ring, Store};
use crate::sync::AtomicU64;
use crate::wait::WaitList;
pub use fifo::Fifo;
use limit::Limit;
pub use meter::Meter;
use pace::Pacer;
pub use pace::{Pace, Service, Share, Usage};
use scale::Scale;
pub(crate) use scale::Seniority;
pub use take::Delivery;

/// The largest capacity of a bounded queue or pool.
pub const MAX_CAPACITY: usize = 1 << 26;

/// The capacity of a queue or pool whose builder was given none.
const DEFAULT_CAPACITY: usize = 1024;

/// What the builders of queues and pools have in common.
#[derive(Clone, Copy, Debug)]
pub struct Config {
    /// `None` is unbounded.
    pub capacity: Option<usize>,
    /// The policy at the limit.
    pub overflow: Overflow,
    /// The wait to steer the limit by.
    pub target_wait: Option<Duration>,
    /// The limit with which `target_wait` starts.
    pub initial_limit: Option<usize>,
    /// The wait after which an item expires.
    pub max_wait: Option<Duration>,
    /// The limit on the sum of the items' weights.
    pub max_weight: Option<u64>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            capacity: Some(DEFAULT_CAPACITY),
            overflow: Overflow::Block,
            target_wait: None,
            initial_limit: None,
            max_wait: None,
            max_weight: None,
        }
    }
}

impl Config {
    /// # Errors
    ///
    /// An option is out of range.
    pub fn check(&self) -> Result<(), BuildError> {
        let zero = Some(Duration::ZERO);
        BuildError::refuse_first(&[
            (self.capacity == Some(0), "capacity must be at least 1"),
            (
                self.capacity > Some(MAX_CAPACITY),
                "capacity must be at most 67108864 (2^26)",
            ),
            (
                self.target_wait == zero,
                "target_wait must be more than zero",
            ),
            (
                self.initial_limit == Some(0),
                "initial_limit must be at least 1",
            ),
            (
                self.initial_limit.is_some() && self.target_wait.is_none(),
                "initial_limit needs a target_wait",
            ),
            (self.max_wait == zero, "max_wait must be more than zero"),
            (self.max_weight == Some(0), "max_weight must be at least 1"),
        ])
    }
}

/// The counts that the store's two positions do not give.
#[derive(Default)]
struct Tally {
    /// Items accepted and dropped without entering the store. It closes with the store.
    shed: ClosableCount,
    /// Items that left the store undelivered. It rises just before they leave, and falls again
    /// if they do not, so that `taken - removed` never overstates the deliveries.
    removed: AtomicU64,
    /// The most deliveries ever reported, which keeps that figure from going back.
    delivered: AtomicU64,
    /// How many items had been sent when a sender last went to sleep. A hint.
    sent_at_block: std::sync::atomic::AtomicU64,
    /// How many items had been taken when a receiver last found none. A hint.
    dry_at: std::sync::atomic::AtomicU64,
}

/// What every send reads, and what receivers seldom touch.
struct Entry {
    limit: Limit,
    meter: Meter,
}

/// See the module's description.
pub(crate) struct Buffer<T> {
    store: Store<T>,
    /// Items need a ticket only when sampled.
    plain: bool,
    overflow: Overflow,
    entry: CachePadded<Entry>,
    scale: Option<Box<Scale>>,
    /// In nanoseconds.
    max_wait: Option<u64>,
    pacer: Option<Box<Pacer>>,
    /// Time zero of the tickets.
    epoch: Instant,
    waits: Histogram,
    tally: CachePadded<Tally>,
    senders: WaitList,
    /// Shared by the lanes of a pool.
    receivers: Arc<WaitList>,
}

impl<T> Buffer<T> {
    /// A buffer whose receivers wait on `receivers`.
    ///
    /// # Errors
    ///
    /// The configuration is invalid, or there is no memory for the capacity.
    pub(crate) fn new(config: &Config, receivers: Arc<WaitList>) -> Result<Self, BuildError> {
        config.check()?;
        let store = match config.capacity {
            Some(capacity) => {
                let ring = Ring::new(capacity, config.max_weight.is_some());
                Store::bounded(ring.ok_or(BuildError::OutOfMemory)?)
            }
            None => Store::unbounded(config.max_weight.is_some(), config.max_wait.is_some()),
        };
        Ok(Self::over(store, config, receivers))
    }

    pub(crate) fn over(store: Store<T>, config: &Config, receivers: Arc<WaitList>) -> Self {
        let buffer = Self {
            store,
            plain: config.max_wait.is_none() && config.max_weight.is_none(),
            overflow: config.overflow,
            entry: CachePadded::new(Entry {
                limit: Limit::new(config.capacity),
                meter: Meter::default(),
            }),
            scale: config.max_weight.map(|max| Box::new(Scale::new(max))),
            max_wait: config.max_wait.map(nanos),
            pacer: config
                .target_wait
                .map(|target| Box::new(Pacer::new(nanos(target), config.initial_limit))),
            epoch: Instant::now(),
            waits: Histogram::default(),
            tally: CachePadded::default(),
            senders: WaitList::timed(),
            receivers,
        };
        // With no event, this applies the limit that `target_wait` starts with.
        buffer.steer(|_, _| ());
        buffer
    }

    /// Refuses senders from now on, and wakes everyone. Returns whether it was open.
    pub(crate) fn close(&self) -> bool {
        self.tally.shed.close();
        let was_open = self.store.close();
        self.senders.notify_all();
        self.receivers.notify_all();
        was_open
    }

    /// Whether senders are refused.
    pub(crate) fn is_closed(&self) -> bool {
        self.store.is_closed()
    }

    /// How many items are in the store.
    pub(crate) fn len(&self) -> usize {
        self.store.len()
    }

    /// Whether the store is empty.
    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.store.len() == 0
    }

    /// Where blocked senders wait.
    pub(crate) fn senders(&self) -> &WaitList {
        &self.senders
    }

    /// How many items were ever accepted. Read it after any count of their fates.
    pub(crate) fn accepted(&self) -> u64 {
        self.tally.shed.count() + self.store.sent()
    }

    /// A count that rises as items pass. See [`Goal::traffic`](crate::wait::Goal::traffic).
    pub(crate) fn traffic(&self) -> u64 {
        self.store.sent()
    }

    #[cfg(all(test, not(loom)))]
    pub(crate) fn store(&self) -> &Store<T> {
        &self.store
    }

    pub(crate) fn capacity(&self) -> Option<usize> {
        self.entry.limit.capacity()
    }

    pub(crate) fn limit(&self) -> Option<usize> {
        self.entry.limit.get()
    }

    pub(crate) fn set_limit(&self, limit: usize) -> Result<(), LimitError> {
        self.entry.limit.choose(limit)?;
        self.senders.notify_all();
        Ok(())
    }

    /// Everything but the counts of refusals and drops, which the owner keeps.
    pub(crate) fn stats(&self) -> Stats {
        let counted = self.delivered();
        let delivered = self
            .tally
            .delivered
            .fetch_max(counted, Relaxed)
            .max(counted);
        let queued = self.len() as u64;
        Stats {
            delivered,
            queued,
            accepted: self.accepted().max(delivered),
            peak: self.entry.meter.raise_peak(queued),
            limit: self.limit(),
            weight: self.scale.as_ref().map_or(0, |scale| scale.used()),
            blocked: self.senders.time_waited(),
            wait: self.waits.percentiles(),
            ..Stats::default()
        }
    }

    fn delivered(&self) -> u64 {
        let taken = self.store.taken();
        taken.saturating_sub(self.tally.removed.load(Acquire))
    }

    /// Nanoseconds since the epoch.
    fn now(&self) -> u64 {
        nanos(self.epoch.elapsed())
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffer")
            .field("len", &self.len())
            .finish_non_exhaustive()
    }
}

/// A duration in nanoseconds, or 584 years if it is longer.
pub fn nanos(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX)
}
