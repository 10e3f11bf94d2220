//! Making queues.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::buffer::Config;
use crate::channel::{Channel, Weigh};
use crate::policy::DropHandler;
use crate::{BuildError, DropReason, Overflow, Receiver, Sender};

/// A queue of exactly `capacity` items, whose senders wait when it is full. With a capacity of 0
/// it is a rendezvous: each send waits for a receive.
///
/// # Panics
///
/// If `capacity` is above [`MAX_CAPACITY`](crate::MAX_CAPACITY), or there is no memory for it.
/// [`Builder::build`] returns an error instead.
#[track_caller]
pub fn bounded<T>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    match Builder::new().capacity(capacity).build() {
        Ok(ends) => ends,
        Err(error) => panic!("{error}"),
    }
}

/// A queue that grows as needed, and aborts the process if memory runs out.
pub fn unbounded<T>() -> (Sender<T>, Receiver<T>) {
    Builder::new()
        .unbounded()
        .build()
        .expect("the default options are valid")
}

/// Makes a queue with options.
///
/// ```
/// use weir_queue::{Builder, Overflow};
///
/// let (tx, rx) = Builder::new()
///     .capacity(2)
///     .overflow(Overflow::DropOldest)
///     .on_drop(|reading: u32, reason| eprintln!("lost {reading}: {reason}"))
///     .build()?;
/// for reading in 1..=5 {
///     tx.send(reading)?;
/// }
/// assert_eq!(rx.try_iter().collect::<Vec<_>>(), [4, 5]);
/// assert_eq!(rx.stats().dropped, 3);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub struct Builder<T> {
    config: Config,
    on_drop: Option<DropHandler<T>>,
    weigh: Option<Weigh<T>>,
}

impl<T> Builder<T> {
    /// A queue of 1,024 items under [`Overflow::Block`].
    pub fn new() -> Self {
        Self {
            config: Config::default(),
            on_drop: None,
            weigh: None,
        }
    }

    /// Holds exactly `capacity` items, up to [`MAX_CAPACITY`](crate::MAX_CAPACITY). A capacity of 0
    /// makes a rendezvous, which takes only `Block` or `Fail` and no limit by time or weight.
    pub fn capacity(mut self, capacity: usize) -> Self {
        self.config.capacity = Some(capacity);
        self
    }

    /// Has no capacity. [`target_wait`](Self::target_wait) and [`max_weight`](Self::max_weight)
    /// still limit it.
    pub fn unbounded(mut self) -> Self {
        self.config.capacity = None;
        self
    }

    /// What to do with a new item at the limit.
    pub fn overflow(mut self, overflow: Overflow) -> Self {
        self.config.overflow = overflow;
        self
    }

    /// Passes each item that was accepted and will not be delivered to `handler`, once.
    ///
    /// The handler runs with no lock held, on whichever thread caused the drop, perhaps on several
    /// at once and before the send returns. It may use the queue; a send that finds it full is then
    /// refused. A panic in it is reported by the panic hook and goes no further.
    ///
    /// A handler that owns an end of its own queue keeps that end, and so the queue, alive for ever.
    pub fn on_drop(mut self, handler: impl Fn(T, DropReason) + Send + Sync + 'static) -> Self {
        self.on_drop = Some(Box::new(handler));
        self
    }

    /// Keeps the limit, never above the capacity, where an accepted item waits about `target` at
    /// the measured rate of service. The overflow policy applies at that limit. It starts at 1, and
    /// is never below what the receivers take at once.
    ///
    /// It is a target and not a bound: items already accepted when the work slows wait longer.
    pub fn target_wait(mut self, target: Duration) -> Self {
        self.config.target_wait = Some(target);
        self
    }

    /// Starts the limit of [`target_wait`](Self::target_wait) at `items`, for a burst that comes
    /// before anything has been measured. The first few items served move it to the measured one.
    pub fn initial_limit(mut self, items: usize) -> Self {
        self.config.initial_limit = Some(items);
        self
    }

    /// Never delivers an item that has waited longer than `limit`, but drops it as
    /// [`Expired`](DropReason::Expired). Each send and receive checks, and so reads the clock.
    pub fn max_wait(mut self, limit: Duration) -> Self {
        self.config.max_wait = Some(limit);
        self
    }

    /// Also limits the sum of `weigh` over the waiting items to `max`. An item that is heavier by
    /// itself is refused as [`TooHeavy`](crate::Refusal::TooHeavy).
    ///
    /// `weigh` is called on the sending thread before anything else is done. Lighter items may pass one
    /// that is waiting to fit, until all that were ahead of it have left. They must then leave room for it.
    pub fn max_weight(
        mut self,
        max: u64,
        weigh: impl Fn(&T) -> u64 + Send + Sync + 'static,
    ) -> Self {
        self.config.max_weight = Some(max);
        self.weigh = Some(Box::new(weigh));
        self
    }

    /// Makes the queue.
    ///
    /// # Errors
    ///
    /// An option is out of range or does not go with another, or there is no memory for the capacity.
    pub fn build(self) -> Result<(Sender<T>, Receiver<T>), BuildError> {
        let Config {
            capacity,
            overflow,
            target_wait,
            initial_limit,
            max_wait,
            max_weight,
        } = self.config;
        let rendezvous = capacity == Some(0);
        BuildError::refuse_first(&[
            (
                overflow == Overflow::CallerRuns,
                "overflow: only a pool can have the caller run a task",
            ),
            (
                rendezvous && overflow.drops(),
                "overflow: a rendezvous queue (capacity 0) can only block or fail",
            ),
            (
                rendezvous && (target_wait.is_some() || initial_limit.is_some()),
                "target_wait: a rendezvous queue (capacity 0) holds no items",
            ),
            (
                rendezvous && max_wait.is_some(),
                "max_wait: a rendezvous queue (capacity 0) holds no items",
            ),
            (
                rendezvous && max_weight.is_some(),
                "max_weight: a rendezvous queue (capacity 0) holds no items",
            ),
        ])?;
        let channel = Channel::new(&self.config, self.on_drop, self.weigh)?;
        Ok((Sender::new(Arc::clone(&channel)), Receiver::new(channel)))
    }
}

impl<T> Default for Builder<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for Builder<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("config", &self.config)
            .finish_non_exhaustive()
    }
}
