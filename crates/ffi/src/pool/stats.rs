//! A pool's statistics, which stay in the `pool_t` after its shutdown.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use weir_pool::Stats;

use super::Slot;
use super::basic::pool_t;
use super::gate::Shut;
use crate::error::guard;
use crate::percentiles::weir_percentiles_t;
use crate::sized::{self, SizedStruct};
use crate::time::to_ns;

/// At rest, accepted = completed + dropped + queued + running.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct pool_stats_t {
    pub size: usize,
    pub accepted: u64,
    /// Submit calls that were refused. A batch that stops short counts once.
    pub rejected: u64,
    pub completed: u64,
    pub dropped: u64,
    pub queued: u64,
    pub running: u64,
    pub workers: u64,
    /// Completed tasks that reported a failure.
    pub failed: u64,
    /// Tasks that are not yet due, and so not yet accepted.
    pub scheduled: u64,
    /// `dropped`, by reason.
    pub dropped_overflow: u64,
    pub dropped_expired: u64,
    pub dropped_cancelled: u64,
    /// The most tasks that have waited at once. Each priority is measured apart, and so are the tasks that
    /// were accepted beyond the capacity, whereas `queued` counts them all.
    pub peak: u64,
    /// The length at which the policy now applies; UINT64_MAX if there is none.
    pub limit: u64,
    /// The total time that submitters have waited for room.
    pub blocked_ns: i64,
    /// How long tasks wait in the queue.
    pub wait: weir_percentiles_t,
    /// How long tasks run.
    pub run: weir_percentiles_t,
    /// The total time that workers have spent on tasks, including the tasks that are running now.
    pub busy_ns: i64,
}

// SAFETY: it is `repr(C)`, and all integers of one width.
unsafe impl SizedStruct for pool_stats_t {}

impl From<Stats> for pool_stats_t {
    fn from(stats: Stats) -> Self {
        Self {
            accepted: stats.accepted,
            rejected: stats.rejected,
            completed: stats.completed,
            dropped: stats.dropped,
            queued: stats.queued,
            running: stats.running,
            workers: stats.workers,
            failed: stats.failed,
            scheduled: stats.scheduled,
            dropped_overflow: stats.dropped_overflow,
            dropped_expired: stats.dropped_expired,
            dropped_cancelled: stats.dropped_cancelled,
            peak: stats.peak,
            limit: stats.limit.map_or(u64::MAX, |limit| limit as u64),
            blocked_ns: to_ns(stats.blocked),
            wait: stats.wait.into(),
            run: stats.run.into(),
            busy_ns: to_ns(stats.busy),
            ..sized::defaults()
        }
    }
}

/// Figures that a shutdown leaves in the `pool_t`. Relaxed throughout: closing the gate publishes them.
#[derive(Debug)]
pub(super) struct Final<const N: usize>([AtomicU64; N]);

impl<const N: usize> Default for Final<N> {
    fn default() -> Self {
        Self([const { AtomicU64::new(0) }; N])
    }
}

impl<const N: usize> Final<N> {
    /// Shutdowns that race each record. Once the workers are joined a figure can only rise, as when
    /// a late submit is refused, so the greatest is the latest.
    fn record(&self, figures: [u64; N]) {
        for (kept, figure) in self.0.iter().zip(figures) {
            kept.fetch_max(figure, Relaxed);
        }
    }

    fn read(&self) -> [u64; N] {
        self.0.each_ref().map(|kept| kept.load(Relaxed))
    }
}

impl Slot {
    /// Keeps the statistics of a pool whose workers have been joined.
    pub(super) fn record_final(&self, stats: pool_stats_t) {
        self.final_counts.record([
            stats.accepted,
            stats.rejected,
            stats.completed,
            stats.failed,
            stats.dropped_overflow,
            stats.dropped_expired,
            stats.dropped_cancelled,
            stats.peak,
            stats.limit,
            stats.blocked_ns as u64,
            stats.busy_ns as u64,
        ]);
        for (kept, times) in self.final_times.iter().zip([stats.wait, stats.run]) {
            kept.record(
                [times.p50_ns, times.p90_ns, times.p99_ns, times.max_ns].map(|ns| ns as u64),
            );
        }
    }

    /// What [`record_final`](Self::record_final) kept.
    fn final_stats(&self) -> pool_stats_t {
        let [
            accepted,
            rejected,
            completed,
            failed,
            dropped_overflow,
            dropped_expired,
            dropped_cancelled,
            peak,
            limit,
            blocked_ns,
            busy_ns,
        ] = self.final_counts.read();
        let [wait, run] = self.final_times.each_ref().map(|kept| {
            let [p50_ns, p90_ns, p99_ns, max_ns] = kept.read().map(|ns| ns as i64);
            weir_percentiles_t {
                p50_ns,
                p90_ns,
                p99_ns,
                max_ns,
            }
        });
        // Every field is named, so that a new one cannot be forgotten here.
        pool_stats_t {
            size: size_of::<pool_stats_t>(),
            accepted,
            rejected,
            completed,
            dropped: dropped_overflow + dropped_expired + dropped_cancelled,
            queued: 0,
            running: 0,
            workers: 0,
            failed,
            scheduled: 0,
            dropped_overflow,
            dropped_expired,
            dropped_cancelled,
            peak,
            limit,
            blocked_ns: blocked_ns as i64,
            wait,
            run,
            busy_ns: busy_ns as i64,
        }
    }
}

/// Fills `stats`, whose `size` you set first. After a shutdown every figure is final, and stays
/// until the next init; `queued`, `running`, `scheduled` and `workers` are then zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pool_stats(pool: *mut pool_t, stats: *mut pool_stats_t) -> c_int {
    guard(|| {
        // SAFETY: the header's rules.
        let slot = unsafe { Slot::of(pool) }?;
        let snapshot = match slot.visit()? {
            Ok(running) => running.pool.stats().into(),
            Err(Shut::Closed) => slot.final_stats(),
            Err(Shut::NeverOpened) => sized::defaults(),
        };
        // SAFETY: the header's rules.
        unsafe { sized::write(stats, &snapshot) }
    })
}
