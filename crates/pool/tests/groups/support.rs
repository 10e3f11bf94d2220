//! Gates, logs and pools for the tests. Every wait in here fails rather than hangs.

use std::sync::mpsc::channel;
use std::sync::{Arc, Condvar, Mutex};

use weir_pool::{Builder, DropReason, Group, GroupError, Overflow, Pool, Submitter};

use crate::common::watched_for;
pub use crate::common::{BRIEFLY, LONG, POLICIES, eventually};

/// The result of the tests' jobs.
pub type Outcome = Result<(), u32>;

/// Runs a test under a watchdog.
pub fn watched(test: impl FnOnce() + Send + 'static) {
    watched_for(2 * LONG, test);
}

/// Runs a test under a watchdog, once for each policy.
pub fn under_each_policy(test: fn(Overflow)) {
    for policy in POLICIES {
        println!("under {policy:?}");
        watched(move || test(policy));
    }
}

pub fn builder(workers: usize, capacity: usize, policy: Overflow) -> Builder {
    Pool::builder()
        .workers(workers)
        .capacity(capacity)
        .overflow(policy)
}

pub fn pool(workers: usize, capacity: usize, policy: Overflow) -> Pool {
    builder(workers, capacity, policy).build().unwrap()
}

pub fn group(pool: &Submitter) -> Group<u32> {
    pool.group().build().unwrap()
}

pub fn limited(pool: &Submitter, limit: usize) -> Group<u32> {
    pool.group().limit(limit).build().unwrap()
}

/// Returns once the workers have taken everything that is in the pool's queue, which has room.
pub fn flush(pool: &Submitter) {
    let passed = Log::default();
    let before = pool.stats().completed;
    let job = passed.job(0);
    pool.submit(move || job().unwrap()).unwrap();
    passed.await_len(1);
    eventually(|| pool.stats().completed > before);
}

/// Returns once the others have left. Until then one may take a task and hand it back, which frees
/// a slot.
pub fn shrink_to_one_worker(pool: &Pool) {
    pool.resize(1).unwrap();
    eventually(|| pool.stats().workers == 1);
}

/// Accepted, completed, dropped, queued and running.
pub fn counts(pool: &Submitter) -> [u64; 5] {
    let s = pool.stats();
    [s.accepted, s.completed, s.dropped, s.queued, s.running]
}

#[track_caller]
pub fn assert_dropped(group: &Group<u32>, reason: DropReason) {
    let outcome = group.wait();
    let as_expected = matches!(outcome, Err(GroupError::Dropped(given)) if given == reason);
    assert!(as_expected, "{outcome:?}");
}

/// Numbers in the order in which they were added. It also serves as a gate and as a barrier.
#[derive(Clone, Default)]
pub struct Log(Arc<(Mutex<Vec<u32>>, Condvar)>);

impl Log {
    pub fn add(&self, number: u32) {
        self.0.0.lock().unwrap().push(number);
        self.0.1.notify_all();
    }

    pub fn read(&self) -> Vec<u32> {
        self.0.0.lock().unwrap().clone()
    }

    pub fn sorted(&self) -> Vec<u32> {
        let mut numbers = self.read();
        numbers.sort_unstable();
        numbers
    }

    pub fn await_len(&self, len: usize) {
        let (numbers, grew) = &*self.0;
        let short = |numbers: &mut Vec<u32>| numbers.len() < len;
        let waited = grew.wait_timeout_while(numbers.lock().unwrap(), LONG, short);
        let timed_out = waited.unwrap().1.timed_out();
        assert!(!timed_out, "the log never reached {len}");
    }

    /// Waits until `parties` threads have called this.
    pub fn meet(&self, parties: usize) {
        self.add(0);
        self.await_len(parties);
    }

    /// A job that adds `number`.
    pub fn job(&self, number: u32) -> impl FnOnce() -> Outcome + Send + use<> {
        let log = self.clone();
        move || {
            log.add(number);
            Ok(())
        }
    }
}

/// A running job, which ends when this is dropped.
pub struct Busy(Log);

impl Busy {
    /// A job of `group` that goes on to return `then()`.
    pub fn then(group: &Group<u32>, then: impl FnOnce() -> Outcome + Send + 'static) -> Self {
        let steps = Log::default();
        let inside = steps.clone();
        let job = move || {
            inside.meet(2);
            then()
        };
        group.submit(job).unwrap();
        steps.await_len(1);
        Self(steps)
    }

    pub fn job(group: &Group<u32>) -> Self {
        Self::then(group, || Ok(()))
    }

    /// Occupies a worker, outside any group that the test looks at.
    pub fn worker(pool: &Submitter) -> Self {
        Self::job(&group(pool))
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.add(0);
    }
}

/// Runs `task` on a worker and returns its result. The pool has room for it.
pub fn on_worker<R: Send + 'static>(
    pool: &Submitter,
    task: impl FnOnce(&Submitter) -> R + Send + 'static,
) -> R {
    let ((result, received), inside) = (channel(), pool.clone());
    pool.submit(move || result.send(task(&inside)).unwrap())
        .unwrap();
    received.recv_timeout(LONG).unwrap()
}
