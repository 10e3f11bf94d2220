//! The jobs of a serial group run one at a time and in order, and the one that is freed gets a worker.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use loom::sync::atomic::AtomicUsize;

use super::race::check_race;
use super::stand_in::{run_all, threadless};
use super::{Count, Log, Meeting, asleep, check, job, sized};
use crate::{Group, Overflow, Pool};

/// A serial group with two jobs, each of which fails unless it sees what the one before it did.
fn series(pool: &Pool) -> Group<usize> {
    let group = pool.group().limit(1).build().unwrap();
    let ran = Arc::new(AtomicUsize::new(0));
    for number in 0..2 {
        let ran = Arc::clone(&ran);
        let step = move || {
            let before = ran.load(Relaxed);
            ran.store(before + 1, Relaxed);
            (before == number).then_some(()).ok_or(number)
        };
        group.submit(step).unwrap();
    }
    group
}

#[test]
fn each_job_sees_the_last_on_whichever_thread_it_runs() {
    check_race(2, |race| {
        let pool = threadless(2);
        let group = series(&pool);
        race.run(&pool, run_all, run_all);
        group.wait().unwrap();
    });
}

/// The worker takes the freed job unpublished, unless other lanes might come first.
#[test]
fn a_worker_runs_or_publishes_the_job_that_it_frees() {
    for priorities in [false, true] {
        check(1, move || {
            let pool = asleep(sized(2, 2).priorities(priorities));
            series(&pool).wait().unwrap();
            loom::skip_branch();
        });
    }
}

#[test]
fn a_job_that_is_freed_during_a_pause_starts_after_it() {
    check(1, || {
        let (pool, paused) = (asleep(sized(1, 2)), Meeting::of(1));
        let group = pool.group().limit(1).build().unwrap();
        let (same, arrive, ran) = (Arc::clone(&pool), paused.visitor(), Count::default());
        let first = move || {
            same.pause().unwrap();
            arrive();
        };
        loom::stop_exploring();
        group.submit(job(first)).unwrap();
        group.submit(job(ran.task())).unwrap();
        loom::explore();
        paused.wait();
        assert_eq!(ran.get(), 0);
        pool.resume().unwrap();
        group.wait().unwrap();
        loom::skip_branch();
    });
}

/// The caller runs the older job. The worker that was woken for that may be asleep again by its end.
#[test]
fn a_job_that_a_caller_frees_wakes_a_worker() {
    check(1, || {
        let (pool, log) = (
            asleep(sized(1, 1).overflow(Overflow::CallerRuns)),
            Log::default(),
        );
        let group = pool.group().limit(1).build().unwrap();
        (0..2).for_each(|number| group.submit(job(log.task(number))).unwrap());
        group.wait().unwrap();
        loom::skip_branch();
        assert_eq!(log.get(), [0, 1]);
    });
}
