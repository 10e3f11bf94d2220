//! Pairs the items of two streams.

use std::ops::ControlFlow;
use std::task::Waker;

use crate::Flow;
use crate::pull::{Setting, Sink, Step, Upstream, opaque_debug};

/// One input of a zip, with the item that is waiting for its partner.
struct Side<S: Flow> {
    upstream: Upstream<S>,
    item: Option<S::Item>,
}

impl<S: Flow> Side<S> {
    fn fill(&mut self, waker: &Waker, wanted: bool) -> bool {
        let demand = u64::from(wanted && self.item.is_none());
        self.upstream.pull(waker, demand, |item| {
            self.item = Some(item);
            ControlFlow::Break(())
        })
    }

    fn may_stay_empty(&self) -> bool {
        self.item.is_none() && self.upstream.may_idle()
    }

    fn is_exhausted(&self) -> bool {
        self.item.is_none() && self.upstream.is_over()
    }
}

#[must_use = "a flow does nothing until it is consumed"]
pub struct Zip<A: Flow, B: Flow> {
    left: Side<A>,
    right: Side<B>,
}

opaque_debug!(Zip<A: Flow, B: Flow>);

impl<A: Flow, B: Flow> Zip<A, B> {
    pub(crate) fn new(left: A, right: B) -> Self {
        Self {
            left: Side {
                upstream: Upstream::new(left),
                item: None,
            },
            right: Side {
                upstream: Upstream::new(right),
                item: None,
            },
        }
    }
}

impl<A: Flow, B: Flow<Error = A::Error>> Flow for Zip<A, B> {
    type Item = (A::Item, B::Item);
    type Error = A::Error;

    fn pull(
        &mut self,
        waker: &Waker,
        demand: u64,
        mut sink: impl Sink<Self::Item>,
    ) -> Step<A::Error> {
        let Self { left, right } = self;
        let mut progress = left.fill(waker, demand > 0 && !right.is_exhausted());
        if left.is_exhausted() {
            return left.upstream.end_or(true);
        }
        progress |= right.fill(waker, demand > 0);
        if right.is_exhausted() {
            return right.upstream.end_or(true);
        }
        if demand > 0 && left.item.is_some() && right.item.is_some() {
            // One pair to a pull, so the answer changes nothing.
            let _ = left.item.take().zip(right.item.take()).map(&mut sink);
            return Step::More;
        }
        // An error waits behind the last item of its side, but not for a partner that may never come.
        let is_silent = demand > 0 && !progress;
        if is_silent && left.upstream.has_failed() && right.may_stay_empty() {
            return left.upstream.end_or(true);
        }
        if is_silent && right.upstream.has_failed() && left.may_stay_empty() {
            return right.upstream.end_or(true);
        }
        Step::after(progress)
    }

    fn setting(&self) -> Setting {
        self.left
            .upstream
            .setting()
            .and(self.right.upstream.setting())
    }
}
