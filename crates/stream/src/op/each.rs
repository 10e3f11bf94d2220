//! Operators that act on each item by itself and hold none, so they fuse into the source's loop.

use std::marker::PhantomData;
use std::task::Waker;

use crate::error::guard;
use crate::pull::{Setting, Sink, Step, break_if, fail, opaque_debug};
use crate::widen::Widen;
use crate::{Error, Flow, stop};

/// What an operator does with one item.
pub trait Action<T, E> {
    /// The items that come out.
    type Output;
    /// The user's errors, from here on.
    type Error;

    /// Gives the item to pass on, if any.
    fn apply(&mut self, item: T) -> Result<Option<Self::Output>, Self::Error>;

    /// Converts an error from upstream.
    fn convert(&mut self, error: E) -> Self::Error;
}

/// The stage that runs an [`Action`].
#[must_use = "a flow does nothing until it is consumed"]
pub struct Each<S, A> {
    pub(crate) upstream: S,
    pub(crate) action: A,
}

impl<S: Flow, A: Action<S::Item, S::Error>> Flow for Each<S, A> {
    type Item = A::Output;
    type Error = A::Error;

    #[inline]
    fn pull(
        &mut self,
        waker: &Waker,
        demand: u64,
        mut sink: impl Sink<A::Output>,
    ) -> Step<A::Error> {
        let Self { upstream, action } = self;
        let (mut error, is_cancelled) = (None, stop::watch());
        let step = upstream.pull(waker, demand, |item| match guard(|| action.apply(item)) {
            Ok(Ok(Some(output))) => sink(output),
            Ok(Ok(None)) => break_if(is_cancelled()),
            Ok(Err(failure)) => fail(&mut error, Error::Failed(failure)),
            Err(panic) => fail(&mut error, panic),
        });
        step.map_err(|error| {
            guard(|| error.map(|error| action.convert(error))).unwrap_or_else(|panic| panic)
        })
        .unless(error)
    }

    fn setting(&self) -> Setting {
        self.upstream.setting()
    }

    fn is_mid_round(&self) -> bool {
        self.upstream.is_mid_round()
    }
}

pub struct Map<F>(pub(crate) F);
pub struct TryMap<F, Case>(pub(crate) F, pub(crate) PhantomData<fn() -> Case>);
pub struct MapErr<F>(pub(crate) F);
pub struct Filter<F>(pub(crate) F);
pub struct FilterMap<F>(pub(crate) F);
pub struct Inspect<F>(pub(crate) F);
pub struct Enumerate(pub(crate) u64);
pub struct Scan<A, F>(pub(crate) A, pub(crate) F);

opaque_debug!(Each<S, A>, Map<F>, TryMap<F, Case>, MapErr<F>, Filter<F>, FilterMap<F>, Inspect<F>, Enumerate, Scan<A, F>);

impl<T, E, U, F: FnMut(T) -> U> Action<T, E> for Map<F> {
    type Output = U;
    type Error = E;

    #[inline]
    fn apply(&mut self, item: T) -> Result<Option<U>, E> {
        Ok(Some(self.0(item)))
    }

    fn convert(&mut self, error: E) -> E {
        error
    }
}

impl<T, E: Widen<X, Case>, U, X, Case, F: FnMut(T) -> Result<U, X>> Action<T, E>
    for TryMap<F, Case>
{
    type Output = U;
    type Error = X;

    #[inline]
    fn apply(&mut self, item: T) -> Result<Option<U>, X> {
        self.0(item).map(Some)
    }

    fn convert(&mut self, error: E) -> X {
        error.widen()
    }
}

impl<T, E, X, F: FnMut(E) -> X> Action<T, E> for MapErr<F> {
    type Output = T;
    type Error = X;

    #[inline]
    fn apply(&mut self, item: T) -> Result<Option<T>, X> {
        Ok(Some(item))
    }

    fn convert(&mut self, error: E) -> X {
        self.0(error)
    }
}

impl<T, E, F: FnMut(&T) -> bool> Action<T, E> for Filter<F> {
    type Output = T;
    type Error = E;

    #[inline]
    fn apply(&mut self, item: T) -> Result<Option<T>, E> {
        Ok(self.0(&item).then_some(item))
    }

    fn convert(&mut self, error: E) -> E {
        error
    }
}

impl<T, E, U, F: FnMut(T) -> Option<U>> Action<T, E> for FilterMap<F> {
    type Output = U;
    type Error = E;

    #[inline]
    fn apply(&mut self, item: T) -> Result<Option<U>, E> {
        Ok(self.0(item))
    }

    fn convert(&mut self, error: E) -> E {
        error
    }
}

impl<T, E, F: FnMut(&T)> Action<T, E> for Inspect<F> {
    type Output = T;
    type Error = E;

    #[inline]
    fn apply(&mut self, item: T) -> Result<Option<T>, E> {
        self.0(&item);
        Ok(Some(item))
    }

    fn convert(&mut self, error: E) -> E {
        error
    }
}

impl<T, E> Action<T, E> for Enumerate {
    type Output = (u64, T);
    type Error = E;

    #[inline]
    fn apply(&mut self, item: T) -> Result<Option<(u64, T)>, E> {
        self.0 += 1;
        Ok(Some((self.0 - 1, item)))
    }

    fn convert(&mut self, error: E) -> E {
        error
    }
}

impl<T, E, U, A, F: FnMut(&mut A, T) -> U> Action<T, E> for Scan<A, F> {
    type Output = U;
    type Error = E;

    #[inline]
    fn apply(&mut self, item: T) -> Result<Option<U>, E> {
        Ok(Some(self.1(&mut self.0, item)))
    }

    fn convert(&mut self, error: E) -> E {
        error
    }
}
