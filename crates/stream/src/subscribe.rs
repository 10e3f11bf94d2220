//! The publisher's side of the Reactive Streams rules, written once for every flow.
//!
//! The [`Driver`] keeps the rules on order: one thread at a time runs the consumer (1.3), and a
//! request made inside `on_next` only marks it for another step (3.3).

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Waker;

use parking_lot::Mutex;
use weir_pool::Submitter;
use weir_queue::raw::contain;

use crate::driver::{Consumer, Driver, Next};
use crate::error::guard;
use crate::pull::{End, Step, add, break_if, spend};
use crate::slice::Slice;
use crate::{Error, Flow, Publisher, Subscriber, Subscription};

/// Requests go upstream one by one, so that `on_request` sees each. Past this many that are still
/// waiting to go they are added together, so that requesting takes no more memory.
const SEPARATE_REQUESTS: usize = 64;

impl<S: Flow + Send + 'static> Publisher<S::Item, S::Error> for S {
    fn subscribe(self, subscriber: impl Subscriber<S::Item, S::Error>) {
        let pool = self.setting().pool;
        subscribe(self, pool, subscriber);
    }
}

pub(crate) fn subscribe<S, U>(flow: S, pool: Option<Submitter>, subscriber: U)
where
    S: Flow + Send + 'static,
    U: Subscriber<S::Item, S::Error>,
{
    let driver = Driver::new(pool, flow.setting().stops);
    let link = Arc::new(Link {
        driver: Arc::clone(&driver),
        requests: Mutex::default(),
        has_requests: AtomicBool::new(false),
    });
    let mut delivery = Delivery {
        flow: Some(flow),
        subscriber,
        link: Arc::clone(&link),
        demand: 0,
    };
    if let Err(panic) = guard(|| delivery.subscriber.on_subscribe(link)) {
        delivery.end(Err(panic));
        driver.cancel();
    }
    driver.start(Box::new(delivery));
}

/// The subscription that a flow hands out.
struct Link {
    driver: Arc<Driver>,
    /// Requests that are not yet part of the demand. A request for zero ends the stream, so it
    /// replaces all others, and none is added after it.
    requests: Mutex<VecDeque<u64>>,
    /// Whether `requests` holds any. Relaxed: it is written under that lock, and the step that a
    /// request causes is ordered after it by the driver's lock.
    has_requests: AtomicBool,
}

impl Link {
    fn next_request(&self) -> Option<u64> {
        if !self.has_requests.load(Relaxed) {
            return None;
        }
        let mut requests = self.requests.lock();
        self.has_requests.store(requests.len() > 1, Relaxed);
        requests.pop_front()
    }
}

impl Subscription for Link {
    fn request(&self, n: u64) {
        {
            let mut requests = self.requests.lock();
            let crowded = requests.len() == SEPARATE_REQUESTS;
            match requests.back_mut() {
                Some(0) => {}
                _ if n == 0 => *requests = [0].into(),
                Some(last) if crowded => *last = add(*last, n),
                _ => requests.push_back(n),
            }
            self.has_requests.store(true, Relaxed);
        }
        self.driver.resume();
    }

    fn cancel(&self) {
        self.driver.cancel();
    }
}

struct Delivery<S, U> {
    /// Declared first, so that on a cancel too the subscriber is the last to be dropped.
    flow: Option<S>,
    subscriber: U,
    link: Arc<Link>,
    demand: u64,
}

impl<S: Flow, U: Subscriber<S::Item, S::Error>> Delivery<S, U> {
    fn end(&mut self, end: End<S::Error>) -> Next {
        let flow = self.flow.take();
        let end = end.and(guard(|| drop(flow)));
        if !self.link.driver.is_cancelled() {
            contain(|| match end {
                Ok(()) => self.subscriber.on_complete(),
                Err(error) => self.subscriber.on_error(error),
            });
        }
        Next::Done
    }
}

impl<S: Flow + Send, U: Subscriber<S::Item, S::Error>> Consumer for Delivery<S, U> {
    fn step(&mut self, driver: &Driver, waker: &Waker, slice: &mut Slice) -> Next {
        match self.link.next_request() {
            Some(0) => return self.end(Err(Error::InvalidRequest)),
            Some(n) => self.demand = add(self.demand, n),
            None => {}
        }
        let Self {
            flow: Some(flow),
            subscriber,
            link,
            demand,
        } = self
        else {
            return Next::Done;
        };
        let step = guard(|| {
            flow.pull(waker, *demand, |item| {
                if driver.has_reported_cancel() {
                    return ControlFlow::Break(());
                }
                *demand = spend(*demand, 1);
                subscriber.on_next(item);
                // Stopping for a new request keeps a stage from dropping what is now wanted.
                break_if(
                    driver.is_ending() || link.has_requests.load(Relaxed) || slice.count_item(),
                )
            })
        });
        match step {
            Ok(_) if driver.is_stopping() => self.end(Err(Error::ShutDown)),
            Ok(Step::Pending) if !link.has_requests.load(Relaxed) => Next::Wait,
            Ok(Step::More | Step::Pending) => Next::Again,
            Ok(Step::Done(end)) => self.end(end),
            Err(panic) => self.end(Err(panic)),
        }
    }

    fn shut_down(&mut self) {
        self.end(Err(Error::ShutDown));
    }
}
