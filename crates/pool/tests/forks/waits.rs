//! A half that waits for the pool's jobs, on a pool whose one worker is busy with the fork.
//!
//! If the caller has stolen the half, the worker is waiting for it, and must still be the one to run them.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use weir_pool::{CancelToken, Error, GroupError, Overflow, Submitter, TaskError, worker_index};

use crate::common::{BRIEFLY, LONG, Watchdog, quiet_panic};
use crate::steals::{fork_in_every_way, panic_of, pool_of, sized, stolen, stolen_back};
use crate::support::{Busy, Log, group, limited, pool, under_each_policy};

/// Calls `half` on the worker, on the caller, in a fork of the caller's inside that, and further down.
fn on_each_thief(pool: &Submitter, half: impl Fn() + Sync) {
    stolen(pool, &half);
    stolen_back(pool, &half);
    stolen_back(pool, || pool.join(&half, &half));
    stolen_back(pool, || stolen_back(pool, &half));
}

fn assert_on_worker() {
    assert_eq!(worker_index(), Some(0));
}

#[test]
fn a_half_waits_for_a_handle() {
    let _watchdog = Watchdog::new();
    let pool = pool_of(1);
    on_each_thief(&pool, || {
        assert_eq!(pool.spawn(worker_index).unwrap().wait().unwrap(), Some(0));
        let delayed = pool.task().delay(BRIEFLY).spawn(worker_index);
        assert_eq!(delayed.unwrap().wait().unwrap(), Some(0));
        let failed = pool.spawn(|| quiet_panic(1_u32)).unwrap().wait();
        assert!(matches!(failed, Err(TaskError::Panicked(_))));
    });
}

#[test]
fn a_half_waits_for_a_task_behind_others_of_its_key() {
    let _watchdog = Watchdog::new();
    let pool = sized(1).fair(true).key_limit(1).build().unwrap();
    stolen_back(&pool, || {
        let order = Log::default();
        let [_first, second] = [0, 1].map(|n| pool.task().key(1).spawn(order.job(n)).unwrap());
        second.wait().unwrap().unwrap();
        assert_eq!(order.read(), [0, 1]);
    });
}

#[test]
fn a_half_waits_for_a_group() {
    let _watchdog = Watchdog::new();
    let pool = pool_of(1);
    on_each_thief(&pool, || {
        for jobs in [group(&pool), limited(&pool, 1)] {
            let ran = Log::default();
            for job in (0..5).map(|number| ran.job(number)) {
                jobs.submit(|| {
                    assert_on_worker();
                    job()
                })
                .unwrap();
            }
            jobs.wait().unwrap();
            assert_eq!(ran.sorted(), [0, 1, 2, 3, 4]);
        }
    });
}

#[test]
fn a_half_runs_a_scope_or_a_parallel_for() {
    let _watchdog = Watchdog::new();
    let pool = pool_of(1);
    on_each_thief(&pool, || {
        let mut indices = [None; 2];
        let [outer, inner] = &mut indices;
        let scoped = pool.scope(|scope| {
            scope.spawn(|| {
                (
                    *outer = worker_index(),
                    scope.spawn(|| *inner = worker_index()),
                )
                    .1
            });
        });
        assert_eq!((scoped.unwrap(), indices), ((), [Some(0); 2]));
        let ran = Log::default();
        (pool.parallel_for(0..5, 1, |_| {
            assert_on_worker();
            ran.add(0)
        }))
        .unwrap();
        assert_eq!(ran.read().len(), 5);
        assert_eq!(
            panic_of(|| pool.scope(|scope| scope.spawn(|| quiet_panic(1_u32)))),
            1
        );
    });
}

#[test]
fn a_job_that_is_run_for_a_half_can_fork_and_wait_in_turn() {
    let _watchdog = Watchdog::new();
    let pool = pool_of(1);
    let job = || {
        fork_in_every_way(&pool);
        let wait = || pool.spawn(assert_on_worker).unwrap().wait().unwrap();
        pool.join(wait, wait);
    };
    stolen_back(&pool, || pool.scope(|scope| scope.spawn(job)).unwrap());
}

#[test]
fn a_timed_wait_in_a_half_runs_nothing() {
    let _watchdog = Watchdog::new();
    let pool = pool_of(1);
    stolen_back(&pool, || {
        let mut task = pool.spawn(|| ()).unwrap();
        assert!(task.wait_timeout(Duration::from_nanos(1)).is_none());
        task.wait().unwrap();
    });
}

#[test]
fn a_half_cannot_wait_for_the_group_of_the_job_that_forked() {
    let _watchdog = Watchdog::new();
    let pool = pool_of(2);
    let jobs = Arc::new(group(&pool));
    let (own, inside) = (jobs.clone(), pool.submitter());
    let job = move || match stolen(&inside, || own.wait()) {
        Err(GroupError::Wait(Error::Deadlock)) => Ok(()),
        _ => Err(0),
    };
    jobs.submit(job).unwrap();
    jobs.wait().unwrap();
}

#[test]
fn a_half_that_submits_to_a_full_pool_does_not_wait_for_room() {
    under_each_policy(|policy| {
        let pool = pool(1, 1, policy);
        on_each_thief(&pool, || {
            for outcome in (0..5).map(|_| pool.submit(|| {})) {
                assert!(outcome.is_ok() || policy == Overflow::Fail);
            }
        });
        pool.wait().unwrap();
        let stats = pool.stats();
        assert_eq!(stats.completed + stats.dropped + stats.rejected, 25);
    });
}

#[test]
fn a_half_on_another_pool_waits_neither_for_its_tasks_pool_nor_for_room_in_it() {
    let _watchdog = Watchdog::new();
    let (own, other) = (&pool(1, 1, Overflow::Block), &pool_of(1));
    let half = || {
        (0..5).for_each(|_| own.submit_timeout(|| {}, LONG).unwrap());
        assert!(matches!(own.wait_timeout(LONG), Err(Error::Deadlock)));
    };
    let task = || {
        stolen(other, half);
        stolen_back(other, half);
    };
    own.scope(|scope| scope.spawn(task)).unwrap();
}

#[test]
fn a_half_on_another_pool_has_its_tasks_worker_run_what_it_waits_for() {
    let _watchdog = Watchdog::new();
    let (own, second, third) = (&pool_of(1), &pool_of(2), &pool_of(1));
    let half = || {
        assert_eq!(own.spawn(worker_index).unwrap().wait().unwrap(), Some(0));
        own.scope(|scope| scope.spawn(assert_on_worker)).unwrap();
    };
    let task = || {
        stolen(second, half);
        stolen(second, || stolen(second, half));
        stolen(second, || stolen(third, half));
    };
    own.scope(|scope| scope.spawn(task)).unwrap();
}

/// The task's worker is asleep, and too many steals away to hear of an ordinary offer.
#[test]
fn a_half_far_below_its_task_has_that_tasks_worker_run_what_it_waits_for() {
    fn descend(pool: &Submitter, levels: u32, last: &(dyn Fn() + Sync)) {
        match levels {
            0 => last(),
            _ => stolen(pool, || descend(pool, levels - 1, last)),
        }
    }
    let _watchdog = Watchdog::new();
    let (own, second, third) = (&pool_of(1), &pool_of(1), &pool_of(1));
    let last = || own.spawn(assert_on_worker).unwrap().wait().unwrap();
    let task = || stolen(second, || descend(third, 40, &last));
    own.scope(|scope| scope.spawn(task)).unwrap();
}

#[test]
fn a_half_cannot_wait_for_a_later_task_of_its_own_serial_key() {
    let _watchdog = Watchdog::new();
    let pool = sized(2).fair(true).key_limit(1).build().unwrap();
    let inside = pool.submitter();
    let task = pool.task().key(1).spawn(move || {
        stolen(&inside, || {
            inside.task().key(1).spawn(|| ()).unwrap().wait()
        })
    });
    let outcome = task.unwrap().wait().unwrap();
    assert!(matches!(outcome, Err(TaskError::Deadlock)), "{outcome:?}");
}

#[test]
fn a_half_cannot_wait_for_a_group_whose_job_is_waiting_for_its_task() {
    let _watchdog = Watchdog::new();
    let pool = pool_of(2);
    let (jobs, busy) = (Arc::new(group(&pool)), Busy::worker(&pool));
    let (own, outer, inner) = (jobs.clone(), pool.submitter(), pool.submitter());
    let task = move || {
        // The other worker was kept from this task, so the job's own has run it.
        drop(busy);
        let outcome = stolen(&inner, || own.wait());
        assert!(matches!(outcome, Err(GroupError::Wait(Error::Deadlock))));
    };
    jobs.submit(move || outer.spawn(task).unwrap().wait().map_err(|_| 0))
        .unwrap();
    jobs.wait().unwrap();
}

#[test]
fn a_half_on_another_pool_cannot_wait_for_a_delayed_task_of_its_own_serial_key() {
    let _watchdog = Watchdog::new();
    let (pool, other) = (
        sized(1).fair(true).key_limit(1).build().unwrap(),
        pool_of(1),
    );
    let inside = pool.submitter();
    let task = pool.task().key(1).spawn(move || {
        let later = inside.task().key(1).delay(LONG).spawn(|| ()).unwrap();
        stolen(&other, || later.wait())
    });
    let outcome = task.unwrap().wait().unwrap();
    assert!(matches!(outcome, Err(TaskError::Deadlock)), "{outcome:?}");
}

/// A handler's submit must not cause a drop, which would call the handler again without end.
#[test]
fn a_half_of_a_drop_handler_is_inside_that_handler_although_a_fork_is_around_both() {
    let _watchdog = Watchdog::new();
    let (shared, refusals) = (Arc::new(OnceLock::<Submitter>::new()), Log::default());
    let (inside, seen, cancelled) = (
        Arc::downgrade(&shared),
        refusals.clone(),
        CancelToken::new(),
    );
    cancelled.cancel();
    let token = cancelled.clone();
    let on_drop = move |_, _| {
        let inside = inside.upgrade().unwrap();
        let pool = inside.get().unwrap();
        if seen.read().is_empty() {
            seen.add(0);
            let outcome = stolen(pool, || pool.task().token(&token).submit(|| {}).is_err());
            seen.add(outcome.into());
        }
    };
    let pool = sized(2).on_drop(on_drop).build().unwrap();
    shared.set(pool.submitter()).unwrap();
    let cause_a_drop = || pool.task().token(&cancelled).submit(|| {}).unwrap();
    pool.join(|| pool.join(cause_a_drop, || ()), || ());
    assert_eq!(refusals.read(), [0, 1]);
}

/// Its jobs need the worker's help, whichever idle moment of the group the half is waiting for.
#[test]
fn a_half_waits_for_a_group_that_another_thread_feeds() {
    let _watchdog = Watchdog::new();
    let pool = pool_of(1);
    let jobs = group(&pool);
    for _ in 0..200 {
        std::thread::scope(|threads| {
            stolen_back(&pool, || {
                threads.spawn(|| jobs.submit(|| Ok(())).unwrap());
                jobs.submit(|| Ok(())).unwrap();
                jobs.wait().unwrap();
            });
        });
    }
}
