//! A pool under test, with numbered tasks whose fates are logged and gates to hold its workers.

use std::cell::Cell;
use std::ops::Deref;
use std::sync::{Arc, Condvar, Mutex, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use weir_pool::raw::{self, Timeout};
use weir_pool::{Builder, DropReason, Overflow, Pool, Stats, Submitter};

pub use crate::common::{LONG, POLICIES, Watchdog, eventually, quiet_panic};

/// For a wait that is meant to run out.
pub const BRIEF: Duration = Duration::from_millis(5);

/// Holds threads until it is opened, and counts those that came.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<(bool, usize)>, Condvar)>);

impl Gate {
    fn change(&self, change: impl FnOnce(&mut (bool, usize))) {
        change(&mut self.0.0.lock().unwrap());
        self.0.1.notify_all();
    }

    #[track_caller]
    fn until(&self, done: impl Fn(bool, usize) -> bool) {
        let (state, changed) = &*self.0;
        let waited = changed.wait_timeout_while(state.lock().unwrap(), LONG, |s| !done(s.0, s.1));
        let timed_out = waited.unwrap().1.timed_out();
        assert!(!timed_out, "timed out at a gate");
    }

    pub fn pass(&self) {
        self.change(|(_, arrived)| *arrived += 1);
        self.until(|open, _| open);
    }

    pub fn open(&self) {
        self.change(|(open, _)| *open = true);
    }

    #[track_caller]
    pub fn await_arrivals(&self, count: usize) {
        self.until(|_, arrived| arrived >= count);
    }

    /// A task that passes this gate.
    pub fn task(&self) -> impl FnOnce() + Send + use<> {
        let gate = self.clone();
        move || gate.pass()
    }
}

/// What became of the numbered tasks, in order.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Fates>>);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fates {
    pub ran: Vec<u32>,
    pub dropped: Vec<(u32, DropReason)>,
}

thread_local! {
    /// Set while the rig's drop handler drops a task.
    static REASON: Cell<Option<DropReason>> = const { Cell::new(None) };
}

/// Owned by a task, so that the drop handler learns which one it has.
pub struct Tag(u32, Log);

impl Tag {
    pub fn ran(self) {
        self.1.0.lock().unwrap().ran.push(self.0);
    }
}

impl Drop for Tag {
    fn drop(&mut self) {
        if let Some(reason) = REASON.take() {
            self.1.0.lock().unwrap().dropped.push((self.0, reason));
        }
    }
}

impl Log {
    pub fn tag(&self, id: u32) -> Tag {
        Tag(id, self.clone())
    }

    pub fn task(&self, id: u32) -> impl FnOnce() + Send + use<> {
        let tag = self.tag(id);
        move || tag.ran()
    }

    pub fn tasks(&self, ids: std::ops::Range<u32>) -> Vec<impl FnOnce() + Send + use<>> {
        ids.map(|id| self.task(id)).collect()
    }

    pub fn fates(&self) -> Fates {
        self.0.lock().unwrap().clone()
    }

    pub fn ran(&self) -> Vec<u32> {
        self.fates().ran
    }

    pub fn dropped(&self) -> Vec<(u32, DropReason)> {
        self.fates().dropped
    }

    /// Every task that ran or was dropped, as often as it did, by number.
    pub fn settled(&self) -> Vec<u32> {
        let Fates { mut ran, dropped } = self.fates();
        ran.extend(dropped.iter().map(|(id, _)| id));
        ran.sort_unstable();
        ran
    }
}

/// A pool that fails its test rather than hang it.
pub struct Rig {
    pub pool: Arc<Pool>,
    pub log: Log,
    gates: Mutex<Vec<Gate>>,
    _watchdog: Watchdog,
}

impl Rig {
    /// With a drop handler that logs.
    pub fn new(builder: Builder) -> Self {
        Self::plain(builder.on_drop(|task, reason| {
            REASON.set(Some(reason));
            drop(task);
            REASON.set(None);
        }))
    }

    pub fn plain(builder: Builder) -> Self {
        Self {
            _watchdog: Watchdog::new(),
            pool: Arc::new(builder.build().unwrap()),
            log: Log::default(),
            gates: Mutex::default(),
        }
    }

    /// One worker, held at the gate, and tasks `0..capacity` behind it.
    pub fn full(overflow: Overflow, capacity: u32) -> (Self, Gate) {
        let rig = Self::new(sized(1, capacity as usize).overflow(overflow));
        let gate = rig.occupy(1);
        rig.queue(0..capacity);
        (rig, gate)
    }

    /// A gate that also opens if the test fails.
    pub fn gate(&self) -> Gate {
        let gate = Gate::default();
        self.gates.lock().unwrap().push(gate.clone());
        gate
    }

    /// Holds that many workers at a gate.
    #[track_caller]
    pub fn occupy(&self, workers: usize) -> Gate {
        let gate = self.gate();
        for count in 1..=workers {
            self.submit(gate.task()).unwrap();
            gate.await_arrivals(count);
        }
        gate
    }

    /// Holds a worker with a delayed task, which cannot expire before it starts.
    #[track_caller]
    pub fn occupy_in_spite_of_max_wait(&self) -> Gate {
        let gate = self.gate();
        self.task().delay(BRIEF / 50).submit(gate.task()).unwrap();
        gate.await_arrivals(1);
        gate
    }

    /// Holds a worker at a gate, after which it calls `then`, whose result comes back.
    pub fn occupy_then<R: Send + 'static>(
        &self,
        then: impl FnOnce(&Pool, &Log) -> R + Send + 'static,
    ) -> (Gate, impl FnOnce() -> R) {
        let (gate, (reply, result)) = (self.gate(), mpsc::channel());
        let (wait, pool, log) = (gate.task(), Arc::downgrade(&self.pool), self.log.clone());
        let task = move || {
            wait();
            let result = then(&pool.upgrade().unwrap(), &log);
            reply.send(result).unwrap();
        };
        self.submit(task).unwrap();
        gate.await_arrivals(1);
        (gate, move || result.recv_timeout(LONG).unwrap())
    }

    /// Calls `f` in a task.
    pub fn on_worker<R: Send + 'static>(
        &self,
        f: impl FnOnce(&Pool, &Log) -> R + Send + 'static,
    ) -> R {
        let (gate, result) = self.occupy_then(f);
        gate.open();
        result()
    }

    #[track_caller]
    pub fn queue(&self, ids: impl IntoIterator<Item = u32>) {
        for id in ids {
            self.submit(self.log.task(id)).unwrap();
        }
    }

    /// Calls `f` on another thread.
    pub fn outside<R: Send + 'static>(
        &self,
        f: impl FnOnce(&Submitter, &Log) -> R + Send + 'static,
    ) -> JoinHandle<R> {
        let (pool, log) = (self.submitter(), self.log.clone());
        thread::spawn(move || f(&pool, &log))
    }

    #[track_caller]
    pub fn await_blocked_submitter(&self) {
        eventually(|| self.stats().blocked > Duration::ZERO);
    }

    /// Stops a submitter of task `id` as if preempted: it has its slot, and has yet to fill it.
    pub fn preempt_submitter(&self, id: u32) -> (Gate, JoinHandle<()>) {
        let gate = self.gate();
        let held = gate.clone();
        let thread = self.outside(move |pool, log| {
            let mut tasks = (id..id + 1).map(|id| {
                held.pass();
                log.task(id)
            });
            raw::submit_batch(pool, &mut tasks, Timeout::Forever).unwrap();
        });
        gate.await_arrivals(1);
        (gate, thread)
    }

    /// Drains the pool, and checks that its counters add up.
    #[track_caller]
    pub fn finish(&self) -> Stats {
        self.shutdown().unwrap();
        let stats = self.stats();
        assert_eq!((stats.queued, stats.running, stats.workers), (0, 0, 0));
        assert_eq!(stats.accepted, stats.completed + stats.dropped);
        stats
    }
}

impl Deref for Rig {
    type Target = Pool;

    fn deref(&self) -> &Pool {
        &self.pool
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.gates.lock().unwrap().iter().for_each(Gate::open);
    }
}

pub fn sized(workers: usize, capacity: usize) -> Builder {
    Pool::builder().workers(workers).capacity(capacity)
}

/// Lets a pool's callbacks, which are made first, reach it without keeping it alive.
#[derive(Clone, Default)]
pub struct Later(Arc<std::sync::OnceLock<std::sync::Weak<Pool>>>);

impl Later {
    pub fn set(&self, rig: &Rig) {
        self.0.set(Arc::downgrade(&rig.pool)).unwrap();
    }

    pub fn get(&self) -> Option<Arc<Pool>> {
        self.0.get()?.upgrade()
    }
}

/// Calls a closure when dropped.
pub struct OnDrop<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

macro_rules! assert_err {
    ($result:expr, $error:pat) => {
        match $result {
            Err($error) => {}
            other => panic!("expected {}, got {other:?}", stringify!($error)),
        }
    };
}
pub(crate) use assert_err;
