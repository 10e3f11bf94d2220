//! Each source, and that none runs ahead of demand.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use futures::StreamExt;
use weir_stream::{Flow, from_queue, from_stream, generate, interval, range};

use crate::support::*;

#[test]
fn a_generator_and_its_consumer_alternate() {
    let order = RefCell::new(String::new());
    let source = generate(|| {
        order.borrow_mut().push('p');
        Some(())
    });
    source
        .take(3)
        .for_each(|()| order.borrow_mut().push('c'))
        .unwrap();
    assert_eq!(*order.borrow(), "pcpcpc");
}

#[test]
fn a_range_reaches_the_largest_number() {
    assert_eq!(range(u8::MAX - 1..=u8::MAX).collect(), Ok(vec![254, 255]));
}

#[test]
fn a_panic_in_a_generator_comes_after_its_items() {
    let mut items = vec![2, 1];
    let source = generate(move || Some(items.pop().expect("dry")));
    Probe::on(source.chunks(5).unwrap())
        .request(9)
        .expect([vec![1, 2]])
        .expect_error(panicked("dry"));
}

#[test]
fn a_stream_is_polled_only_on_demand() {
    let polled = Log::new();
    let record = polled.writer();
    let probe = Probe::on(from_stream(
        futures::stream::iter(0..).inspect(move |&n| record(n)),
    ));
    assert_eq!(polled.len(), 0);
    probe.request(3).expect(0..3);
    assert_eq!(polled.entries(), [0, 1, 2]);
}

#[test]
fn a_source_that_needs_tokio_runs_on_its_consumers_task() {
    let items = finishes(|| {
        let pool = pool(2);
        let sleepy = futures::stream::iter(0..20).then(|n| async move {
            tokio::time::sleep(Duration::from_millis(1)).await;
            n
        });
        let flow = from_stream(sleepy)
            .on_backpressure_latest()
            .par_map(&pool, 32, |n| n * 2)
            .unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .build()
            .unwrap();
        let task = runtime.spawn(flow.into_stream().map(Result::unwrap).collect::<Vec<u32>>());
        runtime.block_on(task).unwrap()
    });
    assert_eq!(items, Vec::from_iter((0..40).step_by(2)));
}

#[test]
fn a_queue_keeps_what_is_not_wanted() {
    let (sender, receiver) = weir_queue::bounded(8);
    (0..5).for_each(|n| sender.send(n).unwrap());
    let probe = Probe::on(from_queue(receiver));
    probe.request(2).expect(0..2);
    assert_eq!(sender.len(), 3);
    sender.close();
    probe.request(3).expect(2..5).expect_complete();
}

#[test]
fn a_flow_without_demand_leaves_a_shared_queue_to_the_others() {
    let (sender, receiver) = weir_queue::bounded(8);
    let (other_sender, other) = weir_queue::bounded(8);
    // The merge waits on both queues, and then the other meets all of its demand.
    let probe = Probe::on(from_queue(receiver.clone()).merge(from_queue(other)));
    probe.request(1);
    other_sender.send(1).unwrap();
    probe.expect([1]);
    let rival = Probe::on(from_queue(receiver));
    rival.request(1);
    sender.send(2).unwrap();
    rival.expect([2]);
}

#[test]
fn an_interval_never_ticks_early() {
    let (period, start) = (Duration::from_millis(5), Instant::now());
    let ticks: Vec<Instant> =
        finishes(move || interval(period).unwrap().take(4).collect().unwrap());
    assert!(start.elapsed() >= 4 * period);
    assert!(ticks[0] >= start + period && ticks.windows(2).all(|pair| pair[1] >= pair[0] + period));
}

#[test]
fn an_idle_merge_or_future_keeps_no_thread_from_a_shared_queue() {
    let receives: [fn(weir_queue::Receiver<u64>) -> Option<u64>; 2] = [
        |rx| rx.recv().ok(),
        |rx| from_queue(rx).into_iter().next()?.ok(),
    ];
    for receive in receives {
        let (tx, rx) = weir_queue::bounded(4);
        // It waits on the queue, and is left so once the other source has given its items.
        let mut idle = from_queue(rx.clone()).merge(range(0..2)).into_iter();
        assert_eq!(idle.by_ref().take(2).count(), 2);
        let mut parked = rx.recv_async();
        assert!(futures::FutureExt::now_or_never(&mut parked).is_none());
        for item in 0..20 {
            let rx = rx.clone();
            let received = background(move || receive(rx));
            // Either order is right, but only this one tests the wake-up.
            std::thread::sleep(Duration::from_millis(2));
            tx.send(item).unwrap();
            assert_eq!(received(), Some(item));
            assert!(futures::FutureExt::now_or_never(&mut parked).is_none());
        }
    }
}
