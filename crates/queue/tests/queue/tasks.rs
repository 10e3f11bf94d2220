//! Futures, `Stream` and `Sink`: polled by hand, on tokio and on `futures::executor`.

use std::ptr;
use std::sync::LazyLock;
use std::task::{Context, Poll, RawWaker, RawWakerVTable, Waker};

use futures::{FutureExt, SinkExt, StreamExt, executor, future, stream};
use weir_queue::{Builder, DropReason, Overflow, Refusal, bounded, unbounded};

use crate::support::{Ends, LONG, Task, assert_balanced, drain, logged, spawn};

#[test]
fn a_dropped_receive_took_nothing_and_passes_its_wake_up_on() {
    for (tx, rx) in [bounded(0), bounded(1), unbounded()] {
        let (one, two) = (Task::new(), Task::new());
        let (mut first, mut second) = (rx.recv_async(), rx.recv_async());
        assert!(one.poll(&mut first).is_pending() && two.poll(&mut second).is_pending());
        let mut send = tx.send_async(7);
        let _ = Task::new().poll(&mut send);
        assert_eq!((one.wakes(), two.wakes()), (1, 0));
        drop(first);
        assert_eq!(
            (two.wakes(), two.poll(&mut second)),
            (1, Poll::Ready(Ok(7)))
        );
    }
}

#[test]
fn a_dropped_send_keeps_its_item_and_passes_its_wake_up_on() {
    let ((tx, rx), one, two) = (bounded(1), Task::new(), Task::new());
    tx.send(0).unwrap();
    let mut slot = Some(1);
    let (mut first, mut second) = (tx.send_async_from(&mut slot), tx.send_async(2));
    assert!(one.poll(&mut first).is_pending() && two.poll(&mut second).is_pending());
    rx.recv().unwrap();
    assert_eq!((one.wakes(), two.wakes()), (1, 0));
    drop(first);
    assert_eq!(
        (slot, two.wakes(), two.poll(&mut second)),
        (Some(1), 1, Poll::Ready(Ok(())))
    );
}

#[test]
fn a_dropped_rendezvous_send_was_delivered_or_is_back() {
    for taken in [false, true] {
        let ((tx, rx), mut slot) = (bounded(0), Some(1));
        let mut send = tx.send_async_from(&mut slot);
        assert!(Task::new().poll(&mut send).is_pending());
        let received = taken.then(|| rx.try_recv().unwrap());
        drop(send);
        assert_eq!((slot.xor(received), drain(&rx)), (Some(1), vec![]));
    }
}

#[test]
fn a_waker_can_use_the_rendezvous_that_is_closing() {
    static QUEUE: LazyLock<Ends<u32>> = LazyLock::new(|| bounded(0));
    static TABLE: RawWakerVTable = RawWakerVTable::new(clone, look, look, look);
    fn look(_: *const ()) {
        assert_balanced(QUEUE.1.stats());
    }
    fn clone(data: *const ()) -> RawWaker {
        look(data);
        RawWaker::new(data, &TABLE)
    }

    let outcome = spawn(|| {
        // SAFETY: the table's functions are thread-safe, and do not read the pointer.
        let waker = unsafe { Waker::new(ptr::null(), &TABLE) };
        let (mut cx, mut send) = (Context::from_waker(&waker), QUEUE.0.send_async(1));
        assert!(send.poll_unpin(&mut cx).is_pending());
        QUEUE.0.close();
        send.poll_unpin(&mut cx).map_err(|error| error.kind())
    });
    assert_eq!(outcome.join(), Poll::Ready(Err(Refusal::Closed)));
}

#[test]
fn only_the_latest_waker_is_woken() {
    let ((tx, rx), old, new) = (bounded(1), Task::new(), Task::new());
    let mut receive = rx.recv_async();
    assert!(old.poll(&mut receive).is_pending() && new.poll(&mut receive).is_pending());
    tx.send(1).unwrap();
    assert_eq!((old.wakes(), new.wakes()), (0, 1));
}

#[test]
fn a_send_future_applies_the_policy() {
    for (overflow, outcome, kept) in [
        (Overflow::Fail, Err(Refusal::Full), 1),
        (Overflow::DropNewest, Ok(()), 1),
        (Overflow::DropOldest, Ok(()), 2),
    ] {
        let (tx, rx) = Builder::new()
            .capacity(1)
            .overflow(overflow)
            .build()
            .unwrap();
        tx.send(1).unwrap();
        let sent = Task::new()
            .poll(&mut tx.send_async(2))
            .map_err(|error| error.kind());
        assert_eq!((sent, drain(&rx)), (Poll::Ready(outcome), vec![kept]));
    }
}

#[test]
fn a_dropped_sink_cancels_the_item_it_held_back() {
    let (tx, rx, dropped) = logged(Builder::new().capacity(1));
    let mut sink = tx.into_sink();
    for item in [1, 2] {
        assert_eq!(Task::new().poll(&mut sink.feed(item)), Poll::Ready(Ok(())));
    }
    drop(sink);
    assert_eq!(
        (drain(&rx), dropped.take()),
        (vec![1], vec![(2, DropReason::Cancelled)])
    );
    assert_balanced(rx.stats());
}

async fn sink_to_stream((tx, rx): Ends<u32>) {
    let send = stream::iter(0..500).map(Ok).forward(tx.into_sink());
    let (sent, items) = future::join(send, rx.into_stream().collect::<Vec<_>>()).await;
    assert_eq!((sent, items), (Ok(()), Vec::from_iter(0..500)));
}

#[test]
fn a_sink_feeds_a_stream_on_the_futures_executor() {
    for ends in [bounded(0), bounded(3), unbounded()] {
        spawn(|| executor::block_on(sink_to_stream(ends))).join();
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_sink_feeds_a_stream_on_tokio() {
    for ends in [bounded(0), bounded(3), unbounded()] {
        let task = tokio::spawn(sink_to_stream(ends));
        tokio::time::timeout(LONG, task).await.unwrap().unwrap();
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_receive_that_loses_a_tokio_select_took_nothing() {
    for capacity in [0, 2] {
        let ((tx_a, a), (tx_b, b)) = (bounded(capacity), bounded(capacity));
        let senders = [tx_a.clone(), tx_b.clone()]
            .map(|tx| spawn(move || (0..300).try_for_each(|item| tx.send(item))));
        let (mut from_a, mut from_b) = (Vec::new(), Vec::new());
        while from_a.len() + from_b.len() < 600 {
            tokio::select! {
                item = a.recv_async() => from_a.push(item.unwrap()),
                item = b.recv_async() => from_b.push(item.unwrap()),
                () = tokio::time::sleep(LONG) => panic!("an item was lost"),
            }
        }
        assert!(from_a.into_iter().eq(0..300) && from_b.into_iter().eq(0..300));
        assert_eq!(senders.map(|sender| sender.join()), [Ok(()); 2]);
    }
}

#[test]
fn a_send_held_back_below_the_capacity_is_not_polled_in_vain() {
    let limited = bounded(4);
    limited.0.set_limit(1).unwrap();
    let weighed = Builder::new().capacity(4).max_weight(1, |_| 1).build();
    for (tx, rx) in [limited, weighed.unwrap()] {
        tx.send(1).unwrap();
        let (task, mut send) = (Task::new(), tx.send_async(2));
        assert!(task.poll(&mut send).is_pending());
        assert_eq!(task.wakes(), 0);
        assert_eq!((rx.recv(), task.wakes()), (Ok(1), 1));
        assert_eq!(task.poll(&mut send), Poll::Ready(Ok(())));
    }
}
