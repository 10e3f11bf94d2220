//! One flow for many subscribers: a driver pulls it into a hub, and never blocks a worker.

use std::convert::Infallible;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicUsize};
use std::task::Waker;

use weir_pool::Submitter;
use weir_queue::Builder;
use weir_queue::raw::contain;

use super::Feed;
use super::hub::Hub;
use super::round::Round;
use crate::driver::{Consumer, Driver, Next};
use crate::error::guard;
use crate::pull::{Step, UNLIMITED, Upstream, break_if, opaque_debug};
use crate::slice::Slice;
use crate::{BuildError, Error, Flow};

/// A flow that any number of subscribers can join. See [`Flow::share`].
///
/// Dropping it cancels the flow only if there is no subscriber.
#[must_use = "a shared flow does nothing until it has a subscriber"]
pub struct Shared<T, E = Infallible> {
    hub: Arc<Hub<T, E>>,
    audience: Arc<Audience>,
}

opaque_debug!(Shared<T, E>);

/// What the feeds of a shared flow tell its driver. The atomics are Relaxed: each change that
/// matters is followed by a call that takes the driver's lock.
struct Audience {
    driver: Arc<Driver>,
    members: AtomicUsize,
    /// The most that any feed has shown: `NOBODY`, `LISTENING` or `ASKING`.
    interest: AtomicU8,
}

/// No feed has been pulled, so neither is the flow: even without demand its stages may do work.
const NOBODY: u8 = 0;
/// A feed has been pulled without demand. The flow is then pulled without demand too, so that it
/// can end.
const LISTENING: u8 = 1;
/// A feed has wanted an item. From here on the feeds' buffers set the pace.
const ASKING: u8 = 2;

/// A feed's part in starting and cancelling the flow.
pub(super) struct Membership(Arc<Audience>);

impl Membership {
    pub(super) fn pulled(&self, demand: u64) {
        let interest = if demand > 0 { ASKING } else { LISTENING };
        if self.0.interest.load(Relaxed) < interest {
            self.0.interest.fetch_max(interest, Relaxed);
            self.0.driver.resume();
        }
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        if self.0.members.fetch_sub(1, Relaxed) == 1 {
            self.0.driver.cancel();
        }
    }
}

impl<T: Clone + Send + 'static, E: Clone + Send + 'static> Shared<T, E> {
    pub(crate) fn new(
        upstream: impl Flow<Item = T, Error = E> + Send + 'static,
        pool: &Submitter,
    ) -> Self {
        let hub = Arc::new(Hub::new());
        let driver = Driver::new(Some(pool.clone()), upstream.setting().stops);
        let audience = Arc::new(Audience {
            driver,
            members: AtomicUsize::new(0),
            interest: AtomicU8::new(NOBODY),
        });
        audience.driver.start(Box::new(Broadcast {
            upstream: Upstream::new(upstream),
            hub: Arc::clone(&hub),
            audience: Arc::clone(&audience),
            held_up: None,
        }));
        Self { hub, audience }
    }

    /// Subscribes now, with this queue for a buffer, as for
    /// [`HotPublisher::feed_with`](crate::HotPublisher::feed_with). A feed that comes after the
    /// flow was cancelled ends with [`Error::Disconnected`].
    ///
    /// # Errors
    ///
    /// If the queue cannot be built, or has no slots.
    pub fn feed_with(&self, buffer: Builder<T>) -> Result<Feed<T, E>, BuildError> {
        let outlet = self.hub.join(buffer)?;
        self.audience.members.fetch_add(1, Relaxed);
        Ok(Feed {
            outlet,
            membership: Some(Membership(Arc::clone(&self.audience))),
        })
    }
}

impl<T, E> Drop for Shared<T, E> {
    fn drop(&mut self) {
        if self.audience.members.load(Relaxed) == 0 {
            self.audience.driver.cancel();
        }
    }
}

struct Broadcast<S: Flow<Error: Clone>> {
    upstream: Upstream<S>,
    hub: Arc<Hub<S::Item, S::Error>>,
    audience: Arc<Audience>,
    /// The item that some subscriber has no room for yet.
    held_up: Option<Round<S::Item, S::Error>>,
}

impl<S: Flow<Item: Clone + Send + 'static, Error: Clone + Send> + Send> Consumer for Broadcast<S> {
    fn step(&mut self, driver: &Driver, waker: &Waker, slice: &mut Slice) -> Next {
        let Self {
            upstream,
            hub,
            audience,
            held_up,
        } = self;
        let interest = audience.interest.load(Relaxed);
        if interest == NOBODY {
            return Next::Wait;
        }
        let step = guard(|| {
            // Only this consumer closes the hub, so `finish` cannot hand an item back.
            if let Some(round) = held_up.take_if(|round| round.poll(waker) == 0) {
                let _ = hub.finish(round);
            }
            let wanted = held_up.is_none() && interest == ASKING;
            let progress = upstream.pull(waker, if wanted { UNLIMITED } else { 0 }, |item| {
                if driver.has_reported_cancel() {
                    return ControlFlow::Break(());
                }
                match hub.begin(item) {
                    round if round.is_held_up() => *held_up = Some(round),
                    round => _ = hub.finish(round),
                }
                break_if(held_up.is_some() || driver.is_ending() || slice.count_item())
            });
            if held_up.is_none() {
                upstream.end_or(progress)
            } else {
                Step::after(progress)
            }
        });
        let step = match step {
            Ok(_) if driver.is_stopping() => Step::Done(Err(Error::ShutDown)),
            step => step.unwrap_or_else(|panic| Step::Done(Err(panic))),
        };
        match step {
            // A source that the cancel has woken has not come to its own end.
            Step::Done(_) if driver.is_cancelled() => Next::Done,
            Step::More => Next::Again,
            Step::Pending => Next::Wait,
            Step::Done(end) => {
                contain(|| hub.close(end));
                Next::Done
            }
        }
    }

    fn shut_down(&mut self) {
        self.hub.close(Err(Error::ShutDown));
    }
}

impl<S: Flow<Error: Clone>> Drop for Broadcast<S> {
    fn drop(&mut self) {
        self.hub.close(Err(Error::Disconnected));
    }
}
