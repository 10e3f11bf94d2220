//! The jobs of a lane start in the order that they came, whether they are in its ring or listed.

use super::Log;
use super::Route::{Listed, Ring};
use super::race::check_race;
use super::stand_in::{run_all, run_quickly, threadless};
use crate::Pool;

/// A worker's two ways to take jobs, each of which checks the barrier for itself.
const WORKERS: [fn(&Pool); 2] = [run_all, run_quickly];

/// Both may come after the worker's first look at the barrier, so it looks after it has seen the job.
#[test]
fn a_ring_job_does_not_overtake_a_listed_one() {
    for worker in WORKERS {
        check_race(1, move |race| {
            let (pool, log) = (threadless(2), Log::default());
            let (first, second) = (log.task(0), log.task(1));
            race.run(&pool, worker, |pool| {
                Listed.spawn(pool, first);
                pool.submit(second).unwrap();
            });
            run_all(&pool);
            assert_eq!(log.get(), [0, 1]);
        });
    }
}

/// The worker comes to the lock for a job that has gone, and must not take the next listed one instead.
#[test]
fn a_listed_job_does_not_overtake_one_in_the_ring() {
    check_race(1, |race| {
        let (pool, log) = (threadless(3), Log::default());
        let first = Listed.spawn(&pool, || {});
        pool.submit(log.task(0)).unwrap();
        Listed.spawn(&pool, log.task(1));
        race.run(&pool, run_all, move |_| first.cancel());
        assert_eq!(log.get(), [0, 1]);
    });
}

/// For a moment the first job is in neither the ring nor a sub-queue, and only the barrier tells of it.
#[test]
fn a_job_that_is_being_unloaded_keeps_its_turn() {
    for worker in WORKERS {
        check_race(1, move |race| {
            let (pool, log) = (threadless(3), Log::default());
            pool.submit(log.task(0)).unwrap();
            let middle = Ring.spawn(&pool, || {});
            pool.submit(log.task(1)).unwrap();
            race.run(&pool, worker, move |_| middle.cancel());
            run_all(&pool);
            assert_eq!(log.get(), [0, 1]);
        });
    }
}
