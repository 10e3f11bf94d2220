//! Sources that take what a queue or a timer has.

use std::convert::Infallible;
use std::iter;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use weir_queue::raw::RecvPoller;
use weir_queue::raw::backoff::Recheck;
use weir_queue::{Receiver, TryRecvError};

use crate::pull::{ITEMS_PER_PULL, Setting, Sink, Step, opaque_debug};
use crate::{BuildError, Flow};

/// The items of a queue, until it is closed and empty. What is not wanted stays in the queue, for
/// its other receivers if it has any.
///
/// A subscriber with no demand learns of a later close at its next request.
///
/// Every stream that waits on a queue is woken for each item, so one that is left idle holds up no
/// other receiver.
pub fn from_queue<T>(receiver: Receiver<T>) -> FromQueue<T> {
    FromQueue::new(receiver)
}

#[must_use = "a flow does nothing until it is consumed"]
pub struct FromQueue<T> {
    poller: RecvPoller<T>,
    recheck: Recheck,
}

impl<T> FromQueue<T> {
    pub(crate) fn new(receiver: Receiver<T>) -> Self {
        Self {
            poller: RecvPoller::new(receiver),
            recheck: Recheck::default(),
        }
    }

    pub(crate) fn receiver(&self) -> &Receiver<T> {
        self.poller.receiver()
    }
}

impl<T> Flow for FromQueue<T> {
    type Item = T;
    type Error = Infallible;

    #[inline]
    fn pull(&mut self, waker: &Waker, demand: u64, mut sink: impl Sink<T>) -> Step<Infallible> {
        if demand == 0 {
            // It must not be woken for items that it will not take, nor count as waiting for them.
            self.poller.cancel();
            let is_over = self.receiver().is_closed() && self.receiver().is_empty();
            return if is_over {
                Step::Done(Ok(()))
            } else {
                Step::Pending
            };
        }
        let Self { poller, recheck } = self;
        let queue = poller.receiver();
        let first = match queue.try_recv().ok().or_else(|| look_again(recheck, queue)) {
            Some(item) => {
                poller.cancel();
                item
            }
            None => match poller.poll_recv(&mut Context::from_waker(waker)) {
                Poll::Ready(Ok(item)) => item,
                Poll::Ready(Err(_)) => return Step::Done(Ok(())),
                Poll::Pending => return Step::Pending,
            },
        };
        let rest = poller.receiver().try_iter();
        let most = demand.min(ITEMS_PER_PULL) as usize;
        let _ = iter::once(first)
            .chain(rest)
            .take(most)
            .try_for_each(|item| {
                recheck.count_item();
                sink(item)
            });
        Step::More
    }

    fn setting(&self) -> Setting {
        Setting::idle_if(!self.receiver().is_closed())
    }
}

/// Waits briefly for an item, if `queue` has been busy. A close ends the wait too.
fn look_again<T>(recheck: &mut Recheck, queue: &Receiver<T>) -> Option<T> {
    let look = || match queue.try_recv() {
        Err(TryRecvError::Empty) => None,
        outcome => Some(outcome.ok()),
    };
    recheck.wait(|| queue.capacity(), look).flatten()
}

/// The time, every `period` from one period after this call. Ticks keep to that grid, and those
/// that pass without demand are skipped, all but the latest.
///
/// # Errors
///
/// If `period` is zero.
pub fn interval(period: Duration) -> Result<FromQueue<Instant>, BuildError> {
    let timer = weir_queue::tick(BuildError::if_zero(period, "the period")?)?;
    Ok(from_queue(timer.into()))
}

opaque_debug!(FromQueue<T>);
