//! Select over buffered queues.

use super::{Task, check, on};
use crate::{bounded, select};

#[test]
fn a_send_wakes_a_select() {
    check(4, || {
        let ((_idle, first), (tx, second)) = (bounded::<u8>(1), bounded(1));
        let sender = on(&tx, |tx| tx.send(1));
        let item = select! { recv(first) -> item => item, recv(second) -> item => item };
        assert_eq!((item, sender.join().unwrap()), (Ok(1), Ok(())));
    });
}

#[test]
fn a_receive_wakes_a_select() {
    check(4, || {
        let (tx, rx) = bounded(1);
        tx.send(1).unwrap();
        let receiver = on(&rx, |rx| rx.recv());
        let sent = select! { send(tx, &mut Some(2)) -> sent => sent };
        assert_eq!((sent, receiver.join().unwrap()), (Ok(()), Ok(1)));
    });
}

#[test]
fn a_select_that_goes_another_way_passes_on() {
    check(2, || {
        let ((tx_a, a), (tx_b, b)) = (bounded(1), bounded(1));
        let selector = on(&(a.clone(), b.clone()), |(a, b)| {
            select! { recv(a) -> item => item, recv(b) -> item => item }
        });
        let mut next = b.recv_async();
        let task = Task::waiting_for(&mut next);
        tx_a.send(1).unwrap();
        tx_b.send(2).unwrap();
        assert!(selector.join().unwrap() == Ok(2) || task.is_woken());
    });
}

#[test]
fn a_try_select_that_loses_the_race_does_not_block() {
    check(4, || {
        let (tx, rx) = bounded(1);
        tx.send(1).unwrap();
        let rival = on(&rx, |rx| rx.try_recv().is_ok());
        let won = select! { recv(rx) -> item => item.is_ok(), default => false };
        assert_ne!(won, rival.join().unwrap());
    });
}

#[test]
fn default_does_not_run_while_some_arm_is_always_ready() {
    check(3, || {
        let ((tx_a, a), (tx_b, b)) = (bounded(1), bounded(1));
        tx_b.send(1).unwrap();
        // The item moves from the arm that is attempted last to the one that is attempted first.
        let mover = on(&(tx_a.clone(), b.clone()), |(a, b)| {
            (a.send(2), b.try_recv())
        });
        assert!(select! { recv(a) -> _ => true, recv(b) -> _ => true, default => false });
        mover.join().unwrap().0.unwrap();
    });
}

#[test]
fn default_does_not_run_while_a_rival_has_a_chains_head() {
    check(3, || {
        let (tx, rx) = crate::unbounded();
        tx.send_batch(&mut vec![1, 2]).unwrap();
        let rival = on(&rx, |rx| rx.try_recv());
        assert!(select! { recv(rx) -> _ => true, default => false });
        rival.join().unwrap().unwrap();
    });
}
