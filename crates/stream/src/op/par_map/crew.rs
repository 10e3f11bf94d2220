//! The pool's side of `par_map`: runners that take inputs from lanes and leave results there.
//!
//! Each runner has a lane of its own, so in the steady state it touches no cache line that another
//! core wants, and takes one lock per item. A runner whose lane is empty takes from the others, one
//! item at a time, so no item waits behind a long one while a runner is free.
//!
//! No item is left without a runner: the consumer pushes and then looks for a vacant lane, while a
//! runner vacates its lane and then looks at every lane once more. The lock of the lane that was
//! pushed to orders the two, so one of them sees the other.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Waker;

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;
use weir_pool::Submitter;
use weir_pool::raw::{Captured, Turn, capture, spawn_internal};

use crate::Error;
use crate::error::guard;
use crate::op::handler::Handler;
use crate::task::Slice;

/// An item's place in the stream, counted from 0 and wrapping around.
pub(super) type Place = usize;

/// When the consumer wants to be woken.
#[derive(Clone, Copy)]
pub(super) enum WakeAt {
    /// When this item is finished.
    Item(Place),
    /// When any one lane has finished this many more.
    Count(usize),
}

struct Lane<T, U> {
    inputs: VecDeque<(Place, T)>,
    results: Vec<(Place, Result<U, Error>)>,
    wake: Option<(WakeAt, Waker)>,
}

impl<T, U> Lane<T, U> {
    /// Leaves a result, and gives the waker if this is the one that the consumer waits for.
    fn deposit(&mut self, place: Place, result: Result<U, Error>) -> Option<Waker> {
        self.results.push((place, result));
        let finished = self.results.len();
        let due = self.wake.take_if(|(at, _)| match *at {
            WakeAt::Item(wanted) => wanted == place,
            WakeAt::Count(count) => finished >= count,
        });
        due.map(|(_, waker)| waker)
    }
}

type SharedLane<T, U> = CachePadded<Mutex<Lane<T, U>>>;

/// The flags are Relaxed: each is a hint, or is ordered by a lane's lock as its comment says.
pub(super) struct Crew<T, U, F> {
    lanes: Box<[SharedLane<T, U>]>,
    /// The lanes that have no runner.
    vacant: Mutex<Vec<usize>>,
    /// Whether `vacant` has any; written under its lock. The module's comment gives the order.
    has_vacancy: AtomicBool,
    /// A hint that some lane holds a result.
    has_results: AtomicBool,
    /// The pool has refused a turn. Set before every lane's waker is taken under its lock, and
    /// read after the consumer has left its waker there.
    shut_down: AtomicBool,
    pub(super) pool: Submitter,
    /// What the pool captured when the stage was made, for every runner.
    captured: Option<Captured>,
    pub(super) dropped_inputs: Handler<T>,
    pub(super) dropped_results: Handler<U>,
    work: F,
}

impl<T, U, F> Crew<T, U, F> {
    pub(super) fn new(pool: Submitter, width: usize, work: F) -> Self {
        let lane = || Lane {
            inputs: VecDeque::new(),
            results: Vec::new(),
            wake: None,
        };
        Self {
            lanes: (0..width)
                .map(|_| CachePadded::new(Mutex::new(lane())))
                .collect(),
            vacant: Mutex::new((0..width).collect()),
            has_vacancy: AtomicBool::new(true),
            has_results: AtomicBool::new(false),
            shut_down: AtomicBool::new(false),
            captured: capture(&pool),
            pool,
            dropped_inputs: Handler::new(),
            dropped_results: Handler::new(),
            work,
        }
    }

    pub(super) fn width(&self) -> usize {
        self.lanes.len()
    }

    pub(super) fn has_results(&self) -> bool {
        self.has_results.load(Relaxed)
    }

    /// Whether the pool has stopped, and every runner has left its last result.
    pub(super) fn is_shut_down(&self) -> bool {
        self.shut_down.load(Relaxed) && self.vacant.lock().len() == self.width()
    }

    /// Takes every result, and leaves `wake` for the ones to come. `each` runs under a lock.
    pub(super) fn collect(
        &self,
        wake: Option<(WakeAt, &Waker)>,
        mut each: impl FnMut(Place, Result<U, Error>),
    ) {
        self.has_results.store(false, Relaxed);
        for lane in &self.lanes {
            let wake = wake.map(|(at, waker)| (at, waker.clone()));
            let mut lane = lane.lock();
            lane.results
                .drain(..)
                .for_each(|(place, result)| each(place, result));
            let stale = std::mem::replace(&mut lane.wake, wake);
            drop(lane);
            drop(stale);
        }
    }

    /// Discards what has not been started or collected. Results still to come go with the crew.
    pub(super) fn cancel(&self) {
        for lane in &self.lanes {
            let empty = Lane {
                inputs: VecDeque::new(),
                results: Vec::new(),
                wake: None,
            };
            let left = std::mem::replace(&mut *lane.lock(), empty);
            for (_, input) in left.inputs {
                self.dropped_inputs.cancel(input);
            }
            for result in left.results.into_iter().flat_map(|(_, result)| result) {
                self.dropped_results.cancel(result);
            }
        }
    }

    fn occupy(&self) -> Option<usize> {
        let mut vacant = self.vacant.lock();
        self.has_vacancy.store(vacant.len() > 1, Relaxed);
        vacant.pop()
    }

    fn vacate(&self, lane: usize) {
        let mut vacant = self.vacant.lock();
        vacant.push(lane);
        self.has_vacancy.store(true, Relaxed);
    }

    /// The oldest input of this lane, or else of the next lane that has one.
    fn find(&self, own: usize) -> Option<(Place, T)> {
        let (before, from_own) = self.lanes.split_at(own);
        from_own
            .iter()
            .chain(before)
            .find_map(|lane| lane.lock().inputs.pop_front())
    }

    fn stop(&self, own: usize) {
        self.shut_down.store(true, Relaxed);
        self.vacate(own);
        self.wake_consumer();
    }

    fn wake_consumer(&self) {
        if let Some((_, waker)) = self.lanes.iter().find_map(|lane| lane.lock().wake.take()) {
            waker.wake();
        }
    }
}

impl<T, U, F> Drop for Crew<T, U, F> {
    fn drop(&mut self) {
        self.cancel();
    }
}

impl<T, U, F> Crew<T, U, F>
where
    T: Send + 'static,
    U: Send + 'static,
    F: Fn(T) -> U + Send + Sync + 'static,
{
    /// Hands an item to a lane, and starts a runner if one is missing.
    #[inline]
    pub(super) fn push(self: &Arc<Self>, lane: usize, place: Place, item: T) {
        self.lanes[lane].lock().inputs.push_back((place, item));
        if self.has_vacancy.load(Relaxed) {
            if let Some(vacant) = self.occupy() {
                self.queue_runner(vacant);
            }
        }
    }

    fn queue_runner(self: &Arc<Self>, own: usize) {
        let crew = Arc::clone(self);
        spawn_internal(&self.pool, move |turn| match turn {
            Turn::Run => match &crew.captured {
                Some(captured) => captured.around(|| crew.run(own)),
                None => crew.run(own),
            },
            Turn::Stopped => crew.stop(own),
        });
    }

    fn run(self: &Arc<Self>, own: usize) {
        let mut slice = Slice::begin();
        let mut next = self.find(own);
        while let Some((place, item)) = next {
            let result = guard(|| (self.work)(item));
            let spent = slice.count_item();
            let mut lane = self.lanes[own].lock();
            let waker = lane.deposit(place, result);
            next = if spent { None } else { lane.inputs.pop_front() };
            drop(lane);
            if !self.has_results() {
                self.has_results.store(true, Relaxed);
            }
            if let Some(waker) = waker {
                waker.wake();
            }
            if spent {
                return self.queue_runner(own);
            }
            next = next.or_else(|| self.find(own));
        }
        self.vacate(own);
        if self.lanes.iter().any(|lane| !lane.lock().inputs.is_empty()) {
            if let Some(vacant) = self.occupy() {
                self.queue_runner(vacant);
            }
        } else {
            // With nothing left to start, a consumer that waits for many results has no reason to.
            self.wake_consumer();
        }
    }
}
