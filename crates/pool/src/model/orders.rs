//! A pause or a resize binds every task submitted after it, and loses none.

use super::Route::{Listed, Ring};
use super::race::check_race;
use super::{Count, Meeting, asleep, beside, check, let_workers_sleep, settled, sized, start};
use crate::sched::Picker;
use crate::workers::Core;
use crate::{Error, Pool, worker_index};

/// A pause reaches a worker that is starting, and the resume wakes it.
#[test]
fn a_task_submitted_during_a_pause_starts_only_after_it() {
    check(1, || {
        let (pool, resumed, done) = (start(sized(1, 1)), Count::default(), Meeting::of(1));
        let (seen, visit) = (resumed.clone(), done.visitor());
        let task = move || {
            let resumed = seen.get();
            visit();
            assert_eq!(resumed, 1);
        };
        // On a later thread, so that one preemption of the worker lets all of it happen.
        let other = beside(&pool, move |pool| {
            pool.pause().unwrap();
            pool.submit(task).unwrap();
            loom::thread::yield_now();
            resumed.task()();
            pool.resume().unwrap();
        });
        other.join().unwrap();
        done.wait();
        pool.shutdown().unwrap();
        settled(&pool);
    });
}

/// A worker reads its orders after it has found a job, in each of its ways to take one.
#[test]
fn a_pause_binds_a_worker_that_is_already_looking() {
    let slowly: fn(&Core) = |core| {
        let may_start = || core.workers.allows(0);
        assert!(core.sched.pop(&mut Picker::default(), &may_start).is_none());
    };
    let quickly: fn(&Core) = |core| {
        let (picker, may_start) = (&mut Picker::default(), || core.workers.allows(0));
        (core.sched).pop_quickly(picker, u64::MAX, may_start, |_| panic!(), |_| panic!());
    };
    for (look, route) in [(slowly, Ring), (slowly, Listed), (quickly, Ring)] {
        check_race(1, move |race| {
            // The real worker is kept in a task, and the model looks in its place.
            let (pool, busy, over) = (start(sized(1, 2)), Meeting::of(1), Meeting::of(2));
            let (arrive, stay) = (busy.visitor(), over.member());
            let task = move || {
                arrive();
                stay();
            };
            pool.submit(task).unwrap();
            busy.wait();
            let pause_and_submit = move |pool: &Pool| {
                pool.pause().unwrap();
                route.spawn(pool, || {});
            };
            race.run(&pool, move |pool| look(&pool.core), pause_and_submit);
            over.arrive();
        });
    }
}

/// A shutdown lifts the pause, or a drain would never end.
#[test]
fn a_shutdown_settles_the_task_that_a_pause_held_back() {
    for (shut_down, runs) in [Pool::shutdown, Pool::shutdown_now].into_iter().zip([1, 0]) {
        check(1, move || {
            let (pool, ran) = (start(sized(1, 1)), Count::default());
            pool.pause().unwrap();
            pool.submit(ran.task()).unwrap();
            shut_down(&pool).unwrap();
            assert_eq!((ran.get(), settled(&pool)), (runs, 1));
        });
    }
}

/// Such a worker never goes to sleep on the idle list, so it checks for an idle pool on its own way.
#[test]
fn a_worker_that_pauses_or_leaves_ends_the_wait_for_its_last_task() {
    let retire: fn(&Pool) -> _ = |pool| pool.resize(1);
    for (workers, order) in [(1, Pool::pause as fn(&Pool) -> _), (2, retire)] {
        check(1, move || {
            let (pool, ran) = (start(sized(workers, 1)), Count::default());
            let (same, count) = (std::sync::Arc::clone(&pool), ran.task());
            pool.submit(move || order(&same).map(|()| count()).unwrap())
                .unwrap();
            pool.wait().unwrap();
            assert_eq!(ran.get(), 1);
        });
    }
}

/// A worker beyond the new size takes nothing, although the submit may have woken it.
#[test]
fn a_task_submitted_after_a_shrink_runs_on_the_worker_that_remains() {
    check(1, || {
        let (pool, done) = (asleep(sized(2, 1)), Meeting::of(1));
        let visit = done.visitor();
        pool.resize(1).unwrap();
        let task = move || {
            visit();
            assert_eq!(worker_index(), Some(0));
        };
        pool.submit(task).unwrap();
        done.wait();
        pool.shutdown().unwrap();
        settled(&pool);
    });
}

/// A resize checks the phase under the lock that changes it, so no worker starts behind a shutdown.
#[test]
fn a_resize_against_a_shutdown_leaves_no_worker_and_no_task() {
    for (from, to) in [(1, 2), (2, 1)] {
        check_race(1, move |race| {
            let (ran, stopped) = (Count::default(), Count::default());
            let stop = stopped.clone();
            let pool = start(sized(from, 1).on_stop(move |_| stop.task()()));
            let_workers_sleep();
            pool.submit(ran.task()).unwrap();
            let shut_down = move |pool: &Pool| {
                pool.shutdown().unwrap();
                (ran.get(), stopped.get())
            };
            let (resized, (ran, stopped)) = race.run(&pool, move |pool| pool.resize(to), shut_down);
            let workers = match resized {
                Err(Error::Closed) => from,
                resized => resized.map(|()| 2).unwrap(),
            };
            assert_eq!((ran, stopped, settled(&pool)), (1, workers as u64, 1));
        });
    }
}
