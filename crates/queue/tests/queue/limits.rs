//! Blocked senders; limits by length, time and weight; and the statistics that show them.

use std::time::{Duration, Instant};

use weir_queue::{
    Builder, DropReason, Overflow, Refusal, TryRecvError, bounded, select, unbounded,
};

use crate::support::{LONG, SHORT, assert_balanced, drain, logged, spawn, until, until_blocked};

#[test]
fn capacity_is_exact() {
    for capacity in [1, 2, 3, 100, 1000] {
        let (tx, rx) = bounded(capacity);
        assert_eq!(
            (0..).take_while(|&item| tx.try_send(item).is_ok()).count(),
            capacity
        );
        assert_eq!(
            tx.send_timeout(0, SHORT).unwrap_err().kind(),
            Refusal::Timeout
        );
        assert!(rx.is_full());
        assert_eq!(
            (drain(&rx).len(), rx.stats().peak),
            (capacity, capacity as u64)
        );
    }
}

#[test]
fn one_free_slot_is_enough_for_a_blocked_sender() {
    let (tx, rx) = bounded(100);
    tx.send_batch(&mut vec![0; 100]).unwrap();
    let sender = spawn(move || tx.send(1));
    until_blocked(&rx);
    rx.recv().unwrap();
    assert_eq!(sender.join(), Ok(()));
}

/// From its second sleep on, such a sender asks to be woken only for half the queue. Nothing but its
/// own timer can then let it use the one slot.
#[test]
fn one_free_slot_is_enough_behind_a_slow_receiver() {
    let (tx, rx) = bounded(1024);
    tx.send_batch(&mut vec![0; 1024]).unwrap();
    let sender = spawn(move || (0..50).try_for_each(|item| tx.send(item)));
    for _ in 0..50 {
        until_blocked(&rx);
        rx.recv().unwrap();
        until(|| rx.is_full());
    }
    sender.join().unwrap();
}

#[test]
fn a_close_hands_a_blocked_batch_the_rest() {
    for capacity in [0, 2] {
        let (tx, rx) = bounded(capacity);
        let sender = spawn(move || {
            let mut batch = vec![0, 1, 2];
            (tx.send_batch(&mut batch).unwrap_err(), batch)
        });
        until_blocked(&rx);
        rx.close();
        let (error, rest) = sender.join();
        assert_eq!(
            (error.accepted(), error.kind()),
            (capacity, Refusal::Closed)
        );
        assert_eq!([drain(&rx), rest].concat(), [0, 1, 2]);
    }
}

#[test]
fn a_rendezvous_send_that_fails_leaves_nothing_inside() {
    for (overflow, refusal) in [
        (Overflow::Block, Refusal::Timeout),
        (Overflow::Fail, Refusal::Full),
    ] {
        let (tx, rx) = Builder::new()
            .capacity(0)
            .overflow(overflow)
            .build()
            .unwrap();
        let error = tx.send_timeout(1, SHORT).unwrap_err();
        assert_eq!((error.kind(), error.into_inner()), (refusal, 1));
        assert_eq!(rx.try_recv(), Err(TryRecvError::Empty));
        let receiver = spawn(move || rx.recv());
        until(|| tx.try_send(2).is_ok());
        assert_eq!(receiver.join(), Ok(2));
    }
}

#[test]
fn a_raised_limit_lets_a_blocked_sender_go_on() {
    let (tx, rx) = bounded(4);
    tx.send_batch(&mut vec![1, 2]).unwrap();
    rx.set_limit(1).unwrap();
    let sender = spawn(move || tx.send(3));
    until_blocked(&rx);
    rx.set_limit(3).unwrap();
    sender.join().unwrap();
    assert_eq!(
        (drain(&rx), rx.limit(), rx.capacity()),
        (vec![1, 2, 3], Some(3), Some(4))
    );
}

#[test]
fn racing_senders_under_a_drop_policy_account_for_every_item() {
    for overflow in [Overflow::DropNewest, Overflow::DropOldest] {
        let weighed = Builder::new().unbounded().max_weight(3, |_| 1);
        for builder in [Builder::new().capacity(3), weighed] {
            let (tx, rx, dropped) = logged(builder.overflow(overflow));
            let senders = [(tx.clone(), 0..2000), (tx, 2000..4000)]
                .map(|(tx, mut items)| spawn(move || items.try_for_each(|item| tx.send(item))));
            let (mut items, stats) = spawn(move || (Vec::from_iter(&rx), rx.stats())).join();
            assert_eq!(senders.map(|sender| sender.join()), [Ok(()); 2]);
            assert_eq!(stats.delivered, items.len() as u64);
            assert_balanced(stats);
            items.extend(dropped.take().into_iter().map(|(item, _)| item));
            items.sort_unstable();
            assert_eq!(items, Vec::from_iter(0..4000));
        }
    }
}

#[test]
fn an_expired_item_is_never_delivered() {
    for batch in [false, true] {
        for builder in [Builder::new(), Builder::new().unbounded()] {
            let (tx, rx, dropped) = logged(builder.max_wait(SHORT));
            tx.send_batch(&mut vec![1, 2]).unwrap();
            let sent = Instant::now();
            until(|| sent.elapsed() > SHORT);
            let error = if batch {
                rx.try_recv_batch(&mut Vec::new(), 9).err()
            } else {
                rx.try_recv().err()
            };
            assert_eq!(error, Some(TryRecvError::Empty));
            assert_eq!(
                dropped.take(),
                [1, 2].map(|item| (item, DropReason::Expired))
            );
            assert_eq!((rx.stats().dropped_expired, rx.stats().delivered), (2, 0));
        }
    }
}

#[test]
fn expiry_alone_makes_room_for_a_waiting_sender() {
    let (tx, _rx, dropped) = logged(Builder::new().capacity(1).max_wait(SHORT));
    let sender = spawn(move || {
        tx.send(1)?;
        tx.send(2)?;
        futures::executor::block_on(tx.send_async(3))?;
        select! { send(tx, &mut Some(4)) -> sent => sent }
    });
    sender.join().unwrap();
    assert_eq!(
        dropped.take(),
        [1, 2, 3].map(|item| (item, DropReason::Expired))
    );
}

#[test]
fn a_heavy_item_waits_until_it_fits() {
    let (tx, rx) = Builder::new().max_weight(10, |&item| item).build().unwrap();
    tx.send_batch(&mut vec![4, 4]).unwrap();
    let sender = spawn(move || tx.send(10));
    until_blocked(&rx);
    assert_eq!((rx.recv(), rx.stats().weight), (Ok(4), 4));
    assert_eq!((rx.recv(), rx.recv_timeout(LONG)), (Ok(4), Ok(10)));
    sender.join().unwrap();
}

#[test]
fn target_wait_opens_with_evidence_and_stops_at_the_capacity() {
    let builder = Builder::new().capacity(50).overflow(Overflow::Fail);
    let (tx, rx) = builder
        .target_wait(Duration::from_secs(3600))
        .build()
        .unwrap();
    assert_eq!(
        (tx.send(0).is_ok(), tx.send(0).is_ok(), tx.limit()),
        (true, false, Some(1))
    );
    for item in 0..200 {
        rx.try_recv().unwrap();
        tx.send(item).unwrap();
    }
    assert_eq!(tx.stats().limit, Some(50));
}

#[test]
fn target_wait_stays_low_for_a_slow_consumer() {
    let (tx, rx) = Builder::new().target_wait(SHORT).build().unwrap();
    let sender = spawn(move || (0..20).try_for_each(|item| tx.send(item)));
    rx.iter().for_each(|_| std::thread::sleep(SHORT * 2));
    sender.join().unwrap();
    assert!(rx.stats().peak <= 3, "{:?}", rx.stats());
}

#[test]
fn a_slow_queue_times_every_item() {
    let ((tx, rx), start) = (unbounded(), Instant::now());
    for item in 0..5 {
        tx.send(item).unwrap();
        std::thread::sleep(SHORT);
        rx.recv().unwrap();
    }
    let (wait, elapsed) = (rx.stats().wait, start.elapsed());
    assert_eq!((wait.count, rx.stats().peak), (5, 1));
    assert!(
        SHORT.mul_f64(0.94) <= wait.p50 && wait.p50 <= wait.p99,
        "{wait:?}"
    );
    assert!(wait.p99 <= wait.max && wait.max <= elapsed, "{wait:?}");
}

#[test]
fn a_sender_that_loses_the_last_slot_takes_its_weight_back() {
    let builder = Builder::new().capacity(1).max_weight(u64::MAX, |_: &()| 1);
    let (tx, rx) = builder.build().unwrap();
    let racers = [(); 3].map(|()| {
        let (tx, rx) = (tx.clone(), rx.clone());
        spawn(move || (0..50_000).for_each(|_| _ = (tx.try_send(()), rx.try_recv())))
    });
    racers.into_iter().for_each(|racer| racer.join());
    drain(&rx);
    assert_eq!(rx.stats().weight, 0);
}

#[test]
fn a_batch_has_one_timeout_however_often_it_makes_progress() {
    const ITEMS: usize = 2000;
    let (tx, rx) = bounded(1);
    let sender = spawn(move || tx.send_batch_timeout(&mut vec![0; ITEMS], 50 * SHORT));
    // Each pause is far inside the timeout, and all of them together are far beyond it.
    let received = rx.iter().inspect(|_| std::thread::sleep(SHORT)).count();
    let error = sender.join().unwrap_err();
    assert_eq!(
        (error.kind(), error.accepted()),
        (Refusal::Timeout, received)
    );
}
