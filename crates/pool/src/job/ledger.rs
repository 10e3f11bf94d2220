//! What every job of a pool needs: the counts of their ends, the handlers, and the pool's phase.
//!
//! Only four things are counted: jobs accepted (by the scheduler), started, completed and dropped.
//! `queued` and `running` are differences, so they do not depend on where a job is kept. Each
//! worker has counters of its own: one that all of them wrote would cost more than a task.
//!
//! Counts are raised with Release and read with Acquire, later stages first. A reader that sees a
//! job completed therefore also sees it started and accepted, along with all that it submitted.

use std::any::Any;
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use crossbeam_utils::CachePadded;
use weir_queue::raw::sync::{AtomicU64, AtomicUsize, Mutex, lock};
use weir_queue::raw::sys::Process;
use weir_queue::raw::{DropHandler, Drops, Section, contain};

use super::spares::Spares;
use super::{Capture, Captured, Job, KeyCounts, Task};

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
    started: AtomicU64,
    completed: AtomicU64,
    /// The nanoseconds spent on jobs, apart from a worker's present stretch of them.
    ran: std::sync::atomic::AtomicU64,
    /// One more than the time at which that stretch began, or 0 while the worker is idle.
    busy_since: std::sync::atomic::AtomicU64,
}

impl RunCounts {
    #[inline(always)]
    pub(crate) fn started(&self) -> u64 {
        self.started.load(Relaxed)
    }

    /// For a worker: adds a stretch that took `nanos`, and begins the `next` at that time if there is one.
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
    guests: CachePadded<RunCounts>,
    pub(crate) drops: CachePadded<Drops<Task>>,
    rejected: CachePadded<AtomicU64>,
    failed: AtomicU64,
    /// Periodic tasks that were ended between two runs, and whose closures have been dropped.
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

    /// Only the workers' orders do this, under their lock.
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

/// A thread that runs a pool's jobs, and where it counts them.
pub(crate) struct Runner<'a> {
    pub(crate) ledger: &'a Ledger,
    counts: &'a RunCounts,
    /// It is a worker's own loop: nobody else writes `counts`, and it looks for another job next.
    pub(crate) is_worker_loop: bool,
    /// Set by a job whose end lets another of its group start. The worker's loop must see to that one.
    pub(crate) has_freed_job: Cell<bool>,
    /// Or else that other job itself, if it was plainly the next to start.
    pub(crate) successor: Cell<Option<Job>>,
    /// When the job that it is running started, if `target_wait` is timing that.
    pub(crate) started_at: Cell<Option<u64>>,
    /// Where it counts the job as well.
    pub(super) key: Option<&'a KeyCounts>,
}

impl<'a> Runner<'a> {
    /// For a worker's loop, with that worker's [counts](Ledger::counts_of).
    pub(crate) fn worker(ledger: &'a Ledger, counts: &'a RunCounts) -> Self {
        Self {
            counts,
            is_worker_loop: true,
            ..Self::guest(ledger)
        }
    }

    /// For a submitter or a waiter.
    pub(crate) fn guest(ledger: &'a Ledger) -> Self {
        Self {
            ledger,
            counts: &ledger.guests,
            is_worker_loop: false,
            has_freed_job: Cell::new(false),
            successor: Cell::new(None),
            started_at: Cell::new(None),
            key: None,
        }
    }

    /// For one job of a named key. It counts like a guest, so a worker's loop need not look for keys.
    pub(crate) fn with_key(&self, key: &'a KeyCounts) -> Self {
        Self {
            counts: self.counts,
            key: Some(key),
            ..Self::guest(self.ledger)
        }
    }

    /// How many jobs this worker has started, or else all guests have.
    #[inline(always)]
    pub(crate) fn started(&self) -> u64 {
        self.counts.started()
    }

    #[inline(always)]
    pub(super) fn count_started(&self) {
        self.raise(&self.counts.started, |key| &key.started);
    }

    #[inline(always)]
    pub(super) fn count_completed(&self) {
        self.raise(&self.counts.completed, |key| &key.completed);
    }

    #[inline(always)]
    fn raise(&self, count: &AtomicU64, of_key: fn(&KeyCounts) -> &std::sync::atomic::AtomicU64) {
        if self.is_worker_loop {
            count.store(count.load(Relaxed) + 1, Release);
        } else {
            KeyCounts::raise(self.key, of_key);
            count.fetch_add(1, Release);
        }
    }
}
