//! A task runs or is dropped, once, and its handle, its canceller and the pool's counts all agree.

use std::sync::Arc;

use weir_queue::raw::Timeout;

use super::race::check_race;
use super::stand_in::{as_worker, run_one, threadless};
use super::{Count, Route};
use crate::handle::observe;
use crate::{CancelToken, DropReason, Handle, Pool, TaskError};

/// Checks that the pool's only task has ended, and in which way.
fn assert_ended(pool: &Pool, handle: &Handle<()>, ran: &Count, is_dropped: bool) {
    match observe(handle, Timeout::NoWait) {
        Some(Ok(())) => assert!(!is_dropped),
        Some(Err(TaskError::Dropped(DropReason::Cancelled))) => assert!(is_dropped),
        outcome => panic!("{outcome:?}"),
    }
    let (stats, runs) = (pool.stats(), u64::from(!is_dropped));
    assert_eq!((ran.get(), stats.completed), (runs, runs));
    assert_eq!((stats.dropped, stats.queued), (1 - runs, 0));
}

/// A cancel that comes too late to remove the task says so, and the task then runs.
#[test]
fn a_cancel_against_a_worker_answers_truly() {
    for route in Route::BOTH {
        check_race(2, move |race| {
            let (pool, ran) = (threadless(1), Count::default());
            let handle = Arc::new(route.spawn(&pool, ran.task()));
            let same = Arc::clone(&handle);
            let (_, is_dropped) = race.run(&pool, run_one, move |_| same.cancel());
            assert_ended(&pool, &handle, &ran, is_dropped);
        });
    }
}

/// The waiter runs the task itself, or else is woken by its drop.
#[test]
fn a_cancel_against_a_waiting_worker_answers_truly() {
    for route in Route::BOTH {
        check_race(2, move |race| {
            let (pool, ran) = (threadless(1), Count::default());
            let handle = Arc::new(route.spawn(&pool, ran.task()));
            let (awaited, cancelled) = (Arc::clone(&handle), Arc::clone(&handle));
            let (_, is_dropped) = race.run(
                &pool,
                move |pool| as_worker(pool, || observe(&awaited, Timeout::Forever)),
                move |_| cancelled.cancel(),
            );
            assert_ended(&pool, &handle, &ran, is_dropped);
        });
    }
}

/// A cancel that comes before the job is queued finds nothing, so the submitter looks again.
#[test]
fn a_token_cancelled_during_the_submit_leaves_nothing_queued() {
    check_race(2, |race| {
        let (pool, ran, token) = (threadless(1), Count::default(), CancelToken::new());
        let (task, same) = (ran.task(), token.clone());
        let (handle, ()) = race.run(
            &pool,
            move |pool| pool.task().token(&same).spawn(task).unwrap(),
            move |_| token.cancel(),
        );
        assert_ended(&pool, &handle, &ran, true);
    });
}

/// The token shows as cancelled before its tasks are removed, and a worker may get there in between.
#[test]
fn a_task_does_not_start_once_its_token_shows_as_cancelled() {
    check_race(2, |race| {
        let (pool, ran, token) = (threadless(1), Count::default(), CancelToken::new());
        let handle = pool.task().token(&token).spawn(ran.task()).unwrap();
        let same = token.clone();
        let worker = move |pool: &_| same.is_cancelled() && run_one(pool);
        race.run(&pool, worker, move |_| token.cancel());
        assert_ended(&pool, &handle, &ran, true);
    });
}

/// The outcome is published and the task is counted under one hold of the lock.
#[test]
fn whoever_sees_the_outcome_or_the_count_finds_the_other() {
    check_race(2, |race| {
        let pool = threadless(1);
        let handle = pool.spawn(|| {}).unwrap();
        race.run(&pool, run_one, move |pool| {
            let was_finished = handle.is_finished();
            let is_counted = pool.stats().completed == 1;
            assert!(is_counted || !was_finished, "the count came late");
            assert!(handle.is_finished() || !is_counted, "the count came early");
        });
    });
}
