//! What a handle reports, and what cancelling or dropping it does.

use std::cell::Cell;
use std::sync::{Arc, mpsc};
use std::time::Instant;

use weir_pool::DropReason::{Cancelled, Expired, Overflow as Overflowed};
use weir_pool::{Overflow, Pool, TaskError, is_cancelled};

use crate::support::*;

#[test]
fn a_result_arrives_with_its_counts() {
    watched(|| {
        let pool = Logged::with_workers(2);
        for n in 1..=500 {
            assert_eq!(pool.spawn(move || n).unwrap().wait().unwrap(), n);
            assert_eq!(pool.counts(), [n, n, 0, 0, 0]);
        }
    });
}

#[test]
fn a_wait_for_the_pool_finishes_the_handles() {
    watched(|| {
        let pool = Logged::with_workers(2);
        for n in 0..500 {
            let mut handle = pool.spawn(move || Cell::new(n)).unwrap();
            pool.wait().unwrap();
            assert_eq!(handle.try_wait().unwrap().unwrap().get(), n);
        }
    });
}

#[test]
fn polls_and_timed_waits_take_the_outcome_once() {
    watched(|| {
        let pool = Logged::with_workers(1);
        let hold = pool.hold();
        let mut handle = pool.spawn(|| 7).unwrap();
        assert!(handle.try_wait().is_none() && !handle.is_finished());
        let start = Instant::now();
        assert!(handle.wait_timeout(BRIEFLY).is_none());
        assert!(start.elapsed() >= BRIEFLY);
        drop(hold);
        assert_eq!(
            handle
                .wait_timeout(std::time::Duration::MAX)
                .unwrap()
                .unwrap(),
            7
        );
        assert!(handle.is_finished() && !handle.cancel());
        assert!(matches!(handle.wait(), Err(TaskError::Taken)));
    });
}

#[test]
fn a_panic_reaches_the_handle_or_else_the_panic_handler() {
    watched(|| {
        let pool = Logged::with_workers(1);
        let error: Box<dyn std::error::Error + Send + Sync> =
            pool.spawn(boom).unwrap().wait().unwrap_err().into();
        assert_eq!(error.to_string(), "the task panicked: boom");
        assert_eq!((pool.stats().failed, pool.panics()), (1, 0));

        let hold = pool.hold();
        drop(pool.spawn(boom).unwrap());
        let unread = pool.spawn(boom).unwrap();
        drop(hold);
        pool.wait().unwrap();
        assert_eq!(pool.panics(), 1);
        drop(unread);
        assert_eq!((pool.stats().failed, pool.panics()), (3, 1));
    });
}

#[test]
fn a_detached_result_that_panics_when_dropped_costs_no_worker() {
    watched(|| {
        struct Bomb;
        impl Drop for Bomb {
            fn drop(&mut self) {
                boom();
            }
        }
        let pool = Logged::with_workers(1);
        let hold = pool.hold();
        drop(pool.spawn(|| Bomb).unwrap());
        drop(hold);
        assert_eq!(pool.spawn(|| 7).unwrap().wait().unwrap(), 7);
        assert_eq!(pool.counts(), [3, 3, 0, 0, 0]);
    });
}

#[test]
fn a_cancelled_task_leaves_the_queue_and_frees_its_captures_at_once() {
    watched(|| {
        let (pool, owned) = (Logged::with_workers(1), Arc::new(()));
        let hold = pool.hold();
        let captured = Arc::clone(&owned);
        let handle = pool.spawn(move || captured).unwrap();
        assert!(handle.cancel() && !handle.cancel());
        assert_eq!(
            (pool.counts(), Arc::strong_count(&owned)),
            ([2, 0, 1, 0, 0], 1)
        );
        assert_eq!(reason(handle.wait()), Cancelled);
        drop(hold);
        pool.shutdown().unwrap();
        assert_eq!(
            (pool.counts(), pool.drops()),
            ([2, 1, 1, 0, 0], vec![Cancelled])
        );
    });
}

#[test]
fn a_running_task_is_only_asked_to_stop() {
    watched(|| {
        let pool = Logged::with_workers(1);
        let (started, start) = mpsc::channel();
        let task = move || {
            started.send(is_cancelled()).unwrap();
            eventually(is_cancelled);
        };
        let handle = pool.spawn(task).unwrap();
        assert!(!start.recv().unwrap() && !handle.cancel());
        handle.wait().unwrap();
        assert!(!pool.spawn(is_cancelled).unwrap().wait().unwrap());
    });
}

#[test]
fn dropping_a_handle_detaches_unless_it_was_to_cancel() {
    watched(|| {
        let pool = Logged::with_workers(1);
        let hold = pool.hold();
        drop(pool.spawn(|| ()).unwrap());
        drop(pool.spawn(boom).unwrap().cancel_on_drop());
        drop(hold);
        pool.wait().unwrap();
        assert_eq!((pool.counts(), pool.panics()), ([3, 2, 1, 0, 0], 0));
    });
}

#[test]
fn each_policy_reaches_the_handle() {
    watched(|| {
        use Overflow::*;
        for policy in [Block, DropNewest, DropOldest, Fail, CallerRuns] {
            let pool = Logged::new(Pool::builder().workers(1).capacity(1).overflow(policy));
            let hold = pool.hold();
            let first = pool.spawn(|| 1).unwrap();
            let second = pool.task().timeout(BRIEFLY).spawn(|| 2);
            match policy {
                DropNewest => assert_eq!(reason(second.unwrap().wait()), Overflowed),
                DropOldest => assert_eq!(reason(first.wait()), Overflowed),
                CallerRuns => assert_eq!(second.unwrap().try_wait().unwrap().unwrap(), 2),
                _ => assert_eq!(
                    (second.unwrap_err().into_inner()(), pool.stats().rejected),
                    (2, 1)
                ),
            }
            drop(hold);
            pool.shutdown().unwrap();
            let drops = usize::from(matches!(policy, DropNewest | DropOldest));
            assert_eq!(pool.drops(), vec![Overflowed; drops]);
        }
    });
}

#[test]
fn expiry_reaches_the_handle() {
    watched(|| {
        let pool = Logged::with_workers(1);
        let (hold, deadline) = (pool.hold(), Instant::now());
        let late = pool.task().deadline(deadline).spawn(|| ()).unwrap();
        let_pass(deadline);
        drop(hold);
        assert_eq!(
            (reason(late.wait()), pool.drops()),
            (Expired, vec![Expired])
        );

        let pool = Logged::new(Pool::builder().workers(1).max_wait(BRIEFLY));
        pool.pause().unwrap();
        let stale = pool.spawn(|| ()).unwrap();
        let_pass(Instant::now() + BRIEFLY);
        pool.resume().unwrap();
        assert_eq!(
            (reason(stale.wait()), pool.drops()),
            (Expired, vec![Expired])
        );
    });
}

#[test]
fn an_immediate_shutdown_drops_each_task_once_and_handles_outlive_the_pool() {
    watched(|| {
        let pool = Logged::with_workers(1);
        pool.pause().unwrap();
        let handles: Vec<_> = (0..3).map(|n| pool.spawn(move || n).unwrap()).collect();
        handles[1].cancel();
        pool.shutdown_now().unwrap();
        assert_eq!(
            (pool.counts(), pool.drops()),
            ([3, 0, 3, 0, 0], vec![Cancelled; 3])
        );
        assert!(pool.spawn(|| ()).unwrap_err().is_closed());
        drop(pool);
        handles
            .into_iter()
            .for_each(|handle| assert_eq!(reason(handle.wait()), Cancelled));
    });
}

#[test]
fn a_cancel_that_races_the_workers_wins_or_loses_whole() {
    watched(|| {
        let (pool, mut won) = (Logged::with_workers(2), 0);
        for n in 0..5000 {
            let handle = pool.spawn(|| ()).unwrap();
            (0..n % 200).for_each(|_| std::hint::spin_loop());
            let cancelled = handle.cancel();
            assert_eq!(handle.wait().is_err(), cancelled);
            won += u64::from(cancelled);
        }
        assert_eq!(pool.counts(), [5000, 5000 - won, won, 0, 0]);
        assert_eq!(pool.drops().len() as u64, won);
    });
}

#[test]
fn a_handle_finishes_only_after_the_drop_handler_has_returned() {
    watched(|| {
        let steps = Arc::new(std::sync::Barrier::new(2));
        let inside = Arc::clone(&steps);
        let builder = Pool::builder()
            .workers(1)
            .on_drop(move |_, _| (0..2).for_each(|_| _ = inside.wait()));
        let pool = builder.build().unwrap();
        let handle = pool.task().delay(AGES).spawn(boom).unwrap();
        let early = std::thread::scope(|threads| {
            threads.spawn(|| handle.cancel());
            steps.wait();
            let early = handle.is_finished();
            steps.wait();
            early
        });
        assert!(!early && handle.is_finished());
    });
}
