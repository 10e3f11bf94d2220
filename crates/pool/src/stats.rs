//! What a pool reports about itself.

use std::sync::atomic::Ordering::Acquire;
use std::time::Duration;

use weir_queue::Percentiles;

use crate::sched::{Lane, Named};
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
    /// The number of waiting tasks at which the overflow policy applies now, at normal priority.
    /// Under `target_wait` it leaves out groups whose limit holds jobs back, and in a fair
    /// pool it counts one task for each key.
    pub limit: Option<usize>,
    /// The time that submitters have spent waiting for room, added up, including those waiting now.
    pub blocked: Duration,
    /// The time that workers have spent on tasks, added up, including the tasks running now.
    pub busy: Duration,
    /// How long tasks waited before they started.
    pub wait: Percentiles,
    /// How long tasks ran. Its `count` is exact, and its `total` does not depend on the samples.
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
        let stages = [ledger.failed(), ledger.completed(), ledger.started()];
        let counts = Self::of_counts(stages, ledger.drops.counts(), sched.accepted());
        let (mut run, (ran, busy)) = (core.run_times.percentiles(), ledger.times(sched.now()));
        (run.count, run.total) = (counts.completed, ran);
        let (scheduled, peak) = sched.scheduled_and_peak();
        Self {
            rejected: ledger.rejected(),
            scheduled,
            workers: core.workers.count() as u64,
            peak,
            limit: sched.limit(Lane::Normal),
            blocked: sched.blocked_time(),
            busy,
            wait: core.wait_times.percentiles(),
            run,
            ..counts
        }
    }

    /// All but `scheduled` and `workers`. A key is `busy` only with the tasks that have ended.
    pub(crate) fn of_key(named: &Named) -> Self {
        let key = &*named.counts;
        let stages = [&key.failed, &key.completed, &key.started].map(|count| count.load(Acquire));
        let by_reason = key.dropped.each_ref().map(|count| count.load(Acquire));
        // A task may start under one naming of the key and be counted under the next.
        let accepted = (key.accepted.load(Acquire)).max(stages[2] + by_reason.iter().sum::<u64>());
        let run = key.run_times.percentiles();
        Self {
            rejected: key.rejected.load(Acquire),
            peak: key.peak.load(Acquire),
            limit: named.limit,
            blocked: named.blocked,
            busy: run.total,
            wait: key.wait_times.percentiles(),
            run,
            ..Self::of_counts(stages, by_reason, accepted)
        }
    }

    /// The counters that follow from these, which were read in this order.
    fn of_counts([failed, completed, started]: [u64; 3], dropped: [u64; 3], accepted: u64) -> Self {
        let [dropped_overflow, dropped_expired, dropped_cancelled] = dropped;
        let dropped = dropped.iter().sum();
        Self {
            accepted,
            completed,
            failed: failed.min(completed),
            dropped,
            dropped_overflow,
            dropped_expired,
            dropped_cancelled,
            queued: accepted - started - dropped,
            running: started - completed,
            ..Self::default()
        }
    }
}
