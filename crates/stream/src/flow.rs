//! The `Flow` trait: every operator and every end, as users see them.

use std::convert::Infallible;
use std::hash::Hash;
use std::marker::PhantomData;
use std::ops::ControlFlow;
use std::task::Waker;
use std::time::Duration;

use weir_pool::Submitter;
use weir_queue::{Builder, Overflow, Sender};

use crate::ends::{self, Drain, IntoIter, IntoStream};
use crate::op::backpressure::Buffered;
use crate::op::chunks::Chunks;
use crate::op::each::{Each, Enumerate, Filter, FilterMap, Inspect, Map, MapErr, Scan, TryMap};
use crate::op::map_async::MapAsync;
use crate::op::merge::{FlatMap, Merge};
use crate::op::on_cancel::OnCancel;
use crate::op::pace::{LimitRate, OnRequest, Throttle};
use crate::op::par_map::ParMap;
use crate::op::publish_on::PublishOn;
use crate::op::take::{Take, TakeUntil};
use crate::op::zip::Zip;
use crate::pull::{Setting, Sink, Step};
use crate::widen::{Widened, widened};
use crate::{BoxFlow, BuildError, Error, Shared, Subscriber, Widen};

/// A pipeline: a source, and the operators that follow it.
///
/// A flow does nothing until one of its ends consumes it, and dropping it cancels it. Its stages
/// run on the consumer's thread or task, except for those above a [`publish_on`](Self::publish_on).
/// A panic in any closure ends the stream with [`Error::Panicked`]. Items that a stage holds when
/// an error reaches it are delivered first.
///
/// Name one as `impl Flow<Item = T, Error = E>` or [`BoxFlow`]. The trait is sealed: to write a
/// source of your own, implement [`Publisher`](crate::Publisher), `Iterator` or `Stream`.
#[allow(
    clippy::type_complexity,
    reason = "an alias would hide the stage, whose methods the reader needs"
)]
pub trait Flow: Sized {
    /// The items.
    type Item;

    /// The errors that the user's code can end the stream with; [`Infallible`] for none.
    type Error;

    /// Not public API. The `pull` module gives the rules.
    #[doc(hidden)]
    fn pull(
        &mut self,
        waker: &Waker,
        demand: u64,
        sink: impl Sink<Self::Item>,
    ) -> Step<Self::Error>;

    /// Not public API.
    #[doc(hidden)]
    fn setting(&self) -> Setting;

    /// Not public API. Whether this is a merge in which some source has yet to have its turn.
    #[doc(hidden)]
    fn is_mid_round(&self) -> bool {
        false
    }

    /// Replaces each item with `f(item)`.
    fn map<U, F: FnMut(Self::Item) -> U>(self, f: F) -> Each<Self, Map<F>> {
        Each {
            upstream: self,
            action: Map(f),
        }
    }

    /// Like [`map`](Self::map), but the first `Err` ends the stream as [`Error::Failed`].
    ///
    /// `E` is the flow's own error type, or any type if the flow has none yet. `Case` is inferred
    /// unless both are `Infallible`: see [`Widen`].
    fn try_map<U, E, F, Case>(self, f: F) -> Each<Self, TryMap<F, Case>>
    where
        F: FnMut(Self::Item) -> Result<U, E>,
        Self::Error: Widen<E, Case>,
    {
        Each {
            upstream: self,
            action: TryMap(f, PhantomData),
        }
    }

    /// Converts the user's error. `.map_err(|never| match never {})` gives a flow that cannot fail
    /// the error type of another, to merge or zip them.
    fn map_err<E, F: FnMut(Self::Error) -> E>(self, f: F) -> Each<Self, MapErr<F>> {
        Each {
            upstream: self,
            action: MapErr(f),
        }
    }

    /// Keeps the items for which `keep` is true.
    fn filter<F: FnMut(&Self::Item) -> bool>(self, keep: F) -> Each<Self, Filter<F>> {
        Each {
            upstream: self,
            action: Filter(keep),
        }
    }

    /// Replaces each item with `f(item)`, and leaves out those for which that is `None`.
    fn filter_map<U, F: FnMut(Self::Item) -> Option<U>>(self, f: F) -> Each<Self, FilterMap<F>> {
        Each {
            upstream: self,
            action: FilterMap(f),
        }
    }

    /// Shows each item to `f` as it passes.
    fn inspect<F: FnMut(&Self::Item)>(self, f: F) -> Each<Self, Inspect<F>> {
        Each {
            upstream: self,
            action: Inspect(f),
        }
    }

    /// Replaces each item with `f(&mut state, item)`.
    fn scan<A, U, F: FnMut(&mut A, Self::Item) -> U>(
        self,
        state: A,
        f: F,
    ) -> Each<Self, Scan<A, F>> {
        Each {
            upstream: self,
            action: Scan(state, f),
        }
    }

    /// Pairs each item with its number, from 0.
    fn enumerate(self) -> Each<Self, Enumerate> {
        Each {
            upstream: self,
            action: Enumerate(0),
        }
    }

    /// Calls `hook` if the stages so far are cancelled before they end: because the flow is dropped
    /// or its subscription cancelled, or a later stage fails or has taken enough.
    ///
    /// It is called at once, on the thread that cancels, even while another is blocked in the source.
    /// So it can wake that source, say by shutting its socket down. It must not block.
    fn on_cancel(self, hook: impl FnOnce() + Send + 'static) -> OnCancel<Self> {
        OnCancel::new(self, hook)
    }

    /// Completes after `n` items, and cancels upstream, which is never asked for more than `n`.
    fn take(self, n: u64) -> Take<Self> {
        Take::new(self, n)
    }

    /// Completes as soon as `signal` gives an item or ends, and cancels upstream. Later stages
    /// deliver what they hold, and what earlier stages hold is discarded. So for a stop that drains,
    /// put it before whatever reads ahead: for a broker, before the [`map_async`](Self::map_async)
    /// that fetches. A client that prefetches, or a [`Feed`](crate::Feed), has a buffer that this would
    /// discard: close that source instead. The same goes for a source that blocks, since the signal is
    /// only looked at between its items.
    ///
    /// [`from_queue`](crate::from_queue) makes a signal that another thread can give, and
    /// [`interval`](crate::interval) one that comes after a time. An item in a queue stops one
    /// stream, and closing the queue stops all that watch it.
    fn take_until<G: Flow<Error = Infallible>>(self, signal: G) -> TakeUntil<Self, G> {
        TakeUntil::new(self, signal)
    }

    /// Replaces each item with all the items of the flow `f(item)`, one flow after another.
    ///
    /// If this flow fails, the open flows first deliver what they can make by themselves. One that
    /// is asked for an item, and has to wait for a queue, a publisher or a `Stream`, is cancelled.
    fn flat_map<I, F>(self, f: F) -> FlatMap<Self, I, F>
    where
        I: Flow<Error = Self::Error>,
        F: FnMut(Self::Item) -> I,
    {
        FlatMap::new(self, 1, f)
    }

    /// Like [`flat_map`](Self::flat_map), with up to `limit` flows open at once and their items
    /// [merged](Self::merge) as they come. Looking for an item takes time in proportion to the flows open.
    ///
    /// # Errors
    ///
    /// If `limit` is zero.
    fn flat_map_unordered<I, F>(self, limit: usize, f: F) -> Result<FlatMap<Self, I, F>, BuildError>
    where
        I: Flow<Error = Self::Error>,
        F: FnMut(Self::Item) -> I,
    {
        Ok(FlatMap::new(
            self,
            BuildError::if_zero(limit, "the number of open flows")?,
            f,
        ))
    }

    /// The items of both flows as they come, in turns of up to 32 while both have some. In a chain of
    /// merges all the sources take turns alike. Completes when both have, and fails when either does.
    fn merge<B: Flow<Item = Self::Item, Error = Self::Error>>(self, other: B) -> Merge<Self, B> {
        Merge::new(self, other)
    }

    /// Pairs the items of two flows, until either ends.
    fn zip<B: Flow<Error = Self::Error>>(self, other: B) -> Zip<Self, B> {
        Zip::new(self, other)
    }

    /// Gathers items into batches of `size`. The last may be shorter, and comes before any error.
    /// [`Chunks::max_weight`] also limits a batch's weight.
    ///
    /// # Errors
    ///
    /// If `size` is zero.
    fn chunks(self, size: usize) -> Result<Chunks<Self>, BuildError> {
        Chunks::new(self, size, None)
    }

    /// Like [`chunks`](Self::chunks), but a batch is also complete `timeout` after its first item
    /// came. One that falls due while there is no demand is held until there is.
    ///
    /// # Errors
    ///
    /// If `size` or `timeout` is zero.
    fn chunks_timeout(self, size: usize, timeout: Duration) -> Result<Chunks<Self>, BuildError> {
        Chunks::new(
            self,
            size,
            Some(BuildError::if_zero(timeout, "the chunk timeout")?),
        )
    }

    /// Lets at most `per_second` items a second through, evenly spaced, by holding back demand.
    /// Time spent idle earns no burst beyond 2 ms worth of items.
    ///
    /// # Errors
    ///
    /// If the rate is zero, negative or not finite.
    fn throttle(self, per_second: impl Into<f64>) -> Result<Throttle<Self>, BuildError> {
        Throttle::new(self, per_second.into())
    }

    /// Asks upstream for exactly `batch` items at a time, whatever the consumer asks for, and for
    /// the next batch once the last is delivered and more is wanted.
    ///
    /// # Errors
    ///
    /// If `batch` is zero.
    fn limit_rate(self, batch: usize) -> Result<LimitRate<Self>, BuildError> {
        LimitRate::new(self, batch)
    }

    /// Shows `hook` each request as it passes upstream. Unlimited demand is `u64::MAX`, and is the
    /// last request that the hook sees.
    fn on_request<F: FnMut(u64)>(self, hook: F) -> OnRequest<Self, F> {
        OnRequest {
            upstream: self,
            hook,
            seen: 0,
        }
    }

    /// Asks upstream for everything, and keeps up to `capacity` items for which there is no demand
    /// yet. `policy` says what happens to the next: `Block` pauses upstream, and `Fail` ends the
    /// stream with [`Error::Overflow`] after the buffered items.
    ///
    /// Like the other `on_backpressure` operators it acts only where demand is lacking. A blocking
    /// end or an iterator runs the source itself and so is never outrun: to let the source run
    /// ahead of one, put [`publish_on`](Self::publish_on) after this operator.
    ///
    /// # Errors
    ///
    /// If a queue cannot have this capacity or policy.
    fn on_backpressure_buffer(
        self,
        capacity: usize,
        policy: Overflow,
    ) -> Result<Buffered<Self>, BuildError> {
        self.on_backpressure_buffer_with(Builder::new().capacity(capacity).overflow(policy))
    }

    /// Like [`on_backpressure_buffer`](Self::on_backpressure_buffer), with any queue for a buffer:
    /// one with a drop handler, a `target_wait`, a `max_wait` or a `max_weight`.
    ///
    /// # Errors
    ///
    /// If the queue cannot be built.
    fn on_backpressure_buffer_with(
        self,
        buffer: Builder<Self::Item>,
    ) -> Result<Buffered<Self>, BuildError> {
        Buffered::new(self, buffer)
    }

    /// Asks upstream for everything, and drops each item for which there is no demand.
    fn on_backpressure_drop(self) -> Buffered<Self> {
        Buffered::dropping(self, Builder::new())
    }

    /// Like [`on_backpressure_drop`](Self::on_backpressure_drop), and gives `handler` each item
    /// that it drops.
    fn on_backpressure_drop_with(
        self,
        handler: impl Fn(Self::Item) + Send + Sync + 'static,
    ) -> Buffered<Self> {
        Buffered::dropping(self, Builder::new().on_drop(move |item, _| handler(item)))
    }

    /// Asks upstream for everything, and of the items for which there is no demand keeps the last.
    fn on_backpressure_latest(self) -> Buffered<Self> {
        Buffered::preset(
            self,
            Builder::new().capacity(1).overflow(Overflow::DropOldest),
        )
    }

    /// Asks upstream for everything, and ends with [`Error::Overflow`] at the first item for which
    /// there is no demand.
    fn on_backpressure_error(self) -> Buffered<Self> {
        Buffered::preset(self, Builder::new().capacity(0).overflow(Overflow::Fail))
    }

    /// Moves the stages so far onto `pool`, where they run up to `prefetch` items ahead of the
    /// consumer. They hold no worker while they wait for demand, and share it about every
    /// millisecond while they have some.
    ///
    /// A source that waits does hold its worker, so give it a pool of its own.
    /// [`PublishOn::on_drop`] receives the items that are never delivered.
    ///
    /// # Errors
    ///
    /// If `prefetch` is zero, or more than a queue can hold.
    fn publish_on(
        self,
        pool: &Submitter,
        prefetch: usize,
    ) -> Result<PublishOn<Self::Item, Self::Error>, BuildError>
    where
        Self: Flow<Item: Send + 'static, Error: Send + 'static> + Send + 'static,
    {
        PublishOn::new(self, pool, prefetch)
    }

    /// Like [`map`](Self::map), on all the workers of `pool`, with the results in order.
    ///
    /// At most `in_flight` items are between upstream and the consumer, counting results that wait
    /// for their turn. Only `f` runs on the pool. While the source waits for an item no result can
    /// be delivered, unless [`publish_on`](Self::publish_on) has moved it to another thread.
    /// [`ParMap::on_drop`] receives the items that are never delivered.
    ///
    /// # Errors
    ///
    /// If `in_flight` is zero.
    fn par_map<U, F>(
        self,
        pool: &Submitter,
        in_flight: usize,
        f: F,
    ) -> Result<ParMap<Self, U, F>, BuildError>
    where
        Self::Item: Send + 'static,
        U: Send + 'static,
        F: Fn(Self::Item) -> U + Send + Sync + 'static,
    {
        ParMap::plain(self, pool, in_flight, true, f)
    }

    /// Like [`par_map`](Self::par_map), but no result waits for an earlier one.
    ///
    /// # Errors
    ///
    /// If `in_flight` is zero.
    fn par_map_unordered<U, F>(
        self,
        pool: &Submitter,
        in_flight: usize,
        f: F,
    ) -> Result<ParMap<Self, U, F>, BuildError>
    where
        Self::Item: Send + 'static,
        U: Send + 'static,
        F: Fn(Self::Item) -> U + Send + Sync + 'static,
    {
        ParMap::plain(self, pool, in_flight, false, f)
    }

    /// Like [`par_map_unordered`](Self::par_map_unordered), but the items that have the same `key`
    /// run one after another, and their results come in that order. `key` runs on the consumer's thread.
    ///
    /// An item that waits for its key holds no worker, but is in flight. So a slow key holds up no
    /// other until its items fill `in_flight`.
    ///
    /// ```
    /// use weir_pool::Pool;
    /// use weir_stream::{Flow, from_iter};
    ///
    /// let pool = Pool::bounded(2, 16)?;
    /// let events = [("ann", 1), ("bob", 1), ("ann", 2), ("bob", 2), ("ann", 3)];
    /// let mut applied: Vec<_> = from_iter(events)
    ///     .par_map_by_key(&pool, 64, |&(user, _)| user, |event| event)?
    ///     .collect()?;
    /// applied.retain(|&(user, _)| user == "ann");
    /// assert_eq!(applied, [("ann", 1), ("ann", 2), ("ann", 3)]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If `in_flight` is zero.
    fn par_map_by_key<U, K, G, F>(
        self,
        pool: &Submitter,
        in_flight: usize,
        key: G,
        f: F,
    ) -> Result<ParMap<Self, U, F>, BuildError>
    where
        Self::Item: Send + 'static,
        U: Send + 'static,
        K: Hash + Eq + Send + Sync + 'static,
        G: Fn(&Self::Item) -> K + Send + Sync + 'static,
        F: Fn(Self::Item) -> U + Send + Sync + 'static,
    {
        Ok(ParMap::plain(self, pool, in_flight, false, f)?.by_key(key))
    }

    /// Like [`par_map`](Self::par_map), but the first `Err` ends the stream as [`Error::Failed`], after
    /// the results before it. Later items are not started, and those that are running are
    /// [cancelled](weir_pool::is_cancelled). `E` and `Case` are as for [`try_map`](Self::try_map).
    ///
    /// [`ParMap::retry`] and [`ParMap::on_failure`] let the stream go on.
    ///
    /// # Errors
    ///
    /// If `in_flight` is zero.
    fn try_par_map<U, E, F, Case>(
        self,
        pool: &Submitter,
        in_flight: usize,
        f: F,
    ) -> Result<ParMap<Widened<Self, E>, U, F, E>, BuildError>
    where
        Self::Item: Send + 'static,
        U: Send + 'static,
        E: Send + 'static,
        Self::Error: Widen<E, Case>,
        F: Fn(Self::Item) -> Result<U, E> + Send + Sync + 'static,
    {
        ParMap::fallible(widened(self), pool, in_flight, true, f)
    }

    /// Like [`try_par_map`](Self::try_par_map), but no result waits for an earlier one, and an error
    /// cancels every item that is not finished.
    ///
    /// # Errors
    ///
    /// If `in_flight` is zero.
    fn try_par_map_unordered<U, E, F, Case>(
        self,
        pool: &Submitter,
        in_flight: usize,
        f: F,
    ) -> Result<ParMap<Widened<Self, E>, U, F, E>, BuildError>
    where
        Self::Item: Send + 'static,
        U: Send + 'static,
        E: Send + 'static,
        Self::Error: Widen<E, Case>,
        F: Fn(Self::Item) -> Result<U, E> + Send + Sync + 'static,
    {
        ParMap::fallible(widened(self), pool, in_flight, false, f)
    }

    /// Like [`try_par_map_unordered`](Self::try_par_map_unordered), with the order of
    /// [`par_map_by_key`](Self::par_map_by_key).
    ///
    /// # Errors
    ///
    /// If `in_flight` is zero.
    fn try_par_map_by_key<U, E, K, G, F, Case>(
        self,
        pool: &Submitter,
        in_flight: usize,
        key: G,
        f: F,
    ) -> Result<ParMap<Widened<Self, E>, U, F, E>, BuildError>
    where
        Self::Item: Send + 'static,
        U: Send + 'static,
        E: Send + 'static,
        Self::Error: Widen<E, Case>,
        K: Hash + Eq + Send + Sync + 'static,
        G: Fn(&Self::Item) -> K + Send + Sync + 'static,
        F: Fn(Self::Item) -> Result<U, E> + Send + Sync + 'static,
    {
        Ok(ParMap::fallible(widened(self), pool, in_flight, false, f)?.by_key(key))
    }

    /// Replaces each item with the output of the future `f(item)`, with the results in order.
    ///
    /// At most `in_flight` items are between upstream and the consumer, counting results that wait
    /// for their turn. The calls are polled on the consumer's thread or task, on any executor or
    /// none, and go on while a later stage waits. They stand still while the consumer blocks its
    /// thread or does not poll: end with [`for_each_async`](Self::for_each_async), or give them a
    /// thread with [`publish_on`](Self::publish_on). Cancelling the stream drops them.
    ///
    /// [`MapAsync`] adds a timeout, retries, and handlers for the items that are never delivered.
    ///
    /// # Errors
    ///
    /// If `in_flight` is zero.
    fn map_async<U, F, C>(
        self,
        in_flight: usize,
        f: F,
    ) -> Result<MapAsync<Self, U, F, C>, BuildError>
    where
        F: FnMut(Self::Item) -> C,
        C: Future<Output = U>,
    {
        MapAsync::plain(self, in_flight, true, f)
    }

    /// Like [`map_async`](Self::map_async), but no result waits for an earlier one.
    ///
    /// # Errors
    ///
    /// If `in_flight` is zero.
    fn map_async_unordered<U, F, C>(
        self,
        in_flight: usize,
        f: F,
    ) -> Result<MapAsync<Self, U, F, C>, BuildError>
    where
        F: FnMut(Self::Item) -> C,
        C: Future<Output = U>,
    {
        MapAsync::plain(self, in_flight, false, f)
    }

    /// Like [`map_async`](Self::map_async), but the first `Err` ends the stream as [`Error::Failed`],
    /// after the results before it. The calls for later items are dropped at once. `E` and `Case` are
    /// as for [`try_map`](Self::try_map).
    ///
    /// [`MapAsync::retry`] and [`MapAsync::on_failure`] let the stream go on.
    ///
    /// # Errors
    ///
    /// If `in_flight` is zero.
    fn try_map_async<U, E, F, C, Case>(
        self,
        in_flight: usize,
        f: F,
    ) -> Result<MapAsync<Widened<Self, E>, U, F, C, E>, BuildError>
    where
        F: FnMut(Self::Item) -> C,
        C: Future<Output = Result<U, E>>,
        Self::Error: Widen<E, Case>,
    {
        MapAsync::fallible(widened(self), in_flight, true, f)
    }

    /// Like [`try_map_async`](Self::try_map_async), but no result waits for an earlier one, and an
    /// error drops every other call.
    ///
    /// # Errors
    ///
    /// If `in_flight` is zero.
    fn try_map_async_unordered<U, E, F, C, Case>(
        self,
        in_flight: usize,
        f: F,
    ) -> Result<MapAsync<Widened<Self, E>, U, F, C, E>, BuildError>
    where
        F: FnMut(Self::Item) -> C,
        C: Future<Output = Result<U, E>>,
        Self::Error: Widen<E, Case>,
    {
        MapAsync::fallible(widened(self), in_flight, false, f)
    }

    /// Hides the flow's type, at the price of an indirect call for each item.
    fn boxed(self) -> BoxFlow<Self::Item, Self::Error>
    where
        Self: Send + 'static,
    {
        BoxFlow::new(self)
    }

    /// Runs the flow on `pool` for any number of subscribers, each with a buffer of its own.
    ///
    /// Nothing runs until one of its feeds is consumed or subscribed to. It then has no demand until
    /// a subscriber first requests an item: it can end, and stages that work ahead of demand, such
    /// as `par_map` and the `on_backpressure` operators, do so. From that request on it keeps to the
    /// pace of the slowest subscriber whose policy is `Block`. It is cancelled when the last leaves.
    fn share(self, pool: &Submitter) -> Shared<Self::Item, Self::Error>
    where
        Self: Flow<Item: Clone + Send + 'static, Error: Clone + Send + 'static> + Send + 'static,
    {
        Shared::new(self, pool)
    }

    /// Like [`Publisher::subscribe`](crate::Publisher::subscribe), with the flow and every call
    /// after `on_subscribe` on `pool`.
    fn subscribe_on(self, pool: &Submitter, subscriber: impl Subscriber<Self::Item, Self::Error>)
    where
        Self: Send + 'static,
    {
        crate::subscribe::subscribe(self, Some(pool.clone()), subscriber);
    }

    /// Runs the flow on this thread, and calls `f` with each item.
    ///
    /// This and the other blocking ends hold their thread. Inside a task of a pool that the flow
    /// uses, they need another worker to be free.
    ///
    /// # Errors
    ///
    /// The error that ended the stream.
    #[inline]
    fn for_each(self, mut f: impl FnMut(Self::Item)) -> Result<(), Error<Self::Error>> {
        ends::drain(self, |item| {
            f(item);
            ControlFlow::Continue(())
        })
    }

    /// Like [`for_each`](Self::for_each), but the first `Err` cancels the flow. `E` and `Case`
    /// are as for [`try_map`](Self::try_map).
    ///
    /// # Errors
    ///
    /// The error from `f`, or the one that ended the stream.
    fn try_for_each<E, Case>(
        self,
        f: impl FnMut(Self::Item) -> Result<(), E>,
    ) -> Result<(), Error<E>>
    where
        Self::Error: Widen<E, Case>,
    {
        self.try_map(f).for_each(drop)
    }

    /// A future that runs the flow, and awaits `f(item)` for up to `in_flight` items at once. With 1
    /// they go in order. Earlier stages, and their calls in flight, go on while `f` waits.
    ///
    /// For a timeout or retries, make `f` a [`try_map_async`](Self::try_map_async) before this end.
    ///
    /// ```
    /// use weir_stream::{Flow, range};
    ///
    /// # futures::executor::block_on(async {
    /// let (sender, receiver) = &weir_queue::bounded(8);
    /// range(1..=3)
    ///     .map_async(16, |n| async move { n * 10 })?
    ///     .for_each_async(1, |n| async move { sender.send_async(n).await.expect("a receiver") })?
    ///     .await?;
    /// assert_eq!(Vec::from_iter(receiver.try_iter()), [10, 20, 30]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// # }).unwrap();
    /// ```
    ///
    /// # Errors
    ///
    /// If `in_flight` is zero. The future gives the error that ended the stream.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future cancels the flow.
    fn for_each_async<F, C>(
        self,
        in_flight: usize,
        f: F,
    ) -> Result<Drain<MapAsync<Self, (), F, C>>, BuildError>
    where
        F: FnMut(Self::Item) -> C,
        C: Future<Output = ()>,
    {
        self.map_async_unordered(in_flight, f).map(Drain::new)
    }

    /// Like [`for_each_async`](Self::for_each_async), but the first `Err` cancels the flow and the
    /// other calls. `E` and `Case` are as for [`try_map`](Self::try_map).
    ///
    /// # Errors
    ///
    /// If `in_flight` is zero. The future gives the error from `f`, or the one that ended the stream.
    fn try_for_each_async<E, F, C, Case>(
        self,
        in_flight: usize,
        f: F,
    ) -> Result<Drain<MapAsync<Widened<Self, E>, (), F, C, E>>, BuildError>
    where
        F: FnMut(Self::Item) -> C,
        C: Future<Output = Result<(), E>>,
        Self::Error: Widen<E, Case>,
    {
        self.try_map_async_unordered(in_flight, f).map(Drain::new)
    }

    /// Runs the flow on this thread, and gathers its items.
    ///
    /// # Errors
    ///
    /// The error that ended the stream. The items before it are dropped.
    fn collect<C: Default + Extend<Self::Item>>(self) -> Result<C, Error<Self::Error>> {
        let mut items = C::default();
        self.for_each(|item| items.extend(Some(item)))?;
        Ok(items)
    }

    /// Runs the flow on this thread, and gives its last item.
    ///
    /// # Errors
    ///
    /// The error that ended the stream.
    fn last(self) -> Result<Option<Self::Item>, Error<Self::Error>> {
        let mut last = None;
        self.for_each(|item| last = Some(item))?;
        Ok(last)
    }

    /// Runs the flow on this thread into a queue, asking for an item only when the last has been
    /// accepted. The queue is left open.
    ///
    /// # Errors
    ///
    /// The error that ended the stream; or, if the queue refuses an item, [`Error::Disconnected`],
    /// [`Error::Overflow`] or [`Error::TooHeavy`], and that item is dropped. If the queue closes or
    /// loses its receivers, the flow is cancelled at once, whether or not it has an item.
    fn forward(self, queue: &Sender<Self::Item>) -> Result<(), Error<Self::Error>> {
        ends::forward(self, queue)
    }

    /// An iterator that asks for one item at each `next`, and waits. An error is its last item.
    fn into_iter(self) -> IntoIter<Self> {
        IntoIter::new(self)
    }

    /// A `futures::Stream` that asks for one item at each poll. An error is its last item.
    ///
    /// With the `tokio` feature each item costs one unit of the task's cooperative budget.
    ///
    /// # Cancel safety
    ///
    /// A `next()` that is dropped before it is ready has taken nothing.
    fn into_stream(self) -> IntoStream<Self> {
        IntoStream::new(self)
    }
}
