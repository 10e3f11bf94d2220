//! The `on_backpressure` operators, and the queue options that they take.

use std::convert::Infallible;
use std::time::Duration;

use weir_stream::{
    Buffered, Builder, DropReason, Error, Flow, Overflow, from_iter, from_queue, interval, range,
};

use crate::support::*;

#[test]
fn drop_oldest_keeps_the_last_hundred() {
    let buffered = range(1..=5000)
        .on_backpressure_buffer(100, Overflow::DropOldest)
        .unwrap();
    let monitor = buffered.monitor();
    Probe::on(buffered)
        .request(u64::MAX)
        .expect(4901..=5000)
        .expect_complete();
    assert_eq!(
        (monitor.stats().delivered, monitor.stats().dropped),
        (100, 4900)
    );
}

/// Runs 5000 items on a pool, for a consumer that takes its first item and then waits for the rest
/// to have been offered. Gives what it received, and how many were dropped.
fn outrun(
    buffered: Buffered<impl Flow<Item = u32, Error = Infallible> + Send + 'static>,
) -> (Vec<u32>, u64) {
    finishes(move || {
        let pool = pool(1);
        let monitor = buffered.monitor();
        let slow = buffered
            .publish_on(&pool, 1)
            .unwrap()
            .inspect(|_| eventually(|| monitor.stats().accepted == 5000));
        (slow.collect().unwrap(), monitor.stats().dropped)
    })
}

#[test]
fn every_item_is_received_or_dropped() {
    let (received, dropped) = outrun(
        range(1..=5000)
            .on_backpressure_buffer(100, Overflow::DropOldest)
            .unwrap(),
    );
    assert_eq!(
        (received.last(), received.len() as u64 + dropped),
        (Some(&5000), 5000)
    );
    assert!(received.len() <= 102);

    let (received, dropped) = outrun(range(1..=5000).on_backpressure_drop());
    assert_eq!((received[0], received.len() as u64 + dropped), (1, 5000));
    assert!(received.len() <= 2);
}

#[test]
fn drop_passes_exactly_what_was_requested() {
    let (sender, receiver) = weir_queue::unbounded();
    let dropping = from_queue(receiver).on_backpressure_drop();
    let monitor = dropping.monitor();
    let probe = Probe::on(dropping);
    probe.request(10);
    (1..=5000).for_each(|n| sender.send(n).unwrap());
    drop(sender);
    probe.expect(1..=10).expect_complete();
    let stats = monitor.stats();
    assert_eq!(
        (stats.accepted, stats.delivered, stats.dropped),
        (5000, 10, 4990)
    );
}

#[test]
fn latest_keeps_one_and_asks_without_limit() {
    let requests = Log::new();
    let probe = Probe::on(
        range(0..100)
            .on_request(requests.writer())
            .on_backpressure_latest(),
    );
    probe
        .expect_nothing_yet()
        .request(5)
        .expect([99])
        .expect_complete();
    assert_eq!(requests.entries(), [u64::MAX]);
}

#[test]
fn overflow_fails_after_the_buffered_items_or_at_once() {
    let failing = || {
        range(0..)
            .on_backpressure_buffer(3, Overflow::Fail)
            .unwrap()
    };
    Probe::on(failing())
        .expect_nothing_yet()
        .request(3)
        .expect(0..3)
        .expect_error(Error::Overflow);
    Probe::on(failing().errors_first()).expect_error(Error::Overflow);
    Probe::on(range(0..).on_backpressure_error()).expect_error(Error::Overflow);
}

#[test]
fn a_consumer_that_keeps_up_loses_nothing() {
    assert_eq!(
        range(0..5000).on_backpressure_error().collect(),
        Ok(Vec::from_iter(0..5000))
    );
    assert!(
        range(0..5000)
            .on_backpressure_drop()
            .into_iter()
            .eq((0..5000).map(Ok))
    );
}

#[test]
fn block_pauses_upstream_at_the_capacity() {
    let made = Log::new();
    let record = made.writer();
    let probe = Probe::on(
        range(0..)
            .inspect(move |&n| record(n))
            .on_backpressure_buffer(5, Overflow::Block)
            .unwrap(),
    );
    assert_eq!(made.len(), 5);
    probe.request(7).expect(0..7);
    assert_eq!(made.len(), 12);
}

#[test]
fn an_endless_source_still_lets_items_through() {
    let pool = pool(1);
    let probe = Probe::on(
        range(0_u64..)
            .on_backpressure_latest()
            .publish_on(&pool, 1)
            .unwrap()
            .take(5),
    );
    probe.request(5);
    assert_eq!(std::iter::from_fn(|| probe.signal()).count(), 6);
}

#[test]
fn the_handler_gets_each_undelivered_item_once_with_its_reason() {
    let dropped = Log::new();
    let record = dropped.writer();
    let buffer = Builder::new()
        .capacity(3)
        .overflow(Overflow::DropNewest)
        .on_drop(move |n, why| record((n, why)));
    let probe = Probe::on(range(0..5).on_backpressure_buffer_with(buffer).unwrap());
    probe.request(1).expect([0]).cancel();
    let (overflow, cancelled) = (DropReason::Overflow, DropReason::Cancelled);
    assert_eq!(
        dropped.entries(),
        [(3, overflow), (4, overflow), (1, cancelled), (2, cancelled)]
    );
}

#[test]
fn a_buffer_can_be_limited_by_weight() {
    let weighed = |policy| {
        let buffer = Builder::new()
            .capacity(100)
            .overflow(policy)
            .max_weight(10, |&weight| weight);
        Probe::on(
            from_iter([4, 5, 6, 3, 11])
                .on_backpressure_buffer_with(buffer)
                .unwrap(),
        )
    };
    weighed(Overflow::DropOldest)
        .request(9)
        .expect([6, 3])
        .expect_error(Error::TooHeavy);
    weighed(Overflow::Block)
        .request(9)
        .expect([4, 5, 6, 3])
        .expect_error(Error::TooHeavy);
}

#[test]
fn an_item_that_waited_too_long_is_not_delivered() {
    let max_wait = Duration::from_millis(2);
    let buffered = range(0..3)
        .on_backpressure_buffer_with(Builder::new().capacity(9).max_wait(max_wait))
        .unwrap();
    let monitor = buffered.monitor();
    let probe = Probe::on(buffered);
    finishes(move || interval(2 * max_wait).unwrap().take(1).last()).unwrap();
    probe.request(9).expect_complete();
    assert_eq!(monitor.stats().dropped_expired, 3);
}

#[test]
fn a_target_wait_keeps_a_buffer_short_without_loss() {
    let buffer = Builder::new()
        .capacity(10_000)
        .target_wait(Duration::from_millis(1));
    let buffered = range(0..10_000)
        .on_backpressure_buffer_with(buffer)
        .unwrap();
    let monitor = buffered.monitor();
    let probe = Probe::on(buffered);
    assert!(monitor.stats().queued < 1000);
    probe.request(u64::MAX).expect(0..10_000).expect_complete();
}

#[test]
fn a_buffer_takes_a_first_burst_up_to_its_initial_limit() {
    let buffer = Builder::new().capacity(1000).overflow(Overflow::DropNewest);
    let buffer = buffer
        .target_wait(Duration::from_secs(3600))
        .initial_limit(40);
    let buffered = range(0..100).on_backpressure_buffer_with(buffer).unwrap();
    let monitor = buffered.monitor();
    let probe = Probe::on(buffered);
    assert_eq!((monitor.stats().queued, monitor.stats().dropped), (40, 60));
    probe.request(u64::MAX).expect(0..40).expect_complete();
}

#[test]
fn a_consumer_that_asks_again_at_once_is_not_outrun() {
    let odd = range(0..10).on_backpressure_drop().filter(|n| n % 2 == 1);
    assert_eq!(
        odd.into_iter().collect::<Result<_, _>>(),
        Ok(vec![1, 3, 5, 7, 9])
    );

    let batched = range(0..10).on_backpressure_error().limit_rate(3).unwrap();
    assert_eq!(batched.collect(), Ok(Vec::from_iter(0..10)));
}
