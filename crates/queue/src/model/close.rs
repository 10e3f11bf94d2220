//! Closing, and the last receiver's going, against calls in progress.

use super::{check, on};
use crate::wait::block_on;
use crate::{Receiver, RecvError, bounded, select, unbounded};

#[test]
fn a_close_wakes_a_receiver() {
    check(4, || {
        let (tx, rx) = bounded::<u8>(1);
        let receiver = on(&rx, |rx| rx.recv());
        tx.close();
        assert_eq!(receiver.join().unwrap(), Err(RecvError));
    });
}

#[test]
fn a_close_wakes_a_sender() {
    check(4, || {
        let (tx, rx) = bounded(1);
        tx.send(1).unwrap();
        let sender = on(&tx, |tx| tx.send(2));
        rx.close();
        assert!(sender.join().unwrap().unwrap_err().is_closed());
    });
}

#[test]
fn an_item_accepted_before_the_close_is_delivered() {
    for make in [|| bounded(0), || bounded(1), unbounded] {
        check(3, move || {
            let (tx, rx) = make();
            let sender = on(&tx, |tx| tx.send(1));
            rx.close();
            let received = rx.recv();
            assert_eq!(received.is_ok(), sender.join().unwrap().is_ok());
        });
    }
}

#[test]
fn whoever_takes_the_last_item_tells_the_others() {
    check(1, || {
        let (tx, rx) = bounded(1);
        let closer = on(&rx, |rx| {
            rx.close();
            rx.recv()
        });
        let other = on(&rx, |rx| rx.recv());
        let sent = tx.send(1);
        let received = [closer, other].map(|receiver| receiver.join().unwrap());
        assert_eq!(received.iter().flatten().count(), usize::from(sent.is_ok()));
    });
}

#[test]
fn the_last_receiver_cancels_an_item_in_flight() {
    for make in [|| bounded(1), unbounded] {
        check(3, move || {
            let (tx, rx) = make();
            let sender = on(&tx, |tx| tx.send(1));
            drop(rx);
            let accepted = u64::from(sender.join().unwrap().is_ok());
            let stats = tx.stats();
            assert_eq!(
                (stats.accepted, stats.dropped_cancelled, stats.queued),
                (accepted, accepted, 0)
            );
        });
    }
}

/// The item's sender has missed the receiver, and its taker never waited and so tells nobody.
fn a_rival_takes_the_last_item(receive: fn(&Receiver<u8>) -> Result<u8, RecvError>) {
    check(3, move || {
        let (tx, rx) = bounded(1);
        let rival = on(&(tx.clone(), rx.clone()), |(tx, rx)| {
            tx.send(1).is_ok() && rx.try_recv().is_err()
        });
        rx.close();
        assert_eq!(receive(&rx).is_ok(), rival.join().unwrap());
    });
}

#[test]
fn a_task_sees_the_end_when_a_rival_takes_the_last_item() {
    a_rival_takes_the_last_item(|rx| block_on(rx.recv_async()));
}

#[test]
fn a_select_sees_the_end_when_a_rival_takes_the_last_item() {
    a_rival_takes_the_last_item(|rx| select! { recv(rx) -> item => item });
}

#[test]
fn a_thread_sees_the_end_when_a_rival_takes_the_last_item() {
    a_rival_takes_the_last_item(Receiver::recv);
}

#[test]
fn a_weak_sender_never_reopens_a_queue() {
    check(4, || {
        let (tx, rx) = crate::bounded(1);
        let weak = on(&tx.downgrade(), |weak| weak.upgrade().map(|tx| tx.send(1)));
        drop(tx);
        let sent = weak.join().unwrap().map(Result::unwrap);
        assert_eq!(
            (rx.try_recv().is_ok(), rx.is_closed()),
            (sent.is_some(), true)
        );
    });
}

#[test]
fn the_last_receiver_wakes_those_who_wait_for_the_close() {
    check(3, || {
        let (tx, rx) = crate::bounded::<u8>(1);
        // Loom cannot see into the `OnceLock`, so the list is made beforehand.
        tx.channel.close_waiters.get_or_init(Box::default);
        let waiter = on(&tx, |tx| tx.wait_closed());
        drop(rx);
        waiter.join().unwrap();
    });
}
