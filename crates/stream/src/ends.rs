//! Where streams end without a subscriber: on a thread that waits, or in a task that polls.

use std::iter::FusedIterator;
use std::ops::ControlFlow;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use futures_core::{FusedStream, Stream};
use weir_queue::raw::{Parker, SendPoller};
use weir_queue::{Refusal, Sender};

use crate::budget::{for_one_unit, without_budget};
use crate::error::guard;
use crate::pull::{End, Sink, Step, UNLIMITED, Upstream, opaque_debug};
use crate::{Error, Flow};

/// Pulls an async consumer makes without an item before it lets its executor run something else.
const PULLS_PER_POLL: usize = 16;

/// Runs a whole flow into `sink` on this thread.
#[inline]
pub(crate) fn drain<S: Flow>(mut flow: S, mut sink: impl Sink<S::Item>) -> End<S::Error> {
    let mut parker = Parker::default();
    let run = move || {
        loop {
            match flow.pull(parker.waker(), UNLIMITED, &mut sink) {
                Step::More => {}
                Step::Pending => _ = parker.spin_then_park(None),
                Step::Done(end) => return end,
            }
        }
    };
    guard(|| without_budget(run))?
}

/// Runs a whole flow into a queue on this thread. While the queue is full the flow is still pulled,
/// with no demand, so that its own buffers and policies go on working.
pub(crate) fn forward<S: Flow>(flow: S, queue: &Sender<S::Item>) -> End<S::Error> {
    let (mut parker, mut poller, mut slot) = (Parker::default(), SendPoller::new(queue), None);
    let mut upstream = Upstream::new(flow);
    let run = || {
        loop {
            let sent = poller.poll_send(&mut Context::from_waker(parker.waker()), &mut slot);
            let wanted = match sent {
                Poll::Ready(Ok(())) => true,
                Poll::Ready(Err(Refusal::Closed)) => return Err(Error::Disconnected),
                Poll::Ready(Err(Refusal::TooHeavy)) => return Err(Error::TooHeavy),
                Poll::Ready(Err(_)) => return Err(Error::Overflow),
                Poll::Pending => false,
            };
            let progress = upstream.pull(parker.waker(), u64::from(wanted), |item| {
                slot = Some(item);
                ControlFlow::Break(())
            });
            let is_sent = wanted && slot.is_none();
            match if is_sent {
                upstream.end_or(progress)
            } else {
                Step::after(progress)
            } {
                Step::More => {}
                Step::Pending => _ = parker.spin_then_park(None),
                Step::Done(end) => return end,
            }
        }
    };
    let end = guard(|| without_budget(run));
    poller.cancel(&mut slot);
    end?
}

/// A result that an iterator or a stream yields.
type Next<S> = Option<Result<<S as Flow>::Item, Error<<S as Flow>::Error>>>;

/// Asks for one item. `Pending` means that the waker will be woken.
fn poll_next<S: Flow>(upstream: &mut Upstream<S>, waker: &Waker) -> Poll<Next<S>> {
    for _ in 0..PULLS_PER_POLL {
        let mut next = None;
        let pulled = guard(|| {
            upstream.pull(waker, 1, |item| {
                next = Some(item);
                ControlFlow::Break(())
            })
        });
        let progress = pulled.unwrap_or_else(|panic| {
            upstream.finish(Err(panic));
            true
        });
        if let Some(item) = next {
            return Poll::Ready(Some(Ok(item)));
        }
        match upstream.end_or(progress) {
            Step::Done(end) => return Poll::Ready(end.err().map(Err)),
            Step::Pending if upstream.is_over() => return Poll::Ready(None),
            Step::Pending => return Poll::Pending,
            Step::More => {}
        }
    }
    waker.wake_by_ref();
    Poll::Pending
}

/// A flow as a blocking iterator. See [`Flow::into_iter`].
#[must_use = "a flow does nothing until it is consumed"]
pub struct IntoIter<S: Flow> {
    upstream: Upstream<S>,
    parker: Parker,
}

impl<S: Flow> IntoIter<S> {
    pub(crate) fn new(flow: S) -> Self {
        Self {
            upstream: Upstream::new(flow),
            parker: Parker::default(),
        }
    }
}

impl<S: Flow> Iterator for IntoIter<S> {
    type Item = Result<S::Item, Error<S::Error>>;

    fn next(&mut self) -> Next<S> {
        loop {
            match without_budget(|| poll_next(&mut self.upstream, self.parker.waker())) {
                Poll::Ready(next) => return next,
                Poll::Pending => _ = self.parker.spin_then_park(None),
            }
        }
    }
}

impl<S: Flow> FusedIterator for IntoIter<S> {}

/// A flow as a [`Stream`]. See [`Flow::into_stream`].
#[must_use = "a flow does nothing until it is consumed"]
pub struct IntoStream<S: Flow> {
    upstream: Upstream<S>,
    terminated: bool,
}

opaque_debug!(IntoIter<S: Flow>, IntoStream<S: Flow>);

impl<S: Flow> IntoStream<S> {
    pub(crate) fn new(flow: S) -> Self {
        Self {
            upstream: Upstream::new(flow),
            terminated: false,
        }
    }
}

// No stage is ever pinned: `from_stream` keeps its stream in a box.
impl<S: Flow> Unpin for IntoStream<S> {}

impl<S: Flow> Stream for IntoStream<S> {
    type Item = Result<S::Item, Error<S::Error>>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Next<S>> {
        let next = for_one_unit(context, |cx| poll_next(&mut self.upstream, cx.waker()));
        self.terminated |= matches!(next, Poll::Ready(None));
        next
    }
}

impl<S: Flow> FusedStream for IntoStream<S> {
    fn is_terminated(&self) -> bool {
        self.terminated
    }
}
