//! What a pool reports about itself.

use std::time::Duration;

use weir_queue::Percentiles;
use weir_queue::raw::Histogram;

use crate::workers::Core;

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
    /// The most tasks that waited at once at any one priority, or else beyond the capacity. See
    /// [`weir_queue::Stats::peak`].
    pub peak: u64,
    /// The number of waiting tasks at which the overflow policy applies now, at each priority.
    pub limit: Option<usize>,
    /// The time that submitters have spent waiting for room, added up, including those waiting now.
    pub blocked: Duration,
    /// How long tasks waited before they started.
    pub wait: Percentiles,
    /// How long tasks ran.
    pub run: Percentiles,
}

impl Stats {
    /// In a forked child, where the pool's locks may be held for ever, it is all zeros.
    pub(crate) fn of(core: &Core) -> Self {
        if !core.is_in_own_process() {
            return Self::default();
        }
        let Core { ledger, sched, .. } = core;
        // Later stages first, so that no difference is negative.
        let (failed, completed) = (ledger.failed(), ledger.completed());
        let started = ledger.started();
        let [dropped_overflow, dropped_expired, dropped_cancelled] = ledger.drops.counts();
        let dropped = dropped_overflow + dropped_expired + dropped_cancelled;
        let accepted = sched.accepted();
        let rings = || sched.lanes().map(|lane| sched.ring(lane));
        let (scheduled, peak) = sched.scheduled_and_peak();
        Self {
            accepted,
            rejected: ledger.rejected(),
            completed,
            failed: failed.min(completed),
            dropped,
            dropped_overflow,
            dropped_expired,
            dropped_cancelled,
            queued: accepted - started - dropped,
            running: started - completed,
            scheduled,
            workers: core.workers.count() as u64,
            peak,
            limit: sched.limit(),
            blocked: rings().map(|ring| ring.senders().time_waited()).sum(),
            wait: Histogram::combine(rings().map(|ring| ring.waits())),
            run: core.run_times.percentiles(),
        }
    }
}
