//! Gathers items into batches, by count, by time and by weight.

use std::mem;
use std::task::Waker;
use std::time::{Duration, Instant};

use weir_queue::raw::Alarm;

use super::handler::Handler;
use crate::error::guard;
use crate::pull::{Downstream, Setting, Sink, Step, Upstream, add, break_if, fail, opaque_debug};
use crate::{BuildError, DropReason, Error, Flow, stop};

/// A flow of batches. See [`Flow::chunks`].
#[must_use = "a flow does nothing until it is consumed"]
pub struct Chunks<S: Flow> {
    upstream: Upstream<S>,
    chunk: Chunk<S::Item>,
    alarm: Alarm,
}

opaque_debug!(Chunks<S: Flow>);

type Weigh<T> = Box<dyn FnMut(&T) -> u64 + Send>;

/// The batch that is being filled, and its limits.
struct Chunk<T> {
    items: Vec<T>,
    weight: u64,
    due: Option<Instant>,
    size: usize,
    timeout: Option<Duration>,
    max_weight: u64,
    weigh: Option<Weigh<T>>,
    dropped: Handler<T>,
}

impl<T> Drop for Chunk<T> {
    fn drop(&mut self) {
        (self.items.drain(..)).for_each(|item| self.dropped.cancel(item));
    }
}

impl<T> Chunk<T> {
    fn weigh<E>(&mut self, item: &T) -> Result<u64, Error<E>> {
        let weight = self
            .weigh
            .as_mut()
            .map_or(Ok(0), |weigh| guard(|| weigh(item)))?;
        if weight > self.max_weight {
            Err(Error::TooHeavy)
        } else {
            Ok(weight)
        }
    }

    fn push(&mut self, item: T, weight: u64) {
        if self.items.is_empty() {
            self.due = self
                .timeout
                .and_then(|timeout| Instant::now().checked_add(timeout));
        }
        self.items.push(item);
        self.weight += weight;
    }

    fn is_ready(&self) -> bool {
        self.items.len() == self.size
            || self.weight == self.max_weight
            || self.due.is_some_and(|due| due <= Instant::now())
    }

    fn take(&mut self) -> Vec<T> {
        (self.weight, self.due) = (0, None);
        // The last batch is the best guess at the next; `size` may be far more than ever arrives.
        let next = Vec::with_capacity(self.items.len());
        mem::replace(&mut self.items, next)
    }
}

impl<S: Flow> Chunks<S> {
    pub(crate) fn new(
        upstream: S,
        size: usize,
        timeout: Option<Duration>,
    ) -> Result<Self, BuildError> {
        let chunk = Chunk {
            items: Vec::new(),
            weight: 0,
            due: None,
            size: BuildError::if_zero(size, "the chunk size")?,
            timeout,
            max_weight: u64::MAX,
            weigh: None,
            dropped: Handler::new(),
        };
        Ok(Self {
            upstream: Upstream::new(upstream),
            chunk,
            alarm: Alarm::default(),
        })
    }

    /// Also keeps each batch's total weight at or below `max`. An item that would not fit starts
    /// the next batch; one that could never fit ends the stream with [`Error::TooHeavy`].
    ///
    /// ```
    /// use weir_stream::{Flow, from_iter};
    ///
    /// let batches: Vec<_> = from_iter(["ab", "cde", "fg", "h"])
    ///     .chunks(usize::MAX)?
    ///     .max_weight(5, |text| text.len() as u64)?
    ///     .collect()?;
    /// assert_eq!(batches, [["ab", "cde"], ["fg", "h"]]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If `max` is zero.
    pub fn max_weight(
        mut self,
        max: u64,
        weigh: impl FnMut(&S::Item) -> u64 + Send + 'static,
    ) -> Result<Self, BuildError> {
        self.chunk.max_weight = BuildError::if_zero(max, "the maximum weight")?;
        self.chunk.weigh = Some(Box::new(weigh));
        Ok(self)
    }

    /// Gives `handler` the items that end up in no batch, which are otherwise dropped: those of the
    /// unfinished one when the stream is cancelled, as [`DropReason::Cancelled`], and one that
    /// [`max_weight`](Self::max_weight) refuses, as [`DropReason::Overflow`].
    pub fn on_drop(self, handler: impl Fn(S::Item, DropReason) + Send + Sync + 'static) -> Self {
        self.chunk.dropped.set(handler);
        self
    }
}

impl<S: Flow> Flow for Chunks<S> {
    type Item = Vec<S::Item>;
    type Error = S::Error;

    fn pull(&mut self, waker: &Waker, demand: u64, sink: impl Sink<Self::Item>) -> Step<S::Error> {
        let Self {
            upstream,
            chunk,
            alarm,
        } = self;
        let mut downstream = Downstream::new(sink, demand);
        if demand > 0 && !chunk.items.is_empty() && (upstream.is_over() || chunk.is_ready()) {
            downstream.emit(chunk.take());
            return Step::More;
        }

        let wanted = demand
            .saturating_mul(chunk.size as u64)
            .saturating_sub(chunk.items.len() as u64);
        let (mut error, is_cancelled) = (None, stop::watch());
        let progress = upstream.pull(waker, add(0, wanted), |item| {
            let weight = match chunk.weigh(&item) {
                Ok(weight) => weight,
                Err(refusal) => {
                    chunk.dropped.discard(item, DropReason::Overflow);
                    return fail(&mut error, refusal);
                }
            };
            if weight > chunk.max_weight - chunk.weight {
                downstream.emit(chunk.take());
            }
            chunk.push(item, weight);
            if downstream.is_open() && chunk.is_ready() {
                downstream.emit(chunk.take());
            }
            break_if(!downstream.is_open() || is_cancelled())
        });
        if let Some(error) = error {
            upstream.finish(Err(error));
        }

        if chunk.items.is_empty() {
            return upstream.end_or(progress);
        }
        // Without demand a batch that falls due is simply held, so there is nothing to wake for.
        if !progress {
            alarm.set_or_retry(chunk.due.filter(|_| demand > 0), waker);
        }
        Step::after(progress)
    }

    fn setting(&self) -> Setting {
        self.upstream.setting()
    }
}
