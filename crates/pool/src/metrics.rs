//! A pool's rows in the table of metrics.

use weir_queue::Measured;
use weir_queue::raw::Reading;

use crate::{Pool, Stats, Submitter};

impl Measured for Submitter {
    #[rustfmt::skip]
    fn reading(&self) -> Reading {
        let (stats, core) = (self.stats(), &self.core);
        let mut reading = of_tasks("pool", &stats);
        reading
            .gauge("scheduled", "Delayed and periodic tasks that are not due yet.", stats.scheduled)
            .gauge("workers", "Worker threads, busy or idle.", stats.workers)
            .seconds_counter("busy_seconds_total", "Time that workers spent on tasks, also on those running now.", stats.busy);
        if core.sched.is_fair && core.is_in_own_process() {
            for key in core.sched.named(None) {
                reading.add_part(&key.name, of_tasks("pool_key", &Stats::of_key(&key)));
            }
        }
        reading
    }
}

/// The metrics that a pool and a named key share.
#[rustfmt::skip]
fn of_tasks(kind: &'static str, stats: &Stats) -> Reading {
    let mut reading = Reading::of_backlog(kind, &backlog(stats));
    reading
        .counter("completed_total", "Tasks that ran, including those that failed.", stats.completed)
        .counter("failed_total", "Tasks that panicked or returned an error.", stats.failed)
        .gauge("running", "Tasks running now.", stats.running)
        .summary("run_seconds", "How long tasks ran, from samples.", &stats.run)
        .histogram("run_duration_seconds", "How long tasks ran, from samples, in buckets.", &stats.run)
        .longest("run_max_seconds", "The longest run ever sampled.", &stats.run);
    reading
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
