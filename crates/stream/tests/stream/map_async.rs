//! Calls in flight: their bound and order, and that they go on while later stages wait.

use std::future::{pending, ready};
use std::rc::Rc;

use futures::channel::oneshot;
use futures::executor::block_on;
use futures::{FutureExt, StreamExt};
use weir_stream::{BoxFlow, Error, Flow, from_iter, from_queue, range};

use crate::support::*;

/// Calls that the test answers.
fn calls(count: usize) -> (Vec<oneshot::Sender<u32>>, Vec<impl Future<Output = u32>>) {
    let call = |_| {
        let (answer, call) = oneshot::channel();
        (answer, call.map(Result::unwrap))
    };
    (0..count).map(call).unzip()
}

#[test]
fn results_wait_their_turn_and_count_against_the_bound() {
    let ((answers, calls), started) = (calls(5), Log::new());
    let start = started.writer();
    let flow = from_iter(calls).map_async(3, move |call| (start(()), call).1);
    let mut results = flow.unwrap().into_stream();
    for (n, answer) in answers.into_iter().enumerate().rev() {
        assert_eq!(results.next().now_or_never(), None);
        assert_eq!(started.len(), 3);
        answer.send(n as u32).unwrap();
    }
    assert_eq!(
        block_on(results.collect::<Vec<_>>()),
        [0, 1, 2, 3, 4].map(Ok)
    );
}

#[test]
fn unordered_results_come_as_they_finish() {
    let (answers, calls) = calls(3);
    let probe = Probe::on(
        from_iter(calls)
            .map_async_unordered(3, |call| call)
            .unwrap(),
    );
    for (n, answer) in answers.into_iter().enumerate().rev() {
        answer.send(n as u32).unwrap();
        probe.request(1).expect([n as u32]);
    }
    probe.expect_complete();
}

#[test]
fn only_the_calls_that_were_woken_are_polled() {
    let polls = Log::new();
    let call = |n| {
        let (poll, mut call) = (
            polls.writer(),
            yields(if n == 0 { 50 } else { 0 }).then(|()| pending::<()>()),
        );
        std::future::poll_fn(move |context| (poll(n), call.poll_unpin(context)).1)
    };
    let mut results = range(0..10).map_async(10, call).unwrap().into_stream();
    (0..100).for_each(|_| assert_eq!(results.next().now_or_never(), None));
    assert_eq!(polls.len(), 60);
}

#[test]
fn calls_and_items_need_not_be_send_or_static() {
    let (words, mut total) = (vec![Rc::new("a"), Rc::new("bc")], 0);
    let lengths = from_iter(&words).map_async(2, |word| async move { word.len() });
    let end = lengths.unwrap().for_each_async(1, |length| {
        total += length;
        ready(())
    });
    assert_eq!((block_on(end.unwrap()), total), (Ok(()), 3));
}

#[test]
fn calls_go_on_while_any_later_stage_waits() {
    let pool = pool(2);
    type Later = fn(BoxFlow<u32>, &weir_pool::Pool) -> BoxFlow<u32>;
    let later: [Later; 8] = [
        |flow, _| flow,
        |flow, _| flow.throttle(0.001).unwrap().boxed(),
        |flow, _| flow.chunks(1).unwrap().map(|chunk| chunk[0]).boxed(),
        |flow, _| flow.limit_rate(1).unwrap().boxed(),
        |flow, _| flow.flat_map(|n| range(n..)).boxed(),
        |flow, _| range(0..).zip(flow).map(|(n, _)| n).boxed(),
        |flow, pool| flow.par_map(pool, 1, |n| n).unwrap().boxed(),
        |flow, pool| flow.publish_on(pool, 1).unwrap().boxed(),
    ];
    for later in later {
        let (finished, (answers, inbox)) = (Log::new(), weir_queue::bounded(8));
        let finish = finished.writer();
        let call = move |n| {
            let (inbox, finish) = (inbox.clone(), finish.clone());
            async move {
                if n > 0 {
                    inbox.recv_async().await.unwrap();
                    yields(3).await;
                    finish(n);
                }
                n
            }
        };
        let flow = later(range(0..8).map_async(8, call).unwrap().boxed(), &pool);
        let (is_stuck, (release, stuck)) = (Log::new(), oneshot::channel::<()>());
        let (mut stuck, stick) = (Some(stuck), is_stuck.writer());
        let sink = move |_| (stick(()), stuck.take().unwrap()).1;
        let end = background(|| block_on(flow.try_for_each_async(1, sink).unwrap()));
        eventually(|| is_stuck.len() == 1);
        (1..8).for_each(|_| answers.send(()).unwrap());
        eventually(|| finished.len() == 7);
        drop(release);
        assert_eq!(end(), Err(Error::Failed(oneshot::Canceled)));
    }
}

#[test]
fn calls_on_a_pool_go_on_while_the_consumer_blocks() {
    let (pool, finished) = (pool(1), Log::new());
    let finish = finished.writer();
    let call = move |n: u32| {
        yields(1000 * n).map({
            let finish = finish.clone();
            move |()| finish(n)
        })
    };
    let flow = range(0..8)
        .map_async(8, call)
        .unwrap()
        .publish_on(&pool, 1)
        .unwrap();
    flow.for_each(|()| eventually(|| finished.len() == 8))
        .unwrap();
}

#[test]
fn an_error_drops_later_calls_at_once_and_waits_for_earlier_ones() {
    let ((mut answers, calls), inputs) = (calls(4), Log::new());
    let (mut calls, input) = (calls.into_iter(), inputs.writer());
    let flow = range(0..9)
        .try_map_async(4, move |_| calls.next().unwrap().map(below(5)))
        .unwrap();
    let probe = Probe::on(flow.on_drop(move |n, _| input(n), |_, _| {}));
    answers.remove(1).send(7).unwrap();
    eventually(|| inputs.len() == 3);
    assert_eq!(inputs.entries(), [1, 2, 3]);
    assert!(answers[1].is_canceled() && answers[2].is_canceled());
    answers.remove(0).send(0).unwrap();
    probe.request(9).expect([0]).expect_error(Error::Failed(7));
}

#[test]
fn a_panic_in_the_closure_or_the_call_ends_the_stream() {
    let making = range(0..9).map_async(4, |n| ready(if n < 2 { n } else { panic!("boom") }));
    let polling = range(0..9).map_async(4, |n| {
        yields(1).map(move |()| if n < 2 { n } else { panic!("boom") })
    });
    for flow in [making.unwrap().boxed(), polling.unwrap().boxed()] {
        Probe::on(flow)
            .request(9)
            .expect(0..2)
            .expect_error(panicked("boom"));
    }
}

#[test]
fn dropping_the_future_cancels_the_calls_and_leaves_the_rest_in_the_source() {
    let ((sender, receiver), dropped) = (weir_queue::bounded(9), Log::new());
    (0..9).for_each(|n| sender.send(n).unwrap());
    let source = from_queue(receiver.clone()).map(dropped.tracker());
    let end = source.for_each_async(4, |item| pending().map(move |()| drop(item)));
    assert_eq!(end.unwrap().now_or_never(), None);
    dropped.expect_each_once(4);
    assert_eq!(receiver.len(), 5);
}

#[test]
fn an_endless_stream_lets_its_executor_run_other_futures() {
    let endless = range(0_u64..).for_each_async(4, |_| ready(())).unwrap();
    let race = futures::future::select(endless, Box::pin(yields(3)));
    assert!(finishes(|| matches!(
        block_on(race),
        futures::future::Either::Right(_)
    )));
}
