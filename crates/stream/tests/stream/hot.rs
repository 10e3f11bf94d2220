//! The hot publisher, and a flow that is shared through one.

use std::convert::Infallible;
use std::time::Duration;

use weir_stream::{Builder, DropReason, Error, Flow, HotPublisher, Overflow, from_queue, range};

use crate::support::*;

fn publisher(capacity: usize) -> HotPublisher<u32, Infallible> {
    HotPublisher::new(capacity).unwrap()
}

#[test]
fn submit_waits_for_a_slow_subscriber() {
    let hot = publisher(16);
    let (probe, producer) = (Probe::on(&hot), hot.clone());
    let done = background(move || {
        (0..100)
            .map(|n| producer.submit(n).unwrap().dropped)
            .sum::<usize>()
    });
    for n in 0..100 {
        eventually(|| hot.subscribers()[0].stats().queued == u64::from(16.min(100 - n)));
        probe.request(1).expect([n]);
    }
    assert_eq!(done(), 0);
    hot.close();
    probe.expect_complete();
}

#[test]
fn offer_drops_what_does_not_fit() {
    let hot = publisher(16);
    let feed = hot.feed();
    let monitor = feed.monitor();
    let probe = Probe::on(feed);
    assert_eq!(
        (0..100)
            .map(|n| hot.offer(n).unwrap().dropped)
            .sum::<usize>(),
        84
    );
    assert_eq!((monitor.stats().queued, monitor.stats().dropped), (16, 84));
    hot.close();
    probe.request(100).expect(0..16).expect_complete();
}

#[test]
fn each_subscriber_has_its_own_buffer_and_policy() {
    let hot = publisher(8);
    let with = |capacity, policy| {
        Probe::on(
            hot.feed_with(Builder::new().capacity(capacity).overflow(policy))
                .unwrap(),
        )
    };
    let (oldest, newest, failing) = (
        with(2, Overflow::DropOldest),
        with(3, Overflow::DropNewest),
        with(4, Overflow::Fail),
    );
    let all = Probe::on(&hot);
    let dropped: Vec<_> = (0..6).map(|n| hot.submit(n).unwrap().dropped).collect();
    assert_eq!(dropped, [0, 0, 1, 2, 3, 2]);
    hot.close();
    oldest.request(9).expect(4..6).expect_complete();
    newest.request(9).expect(0..3).expect_complete();
    failing
        .request(9)
        .expect(0..4)
        .expect_error(Error::Overflow);
    all.request(9).expect(0..6).expect_complete();
}

#[test]
fn a_full_subscriber_does_not_keep_an_item_from_the_others() {
    let hot = publisher(1);
    let (stuck, quick, producer) = (Probe::on(&hot), Probe::on(&hot), hot.clone());
    let done = background(move || {
        (0..2)
            .map(|n| producer.submit(n).unwrap().accepted)
            .sum::<usize>()
    });
    quick.request(2).expect(0..2);
    stuck.cancel();
    assert_eq!(done(), 3);
}

#[test]
fn a_timed_offer_gives_up() {
    let (hot, dropped) = (publisher(1), Log::new());
    let record = dropped.writer();
    let _feed = hot
        .feed_with(
            Builder::new()
                .capacity(1)
                .on_drop(move |n, why| record((n, why))),
        )
        .unwrap();
    let reports =
        finishes(move || [0, 1].map(|n| hot.offer_timeout(n, Duration::from_millis(2)).unwrap()));
    assert_eq!(
        reports.map(|report| (report.accepted, report.dropped)),
        [(1, 0), (0, 1)]
    );
    assert_eq!(dropped.entries(), [(1, DropReason::Overflow)]);
}

#[test]
fn close_does_not_wait_behind_blocked_producers() {
    let hot = publisher(2);
    let feed = hot.feed();
    let monitor = feed.monitor();
    (0..2).for_each(|n| _ = hot.submit(n).unwrap());
    let entered = Log::new();
    let producers = Vec::from_iter((2..10).map(|n| {
        let (hot, enter) = (hot.clone(), entered.writer());
        background(move || {
            enter(n);
            hot.submit(n).unwrap_err().into_inner()
        })
    }));
    eventually(|| entered.len() == 8);
    assert_eq!(monitor.stats().accepted, 2);
    finishes(move || hot.close());
    assert!(producers.into_iter().map(|producer| producer()).eq(2..10));
    assert_eq!(feed.collect(), Ok(vec![0, 1]));
}

#[test]
fn items_that_nobody_hears_are_counted() {
    let hot = publisher(4);
    assert_eq!(hot.submit(0).unwrap().dropped, 1);
    let feed = hot.feed();
    assert_eq!(hot.submit(1).unwrap().dropped, 0);
    drop(feed);
    assert_eq!(hot.offer(2).unwrap().dropped, 1);
    assert_eq!(
        (hot.published(), hot.dropped(), hot.subscribers().len()),
        (3, 2, 0)
    );
}

#[test]
fn an_error_comes_after_the_buffered_items_or_at_once() {
    let hot = HotPublisher::new(4).unwrap();
    let (patient, eager) = (Probe::on(&hot), Probe::on(hot.feed().errors_first()));
    hot.submit(1).unwrap();
    hot.close_with_error("broken");
    hot.close();
    eager.expect_error(Error::Failed("broken"));
    patient
        .expect_nothing_yet()
        .request(1)
        .expect([1])
        .expect_error(Error::Failed("broken"));
    Probe::on(&hot).expect_error(Error::Failed("broken"));
    assert_eq!(hot.offer(2).unwrap_err().into_inner(), 2);
}

#[test]
fn dropping_the_last_handle_completes_the_subscribers() {
    let probe = Probe::on(&publisher(4));
    probe.expect_complete();
}

#[test]
fn a_shared_flow_keeps_to_its_slowest_subscriber() {
    let (pool, made) = (pool(1), Log::new());
    let record = made.writer();
    let shared = range(0..100).inspect(move |&n| record(n)).share(&pool);
    let feed = || Probe::on(shared.feed_with(Builder::new().capacity(4)).unwrap());
    let (fast, slow) = (feed(), feed());
    pool.wait_timeout(PATIENCE).unwrap();
    assert_eq!(made.len(), 0);
    fast.request(u64::MAX).expect(0..5);
    pool.wait_timeout(PATIENCE).unwrap();
    assert_eq!(made.len(), 5);
    slow.request(u64::MAX).expect(0..100).expect_complete();
    fast.expect(5..100).expect_complete();
}

#[test]
fn a_shared_flow_is_cancelled_when_its_last_subscriber_leaves() {
    let pool = pool(1);
    let (sender, receiver) = weir_queue::bounded::<u32>(1);
    let shared = from_queue(receiver).share(&pool);
    let feed = || shared.feed_with(Builder::new().capacity(4)).unwrap();
    let (first, second) = (feed(), feed());
    drop(first);
    assert!(!sender.is_closed());
    drop(second);
    eventually(|| sender.is_closed());
    assert_eq!(
        finishes({
            let late = feed();
            || late.last()
        }),
        Err(Error::Disconnected)
    );
}

#[test]
fn a_shared_flow_does_nothing_until_a_feed_is_consumed() {
    let (pool, made) = (pool(1), Log::new());
    let record = made.writer();
    let source = range(0..100).inspect(move |&n| record(n));
    let shared = source.on_backpressure_drop().share(&pool);
    let feed = shared.feed_with(Builder::new().capacity(100)).unwrap();
    pool.wait_timeout(PATIENCE).unwrap();
    assert_eq!(made.len(), 0);
    assert_eq!(finishes(|| feed.collect()), Ok(Vec::from_iter(0..100)));
}

#[test]
fn the_error_of_a_shared_flow_needs_no_demand() {
    let (pool, hot) = (pool(1), HotPublisher::<u32, _>::new(1).unwrap());
    let shared = hot.feed().share(&pool);
    hot.close_with_error("broken");
    Probe::on(shared.feed_with(Builder::new().capacity(1)).unwrap())
        .expect_error(Error::Failed("broken"));
}
