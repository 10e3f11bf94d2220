//! Flows in a tokio task, with the `tokio` feature and without it.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use futures::StreamExt;
use tokio::runtime::{Builder, Runtime};
use tokio::task::coop::consume_budget;
use weir_stream::{Flow, from_queue, from_stream, range};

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

/// A closed queue with an item for every round.
fn filled() -> weir_queue::Receiver<usize> {
    let (sender, receiver) = weir_queue::bounded(ROUNDS);
    (0..ROUNDS).for_each(|n| sender.send(n).unwrap());
    receiver
}

fn items_in_one_poll(flow: impl Flow) -> usize {
    let mut stream = flow.into_stream();
    rounds_in_one_poll(async || assert!(stream.next().await.unwrap().is_ok()))
}

#[test]
fn an_item_costs_one_unit() {
    assert_eq!(items_in_one_poll(range(0_u64..)), at_one_unit());
    assert_eq!(items_in_one_poll(from_queue(filled())), at_one_unit());
}

#[test]
fn an_item_costs_one_unit_although_its_source_spends_too() {
    // The source needs a unit of its own while it is polled, so the last is left over.
    let items = items_in_one_poll(from_stream(filled().into_stream()));
    assert!(at_one_unit() - items <= 1, "{items}");
}

#[test]
fn a_filter_that_discards_everything_yields() {
    let flow = range(0..10_000_000).filter(|_| false);
    let mut stream = flow.into_stream();
    assert_eq!(rounds_in_one_poll(async || drop(stream.next().await)), 0);
}

#[test]
fn calls_use_the_runtimes_timers_and_more_than_a_budget_of_them_finish() {
    let call = async |n| {
        tokio::time::sleep(std::time::Duration::from_millis(1)).await;
        consume_budget().await;
        n
    };
    let mut expected = 0..ROUNDS;
    let flow = range(0..ROUNDS).map_async(ROUNDS / 2, call).unwrap();
    let end = flow.for_each_async(1, |n| {
        assert_eq!(Some(n), expected.next());
        consume_budget()
    });
    assert_eq!(runtime().block_on(end.unwrap()), Ok(()));
    assert!(expected.is_empty());
}

#[test]
fn an_endless_for_each_lets_other_tasks_run() {
    let runtime = runtime();
    let endless = range(0_u64..).for_each_async(4, |_| std::future::ready(()));
    let endless = runtime.spawn(endless.unwrap());
    assert_eq!(runtime.block_on(runtime.spawn(async { 7 })).unwrap(), 7);
    endless.abort();
}

#[cfg(feature = "tokio")]
mod with_the_feature {
    use std::convert::Infallible;
    use std::sync::Arc;
    use std::sync::mpsc::{self, RecvTimeoutError};
    use std::task::{Context, Waker};
    use std::time::Duration;
    use std::{future, thread};

    use futures::stream;
    use weir_pool::Pool;
    use weir_stream::{Error, Publisher, Subscriber, Subscription};

    use super::*;

    /// Uses up the calling task's budget, without yielding.
    fn spend_the_budget() {
        let mut cx = Context::from_waker(Waker::noop());
        assert!((0..ROUNDS).any(|_| pin!(consume_budget()).poll(&mut cx).is_pending()));
    }

    /// Runs `test` in a task that has no budget left, and fails if it hangs.
    fn with_no_budget(test: impl FnOnce() + Send + 'static) {
        let (alive, ended) = mpsc::channel::<()>();
        let thread = thread::spawn(move || {
            let _alive = alive;
            runtime().block_on(async {
                spend_the_budget();
                test();
            });
        });
        let outcome = ended.recv_timeout(Duration::from_secs(60));
        assert_eq!(outcome, Err(RecvTimeoutError::Disconnected), "it hangs");
        thread.join().unwrap();
    }

    fn budgeted_source() -> impl Flow<Item = usize, Error = Infallible> + Send {
        from_stream(filled().into_stream())
    }

    #[test]
    fn a_source_that_discards_everything_yields() {
        let source = filled().into_stream().filter(|_| future::ready(false));
        let mut stream = from_stream(source).into_stream();
        assert_eq!(rounds_in_one_poll(async || drop(stream.next().await)), 0);
    }

    #[test]
    fn no_item_is_lost_across_yields() {
        let stream = budgeted_source().into_stream().map(Result::unwrap);
        let items: Vec<_> = runtime().block_on(stream.collect());
        assert!(items.into_iter().eq(0..ROUNDS));
    }

    #[test]
    fn collecting_needs_no_budget() {
        with_no_budget(|| assert_eq!(budgeted_source().last().unwrap(), Some(ROUNDS - 1)));
    }

    #[test]
    fn iterating_needs_no_budget() {
        with_no_budget(|| assert_eq!(budgeted_source().into_iter().count(), ROUNDS));
    }

    #[test]
    fn forwarding_needs_no_budget() {
        with_no_budget(|| {
            let (sender, receiver) = weir_queue::bounded(2 * ROUNDS);
            budgeted_source().forward(&sender).unwrap();
            assert_eq!(receiver.len(), ROUNDS);
        });
    }

    #[test]
    fn subscribing_needs_no_budget() {
        struct Eager(mpsc::Sender<usize>);
        impl Subscriber<usize, Infallible> for Eager {
            fn on_subscribe(&mut self, subscription: Arc<dyn Subscription>) {
                subscription.request(u64::MAX);
            }
            fn on_next(&mut self, item: usize) {
                self.0.send(item).unwrap();
            }
            fn on_error(&mut self, _: Error<Infallible>) {}
            fn on_complete(&mut self) {}
        }
        with_no_budget(|| {
            let (sender, items) = mpsc::channel();
            budgeted_source().subscribe(Eager(sender));
            assert_eq!(items.iter().count(), ROUNDS);
        });
    }

    #[test]
    fn a_source_and_a_closure_use_the_runtime_from_a_pool() {
        let runtime = runtime();
        let builder = Pool::builder().workers(2).runtime(runtime.handle().clone());
        let pool = builder.build().unwrap();
        let slow = stream::iter(0..3).then(|n| async move {
            tokio::time::sleep(Duration::from_millis(1)).await;
            n
        });
        let hopped = from_stream(slow).publish_on(&pool, 2).unwrap();
        let spawned = hopped.par_map(&pool, 2, |n| tokio::spawn(future::ready(n)));
        let tasks = spawned.unwrap().into_stream();
        let items = tasks.then(async |task| task.unwrap().await.unwrap());
        assert_eq!(runtime.block_on(items.collect::<Vec<_>>()), [0, 1, 2]);
    }
}
