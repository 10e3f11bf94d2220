//! Model checking with loom: whole pools, under the schedules within a bound on preemptions.
//!
//! A lost wake-up shows as a deadlock. A shutdown wakes everyone and would hide one, so a model
//! waits for its tasks before it ends its pool.

mod capacity;
mod elastic;
mod fork;
mod group;
mod handle;
mod idle;
mod keys;
mod offers;
mod orders;
mod race;
mod sequence;
mod serial;
mod shutdown;
mod stand_in;
mod wake;

use std::convert::Infallible;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use loom::sync::{Condvar, Mutex};
use loom::thread::{self, JoinHandle};

use crate::{Builder, CancelToken, Handle, Pool};

/// In words, as loom counts it.
const STACK: usize = 1 << 14;

/// The most schedules tried at each bound, unless `LOOM_MAX_PERMUTATIONS` says otherwise. Each is a
/// pool's whole life, and this many take a few seconds. The larger models have more.
const SCHEDULES: usize = 3000;

/// Checks `model` with one preemption, then two, and so on up to `preemptions`.
pub(crate) fn check(preemptions: usize, model: impl Fn() + Send + Sync + 'static) {
    let model = Arc::new(model);
    for bound in 1..=preemptions {
        let mut builder = loom::model::Builder::new();
        builder.preemption_bound.get_or_insert(bound);
        builder.max_permutations.get_or_insert(SCHEDULES);
        // Loom looks at that limit only so often.
        builder.checkpoint_interval = SCHEDULES;
        builder.max_branches = 20_000;
        let model = Arc::clone(&model);
        builder.check(move || {
            // Loom's first thread has too small a stack to build a pool on.
            let (model, roomy) = (Arc::clone(&model), thread::Builder::new().stack_size(STACK));
            loom::stop_exploring();
            roomy.spawn(move || (loom::explore(), model())).unwrap();
        });
    }
}

fn sized(workers: usize, capacity: usize) -> Builder {
    Pool::builder().workers(workers).capacity(capacity)
}

/// A model's pool. Its drop is checked under one schedule only, since shutdowns have their own models.
struct Modelled(Arc<Pool>);

fn start(builder: Builder) -> Modelled {
    Modelled(Arc::new(builder.build().unwrap()))
}

/// Starts a pool and lets its workers fall asleep, under one schedule only.
fn asleep(builder: Builder) -> Modelled {
    loom::stop_exploring();
    let pool = start(builder);
    let_workers_sleep();
    loom::explore();
    pool
}

fn let_workers_sleep() {
    // A worker runs until it sleeps, and each yield lets at least one run.
    (0..3).for_each(|_| thread::yield_now());
    // The last yield found nobody to run, and would give way to the first worker that is woken.
    thread::current().unpark();
}

impl Deref for Modelled {
    type Target = Arc<Pool>;

    fn deref(&self) -> &Arc<Pool> {
        &self.0
    }
}

impl Drop for Modelled {
    fn drop(&mut self) {
        if std::thread::panicking() {
            // A second panic, from loom, would hide the first.
            std::mem::forget(Arc::clone(&self.0));
        } else {
            loom::skip_branch();
        }
    }
}

/// Calls `f` on another thread.
fn beside<R: 'static>(pool: &Arc<Pool>, f: impl FnOnce(&Pool) -> R + 'static) -> JoinHandle<R> {
    let pool = Arc::clone(pool);
    thread::spawn(move || f(&pool))
}

/// Where a job waits.
#[derive(Clone, Copy, PartialEq)]
enum Route {
    Ring,
    Listed,
}

impl Route {
    const BOTH: [Self; 2] = [Self::Ring, Self::Listed];

    /// Spawns a task that waits there, blocking if the pool is full.
    fn spawn(self, pool: &Pool, task: impl FnOnce() + Send + 'static) -> Handle<()> {
        match self {
            Self::Ring => pool.spawn(task).unwrap(),
            // A task with a token is always listed.
            Self::Listed => pool.task().token(&CancelToken::new()).spawn(task).unwrap(),
        }
    }
}

/// The order in which numbered tasks ran. Loom does not see it.
#[derive(Clone, Default)]
struct Log(Arc<std::sync::Mutex<Vec<usize>>>);

impl Log {
    fn task(&self, number: usize) -> impl FnOnce() + Send + use<> {
        let log = self.clone();
        move || log.0.lock().unwrap().push(number)
    }

    fn get(&self) -> Vec<usize> {
        self.0.lock().unwrap().clone()
    }
}

/// Makes a group's job of a task.
fn job(task: impl FnOnce() + Send) -> impl FnOnce() -> Result<(), Infallible> + Send {
    move || {
        task();
        Ok(())
    }
}

/// A count that loom does not see, so it orders nothing and adds no schedules.
#[derive(Clone, Default)]
struct Count(Arc<std::sync::atomic::AtomicU64>);

impl Count {
    fn task(&self) -> impl FnOnce() + Send + use<> {
        let count = self.clone();
        move || _ = count.0.fetch_add(1, Relaxed)
    }

    fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// A barrier, at which a thread may also just arrive, or just wait.
#[derive(Clone)]
struct Meeting(Arc<(Mutex<usize>, Condvar)>);

impl Meeting {
    fn of(count: usize) -> Self {
        Self(Arc::new((Mutex::new(count), Condvar::new())))
    }

    fn arrive(&self) {
        let mut missing = self.0.0.lock().unwrap();
        *missing -= 1;
        if *missing == 0 {
            self.0.1.notify_all();
        }
    }

    fn wait(&self) {
        let mut missing = self.0.0.lock().unwrap();
        while *missing > 0 {
            missing = self.0.1.wait(missing).unwrap();
        }
    }

    /// A task that arrives and ends.
    fn visitor(&self) -> impl FnOnce() + Send + use<> {
        let meeting = self.clone();
        move || meeting.arrive()
    }

    /// A task that arrives and waits for the others.
    fn member(&self) -> impl FnOnce() + Send + use<> {
        let meeting = self.clone();
        move || {
            meeting.arrive();
            meeting.wait();
        }
    }
}

/// Checks a pool that is over, and returns how many tasks it accepted.
fn settled(pool: &Pool) -> u64 {
    let stats = pool.stats();
    assert_eq!((stats.queued, stats.running, stats.workers), (0, 0, 0));
    assert_eq!(stats.failed, 0, "an assertion in a task failed");
    stats.accepted
}
