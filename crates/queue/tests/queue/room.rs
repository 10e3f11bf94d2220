//! The senders' descriptor.

use std::os::fd::AsRawFd;
use std::time::Duration;

use weir_queue::{Builder, Overflow, Sender, bounded, select, unbounded};

use crate::support::{LONG, SHORT, poll, spawn};

fn is_readable<T>(tx: &Sender<T>) -> bool {
    poll(tx.room_fd().unwrap(), Duration::ZERO)
}

#[test]
fn every_kind_of_refusal_clears_it_and_room_sets_it() {
    let refusals: [fn(&Sender<u8>) -> bool; 5] = [
        |tx| tx.try_send(1).is_err(),
        |tx| tx.send_timeout(1, SHORT).is_err(),
        |tx| tx.try_send_batch(&mut vec![1, 2]).is_err(),
        |tx| select! { send(tx, &mut Some(1)) -> _ => false, default => true },
        |tx| select! { send(tx, &mut Some(1)) -> _ => false, default(SHORT) => true },
    ];
    for overflow in [Overflow::Block, Overflow::Fail] {
        let by_weight = Builder::new().unbounded().max_weight(1, |_| 1);
        let by_time = Builder::new()
            .unbounded()
            .target_wait(Duration::from_nanos(1));
        for builder in [Builder::new().capacity(1), by_weight, by_time] {
            let (tx, rx) = builder.overflow(overflow).build().unwrap();
            for is_refused in refusals {
                assert!(is_readable(&tx));
                tx.try_send(0).unwrap();
                assert!(is_refused(&tx) && !is_readable(&tx));
                rx.recv().unwrap();
            }
        }
    }
}

#[test]
fn a_higher_limit_a_close_and_the_last_receiver_set_it() {
    let (tx, rx) = bounded(2);
    tx.set_limit(1).unwrap();
    tx.send(0).unwrap();
    assert!(!is_readable(&tx));
    rx.set_limit(2).unwrap();
    assert!(is_readable(&tx));
    for ((tx, rx), closes) in [bounded(0), bounded(0), bounded(1), bounded(1)]
        .into_iter()
        .zip([true, false, true, false])
    {
        while tx.try_send(0).is_ok() {}
        assert!(!is_readable(&tx));
        let _kept = closes.then(|| (rx.close(), rx.clone()));
        drop(rx);
        assert!(is_readable(&tx));
        assert!(tx.try_send(0).unwrap_err().is_closed() && is_readable(&tx));
    }
}

#[test]
fn an_item_that_expires_sets_it() {
    let (tx, _rx) = Builder::new().capacity(1).max_wait(SHORT).build().unwrap();
    for item in 0..3 {
        while tx.try_send(item).is_err() {
            assert!(poll(tx.room_fd().unwrap(), LONG));
        }
    }
}

#[test]
fn it_is_always_readable_where_nothing_is_refused() {
    let dropping = Builder::new().capacity(1).overflow(Overflow::DropOldest);
    for (tx, _rx) in [unbounded(), dropping.build().unwrap()] {
        tx.send(0).unwrap();
        assert!(is_readable(&tx));
        let fd = tx.room_fd().unwrap().as_raw_fd();
        assert_eq!(tx.clone().room_fd().unwrap().as_raw_fd(), fd);
    }
}

#[test]
fn a_heavier_items_refusal_does_not_wipe_out_the_news_of_room() {
    let (tx, rx) = Builder::new().max_weight(4, |&item| item).build().unwrap();
    tx.send_batch(&mut vec![1, 3]).unwrap();
    tx.room_fd().unwrap();
    assert!(tx.try_send(1).is_err() && !is_readable(&tx));
    rx.recv().unwrap();
    assert!(tx.try_send(4).is_err() && tx.try_send(4).is_err() && is_readable(&tx));
    // The poller clears it now.
    // SAFETY: the buffer has room for the eight bytes.
    let read = unsafe {
        libc::read(
            tx.room_fd().unwrap().as_raw_fd(),
            [0u8; 8].as_mut_ptr().cast(),
            8,
        )
    };
    assert!(read == 8 && tx.try_send(4).is_err() && !is_readable(&tx));
    rx.recv().unwrap();
    assert!(is_readable(&tx));
}

#[cfg(target_os = "linux")]
#[test]
fn an_edge_follows_every_refusal_whoever_else_sends() {
    const ITEMS: u64 = 2000;
    let weighed = Builder::new().max_weight(3, |&item| 1 + item % 3);
    for (tx, rx) in [
        bounded(0),
        bounded(1),
        bounded(64),
        weighed.build().unwrap(),
    ] {
        let edges = crate::support::Edges::of(tx.room_fd().unwrap());
        let (blocking, trying) = (tx.clone(), tx.clone());
        let blocking = spawn(move || (0..ITEMS).for_each(|item| blocking.send(item).unwrap()));
        let trying = spawn(move || {
            (0..ITEMS)
                .filter(|&item| trying.try_send(item).is_ok())
                .count()
        });
        let receiver = spawn(move || rx.iter().count());
        for item in 0..ITEMS {
            while tx.try_send(item).is_err() {
                edges.wait();
            }
        }
        blocking.join();
        let sent = 2 * ITEMS as usize + trying.join();
        drop(tx);
        assert_eq!(receiver.join(), sent);
    }
}
