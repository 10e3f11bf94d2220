//! The `on_backpressure` operators: a queue for the items that have no demand, and its policy.
//!
//! Both ends of the queue belong to this stage, so nothing here waits on it. An item that is wanted
//! is delivered before the source is called again.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::Waker;

use weir_queue::raw::{self, Timeout};
use weir_queue::{Builder, DropReason, Overflow, Receiver, Refusal, Sender};

use crate::error::guard;
use crate::pull::{
    Downstream, ITEMS_PER_PULL, Setting, Sink, Step, UNLIMITED, Upstream, break_if, fail,
    opaque_debug,
};
use crate::{BuildError, Error, Flow, Monitor};

/// A flow with a policy for items that have no demand. See [`Flow::on_backpressure_buffer`].
#[must_use = "a flow does nothing until it is consumed"]
pub struct Buffered<S: Flow> {
    upstream: Upstream<S>,
    store: Store<S::Item>,
    errors_first: bool,
}

opaque_debug!(Buffered<S: Flow>);

struct Store<T> {
    receiver: Receiver<T>,
    sender: Sender<T>,
    policy: Overflow,
    /// Under `Block`, an item that turned out not to fit. Upstream is paused until it does.
    held: Option<T>,
    /// A queue without slots only counts drops, so this counts what passes it by. Relaxed: it has
    /// one writer and orders nothing.
    bypassed: Option<Arc<AtomicU64>>,
}

impl<T> Store<T> {
    /// Queues an item, or applies the policy to it.
    fn put<E>(&mut self, item: T) -> Result<(), Error<E>> {
        let Err(refused) = guard(|| raw::offer(&self.sender, item, Timeout::NoWait))? else {
            return Ok(());
        };
        let outcome = match (refused.kind(), self.policy) {
            (Refusal::TooHeavy, _) => Err(Error::TooHeavy),
            (_, Overflow::Fail) => Err(Error::Overflow),
            (_, Overflow::Block) => {
                self.held = Some(refused.into_inner());
                return Ok(());
            }
            _ => Ok(()),
        };
        raw::discard(&self.sender, refused.into_inner(), DropReason::Overflow);
        outcome
    }

    /// Takes in an item from upstream, and delivers it if it is wanted.
    fn pass<E>(
        &mut self,
        item: T,
        downstream: &mut Downstream<impl Sink<T>>,
    ) -> Result<(), Error<E>> {
        match &self.bypassed {
            Some(count) if downstream.is_open() => {
                count.store(count.load(Relaxed) + 1, Relaxed);
                downstream.emit(item);
            }
            _ => {
                self.put(item)?;
                self.deliver(1, downstream);
            }
        }
        Ok(())
    }

    fn deliver(&self, most: u64, downstream: &mut Downstream<impl Sink<T>>) {
        for _ in 0..most {
            match downstream.is_open().then(|| self.receiver.try_recv()) {
                Some(Ok(item)) => downstream.emit(item),
                _ => return,
            }
        }
    }

    /// Whether upstream must pause, because one more item could be neither delivered nor kept.
    fn blocks(&self, wanted: bool) -> bool {
        self.policy == Overflow::Block
            && (self.held.is_some() || (!wanted && self.sender.is_full()))
    }
}

impl<T> Drop for Store<T> {
    fn drop(&mut self) {
        if let Some(item) = self.held.take() {
            raw::discard(&self.sender, item, DropReason::Cancelled);
        }
    }
}

impl<S: Flow> Buffered<S> {
    pub(crate) fn new(upstream: S, queue: Builder<S::Item>) -> Result<Self, BuildError> {
        let (sender, receiver) = queue.build()?;
        let bypassed = (sender.capacity() == Some(0)).then(Arc::default);
        let store = Store {
            policy: raw::overflow(&sender),
            receiver,
            sender,
            held: None,
            bypassed,
        };
        Ok(Self {
            upstream: Upstream::new(upstream),
            store,
            errors_first: false,
        })
    }

    /// For the operators that take no settings.
    pub(crate) fn preset(upstream: S, queue: Builder<S::Item>) -> Self {
        Self::new(upstream, queue).expect("a queue of at most one slot can be built")
    }

    /// Keeps nothing. A queue without slots has no drop policy, so the stage applies it.
    pub(crate) fn dropping(upstream: S, queue: Builder<S::Item>) -> Self {
        let mut stage = Self::preset(upstream, queue.capacity(0));
        stage.store.policy = Overflow::DropNewest;
        stage
    }

    /// Reads the buffer's counters while the stream runs.
    pub fn monitor(&self) -> Monitor
    where
        S::Item: Send + 'static,
    {
        let queue = Monitor::of(&self.store.receiver);
        let Some(bypassed) = self.store.bypassed.clone() else {
            return queue;
        };
        Monitor::new(move || {
            let (mut stats, passed) = (queue.stats(), bypassed.load(Relaxed));
            stats.accepted += passed;
            stats.delivered += passed;
            stats
        })
    }

    /// Delivers an error as soon as it happens, and discards the buffered items before it.
    pub fn errors_first(mut self) -> Self {
        self.errors_first = true;
        self
    }
}

impl<S: Flow> Flow for Buffered<S> {
    type Item = S::Item;
    type Error = S::Error;

    fn pull(&mut self, waker: &Waker, demand: u64, sink: impl Sink<S::Item>) -> Step<S::Error> {
        let Self {
            upstream,
            store,
            errors_first,
        } = self;
        if let Some(Err(error)) = store.held.take().map(|item| store.put(item)) {
            upstream.finish(Err(error));
        }
        let mut downstream = Downstream::new(sink, demand);
        store.deliver(ITEMS_PER_PULL, &mut downstream);
        if downstream.has_emitted() {
            return Step::More;
        }

        let (mut error, is_cancelled) = (None, crate::stop::watch());
        let asked = if store.blocks(demand > 0) {
            0
        } else {
            UNLIMITED
        };
        let progress = upstream.pull(waker, asked, |item| {
            match store.pass(item, &mut downstream) {
                // Once an item has used up the demand, the consumer gets the chance to ask again: a
                // later stage may have left that item out, or be asking in batches.
                Ok(()) => {
                    let wanted = downstream.is_open();
                    break_if((demand > 0 && !wanted) || store.blocks(wanted) || is_cancelled())
                }
                Err(refusal) => fail(&mut error, refusal),
            }
        });
        if let Some(error) = error {
            upstream.finish(Err(error));
        }

        let is_empty = store.held.is_none() && store.receiver.is_empty();
        if is_empty || (*errors_first && upstream.has_failed()) {
            return upstream.end_or(progress);
        }
        // With demand, only a held item can be left, and the queue now has room for it.
        Step::after(progress || demand > 0)
    }

    fn setting(&self) -> Setting {
        self.upstream.setting()
    }
}
