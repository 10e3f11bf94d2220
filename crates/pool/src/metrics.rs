//! A pool's rows in the table of metrics.

use weir_queue::Measured;
use weir_queue::raw::Reading;

use crate::{Pool, Stats, Submitter};

impl Measured for Submitter {
    #[rustfmt::skip]
    fn reading(&self) -> Reading {
        let stats = self.stats();
        let mut reading = Reading::of_backlog("pool", &backlog(&stats));
        reading
            .counter("completed_total", "Tasks that ran, including those that failed.", stats.completed)
            .counter("failed_total", "Tasks that panicked or returned an error.", stats.failed)
            .gauge("running", "Tasks running now.", stats.running)
            .gauge("scheduled", "Delayed and periodic tasks that are not due yet.", stats.scheduled)
            .gauge("workers", "Worker threads, busy or idle.", stats.workers)
            .summary("run_seconds", "How long tasks ran, from samples.", &stats.run)
            .histogram("run_duration_seconds", "How long tasks ran, from samples, in buckets.", &stats.run)
            .longest("run_max_seconds", "The longest run ever sampled.", &stats.run);
        reading
    }
}

impl Measured for Pool {
    fn reading(&self) -> Reading {
        Submitter::reading(self)
    }
}

/// The part of a pool's statistics that a queue has too.
fn backlog(pool: &Stats) -> weir_queue::Stats {
    let mut queue = weir_queue::Stats::default();
    queue.accepted = pool.accepted;
    queue.rejected = pool.rejected;
    queue.dropped_overflow = pool.dropped_overflow;
    queue.dropped_expired = pool.dropped_expired;
    queue.dropped_cancelled = pool.dropped_cancelled;
    queue.queued = pool.queued;
    queue.peak = pool.peak;
    queue.limit = pool.limit;
    queue.blocked = pool.blocked;
    queue.wait = pool.wait;
    queue
}
