//! The gate under loom: its value is never used after it is freed, and is freed exactly once.
//!
//! All is the real code, but for the thread's address and the two halves of the fence.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use loom::cell::UnsafeCell;
use loom::sync::atomic::{AtomicUsize, fence};
use loom::thread::{self, JoinHandle};
use weir_queue::raw::sys::Fence;

use super::record::{RECORDS, Record};
use super::{Gate, Shut};

/// Stands for what `membarrier` promises one thread, and for no more.
///
/// The call interrupts the thread at some point. Each of the thread's compiler fences lies before
/// that point or after it. So either all before the compiler fence happens before the call returns,
/// or all before the call happens before what follows the compiler fence. Two read-modify-writes
/// of one word are ordered in just that way.
///
/// A `SeqCst` fence on each side would be too strong: it would also order two submits with each
/// other. So each record has a word of its own.
#[derive(Debug, Default)]
pub(super) struct Barrier(AtomicUsize);

impl Barrier {
    pub(super) fn compiler_fence(&self) {
        // AcqRel pairs with the two fences in `membarrier`.
        self.0.fetch_add(1, AcqRel);
    }
}

/// Threads are interrupted in no order, so what is acquired from one is not released to the next.
fn membarrier() -> bool {
    // These two fences pair with `Barrier::compiler_fence`.
    fence(Release);
    for record in RECORDS.iter() {
        record.barrier.0.fetch_add(1, Relaxed);
    }
    fence(Acquire);
    true
}

loom::thread_local! {
    static ADDRESS: Cell<usize> = Cell::new(0);
}

pub(super) fn thread_address() -> usize {
    ADDRESS.with(Cell::get)
}

// The addresses of three threads. The first two have a record each, and the third shares the first's.
const FIRST: usize = 1;
const SECOND: usize = 2;
const COLLIDING: usize = 3;

/// How often the value has been freed. Loom fails a model in which a use races with that.
struct Frees(UnsafeCell<u32>);

// SAFETY: loom checks each access for races, and runs one thread at a time.
unsafe impl Sync for Frees {}

impl Frees {
    fn count(&self) -> u32 {
        // SAFETY: as for `Sync`.
        self.0.with(|count| unsafe { *count })
    }
}

struct Value(Arc<Frees>);

impl Drop for Value {
    fn drop(&mut self) {
        // SAFETY: as for `Sync`.
        self.0.0.with_mut(|count| unsafe { *count += 1 });
    }
}

/// A gate, and the calls that the C library makes on it. The `Arc` is std's, which orders nothing
/// in a model.
struct Pool {
    gate: Gate<Value>,
    frees: Arc<Frees>,
}

impl Pool {
    fn unopened() -> Arc<Self> {
        let frees = Arc::new(Frees(UnsafeCell::new(0)));
        // The table is made now, so that making it orders no threads later.
        assert_eq!(RECORDS.len(), 2);
        Arc::new(Self {
            gate: Gate::default(),
            frees,
        })
    }

    /// An open pool, to which the first two threads have submitted before.
    fn running(fence: Option<Fence>) -> Arc<Self> {
        let pool = Self::unopened();
        pool.open(fence);
        for thread in [FIRST, SECOND] {
            assert!(Record::idle(thread).or(Record::idle(thread)).is_some());
        }
        assert!(
            Record::idle(COLLIDING)
                .or(Record::idle(COLLIDING))
                .is_none()
        );
        pool
    }

    fn open(&self, fence: Option<Fence>) {
        self.gate
            .open(Box::new(Value(Arc::clone(&self.frees))), fence);
    }

    /// Looks at the count first, so that a broken gate fails here and not by reading freed memory.
    fn use_value(&self, pass: &impl std::ops::Deref<Target = Value>) {
        assert_eq!(
            self.frees.count(),
            0,
            "the value was used after it was freed"
        );
        assert!(Arc::ptr_eq(&pass.deref().0, &self.frees));
        assert_eq!(self.frees.count(), 0, "the value was freed while in use");
    }

    fn submit(&self) {
        if let Some(pass) = self.gate.enter_uncounted() {
            self.use_value(&pass);
        } else if let Ok(pass) = self.gate.enter() {
            self.use_value(&pass);
        }
    }

    /// A submit that does not go on to a counted call, which could hide a missing step 5.
    fn submit_uncounted(&self) {
        if let Some(pass) = self.gate.enter_uncounted() {
            self.use_value(&pass);
        }
    }

    fn shut_down(&self) {
        if let Ok(pass) = self.gate.enter() {
            self.use_value(&pass);
            pass.close_with(membarrier);
        }
    }

    fn on_thread(self: &Arc<Self>, address: usize, calls: fn(&Self)) -> JoinHandle<()> {
        let pool = Arc::clone(self);
        thread::spawn(move || {
            ADDRESS.with(|own| own.set(address));
            calls(&pool);
        })
    }

    /// Shuts down beside `threads`, and checks that the value is gone once they have returned.
    fn shut_down_beside<const N: usize>(&self, threads: [JoinHandle<()>; N]) {
        self.shut_down();
        for thread in threads {
            thread.join().unwrap();
        }
        assert_eq!(
            self.frees.count(),
            1,
            "the value was not freed exactly once"
        );
        assert_eq!(self.gate.enter().err(), Some(Shut::Closed));
    }
}

/// Explores every schedule with up to that many preemptions, or with `None` all of them.
fn explore(preemptions: Option<usize>, model: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = builder.preemption_bound.or(preemptions);
    builder.check(model);
}

const FENCE: Option<Fence> = Some(Fence::PRETEND);

#[test]
fn a_submit_races_with_the_shutdown() {
    explore(None, || {
        let pool = Pool::running(FENCE);
        pool.shut_down_beside([pool.on_thread(FIRST, Pool::submit_uncounted)]);
    });
}

#[test]
fn two_submits_race_with_the_shutdown() {
    explore(Some(2), || {
        let pool = Pool::running(FENCE);
        pool.shut_down_beside([FIRST, SECOND].map(|at| pool.on_thread(at, Pool::submit_uncounted)));
    });
}

#[test]
fn a_thread_without_a_record_is_counted() {
    explore(Some(2), || {
        let pool = Pool::running(FENCE);
        pool.shut_down_beside([FIRST, COLLIDING].map(|at| pool.on_thread(at, Pool::submit)));
    });
}

#[test]
fn a_submit_races_with_two_shutdowns() {
    explore(Some(2), || {
        let pool = Pool::running(FENCE);
        let submit = pool.on_thread(FIRST, Pool::submit_uncounted);
        pool.shut_down_beside([submit, pool.on_thread(SECOND, Pool::shut_down)]);
    });
}

#[test]
fn a_submit_inside_another_leaves_the_record_to_the_outer_one() {
    explore(None, || {
        let pool = Pool::running(FENCE);
        pool.shut_down_beside([pool.on_thread(FIRST, |pool| {
            if let Some(outer) = pool.gate.enter_uncounted() {
                pool.submit();
                pool.use_value(&outer);
            }
        })]);
    });
}

#[test]
fn two_threads_race_to_claim_one_record() {
    explore(Some(2), || {
        let pool = Pool::unopened();
        pool.open(FENCE);
        let twice = |pool: &Pool| (0..2).for_each(|_| pool.submit_uncounted());
        pool.shut_down_beside([FIRST, COLLIDING].map(|at| pool.on_thread(at, twice)));
    });
}

#[test]
fn without_a_fence_counting_alone_suffices() {
    explore(Some(2), || {
        let pool = Pool::running(None);
        pool.shut_down_beside([FIRST, SECOND].map(|at| pool.on_thread(at, Pool::submit)));
    });
}
