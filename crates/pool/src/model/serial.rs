//! The jobs of a serial group run one at a time and in order, and the one that is freed gets a worker.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use loom::sync::atomic::AtomicUsize;

use super::race::check_race;
use super::stand_in::{run_all, take_one, threadless};
use super::{Count, Log, Meeting, asleep, check, job, sized, start};
use crate::job::Runner;
use crate::sched::Picker;
use crate::{Group, Overflow, Pool};

/// A serial group with two jobs, each of which fails unless the one before it is done and counted.
fn series(pool: &Pool) -> Group<usize> {
    let group = pool.group().limit(1).build().unwrap();
    let ran = Arc::new(AtomicUsize::new(0));
    for number in 0..2 {
        let (ran, core) = (Arc::clone(&ran), Arc::clone(&pool.core));
        let step = move || {
            let before = ran.load(Relaxed);
            ran.store(before + 1, Relaxed);
            let is_next = before == number && core.ledger.completed() == number as u64;
            is_next.then_some(()).ok_or(number)
        };
        group.submit(step).unwrap();
    }
    group
}

/// The limit holds the second job back until the first has been counted, under the same lock.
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

/// A worker asks its orders before it takes the job that it has freed.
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

/// A caller that must run a job takes the group's oldest, and leaves its own in the queue.
#[test]
fn a_caller_that_runs_a_job_keeps_the_order() {
    check(1, || {
        let pool = asleep(sized(1, 1).overflow(Overflow::CallerRuns));
        let (group, log) = (pool.group().limit(1).build().unwrap(), Log::default());
        (0..2).for_each(|number| group.submit(job(log.task(number))).unwrap());
        group.wait().unwrap();
        loom::skip_branch();
        assert_eq!(log.get(), [0, 1]);
    });
}

/// A guest does not look for another job, and the worker may have looked while that one was held.
#[test]
fn a_job_that_a_guest_frees_wakes_a_worker() {
    check_race(1, |race| {
        let pool = start(sized(1, 2));
        pool.pause().unwrap();
        let group = series(&pool);
        let run_first = take_one(&pool).unwrap();
        race.run(&pool, run_first, |pool| pool.resume().unwrap());
        group.wait().unwrap();
    });
}

/// The first job ends on a second worker, whose orders let it start no more.
#[test]
fn a_freed_job_that_its_worker_does_not_take_wakes_another() {
    check_race(1, |race| {
        let pool = start(sized(1, 2));
        pool.pause().unwrap();
        let group = series(&pool);
        let first = pool.core.sched.pop(&mut Picker::default(), &|| true);
        let run_first = move |pool: &Pool| {
            let (ledger, sched) = (&pool.core.ledger, &pool.core.sched);
            let counts = ledger.counts_of(1);
            first.unwrap().job.run(&Runner::worker(ledger, &counts));
            assert!(sched.finish_and_pop(None, true, || false).is_none());
        };
        race.run(&pool, run_first, |pool| pool.resume().unwrap());
        group.wait().unwrap();
    });
}
