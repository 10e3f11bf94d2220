//! Waiters that another kind of waiter could keep out for ever.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use futures::StreamExt;
use futures::executor::block_on;
use weir_queue::{Builder, Overflow, Receiver, Sender, bounded, select, unbounded};

use crate::support::{Ends, Task, assert_balanced, spawn, spawn_asleep};

#[test]
fn tasks_that_are_not_polled_keep_no_thread_from_an_item() {
    let receives: [fn(Receiver<u8>) -> u8; 2] = [
        |rx| rx.recv().unwrap(),
        |rx| select! { recv(rx) -> item => item.unwrap() },
    ];
    for receive in receives {
        for (tx, rx) in [bounded(0), bounded(4), unbounded()] {
            let (task, mut future, mut stream) =
                (Task::new(), rx.recv_async(), rx.clone().into_stream());
            assert!(
                task.poll(&mut future).is_pending() && task.poll(&mut stream.next()).is_pending()
            );
            let threads = [rx.clone(), rx.clone()].map(|rx| spawn_asleep(move || receive(rx)));
            tx.send_batch(&mut vec![1, 2]).unwrap();
            assert_eq!(threads.map(|thread| thread.join()).iter().sum::<u8>(), 3);
        }
    }
}

const SENDS: [fn(Sender<u64>, u64); 3] = [
    |tx, item| tx.send(item).unwrap(),
    |tx, item| select! { send(tx, &mut Some(item)) -> sent => sent.unwrap() },
    |tx, item| block_on(tx.send_async(item)).unwrap(),
];

#[test]
fn tasks_that_are_not_polled_keep_no_thread_from_room() {
    for &send in &SENDS[..2] {
        let (tx, rx) = bounded(1);
        tx.send(0).unwrap();
        let (mut parked, other) = (tx.send_async(1), tx.clone());
        assert!(Task::new().poll(&mut parked).is_pending());
        let thread = spawn_asleep(move || send(other, 2));
        assert_eq!(rx.recv(), Ok(0));
        thread.join();
        assert_eq!(rx.try_recv(), Ok(2));
    }
}

#[test]
fn an_item_wakes_one_task_only() {
    let (tx, rx) = bounded(4);
    let (task, mut futures) = (Task::new(), [(); 3].map(|()| rx.recv_async()));
    assert!(
        futures
            .iter_mut()
            .all(|future| task.poll(future).is_pending())
    );
    tx.send(1).unwrap();
    assert_eq!(task.wakes(), 1);
}

/// A queue whose items are their own weights, filled with ten of weight 1.
fn full_of_light_items(overflow: Overflow) -> Ends<u64> {
    let builder = Builder::new().unbounded().max_weight(10, |&item| item);
    let (tx, rx) = builder.overflow(overflow).build().unwrap();
    tx.send_batch(&mut vec![1; 10]).unwrap();
    (tx, rx)
}

#[test]
fn a_heavy_item_is_passed_by_one_queueful() {
    let (tx, rx) = full_of_light_items(Overflow::Block);
    let (task, mut heavy, mut passed) = (Task::new(), tx.send_async(4), 0);
    while task.poll(&mut heavy).is_pending() {
        passed += usize::from(tx.try_send(1).is_ok());
        assert!(passed < 10 && task.poll(&mut heavy).is_pending());
        rx.recv().unwrap();
    }
    assert_eq!(passed, 9);
    // Its reservation has gone with it.
    rx.recv().unwrap();
    tx.try_send(1).unwrap();
    assert_eq!(rx.stats().weight, 10);
}

#[test]
fn heavy_senders_of_every_kind_get_in_among_eager_light_ones() {
    for (overflow, sends) in [
        (Overflow::Block, &SENDS[..]),
        (Overflow::Fail, &SENDS[1..2]),
    ] {
        for &send in sends {
            let (tx, rx) = full_of_light_items(overflow);
            let heavy = [4, 7, 10].map(|item| (tx.clone(), item));
            let heavy = heavy.map(|(tx, item)| spawn_asleep(move || send(tx, item)));
            let stop = Arc::new(AtomicBool::new(false));
            let stopped = Arc::clone(&stop);
            // It takes an item only when it cannot add one, so room for a heavy one never comes by chance.
            let light = spawn(move || {
                while !stopped.load(SeqCst) {
                    if tx.try_send(1).is_err() {
                        let _ = rx.try_recv();
                    }
                }
                rx.stats()
            });
            heavy.into_iter().for_each(|sender| sender.join());
            stop.store(true, SeqCst);
            assert_balanced(light.join());
        }
    }
}

#[test]
fn the_reservation_of_a_task_that_is_not_polled_lapses() {
    for send in SENDS {
        let (tx, rx) = full_of_light_items(Overflow::Block);
        let (task, mut heavy) = (Task::new(), tx.send_async(10));
        for _ in 0..10 {
            assert!(task.poll(&mut heavy).is_pending());
            tx.try_send(rx.recv().unwrap()).unwrap();
        }
        assert!(task.poll(&mut heavy).is_pending());
        rx.recv().unwrap();
        assert!(tx.try_send(1).is_err());
        let other = tx.clone();
        let light = spawn_asleep(move || send(other, 1));
        assert_eq!(rx.iter().take(9).count(), 9);
        light.join();
        assert_eq!(rx.try_recv(), Ok(1));
        assert!(task.poll(&mut heavy).is_ready());
    }
}

#[test]
fn no_try_call_is_refused_under_a_drop_policy() {
    for overflow in [Overflow::DropOldest, Overflow::DropNewest] {
        let (tx, rx) = Builder::new()
            .capacity(4)
            .overflow(overflow)
            .build()
            .unwrap();
        let senders = [(); 8].map(|()| tx.clone()).map(|tx| {
            spawn(move || {
                for item in 0..10_000 {
                    tx.try_send(item).unwrap();
                    tx.try_send_batch(&mut vec![item; 2]).unwrap();
                    assert!(select! { send(tx, &mut Some(item)) -> sent => sent.is_ok(), default => false });
                }
            })
        });
        drop(tx);
        let delivered = rx.iter().count() as u64;
        senders.into_iter().for_each(|sender| sender.join());
        let stats = rx.stats();
        assert_eq!((stats.accepted, stats.rejected), (320_000, 0));
        assert_eq!(
            (stats.delivered, stats.dropped),
            (delivered, 320_000 - delivered)
        );
    }
}

#[test]
fn reserving_again_and_again_earns_no_long_grace() {
    let (tx, rx) = full_of_light_items(Overflow::Block);
    let (task, mut heavy) = (Task::new(), Vec::new());
    // Each begins to wait one item after the last, and none is polled again until all are overtaken.
    for _ in 0..20 {
        heavy.push(tx.send_async(10));
        assert!(task.poll(heavy.last_mut().unwrap()).is_pending());
        tx.try_send(rx.recv().unwrap()).unwrap();
    }
    (0..10).for_each(|_| tx.try_send(rx.recv().unwrap()).unwrap());
    // The youngest reserves, and loses that to an older one that then gives up.
    let mut youngest = heavy.pop().unwrap();
    for mut older in heavy {
        assert!(task.poll(&mut youngest).is_pending() && task.poll(&mut older).is_pending());
    }
    assert!(task.poll(&mut youngest).is_pending());
    assert_eq!(rx.try_iter().count(), 10);
    let other = tx.clone();
    spawn(move || other.send(1).unwrap()).join();
}
