//! What every job of a pool needs: the counts of their ends, the handlers, and the pool's phase.
//!
//! A job is counted when it is accepted (by the scheduler), when it starts, and when it completes
//! or is dropped. `queued` and `running` are differences of those counts, so they do not depend on
//! where a job is kept. Each worker has counters of its own: one that all of them wrote would cost
//! more than a task.
//!
//! Counts are raised with Release and read with Acquire, later stages first. A reader that sees a
//! job completed therefore also sees it started and accepted, along with all that it submitted.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use crossbeam_utils::CachePadded;
use weir_queue::raw::sync::{AtomicU64, AtomicUsize, Mutex, lock};
use weir_queue::raw::sys::Process;
use weir_queue::raw::{DropHandler, Drops, Section, contain};

use super::spares::Spares;
use super::{Capture, Captured, Task};

/// A user's panic handler.
pub(crate) type PanicHandler = Box<dyn Fn(Box<dyn Any + Send>) + Send + Sync>;

/// A pool only ever moves down this list, perhaps skipping a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    Running,
    /// Shutting down, and running what was accepted.
    Draining,
    /// Shutting down, and dropping what has not started.
    Stopping,
    /// Nothing is queued or running, or ever will be. The workers leave.
    Over,
}

/// The jobs that one worker, or all other threads together, have started and completed.
#[derive(Default)]
pub(crate) struct RunCounts {
    pub(super) started: AtomicU64,
    pub(super) completed: AtomicU64,
    /// The nanoseconds spent on jobs, apart from the present *stretch*: the time since the worker
    /// became busy, or since it last timed a job.
    ran: std::sync::atomic::AtomicU64,
    /// One more than the time at which that stretch began, or 0 while the worker is idle.
    busy_since: std::sync::atomic::AtomicU64,
}

impl RunCounts {
    #[inline(always)]
    pub(crate) fn started(&self) -> u64 {
        self.started.load(Relaxed)
    }

    /// Adds a finished stretch of `nanos` to a worker's time. `next` is when the following stretch
    /// begins, or `None` if the worker is now idle.
    pub(crate) fn end_stretch(&self, nanos: u64, next: Option<u64>) {
        self.busy_since
            .store(next.map_or(0, |now| now + 1), Relaxed);
        // Whoever sees this also sees that the stretch is over, and so never counts it twice.
        self.ran.store(self.ran.load(Relaxed) + nanos, Release);
    }
}

#[derive(Default)]
pub(crate) struct Ledger {
    /// Tells the pool from every other, even from a later one at the same address.
    pub(super) id: u64,
    pub(crate) process: Process,
    /// Release pairs with Acquire, so whoever sees a phase also finds the scheduler closed for it.
    phase: AtomicUsize,
    on_panic: Option<PanicHandler>,
    capture: Option<Capture>,
    pub(super) spares: Spares,
    /// By worker index. A worker's successor carries its counts on.
    workers: Mutex<Vec<Arc<CachePadded<RunCounts>>>>,
    /// For jobs run by a submitter or a waiter. This and the next two are written often, by any
    /// thread, so each has a cache line to itself.
    pub(super) guests: CachePadded<RunCounts>,
    pub(crate) drops: CachePadded<Drops<Task>>,
    rejected: CachePadded<AtomicU64>,
    failed: AtomicU64,
    /// How many periodic tasks were ended between two runs, and have had their closures dropped.
    /// The scheduler counts each as withdrawn first, and the pool is not idle until this has caught
    /// up.
    released: AtomicU64,
    /// The greatest [`busy`](Self::times) time that has been reported.
    busy: Mutex<Duration>,
    /// Entered by a thread other than a worker while it runs a job, or a fork that it has from a worker.
    pub(super) on_caller: Section,
}

impl Ledger {
    pub(crate) fn new(
        on_drop: Option<DropHandler<Task>>,
        on_panic: Option<PanicHandler>,
        capture: Option<Capture>,
    ) -> Self {
        // Relaxed: an id only has to differ.
        static NEXT_ID: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
        Self {
            id: NEXT_ID.fetch_add(1, Relaxed),
            drops: CachePadded::new(Drops::new(on_drop)),
            on_panic,
            capture,
            ..Self::default()
        }
    }

    /// What the calling thread's submit is to carry, if the pool carries anything. It runs users' code.
    #[inline]
    pub(crate) fn capture(&self) -> Option<Captured> {
        self.capture.as_ref().map(|capture| capture())
    }

    #[inline]
    pub(crate) fn phase(&self) -> Phase {
        use Phase::{Draining, Over, Running, Stopping};
        [Running, Draining, Stopping, Over][self.phase.load(Acquire)]
    }

    /// Sets the phase. The caller holds the lock of the workers' orders.
    pub(crate) fn set_phase(&self, phase: Phase) {
        self.phase.store(phase as usize, Release);
    }

    /// The counts of the worker with this index.
    pub(crate) fn counts_of(&self, index: usize) -> Arc<CachePadded<RunCounts>> {
        let mut workers = lock(&self.workers);
        let len = workers.len().max(index + 1);
        workers.resize_with(len, Arc::default);
        Arc::clone(&workers[index])
    }

    fn sum(&self, count: fn(&RunCounts) -> &AtomicU64) -> u64 {
        let workers = lock(&self.workers);
        let all = workers.iter().map(Arc::as_ref).chain([&self.guests]);
        all.map(|counts| count(counts).load(Acquire)).sum()
    }

    pub(crate) fn started(&self) -> u64 {
        self.sum(|counts| &counts.started)
    }

    pub(crate) fn completed(&self) -> u64 {
        self.sum(|counts| &counts.completed)
    }

    /// How many jobs have ended in any way.
    pub(crate) fn ended(&self) -> u64 {
        self.completed() + self.drops.counts().iter().sum::<u64>() + self.released.load(Acquire)
    }

    /// The time that jobs have taken, and the time that workers have been busy up to `now`, which
    /// includes the jobs that are running and never falls.
    pub(crate) fn times(&self, now: u64) -> (Duration, Duration) {
        let (mut ran, mut running) = (Duration::ZERO, Duration::ZERO);
        for counts in lock(&self.workers).iter() {
            ran += Duration::from_nanos(counts.ran.load(Acquire));
            let since = counts.busy_since.load(Relaxed).checked_sub(1);
            running += Duration::from_nanos(since.map_or(0, |since| now.saturating_sub(since)));
        }
        let mut busy = lock(&self.busy);
        *busy = (ran + running).max(*busy);
        (
            ran + Duration::from_nanos(self.guests.ran.load(Relaxed)),
            *busy,
        )
    }

    pub(crate) fn add_guests_time(&self, nanos: u64) {
        self.guests.ran.fetch_add(nanos, Relaxed);
    }

    pub(crate) fn failed(&self) -> u64 {
        self.failed.load(Acquire)
    }

    pub(crate) fn rejected(&self) -> u64 {
        self.rejected.load(Relaxed)
    }

    pub(super) fn count_failed(&self) {
        self.failed.fetch_add(1, Release);
    }

    pub(super) fn count_released(&self) {
        self.released.fetch_add(1, Release);
    }

    pub(crate) fn count_rejected(&self) {
        self.rejected.fetch_add(1, Relaxed);
    }

    /// Passes a panic that no handle will see to the panic handler.
    #[cold]
    pub(crate) fn report_panic(&self, payload: Box<dyn Any + Send>) {
        contain(|| match &self.on_panic {
            Some(handler) => handler(payload),
            None => drop(payload),
        });
    }
}
