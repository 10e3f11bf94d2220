//! The pool beside a tokio runtime, with the `tokio` feature and without it.
#![cfg(not(loom))]

mod common;

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::task::coop::consume_budget;
use weir_pool::{Group, Pool};

use common::{LONG, watched_for};

/// Far more than a task's budget.
const ROUNDS: usize = 1000;

fn runtime() -> Runtime {
    Builder::new_current_thread().enable_time().build().unwrap()
}

/// How many times a tokio task gets through `round` before it first yields, up to [`ROUNDS`].
fn rounds_in_one_poll(mut round: impl AsyncFnMut()) -> usize {
    let done = Cell::new(0);
    let mut rounds = pin!(async {
        while done.get() < ROUNDS {
            round().await;
            done.set(done.get() + 1);
        }
    });
    let _ = runtime().block_on(poll_fn(|cx| Poll::Ready(rounds.as_mut().poll(cx))));
    done.get()
}

/// What that is for a round that costs one unit with the feature, and nothing without it.
fn at_one_unit() -> usize {
    let budget = rounds_in_one_poll(consume_budget);
    assert!(budget < ROUNDS);
    if cfg!(feature = "tokio") {
        budget
    } else {
        ROUNDS
    }
}

/// Uses up the calling task's budget, without yielding.
fn spend_the_budget() {
    let mut cx = Context::from_waker(Waker::noop());
    assert!((0..ROUNDS).any(|_| pin!(consume_budget()).poll(&mut cx).is_pending()));
}

#[test]
fn every_async_submit_costs_one_unit_and_a_yield_submits_nothing() {
    let pool = Pool::unbounded(1).unwrap();
    let (options, eager) = (pool.task(), pool.task().timeout(Duration::ZERO));
    let rounds = [
        rounds_in_one_poll(async || pool.submit_async(|| ()).await.unwrap()),
        rounds_in_one_poll(async || drop(pool.spawn_async(|| ()).await.unwrap())),
        rounds_in_one_poll(async || eager.submit_async(|| ()).await.unwrap()),
        rounds_in_one_poll(async || drop(eager.spawn_async(|| ()).await.unwrap())),
        rounds_in_one_poll(async || options.submit_async_from(&mut Some(|| ())).await.unwrap()),
        rounds_in_one_poll(async || {
            drop(options.spawn_async_from(&mut Some(|| ())).await.unwrap())
        }),
    ];
    assert_eq!(rounds, [at_one_unit(); 6]);
    assert_eq!(pool.stats().accepted, 6 * at_one_unit() as u64);
}

#[test]
fn every_other_future_costs_one_unit() {
    let pool = Pool::unbounded(1).unwrap();
    let group: Group = pool.group().build().unwrap();
    let mut handles: Vec<_> = (0..ROUNDS).map(|_| pool.spawn(|| ()).unwrap()).collect();
    pool.shutdown().unwrap();
    let rounds = [
        rounds_in_one_poll(async || handles.pop().unwrap().await.unwrap()),
        rounds_in_one_poll(async || group.wait_async().await.unwrap()),
        rounds_in_one_poll(async || pool.shutdown_async().await.unwrap()),
        rounds_in_one_poll(async || pool.shutdown_now_async().await.unwrap()),
        rounds_in_one_poll(async || assert!(pool.submit_async(|| ()).await.is_err())),
        rounds_in_one_poll(async || {
            pool.task()
                .submit_async_from(&mut None::<fn()>)
                .await
                .unwrap()
        }),
    ];
    assert_eq!(rounds, [at_one_unit(); 6]);
}

#[test]
fn a_shutdown_begins_at_its_first_poll_without_a_budget() {
    let pool = Pool::unbounded(1).unwrap();
    runtime().block_on(async {
        spend_the_budget();
        let _ = pin!(pool.shutdown_async()).poll(&mut Context::from_waker(Waker::noop()));
    });
    assert!(pool.submit(|| ()).unwrap_err().is_closed());
}

#[test]
fn blocking_calls_need_no_budget() {
    watched_for(LONG, || {
        let pool = Pool::bounded(1, 1).unwrap();
        runtime().block_on(async {
            spend_the_budget();
            let group: Group = pool.group().build().unwrap();
            (0..10).for_each(|_| group.submit(|| Ok(())).unwrap());
            group.wait().unwrap();
            assert_eq!(pool.spawn(|| 7).unwrap().wait().unwrap(), 7);
        });
    });
}

#[cfg(feature = "tokio")]
mod with_the_feature {
    use std::sync::mpsc;

    use tokio::runtime::Handle;
    use weir_pool::Overflow;

    use super::common::BRIEFLY;
    use super::*;

    fn has_runtime() -> bool {
        Handle::try_current().is_ok()
    }

    #[test]
    fn a_timeout_ends_a_loop_of_submits() {
        watched_for(LONG, || {
            let builder = Pool::builder().workers(1).overflow(Overflow::DropNewest);
            let pool = builder.build().unwrap();
            let flood = async { while pool.submit_async(|| ()).await.is_ok() {} };
            let outcome = runtime().block_on(async { tokio::time::timeout(BRIEFLY, flood).await });
            assert!(outcome.is_err());
        });
    }

    #[test]
    fn a_task_spawns_on_the_runtime_and_makes_its_timers() {
        let runtime = runtime();
        let builder = Pool::builder()
            .elastic(0, 1)
            .runtime(runtime.handle().clone());
        let pool = builder.build().unwrap();
        let task = || [tokio::spawn(tokio::time::sleep(BRIEFLY))];
        let [spawned] = pool.spawn(task).unwrap().wait().unwrap();
        runtime.block_on(spawned).unwrap();
    }

    #[test]
    fn the_hooks_and_the_context_are_inside_the_runtime() {
        #[derive(Clone)]
        struct Probe(mpsc::Sender<bool>);
        impl Probe {
            fn look(&self) -> Result<(), mpsc::SendError<bool>> {
                self.0.send(has_runtime())
            }
        }
        struct LooksOnDrop(Probe);
        impl Drop for LooksOnDrop {
            fn drop(&mut self) {
                self.0.look().unwrap();
            }
        }
        let (runtime, (sender, seen)) = (runtime(), mpsc::channel());
        let [context, start, stop] = [(); 3].map(|()| Probe(sender.clone()));
        let builder = Pool::builder()
            .workers(1)
            .runtime(runtime.handle().clone())
            .context(move |_| context.look().map(|()| LooksOnDrop(context.clone())))
            .on_start(move |_| start.look())
            .on_stop(move |_| stop.look().unwrap());
        builder.build().unwrap().shutdown().unwrap();
        assert_eq!(seen.try_iter().collect::<Vec<_>>(), [true; 4]);
    }

    #[test]
    fn a_submitter_is_inside_the_runtime_only_while_it_runs_a_task() {
        let runtime = runtime();
        let builder = Pool::builder().capacity(1).overflow(Overflow::CallerRuns);
        let pool = builder.runtime(runtime.handle().clone()).build().unwrap();
        pool.pause().unwrap();
        pool.submit(|| ()).unwrap();
        let mut handle = pool.spawn(has_runtime).unwrap();
        assert!(handle.try_wait().unwrap().unwrap());
        assert!(!has_runtime());
    }

    #[test]
    fn a_pool_does_not_take_its_builders_runtime_unasked() {
        let pool = runtime().block_on(async { Pool::unbounded(1).unwrap() });
        assert!(!pool.spawn(has_runtime).unwrap().wait().unwrap());
    }
}
