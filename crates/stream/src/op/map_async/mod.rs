//! `map_async`: keeps a window of futures in flight, and polls them whenever the stage is pulled.
//!
//! It spawns nothing and so needs no executor of its own. A later stage that waits still pulls, with
//! no demand, which is what keeps these calls going meanwhile.

mod calls;
mod options;
mod woken;

use std::convert::Infallible;
use std::task::Waker;

use self::calls::Calls;
use super::concurrent::Window;
use crate::pull::{Downstream, Setting, Sink, Step, Upstream, break_if, opaque_debug};
use crate::{BuildError, Flow, stop};

/// A flow whose items are mapped by futures of type `C`, which can fail with `X`. See
/// [`Flow::map_async`].
#[must_use = "a flow does nothing until it is consumed"]
pub struct MapAsync<S: Flow, U, F, C: Future, X = Infallible> {
    upstream: Upstream<S>,
    may_block: bool,
    calls: Calls<S::Item, U, F, C, X>,
    /// Makes a call's error the flow's.
    widen: fn(X) -> S::Error,
}

opaque_debug!(MapAsync<S: Flow, U, F, C: Future, X>);

impl<S: Flow, F, C: Future> MapAsync<S, C::Output, F, C> {
    pub(crate) fn plain(
        upstream: S,
        limit: usize,
        ordered: bool,
        step: F,
    ) -> Result<Self, BuildError> {
        let calls = Calls::new(step, Ok, Window::new(limit, ordered)?);
        Ok(Self::new(upstream, calls, |never| match never {}))
    }
}

impl<S: Flow, U, F, C: Future<Output = Result<U, S::Error>>> MapAsync<S, U, F, C, S::Error> {
    pub(crate) fn fallible(
        upstream: S,
        limit: usize,
        ordered: bool,
        step: F,
    ) -> Result<Self, BuildError> {
        let calls = Calls::new(step, |output| output, Window::new(limit, ordered)?);
        Ok(Self::new(upstream, calls, |error| error))
    }
}

impl<S: Flow, U, F, C: Future, X> MapAsync<S, U, F, C, X> {
    fn new(upstream: S, calls: Calls<S::Item, U, F, C, X>, widen: fn(X) -> S::Error) -> Self {
        Self {
            may_block: upstream.setting().may_block,
            upstream: Upstream::new(upstream),
            calls,
            widen,
        }
    }
}

impl<S: Flow, U, F: FnMut(S::Item) -> C, C: Future, X> MapAsync<S, U, F, C, X> {
    /// Starts calls while there is room.
    #[inline]
    fn refill(&mut self, waker: &Waker) -> bool {
        let Self {
            upstream,
            may_block,
            calls,
            ..
        } = self;
        let is_cancelled = stop::watch();
        let progress = calls.window.cutoff().is_none()
            && upstream.pull(waker, calls.window.room() as u64, |item| {
                calls.start(item);
                // The other calls are polled before a source that may wait is asked again.
                break_if(*may_block || calls.window.cutoff().is_some() || is_cancelled())
            });
        if calls.window.cutoff().is_some() {
            upstream.cancel();
        }
        progress
    }
}

impl<S: Flow, U, F: FnMut(S::Item) -> C, C: Future, X> Flow for MapAsync<S, U, F, C, X> {
    type Item = U;
    type Error = S::Error;

    #[inline]
    fn pull(&mut self, waker: &Waker, demand: u64, sink: impl Sink<U>) -> Step<S::Error> {
        self.calls.advance();
        // A source that may wait is not called while there is something to deliver.
        let results_first = self.may_block && demand > 0 && self.calls.window.is_ready();
        let mut progress = !results_first && self.refill(waker);
        match self
            .calls
            .window
            .deliver(&mut Downstream::new(sink, demand))
        {
            Ok(made_room) => progress |= made_room,
            Err(error) => return Step::Done(Err(error.map(self.widen))),
        }
        if self.calls.window.is_empty() {
            return self.upstream.end_or(progress);
        }
        if !progress {
            self.calls.listen(waker);
        }
        Step::after(progress)
    }

    fn setting(&self) -> Setting {
        let mut setting = self.upstream.setting();
        setting.may_idle &= self.calls.window.is_empty();
        setting
    }
}
