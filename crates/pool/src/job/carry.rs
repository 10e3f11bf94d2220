//! Carrying a value from a submitter to its task, for [`Builder::carry`](crate::Builder::carry).
//!
//! The capture, the wrapper and the value's destructor are users' code, and a job is made under a
//! lock. So a submit captures before it asks for room and holds the value until it returns; making a
//! job only adds a reference. The wrapper goes around the work and not around the protocol, so it has
//! returned by the time that the job is counted. A panic in any of the three goes no further.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use weir_queue::raw::contain;

use super::{Dropped, Work};

/// What a pool calls at each submit.
pub(crate) type Capture = Box<dyn Fn() -> Captured + Send + Sync>;

/// Makes a pool's [`Capture`] from the user's two functions. Its value goes inside that of `earlier`.
pub(crate) fn capture_with<C: Send + Sync + 'static>(
    earlier: Option<Capture>,
    capture: impl Fn() -> C + Send + Sync + 'static,
    around: impl Fn(&C, &mut dyn FnMut()) + Send + Sync + 'static,
) -> Capture {
    let around = Arc::new(around);
    Box::new(move || {
        Captured(Arc::new(Layer {
            outer: earlier.as_ref().map(|earlier| earlier()),
            parts: contain(&capture).map(|value| (value, Arc::clone(&around))),
        }))
    })
}

/// All that was captured at one submit. Dropping it may run users' code, but does not unwind.
#[derive(Clone)]
#[allow(missing_debug_implementations, reason = "it is only passed on")]
pub struct Captured(Arc<dyn Wrap>);

impl Captured {
    /// Calls `work` inside the wrappers. They see no panic of `work`, which is resumed after them, so
    /// one that restores a thread-local needs no guard.
    pub fn around<R>(&self, work: impl FnOnce() -> R) -> R {
        let (mut work, mut outcome) = (Some(work), None);
        self.0.wrap(&mut || {
            if let Some(work) = work.take() {
                outcome = Some(catch_unwind(AssertUnwindSafe(work)));
            }
        });
        let outcome = outcome.expect("`wrap` makes the call");
        outcome.unwrap_or_else(|payload| resume_unwind(payload))
    }
}

trait Wrap: Send + Sync {
    /// Makes the `call` exactly once, whatever the user's wrapper does.
    fn wrap(&self, call: &mut dyn FnMut());
}

/// What one call of `carry` has captured.
struct Layer<C, A> {
    outer: Option<Captured>,
    /// The value and its wrapper. `None` if the capture panicked.
    parts: Option<(C, Arc<A>)>,
}

impl<C: Send + Sync, A: Fn(&C, &mut dyn FnMut()) + Send + Sync> Wrap for Layer<C, A> {
    fn wrap(&self, call: &mut dyn FnMut()) {
        let mut call = Some(call);
        let mut once = || call.take().into_iter().for_each(|call| call());
        let mut wrapped = || {
            if let Some((value, around)) = &self.parts {
                contain(|| around(value, &mut once));
            }
            // The wrapper may have panicked or returned without making the call.
            once();
        };
        match &self.outer {
            Some(outer) => outer.0.wrap(&mut wrapped),
            None => wrapped(),
        }
    }
}

impl<C, A> Drop for Layer<C, A> {
    fn drop(&mut self) {
        contain(|| drop(self.parts.take()));
    }
}

/// Some work, and what its submit captured.
///
/// The work is boxed so that the protocol is compiled for this once for each type of output. Otherwise
/// every program would compile it twice for each type of task, whether its pools carry or not.
pub(super) struct Carried<'a, T> {
    work: Box<dyn BoxedWork<T> + 'a>,
    captured: Captured,
}

impl<'a, T> Carried<'a, T> {
    /// It runs no user's code.
    pub(super) fn new(work: impl Work<Output = T> + 'a, captured: &Captured) -> Self {
        Self {
            work: Box::new(work),
            captured: captured.clone(),
        }
    }
}

impl<T> Work for Carried<'_, T> {
    type Output = T;

    fn call(self) -> T {
        self.captured.around(|| self.work.call_boxed())
    }

    /// The drop handler gets the task as it was submitted.
    fn give_up(self, dropped: Dropped<'_>) {
        self.work.give_up_boxed(dropped);
    }
}

trait BoxedWork<T>: Send {
    fn call_boxed(self: Box<Self>) -> T;
    fn give_up_boxed(self: Box<Self>, dropped: Dropped<'_>);
}

impl<W: Work> BoxedWork<W::Output> for W {
    fn call_boxed(self: Box<Self>) -> W::Output {
        Work::call(*self)
    }

    fn give_up_boxed(self: Box<Self>, dropped: Dropped<'_>) {
        (*self).give_up(dropped);
    }
}
