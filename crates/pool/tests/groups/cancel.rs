//! Jobs that are cancelled, expire, or meet an immediate shutdown.

use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use weir_pool::{
    CancelToken, DropReason, Error, Group, GroupError, Overflow, Pool, Refusal, Submitter,
    is_cancelled,
};

use crate::support::*;

/// A pool whose drop handler runs what it gets, so that a job's log shows that it got there.
fn salvaging(workers: usize, policy: Overflow) -> Pool {
    let builder = builder(workers, 8, policy).on_drop(|task, _| task.run());
    builder.build().unwrap()
}

#[test]
fn a_cancel_drops_queued_jobs_at_once_and_later_ones_too() {
    under_each_policy(|policy| {
        let (pool, handled) = (salvaging(1, policy), Log::default());
        let (_busy, group) = (Busy::worker(&pool), group(&pool));
        (0..8).for_each(|n| group.submit(handled.job(n)).unwrap());
        group.cancel();
        assert_eq!(counts(&pool), [9, 0, 8, 0, 1]);
        group.submit(handled.job(8)).unwrap();
        assert_dropped(&group, DropReason::Cancelled);
        assert_eq!(handled.read(), Vec::from_iter(0..9));
        assert_eq!(pool.stats().dropped_cancelled, 9);
    });
}

#[test]
fn a_cancel_gives_back_the_room_of_held_jobs() {
    watched(|| {
        let pool = pool(2, 3, Overflow::Fail);
        let group = limited(&pool, 1);
        let busy = Busy::job(&group);
        (0..2).for_each(|_| group.submit(|| Ok(())).unwrap());
        flush(&pool);
        let _other = Busy::worker(&pool);
        group.cancel();
        (0..3).for_each(|_| pool.submit(|| ()).unwrap());
        assert!(pool.submit(|| ()).unwrap_err().is_full());
        drop(busy);
        assert_dropped(&group, DropReason::Cancelled);
    });
}

#[test]
fn a_token_cancels_its_groups() {
    watched(|| {
        let (pool, token) = (pool(1, 8, Overflow::Block), CancelToken::new());
        let tied = || pool.group().token(&token).build().unwrap();
        let (running, queued) = (tied(), tied());
        let busy = Busy::then(&running, || is_cancelled().then_some(()).ok_or(1));
        queued.submit(|| Ok(())).unwrap();
        token.cancel();
        assert_dropped(&queued, DropReason::Cancelled);
        drop(busy);
        running.wait().unwrap();
        assert!(tied().is_cancelled());
    });
}

#[test]
fn an_immediate_shutdown_drops_queued_and_held_jobs_once_each() {
    under_each_policy(|policy| {
        let (pool, handled) = (salvaging(2, policy), Log::default());
        let group = limited(&pool, 1);
        let busy = Busy::job(&group);
        (0..3).for_each(|n| group.submit(handled.job(n)).unwrap());
        let other = Busy::worker(&pool);
        (3..6).for_each(|n| group.submit(handled.job(n)).unwrap());
        let outcome = pool.shutdown_now_timeout(BRIEFLY);
        assert!(matches!(outcome, Err(Error::Timeout)));
        assert_eq!(handled.read(), Vec::from_iter(0..6));
        drop((busy, other));
        assert_dropped(&group, DropReason::Cancelled);
        pool.shutdown_now().unwrap();
        assert_eq!(counts(&pool), [8, 2, 6, 0, 0]);
        assert_eq!(handled.read().len(), 6);
    });
}

#[test]
fn queued_and_held_jobs_expire() {
    const MAX_WAIT: Duration = Duration::from_millis(50);
    under_each_policy(|policy| {
        for workers in [1, 2] {
            // On a loaded machine even the first job may expire, and then the test starts over.
            let (pool, group, steps) = loop {
                let pool = builder(workers, 4, policy).max_wait(MAX_WAIT);
                let (pool, steps) = (pool.build().unwrap(), Log::default());
                let (group, inside) = (limited(&pool, 1), steps.clone());
                let first = move || {
                    inside.meet(2);
                    Ok(())
                };
                group.submit(first).unwrap();
                eventually(|| pool.stats().queued == 0);
                if pool.stats().dropped == 0 {
                    break (pool, group, steps);
                }
            };
            (0..3).for_each(|_| group.submit(|| Err(1)).unwrap());
            thread::sleep(MAX_WAIT + BRIEFLY);
            steps.add(0);
            assert_dropped(&group, DropReason::Expired);
            assert_eq!(pool.stats().dropped_expired, 3);
        }
    });
}

#[test]
fn a_drop_handler_can_neither_wait_for_the_group_nor_feed_it_for_ever() {
    watched(|| {
        let (slot, seen) = (Arc::new(OnceLock::<Group<u32>>::new()), Log::default());
        let (own, log) = (Arc::downgrade(&slot), seen.clone());
        let handler = move |_, _| {
            let slot = own.upgrade().unwrap();
            let group = slot.get().unwrap();
            let outcome = group.submit(|| Ok(()));
            let refused = outcome.is_err_and(|error| error.kind() == Refusal::Cancelled);
            let deadlock = matches!(group.wait(), Err(GroupError::Wait(Error::Deadlock)));
            log.add(u32::from(refused && deadlock));
        };
        let pool = Pool::builder().on_drop(handler).build().unwrap();
        let group = slot.get_or_init(|| group(&pool));
        group.cancel();
        group.submit(|| Ok(())).unwrap();
        assert_eq!(seen.read(), [1]);
    });
}

#[test]
fn a_drop_handler_that_submits_a_task_first_is_still_refused_by_the_cancelled_group() {
    // Enough for the pool to have passed whatever it does only every so many submits.
    const EARLIER: usize = 5000;
    const DROPS: usize = 300;
    watched(|| {
        for limit in [None, Some(1)] {
            let slot = Arc::new(OnceLock::<(Submitter, Group<u32>)>::new());
            let (own, seen) = (Arc::downgrade(&slot), Log::default());
            let log = seen.clone();
            let handler = move |_, _| {
                let slot = own.upgrade().unwrap();
                let (pool, group) = slot.get().unwrap();
                let accepted = pool.submit(|| {}).is_ok();
                let outcome = group.submit(|| Ok(()));
                let refused = outcome.is_err_and(|error| error.kind() == Refusal::Cancelled);
                log.add(u32::from(accepted && refused));
            };
            let pool = builder(2, 2 * EARLIER, Overflow::Block).on_drop(handler);
            let pool = pool.build().unwrap();
            let group = limit.map_or_else(|| group(&pool), |n| limited(&pool, n));
            slot.get_or_init(|| (pool.submitter(), group.clone()));
            for _ in 0..EARLIER / 2 {
                pool.submit(|| {}).unwrap();
                group.submit(|| Ok(())).unwrap();
            }
            pool.wait().unwrap();

            // The cancel drops the first job, and each later one is dropped by its own submit.
            pool.pause().unwrap();
            group.submit(|| Ok(())).unwrap();
            group.cancel();
            assert_eq!(seen.read(), [1]);
            pool.resume().unwrap();
            for drops in 2..=DROPS {
                group.submit(|| Ok(())).unwrap();
                assert_eq!(seen.read(), vec![1; drops]);
            }
        }
    });
}
