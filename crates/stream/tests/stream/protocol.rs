//! The Reactive Streams rules, at both edges.

use std::convert::Infallible;
use std::sync::{Arc, mpsc};
use std::thread;

use weir_stream::{
    Error, Flow, Publisher, Subscriber, Subscription, from_publisher, from_queue, inlet, range,
};

use crate::support::*;

/// Requests `batch` at the start and after every `batch` items, and reports how many it got.
struct Batcher {
    batch: u64,
    received: u64,
    subscription: Option<Arc<dyn Subscription>>,
    /// The lowest and highest address of `on_next`'s frame.
    stack: (usize, usize),
    done: mpsc::Sender<(u64, usize)>,
}

fn run_batcher(flow: impl Publisher<u64>, batch: u64) -> (u64, usize) {
    let (done, result) = mpsc::channel();
    flow.subscribe(Batcher {
        batch,
        received: 0,
        subscription: None,
        stack: (usize::MAX, 0),
        done,
    });
    result.recv_timeout(PATIENCE).unwrap()
}

impl Subscriber<u64> for Batcher {
    fn on_subscribe(&mut self, subscription: Arc<dyn Subscription>) {
        subscription.request(self.batch);
        self.subscription = Some(subscription);
    }

    fn on_next(&mut self, item: u64) {
        let frame = (&raw const item).addr();
        self.stack = (self.stack.0.min(frame), self.stack.1.max(frame));
        self.received += 1;
        assert_eq!(item, self.received);
        if self.received % self.batch == 0 {
            self.subscription.as_ref().unwrap().request(self.batch);
        }
    }

    fn on_error(&mut self, _: Error) {}

    fn on_complete(&mut self) {
        self.done
            .send((self.received, self.stack.1 - self.stack.0))
            .unwrap();
    }
}

#[test]
fn batches_of_ten_over_thirty_items_make_four_requests() {
    let requests = Log::new();
    assert_eq!(
        run_batcher(range(1..=30).on_request(requests.writer()), 10).0,
        30
    );
    assert_eq!(requests.entries(), [10; 4]);
}

#[test]
fn ten_million_requests_inside_on_next_do_not_grow_the_stack() {
    assert_eq!(run_batcher(range(1..=10_000_000), 1), (10_000_000, 0));
}

#[test]
fn the_hook_sees_requests_made_together_one_by_one() {
    let requests = Log::new();
    let probe = Probe::with(
        range(0..).on_request(requests.writer()),
        |&item, subscription| {
            if item == 0 {
                [3, 4, 5].into_iter().for_each(|n| subscription.request(n));
            }
        },
    );
    probe.request(2).expect(0..14).expect_nothing_yet();
    assert_eq!(requests.entries(), [2, 3, 4, 5]);
}

#[test]
fn a_flood_of_requests_adds_up_exactly() {
    let probe = Probe::with(range(0..), |&item, subscription| {
        if item == 0 {
            (0..1000).for_each(|_| subscription.request(2));
        }
    });
    probe.request(1).expect(0..2001).expect_nothing_yet();
}

#[test]
fn demand_past_two_to_the_63_is_unlimited() {
    let (sender, receiver) = weir_queue::unbounded();
    let requests = Log::new();
    let probe = Probe::on(from_queue(receiver).on_request(requests.writer()));
    for _ in 0..5 {
        probe.request(1 << 62);
    }
    probe.request(u64::MAX);
    sender.send(7).unwrap();
    drop(sender);
    probe.expect([7]).expect_complete();
    assert_eq!(requests.entries(), [1 << 62, u64::MAX]);
}

#[test]
fn a_request_for_zero_reaches_on_error() {
    Probe::on(range(0..5))
        .request(1)
        .expect([0])
        .request(0)
        .expect_error(Error::InvalidRequest);
}

#[test]
fn the_end_needs_no_demand() {
    Probe::on(range(0..0)).expect_complete();
    Probe::on(range(0..3))
        .request(3)
        .expect(0..3)
        .expect_complete();
}

#[test]
fn a_cancel_inside_on_next_stops_at_that_item() {
    let made = Log::new();
    let record = made.writer();
    let probe = Probe::with(
        range(0..).inspect(move |&n| record(n)),
        |&item, subscription| {
            if item == 2 {
                subscription.cancel();
            }
        },
    );
    assert_eq!(probe.request(u64::MAX).expect(0..3).signal(), None);
    assert_eq!(made.entries(), [0, 1, 2]);
    probe.request(1).request(0).cancel();
}

#[test]
fn a_panic_in_on_next_reaches_on_error() {
    let probe = Probe::with(range(0..), |&item, _| assert!(item < 2, "too big"));
    probe
        .request(9)
        .expect(0..2)
        .expect_error(panicked("too big"));
}

#[test]
fn requests_from_many_threads_are_all_met() {
    let pool = pool(2);
    let (done, result) = mpsc::channel();
    struct Fan(u32, mpsc::Sender<u32>);
    impl Subscriber<u32> for Fan {
        fn on_subscribe(&mut self, subscription: Arc<dyn Subscription>) {
            for _ in 0..4 {
                let subscription = Arc::clone(&subscription);
                thread::spawn(move || (0..2000).for_each(|_| subscription.request(1)));
            }
        }
        fn on_next(&mut self, item: u32) {
            assert_eq!(item, self.0);
            self.0 += 1;
        }
        fn on_error(&mut self, _: Error) {}
        fn on_complete(&mut self) {
            self.1.send(self.0).unwrap();
        }
    }
    range(0..8000).subscribe(Fan(0, done.clone()));
    range(0..8000).subscribe_on(&pool, Fan(0, done));
    assert_eq!(
        [(); 2].map(|()| result.recv_timeout(PATIENCE).unwrap()),
        [8000; 2]
    );
}

#[test]
fn a_late_item_is_not_delivered_on_the_thread_that_sends_it() {
    let (sender, receiver) = weir_queue::bounded(1);
    let probe = Probe::on(from_queue(receiver).map(|()| thread::current().id()));
    probe.request(1);
    sender.send(()).unwrap();
    assert!(matches!(probe.signal(), Some(Signal::Next(id)) if id != thread::current().id()));
}

#[test]
#[cfg(target_os = "linux")]
fn a_subscriptions_own_thread_blocks_signals() {
    const SIGTERM: u32 = 15;
    let blocks_sigterm = |()| {
        let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
        let mask = status.lines().find_map(|line| line.strip_prefix("SigBlk:"));
        u128::from_str_radix(mask.unwrap().trim(), 16).unwrap() & (1 << (SIGTERM - 1)) != 0
    };
    let (sender, receiver) = weir_queue::bounded(1);
    let probe = Probe::on(from_queue(receiver).map(blocks_sigterm));
    probe.request(1);
    sender.send(()).unwrap();
    probe.expect([true]);
}

/// A user's subscription, which logs each request, and a cancel as `None`.
struct Logged<F>(F);

impl<F: Fn(Option<u64>) + Send + Sync> Subscription for Logged<F> {
    fn request(&self, n: u64) {
        self.0(Some(n));
    }

    fn cancel(&self) {
        self.0(None);
    }
}

#[test]
fn an_inlet_asks_only_for_what_is_wanted_and_fits() {
    let calls = Log::new();
    let (mut inlet, flow) = inlet::<u32, Infallible>(4).unwrap();
    inlet.on_subscribe(Arc::new(Logged(calls.writer())));
    let probe = Probe::on(flow);
    assert_eq!(calls.entries(), []);
    probe.request(1).request(100);
    assert_eq!(calls.entries(), [Some(1), Some(3)]);
    probe.cancel();
    assert_eq!(calls.entries(), [Some(1), Some(3), None]);
    inlet.on_next(1);
    assert_eq!(probe.signal(), None);
}

#[test]
fn an_inlet_cancels_a_second_subscription() {
    let (first, second) = (Log::new(), Log::new());
    let (mut inlet, _flow) = inlet::<u32, Infallible>(4).unwrap();
    inlet.on_subscribe(Arc::new(Logged(first.writer())));
    inlet.on_subscribe(Arc::new(Logged(second.writer())));
    assert_eq!((first.entries(), second.entries()), (vec![], vec![None]));
}

#[test]
fn an_inlet_that_was_dropped_leaves_its_subscription_alone() {
    let calls = Log::new();
    let (mut inlet, flow) = inlet::<u32, Infallible>(4).unwrap();
    inlet.on_subscribe(Arc::new(Logged(calls.writer())));
    drop(inlet);
    assert_eq!(finishes(|| flow.last()), Err(Error::Disconnected));
    assert_eq!(calls.entries(), []);
}

#[test]
fn a_publisher_that_overruns_demand_is_cancelled() {
    let calls = Log::new();
    let (mut inlet, flow) = inlet::<u32, Infallible>(4).unwrap();
    inlet.on_subscribe(Arc::new(Logged(calls.writer())));
    let probe = Probe::on(flow);
    probe.request(1);
    inlet.on_next(1);
    inlet.on_next(2);
    probe.expect([1]).expect_error(Error::Overflow);
    assert_eq!(calls.entries(), [Some(1), None]);
}

#[test]
fn a_publisher_that_drops_its_subscriber_ends_the_flow() {
    struct Careless;
    impl Publisher<u32> for Careless {
        fn subscribe(self, _: impl Subscriber<u32>) {}
    }
    assert_eq!(
        finishes(|| from_publisher(Careless, 4).unwrap().last()),
        Err(Error::Disconnected)
    );
}

#[test]
fn items_and_errors_cross_both_edges() {
    let pool = pool(1);
    let publisher = range(0..)
        .try_map(below(1000))
        .publish_on(&pool, 8)
        .unwrap();
    let probe = Probe::on(from_publisher(publisher, 16).unwrap());
    probe
        .request(u64::MAX)
        .expect(0..1000)
        .expect_error(Error::Failed(1000));
}
