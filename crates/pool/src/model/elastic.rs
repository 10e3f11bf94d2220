//! A task always finds a worker, although workers retire the moment they are idle.

use std::convert::Infallible;
use std::time::Duration;

use super::shutdown::against_submits;
use super::{Meeting, Route, beside, check, sized, start};
use crate::{Builder, Pool};

fn elastic(min: usize, max: usize) -> Builder {
    sized(1, 2).elastic(min, max).idle_timeout(Duration::ZERO)
}

/// A worker that retires offers its seat, and so sees a task that woke nobody.
#[test]
fn a_task_arrives_as_the_last_worker_retires() {
    check(3, || {
        let (pool, done) = (start(elastic(0, 1)), Meeting::of(2));
        pool.submit(done.visitor()).unwrap();
        pool.submit(done.visitor()).unwrap();
        done.wait();
    });
}

/// A worker that has taken its first job no longer counts as starting.
#[test]
fn two_tasks_that_meet_get_a_worker_each() {
    for min in [0, 1] {
        check(1, move || {
            let (pool, both) = (start(elastic(min, 2)), Meeting::of(2));
            pool.submit(both.member()).unwrap();
            pool.submit(both.member()).unwrap();
            both.wait();
        });
    }
}

/// A task that is accepted is settled, although the pool had no worker when it closed.
#[test]
fn a_shutdown_against_the_submit_that_starts_the_first_worker() {
    for shut_down in [Pool::shutdown, Pool::shutdown_now] {
        check(2, move || _ = against_submits(elastic(0, 1), 1, shut_down));
    }
}

/// The second job may find the first worker still starting, and start none. That worker then must.
#[test]
fn a_job_that_comes_as_a_worker_takes_its_first_gets_another() {
    for route in Route::BOTH {
        check(1, move || {
            loom::stop_exploring();
            let (pool, both) = (start(sized(1, 2).elastic(0, 2)), Meeting::of(2));
            route.spawn(&pool, both.member());
            let task = both.member();
            let other = beside(&pool, move |pool| drop(route.spawn(pool, task)));
            loom::explore();
            both.wait();
            loom::skip_branch();
            other.join().unwrap();
        });
    }
}

/// A worker that is starting stands for one job only, however long its start hook takes.
#[test]
fn a_second_job_does_not_wait_for_a_slow_start() {
    for route in Route::BOTH {
        check(1, move || {
            let done = Meeting::of(1);
            let awaited = done.clone();
            let hook = move |index| {
                if index == 0 {
                    awaited.wait();
                }
                Ok::<_, Infallible>(())
            };
            loom::stop_exploring();
            let pool = start(sized(1, 2).elastic(0, 2).on_start(hook));
            route.spawn(&pool, || {});
            let task = done.visitor();
            let other = beside(&pool, move |pool| drop(route.spawn(pool, task)));
            loom::explore();
            done.wait();
            loom::skip_branch();
            other.join().unwrap();
        });
    }
}
