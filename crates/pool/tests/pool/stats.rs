//! The counters and measurements.

use std::thread::sleep;
use std::time::{Duration, Instant};

use weir_pool::{Overflow, Pool, Stats};

use crate::rig::{BRIEF, POLICIES, Rig, quiet_panic, sized};

#[test]
fn a_new_pool_shows_only_its_size() {
    let mut expected = Stats::default();
    (expected.workers, expected.limit) = (2, Some(1024));
    assert_eq!(Rig::new(Pool::builder().workers(2)).stats(), expected);
    assert_eq!(Pool::unbounded(1).unwrap().stats().limit, None);
}

#[test]
fn each_fate_has_its_counter_which_outlasts_the_shutdown() {
    let rig = Rig::new(sized(1, 5).overflow(Overflow::DropNewest));
    let (first, second) = (rig.occupy(1), rig.gate());
    rig.submit(|| quiet_panic(())).unwrap();
    let expired = rig.task().deadline(Instant::now() - BRIEF);
    expired.submit(|| {}).unwrap();
    rig.submit(second.task()).unwrap();
    rig.queue(0..5);
    first.open();
    second.await_arrivals(1);
    rig.shutdown_now_timeout(Duration::ZERO).unwrap_err();
    rig.submit(|| {}).unwrap_err();

    let s = rig.stats();
    assert_eq!((s.accepted, s.rejected, s.peak), (9, 1, 5));
    assert_eq!((s.completed, s.failed, s.running, s.queued), (2, 1, 1, 0));
    let by_reason = (s.dropped_overflow, s.dropped_expired, s.dropped_cancelled);
    assert_eq!((s.dropped, by_reason), (6, (3, 1, 2)));

    second.open();
    let last = rig.finish();
    assert_eq!((last.completed, last.failed, last.peak), (3, 1, 5));
    assert_eq!((last.dropped_overflow, last.dropped_expired), (3, 1));
    assert_eq!((last.dropped_cancelled, last.limit), (2, Some(5)));
}

#[test]
fn snapshots_of_a_busy_pool_never_underflow_or_go_back() {
    for overflow in POLICIES {
        let rig = Rig::new(sized(2, 4).overflow(overflow));
        let submitter = rig.outside(|pool, _| (0..5000).for_each(|_| drop(pool.submit(|| {}))));
        let mut before = [0; 4];
        while !submitter.is_finished() {
            let s = rig.stats();
            assert!(s.queued.max(s.running) <= s.accepted, "{s:?}");
            assert_eq!(s.accepted, s.completed + s.dropped + s.queued + s.running);
            let now = [s.accepted, s.rejected, s.completed, s.dropped];
            assert!(now.iter().zip(before).all(|(&now, before)| now >= before));
            before = now;
        }
        let stats = rig.finish();
        assert_eq!(stats.accepted + stats.rejected, 5000);
    }
}

#[test]
fn even_a_few_slow_tasks_give_wait_and_run_times() {
    let (start, rig) = (Instant::now(), Rig::new(sized(1, 10)));
    let gate = rig.occupy(1);
    for _ in 0..5 {
        rig.submit(|| sleep(BRIEF)).unwrap();
        sleep(BRIEF);
    }
    gate.open();
    let stats = rig.finish();
    for times in [stats.wait, stats.run] {
        let rising = [BRIEF * 9 / 10, times.p50, times.p90, times.p99, times.max];
        assert!(
            rising.is_sorted() && times.max <= start.elapsed(),
            "{times:?}"
        );
    }
}

#[test]
fn blocked_time_includes_submitters_still_waiting_and_then_stands_still() {
    let (rig, gate) = Rig::full(Overflow::Block, 1);
    assert_eq!(rig.stats().blocked, Duration::ZERO);
    let blocked = rig.outside(|pool, _| pool.submit(|| {}).is_ok());
    crate::rig::eventually(|| rig.stats().blocked > BRIEF);
    gate.open();
    assert!(blocked.join().unwrap());
    assert_eq!(rig.stats().blocked, rig.finish().blocked);
}
