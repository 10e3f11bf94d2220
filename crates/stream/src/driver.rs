//! Runs a flow that has no blocking or async end to pull it: one that has a subscriber, is shared,
//! or is above a `publish_on`. A [`Consumer`] pulls the flow, and a [`Driver`] steps the consumer,
//! in turns that never wait.
//!
//! A driver is in one [`Phase`], changed under one lock that is never held while its consumer runs.
//! The consumer moves out of the phase for its turn, so only one thread has it; a wake-up during
//! the turn is noted and gives it another step.

use std::cell::Cell;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Wake, Waker};

use parking_lot::Mutex;
use weir_pool::raw::{
    Captured, Turn, cancelled_only_when, capture, is_stopping, spawn_internal, with_origin,
};
use weir_pool::{Pool, Submitter};
use weir_queue::raw::contain;
use weir_queue::raw::sys::Origin;

use crate::budget::without_budget;
use crate::raw::OWN_THREAD_SETUP;
use crate::slice::Slice;
use crate::stop::Stop;

thread_local! {
    /// Whether this thread is inside a driver's waker, where no consumer may run, even to end.
    static WAKING: Cell<bool> = const { Cell::new(false) };
}

/// What a consumer wants after a step.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Next {
    Again,
    Wait,
    Done,
}

/// What a driver runs: it owns a flow, pulls it, and passes the items on. Cancelling the driver
/// drops it.
pub(crate) trait Consumer: Send {
    /// Does a bounded amount of work, less if the driver is cancelled or the slice runs out.
    fn step(&mut self, driver: &Driver, waker: &Waker, slice: &mut Slice) -> Next;

    /// Ends the stream, because there is no longer a thread to run it on.
    fn shut_down(&mut self);
}

/// A consumer on a pool that carries a value into its tasks.
struct Carried(Box<dyn Consumer>, Captured);

impl Consumer for Carried {
    fn step(&mut self, driver: &Driver, waker: &Waker, slice: &mut Slice) -> Next {
        self.1.around(|| self.0.step(driver, waker, slice))
    }

    fn shut_down(&mut self) {
        self.1.around(|| self.0.shut_down());
    }
}

enum Phase {
    Idle(Box<dyn Consumer>),
    Queued(Box<dyn Consumer>),
    Running { woken: bool },
    Done,
}

struct State {
    phase: Phase,
    /// For a driver whose pool is missing or has stopped, a thread of its own, from its first wake-up
    /// until it is done.
    own_thread: Option<Pool>,
    /// What the pool captured when the driver was made. `start` moves it into the consumer, so that
    /// it is dropped with the consumer and not with the driver's last waker.
    captured: Option<Captured>,
}

pub(crate) struct Driver {
    state: Mutex<State>,
    pool: Option<Submitter>,
    /// Raised by `cancel`, which then takes the lock of `state`. The reads that decide whether the
    /// consumer is dropped are made under that lock. Other reads only cut a turn short.
    stop: Stop,
    /// Relaxed: it is set by the step that reads it, or by a fork which that step has joined.
    has_reported_cancel: AtomicBool,
}

impl Driver {
    /// A driver that can be woken and cancelled already, and acts on that once it is started.
    /// `upstream` are the stops of the flow that it will run.
    pub(crate) fn new(pool: Option<Submitter>, upstream: Vec<Stop>) -> Arc<Self> {
        let state = State {
            phase: Phase::Running { woken: false },
            own_thread: None,
            captured: pool.as_ref().and_then(capture),
        };
        Arc::new(Self {
            state: Mutex::new(state),
            pool,
            stop: Stop::with_upstream(upstream),
            has_reported_cancel: AtomicBool::new(false),
        })
    }

    pub(crate) fn start(self: &Arc<Self>, mut consumer: Box<dyn Consumer>) {
        let mut state = self.state.lock();
        if let Some(captured) = state.captured.take() {
            consumer = Box::new(Carried(consumer, captured));
        }
        if self.is_cancelled() {
            drop(state);
            return self.finish(consumer);
        }
        state.phase = Phase::Idle(consumer);
        drop(state);
        self.resume();
    }

    /// Gives the driver a turn: on its pool, or without one on the calling thread.
    pub(crate) fn resume(self: &Arc<Self>) {
        self.activate(self.pool.is_none());
    }

    /// Drops the consumer: here if it is not running, or else when its step returns.
    pub(crate) fn cancel(&self) {
        self.stop.raise();
        let mut state = self.state.lock();
        match mem::replace(&mut state.phase, Phase::Done) {
            Phase::Idle(consumer) | Phase::Queued(consumer) => {
                drop(state);
                self.finish(consumer);
            }
            other => state.phase = other,
        }
    }

    #[inline]
    pub(crate) fn is_cancelled(&self) -> bool {
        self.stop.is_raised()
    }

    /// Whether the driver's pool is being shut down at once, which is then how its stream ends.
    #[inline]
    pub(crate) fn is_stopping(&self) -> bool {
        self.pool.as_ref().is_some_and(is_stopping)
    }

    /// Whether the consumer should take no further item.
    #[inline]
    pub(crate) fn is_ending(&self) -> bool {
        self.is_cancelled() || self.is_stopping()
    }

    /// Whether one of the stream's closures has called `is_cancelled` and got true. Such a closure
    /// may return anything, so the consumer must pass on no item from then on. An item that was
    /// made before that is valid, even if the stream was already cancelled.
    #[inline]
    pub(crate) fn has_reported_cancel(&self) -> bool {
        self.has_reported_cancel.load(Relaxed)
    }

    /// Answers `is_cancelled` for the stream's closures, and remembers if the answer was true.
    fn report_cancel(&self) -> bool {
        let is_ending = self.is_ending();
        if is_ending {
            self.has_reported_cancel.store(true, Relaxed);
        }
        is_ending
    }

    pub(crate) fn stop(&self) -> &Stop {
        &self.stop
    }

    /// Gives an idle consumer a turn, on this thread if `here` and otherwise by queueing one. A
    /// consumer that is running is marked for another step.
    fn activate(self: &Arc<Self>, here: bool) {
        let mut state = self.state.lock();
        match mem::replace(&mut state.phase, Phase::Running { woken: false }) {
            Phase::Idle(consumer) if here => {
                drop(state);
                self.run(consumer, false);
            }
            Phase::Idle(consumer) => {
                state.phase = Phase::Queued(consumer);
                drop(state);
                self.queue_turn();
            }
            Phase::Running { .. } => state.phase = Phase::Running { woken: true },
            other => state.phase = other,
        }
    }

    fn queue_turn(self: &Arc<Self>) {
        let driver = Arc::clone(self);
        let Some(pool) = &self.pool else {
            return driver.queue_on_own_thread(Turn::Run);
        };
        spawn_internal(pool, move |turn| match turn {
            // A pool that has stopped says so inside the call that queues the turn.
            Turn::Stopped if WAKING.get() => driver.queue_on_own_thread(turn),
            _ => driver.take_turn(turn),
        });
    }

    /// Queues a turn on the driver's own thread. If no thread can be started, the consumer is shut
    /// down here.
    fn queue_on_own_thread(self: Arc<Self>, wanted: Turn) {
        match self.own_thread() {
            Some(thread) => spawn_internal(&thread, move |given| {
                self.take_turn(if given == Turn::Run { wanted } else { given });
            }),
            None => self.take_turn(Turn::Stopped),
        }
    }

    /// The driver's own thread, which this starts if need be. A waker may be called by the timer
    /// thread, or by a producer that must not wait, so the consumer cannot run on the thread that
    /// wakes it.
    fn own_thread(&self) -> Option<Submitter> {
        let mut state = self.state.lock();
        if state.own_thread.is_none() && matches!(state.phase, Phase::Queued(_)) {
            // The thread must not inherit the signal mask, CPUs or priority of whichever thread
            // happened to wake the driver.
            let mut thread = with_origin(Pool::builder(), Origin::process())
                .workers(1)
                .capacity(1)
                .thread_name("weir-stream");
            if let Some(setup) = OWN_THREAD_SETUP.get() {
                thread = setup(thread);
            }
            state.own_thread = thread.build().ok();
        }
        state.own_thread.as_ref().map(|pool| pool.submitter())
    }

    fn take_turn(self: &Arc<Self>, turn: Turn) {
        let mut state = self.state.lock();
        let mut consumer = match mem::replace(&mut state.phase, Phase::Running { woken: false }) {
            Phase::Queued(consumer) => consumer,
            cancelled => return state.phase = cancelled,
        };
        drop(state);
        match turn {
            Turn::Run => self.run(consumer, true),
            Turn::Stopped => {
                contain(|| consumer.shut_down());
                self.finish(consumer);
            }
        }
    }

    /// Steps the consumer until it waits or ends or, on a worker, until its slice is spent.
    fn run(self: &Arc<Self>, mut consumer: Box<dyn Consumer>, on_worker: bool) {
        let waker = Waker::from(Arc::clone(self));
        let mut slice = Slice::begin();
        loop {
            // The thread may be a runtime's, in a `subscribe` or a `request`.
            let step = || without_budget(|| consumer.step(self, &waker, &mut slice));
            let next = match self.is_cancelled() {
                true => Next::Done,
                false => cancelled_only_when(&|| self.report_cancel(), step),
            };
            // Also after `Wait`: a consumer that wakes itself goes round this loop without an item.
            let spent = next != Next::Done && slice.is_spent();
            let mut state = self.state.lock();
            if next == Next::Done || self.is_cancelled() {
                drop(state);
                return self.finish(consumer);
            }
            if next == Next::Wait && matches!(state.phase, Phase::Running { woken: false }) {
                state.phase = Phase::Idle(consumer);
                return;
            }
            if spent && on_worker {
                state.phase = Phase::Queued(consumer);
                drop(state);
                return self.queue_turn();
            }
            state.phase = Phase::Running { woken: false };
            if spent {
                slice = Slice::begin();
            }
        }
    }

    fn finish(&self, consumer: Box<dyn Consumer>) {
        let own_thread = {
            let mut state = self.state.lock();
            state.phase = Phase::Done;
            state.own_thread.take()
        };
        drop(own_thread);
        contain(|| drop(consumer));
    }
}

impl Wake for Driver {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let outer = WAKING.replace(true);
        self.activate(false);
        WAKING.set(outer);
    }
}

/// Cancels a driver when the stage that reads from it is dropped.
pub(crate) struct CancelOnDrop(pub(crate) Arc<Driver>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}
