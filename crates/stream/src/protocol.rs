//! The three interfaces of Reactive Streams 1.0, for users who implement either end.

use std::convert::Infallible;
use std::sync::Arc;

use crate::Error;

/// Something that sends items to a subscriber, no faster than the subscriber requests them.
///
/// Every [`Flow`](crate::Flow) that can be sent between threads is one, and
/// [`from_publisher`](crate::from_publisher) makes a flow of any other.
pub trait Publisher<T, E = Infallible> {
    /// Calls `subscriber.on_subscribe`, then `on_next` at most as often as it requests, then at
    /// most one of `on_error` and `on_complete`. The calls never overlap.
    ///
    /// A flow with a `publish_on` or a `par_map` runs, with its subscriber, on the pool of the last
    /// of them (unless a source that may block has that pool's only worker). A [`Feed`](crate::Feed)
    /// starts a new flow, to which the pools of a shared one do not count.
    ///
    /// Any other flow runs inside `subscribe` and [`Subscription::request`] for as long as it has
    /// items and demand. If an item comes later, from a timer or another thread, the subscription
    /// gets a thread of its own until it ends, which blocks asynchronous signals;
    /// [`Flow::subscribe_on`](crate::Flow::subscribe_on) names a pool instead.
    fn subscribe(self, subscriber: impl Subscriber<T, E>);
}

/// Receives a stream, at the pace that it sets through its [`Subscription`].
///
/// A panic in `on_subscribe` or `on_next` cancels the stream, and is reported to `on_error`.
pub trait Subscriber<T, E = Infallible>: Send + 'static {
    /// The first call. No item comes until one is requested.
    fn on_subscribe(&mut self, subscription: Arc<dyn Subscription>);

    /// One item that was requested.
    fn on_next(&mut self, item: T);

    /// The last call of a stream that failed. It needs no demand.
    fn on_error(&mut self, error: Error<E>);

    /// The last call of a stream that ran to its end. It needs no demand.
    fn on_complete(&mut self);
}

/// A subscriber's hold on its stream. Weir's own may be used from any thread and from inside the
/// subscriber's methods, and do nothing once the stream is over.
pub trait Subscription: Send + Sync {
    /// Asks for `n` more items. Demand that adds up to 2^63 - 1 or more is unlimited. A request for
    /// zero ends the stream with [`Error::InvalidRequest`].
    fn request(&self, n: u64);

    /// Stops the stream, and drops the subscriber without a last call. An item that another
    /// thread is delivering at that moment still arrives.
    fn cancel(&self);
}
