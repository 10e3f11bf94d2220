//! The sub-queues that groups and scopes open for themselves.

use std::time::Instant;

use weir_queue::raw::backoff::NAP;

use super::subqueue::SubQueue;
use super::{KEPT, Lane, NO_BARRIER, Next, QueueId, Scheduler, Target};
use crate::job::{Job, Runner};

impl Scheduler {
    /// Makes a sub-queue, of whose jobs at most `limit` run at once. Only one in the normal lane may
    /// have a limit.
    pub(crate) fn open_queue(&self, lane: Lane, limit: Option<usize>) -> QueueId {
        let expires = self.max_wait.is_some() && lane.is_outer();
        let queue = SubQueue::new(lane, expires, limit, KEPT);
        self.lock().lists.queues.insert(queue)
    }

    /// Frees a sub-queue, all of whose jobs have ended.
    pub(crate) fn close_queue(&self, id: QueueId) {
        let mut locked = self.lock();
        let queues = &mut locked.lists.queues;
        let queue = queues.remove(id);
        debug_assert_eq!((queue.len(), queue.running), (0, 0));
        // This frees the entries behind the last that is in use.
        if queues.capacity() > KEPT.max(4 * queues.len()) {
            queues.shrink_to_fit();
        }
        // Its memory is freed outside the lock.
        drop(locked);
    }

    /// Ends a job that `runner` was given from a sub-queue with a limit. `count` is called under the
    /// lock, so the next job cannot start before it.
    pub(crate) fn finish<R>(
        &self,
        id: QueueId,
        runner: &Runner<'_>,
        count: impl FnOnce() -> R,
    ) -> R {
        let mut locked = self.lock();
        let queue = &mut locked.lists.queues[id];
        let frees_a_job = queue.startable() < queue.len();
        queue.running -= 1;
        if frees_a_job && runner.is_worker_loop {
            // This worker will most likely take that job next. If the job were published now, the
            // jobs of a serial group would pass from one worker to another for nothing.
            runner.has_freed_job.set(true);
            locked.file(id);
        } else if frees_a_job {
            locked.wake.worker = true;
            locked.update(id);
        }
        count()
    }

    /// What a worker calls next if it [has freed a job](Runner::has_freed_job). It gets the next
    /// listed job if that is plainly its to take. Whatever else can start is left to all workers.
    pub(crate) fn pop_freed(&self, may_start: impl Fn() -> bool) -> Option<Next> {
        let has_other_lanes =
            self.has_priorities() || self.has_work(Lane::Inner) || self.has_work(Lane::Turns);
        let mut locked = self.lock();
        let next = match !has_other_lanes && may_start() {
            true => locked.deliver_next(Lane::Normal),
            false => None,
        };
        if next.is_none() {
            locked.publish(Lane::Normal);
        }
        locked.wake.worker = self.barrier(Lane::Normal) != NO_BARRIER;
        next
    }

    /// Takes the first job of a sub-queue, if it can start, for a worker that waits for them all. If
    /// one may be out of reach behind a preempted submitter, says when to ask again.
    pub(crate) fn take_first(&self, of: Target<'_>) -> Result<Next, Option<Instant>> {
        let mut locked = self.lock();
        let mut is_whole = true;
        if self.may_use_ring(of) && locked.lists.queues[of.queue].len() == 0 {
            let end = locked.suspend(of.lane);
            is_whole = locked.unload(of.lane, end);
        }
        match locked.lists.queues[of.queue].startable() {
            0 => Err((!is_whole).then(|| Instant::now() + NAP)),
            _ => Ok(locked.deliver(of.queue, 0)),
        }
    }

    /// Takes out all the waiting jobs of a sub-queue, to be dropped.
    pub(crate) fn remove_all(&self, of: Target<'_>) -> Vec<Job> {
        let mut locked = self.lock();
        if self.may_use_ring(of) {
            let end = locked.suspend(of.lane);
            locked = locked.unload_all(of.lane, end);
        }
        let len = locked.lists.queues[of.queue].len();
        let jobs = (0..len).map(|_| locked.unlist(of.queue, 0).0).collect();
        locked.update(of.queue);
        jobs
    }
}
