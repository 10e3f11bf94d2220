//! The state of a thread that is running a pool's jobs, which each job is given as it starts.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, Release};

use weir_queue::raw::sync::AtomicU64;

use super::{Job, KeyCounts, Ledger, RunCounts};

/// A worker's loop or a guest: where it counts the jobs that it runs, and what a job's end leaves
/// for it to do.
pub(crate) struct Runner<'a> {
    pub(crate) ledger: &'a Ledger,
    counts: &'a RunCounts,
    /// Whether this is a worker's loop. If so, no other thread writes `counts`, and this one will
    /// look for another job when the present one ends.
    pub(crate) is_worker_loop: bool,
    /// Set by a job whose end lets another job of its group start. No worker has been woken for
    /// that job, so this worker's loop must take it or wake one.
    pub(crate) has_freed_job: Cell<bool>,
    /// Set in place of `has_freed_job` if the freed job was certain to start next. The job has then
    /// left the scheduler, and this worker must run it.
    pub(crate) successor: Cell<Option<Job>>,
    /// When the job that it is running started, if `target_wait` is timing that.
    pub(crate) started_at: Cell<Option<u64>>,
    /// The counts of the job's key, if that has a name. The job is counted there too.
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

    /// Makes a runner for one job of a named key. It counts in the slower way that a guest does, so
    /// that the fast way of a worker's loop need not check for a key.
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
