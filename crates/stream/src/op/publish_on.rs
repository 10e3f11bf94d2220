//! Moves the upper part of a pipeline onto a pool, with a queue between the two parts.
//!
//! The upper part may send one item for each credit that it holds. It starts with a credit for
//! every slot, and the consumer gives them back half a queue at a time, so the queue is never
//! overrun, upstream sees demand in batches, and neither side is woken for each item.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::task::Waker;

use weir_pool::Submitter;
use weir_queue::{Builder, DropReason};

use super::handler::Handler;
use crate::buffer::{Intake, Outlet, channel};
use crate::driver::{CancelOnDrop, Consumer, Driver, Next};
use crate::error::guard;
use crate::pull::{End, Setting, Sink, Step, break_if, opaque_debug};
use crate::slice::Slice;
use crate::{BuildError, Error, Flow, Monitor};

/// A flow whose upstream runs on a pool. See [`Flow::publish_on`].
#[must_use = "a flow does nothing until it is consumed"]
pub struct PublishOn<T, E> {
    driver: CancelOnDrop,
    /// The upper part, until the first pull starts it.
    pump: Option<Box<dyn Consumer>>,
    outlet: Outlet<T, E>,
    /// Credits on their way up. Release pairs with the pump's Acquire, so it finds the slots free.
    credit: Arc<AtomicU64>,
    /// Items taken whose credits have not been given back.
    taken: u64,
    batch: u64,
    /// The pool on which a subscriber to this flow runs. It is `None` if the source may block the
    /// pool's only worker, which would keep the subscriber from running.
    home: Option<Submitter>,
    /// Whether upstream may keep the queue empty for ever.
    may_idle: bool,
    dropped: Arc<Handler<T>>,
}

opaque_debug!(PublishOn<T, E>);

impl<T: Send + 'static, E: Send + 'static> PublishOn<T, E> {
    pub(crate) fn new<S>(upstream: S, pool: &Submitter, prefetch: usize) -> Result<Self, BuildError>
    where
        S: Flow<Item = T, Error = E> + Send + 'static,
    {
        let dropped = Arc::new(Handler::new());
        let handler = Arc::clone(&dropped);
        let queue = Builder::new()
            .capacity(BuildError::if_zero(prefetch, "the prefetch")?)
            .on_drop(move |item, _| handler.cancel(item));
        let (intake, outlet) = channel(queue)?;
        let setting = upstream.setting();
        let has_room = !setting.may_block || weir_pool::raw::max_workers(pool) > 1;
        let credit = Arc::new(AtomicU64::new(0));
        let pump = Pump {
            upstream: Some(upstream),
            intake,
            demand: prefetch as u64,
            credit: Arc::clone(&credit),
            dropped: Arc::clone(&dropped),
        };
        Ok(Self {
            driver: CancelOnDrop(Driver::new(Some(pool.clone()), setting.stops)),
            pump: Some(Box::new(pump)),
            outlet,
            credit,
            taken: 0,
            batch: prefetch.div_ceil(2) as u64,
            home: has_room.then(|| pool.clone()),
            may_idle: setting.may_idle || setting.may_block,
            dropped,
        })
    }

    /// Reads the counters of the queue between the two threads while the stream runs.
    pub fn monitor(&self) -> Monitor {
        self.outlet.monitor()
    }

    /// Gives `handler` the prefetched items that a cancel or an error leaves undelivered, which are
    /// otherwise dropped. The reason is [`DropReason::Cancelled`].
    ///
    /// An item that upstream is making then may come on a worker, after the stream has ended.
    pub fn on_drop(self, handler: impl Fn(T, DropReason) + Send + Sync + 'static) -> Self {
        self.dropped.set(handler);
        self
    }

    /// Delivers an error as soon as it happens, and discards the prefetched items before it.
    pub fn errors_first(mut self) -> Self {
        self.outlet.put_errors_first();
        self
    }
}

impl<T, E> Flow for PublishOn<T, E> {
    type Item = T;
    type Error = E;

    #[inline]
    fn pull(&mut self, waker: &Waker, demand: u64, mut sink: impl Sink<T>) -> Step<E> {
        let Self {
            driver,
            pump,
            outlet,
            credit,
            taken,
            batch,
            ..
        } = self;
        if let Some(pump) = pump.take() {
            driver.0.start(pump);
        }
        outlet.pull(waker, demand, |item| {
            *taken += 1;
            if taken == batch {
                credit.fetch_add(std::mem::take(taken), Release);
                driver.0.resume();
            }
            sink(item)
        })
    }

    fn setting(&self) -> Setting {
        Setting {
            pool: self.home.clone(),
            may_block: false,
            may_idle: self.may_idle && self.outlet.setting().may_idle,
            stops: vec![self.driver.0.stop().clone()],
        }
    }
}

struct Pump<S: Flow> {
    upstream: Option<S>,
    intake: Intake<S::Item, S::Error>,
    demand: u64,
    credit: Arc<AtomicU64>,
    dropped: Arc<Handler<S::Item>>,
}

impl<S: Flow> Pump<S> {
    /// Drops the upstream first, so that a consumer which has seen the end knows it to be gone.
    fn end(&mut self, end: End<S::Error>) -> Next {
        let upstream = self.upstream.take();
        self.intake.close(end.and(guard(|| drop(upstream))));
        Next::Done
    }
}

impl<S: Flow<Item: Send, Error: Send> + Send> Consumer for Pump<S> {
    fn step(&mut self, driver: &Driver, waker: &Waker, slice: &mut Slice) -> Next {
        let Self {
            upstream: Some(upstream),
            intake,
            demand,
            credit,
            dropped,
        } = self
        else {
            return Next::Done;
        };
        *demand += credit.swap(0, Acquire);
        let step = guard(|| {
            upstream.pull(waker, *demand, |item| {
                *demand -= 1;
                if driver.is_stopping() || driver.has_reported_cancel() {
                    dropped.cancel(item);
                    return ControlFlow::Break(());
                }
                // A credit is a free slot, so only a consumer that has gone can refuse the item.
                if let Err(refused) = intake.sender().try_send(item) {
                    dropped.cancel(refused.into_inner());
                    return ControlFlow::Break(());
                }
                break_if(driver.is_cancelled() || slice.count_item())
            })
        });
        match step {
            Ok(_) if driver.is_stopping() => self.end(Err(Error::ShutDown)),
            Ok(Step::More) => Next::Again,
            Ok(Step::Pending) => Next::Wait,
            // A source that the cancel has woken has not come to its own end.
            Ok(Step::Done(_)) if driver.is_cancelled() => Next::Done,
            Ok(Step::Done(end)) => self.end(end),
            Err(panic) => self.end(Err(panic)),
        }
    }

    fn shut_down(&mut self) {
        self.end(Err(Error::ShutDown));
    }
}
