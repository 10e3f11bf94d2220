//! The limit of `target_wait` refuses nothing that the receivers would take at once.

use std::thread;
use std::time::Duration;

use weir_queue::{Builder, Overflow, Receiver, RecvCase, Select, Sender};

use crate::support::{SHORT, Task, spawn, until};

fn steered(target: Duration) -> Builder<usize> {
    let builder = Builder::new().capacity(1000).overflow(Overflow::Fail);
    builder.target_wait(target)
}

/// Returns how many items the queue accepted.
fn fill(tx: &Sender<usize>) -> usize {
    (0..).take_while(|&item| tx.try_send(item).is_ok()).count()
}

#[test]
fn a_first_burst_is_taken_up_to_the_initial_limit_or_the_capacity() {
    for (initial, accepted) in [(1, 1), (40, 40), (usize::MAX, 1000)] {
        let (tx, _rx) = steered(SHORT).initial_limit(initial).build().unwrap();
        assert_eq!(fill(&tx), accepted);
    }
}

#[test]
fn a_slow_receiver_brings_the_initial_limit_down() {
    let (tx, rx) = steered(5 * SHORT).initial_limit(500).build().unwrap();
    (0..50).for_each(|item| tx.send(item).unwrap());
    rx.try_iter().for_each(|_| thread::sleep(SHORT));
    assert!(fill(&tx) <= 10, "{:?}", rx.stats());
}

#[test]
fn waiting_futures_take_a_burst_on_a_cold_queue() {
    let ((tx, rx), task) = (steered(SHORT).build().unwrap(), Task::new());
    let mut futures = Vec::from_iter((0..32).map(|_| rx.recv_async()));
    assert!(
        futures
            .iter_mut()
            .all(|future| task.poll(future).is_pending())
    );
    (0..32).for_each(|item| tx.try_send(item).unwrap());
    assert!(
        futures
            .iter_mut()
            .all(|future| task.poll(future).is_ready())
    );
}

#[test]
fn waiting_threads_and_selects_take_a_burst_on_a_cold_queue() {
    let receive: fn(&Receiver<usize>) = |rx| _ = rx.recv().unwrap();
    let select: fn(&Receiver<usize>) = |rx| {
        let idle = weir_queue::bounded(1);
        let mut cases = [RecvCase::new(rx), RecvCase::new(&idle.1)];
        assert_eq!(Select::new().select(&mut cases), Ok(0));
    };
    for take in [receive, select] {
        let (tx, rx) = steered(SHORT).build().unwrap();
        let threads = vec![rx.clone(); 20]
            .into_iter()
            .map(|rx| spawn(move || take(&rx)));
        let threads = Vec::from_iter(threads);
        until(|| rx.stats().limit >= Some(20));
        (0..20).for_each(|item| tx.try_send(item).unwrap());
        threads.into_iter().for_each(|thread| thread.join());
    }
}

/// Each batch costs more than the target, whatever its size. The queue learns that by comparing the
/// times of batches, so on a loaded machine it takes more of them.
#[test]
fn a_batch_receiver_comes_to_get_whole_batches() {
    let (tx, rx) = steered(SHORT / 2).build().unwrap();
    let mut whole_in_a_row = 0;
    until(|| {
        fill(&tx);
        let taken = rx.recv_batch(&mut Vec::new(), 100).unwrap();
        thread::sleep(SHORT);
        whole_in_a_row = if taken == 100 { whole_in_a_row + 1 } else { 0 };
        whole_in_a_row == 20
    });
}
