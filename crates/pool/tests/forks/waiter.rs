//! What a thread runs while it waits for a half that was stolen.

use std::sync::Mutex;
use std::thread::{self, ThreadId};

use weir_pool::Submitter;

use crate::common::Watchdog;
use crate::steals::{join_stolen, pool_of, stolen, this_thread};
use crate::support::{Busy, Log, on_worker};

/// Holds a lock across a `join`, while a task, a half and a loop that need it are there for the taking.
/// The pool has exactly one idle worker.
fn wait_beside_unrelated_work(pool: &Submitter) {
    static LOCK: Mutex<()> = Mutex::new(());
    let (waiter, steps) = (this_thread(), Log::default());
    let unrelated = move || {
        assert_ne!(this_thread(), waiter);
        drop(LOCK.lock());
    };
    // A stranger stays in its first part until the waiter has had its chances.
    let stay = || {
        steps.add(0);
        steps.await_len(3);
    };
    thread::scope(|threads| {
        let _held = LOCK.lock();
        stolen(pool, || {
            pool.submit(|| drop(LOCK.lock())).unwrap();
            threads.spawn(|| pool.join(stay, unrelated));
            threads.spawn(|| {
                pool.fork_for(0..2, 1, |chunk| match chunk.start {
                    0 => stay(),
                    _ => unrelated(),
                });
            });
            steps.await_len(2);
            // Each of these makes the waiter search.
            (0..10).for_each(|_| assert_eq!(stolen(pool, this_thread), waiter));
            assert_eq!(pool.stats().queued, 1);
            steps.add(0);
        });
    });
}

#[test]
fn a_waiter_runs_no_unrelated_fork_or_task() {
    let _watchdog = Watchdog::new();
    on_worker(&pool_of(2), wait_beside_unrelated_work);
}

#[test]
fn a_waiter_outside_the_pool_runs_no_unrelated_fork() {
    let _watchdog = Watchdog::new();
    let (pool, waiter, steps) = (pool_of(1), this_thread(), Log::default());
    let stay = || {
        steps.add(0);
        steps.await_len(2);
    };
    thread::scope(|threads| {
        let stranger = stolen(&pool, || {
            let stranger = threads.spawn(|| pool.join(stay, this_thread).1);
            steps.await_len(1);
            (0..10).for_each(|_| assert_eq!(stolen(&pool, this_thread), waiter));
            steps.add(0);
            stranger
        });
        assert_ne!(stranger.join().unwrap(), waiter);
    });
}

/// Those are forks of the same call, but not of the half that the waiter holds its lock around.
#[test]
fn a_waiter_leaves_the_forks_of_an_outer_half_alone() {
    let _watchdog = Watchdog::new();
    let (pool, waiter, steps) = (pool_of(2), this_thread(), Log::default());
    let is_waiting = Mutex::new(());
    let inner = || {
        steps.add(0);
        steps.await_len(2);
        (0..10).for_each(|_| assert_eq!(stolen(&pool, this_thread), waiter));
        steps.add(0);
    };
    let a = || {
        let _held = is_waiting.lock();
        stolen(&pool, inner);
    };
    let outer = || {
        steps.await_len(1);
        let check = || assert!(this_thread() != waiter || is_waiting.try_lock().is_ok());
        pool.join(
            || {
                steps.add(0);
                steps.await_len(3);
            },
            check,
        );
    };
    join_stolen(&pool, a, outer);
}

#[test]
fn a_waiter_takes_part_in_a_loop_inside_its_half() {
    let _watchdog = Watchdog::new();
    let (pool, all) = (pool_of(2), Log::default());
    let _busy = Busy::worker(&pool);
    stolen(&pool, || pool.fork_for(0..2, 1, |_| all.meet(2)));
}

#[test]
fn the_caller_of_a_loop_helps_inside_its_last_chunk() {
    let _watchdog = Watchdog::new();
    let (pool, both, caller) = (pool_of(2), Log::default(), this_thread());
    let _busy = Busy::worker(&pool);
    pool.fork_for(0..2, 1, |_| {
        both.meet(2);
        if this_thread() != caller {
            assert_eq!(stolen(&pool, this_thread), caller);
        }
    });
}

/// Each worker steals a level and stays in its first half. The caller is held until they all have, and
/// is then the only thread left for the last half.
#[test]
fn a_waiter_helps_with_the_forks_of_its_thiefs_thieves() {
    fn descend(pool: &Submitter, levels: usize, taken: &Log, ended: &Log) -> ThreadId {
        if levels == 0 {
            ended.add(0);
            return this_thread();
        }
        taken.add(0);
        let deeper = || descend(pool, levels - 1, taken, ended);
        pool.join(|| ended.await_len(1), deeper).1
    }
    let _watchdog = Watchdog::new();
    for workers in [2, 4, 8] {
        let (pool, taken, ended) = (pool_of(workers), Log::default(), Log::default());
        let half = || descend(&pool, workers, &taken, &ended);
        let ((), last) = pool.join(|| taken.await_len(workers), half);
        assert_eq!(last, this_thread());
    }
}

#[test]
fn a_waiter_and_its_thief_steal_from_each_other_to_any_depth() {
    fn bounce(pool: &Submitter, depth: u32) -> u32 {
        let here = this_thread();
        let deeper = || {
            assert_ne!(this_thread(), here);
            bounce(pool, depth - 1)
        };
        if depth == 0 {
            0
        } else {
            1 + stolen(pool, deeper)
        }
    }
    let _watchdog = Watchdog::new();
    assert_eq!(bounce(&pool_of(1), 40), 40);
}
