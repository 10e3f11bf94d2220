//! Jobs meet the pool's capacity and policy, whether they are in its queue or held by their limit.

use std::thread;

use weir_pool::{DropReason, Group, Overflow, Pool, Priority, Refusal, worker_index};

use crate::support::*;

/// A pool of capacity 3, full of a group's jobs 0 to 2, which cannot start while `busy` is kept.
struct Full {
    busy: Busy,
    pool: Pool,
    group: Group<u32>,
    ran: Log,
}

/// Tests jobs that are in the pool's queue, and then jobs that a second worker has taken from it.
fn when_full(policy: Overflow, test: fn(Full)) {
    for workers in [1, 2] {
        watched(move || {
            let (pool, ran) = (pool(workers, 3, policy), Log::default());
            let held = workers == 2;
            let group = if held {
                limited(&pool, 1)
            } else {
                group(&pool)
            };
            let busy = Busy::job(&group);
            (0..2).for_each(|n| group.submit(ran.job(n)).unwrap());
            if held {
                flush(&pool);
            }
            group.submit(ran.job(2)).unwrap();
            test(Full {
                busy,
                pool,
                group,
                ran,
            });
        });
    }
}

/// No place was lost or gained.
fn assert_capacity_is_whole(pool: &Pool) {
    pool.wait().unwrap();
    shrink_to_one_worker(pool);
    let _busy = Busy::worker(pool);
    (0..4).for_each(|_| drop(pool.try_submit(|| ())));
    assert_eq!(pool.stats().queued, 3);
}

#[test]
fn block_waits_for_room() {
    when_full(Overflow::Block, |full| {
        let (group, ran) = (&full.group, &full.ran);
        let refused = group.try_submit(ran.job(9)).unwrap_err();
        assert_eq!(refused.kind(), Refusal::Full);
        let refused = group.submit_timeout(ran.job(9), BRIEFLY).unwrap_err();
        assert_eq!(refused.kind(), Refusal::Timeout);
        thread::scope(|threads| {
            threads.spawn(|| group.submit(ran.job(3)).unwrap());
            drop(full.busy);
        });
        group.wait().unwrap();
        assert_eq!(ran.read(), [0, 1, 2, 3]);
        assert_eq!(full.pool.stats().rejected, 2);
        assert_capacity_is_whole(&full.pool);
    });
}

#[test]
fn fail_refuses_jobs_and_tasks_alike() {
    when_full(Overflow::Fail, |full| {
        assert!(full.group.submit(full.ran.job(9)).unwrap_err().is_full());
        assert!(full.pool.submit(|| ()).unwrap_err().is_full());
        drop(full.busy);
        full.group.wait().unwrap();
        assert_eq!(full.ran.read(), [0, 1, 2]);
        assert_capacity_is_whole(&full.pool);
    });
}

#[test]
fn drop_newest_drops_the_new_job() {
    when_full(Overflow::DropNewest, |full| {
        full.group.submit(full.ran.job(9)).unwrap();
        drop(full.busy);
        assert_dropped(&full.group, DropReason::Overflow);
        assert_eq!(full.ran.read(), [0, 1, 2]);
        assert_capacity_is_whole(&full.pool);
    });
}

#[test]
fn drop_oldest_drops_the_oldest_job() {
    when_full(Overflow::DropOldest, |full| {
        full.group.submit(full.ran.job(3)).unwrap();
        full.pool.submit(|| ()).unwrap();
        assert_eq!(full.pool.stats().dropped_overflow, 2);
        drop(full.busy);
        assert_dropped(&full.group, DropReason::Overflow);
        assert_eq!(full.ran.read(), [2, 3]);
        assert_capacity_is_whole(&full.pool);
    });
}

#[test]
fn caller_runs_runs_a_job_only_if_its_limit_allows() {
    when_full(Overflow::CallerRuns, |full| {
        let (other, caller) = (limited(&full.pool, 1), thread::current().id());
        let here = move || (thread::current().id() == caller).then_some(()).ok_or(1);
        other.submit(here).unwrap();
        other.wait().unwrap();

        let job = || worker_index().map_or(Ok(()), |_| Err(1));
        let outcome = full.group.submit_timeout(job, BRIEFLY);
        let at_limit = full.pool.stats().workers == 2;
        let refusal = outcome.err().map(|error| error.kind());
        assert_eq!(refusal, at_limit.then_some(Refusal::Timeout));
        assert_eq!(full.pool.stats().queued, 3);
        drop(full.busy);
        full.group.wait().unwrap();
        assert_eq!(full.ran.read(), [0, 1, 2]);
        assert_capacity_is_whole(&full.pool);
    });
}

#[test]
fn a_shutdown_refuses_a_job_that_waits_for_room() {
    when_full(Overflow::Block, |full| {
        thread::scope(|threads| {
            let blocked = threads.spawn(|| full.group.submit(full.ran.job(9)));
            eventually(|| !full.pool.stats().blocked.is_zero());
            full.pool.shutdown_timeout(BRIEFLY).unwrap_err();
            assert!(blocked.join().unwrap().unwrap_err().is_closed());
        });
        drop(full.busy);
        full.group.wait().unwrap();
        assert_eq!(full.ran.read(), [0, 1, 2]);
    });
}

#[test]
fn drop_oldest_finds_a_job_that_a_pause_kept_from_starting() {
    watched(|| {
        let builder = builder(2, 1, Overflow::DropOldest).priorities(true);
        let (pool, ran) = (builder.build().unwrap(), Log::default());
        let lane = limited(&pool, 1);
        let busy = Busy::job(&lane);
        lane.submit(ran.job(0)).unwrap();
        // The other worker holds the job before it comes to a lower priority, where there is room.
        let behind = pool.task().priority(Priority::Low).unwrap();
        // Twice, since the search that finds the first may have passed the job's lane already.
        (0..2).for_each(|_| behind.spawn(|| ()).unwrap().wait().unwrap());
        pool.pause().unwrap();
        drop(busy);
        eventually(|| pool.stats().completed == 3);
        pool.submit(|| ()).unwrap();
        assert_dropped(&lane, DropReason::Overflow);
        pool.shutdown().unwrap();
        assert_eq!((ran.read(), counts(&pool)), (vec![], [5, 4, 1, 0, 0]));
    });
}

#[test]
fn held_jobs_past_max_wait_make_room_for_fresh_tasks() {
    under_each_policy(|policy| {
        let max_wait = BRIEFLY * 25;
        let pool = builder(2, 1, policy).max_wait(max_wait).build().unwrap();
        let (lane, steps) = (limited(&pool, 1), Log::default());
        // On a loaded machine the job that is to fill the limit may itself expire.
        while steps.read().is_empty() {
            let (inside, before) = (steps.clone(), pool.stats().dropped);
            let job = move || {
                inside.meet(2);
                Ok(())
            };
            lane.submit(job).unwrap();
            eventually(|| !steps.read().is_empty() || pool.stats().dropped > before);
        }
        let before = pool.stats().dropped_expired;
        lane.submit(|| Err(1)).unwrap();
        if policy != Overflow::Block {
            thread::sleep(max_wait + BRIEFLY);
            // After a scope's job, which takes no place, the free worker is not taking that one.
            pool.scope(|scope| scope.spawn(|| ())).unwrap();
        }
        pool.submit(|| assert!(worker_index().is_some())).unwrap();
        eventually(|| pool.stats().dropped_expired > before);
        steps.add(0);
        assert_dropped(&lane, DropReason::Expired);
        pool.wait().unwrap();
        let stats = pool.stats();
        assert_eq!((stats.dropped_overflow, stats.failed), (0, 0));
    });
}
