//! What `join` returns, which threads run its halves, and who may call it.

use std::convert::Infallible;
use std::thread;

use weir_pool::{Overflow, Submitter, with_context, worker_index};

use crate::common::Watchdog;
use crate::steals::{
    Live, chunks_meet, fib, fork_in_every_way, four_leaves_meet, join_stolen, paused, pool_of,
    sized, stolen, stolen_back, this_thread,
};
use crate::support::{Busy, Log, group, on_worker, pool};

#[test]
fn the_halves_borrow_and_return_borrows() {
    let _watchdog = Watchdog::new();
    let (pool, text, mut numbers) = (pool_of(1), String::from("left right"), [0; 4]);
    let (left, right) = numbers.split_at_mut(2);
    let a = || {
        left.fill(1);
        &text[..4]
    };
    let b = || {
        right.fill(2);
        [&text[5..]; 100]
    };
    assert_eq!(join_stolen(&pool, a, b), ("left", ["right"; 100]));
    assert_eq!(numbers, [1, 1, 2, 2]);
}

#[test]
fn captures_and_results_are_dropped_once() {
    let _watchdog = Watchdog::new();
    let live = &Live::default();
    let half = || {
        let capture = live.make();
        move || {
            drop(capture);
            live.make()
        }
    };
    let kept = paused(sized(1)).join(half(), half());
    let taken = join_stolen(&pool_of(1), half(), half());
    assert_eq!(live.count(), 4);
    drop((kept, taken));
    assert_eq!(live.count(), 0);
}

#[test]
fn the_caller_runs_the_first_half_and_a_worker_may_run_the_second() {
    let _watchdog = Watchdog::new();
    let builder = sized(1).context(|_| Ok::<_, Infallible>(7_u8));
    let pool = builder.build().unwrap();
    let who = || (worker_index(), with_context(|&context: &u8| context));
    let (caller, worker) = ((None, None), (Some(0), Some(7)));
    assert_eq!(join_stolen(&pool, who, who), (caller, worker));
    assert_eq!(stolen_back(&pool, who), caller);
}

#[test]
fn halves_that_nobody_takes_run_in_order_on_the_caller() {
    let _watchdog = Watchdog::new();
    let (pool, order, caller) = (paused(sized(2)), Log::default(), this_thread());
    let leaf = |number| {
        assert_eq!(this_thread(), caller);
        order.add(number);
    };
    let pair = |first| pool.join(|| leaf(first), || leaf(first + 1));
    pool.join(|| pair(0), || pair(2));
    assert_eq!(order.read(), [0, 1, 2, 3]);
}

#[test]
fn four_nested_leaves_overlap_on_three_idle_workers() {
    let _watchdog = Watchdog::new();
    let pool = pool_of(3);
    (0..20).for_each(|_| four_leaves_meet(&pool));
}

/// The outer half could not be offered when it was forked, since the deque had enough.
#[test]
fn a_later_fork_offers_the_oldest_half_that_is_pending() {
    let _watchdog = Watchdog::new();
    let (pool, order) = (paused(sized(1)), Log::default());
    let innermost = || {
        pool.resume().unwrap();
        order.await_len(1);
        pool.join(|| order.await_len(2), || order.add(2));
    };
    pool.join(|| pool.join(innermost, || order.add(1)), || order.add(0));
    assert_eq!(order.read(), [0, 1, 2]);
}

#[test]
fn a_pending_half_is_offered_before_the_caller_starts_a_newer_one() {
    let _watchdog = Watchdog::new();
    let (pool, order) = (paused(sized(1)), Log::default());
    let a = || {
        pool.resume().unwrap();
        order.await_len(1);
    };
    let innermost = || pool.join(a, || order.await_len(2));
    pool.join(|| pool.join(innermost, || order.add(1)), || order.add(0));
}

#[test]
fn a_recursion_gives_the_serial_result_on_any_pool() {
    let _watchdog = Watchdog::new();
    for workers in [1, 2, 3, 8] {
        assert_eq!(fib(&pool_of(workers), 21), 10_946);
    }
}

#[test]
fn lopsided_trees_are_summed() {
    fn comb(pool: &Submitter, depth: u32, leans_left: bool) -> u32 {
        let (deep, leaf) = (|| comb(pool, depth - 1, leans_left), || 1);
        let (a, b) = match (depth, leans_left) {
            (0, _) => (0, 0),
            (_, true) => pool.join(deep, leaf),
            (_, false) => pool.join(leaf, deep),
        };
        a + b
    }
    let _watchdog = Watchdog::new();
    let pool = pool_of(3);
    for leans_left in [true, false] {
        assert_eq!(
            on_worker(&pool, move |pool| comb(pool, 1000, leans_left)),
            1000
        );
    }
}

#[test]
fn many_threads_fork_on_one_pool_at_once() {
    let _watchdog = Watchdog::new();
    let (pool, start) = (pool_of(3), Log::default());
    thread::scope(|threads| {
        for _ in 0..8 {
            threads.spawn(|| {
                (
                    start.meet(8),
                    (0..20).for_each(|_| fork_in_every_way(&pool)),
                )
            });
        }
    });
}

/// Needs one idle worker.
fn fork_and_overlap(pool: &Submitter) {
    fork_in_every_way(pool);
    assert_ne!(stolen(pool, this_thread), this_thread());
    chunks_meet(pool, 2);
}

#[test]
fn every_kind_of_job_can_fork() {
    let _watchdog = Watchdog::new();
    let pool = pool_of(2);
    on_worker(&pool, fork_and_overlap);

    let (jobs, inside) = (group(&pool), pool.submitter());
    jobs.submit(move || {
        fork_and_overlap(&inside);
        Ok(())
    })
    .unwrap();
    jobs.wait().unwrap();

    (pool.scope(|scope| scope.spawn(|| fork_and_overlap(&pool)))).unwrap();
    (pool.parallel_for(0..1, 1, |_| fork_and_overlap(&pool))).unwrap();
}

/// The half is a part of its task, and not a second task of the key.
#[test]
fn a_task_of_a_serial_key_can_fork() {
    let _watchdog = Watchdog::new();
    let pool = sized(2).fair(true).key_limit(1).build().unwrap();
    let inside = pool.submitter();
    let task = pool.task().key(1).spawn(move || fork_and_overlap(&inside));
    task.unwrap().wait().unwrap();
}

#[test]
fn a_task_that_its_submitter_runs_can_fork() {
    let _watchdog = Watchdog::new();
    let pool = pool(2, 1, Overflow::CallerRuns);
    let busy = [Busy::worker(&pool), Busy::worker(&pool)];
    pool.submit(|| {}).unwrap();
    let inside = pool.submitter();
    let task = pool.spawn(move || {
        drop(busy);
        fork_and_overlap(&inside);
        this_thread()
    });
    assert_eq!(task.unwrap().wait().unwrap(), this_thread());
}

#[test]
fn forks_are_not_counted() {
    let _watchdog = Watchdog::new();
    let pool = pool_of(2);
    fork_and_overlap(&pool);
    for stats in [stolen(&pool, || pool.stats()), pool.stats()] {
        let counts = [stats.accepted, stats.completed, stats.queued, stats.running];
        assert_eq!((counts, stats.peak), ([0; 4], 0), "{stats:?}");
    }
}

#[test]
fn a_fork_inside_another_pools_goes_to_its_own_workers() {
    let _watchdog = Watchdog::new();
    let pools = [pool_of(1), pool_of(1)];
    let workers = pools
        .each_ref()
        .map(|pool| on_worker(pool, |_| this_thread()));
    let (outer, inner) = (&pools[0], &pools[1]);
    let (first, second) = join_stolen(
        outer,
        || stolen(inner, this_thread),
        || (this_thread(), stolen(inner, this_thread)),
    );
    assert_eq!((first, second), (workers[1], (workers[0], workers[1])));
}

/// The outer pool has all the offers that it wants, which must not be held against the innermost fork.
#[test]
fn a_fork_may_return_to_the_outer_pool() {
    let _watchdog = Watchdog::new();
    let (outer, inner) = (paused(sized(1)), paused(sized(2)));
    let innermost = || {
        outer.resume().unwrap();
        assert_eq!(stolen(&outer, worker_index), Some(0));
    };
    outer.join(|| inner.join(innermost, || ()), || ());
}

#[test]
fn a_recursion_may_change_pools_at_each_level() {
    fn leaves(pools: &[Submitter; 3], depth: usize) -> u32 {
        if depth == 0 {
            return 1;
        }
        let half = || leaves(pools, depth - 1);
        let (a, b) = pools[depth % 3].join(half, half);
        a + b
    }
    let _watchdog = Watchdog::new();
    let pools = [1, 2, 3].map(pool_of);
    assert_eq!(
        leaves(&pools.each_ref().map(|pool| pool.submitter()), 12),
        4096
    );
}
