//! What a job does, and the form in which the drop handler gets it.

use std::any::Any;
use std::fmt;

use weir_queue::DropReason;

use super::Ledger;

/// Something to do: a closure, or a type that the C library can name and so get back.
pub trait Work: Send + Sized {
    /// What its owner gets.
    type Output;

    /// Does the work. It may panic.
    fn call(self) -> Self::Output;

    /// Disposes of work that will not be called, under the rules for a drop handler.
    fn give_up(self, dropped: Dropped<'_>);
}

impl<T, F: FnOnce() -> T + Send + 'static> Work for F {
    type Output = T;

    #[inline(always)]
    fn call(self) -> T {
        self()
    }

    fn give_up(self, dropped: Dropped<'_>) {
        dropped.hand_over(self);
    }
}

/// Whether work is [`Boxed`] as soon as it is submitted. It would be on the heap in the end anyway, and
/// a debug build takes stack for each move of it on the way there.
pub(crate) const fn is_large<W>() -> bool {
    size_of::<W>() > 4096
}

/// Work that [`is_large`].
pub(crate) struct Boxed<W>(pub(crate) Box<W>);

impl<W: Work> Work for Boxed<W> {
    type Output = W::Output;

    fn call(self) -> W::Output {
        (*self.0).call()
    }

    fn give_up(self, dropped: Dropped<'_>) {
        (*self.0).give_up(dropped);
    }
}

/// Why work is [given up](Work::give_up), and the way to the pool's drop handler.
#[allow(missing_debug_implementations, reason = "it is only passed on")]
pub struct Dropped<'a> {
    pub(super) ledger: &'a Ledger,
    /// The reason that the handler is to be told.
    pub reason: DropReason,
}

impl Dropped<'_> {
    /// Passes `task` to the pool's drop handler, or drops it if there is none.
    pub fn hand_over(self, task: impl Work + 'static) {
        if self.ledger.drops.has_handler() {
            let task = Task(Box::new(task));
            self.ledger.drops.hand_over(task, self.reason);
        }
    }
}

trait AnyWork: Send {
    fn run(self: Box<Self>);
    fn into_any(self: Box<Self>) -> Box<dyn Any>;
}

impl<W: Work + 'static> AnyWork for W {
    fn run(self: Box<Self>) {
        Work::call(*self);
    }

    fn into_any(self: Box<Self>) -> Box<dyn Any> {
        self
    }
}

/// A task that a pool accepted and did not run, as its [drop handler](crate::Builder::on_drop)
/// gets it. Dropping it drops the closure.
pub struct Task(Box<dyn AnyWork>);

impl Task {
    /// Runs the task on this thread. The pool still counts it as dropped.
    pub fn run(self) {
        self.0.run();
    }
}

/// Gets back what was submitted if it is a `W`, and otherwise drops it.
pub fn downcast<W: Work + 'static>(task: Task) -> Option<W> {
    task.0.into_any().downcast().ok().map(|work| *work)
}

impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").finish_non_exhaustive()
    }
}
