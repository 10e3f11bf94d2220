//! Futures, streams and sinks in a tokio task, with the `tokio` feature and without it.
#![cfg(not(loom))]

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use futures::{FutureExt, SinkExt, StreamExt};
use tokio::runtime::{Builder, Runtime};
use tokio::task::coop::consume_budget;
use weir_queue::{Receiver, Sender};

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

/// A queue with an item, and room, for every round.
fn half_full() -> (Sender<usize>, Receiver<usize>) {
    let (sender, receiver) = weir_queue::bounded(2 * ROUNDS);
    (0..ROUNDS).for_each(|n| sender.send(n).unwrap());
    (sender, receiver)
}

#[test]
fn a_receive_costs_one_unit_and_a_yield_takes_nothing() {
    let (_sender, receiver) = half_full();
    let rounds = rounds_in_one_poll(async || _ = receiver.recv_async().await.unwrap());
    assert_eq!((rounds, receiver.len()), (at_one_unit(), ROUNDS - rounds));
}

#[test]
fn a_streams_item_costs_one_unit() {
    let (sender, receiver) = half_full();
    let mut stream = receiver.into_stream();
    let rounds = rounds_in_one_poll(async || _ = stream.next().await.unwrap());
    assert_eq!((rounds, sender.len()), (at_one_unit(), ROUNDS - rounds));
}

#[test]
fn a_send_costs_one_unit_and_a_yield_sends_nothing() {
    let (sender, receiver) = half_full();
    let rounds = rounds_in_one_poll(async || sender.send_async(0).await.unwrap());
    assert_eq!((rounds, receiver.len()), (at_one_unit(), ROUNDS + rounds));
}

#[test]
fn a_send_from_a_slot_costs_one_unit_and_a_yield_leaves_the_item() {
    let ((sender, _receiver), mut slot) = (half_full(), None);
    let rounds = rounds_in_one_poll(async || {
        slot = Some(0);
        sender.send_async_from(&mut slot).await.unwrap();
    });
    assert_eq!((rounds, slot.is_some()), (at_one_unit(), rounds < ROUNDS));
}

#[test]
fn an_item_fed_to_a_sink_costs_one_unit() {
    let (sender, receiver) = half_full();
    let mut sink = sender.into_sink();
    let rounds = rounds_in_one_poll(async || sink.feed(0).await.unwrap());
    assert_eq!((rounds, receiver.len()), (at_one_unit(), ROUNDS + rounds));
}

#[test]
fn an_item_sent_to_a_sink_and_flushed_costs_one_unit() {
    let (sender, _receiver) = half_full();
    let mut sink = sender.into_sink();
    let rounds = rounds_in_one_poll(async || sink.send(0).await.unwrap());
    assert_eq!(rounds, at_one_unit());
}

#[test]
fn an_error_costs_one_unit() {
    let (sender, receiver) = weir_queue::bounded::<u8>(1);
    sender.close();
    let receives = rounds_in_one_poll(async || _ = receiver.recv_async().await.unwrap_err());
    let sends = rounds_in_one_poll(async || _ = sender.send_async(0).await.unwrap_err());
    assert_eq!([receives, sends], [at_one_unit(); 2]);
}

#[test]
fn a_poll_that_has_to_wait_costs_nothing() {
    let (_sender, receiver) = weir_queue::bounded::<u8>(1);
    let rounds = rounds_in_one_poll(async || {
        assert!(receiver.recv_async().now_or_never().is_none());
        consume_budget().await;
    });
    assert_eq!(rounds, rounds_in_one_poll(consume_budget));
}

#[test]
fn blocking_calls_need_no_budget() {
    let (sender, receiver) = half_full();
    runtime().block_on(async {
        spend_the_budget();
        sender.send(0).unwrap();
        assert_eq!(receiver.recv(), Ok(0));
    });
}

#[test]
fn a_neighbour_runs_during_a_busy_loop_and_the_loop_goes_on() {
    let (sender, receiver) = half_full();
    let left = runtime().block_on(async {
        let neighbour = tokio::spawn(async move { sender.len() });
        for n in 0..ROUNDS {
            assert_eq!(receiver.recv_async().await, Ok(n));
        }
        neighbour.await.unwrap()
    });
    assert_eq!(left, ROUNDS - at_one_unit());
}
