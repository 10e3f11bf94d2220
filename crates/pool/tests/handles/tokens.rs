//! One token, many tasks.

use std::sync::{Arc, OnceLock, mpsc};

use weir_pool::DropReason::Cancelled;
use weir_pool::{CancelToken, Overflow, Pool, Refusal, Repeat, Submitter, is_cancelled};

use crate::support::*;

#[test]
fn a_token_cancels_its_own_tasks_wherever_they_are() {
    watched(|| {
        let (pool, other) = (Logged::with_workers(1), Logged::with_workers(1));
        let (token, (started, start)) = (CancelToken::new(), mpsc::channel());
        let long = move || {
            started.send(()).unwrap();
            eventually(is_cancelled);
        };
        let running = other.task().token(&token).spawn(long).unwrap();
        start.recv().unwrap();

        let (hold, tied) = (pool.hold(), pool.task().token(&token));
        let queued = tied.spawn(boom).unwrap();
        tied.submit(boom).unwrap();
        tied.clone().delay(AGES).submit(boom).unwrap();
        let repeat = Repeat::fixed_rate(AGES).unwrap();
        let periodic = tied.clone().delay(AGES).repeat(repeat, boom).unwrap();
        let unrelated = pool.spawn(is_cancelled).unwrap();
        assert_eq!(pool.counts(), [4, 0, 0, 3, 2]);

        token.clone().cancel();
        assert!(token.is_cancelled());
        assert_eq!(
            (pool.counts(), pool.drops()),
            ([5, 0, 3, 1, 0], vec![Cancelled; 3])
        );
        assert_eq!([queued.wait(), periodic.wait()].map(reason), [Cancelled; 2]);
        running.wait().unwrap();
        drop(hold);
        assert!(!unrelated.wait().unwrap());
    });
}

#[test]
fn a_cancelled_token_neither_waits_nor_evicts() {
    watched(|| {
        let token = CancelToken::new();
        token.cancel();
        for policy in [Overflow::Block, Overflow::DropOldest] {
            let pool = Logged::new(Pool::builder().workers(1).capacity(1).overflow(policy));
            let (hold, wanted) = (pool.hold(), pool.spawn(|| ()).unwrap());
            let unwanted = pool.task().token(&token).spawn(boom).unwrap();
            assert_eq!(
                (reason(unwanted.wait()), pool.drops()),
                (Cancelled, vec![Cancelled])
            );
            drop(hold);
            wanted.wait().unwrap();
            pool.shutdown().unwrap();
            assert!(
                pool.task()
                    .token(&token)
                    .submit(boom)
                    .unwrap_err()
                    .is_closed()
            );
            assert_eq!(pool.counts(), [3, 2, 1, 0, 0]);
        }
    });
}

#[test]
fn a_drop_handler_that_submits_with_the_token_does_not_recurse() {
    watched(|| {
        let (token, own) = (CancelToken::new(), Arc::new(OnceLock::<Submitter>::new()));
        let (again, pool) = (token.clone(), Arc::downgrade(&own));
        let (reply, refusals) = mpsc::channel();
        let builder = Pool::builder().workers(1).on_drop(move |task, _| {
            let pool = pool.upgrade().unwrap();
            let tied = pool.get().unwrap().task().token(&again);
            let refused = tied.submit(|| task.run()).unwrap_err();
            reply.send(refused.kind()).unwrap();
        });
        let pool = builder.build().unwrap();
        own.set(pool.submitter()).unwrap();
        token.cancel();
        pool.task().token(&token).submit(boom).unwrap();
        assert_eq!((pool.stats().dropped, pool.stats().rejected), (1, 1));
        assert_eq!(refusals.try_recv(), Ok(Refusal::Cancelled));
    });
}

#[test]
fn a_cancel_that_races_submits_misses_none() {
    watched(|| {
        let pool = Logged::new(Pool::builder().workers(1).unbounded());
        pool.pause().unwrap();
        for _ in 0..100 {
            let (token, shared) = (CancelToken::new(), pool.submitter());
            std::thread::scope(|threads| {
                threads.spawn(|| token.cancel());
                (0..50).for_each(|_| shared.task().token(&token).submit(boom).unwrap());
            });
        }
        assert_eq!(pool.counts(), [5000, 0, 5000, 0, 0]);
    });
}
