//! The pool's side of `par_map`: runners that take inputs, and leave what comes of them in an outbox
//! each. A runner is a series of turns on the pool, and ends when there is no input.
//!
//! **No input is left without a runner.** Whoever pushes one then looks for a vacant outbox, while a
//! runner vacates its outbox and then looks at the inputs once more. Each has a `SeqCst` fence between
//! its two steps, so one of them sees the other.
//!
//! **Every item is accounted for.** A runner gives an item up, to its outbox or back to a queue, only
//! under the lock of an outbox that is open. [`Runners::close`] closes the outboxes and then empties
//! the queues, so each item is found either by it or by the runner that has it.
//!
//! **The user's closures go with the stage.** A runner holds the [`Work`] only while it holds an item,
//! so once every outcome is in an outbox, the stage is the only owner.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, fence};
use std::task::{Wake, Waker};
use std::time::Instant;

use crossbeam_utils::CachePadded;
use parking_lot::{Mutex, MutexGuard};
use weir_pool::Submitter;
use weir_pool::raw::{Captured, Turn, capture, is_stopping, max_workers, origin, spawn_internal};
use weir_queue::raw::{Alarm, contain};

use super::inputs::Inputs;
use super::keys::Line;
use super::work::{Done, Input, Work};
use crate::op::concurrent::{Outcome, Place, Policy};
use crate::slice::Slice;
use crate::stop::Stop;

/// When the consumer wants to be woken, apart from a failure.
#[derive(Clone, Copy)]
pub(super) enum WakeAt {
    /// When this item is finished.
    Item(Place),
    /// When any one runner has finished this many more.
    Count(usize),
}

struct Outbox<U, X> {
    outcomes: Vec<(Place, Outcome<U, X>)>,
    wake_at: Option<WakeAt>,
    /// The input queue to which this runner last passed a *follower*: the next item of a key whose
    /// previous item it had finished.
    last_queue: usize,
    is_closed: bool,
}

impl<U, X> Outbox<U, X> {
    /// Leaves an outcome, and says whether to wake the consumer.
    #[inline]
    fn put(&mut self, place: Place, outcome: Outcome<U, X>) -> bool {
        let has_failed = outcome.is_err();
        self.outcomes.push((place, outcome));
        let due = self.wake_at.take_if(|at| match *at {
            WakeAt::Item(wanted) => wanted == place,
            WakeAt::Count(count) => self.outcomes.len() >= count,
        });
        due.is_some() || has_failed
    }
}

/// The inputs that wait for their next attempt. The alarm is set for the first.
struct Delayed<T> {
    inputs: BTreeMap<(Instant, Place), Input<T>>,
    alarm: Alarm,
}

type Padded<T> = CachePadded<Mutex<T>>;

type SharedWork<T, U, F, X> = Arc<Work<T, U, F, X>>;

/// The input that a runner will attempt next.
type Held<T, U, F, X> = (SharedWork<T, U, F, X>, Input<T>);

pub(super) struct Runners<T, U, F, X> {
    inputs: Inputs<Input<T>>,
    delayed: Mutex<Delayed<T>>,
    outboxes: Box<[Padded<Outbox<U, X>>]>,
    /// `None` once the stage has been dropped.
    work: Padded<Option<SharedWork<T, U, F, X>>>,
    /// The consumer's, while it sleeps. It is left here before the consumer looks for outcomes.
    waker: Mutex<Option<Waker>>,
    /// The outboxes that have no runner.
    vacant: Mutex<Vec<usize>>,
    /// Whether `vacant` has any; written under its lock. Relaxed: the fences order it.
    has_vacancy: AtomicBool,
    /// A hint that some outbox holds an outcome, and so Relaxed.
    has_outcomes: CachePadded<AtomicBool>,
    /// The pool has refused a turn or cancelled an item, or no timer thread could be started for a
    /// retry. Relaxed: it is set before `waker` is taken under its lock, and read after the
    /// consumer has left it there.
    shut_down: AtomicBool,
    /// The first place whose result a failure has made useless. Release pairs with Acquire, so a step
    /// that is cancelled also sees what led to that.
    cutoff: AtomicU64,
    ordered: bool,
    /// Raised when the consumer wants nothing more.
    pub(super) stop: Stop,
    /// Raised then too, and by a failure.
    pub(super) upstream_stop: Stop,
    pub(super) pool: Submitter,
    /// What the pool captured when the stage was made, for every runner.
    captured: Option<Captured>,
}

impl<T, U, F, X> Runners<T, U, F, X> {
    pub(super) fn new(
        pool: &Submitter,
        limit: usize,
        ordered: bool,
        upstream_stop: Stop,
        work: Work<T, U, F, X>,
    ) -> Self {
        let width = max_workers(pool).clamp(1, limit);
        let outbox = |_| {
            CachePadded::new(Mutex::new(Outbox {
                outcomes: Vec::new(),
                wake_at: None,
                last_queue: 0,
                is_closed: false,
            }))
        };
        Self {
            inputs: Inputs::new(width),
            delayed: Mutex::new(Delayed {
                inputs: BTreeMap::new(),
                alarm: Alarm::new(origin(pool)),
            }),
            outboxes: (0..width).map(outbox).collect(),
            work: Mutex::new(Some(Arc::new(work))).into(),
            waker: Mutex::new(None),
            vacant: Mutex::new((0..width).collect()),
            has_vacancy: AtomicBool::new(true),
            has_outcomes: CachePadded::default(),
            shut_down: AtomicBool::new(false),
            cutoff: AtomicU64::new(Place::MAX),
            ordered,
            stop: Stop::with_upstream(vec![upstream_stop.clone()]),
            upstream_stop,
            pool: pool.clone(),
            captured: capture(pool),
        }
    }

    /// Changes the options of a stage that has not started.
    pub(super) fn configure<R>(&self, change: impl FnOnce(&mut Policy<T, U, X>) -> R) -> R {
        let mut work = self.work.lock();
        let work = work.as_mut().and_then(Arc::get_mut);
        change(
            &mut work
                .expect("an end consumes the stage that it starts")
                .policy,
        )
    }

    /// Accounts for an item that could not be started.
    pub(super) fn discard_input(&self, item: T) {
        let work = self.work.lock().clone();
        if let Some(work) = work {
            work.policy.dropped_inputs.cancel(item);
        }
    }

    pub(super) fn width(&self) -> usize {
        self.outboxes.len()
    }

    #[inline]
    pub(super) fn has_outcomes(&self) -> bool {
        self.has_outcomes.load(Relaxed)
    }

    /// Whether the pool has stopped, and every runner has left its last outcome.
    pub(super) fn is_shut_down(&self) -> bool {
        self.shut_down.load(Relaxed) && self.vacant.lock().len() == self.width()
    }

    /// Sets whom to wake. A `wake_at` then has to be left with [`collect`](Self::collect).
    pub(super) fn set_waker(&self, waker: Option<Waker>) {
        let stale = std::mem::replace(&mut *self.waker.lock(), waker);
        drop(stale);
    }

    /// Takes every outcome, and leaves `wake_at` for the ones to come.
    pub(super) fn collect(&self, wake_at: Option<WakeAt>, into: &mut Vec<(Place, Outcome<U, X>)>) {
        self.has_outcomes.store(false, Relaxed);
        let outboxes = self.outboxes.iter().map(|outbox| outbox.lock());
        let empty = |mut outbox: MutexGuard<'_, Outbox<U, X>>| {
            into.append(&mut outbox.outcomes);
            outbox.wake_at = wake_at;
        };
        if self.ordered {
            outboxes.for_each(empty);
        } else {
            // All at one moment, so that no outcome is taken without those that came before it.
            Vec::from_iter(outboxes).into_iter().for_each(empty);
        }
    }

    /// Discards `results`, all that the runners do not hold just now, and what `in_line` then gives.
    pub(super) fn close(
        &self,
        results: impl Iterator<Item = U>,
        in_line: impl FnOnce() -> Vec<(Place, T)>,
    ) {
        self.stop.raise();
        let Some(work) = self.work.lock().take() else {
            return;
        };
        let mut outcomes = Vec::new();
        for outbox in &self.outboxes {
            let mut outbox = outbox.lock();
            outbox.is_closed = true;
            outcomes.append(&mut outbox.outcomes);
        }
        let delayed = Delayed {
            inputs: BTreeMap::new(),
            alarm: Alarm::default(),
        };
        let delayed = std::mem::replace(&mut *self.delayed.lock(), delayed);
        let queued = std::iter::from_fn(|| self.inputs.pop(0));
        let mut inputs = in_line();
        inputs.extend((delayed.inputs.into_values().chain(queued)).map(|it| (it.place, it.item)));
        inputs.sort_unstable_by_key(|&(place, _)| place);

        let policy = &work.policy;
        let uncollected = outcomes.into_iter().filter_map(|(_, it)| it.ok().flatten());
        (results.chain(uncollected)).for_each(|result| policy.dropped_results.cancel(result));
        (inputs.into_iter()).for_each(|(_, item)| policy.dropped_inputs.cancel(item));
        self.set_waker(None);
    }

    /// Whether the result of the item at `place` would be discarded.
    #[inline]
    fn is_unwanted(&self, place: Place) -> bool {
        place >= self.cutoff.load(Acquire) || self.stop.is_raised() || is_stopping(&self.pool)
    }

    /// Cancels the items that a failure at `place` has made useless.
    fn cut_off(&self, place: Place) {
        let first = if self.ordered { place } else { 0 };
        self.cutoff.fetch_min(first, Release);
    }

    fn occupy(&self) -> Option<usize> {
        let mut vacant = self.vacant.lock();
        self.has_vacancy.store(vacant.len() > 1, Relaxed);
        vacant.pop()
    }

    fn vacate(&self, own: usize) {
        let mut vacant = self.vacant.lock();
        vacant.push(own);
        self.has_vacancy.store(true, Relaxed);
    }

    fn wake_consumer(&self) {
        let waker = self.waker.lock().take();
        waker.into_iter().for_each(weir_queue::raw::wake);
    }
}

impl<T, U, F, X> Runners<T, U, F, X>
where
    T: Send + 'static,
    U: Send + 'static,
    F: Send + Sync + 'static,
    X: Send + 'static,
{
    #[inline]
    pub(super) fn push(self: &Arc<Self>, to: usize, input: Input<T>) {
        self.inputs.push(to, input);
        self.start_runner();
    }

    /// Starts a runner if one is missing. It follows every push.
    #[inline]
    fn start_runner(self: &Arc<Self>) {
        fence(SeqCst);
        if self.has_vacancy.load(Relaxed) {
            if let Some(vacant) = self.occupy() {
                self.queue_turn(vacant);
            }
        }
    }

    fn queue_turn(self: &Arc<Self>, own: usize) {
        let this = Arc::clone(self);
        spawn_internal(&self.pool, move |turn| match (turn, &this.captured) {
            (Turn::Run, Some(captured)) => captured.around(|| this.run(own)),
            (Turn::Run, None) => this.run(own),
            (Turn::Stopped, _) => {
                this.shut_down.store(true, Relaxed);
                this.vacate(own);
                this.wake_consumer();
            }
        });
    }

    fn run(self: &Arc<Self>, own: usize) {
        let mut slice = Slice::begin();
        let mut held = self.take_first(own);
        while let Some((work, input)) = held {
            let done = work.attempt(input, |place| self.is_unwanted(place));
            let is_spent = slice.count_item();
            held = self.hand_in(own, work, done, !is_spent);
            if is_spent {
                return self.queue_turn(own);
            }
        }
        self.vacate(own);
        fence(SeqCst);
        if self.inputs.is_empty() {
            // With nothing left to start, a consumer that waits for many results has no reason to.
            self.wake_consumer();
        } else if self.work.lock().is_some() {
            self.start_runner();
        }
    }

    /// Takes a turn's first input. It holds the lock of `work` meanwhile, so that no input leaves
    /// the queue once the stage has gone, when there is no drop handler for it.
    fn take_first(&self, own: usize) -> Option<Held<T, U, F, X>> {
        let work = self.work.lock();
        let (work, input) = (work.as_ref()?, self.inputs.pop(own)?);
        Some((Arc::clone(work), input))
    }

    /// Puts what came of an attempt in the runner's outbox, or among the delayed inputs if the item
    /// is to be retried. Takes the next input if the runner `wants_more`.
    #[inline(always)]
    fn hand_in(
        self: &Arc<Self>,
        own: usize,
        work: SharedWork<T, U, F, X>,
        done: Done<T, U, X>,
        wants_more: bool,
    ) -> Option<Held<T, U, F, X>> {
        let has_failed = match done {
            Done::Settled(place, Err(_), _) => {
                self.cut_off(place);
                true
            }
            _ => false,
        };
        let mut next = wants_more.then(|| self.inputs.pop(own)).flatten();
        let mut outbox = self.outboxes[own].lock();
        if outbox.is_closed {
            drop(outbox);
            contain(|| work.discard(done, next));
            return None;
        }
        let (mut must_wake, mut has_pushed) = (false, false);
        match done {
            Done::Settled(place, outcome, line) => {
                must_wake = outbox.put(place, outcome);
                match line.and_then(Line::advance) {
                    None => {}
                    follower if wants_more && next.is_none() => next = follower,
                    // It goes behind the other keys' items, which a long line must not hold up. It does
                    // so in each queue in turn, since one may belong to a runner that has a slow item.
                    Some(follower) => {
                        outbox.last_queue = (outbox.last_queue + 1) % self.width();
                        self.inputs.push(outbox.last_queue, follower);
                        has_pushed = true;
                    }
                }
            }
            Done::Again(time, input) => self.delay(time, input),
            // The consumer would otherwise wait for it for ever. This runner wakes it as it ends.
            Done::Discarded if is_stopping(&self.pool) => self.shut_down.store(true, Relaxed),
            Done::Discarded => {}
        }
        // `close` holds the work until it has had this lock, so no user's destructor runs here.
        let held = next.map(|input| (work, input));
        drop(outbox);

        if !self.has_outcomes() {
            self.has_outcomes.store(true, Relaxed);
        }
        if has_failed {
            self.upstream_stop.raise();
        }
        if has_pushed {
            self.start_runner();
        }
        if must_wake {
            self.wake_consumer();
        }
        held
    }

    #[cold]
    fn delay(self: &Arc<Self>, time: Instant, input: Input<T>) {
        let mut delayed = self.delayed.lock();
        delayed.inputs.insert((time, input.place), input);
        self.set_alarm(&mut delayed);
    }

    fn set_alarm(self: &Arc<Self>, delayed: &mut Delayed<T>) {
        if let Some((&(time, _), _)) = delayed.inputs.first_key_value() {
            if delayed.alarm.set(time, &Arc::clone(self).into()).is_err() {
                // Only the first call can fail, and that is a runner's, which wakes the consumer as it ends.
                self.shut_down.store(true, Relaxed);
            }
        }
    }
}

/// The alarm's waker, which queues the delayed inputs whose time has come.
impl<T, U, F, X> Wake for Runners<T, U, F, X>
where
    T: Send + 'static,
    U: Send + 'static,
    F: Send + Sync + 'static,
    X: Send + 'static,
{
    fn wake(self: Arc<Self>) {
        let (mut delayed, now, mut due) = (self.delayed.lock(), Instant::now(), 0);
        while let Some(first) = delayed.inputs.first_entry().filter(|it| it.key().0 <= now) {
            self.inputs.push(due % self.width(), first.remove());
            due += 1;
        }
        self.set_alarm(&mut delayed);
        drop(delayed);
        (0..due.min(self.width())).for_each(|_| self.start_runner());
    }
}
