//! A wait ends when nothing is queued or running, whoever settles the last task, and not before.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use loom::sync::atomic::AtomicBool;

use super::race::{blocked, check_race};
use super::stand_in::{run_one, threadless};
use super::{Count, asleep, beside, check, sized, start};
use crate::{Overflow, Pool};

/// A worker wakes the waiter before it sleeps, and the counts carry what its task wrote.
#[test]
fn a_wait_sees_what_the_task_did() {
    check(2, || {
        let (pool, done) = (start(sized(1, 1)), Arc::new(AtomicBool::new(false)));
        let flag = Arc::clone(&done);
        pool.submit(move || flag.store(true, Relaxed)).unwrap();
        pool.wait().unwrap();
        assert!(done.load(Relaxed));
    });
}

/// Each counts its task and then reads both counts, so at least one sees the pool idle.
#[test]
fn of_two_workers_that_finish_together_one_ends_the_wait() {
    check(1, || {
        let (pool, ran) = (asleep(sized(2, 2)), Count::default());
        let (same, child) = (pool.submitter(), ran.task());
        pool.submit(move || same.submit(child).unwrap()).unwrap();
        pool.wait().unwrap();
        assert_eq!(ran.get(), 1);
    });
}

/// The last task may end on a worker, or on the submitter that drops or runs it.
#[test]
fn a_submitter_that_settles_the_last_task_ends_the_wait() {
    use Overflow::{CallerRuns, DropNewest, DropOldest};
    for overflow in [DropNewest, DropOldest, CallerRuns] {
        check(1, move || {
            let pool = start(sized(1, 1).overflow(overflow));
            pool.submit(|| {}).unwrap();
            let other = beside(&pool, |pool| pool.submit(|| {}).unwrap());
            pool.wait().unwrap();
            other.join().unwrap();
        });
    }
}

/// A snapshot reads the counts of later stages first, so a task that passes meanwhile does no harm.
#[test]
fn a_snapshot_never_underflows() {
    check_race(1, |race| {
        let pool = threadless(1);
        let pass = |pool: &Pool| pool.submit(|| {}).map(|()| run_one(pool)).unwrap();
        let (stats, _) = race.run(&pool, |pool| pool.stats(), pass);
        assert!(stats.queued <= 1 && stats.running <= 1, "{stats:?}");
    });
}

/// Nothing runs the second task, so the first waiter has only the one idle moment to go by.
#[test]
fn a_wait_ends_although_another_waiter_submits_again() {
    check_race(1, |race| {
        let pool = threadless(1);
        pool.submit(|| {}).unwrap();
        let first = blocked(&pool, |pool| pool.wait().unwrap());
        race.run(&pool, run_one, |pool| {
            pool.wait().unwrap();
            pool.submit(|| {}).unwrap();
        });
        first.join().unwrap();
    });
}
