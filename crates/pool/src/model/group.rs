//! A group's wait ends when its jobs have, and its cancel leaves none of them behind.

use std::time::Duration;

use weir_queue::raw::block_on;

use super::race::{blocked, check_race};
use super::stand_in::{as_worker, run_one, take_one, threadless};
use super::{Count, Meeting, Route, job};
use crate::{DropReason, Group, GroupError, Pool};

/// A group whose jobs take `route`. The limit that lists them holds none of them back.
fn group_on(pool: &Pool, route: Route) -> Group {
    match route {
        Route::Ring => pool.group().build().unwrap(),
        Route::Listed => pool.group().limit(2).build().unwrap(),
    }
}

/// Checks that the group's only job has been dropped already.
fn assert_dropped(pool: &Pool, group: &Group, ran: &Count) {
    let outcome = group.wait_timeout(Duration::ZERO);
    let is_dropped = matches!(outcome, Err(GroupError::Dropped(DropReason::Cancelled)));
    assert!(is_dropped, "{outcome:?}");
    let stats = pool.stats();
    assert_eq!((ran.get(), stats.dropped, stats.queued), (0, 1, 0));
}

/// The pool counts a job's end no later than its group does.
#[test]
fn a_wait_finds_the_job_in_the_pools_counts() {
    check_race(2, |race| {
        let pool = threadless(1);
        let group = group_on(&pool, Route::Ring);
        group.submit(job(|| {})).unwrap();
        race.run(&pool, run_one, move |pool| {
            group.wait().unwrap();
            assert_eq!(pool.stats().completed, 1);
        });
    });
}

/// The pool counts a job's end no earlier than its group does.
#[test]
fn a_job_that_the_pool_has_counted_has_left_its_group() {
    check_race(1, |race| {
        let pool = threadless(1);
        let group = group_on(&pool, Route::Ring);
        group.submit(job(|| {})).unwrap();
        race.run(&pool, run_one, move |pool| {
            if pool.stats().completed == 1 {
                group.wait_timeout(Duration::ZERO).unwrap();
            }
        });
    });
}

/// The other thread runs one job at most, so the waiter must unload the ring to reach the rest.
#[test]
fn a_waiting_worker_takes_its_jobs_from_the_ring() {
    check_race(1, |race| {
        let (pool, ran) = (threadless(2), Count::default());
        let group = group_on(&pool, Route::Ring);
        (0..2).for_each(|_| group.submit(job(ran.task())).unwrap());
        race.run(&pool, run_one, move |pool| {
            as_worker(pool, || group.wait().unwrap());
        });
        assert_eq!(ran.get(), 2);
    });
}

/// The first job waits for its child, which only the waiter is there to run.
#[test]
fn a_waiting_worker_hears_of_a_later_job() {
    check_race(2, |race| {
        let (pool, done) = (threadless(1), Meeting::of(1));
        // A waiter that meets a half-written ring job sleeps by the clock, which loom cannot model.
        let group = group_on(&pool, Route::Listed);
        let same = group.clone();
        let parent = move || {
            same.submit(job(done.visitor())).unwrap();
            done.wait();
        };
        group.submit(job(parent)).unwrap();
        let run_parent = take_one(&pool).unwrap();
        race.run(&pool, run_parent, move |pool| {
            as_worker(pool, || group.wait().unwrap());
        });
    });
}

/// The end of the first job wakes the waiter, which alone is there to run the second.
#[test]
fn a_waiting_worker_hears_of_a_job_that_the_limit_lets_go() {
    check_race(2, |race| {
        let pool = threadless(2);
        let group = pool.group().limit(1).build().unwrap();
        (0..2).for_each(|_| group.submit(job(|| {})).unwrap());
        let run_first = take_one(&pool).unwrap();
        race.run(&pool, run_first, move |pool| {
            as_worker(pool, || group.wait().unwrap());
        });
    });
}

/// A cancel that comes before the job is queued finds nothing, so the submitter looks again.
#[test]
fn a_cancel_during_a_submit_leaves_nothing_queued() {
    for route in Route::BOTH {
        check_race(2, move |race| {
            let (pool, ran) = (threadless(1), Count::default());
            let group = group_on(&pool, route);
            let (task, submitted, cancelled) = (ran.task(), group.clone(), group.clone());
            race.run(
                &pool,
                move |_| submitted.submit(job(task)).unwrap(),
                move |_| cancelled.cancel(),
            );
            assert_dropped(&pool, &group, &ran);
        });
    }
}

/// The group shows as cancelled before its jobs are removed, and a worker may get there in between.
#[test]
fn a_job_does_not_start_once_its_group_shows_as_cancelled() {
    for route in Route::BOTH {
        check_race(2, move |race| {
            let (pool, ran) = (threadless(1), Count::default());
            let group = group_on(&pool, route);
            group.submit(job(ran.task())).unwrap();
            let (watched, cancelled) = (group.clone(), group.clone());
            race.run(
                &pool,
                move |pool| watched.is_cancelled() && run_one(pool),
                move |_| cancelled.cancel(),
            );
            assert_dropped(&pool, &group, &ran);
        });
    }
}

/// Nothing runs the second job, so the first waiter has only the one idle moment to go by.
#[test]
fn a_wait_ends_although_another_waiter_submits_again() {
    check_race(1, |race| {
        let pool = threadless(1);
        let group = group_on(&pool, Route::Ring);
        group.submit(job(|| {})).unwrap();
        let same = group.clone();
        let first = blocked(&pool, move |_| same.wait().unwrap());
        race.run(&pool, run_one, move |_| {
            group.wait().unwrap();
            group.submit(job(|| {})).unwrap();
        });
        first.join().unwrap();
    });
}

/// The job may end before the future is counted, before it listens, or after it has looked.
#[test]
fn a_future_hears_of_the_last_jobs_end() {
    check_race(3, |race| {
        let pool = threadless(1);
        let group = group_on(&pool, Route::Ring);
        group.submit(job(|| {})).unwrap();
        race.run(&pool, run_one, move |pool| {
            block_on(group.wait_async()).unwrap();
            assert_eq!(pool.stats().completed, 1);
        });
    });
}

/// Nothing runs the second job, so the first future has only the one idle moment to go by.
#[test]
fn a_future_ends_although_another_submits_again() {
    check_race(2, |race| {
        let pool = threadless(1);
        let group = group_on(&pool, Route::Ring);
        group.submit(job(|| {})).unwrap();
        let same = group.clone();
        let first = blocked(&pool, move |_| block_on(same.wait_async()).unwrap());
        race.run(&pool, run_one, move |_| {
            block_on(group.wait_async()).unwrap();
            group.submit(job(|| {})).unwrap();
        });
        first.join().unwrap();
    });
}
