//! `is_cancelled` tells of the task that forked, on whichever thread a part runs.

use weir_pool::{CancelToken, Error, Pool, Submitter, is_cancelled};

use crate::common::{BRIEFLY, Watchdog};
use crate::steals::{join_stolen, pool_of, stolen, stolen_back};
use crate::support::{Log, group, on_worker};

/// Checks each kind of part on each thread. The pool has one idle worker, and two in all.
fn assert_parts_see(pool: &Submitter, expected: bool) {
    assert_eq!(
        join_stolen(pool, is_cancelled, is_cancelled),
        (expected, expected)
    );
    assert_eq!(stolen_back(pool, is_cancelled), expected);
    let both = Log::default();
    assert_eq!(
        pool.fork_map(&[(); 2], |()| {
            both.meet(2);
            is_cancelled()
        }),
        [expected; 2]
    );
}

#[test]
fn every_part_sees_its_tasks_token() {
    let _watchdog = Watchdog::new();
    let (pool, token) = (pool_of(2), CancelToken::new());
    let (inside, own) = (pool.submitter(), token.clone());
    let task = pool.task().token(&token).spawn(move || {
        assert_parts_see(&inside, false);
        own.cancel();
        assert_parts_see(&inside, true);
    });
    task.unwrap().wait().unwrap();
    // The thief has kept nothing of that task.
    on_worker(&pool, |pool| assert_parts_see(pool, false));
}

#[test]
fn a_half_that_is_running_sees_its_handle_or_group_cancelled() {
    let _watchdog = Watchdog::new();
    let pool = pool_of(2);
    let watcher = |steps: &Log| {
        let (inside, steps) = (pool.submitter(), steps.clone());
        move || stolen(&inside, || (is_cancelled(), steps.meet(2), is_cancelled()))
    };
    let steps = Log::default();
    let task = pool.spawn(watcher(&steps)).unwrap();
    steps.await_len(1);
    task.cancel();
    steps.add(0);
    assert_eq!(task.wait().unwrap(), (false, (), true));

    let (jobs, steps) = (group(&pool), Log::default());
    let (watch, (reply, seen)) = (watcher(&steps), std::sync::mpsc::channel());
    jobs.submit(move || reply.send(watch()).map_err(|_| 0))
        .unwrap();
    steps.await_len(1);
    jobs.cancel();
    steps.add(0);
    assert_eq!(seen.recv().unwrap(), (false, (), true));
}

#[test]
fn a_half_sees_an_immediate_shutdown_of_its_tasks_pool() {
    let _watchdog = Watchdog::new();
    let (pool, other) = (pool_of(2), pool_of(1));
    assert_sees_shutdown(&pool, pool.submitter());
    assert_sees_shutdown(&pool_of(1), other.submitter());
}

/// Shuts `pool` down while one of its tasks has a half on a worker of `inside`.
fn assert_sees_shutdown(pool: &Pool, inside: Submitter) {
    let steps = Log::default();
    let met = steps.clone();
    let task = pool.spawn(move || {
        stolen(&inside, || {
            met.meet(2);
            is_cancelled()
        })
    });
    steps.await_len(1);
    assert!(matches!(
        pool.shutdown_now_timeout(BRIEFLY),
        Err(Error::Timeout)
    ));
    steps.add(0);
    assert!(task.unwrap().wait().unwrap());
}

#[test]
fn a_half_on_another_pool_sees_its_tasks_token() {
    let _watchdog = Watchdog::new();
    let (pool, other, token) = (pool_of(1), pool_of(1), CancelToken::new());
    let (inside, own) = (other.submitter(), token.clone());
    let task = pool.task().token(&token).spawn(move || {
        own.cancel();
        stolen(&inside, is_cancelled)
    });
    assert!(task.unwrap().wait().unwrap());
}

/// The other worker is held, so the one that forks runs the inner task as it waits for it.
#[test]
fn the_forks_of_a_task_that_is_run_inside_a_fork_are_its_own() {
    let _watchdog = Watchdog::new();
    on_worker(&pool_of(2), |pool| {
        let (token, held) = (CancelToken::new(), Log::default());
        let (own, inside, release) = (token.clone(), pool.clone(), held.clone());
        let inner = move || {
            own.cancel();
            release.add(0);
            stolen(&inside, is_cancelled)
        };
        let a = || {
            let task = pool.task().token(&token).spawn(inner).unwrap();
            (task.wait().unwrap(), stolen(pool, is_cancelled))
        };
        let (seen, ()) = join_stolen(pool, a, || held.await_len(1));
        assert_eq!(seen, (true, false));
    });
}
