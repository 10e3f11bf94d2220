//! Counts stay exact past 2^32. That takes a minute even when optimised, so `make test-i686` runs it.
#![cfg(not(loom))]

use weir_pool::Pool;

const BATCH: usize = 1000;
const TOTAL: u64 = (1_u64 << 32).next_multiple_of(BATCH as u64) + 10 * BATCH as u64;

#[test]
#[ignore = "it takes long"]
fn an_unbounded_queue_keeps_its_order_and_its_counts() {
    let ((sender, receiver), mut items) = (weir_queue::unbounded(), Vec::new());
    for first in (0..TOTAL).step_by(BATCH) {
        items.extend(first..first + BATCH as u64);
        sender.send_batch(&mut items).unwrap();
        receiver.recv_batch(&mut items, BATCH).unwrap();
        assert!(items.drain(..).eq(first..first + BATCH as u64));
    }
    let stats = receiver.stats();
    assert_eq!([stats.accepted, stats.delivered], [TOTAL; 2]);
    assert_eq!(stats.queued, 0);
}

/// Its queue is a bounded one, of a size that does not divide 2^32.
#[test]
#[ignore = "it takes long"]
fn a_pool_keeps_its_counts() {
    let (pool, mut tasks) = (Pool::bounded(1, 30 * BATCH).unwrap(), Vec::new());
    for _ in (0..TOTAL).step_by(BATCH) {
        tasks.resize(BATCH, || {});
        pool.submit_batch(&mut tasks).unwrap();
    }
    pool.wait().unwrap();
    let stats = pool.stats();
    assert_eq!([stats.accepted, stats.completed], [TOTAL; 2]);
    assert_eq!([stats.queued, stats.running, stats.dropped], [0; 3]);
}
