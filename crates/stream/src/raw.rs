//! What the C library needs beyond the users' API. Not covered by semver.

use std::sync::{Arc, OnceLock, Weak};
use std::task::Waker;

use parking_lot::Mutex;

use crate::pull::{Setting, Sink, Step, opaque_debug};
use crate::{BoxFlow, Closed, Error, Flow, Inlet, Subscription};

/// Adds hooks to each thread that a subscription starts for itself.
pub static OWN_THREAD_SETUP: OnceLock<fn(weir_pool::Builder) -> weir_pool::Builder> =
    OnceLock::new();

/// `on_subscribe` through a shared reference, since C's callbacks may call back into the inlet.
pub fn attach<T, E>(inlet: &Inlet<T, E>, subscription: Arc<dyn Subscription>) {
    inlet.attach(subscription);
}

/// Like [`attach`], for `on_next`.
pub fn push<T, E>(inlet: &Inlet<T, E>, item: T) {
    inlet.push(item);
}

/// Like [`attach`], for `on_complete` and `on_error`.
pub fn close<T, E>(inlet: &Inlet<T, E>, end: Result<(), Error<E>>) {
    inlet.close(end);
}

/// Whether a publisher refused an item because it is closed, and not for want of room.
pub fn is_closed<T>(refusal: &Closed<T>) -> bool {
    refusal.is_closed
}

type Slot<T, E> = Mutex<Option<BoxFlow<T, E>>>;

/// Puts a stage after the flow in `slot`. Operators consume their upstream even when they fail;
/// here the flow is then put back, since a C call that fails must change nothing.
///
/// # Errors
///
/// The error from `build`.
pub fn extend<T, E, X>(
    slot: &mut Option<BoxFlow<T, E>>,
    build: impl FnOnce(Lent<T, E>) -> Result<BoxFlow<T, E>, X>,
) -> Result<(), X> {
    let returned = Arc::new(Mutex::new(None));
    match build(Lent {
        flow: slot.take(),
        owner: Arc::downgrade(&returned),
    }) {
        Ok(extended) => *slot = Some(extended),
        Err(error) => {
            *slot = returned.lock().take();
            return Err(error);
        }
    }
    Ok(())
}

/// A flow that goes back to [`extend`] if it is dropped during that call.
pub struct Lent<T, E> {
    flow: Option<BoxFlow<T, E>>,
    owner: Weak<Slot<T, E>>,
}

opaque_debug!(Lent<T, E>);

impl<T, E> Flow for Lent<T, E> {
    type Item = T;
    type Error = E;

    fn pull(&mut self, waker: &Waker, demand: u64, sink: impl Sink<T>) -> Step<E> {
        self.flow
            .as_mut()
            .map_or(Step::Done(Ok(())), |flow| flow.pull(waker, demand, sink))
    }

    fn setting(&self) -> Setting {
        self.flow.as_ref().map(Flow::setting).unwrap_or_default()
    }

    fn is_mid_round(&self) -> bool {
        self.flow.as_ref().is_some_and(Flow::is_mid_round)
    }
}

impl<T, E> Drop for Lent<T, E> {
    fn drop(&mut self) {
        if let Some(owner) = self.owner.upgrade() {
            *owner.lock() = self.flow.take();
        }
    }
}
