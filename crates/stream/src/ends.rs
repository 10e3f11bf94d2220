//! Where streams end without a subscriber: on a thread that waits, or in a task that polls.

use std::iter::FusedIterator;
use std::ops::ControlFlow;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use futures_core::{FusedStream, Stream};
use waker_fn::waker_fn;
use weir_queue::raw::{Parker, SendPoller};
use weir_queue::{Refusal, Sender};

use crate::budget::{for_one_unit, without_budget};
use crate::error::guard;
use crate::pull::{End, Setting, Sink, Step, UNLIMITED, Upstream, opaque_debug};
use crate::slice::Slice;
use crate::stop::Stop;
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
    let Setting {
        stops, may_block, ..
    } = flow.setting();
    let stop = Stop::with_upstream(stops);
    // The thread that closes the queue raises the stop, since this one may be blocked in the source.
    let on_close = waker_fn({
        let (stop, waker) = (stop.clone(), parker.waker().clone());
        move || {
            stop.raise();
            waker.wake_by_ref();
        }
    });
    let mut closed = pin!(queue.wait_closed_async());
    let mut upstream = Upstream::new(flow);
    let run = || {
        if closed
            .as_mut()
            .poll(&mut Context::from_waker(&on_close))
            .is_ready()
        {
            stop.raise();
        }
        loop {
            let sent = poller.poll_send(&mut Context::from_waker(parker.waker()), &mut slot);
            let is_sent = match sent {
                Poll::Ready(Ok(())) => true,
                Poll::Ready(Err(Refusal::Closed)) => return Err(Error::Disconnected),
                Poll::Ready(Err(Refusal::TooHeavy)) => return Err(Error::TooHeavy),
                Poll::Ready(Err(_)) => return Err(Error::Overflow),
                Poll::Pending => false,
            };
            let is_closed = stop.is_raised();
            let progress =
                upstream.pull(parker.waker(), u64::from(is_sent && !is_closed), |item| {
                    slot = Some(item);
                    ControlFlow::Break(())
                });
            let step = match is_sent && slot.is_none() {
                true => upstream.end_or(progress),
                false => Step::after(progress),
            };
            match step {
                // A source that was woken by the close has not come to its own end.
                Step::Done(Ok(())) if may_block && stop.is_raised() => {
                    return Err(Error::Disconnected);
                }
                Step::Done(end) => return end,
                _ if is_closed && is_sent => return Err(Error::Disconnected),
                Step::More => {}
                Step::Pending => _ = parker.spin_then_park(None),
            }
        }
    };
    let end = guard(|| without_budget(|| stop.around(run)));
    poller.cancel(&mut slot);
    end?
}

/// Runs a whole flow in the task that awaits it. See [`Flow::for_each_async`].
#[must_use = "a future does nothing until it is awaited"]
pub struct Drain<S: Flow>(Upstream<S>);

impl<S: Flow> Drain<S> {
    pub(crate) fn new(flow: S) -> Self {
        Self(Upstream::new(flow))
    }

    fn poll_end(&mut self, waker: &Waker) -> Poll<End<S::Error>> {
        assert!(!self.0.is_over(), "polled after it was ready");
        let mut slice = Slice::begin();
        loop {
            let progress =
                pull_guarded(&mut self.0, waker, UNLIMITED, |_| ControlFlow::Continue(()));
            match self.0.end_or(progress) {
                Step::Done(end) => return Poll::Ready(end),
                Step::Pending => return Poll::Pending,
                // A flow that is always ready shares its executor as it would a pool.
                Step::More if slice.count_item() => {
                    waker.wake_by_ref();
                    return Poll::Pending;
                }
                Step::More => {}
            }
        }
    }
}

// No stage is ever pinned: each keeps its futures and streams in boxes.
impl<S: Flow> Unpin for Drain<S> {}

impl<S: Flow> Future for Drain<S> {
    type Output = End<S::Error>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.poll_end(context.waker())
    }
}

/// Pulls, and takes a panic to be the flow's end.
#[inline]
fn pull_guarded<S: Flow>(
    upstream: &mut Upstream<S>,
    waker: &Waker,
    demand: u64,
    sink: impl Sink<S::Item>,
) -> bool {
    guard(|| upstream.pull(waker, demand, sink)).unwrap_or_else(|panic| {
        upstream.finish(Err(panic));
        true
    })
}

/// A result that an iterator or a stream yields.
type NextItem<S> = Option<Result<<S as Flow>::Item, Error<<S as Flow>::Error>>>;

/// Asks for one item. `Pending` means that the waker will be woken.
fn poll_next<S: Flow>(upstream: &mut Upstream<S>, waker: &Waker) -> Poll<NextItem<S>> {
    for _ in 0..PULLS_PER_POLL {
        let mut next = None;
        let progress = pull_guarded(upstream, waker, 1, |item| {
            next = Some(item);
            ControlFlow::Break(())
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

    fn next(&mut self) -> NextItem<S> {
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

opaque_debug!(Drain<S: Flow>, IntoIter<S: Flow>, IntoStream<S: Flow>);

impl<S: Flow> IntoStream<S> {
    pub(crate) fn new(flow: S) -> Self {
        Self {
            upstream: Upstream::new(flow),
            terminated: false,
        }
    }
}

impl<S: Flow> Unpin for IntoStream<S> {}

impl<S: Flow> Stream for IntoStream<S> {
    type Item = Result<S::Item, Error<S::Error>>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<NextItem<S>> {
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
