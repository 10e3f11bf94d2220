//! Sleeping and waking: the fences, the second look, and searchers who pass on.

use std::sync::Arc;

use super::{Task, check, on, poll_once};
use crate::wait::block_on;
use crate::{Builder, bounded, select, unbounded};

#[test]
fn a_send_wakes_a_receiver() {
    for make in [|| bounded(1), unbounded] {
        check(4, move || {
            let (tx, rx) = make();
            let receiver = on(&rx, |rx| rx.recv());
            tx.send(1).unwrap();
            assert_eq!(receiver.join().unwrap(), Ok(1));
        });
    }
}

#[test]
fn both_sides_sleep_in_turn() {
    check(3, || {
        let (tx, rx) = bounded(1);
        let sender = on(&tx, |tx| (tx.send(1), tx.send(2)));
        assert_eq!((rx.recv(), rx.recv()), (Ok(1), Ok(2)));
        assert_eq!(sender.join().unwrap(), (Ok(()), Ok(())));
    });
}

#[test]
fn a_receive_wakes_a_sender() {
    check(4, || {
        let (tx, rx) = bounded(1);
        tx.send(1).unwrap();
        let receiver = on(&rx, |rx| rx.recv());
        assert_eq!((tx.send(2), receiver.join().unwrap()), (Ok(()), Ok(1)));
    });
}

#[test]
fn a_searching_receiver_passes_on() {
    check(3, || {
        let (tx, rx) = bounded(2);
        let mut next = rx.recv_async();
        let task = Task::waiting_for(&mut next);
        let searcher = on(&rx, |rx| rx.recv());
        tx.send_batch(&mut vec![1, 2]).unwrap();
        assert_eq!((searcher.join().unwrap(), task.is_woken()), (Ok(1), true));
    });
}

#[test]
fn a_searching_sender_passes_on() {
    check(3, || {
        let (tx, rx) = bounded(2);
        tx.send_batch(&mut vec![0, 0]).unwrap();
        let mut next = tx.send_async(2);
        let task = Task::waiting_for(&mut next);
        let searcher = on(&tx, |tx| tx.send(1));
        assert_eq!(rx.try_recv_batch(&mut Vec::new(), 2), Ok(2));
        assert_eq!((searcher.join().unwrap(), task.is_woken()), (Ok(()), true));
    });
}

#[test]
fn futures_wake_each_other() {
    check(3, || {
        let (tx, rx) = bounded(1);
        let sender = on(&tx, |tx| [1, 2].map(|item| block_on(tx.send_async(item))));
        assert_eq!([(); 2].map(|()| block_on(rx.recv_async())), [Ok(1), Ok(2)]);
        assert_eq!(sender.join().unwrap(), [Ok(()); 2]);
    });
}

#[test]
fn a_raised_limit_wakes_a_sender() {
    check(4, || {
        let (tx, rx) = bounded(2);
        tx.set_limit(1).unwrap();
        tx.send(1).unwrap();
        let sender = on(&tx, |tx| tx.send(2));
        rx.set_limit(2).unwrap();
        assert_eq!(sender.join().unwrap(), Ok(()));
    });
}

#[test]
fn lost_weight_wakes_the_sender_that_now_fits() {
    check(3, || {
        let builder = Builder::new().capacity(3).max_weight(3, |&item| item);
        let (tx, rx) = builder.build().unwrap();
        tx.send_batch(&mut vec![1, 2]).unwrap();
        let mut heavy = tx.send_async(3);
        assert!(poll_once(&mut heavy).is_pending());
        let light = on(&tx, |tx| tx.send(1));
        assert_eq!(rx.recv(), Ok(1));
        assert_eq!(light.join().unwrap(), Ok(()));
    });
}

#[test]
fn a_future_that_is_never_polled_strands_no_thread() {
    check(3, || {
        let (tx, rx) = bounded(1);
        let mut parked = rx.recv_async();
        assert!(poll_once(&mut parked).is_pending());
        let receiver = on(&rx, |rx| rx.recv());
        tx.send(1).unwrap();
        assert_eq!(receiver.join().unwrap(), Ok(1));
    });
    check(3, || {
        let (tx, rx) = bounded(1);
        tx.send(1).unwrap();
        let mut parked = tx.send_async(2);
        assert!(poll_once(&mut parked).is_pending());
        let sender = on(&tx, |tx| select! { send(tx, &mut Some(3)) -> sent => sent });
        assert_eq!((rx.recv(), sender.join().unwrap()), (Ok(1), Ok(())));
    });
}

#[test]
fn the_end_of_a_reservation_wakes_those_it_held_back() {
    check(3, || {
        let builder = Builder::new().capacity(3).max_weight(3, |&item| item);
        let (tx, rx) = builder.build().unwrap();
        tx.send(1).unwrap();
        let mut heavy = tx.send_async(3);
        assert!(poll_once(&mut heavy).is_pending());
        assert_eq!((tx.send(1), rx.recv()), (Ok(()), Ok(1)));
        assert!(poll_once(&mut heavy).is_pending() && tx.try_send(1).is_err());
        let light = on(&tx, |tx| tx.send(1));
        drop(heavy);
        assert_eq!(light.join().unwrap(), Ok(()));
    });
}

#[test]
fn an_observer_finds_the_room_or_hears_of_it() {
    check(3, || {
        let (tx, rx) = bounded(1);
        tx.send(1).unwrap();
        let receiver = on(&rx, |rx| rx.recv());
        let (buffer, task) = (tx.channel.buffer().unwrap(), Arc::<Task>::default());
        buffer.senders().observe(Arc::clone(&task).into());
        let looks_again = buffer.retry_put_at(0).is_some() || buffer.can_put(0);
        assert_eq!(receiver.join().unwrap(), Ok(1));
        assert!(looks_again || task.is_woken());
    });
}
