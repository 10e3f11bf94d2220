//! Jobs that fail or panic.

use std::panic::resume_unwind;

use weir_pool::{GroupError, Overflow, is_cancelled};

use crate::support::*;

#[track_caller]
fn errors_of(outcome: Result<(), GroupError<u32>>) -> Vec<u32> {
    match outcome {
        Err(GroupError::Failed(errors)) => errors,
        other => panic!("{other:?}"),
    }
}

#[test]
fn the_first_error_is_kept_and_stops_the_rest() {
    under_each_policy(|policy| {
        let (pool, ran) = (pool(2, 8, policy), Log::default());
        let group = group(&pool);
        let failing = Busy::then(&group, || Err(1));
        let signalled = Busy::then(&group, || Err(if is_cancelled() { 2 } else { 3 }));
        (0..3).for_each(|n| group.submit(ran.job(n)).unwrap());
        drop(failing);
        eventually(|| pool.stats().dropped_cancelled == 3);
        let early = group.wait_timeout(BRIEFLY);
        assert!(matches!(early, Err(GroupError::Wait(_))), "one still runs");
        drop(signalled);
        assert_eq!(errors_of(group.wait()), [1]);
        assert_eq!(errors_of(group.wait()), [], "it never reports success");
        assert_eq!((ran.read(), pool.stats().failed), (vec![], 2));
        assert_eq!(counts(&pool), [5, 2, 3, 0, 0]);
    });
}

#[test]
fn a_failure_signals_running_jobs() {
    watched(|| {
        let (pool, seen) = (pool(2, 8, Overflow::Block), Log::default());
        let (group, job) = (group(&pool), seen.job(1));
        drop(Busy::then(&group, || {
            eventually(is_cancelled);
            job()
        }));
        group.submit(|| Err(9)).unwrap();
        assert_eq!((errors_of(group.wait()), seen.read()), (vec![9], vec![1]));
        assert!(!on_worker(&pool, |_| is_cancelled()));
    });
}

#[test]
fn collect_all_runs_everything_and_keeps_every_error() {
    watched(|| {
        let pool = pool(2, 2, Overflow::Block);
        let group = pool.group().limit(1).collect_all(true).build().unwrap();
        for n in 0..10 {
            let job = move || if n % 3 == 0 { Err(n) } else { Ok(()) };
            group.submit(job).unwrap();
        }
        let outcome = group.wait();
        let text = outcome.as_ref().unwrap_err().to_string();
        assert_eq!(text, "4 jobs failed, the first with: 0");
        assert_eq!(errors_of(outcome), [0, 3, 6, 9]);
        assert_eq!(counts(&pool), [10, 10, 0, 0, 0]);
    });
}

#[test]
fn a_panic_fails_the_group_and_reaches_the_handler() {
    under_each_policy(|policy| {
        let panics = Log::default();
        let log = panics.clone();
        let pool = builder(1, 8, policy)
            .on_panic(move |payload| log.add(*payload.downcast().unwrap()))
            .build()
            .unwrap();
        let group = group(&pool);
        let busy = Busy::then(&group, || resume_unwind(Box::new(5_u32)));
        group.submit(|| Ok(())).unwrap();
        drop(busy);
        assert!(matches!(group.wait(), Err(GroupError::Panicked)));
        assert_eq!((panics.read(), pool.stats().failed), (vec![5], 1));
        assert_eq!(counts(&pool), [2, 1, 1, 0, 0]);
    });
}

#[test]
fn panicking_jobs_do_not_strand_a_blocked_submitter() {
    watched(|| {
        let pool = pool(1, 1, Overflow::Block);
        let group = pool.group().limit(1).collect_all(true);
        let group = group.build::<u32>().unwrap();
        (0..5).for_each(|_| group.submit(|| resume_unwind(Box::new(()))).unwrap());
        assert!(matches!(group.wait(), Err(GroupError::Panicked)));
        assert_eq!(pool.stats().failed, 5);
    });
}

#[test]
fn an_unread_error_whose_destructor_panics_costs_no_worker() {
    struct Bomb(Log);
    impl Drop for Bomb {
        fn drop(&mut self) {
            self.0.add(0);
            resume_unwind(Box::new(()));
        }
    }
    watched(|| {
        let (pool, dropped) = (pool(1, 8, Overflow::Block), Log::default());
        let (busy, bomb) = (Busy::worker(&pool), Bomb(dropped.clone()));
        let group = pool.group().build().unwrap();
        group.submit(|| Err(bomb)).unwrap();
        drop((group, busy));
        assert_eq!(on_worker(&pool, |_| 1), 1);
        assert_eq!(dropped.read(), [0]);
    });
}
