//! Calls the user's hook at the moment that a stream is cancelled, to wake a source that blocks.

use std::task::Waker;

use crate::Flow;
use crate::pull::{Setting, Sink, Step, opaque_debug};
use crate::stop::Stop;

#[must_use = "a flow does nothing until it is consumed"]
pub struct OnCancel<S> {
    upstream: S,
    stop: Stop,
}

opaque_debug!(OnCancel<S>);

impl<S: Flow> OnCancel<S> {
    pub(crate) fn new(upstream: S, hook: impl FnOnce() + Send + 'static) -> Self {
        let stop = Stop::with_upstream(upstream.setting().stops);
        stop.set_hook(Some(Box::new(hook)));
        Self { upstream, stop }
    }
}

impl<S: Flow> Flow for OnCancel<S> {
    type Item = S::Item;
    type Error = S::Error;

    #[inline]
    fn pull(&mut self, waker: &Waker, demand: u64, sink: impl Sink<S::Item>) -> Step<S::Error> {
        let step = self.upstream.pull(waker, demand, sink);
        if matches!(step, Step::Done(_)) {
            self.stop.set_hook(None);
        }
        step
    }

    fn setting(&self) -> Setting {
        Setting {
            stops: vec![self.stop.clone()],
            ..self.upstream.setting()
        }
    }

    fn is_mid_round(&self) -> bool {
        self.upstream.is_mid_round()
    }
}

impl<S> Drop for OnCancel<S> {
    fn drop(&mut self) {
        self.stop.raise();
    }
}
