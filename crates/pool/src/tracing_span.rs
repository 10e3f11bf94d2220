//! Running a task in its submitter's `tracing` span.

use std::iter;

use tracing::Span;

/// The most spans that a thread steps out of. It ends the loop if a subscriber goes on naming a span
/// as current after its exit.
const DEEPEST: usize = 256;

/// Calls `task`, which does not unwind, with `span` as the current one.
///
/// A waiter or a submitter that runs a task is inside spans of its own, and entering `span` does not
/// always hide them: it may be no span at all, or one that the thread has entered further out. So
/// the thread leaves its own spans first, and enters them again afterwards.
pub(crate) fn run_in(span: &Span, task: &mut dyn FnMut()) {
    if Span::current().id() == span.id() {
        return task();
    }
    let leave_one = || {
        let own = Span::current();
        own.with_subscriber(|(id, subscriber)| subscriber.exit(id))?;
        Some(own)
    };
    let left: Vec<Span> = iter::from_fn(leave_one).take(DEEPEST).collect();
    span.in_scope(task);
    for own in left.iter().rev() {
        own.with_subscriber(|(id, subscriber)| subscriber.enter(id));
    }
}
