//! Turns: pieces of Weir's own long work, such as a stream's, which no limit or policy touches.

use crate::Submitter;
use crate::job::{Dropped, Job, Phase, Work, current};
use crate::sched::{Lane, Target};

/// What a turn is told when it is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    /// Go ahead, on a worker.
    Run,
    /// The pool is shutting down. This may be on any thread, even inside the call that queued it.
    Stopped,
}

struct Internal<F>(F);

impl<F: FnOnce(Turn) + Send> Work for Internal<F> {
    type Output = ();

    fn call(self) {
        self.0(match current::phase() {
            Some(Phase::Running) => Turn::Run,
            _ => Turn::Stopped,
        });
    }

    fn give_up(self, _: Dropped<'_>) {
        self.0(Turn::Stopped);
    }
}

/// Queues a turn, which is called exactly once.
pub fn spawn_internal(pool: &Submitter, turn: impl FnOnce(Turn) + Send + 'static) {
    let (core, mut turn) = (&pool.core, Some(turn).into_iter());
    if core.is_in_own_process() {
        let make = |turn| Job::new(&core.ledger, Internal(turn), ());
        let to = Target::lane(Lane::Turns);
        let _closed = core.sched.push(to, &mut turn.by_ref().map(make));
    }
    turn.for_each(|refused| refused(Turn::Stopped));
}
