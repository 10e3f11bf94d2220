//! Moving jobs from a ring into sub-queues, so that one of them can be taken out of turn.
//!
//! Only the oldest job can leave a ring, so all those before the wanted one are moved too. They keep
//! their order and their share of the capacity, and none is moved twice, so over a pool's life this
//! costs at most a constant for each job.

use std::sync::atomic::Ordering::Release;

use weir_queue::raw::backoff::nap;

use super::lists::Locked;
use super::subqueue::{Entry, UNLOADED, age};
use super::{Lane, unloaded_queue};

impl Locked<'_> {
    /// Moves the jobs with serials below `end`, and returns whether it got that far. It does not if a
    /// submitter is still writing one of them.
    pub(super) fn unload(&mut self, lane: Lane, end: u64) -> bool {
        let (sched, ring) = (self.sched, self.sched.ring(lane));
        if ring.taken() >= end {
            return true;
        }
        // Each job that leaves the ring looks like room there, until the lower limit is published.
        self.suspend(lane);
        // A worker must not take a job from the ring while an older one is on its way to a
        // sub-queue. One that sees the older job gone also sees this barrier, and comes to the
        // lock.
        sched.barriers[lane as usize].store(0, Release);
        while let Some(evicted) = ring.evict_if(&|serial| serial < end) {
            let id = (evicted.item.facts().sub_queue).unwrap_or(unloaded_queue(lane));
            let now = if evicted.span > 0 { sched.now() } else { 0 };
            self.lists.queues[id].push(Entry {
                id: evicted.serial,
                age: age(evicted.serial, UNLOADED),
                queued_at: now.saturating_sub(evicted.waited),
                span: evicted.span,
                is_timer: false,
                job: Some(evicted.item),
            });
            self.lists.lanes[lane as usize].len += 1;
            self.file(id);
        }
        self.publish(lane);
        ring.taken() >= end
    }

    /// Like [`unload`](Self::unload), but waits for a preempted submitter, with the lock released.
    pub(super) fn unload_all(mut self, lane: Lane, end: u64) -> Self {
        let sched = self.sched;
        while !self.unload(lane, end) {
            drop(self);
            nap();
            self = sched.lock();
        }
        self
    }
}
