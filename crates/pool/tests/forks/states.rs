//! Forks on a pool that is full, paused, shut down, elastic or resized.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use weir_pool::{Error, Pool, worker_index};

use crate::common::{BRIEFLY, Watchdog, eventually};
use crate::steals::{
    chunks_meet, fork_in_every_way, four_leaves_meet, join_stolen, paused, pool_of, sized, stolen,
    stolen_back,
};
use crate::support::{Busy, Log, counts, pool, under_each_policy};

#[test]
fn forks_complete_on_a_full_pool_and_disturb_nothing() {
    under_each_policy(|policy| {
        let pool = pool(2, 1, policy);
        let _busy = [Busy::worker(&pool), Busy::worker(&pool)];
        pool.submit(|| {}).unwrap();
        fork_in_every_way(&pool);
        assert_eq!((counts(&pool), pool.stats().rejected), ([3, 0, 0, 1, 2], 0));
    });
}

#[test]
fn a_paused_pool_steals_nothing_until_it_is_resumed() {
    let _watchdog = Watchdog::new();
    let (pool, taken) = (paused(sized(2)), Log::default());
    fork_in_every_way(&pool);
    pool.fork_for(0..10_000, 1, |_| assert_eq!(worker_index(), None));
    pool.join(
        || {
            pool.resume().unwrap();
            taken.await_len(1);
        },
        || taken.add(0),
    );
}

#[test]
fn a_half_that_was_taken_goes_on_through_a_pause() {
    let _watchdog = Watchdog::new();
    let (pool, is_paused) = (pool_of(1), Log::default());
    let a = || {
        pool.pause().unwrap();
        is_paused.add(0);
    };
    join_stolen(&pool, a, || {
        (
            is_paused.await_len(1),
            stolen(&pool, || fork_in_every_way(&pool)),
        )
    });
}

/// The worker has taken a chunk when the orders come, and may finish only that one.
#[test]
fn a_worker_leaves_a_loop_at_a_pause_or_a_shutdown() {
    let _watchdog = Watchdog::new();
    let orders: [fn(&Pool); 2] = [
        |pool| pool.pause().unwrap(),
        |pool| _ = pool.shutdown_timeout(BRIEFLY),
    ];
    for order in orders {
        let (pool, steps, on_workers) = (pool_of(2), Log::default(), AtomicUsize::new(0));
        pool.fork_for(0..1000, 1, |chunk| {
            if worker_index().is_some() && on_workers.fetch_add(1, Relaxed) == 0 {
                steps.add(0);
                steps.await_len(2);
            } else if chunk.start == 0 {
                steps.await_len(1);
                order(&pool);
                steps.add(0);
            }
            std::thread::yield_now();
        });
        assert_eq!(on_workers.into_inner(), 1);
    }
}

#[test]
fn forks_complete_after_a_shutdown_and_after_the_pool_is_dropped() {
    let _watchdog = Watchdog::new();
    for shut_down in [Pool::shutdown, Pool::shutdown_now] {
        let pool = pool_of(2);
        shut_down(&pool).unwrap();
        fork_in_every_way(&pool);
        let submitter = pool.submitter();
        drop(pool);
        fork_in_every_way(&submitter);
        assert_eq!(submitter.stats().workers, 0);
    }
}

#[test]
fn a_shutdown_waits_for_a_half_that_a_worker_has_taken() {
    let _watchdog = Watchdog::new();
    for shut_down in [Pool::shutdown_timeout, Pool::shutdown_now_timeout] {
        let (pool, steps) = (pool_of(1), Log::default());
        let a = || {
            let early = shut_down(&pool, BRIEFLY);
            steps.add(0);
            assert!(matches!(early, Err(Error::Timeout)), "{early:?}");
            pool.shutdown().unwrap();
            assert_eq!(steps.read(), [0, 1]);
        };
        join_stolen(&pool, a, || {
            (steps.await_len(1), fork_in_every_way(&pool), steps.add(1))
        });
    }
}

/// The pool is over by then, since it had no task. What is accepted all the same must still be settled.
#[test]
fn a_half_that_a_shutdown_has_overtaken_loses_no_task() {
    let _watchdog = Watchdog::new();
    let (pool, steps) = (pool_of(1), Log::default());
    let a = || (pool.shutdown_timeout(BRIEFLY), steps.add(0));
    let b = || {
        steps.await_len(1);
        pool.submit(|| {}).is_ok()
    };
    let (_, is_accepted) = join_stolen(&pool, a, b);
    pool.shutdown().unwrap();
    let tasks = u64::from(is_accepted);
    assert_eq!(counts(&pool), [tasks, tasks, 0, 0, 0]);
}

#[test]
fn a_task_that_is_being_drained_still_has_its_halves_stolen() {
    let _watchdog = Watchdog::new();
    let (pool, draining) = (pool_of(2), Log::default());
    let (inside, awaited) = (pool.submitter(), draining.clone());
    let task = pool.spawn(move || {
        awaited.await_len(1);
        stolen(&inside, || 1)
    });
    assert!(matches!(
        pool.shutdown_timeout(BRIEFLY),
        Err(Error::Timeout)
    ));
    draining.add(0);
    assert_eq!(task.unwrap().wait().unwrap(), 1);
}

#[test]
fn a_stolen_half_cannot_wait_for_its_own_pool() {
    let _watchdog = Watchdog::new();
    let pool = pool_of(1);
    let refused = || {
        for wait in [Pool::wait, Pool::shutdown, Pool::shutdown_now] {
            assert!(matches!(wait(&pool), Err(Error::Deadlock)));
        }
    };
    stolen(&pool, refused);
    stolen_back(&pool, refused);
    pool.wait().unwrap();
}

#[test]
fn an_elastic_pool_grows_from_nothing_by_what_the_forks_need() {
    let _watchdog = Watchdog::new();
    let forks: [fn(&Pool); 2] = [|pool| stolen(pool, || ()), |pool| chunks_meet(pool, 5)];
    for (fork, needed) in forks.into_iter().zip([1, 4]) {
        let starts = Arc::new(AtomicUsize::new(0));
        let counted = Arc::clone(&starts);
        let hook = move |_| Ok::<_, Infallible>(_ = counted.fetch_add(1, Relaxed));
        let pool = Pool::builder()
            .elastic(0, 16)
            .on_start(hook)
            .build()
            .unwrap();
        fork(&pool);
        pool.shutdown().unwrap();
        assert_eq!(starts.load(Relaxed), needed);
    }
}

#[test]
fn an_elastic_pool_shrinks_after_its_forks_and_grows_again() {
    let _watchdog = Watchdog::new();
    let builder = Pool::builder().elastic(0, 3).idle_timeout(BRIEFLY);
    let pool = builder.build().unwrap();
    for _ in 0..3 {
        four_leaves_meet(&pool);
        eventually(|| pool.stats().workers == 0);
    }
}

#[test]
fn a_paused_elastic_pool_starts_no_worker_for_a_fork() {
    let _watchdog = Watchdog::new();
    let pool = paused(Pool::builder().elastic(0, 4));
    fork_in_every_way(&pool);
    assert_eq!(pool.stats().workers, 0);
}

#[test]
fn forks_complete_although_no_worker_can_start() {
    let _watchdog = Watchdog::new();
    let builder = Pool::builder().elastic(0, 2).on_start(|_| Err("never"));
    fork_in_every_way(&builder.build().unwrap());
}

#[test]
fn forks_follow_a_resize() {
    let _watchdog = Watchdog::new();
    let pool = pool_of(1);
    pool.resize(4).unwrap();
    four_leaves_meet(&pool);
    chunks_meet(&pool, 4);
    pool.resize(1).unwrap();
    pool.fork_for(0..10_000, 1, |_| assert_eq!(worker_index(), None));
    assert_eq!(stolen(&pool, worker_index), Some(0));
}

#[test]
fn a_worker_that_a_resize_has_dismissed_finishes_its_half() {
    let _watchdog = Watchdog::new();
    let (pool, all, resized) = (pool_of(3), Log::default(), Log::default());
    let leaf = || {
        all.meet(4);
        resized.await_len(1);
        fork_in_every_way(&pool);
    };
    let shrink = || {
        all.meet(4);
        pool.resize(1).unwrap();
        resized.add(0);
    };
    pool.join(|| pool.join(shrink, leaf), || pool.join(leaf, leaf));
    eventually(|| pool.stats().workers == 1);
}

#[test]
fn a_wait_for_the_pool_ends_although_its_worker_has_gone_on_to_steal() {
    let _watchdog = Watchdog::new();
    for _ in 0..20 {
        let (pool, steps) = (pool_of(1), Log::default());
        let busy = Busy::worker(&pool);
        let a = || {
            // Its chance to fall asleep first.
            assert!(matches!(
                pool.wait_timeout(BRIEFLY / 4),
                Err(Error::Timeout)
            ));
            drop(busy);
            steps.await_len(2);
        };
        let b = || {
            steps.add(0);
            steps.await_len(2);
        };
        std::thread::scope(|threads| {
            threads.spawn(|| steps.add(pool.wait().map(|()| 0).unwrap()));
            pool.join(a, b);
        });
    }
}

#[test]
fn an_elastic_pool_that_is_stopping_starts_no_worker_for_a_fork() {
    let _watchdog = Watchdog::new();
    let (started, steps) = (Log::default(), Log::default());
    let (in_hook, in_task) = (started.clone(), steps.clone());
    let pool = Pool::builder().elastic(1, 50).on_start(move |_| {
        in_hook.add(0);
        Ok::<(), Infallible>(())
    });
    let pool = pool.build().unwrap();
    let inside = pool.submitter();
    let task = move || {
        in_task.add(0);
        eventually(weir_pool::is_cancelled);
        // The offer stays open for long enough to be acted on.
        inside.join(|| std::thread::sleep(BRIEFLY), || ());
    };
    pool.submit(task).unwrap();
    steps.await_len(1);
    pool.shutdown_now().unwrap();
    // The task itself may have come before the first worker was idle.
    assert!(started.read().len() <= 2, "{:?}", started.read());
}
