//! The subscriber's side of the Reactive Streams rules, written once: any publisher becomes a flow.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::Waker;

use parking_lot::Mutex;
use weir_queue::Builder;
use weir_queue::raw::contain;

use crate::buffer::{Intake, Outlet, channel};
use crate::error::guard;
use crate::pull::{Setting, Sink, Step, opaque_debug};
use crate::{BuildError, Error, Flow, Publisher, Subscriber, Subscription};

/// The items of any publisher, which is subscribed to when the flow starts.
///
/// The publisher is asked for no more than the consumer wants, and for at most `prefetch` items at
/// a time, which bounds what it can push before the consumer gets to them.
///
/// # Errors
///
/// If `prefetch` is zero, or more than a queue can hold.
pub fn from_publisher<T, E, P>(
    publisher: P,
    prefetch: usize,
) -> Result<FromPublisher<T, E>, BuildError>
where
    T: Send + 'static,
    E: Send + 'static,
    P: Publisher<T, E> + Send + 'static,
{
    let (inlet, mut flow) = inlet(prefetch)?;
    flow.subscribe = Some(Box::new(move || publisher.subscribe(inlet)));
    Ok(flow)
}

/// A subscriber and the flow of what it receives: [`from_publisher`] for a publisher that is not
/// known yet. With operators after it, the pair is what Reactive Streams calls a processor.
///
/// # Errors
///
/// If `prefetch` is zero, or more than a queue can hold.
#[expect(
    clippy::type_complexity,
    reason = "an alias would hide the pair from the reader"
)]
pub fn inlet<T, E>(prefetch: usize) -> Result<(Inlet<T, E>, FromPublisher<T, E>), BuildError> {
    let (intake, outlet) =
        channel(Builder::new().capacity(BuildError::if_zero(prefetch, "the prefetch")?))?;
    let link = Arc::new(Link {
        state: Mutex::new(State::Waiting(None)),
        requested: AtomicU64::new(0),
    });
    let inlet = Inlet {
        intake,
        link: Arc::clone(&link),
    };
    Ok((
        inlet,
        FromPublisher {
            subscribe: None,
            outlet,
            link,
            prefetch: prefetch as u64,
            owed: 0,
        },
    ))
}

enum State {
    /// `on_subscribe` has not been called yet. This holds the waker of a flow that is waiting for
    /// it.
    Waiting(Option<Waker>),
    Subscribed(Arc<dyn Subscription>),
    /// The publisher has ended the stream, or the inlet or the flow has been dropped.
    Over,
}

struct Link {
    state: Mutex<State>,
    /// Items requested and not yet received. Relaxed: the publisher orders a request before the
    /// items that answer it.
    requested: AtomicU64,
}

impl Link {
    fn end(&self) -> State {
        std::mem::replace(&mut self.state.lock(), State::Over)
    }
}

/// The subscriber that feeds a flow. See [`inlet`].
///
/// An item that was not requested ends the flow with [`Error::Overflow`]; dropping the inlet before
/// the last signal ends it with [`Error::Disconnected`]. After the last signal or the drop, the
/// subscription gets no further call, except one that another thread was already making.
pub struct Inlet<T, E> {
    intake: Intake<T, E>,
    link: Arc<Link>,
}

impl<T, E> Inlet<T, E> {
    pub(crate) fn attach(&self, subscription: Arc<dyn Subscription>) {
        let mut state = self.link.state.lock();
        if let State::Waiting(waker) = &mut *state {
            let waker = waker.take();
            *state = State::Subscribed(subscription);
            drop(state);
            waker.into_iter().for_each(Waker::wake);
        } else {
            // Rule 2.5: one subscription to a subscriber.
            drop(state);
            subscription.cancel();
        }
    }

    pub(crate) fn push(&self, item: T) {
        if self
            .link
            .requested
            .fetch_update(Relaxed, Relaxed, |n| n.checked_sub(1))
            .is_ok()
        {
            // There is a slot for each item requested, so only a flow that is over refuses it.
            let _ = self.intake.sender().try_send(item);
        } else {
            self.intake.close(Err(Error::Overflow));
        }
    }

    pub(crate) fn close(&self, end: Result<(), Error<E>>) {
        let subscription = self.link.end();
        self.intake.close(end);
        // Last, since its destructor may give up the inlet, which would end the flow otherwise.
        drop(subscription);
    }
}

impl<T, E> Drop for Inlet<T, E> {
    fn drop(&mut self) {
        drop(self.link.end());
    }
}

impl<T: Send + 'static, E: Send + 'static> Subscriber<T, E> for Inlet<T, E> {
    fn on_subscribe(&mut self, subscription: Arc<dyn Subscription>) {
        self.attach(subscription);
    }

    fn on_next(&mut self, item: T) {
        self.push(item);
    }

    fn on_error(&mut self, error: Error<E>) {
        self.close(Err(error));
    }

    fn on_complete(&mut self) {
        self.close(Ok(()));
    }
}

/// The flow of what an [`Inlet`] receives. Only this side calls the subscription, so the calls
/// never overlap (rule 2.7).
#[must_use = "a flow does nothing until it is consumed"]
pub struct FromPublisher<T, E> {
    subscribe: Option<Box<dyn FnOnce() + Send>>,
    outlet: Outlet<T, E>,
    link: Arc<Link>,
    prefetch: u64,
    /// Items requested and not yet passed on.
    owed: u64,
}

opaque_debug!(Inlet<T, E>, FromPublisher<T, E>);

impl<T, E> FromPublisher<T, E> {
    fn request(&mut self, waker: &Waker, demand: u64) {
        if let Some(subscribe) = self.subscribe.take() {
            subscribe();
        }
        // Topping up only when half is used keeps requests few.
        let wanted = demand.min(self.prefetch);
        if self.owed >= wanted || self.owed > self.prefetch / 2 {
            return;
        }
        let mut state = self.link.state.lock();
        let subscription = match &mut *state {
            State::Subscribed(subscription) => Arc::clone(subscription),
            State::Waiting(waiting) => {
                // Dropping a waker may run a user's code, so that comes after the lock.
                let stale = waiting.replace(waker.clone());
                drop(state);
                return drop(stale);
            }
            State::Over => return,
        };
        drop(state);
        let more = wanted - self.owed;
        self.owed = wanted;
        self.link.requested.fetch_add(more, Relaxed);
        subscription.request(more);
    }
}

impl<T, E> Flow for FromPublisher<T, E> {
    type Item = T;
    type Error = E;

    fn pull(&mut self, waker: &Waker, demand: u64, mut sink: impl Sink<T>) -> Step<E> {
        if let Err(panic) = guard(|| self.request(waker, demand)) {
            return Step::Done(Err(panic));
        }
        self.outlet.pull(waker, demand, |item| {
            self.owed -= 1;
            sink(item)
        })
    }

    fn setting(&self) -> Setting {
        // A publisher may make its items inside `request`.
        Setting {
            may_block: true,
            ..self.outlet.setting()
        }
    }
}

impl<T, E> Drop for FromPublisher<T, E> {
    fn drop(&mut self) {
        if let State::Subscribed(subscription) = self.link.end() {
            contain(|| subscription.cancel());
        }
    }
}
