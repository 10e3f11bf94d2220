//! What a pool reports about itself.

use std::time::Duration;

use weir_queue::Percentiles;
use weir_queue::raw::Histogram;

use crate::registry::Registry;

/// A pool's counters and measurements.
///
/// The counters are exact, and always `accepted = completed + dropped + queued + running`. While
/// the pool is in use they are read one after another, so a task may show in an earlier stage than
/// it has reached. Weir's own work on the pool, such as a stream's turns, counts as tasks.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Stats {
    /// Tasks that a submit gave to the pool, including those that it then dropped.
    pub accepted: u64,
    /// Submit calls that were refused. A batch that stops short counts once.
    pub rejected: u64,
    /// Tasks that ran to their end, or to a panic.
    pub completed: u64,
    /// Of those, the ones that panicked, or that returned an error to their group.
    pub failed: u64,
    /// Accepted tasks that were dropped: the sum of the next three.
    pub dropped: u64,
    /// Tasks dropped by the overflow policy.
    pub dropped_overflow: u64,
    /// Tasks dropped for outstaying `max_wait` or their deadline.
    pub dropped_expired: u64,
    /// Tasks that were cancelled, or dropped by an immediate shutdown.
    pub dropped_cancelled: u64,
    /// Tasks waiting now.
    pub queued: u64,
    /// Tasks running now.
    pub running: u64,
    /// Delayed and periodic tasks that are not due yet, and so not accepted yet.
    pub scheduled: u64,
    /// Worker threads, busy or idle.
    pub workers: u64,
    /// The most tasks that waited at once at any one priority. See [`weir_queue::Stats::peak`].
    pub peak: u64,
    /// The number of waiting tasks at which the overflow policy applies now, at each priority.
    pub limit: Option<usize>,
    /// The time that submitters have spent waiting for room, added up, including those waiting now.
    pub blocked: Duration,
    /// How long tasks waited before a worker took them.
    pub wait: Percentiles,
    /// How long tasks ran on the workers.
    pub run: Percentiles,
}

impl Registry {
    /// In a forked child, where the pool's locks may be held for ever, it is all zeros.
    pub(crate) fn stats(&self) -> Stats {
        if !self.process.is_current() {
            return Stats::default();
        }
        // Later stages first, so that no difference is negative.
        let (failed, completed) = (self.ledger.failed(), self.ledger.completed());
        let started = self.ledger.started();
        let [dropped_overflow, dropped_expired, dropped_cancelled] = self.drops.counts();
        let dropped = dropped_overflow + dropped_expired + dropped_cancelled;
        let accepted = self.accepted();
        let mut stats = Stats {
            accepted,
            rejected: self.ledger.rejected(),
            completed,
            failed: failed.min(completed),
            dropped,
            dropped_overflow,
            dropped_expired,
            dropped_cancelled,
            queued: accepted - started - dropped,
            running: started - completed,
            scheduled: self.schedules.len(),
            workers: self.crew.orders().seated as u64,
            wait: Histogram::combine(self.lanes.all().map(|lane| lane.waits())),
            run: self.run_times.percentiles(),
            ..Stats::default()
        };
        for lane in self.lanes.all().map(|lane| lane.stats()) {
            stats.peak = stats.peak.max(lane.peak);
            stats.limit = stats.limit.or(lane.limit);
            stats.blocked += lane.blocked;
        }
        stats
    }
}
