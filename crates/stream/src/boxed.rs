//! A flow whose stages are hidden behind a pointer.

use std::convert::Infallible;
use std::task::Waker;

use crate::Flow;
use crate::pull::{Setting, Sink, Step, opaque_debug};

/// Any flow of `T`, for pipelines that are put together at run time. See [`Flow::boxed`].
#[must_use = "a flow does nothing until it is consumed"]
pub struct BoxFlow<T, E = Infallible>(Box<dyn DynFlow<T, E> + Send>);

opaque_debug!(BoxFlow<T, E>);

impl<T, E> BoxFlow<T, E> {
    pub(crate) fn new(flow: impl Flow<Item = T, Error = E> + Send + 'static) -> Self {
        Self(Box::new(flow))
    }
}

trait DynFlow<T, E> {
    fn pull_dyn(&mut self, waker: &Waker, demand: u64, sink: &mut dyn Sink<T>) -> Step<E>;
    fn setting_dyn(&self) -> Setting;
    fn is_mid_round_dyn(&self) -> bool;
}

impl<S: Flow> DynFlow<S::Item, S::Error> for S {
    fn pull_dyn(
        &mut self,
        waker: &Waker,
        demand: u64,
        sink: &mut dyn Sink<S::Item>,
    ) -> Step<S::Error> {
        self.pull(waker, demand, sink)
    }

    fn setting_dyn(&self) -> Setting {
        self.setting()
    }

    fn is_mid_round_dyn(&self) -> bool {
        self.is_mid_round()
    }
}

impl<T, E> Flow for BoxFlow<T, E> {
    type Item = T;
    type Error = E;

    fn pull(&mut self, waker: &Waker, demand: u64, mut sink: impl Sink<T>) -> Step<E> {
        self.0.pull_dyn(waker, demand, &mut sink)
    }

    fn setting(&self) -> Setting {
        self.0.setting_dyn()
    }

    fn is_mid_round(&self) -> bool {
        self.0.is_mid_round_dyn()
    }
}
