//! The protocol between stages: "give me up to this many items, through this closure".
//!
//! Stages own their upstream and call it directly, so a run of synchronous stages compiles to one
//! loop in the source. The push protocol of Reactive Streams exists only at the edges, in
//! `subscribe` and `inlet`.
//!
//! The rules of `Flow::pull(waker, demand, sink)`:
//!
//! 1. `demand` is everything that the caller wants and has not had yet, or [`UNLIMITED`]. The stage
//!    calls `sink` at most that often, and not again once it has answered `Break`.
//! 2. A pull does a bounded amount of work, and never sleeps unless the user's code does.
//! 3. A demand of zero still makes sense: the stage may end, or go on with work of its own.
//!    So a stage that has no room, or waits for something else, still pulls its upstream.
//! 4. A pull that called `sink` does not answer [`Step::Pending`].
//! 5. After [`Step::Done`] the stage is dropped, not pulled. Dropping a stage is what cancels it;
//!    `stop` has the means to warn one that another thread is running.

use std::ops::ControlFlow;
use std::task::Waker;

use weir_pool::Submitter;

use crate::stop::Stop;
use crate::{Error, Flow};

/// The demand that is never used up. Requests that add up to 2^63 - 1 or more become this.
pub const UNLIMITED: u64 = u64::MAX;

/// The most items that a source gives in one pull: enough to spread the cost of a pull thin, few
/// enough that a stage which discards them all soon returns to its caller.
pub(crate) const ITEMS_PER_PULL: u64 = 512;

/// How a stream ended.
pub(crate) type End<E> = Result<(), Error<E>>;

/// What a pull came to.
#[derive(Debug)]
#[must_use]
pub enum Step<E> {
    /// Something happened; pull again.
    More,
    /// Nothing will happen until the waker is woken or the demand grows.
    Pending,
    /// The stream is over.
    Done(End<E>),
}

impl<E> Step<E> {
    /// `More` if anything happened, else `Pending`.
    pub(crate) fn after(progress: bool) -> Self {
        if progress { Self::More } else { Self::Pending }
    }

    /// This step, unless the stage met an error of its own on the way.
    #[inline]
    pub(crate) fn unless(self, error: Option<Error<E>>) -> Self {
        error.map_or(self, |error| Self::Done(Err(error)))
    }

    #[inline]
    pub(crate) fn map_err<F>(self, convert: impl FnOnce(Error<E>) -> Error<F>) -> Step<F> {
        match self {
            Self::More => Step::More,
            Self::Pending => Step::Pending,
            Self::Done(end) => Step::Done(end.map_err(convert)),
        }
    }
}

/// Where a stage puts its items.
pub trait Sink<T>: FnMut(T) -> ControlFlow<()> {}

impl<T, F: FnMut(T) -> ControlFlow<()>> Sink<T> for F {}

/// A sink's answer: `Break` if `stop`.
#[inline(always)]
pub(crate) fn break_if(stop: bool) -> ControlFlow<()> {
    if stop {
        ControlFlow::Break(())
    } else {
        ControlFlow::Continue(())
    }
}

/// Keeps a stage's error for the end of the pull, and stops the pull.
#[inline(always)]
pub(crate) fn fail<E>(slot: &mut Option<Error<E>>, error: Error<E>) -> ControlFlow<()> {
    *slot = Some(error);
    ControlFlow::Break(())
}

/// Adds to a demand.
pub(crate) fn add(demand: u64, more: u64) -> u64 {
    let sum = demand.saturating_add(more);
    if sum >= i64::MAX as u64 {
        UNLIMITED
    } else {
        sum
    }
}

/// Takes from a demand.
#[inline(always)]
pub(crate) fn spend(demand: u64, items: u64) -> u64 {
    if demand == UNLIMITED {
        demand
    } else {
        demand.saturating_sub(items)
    }
}

/// What a stage's consumer needs to know about the stages above it.
#[derive(Clone, Debug, Default)]
pub struct Setting {
    /// The nearest pool that the pipeline uses.
    pub(crate) pool: Option<Submitter>,
    /// Whether a pull calls a source that may wait for its next item, as a terminal does.
    pub(crate) may_block: bool,
    /// Whether the next item depends on someone outside the stream, and so may never come.
    pub(crate) may_idle: bool,
    /// The nearest stops.
    pub(crate) stops: Vec<Stop>,
}

impl Setting {
    /// The setting of a source that is given its items.
    pub(crate) fn idle_if(may_idle: bool) -> Self {
        Self {
            may_idle,
            ..Self::default()
        }
    }

    /// The setting of a stage that has two upstreams.
    pub(crate) fn and(mut self, other: Self) -> Self {
        self.stops.extend(other.stops);
        Self {
            pool: self.pool.or(other.pool),
            may_block: self.may_block || other.may_block,
            may_idle: self.may_idle || other.may_idle,
            stops: self.stops,
        }
    }
}

/// A sink together with its demand, for stages that emit from more than one place.
pub(crate) struct Downstream<K> {
    sink: K,
    demand: u64,
    stopped: bool,
    emitted: bool,
}

impl<K> Downstream<K> {
    #[inline]
    pub(crate) fn new(sink: K, demand: u64) -> Self {
        Self {
            sink,
            demand,
            stopped: false,
            emitted: false,
        }
    }

    /// What is left of the demand.
    #[inline]
    pub(crate) fn demand(&self) -> u64 {
        self.demand
    }

    /// Whether another item may be emitted.
    #[inline]
    pub(crate) fn is_open(&self) -> bool {
        self.demand > 0 && !self.stopped
    }

    /// Whether the sink has answered `Break`.
    #[inline]
    pub(crate) fn is_stopped(&self) -> bool {
        self.stopped
    }

    /// Whether anything has been emitted in this pull.
    #[inline]
    pub(crate) fn has_emitted(&self) -> bool {
        self.emitted
    }

    #[inline]
    pub(crate) fn emit<T>(&mut self, item: T)
    where
        K: Sink<T>,
    {
        debug_assert!(self.is_open());
        self.demand = spend(self.demand, 1);
        self.emitted = true;
        self.stopped = (self.sink)(item).is_break();
    }
}

/// The upstream of a stage that can outlast it. It is dropped as soon as it ends, and how it ended
/// is kept until the items in between have been delivered.
pub(crate) struct Upstream<S: Flow> {
    flow: Option<S>,
    end: Option<End<S::Error>>,
}

impl<S: Flow> Upstream<S> {
    pub(crate) fn new(flow: S) -> Self {
        Self {
            flow: Some(flow),
            end: None,
        }
    }

    /// Pulls, unless the upstream is over, and says whether anything happened.
    #[inline]
    pub(crate) fn pull(&mut self, waker: &Waker, demand: u64, sink: impl Sink<S::Item>) -> bool {
        match self
            .flow
            .as_mut()
            .map(|flow| flow.pull(waker, demand, sink))
        {
            None | Some(Step::Pending) => false,
            Some(Step::More) => true,
            Some(Step::Done(end)) => {
                self.finish(end);
                true
            }
        }
    }

    /// Cancels the upstream, and takes it to have ended in this way.
    pub(crate) fn finish(&mut self, end: End<S::Error>) {
        self.end = Some(end);
        self.flow = None;
    }

    /// Cancels the upstream unless it is over. That must not pass for its completion.
    pub(crate) fn cancel(&mut self) {
        if !self.is_over() {
            self.finish(Err(Error::Disconnected));
        }
    }

    pub(crate) fn is_over(&self) -> bool {
        self.flow.is_none()
    }

    pub(crate) fn has_failed(&self) -> bool {
        matches!(self.end, Some(Err(_)))
    }

    /// The step of a stage that holds nothing more: the upstream's end if it has come.
    pub(crate) fn end_or(&mut self, progress: bool) -> Step<S::Error> {
        self.end.take().map_or(Step::after(progress), Step::Done)
    }

    pub(crate) fn setting(&self) -> Setting {
        self.flow.as_ref().map(Flow::setting).unwrap_or_default()
    }

    pub(crate) fn may_idle(&self) -> bool {
        self.setting().may_idle
    }

    pub(crate) fn is_mid_round(&self) -> bool {
        self.flow.as_ref().is_some_and(Flow::is_mid_round)
    }
}

/// Implements `Debug` by name alone, for types made of closures and other stages.
macro_rules! opaque_debug {
    ($($name:ident $(<$($param:ident $(: $bound:path)?),+>)?),+ $(,)?) => {$(
        impl $(<$($param $(: $bound)?),+>)? std::fmt::Debug for $name $(<$($param),+>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )+};
}
pub(crate) use opaque_debug;
