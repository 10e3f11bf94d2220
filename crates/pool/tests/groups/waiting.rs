//! Waiting for a group: from outside, from a worker, and across a shutdown.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use weir_pool::{DropReason, Error, Group, GroupError, Overflow, Pool};

use crate::support::*;

#[test]
fn a_wait_is_for_this_group_alone() {
    under_each_policy(|policy| {
        let (pool, ran) = (pool(2, 8, policy), Log::default());
        let _other = Busy::worker(&pool);
        let group = group(&pool);
        group.wait().unwrap();
        (0..5).for_each(|n| group.submit(ran.job(n)).unwrap());
        group.wait().unwrap();
        assert_eq!(ran.read(), [0, 1, 2, 3, 4]);
        assert_eq!(counts(&pool), [6, 5, 0, 0, 1]);
    });
}

#[test]
fn a_timed_wait_runs_out_and_the_group_goes_on() {
    watched(|| {
        let pool = pool(1, 8, Overflow::Block);
        let group = group(&pool);
        let busy = Busy::job(&group);
        let outcome = group.wait_timeout(BRIEFLY);
        assert!(matches!(outcome, Err(GroupError::Wait(Error::Timeout))));
        drop(busy);
        group.wait_timeout(LONG).unwrap();
    });
}

#[test]
fn the_group_and_the_counters_agree_after_either_wait() {
    watched(|| {
        let pool = pool(2, 8, Overflow::Block);
        let group = group(&pool);
        for round in 1..=1000 {
            group.submit(|| Ok(())).unwrap();
            if round % 2 == 0 {
                group.wait().unwrap();
                assert_eq!(counts(&pool), [round, round, 0, 0, 0]);
            } else {
                pool.wait().unwrap();
                group.wait_timeout(Duration::ZERO).unwrap();
            }
        }
    });
}

fn grow(group: &Group<u32>, depth: u32) {
    let inside = group.clone();
    let job = move || {
        if depth > 0 {
            grow(&inside, depth - 1);
            grow(&inside, depth - 1);
        }
        Ok(())
    };
    group.submit(job).unwrap();
}

#[test]
fn jobs_add_jobs_to_a_full_pool() {
    watched(|| {
        for policy in [Overflow::Block, Overflow::CallerRuns] {
            for limit in [1, 2, usize::MAX] {
                let pool = pool(2, 1, policy);
                let group = limited(&pool, limit);
                grow(&group, 8);
                group.wait().unwrap();
                assert_eq!(counts(&pool), [511, 511, 0, 0, 0]);
            }
        }
    });
}

#[test]
fn every_worker_waits_for_a_child() {
    under_each_policy(|policy| {
        let (pool, all_in, ran) = (pool(3, 8, policy), Log::default(), Log::default());
        let parents = group(&pool);
        for n in 0..3 {
            let (children, all_in, job) = (limited(&pool, 1), all_in.clone(), ran.job(n));
            let parent = move || {
                all_in.meet(3);
                children.submit(job).unwrap();
                children.wait().map_err(|_| n)
            };
            parents.submit(parent).unwrap();
        }
        parents.wait().unwrap();
        assert_eq!(ran.sorted(), [0, 1, 2]);
        assert_eq!(counts(&pool), [6, 6, 0, 0, 0]);
    });
}

#[test]
fn a_waiter_does_not_run_a_sibling_that_wants_its_lock() {
    under_each_policy(|policy| {
        let (pool, ran) = (pool(1, 8, policy), Log::default());
        let (child, log) = (ran.job(1), ran.clone());
        on_worker(&pool, move |pool| {
            let lock = Arc::new(Mutex::new(()));
            let (_held, wanted) = (lock.lock().unwrap(), Arc::clone(&lock));
            pool.submit(move || wanted.try_lock().map_or((), |_| log.add(2)))
                .unwrap();
            let children = group(pool);
            children.submit(child).unwrap();
            children.wait().unwrap();
        });
        pool.wait().unwrap();
        assert_eq!(ran.read(), [1, 2]);
    });
}

#[test]
fn a_waiting_worker_runs_a_job_that_comes_later() {
    watched(|| {
        let (pool, met) = (pool(2, 8, Overflow::Block), Log::default());
        let (shared, outer) = (group(&pool), group(&pool));
        let busy = Busy::job(&shared);
        let waited_for = shared.clone();
        drop(Busy::then(&outer, move || waited_for.wait().map_err(|_| 0)));
        shared.submit(met.job(7)).unwrap();
        met.await_len(1);
        drop(busy);
        outer.wait().unwrap();
    });
}

#[test]
fn a_timed_wait_on_a_worker_runs_nothing() {
    watched(|| {
        let outcome = on_worker(&pool(1, 8, Overflow::Block), |pool| {
            let group = group(pool);
            group.submit(|| Ok(())).unwrap();
            group.wait_timeout(BRIEFLY)
        });
        assert!(matches!(outcome, Err(GroupError::Wait(Error::Timeout))));
    });
}

#[test]
fn a_timeout_too_long_for_the_clock_runs_nothing_either() {
    watched(|| {
        let (pool, submitted) = (pool(1, 8, Overflow::Block), Log::default());
        let group = group(&pool);
        let (inside, log) = (group.clone(), submitted.clone());
        let waiter = pool.spawn(move || {
            inside.submit(|| Ok(())).unwrap();
            log.add(0);
            inside.wait_timeout(Duration::MAX)
        });
        submitted.await_len(1);
        let outcome = group.wait_timeout(25 * BRIEFLY);
        assert!(matches!(outcome, Err(GroupError::Wait(Error::Timeout))));
        group.cancel();
        let outcome = waiter.unwrap().wait().unwrap();
        assert!(matches!(
            outcome,
            Err(GroupError::Dropped(DropReason::Cancelled))
        ));
    });
}

#[test]
fn waiting_for_ones_own_group_is_an_error() {
    under_each_policy(|policy| {
        let pool = pool(1, 8, policy);
        let outer = group(&pool);
        let (own, inner) = (outer.clone(), group(&pool));
        let refused = |group: &Group<u32>| match group.wait() {
            Err(GroupError::Wait(Error::Deadlock)) => Ok(()),
            _ => Err(1),
        };
        let job = move || {
            refused(&own)?;
            // This one runs on the waiter, and so is inside the outer group too.
            inner.submit(move || refused(&own)).unwrap();
            inner.wait().map_err(|_| 2)
        };
        outer.submit(job).unwrap();
        outer.wait().unwrap();
    });
}

#[test]
fn jobs_add_jobs_while_a_shutdown_drains() {
    under_each_policy(|policy| {
        let pool = pool(2, 1, policy);
        let group = limited(&pool, 1);
        let inside = group.clone();
        let busy = Busy::then(&group, move || {
            grow(&inside, 3);
            Ok(())
        });
        let outcome = pool.shutdown_timeout(BRIEFLY);
        assert!(matches!(outcome, Err(Error::Timeout)));
        assert!(group.submit(|| Ok(())).unwrap_err().is_closed());
        drop(busy);
        pool.shutdown().unwrap();
        group.wait().unwrap();
        assert_eq!(counts(&pool), [16, 16, 0, 0, 0]);
    });
}

#[test]
fn a_group_outlives_its_pool() {
    watched(|| {
        let (pool, ran) = (Pool::unbounded(1).unwrap(), Log::default());
        let (group, submitter) = (group(&pool), pool.submitter());
        drop(pool);
        let refused = group.submit(ran.job(1)).unwrap_err();
        assert!(refused.is_closed());
        refused.into_inner()().unwrap();
        assert_eq!(ran.read(), [1]);
        group.wait().unwrap();
        let another = submitter.group().build::<u32>();
        assert!(matches!(another, Err(Error::Closed)));
    });
}
