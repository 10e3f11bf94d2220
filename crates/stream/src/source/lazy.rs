//! Sources that make an item only when one is wanted.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::{iter, ops};

use futures_core::Stream;

use crate::Flow;
use crate::error::guard;
use crate::pull::{ITEMS_PER_PULL, Setting, Sink, Step, opaque_debug};

/// The numbers of a range: `1..=30`, `0..n`, or the endless `0..`.
pub fn range<T, R>(range: R) -> FromIter<R>
where
    R: ops::RangeBounds<T> + Iterator<Item = T>,
{
    FromIter {
        items: range,
        may_block: false,
    }
}

/// The items of an iterator, which is advanced only on demand.
///
/// An iterator that can wait for its next item, such as the lines of a terminal, holds up the
/// thread that it runs on. Follow it with [`Flow::publish_on`] if later stages have work to finish
/// meanwhile.
pub fn from_iter<I: IntoIterator>(items: I) -> FromIter<I::IntoIter> {
    let items = items.into_iter();
    // An iterator that promises items is not waiting for the world to make them.
    let may_block = items.size_hint().0 == 0;
    FromIter { items, may_block }
}

/// The items that `next` returns, until it returns `None`.
///
/// It is called only on demand, and not again until its item has been passed on, so producer and
/// consumer alternate strictly. If it can wait, see [`from_iter`].
pub fn generate<T, F: FnMut() -> Option<T>>(next: F) -> FromIter<iter::FromFn<F>> {
    from_iter(iter::from_fn(next))
}

#[must_use = "a flow does nothing until it is consumed"]
pub struct FromIter<I> {
    items: I,
    may_block: bool,
}

impl<I: Iterator> Flow for FromIter<I> {
    type Item = I::Item;
    type Error = Infallible;

    #[inline]
    fn pull(&mut self, _: &Waker, demand: u64, mut sink: impl Sink<I::Item>) -> Step<Infallible> {
        if demand == 0 {
            let exhausted = self.items.size_hint().1 == Some(0);
            return if exhausted {
                Step::Done(Ok(()))
            } else {
                Step::Pending
            };
        }
        for _ in 0..demand.min(ITEMS_PER_PULL) {
            match guard(|| self.items.next()) {
                Ok(Some(item)) => {
                    if sink(item).is_break() {
                        break;
                    }
                }
                Ok(None) => return Step::Done(Ok(())),
                Err(panic) => return Step::Done(Err(panic)),
            }
        }
        Step::More
    }

    fn setting(&self) -> Setting {
        Setting {
            may_block: self.may_block,
            ..Setting::default()
        }
    }
}

/// The items of a [`Stream`], which is polled only on demand. What that stream has read ahead is
/// lost when the flow is cancelled or [stopped](Flow::take_until).
///
/// It is polled on the consumer's thread or task, so one that needs a runtime works wherever the
/// consumer is inside that runtime. Before a [`publish_on`](Flow::publish_on) it is polled on that
/// pool, whose builder must then be given the runtime. For a stream of results, follow with
/// `.try_map(|item| item)`.
pub fn from_stream<S: Stream>(stream: S) -> FromStream<S> {
    FromStream(Box::pin(stream))
}

#[must_use = "a flow does nothing until it is consumed"]
pub struct FromStream<S>(Pin<Box<S>>);

opaque_debug!(FromIter<I>, FromStream<S>);

impl<S: Stream> Flow for FromStream<S> {
    type Item = S::Item;
    type Error = Infallible;

    fn pull(
        &mut self,
        waker: &Waker,
        demand: u64,
        mut sink: impl Sink<S::Item>,
    ) -> Step<Infallible> {
        let mut context = Context::from_waker(waker);
        for emitted in 0..demand.min(ITEMS_PER_PULL) {
            match guard(|| self.0.as_mut().poll_next(&mut context)) {
                Ok(Poll::Ready(Some(item))) => {
                    if sink(item).is_break() {
                        break;
                    }
                }
                Ok(Poll::Ready(None)) => return Step::Done(Ok(())),
                Ok(Poll::Pending) => return Step::after(emitted > 0),
                Err(panic) => return Step::Done(Err(panic)),
            }
        }
        Step::after(demand > 0)
    }

    fn setting(&self) -> Setting {
        Setting::idle_if(true)
    }
}
