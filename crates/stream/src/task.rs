//! Runs a stage that has no consumer's thread to run on, in turns that never wait.
//!
//! A task is in one [`Phase`], changed under one lock that is never held while its job runs. The
//! job moves out of the phase for its turn, so only one thread has it; a wake-up during the turn
//! is noted and gives it another step.

use std::cell::Cell;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use weir_pool::raw::{
    Captured, Turn, cancelled_only_when, capture, is_stopping, spawn_internal, with_origin,
};
use weir_pool::{Pool, Submitter};
use weir_queue::raw::contain;
use weir_queue::raw::sys::Origin;

use crate::budget::without_budget;
use crate::raw::OWN_THREAD_SETUP;
use crate::stop::Stop;

/// How long a turn may keep a worker: hundreds of times the cost of queueing the next turn, and
/// less than the kernel's own time slice.
const SLICE: Duration = Duration::from_millis(1);

/// A fast turn reads the clock once in this many items, which costs each under a nanosecond.
const ITEMS_PER_CLOCK_READ: u32 = 64;

thread_local! {
    /// Whether this thread is inside a task's waker, where no job may run, even to end.
    static WAKING: Cell<bool> = const { Cell::new(false) };
}

/// The time that is left of a turn.
pub(crate) struct Slice {
    start: Instant,
    items: u32,
    spent: bool,
}

impl Slice {
    pub(crate) fn begin() -> Self {
        Self {
            start: Instant::now(),
            items: 0,
            spent: false,
        }
    }

    /// Counts an item, and says whether the turn should end. The first few items are timed one by
    /// one, so slow ones are noticed early.
    #[inline]
    pub(crate) fn count_item(&mut self) -> bool {
        self.items = self.items.wrapping_add(1);
        (self.items % ITEMS_PER_CLOCK_READ == 0 || self.items.is_power_of_two()) && self.is_spent()
    }

    fn is_spent(&mut self) -> bool {
        self.spent = self.spent || self.start.elapsed() >= SLICE;
        self.spent
    }
}

/// What a job wants after a step.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Next {
    Again,
    Wait,
    Done,
}

/// The work of a task. Cancelling the task drops it.
pub(crate) trait Job: Send {
    /// Does a bounded amount of work, less if the task is cancelled or the slice runs out.
    fn step(&mut self, task: &Task, waker: &Waker, slice: &mut Slice) -> Next;

    /// Ends the stream, because there is no longer a thread to run it on.
    fn shut_down(&mut self);
}

/// A job on a pool that carries a value into its tasks.
struct Carried(Box<dyn Job>, Captured);

impl Job for Carried {
    fn step(&mut self, task: &Task, waker: &Waker, slice: &mut Slice) -> Next {
        self.1.around(|| self.0.step(task, waker, slice))
    }

    fn shut_down(&mut self) {
        self.1.around(|| self.0.shut_down());
    }
}

enum Phase {
    Idle(Box<dyn Job>),
    Queued(Box<dyn Job>),
    Running { woken: bool },
    Done,
}

struct State {
    phase: Phase,
    /// For a task whose pool is missing or has stopped, a thread of its own, from its first wake-up
    /// until it is done.
    own_thread: Option<Pool>,
    /// What the pool captured when the task was made. It goes to the job, and so ends with that and not
    /// with the task's last waker.
    captured: Option<Captured>,
}

pub(crate) struct Task {
    state: Mutex<State>,
    pool: Option<Submitter>,
    /// The read that decides is made under `state`, which `cancel` takes after raising this.
    /// Other reads only cut a turn short.
    stop: Stop,
    /// Relaxed: it is set by the step that reads it, or by a fork which that step has joined.
    has_warned: AtomicBool,
}

impl Task {
    /// A task that can be woken and cancelled already, and acts on that once it is started.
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
            stop: Stop::before(upstream),
            has_warned: AtomicBool::new(false),
        })
    }

    pub(crate) fn start(self: &Arc<Self>, mut job: Box<dyn Job>) {
        let mut state = self.state.lock();
        if let Some(captured) = state.captured.take() {
            job = Box::new(Carried(job, captured));
        }
        if self.is_cancelled() {
            drop(state);
            return self.finish(job);
        }
        state.phase = Phase::Idle(job);
        drop(state);
        self.resume();
    }

    /// Gives the task a turn: on its pool, or without one on the calling thread.
    pub(crate) fn resume(self: &Arc<Self>) {
        self.activate(self.pool.is_none());
    }

    /// Drops the job: here if it is not running, or else when its step returns.
    pub(crate) fn cancel(&self) {
        self.stop.raise();
        let mut state = self.state.lock();
        match mem::replace(&mut state.phase, Phase::Done) {
            Phase::Idle(job) | Phase::Queued(job) => {
                drop(state);
                self.finish(job);
            }
            other => state.phase = other,
        }
    }

    #[inline]
    pub(crate) fn is_cancelled(&self) -> bool {
        self.stop.is_raised()
    }

    /// Whether the task's pool is being shut down at once, which is then how its stream ends.
    #[inline]
    pub(crate) fn is_stopping(&self) -> bool {
        self.pool.as_ref().is_some_and(is_stopping)
    }

    /// Whether the job should take no further item.
    #[inline]
    pub(crate) fn is_ending(&self) -> bool {
        self.is_cancelled() || self.is_stopping()
    }

    /// Whether one of the stream's closures has asked if it is cancelled, and heard yes. It may then give
    /// anything, so a job passes on no later item. Until then an item is good, however late it comes.
    #[inline]
    pub(crate) fn has_warned(&self) -> bool {
        self.has_warned.load(Relaxed)
    }

    /// Answers such a closure.
    fn warn(&self) -> bool {
        let is_ending = self.is_ending();
        if is_ending {
            self.has_warned.store(true, Relaxed);
        }
        is_ending
    }

    pub(crate) fn stop(&self) -> &Stop {
        &self.stop
    }

    fn activate(self: &Arc<Self>, here: bool) {
        let mut state = self.state.lock();
        match mem::replace(&mut state.phase, Phase::Running { woken: false }) {
            Phase::Idle(job) if here => {
                drop(state);
                self.run(job, false);
            }
            Phase::Idle(job) => {
                state.phase = Phase::Queued(job);
                drop(state);
                self.queue_turn();
            }
            Phase::Running { .. } => state.phase = Phase::Running { woken: true },
            other => state.phase = other,
        }
    }

    fn queue_turn(self: &Arc<Self>) {
        let task = Arc::clone(self);
        let Some(pool) = &self.pool else {
            return task.queue_on_own_thread(Turn::Run);
        };
        spawn_internal(pool, move |turn| match turn {
            // A pool that has stopped says so inside the call that queues the turn.
            Turn::Stopped if WAKING.get() => task.queue_on_own_thread(turn),
            _ => task.take_turn(turn),
        });
    }

    /// If no thread can be started, the job ends here.
    fn queue_on_own_thread(self: Arc<Self>, wanted: Turn) {
        match self.own_thread() {
            Some(thread) => spawn_internal(&thread, move |given| {
                self.take_turn(if given == Turn::Run { wanted } else { given });
            }),
            None => self.take_turn(Turn::Stopped),
        }
    }

    /// A waker may be called by the timer thread, or by a producer that must not wait, so what it
    /// wakes has to run somewhere else.
    fn own_thread(&self) -> Option<Submitter> {
        let mut state = self.state.lock();
        if state.own_thread.is_none() && matches!(state.phase, Phase::Queued(_)) {
            // It must not take after whichever thread happened to wake the task.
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
        let mut job = match mem::replace(&mut state.phase, Phase::Running { woken: false }) {
            Phase::Queued(job) => job,
            cancelled => return state.phase = cancelled,
        };
        drop(state);
        match turn {
            Turn::Run => self.run(job, true),
            Turn::Stopped => {
                contain(|| job.shut_down());
                self.finish(job);
            }
        }
    }

    /// Steps the job until it waits or ends or, on a worker, until its slice is spent.
    fn run(self: &Arc<Self>, mut job: Box<dyn Job>, on_worker: bool) {
        let waker = Waker::from(Arc::clone(self));
        let mut slice = Slice::begin();
        loop {
            // The thread may be a runtime's, in a `subscribe` or a `request`.
            let step = || without_budget(|| job.step(self, &waker, &mut slice));
            let next = match self.is_cancelled() {
                true => Next::Done,
                false => cancelled_only_when(&|| self.warn(), step),
            };
            // Also after `Wait`: a job that wakes itself goes round this loop without an item.
            let spent = next != Next::Done && slice.is_spent();
            let mut state = self.state.lock();
            if next == Next::Done || self.is_cancelled() {
                drop(state);
                return self.finish(job);
            }
            if next == Next::Wait && matches!(state.phase, Phase::Running { woken: false }) {
                state.phase = Phase::Idle(job);
                return;
            }
            if spent && on_worker {
                state.phase = Phase::Queued(job);
                drop(state);
                return self.queue_turn();
            }
            state.phase = Phase::Running { woken: false };
            if spent {
                slice = Slice::begin();
            }
        }
    }

    fn finish(&self, job: Box<dyn Job>) {
        let own_thread = {
            let mut state = self.state.lock();
            state.phase = Phase::Done;
            state.own_thread.take()
        };
        drop(own_thread);
        contain(|| drop(job));
    }
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let outer = WAKING.replace(true);
        self.activate(false);
        WAKING.set(outer);
    }
}

/// Cancels a task when the stage that reads from it is dropped.
pub(crate) struct CancelOnDrop(pub(crate) Arc<Task>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}
