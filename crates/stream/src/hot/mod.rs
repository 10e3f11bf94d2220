//! Publishers that send each item to many subscribers, each through a queue of its own.

mod hub;
mod round;
mod shared;

use std::convert::Infallible;
use std::fmt;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use weir_queue::raw::Timeout;
use weir_queue::{Builder, MAX_CAPACITY};

use self::hub::Hub;
use self::shared::Membership;
pub use self::shared::Shared;
use crate::buffer::Outlet;
use crate::pull::{Setting, Sink, Step, opaque_debug};
use crate::{BuildError, Error, Flow, Monitor, Publisher, Subscriber};

/// Sends what producers give it to every current subscriber, like Java's `SubmissionPublisher`.
///
/// Each subscriber has its own buffer and policy, and sees one producer's items in order. Clones
/// are the same publisher; dropping the last one closes it.
///
/// A subscriber's drop handler may publish. If no subscriber has room, the item is handed back as
/// [`Closed`] and not dropped, which would call the handler again. The publisher owns its handlers,
/// so one that holds a clone keeps it open until [`close`](Self::close) is called.
///
/// ```
/// use weir_stream::{Flow, HotPublisher};
///
/// let publisher: HotPublisher<u32> = HotPublisher::new(2)?;
/// let feed = publisher.feed();
/// publisher.submit(1)?;
/// publisher.submit(2)?;
/// assert_eq!(publisher.offer(3)?.dropped, 1);
/// publisher.close();
/// assert_eq!(feed.collect::<Vec<_>>()?, [1, 2]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct HotPublisher<T, E: Clone = Infallible> {
    owner: Arc<Owner<T, E>>,
    capacity: usize,
}

/// Closes the hub when the last handle goes.
struct Owner<T, E: Clone>(Hub<T, E>);

impl<T, E: Clone> Drop for Owner<T, E> {
    fn drop(&mut self) {
        self.0.close(Ok(()));
    }
}

impl<T, E: Clone> Clone for HotPublisher<T, E> {
    fn clone(&self) -> Self {
        Self {
            owner: Arc::clone(&self.owner),
            capacity: self.capacity,
        }
    }
}

impl<T: Clone + Send + 'static, E: Clone> HotPublisher<T, E> {
    /// A publisher whose subscribers get `capacity` slots and the policy `Block`, unless they
    /// come through [`feed_with`](Self::feed_with).
    ///
    /// # Errors
    ///
    /// If `capacity` is zero, or more than a queue can hold.
    pub fn new(capacity: usize) -> Result<Self, BuildError> {
        if BuildError::if_zero(capacity, "the capacity")? > MAX_CAPACITY {
            return Err(weir_queue::BuildError::Invalid("capacity must be at most 2^26").into());
        }
        Ok(Self {
            owner: Arc::new(Owner(Hub::new())),
            capacity,
        })
    }

    /// Subscribes now, and gives the items published from now on as a flow. After a close, that
    /// flow ends at once in the same way as the others.
    ///
    /// # Panics
    ///
    /// If there is no memory for the buffer.
    pub fn feed(&self) -> Feed<T, E> {
        self.feed_with(Builder::new().capacity(self.capacity))
            .unwrap_or_else(|error| panic!("{error}"))
    }

    /// Like [`feed`](Self::feed), with any queue for a buffer. When one whose policy is `Fail`
    /// overflows, that subscriber's stream ends with [`Error::Overflow`] and the others go on.
    ///
    /// # Errors
    ///
    /// If the queue cannot be built, or has no slots.
    pub fn feed_with(&self, buffer: Builder<T>) -> Result<Feed<T, E>, BuildError> {
        Ok(Feed {
            outlet: self.owner.0.join(buffer)?,
            membership: None,
        })
    }

    /// Publishes an item, and waits until each subscriber whose policy is `Block` has room for it.
    /// Each gets it as soon as it has room, whatever the others do.
    ///
    /// # Errors
    ///
    /// If the publisher is closed before any subscriber has taken the item.
    pub fn submit(&self, item: T) -> Result<Report, Closed<T>> {
        self.owner.0.publish(item, Timeout::Forever)
    }

    /// Publishes an item without waiting. A subscriber that has no room does not get it, which
    /// counts as a drop for that subscriber.
    ///
    /// # Errors
    ///
    /// If the publisher is closed.
    pub fn offer(&self, item: T) -> Result<Report, Closed<T>> {
        self.owner.0.publish(item, Timeout::NoWait)
    }

    /// Like [`offer`](Self::offer), after waiting for room for up to `timeout` in all.
    ///
    /// # Errors
    ///
    /// If the publisher is closed before any subscriber has taken the item.
    pub fn offer_timeout(&self, item: T, timeout: Duration) -> Result<Report, Closed<T>> {
        self.owner.0.publish(item, Timeout::After(timeout))
    }

    /// Completes every subscriber after its buffered items, and refuses producers, including those
    /// that are waiting now. Only the first close counts.
    pub fn close(&self) {
        self.owner.0.close(Ok(()));
    }

    /// Like [`close`](Self::close), but the subscribers end with [`Error::Failed`].
    pub fn close_with_error(&self, error: E) {
        self.owner.0.close(Err(Error::Failed(error)));
    }

    /// The counters of each subscriber that can still be sent to, oldest first.
    pub fn subscribers(&self) -> Vec<Monitor> {
        self.owner.0.monitors()
    }

    /// How many items have been published.
    pub fn published(&self) -> u64 {
        self.owner.0.published()
    }

    /// How many of those were dropped because there was no subscriber.
    pub fn dropped(&self) -> u64 {
        self.owner.0.unheard()
    }
}

impl<T: Clone + Send + 'static, E: Clone + Send + 'static> Publisher<T, E> for &HotPublisher<T, E> {
    fn subscribe(self, subscriber: impl Subscriber<T, E>) {
        self.feed().subscribe(subscriber);
    }
}

/// What became of one published item.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// How many subscribers now have it in their buffers.
    pub accepted: usize,
    /// How many drops it caused: one for each subscriber that did not get it, and one for each
    /// older item that it evicted. It is 1 if there was no subscriber.
    pub dropped: usize,
}

/// The publisher is closed, or has no room for what one of its own drop handlers publishes. This
/// holds the item.
pub struct Closed<T> {
    item: T,
    pub(crate) is_closed: bool,
}

impl<T> Closed<T> {
    /// The item that was not published.
    pub fn into_inner(self) -> T {
        self.item
    }
}

impl<T> fmt::Display for Closed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.is_closed {
            true => "the publisher is closed",
            false => "the publisher has no room for an item from its own drop handler",
        })
    }
}

impl<T> std::error::Error for Closed<T> {}

/// One subscriber's items from a [`HotPublisher`] or a [`Shared`] flow. Dropping it unsubscribes.
#[must_use = "a feed that is not consumed fills up"]
pub struct Feed<T, E = Infallible> {
    outlet: Outlet<T, E>,
    membership: Option<Membership>,
}

opaque_debug!(HotPublisher<T, E: Clone>, Closed<T>, Feed<T, E>);

impl<T: Send + 'static, E> Feed<T, E> {
    /// Reads this subscriber's lag and counters.
    pub fn monitor(&self) -> Monitor {
        self.outlet.monitor()
    }

    /// Delivers an error as soon as it happens, and discards the buffered items before it.
    pub fn errors_first(mut self) -> Self {
        self.outlet.put_errors_first();
        self
    }
}

impl<T, E> Flow for Feed<T, E> {
    type Item = T;
    type Error = E;

    fn pull(&mut self, waker: &Waker, demand: u64, sink: impl Sink<T>) -> Step<E> {
        if let Some(membership) = &self.membership {
            membership.pulled(demand);
        }
        self.outlet.pull(waker, demand, sink)
    }

    fn setting(&self) -> Setting {
        self.outlet.setting()
    }
}
