//! A group's limit, and serial lanes.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::thread;

use weir_pool::{Error, GroupError, Overflow, Pool, worker_index};

use crate::support::*;

#[test]
fn a_limit_of_zero_is_refused() {
    let pool = Pool::unbounded(1).unwrap();
    let outcome = pool.group().limit(0).build::<u32>();
    assert!(matches!(outcome, Err(Error::Invalid(why)) if why.contains("limit")));
}

#[test]
fn the_limit_is_reached_and_never_passed() {
    watched(|| {
        let (pool, met) = (pool(6, 16, Overflow::Block), Log::default());
        let (group, running) = (limited(&pool, 3), Arc::new(AtomicU32::new(0)));
        for n in 0..300 {
            let (met, running) = (met.clone(), Arc::clone(&running));
            let job = move || {
                let others = running.fetch_add(1, SeqCst);
                met.meet((n / 3 + 1) * 3);
                running.fetch_sub(1, SeqCst);
                (others < 3).then_some(()).ok_or(others)
            };
            group.submit(job).unwrap();
        }
        group.wait().unwrap();
    });
}

#[test]
fn held_jobs_are_queued_and_occupy_no_worker() {
    under_each_policy(|policy| {
        let (pool, ran) = (pool(2, 8, policy), Log::default());
        let lane = limited(&pool, 1);
        let busy = Busy::job(&lane);
        (0..5).for_each(|n| lane.submit(ran.job(n)).unwrap());
        flush(&pool);
        assert_eq!(counts(&pool), [7, 1, 0, 5, 1]);
        drop(busy);
        lane.wait().unwrap();
        assert_eq!(ran.read(), [0, 1, 2, 3, 4]);
    });
}

#[test]
fn a_serial_lane_keeps_its_order_on_many_workers() {
    under_each_policy(|policy| {
        let (pool, ran) = (pool(4, 16, policy), Log::default());
        let lane = limited(&pool, 1);
        let accepted = (0..3000).filter(|&n| lane.submit(ran.job(n)).is_ok());
        let accepted = accepted.count() as u64;
        let outcome = lane.wait();
        let ran = ran.read();
        assert!(ran.is_sorted_by(|a, b| a < b));
        let (completed, dropped) = (ran.len() as u64, accepted - ran.len() as u64);
        assert_eq!(counts(&pool), [accepted, completed, dropped, 0, 0]);
        assert_eq!(outcome.is_ok(), dropped == 0);
    });
}

#[test]
fn jobs_that_spill_past_a_full_queue_keep_their_order() {
    watched(|| {
        let (pool, ran) = (pool(1, 4, Overflow::Block), Log::default());
        let lane = limited(&pool, 1);
        let (inside, log) = (lane.clone(), ran.clone());
        on_worker(&pool, move |_| {
            (0..100).for_each(|n| inside.submit(log.job(n)).unwrap());
        });
        lane.wait().unwrap();
        assert_eq!(ran.read(), Vec::from_iter(0..100));
    });
}

#[test]
fn ten_thousand_lanes_are_dropped_without_waiting_and_still_run() {
    watched(|| {
        let (pool, in_order) = (Pool::unbounded(4).unwrap(), Arc::new(AtomicU32::new(0)));
        pool.pause().unwrap();
        for _ in 0..10_000 {
            let (lane, next) = (limited(&pool, 1), Arc::new(AtomicU32::new(0)));
            for n in 0..3 {
                let (next, in_order) = (Arc::clone(&next), Arc::clone(&in_order));
                let job = move || {
                    in_order.fetch_add(u32::from(next.fetch_add(1, SeqCst) == n), SeqCst);
                    Ok(())
                };
                lane.submit(job).unwrap();
            }
        }
        pool.shutdown().unwrap();
        assert_eq!(in_order.load(SeqCst), 30_000);
    });
}

#[test]
fn a_pause_acts_between_held_jobs() {
    watched(|| {
        let (pool, ran) = (pool(2, 8, Overflow::Block), Log::default());
        let lane = limited(&pool, 1);
        let busy = Busy::job(&lane);
        (0..3).for_each(|n| lane.submit(ran.job(n)).unwrap());
        flush(&pool);
        pool.pause().unwrap();
        drop(busy);
        eventually(|| pool.stats().completed >= 2);
        let outcome = lane.wait_timeout(BRIEFLY);
        assert!(matches!(outcome, Err(GroupError::Wait(Error::Timeout))));
        assert_eq!(counts(&pool), [5, 2, 0, 3, 0]);
        pool.resume().unwrap();
        lane.wait().unwrap();
        assert_eq!(
            (ran.read(), counts(&pool)),
            (vec![0, 1, 2], [5, 5, 0, 0, 0])
        );
    });
}

#[test]
fn a_caller_that_runs_a_job_leaves_the_held_ones_to_the_workers() {
    watched(|| {
        let (pool, steps) = (pool(1, 2, Overflow::CallerRuns), Log::default());
        let (lane, busy) = (limited(&pool, 1), Busy::worker(&pool));
        (0..2).for_each(|_| pool.submit(|| ()).unwrap());
        let inside = steps.clone();
        let on_caller = move || {
            inside.meet(2);
            worker_index().map_or(Ok(()), |_| Err(1))
        };
        thread::scope(|threads| {
            threads.spawn(|| lane.submit(on_caller).unwrap());
            steps.await_len(1);
            drop(busy);
            eventually(|| pool.stats().completed == 3);
            lane.submit(|| worker_index().map(drop).ok_or(2)).unwrap();
            flush(&pool);
            steps.add(0);
        });
        lane.wait().unwrap();
        assert_eq!(counts(&pool), [6, 6, 0, 0, 0]);
    });
}
