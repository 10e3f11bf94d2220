//! A pool without threads, and the steps by which a model's own threads stand in for its workers.
//!
//! No real worker can then make up for a job or a wake-up that was lost, and the schedules are few.

use super::{Modelled, start};
use crate::Pool;
use crate::job::Runner;
use crate::job::current::{self, Identity};
use crate::sched::Picker;

/// A paused elastic pool starts no worker. Its drop runs whatever is left.
pub(super) fn threadless(capacity: usize) -> Modelled {
    let pool = start(Pool::builder().elastic(0, 1).capacity(capacity));
    pool.pause().unwrap();
    pool
}

/// Takes the job whose turn it is, and returns the call that runs it.
pub(super) fn take_one(pool: &Pool) -> Option<impl FnOnce(&Pool) + Send + use<>> {
    let next = pool.core.sched.pop(&mut Picker::default(), &|| true)?;
    Some(move |pool: &Pool| pool.core.run_as_guest(next))
}

/// Runs the job whose turn it is. Returns whether there was one.
pub(super) fn run_one(pool: &Pool) -> bool {
    take_one(pool).map(|run| run(pool)).is_some()
}

/// Runs jobs until it finds none.
pub(super) fn run_all(pool: &Pool) {
    while run_one(pool) {}
}

/// Runs what a busy worker's quick loop would. It does not wake those who wait for the pool.
pub(super) fn run_quickly(pool: &Pool) {
    let (core, runner) = (&pool.core, Runner::guest(&pool.core.ledger));
    core.sched.pop_quickly(
        &mut Picker::default(),
        u64::MAX,
        || true,
        |job| job.run(&runner),
        |next| core.run_as_guest(next),
    );
}

/// Calls `f` as a task on a worker would, so that its waits run the jobs that they wait for.
pub(super) fn as_worker<R>(pool: &Pool, f: impl FnOnce() -> R) -> R {
    current::as_worker(&pool.core.ledger, &Identity::new(0), f)
}
