//! The descriptor, under `poll` and edge-triggered `epoll`.

use std::os::fd::AsRawFd;
use std::time::Duration;

use weir_queue::{Receiver, TryRecvError, after, bounded, unbounded};

use crate::support::{LONG, SHORT, drain, poll, spawn};

fn is_readable<T>(rx: &Receiver<T>, within: Duration) -> bool {
    poll(rx.fd().unwrap(), within)
}

#[test]
fn it_is_readable_for_an_item_or_a_close() {
    for (tx, rx) in [bounded(4), unbounded()] {
        for item in 0..3 {
            tx.send(item).unwrap();
            assert!(is_readable(&rx, Duration::ZERO));
            assert_eq!(drain(&rx), [item]);
            assert!(!is_readable(&rx, Duration::ZERO));
        }
        drop(tx);
        assert_eq!(rx.try_recv(), Err(TryRecvError::Closed));
        assert!(is_readable(&rx, Duration::ZERO));
    }
}

#[test]
fn it_is_shared_and_closed_on_exec() {
    let (_tx, rx) = bounded::<u8>(1);
    let fd = rx.fd().unwrap().as_raw_fd();
    assert_eq!(rx.clone().fd().unwrap().as_raw_fd(), fd);
    // SAFETY: the call takes no pointers.
    assert_eq!(unsafe { libc::fcntl(fd, libc::F_GETFD) }, libc::FD_CLOEXEC);
}

#[test]
fn a_timers_is_readable_at_each_firing() {
    let timer = after(SHORT);
    for _ in 0..3 {
        while drain(&timer).is_empty() {
            assert!(is_readable(&timer, LONG));
        }
        timer.reset(SHORT).unwrap();
    }
}

#[cfg(target_os = "linux")]
#[test]
fn every_item_brings_an_edge() {
    for (tx, rx) in [bounded(0), bounded(2), unbounded()] {
        let edges = crate::support::Edges::of(rx.fd().unwrap());
        // The sender comes back, so that no close supplies a missing edge.
        let sender = spawn(move || (0..2000).try_for_each(|item| tx.send(item)).map(|()| tx));
        let mut items = Vec::new();
        while items.len() < 2000 {
            edges.wait();
            items.extend(rx.try_iter());
        }
        assert_eq!(items, Vec::from_iter(0..2000));
        sender.join().unwrap();
    }
}
