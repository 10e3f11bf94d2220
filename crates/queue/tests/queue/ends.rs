//! What the ends know of each other: counts, weak senders, and waiting for the close.

use std::pin::pin;
use std::sync::{Arc, OnceLock};

use weir_queue::{Builder, Overflow, RecvTimeoutError, TryRecvError, WeakSender};
use weir_queue::{after, bounded, never, select, unbounded};

use crate::support::{LONG, SHORT, Task, spawn_asleep};

#[test]
fn both_ends_count_both() {
    let (tx, rx) = bounded::<u8>(1);
    let others = (
        tx.clone(),
        tx.downgrade(),
        rx.clone(),
        rx.clone().into_stream(),
    );
    assert_eq!((tx.sender_count(), tx.receiver_count()), (2, 3));
    drop((others, tx));
    assert_eq!((rx.sender_count(), rx.receiver_count()), (0, 1));
    assert_eq!(after(LONG).sender_count(), 0);
}

#[test]
fn a_weak_sender_lasts_as_long_as_the_strong_ones() {
    let (tx, rx) = unbounded();
    let weak = tx.downgrade().clone();
    let strong = weak.upgrade().unwrap();
    drop(tx);
    strong.send(1).unwrap();
    drop(strong);
    assert!(weak.upgrade().is_none() && rx.is_closed());
    assert_eq!(Vec::from_iter(rx), [1]);
    assert!(weak.upgrade().is_none());
}

#[test]
fn a_drop_handler_that_owns_a_weak_sender_is_freed() {
    let own = Arc::new(OnceLock::<WeakSender<u8>>::new());
    let held = Arc::clone(&own);
    let builder = Builder::new().capacity(1).overflow(Overflow::DropNewest);
    let close = move |_, _| _ = held.get().unwrap().upgrade().map(|tx| tx.close());
    let (tx, rx) = builder.on_drop(close).build().unwrap();
    own.set(tx.downgrade()).unwrap();
    tx.send_batch(&mut vec![1, 2]).unwrap();
    assert!(rx.is_closed());
    drop((tx, rx));
    assert_eq!(Arc::strong_count(&own), 1);
}

#[test]
fn threads_and_tasks_wait_until_the_receivers_are_gone_or_it_is_closed() {
    for closes in [false, true] {
        for (tx, rx) in [bounded::<u8>(0), bounded(1), unbounded()] {
            let (one, other, task) = (tx.clone(), tx.clone(), Task::new());
            let untimed = spawn_asleep(move || one.wait_closed());
            let timed = spawn_asleep(move || other.wait_closed_timeout(LONG));
            let mut future = pin!(tx.wait_closed_async());
            assert!(task.poll(&mut future).is_pending());
            assert!(task.poll(&mut pin!(tx.wait_closed_async())).is_pending());
            drop(rx.clone());
            assert!(!tx.wait_closed_timeout(SHORT) && task.wakes() == 0);
            let _kept = closes.then(|| (rx.close(), rx.clone()));
            drop(rx);
            untimed.join();
            assert!(timed.join() && task.wakes() == 1 && task.poll(&mut future).is_ready());
            assert!(task.poll(&mut pin!(tx.wait_closed_async())).is_ready());
        }
    }
}

#[test]
fn never_is_neither_ready_nor_closed() {
    let rx = never::<String>();
    assert_eq!(rx.try_recv(), Err(TryRecvError::Empty));
    assert_eq!(rx.recv_timeout(SHORT), Err(RecvTimeoutError::Timeout));
    assert!(Task::new().poll(&mut rx.recv_async()).is_pending());
    assert!(select! { recv(rx) -> _ => false, recv(after(SHORT)) -> _ => true });
}
