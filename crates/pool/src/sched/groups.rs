//! The sub-queues that groups and scopes open for themselves.

use std::time::Instant;

use weir_queue::DropReason;
use weir_queue::raw::backoff::NAP;

use super::account::Account;
use super::subqueue::SubQueue;
use super::{KEPT, Lane, Next, QueueId, Scheduler, Target};
use crate::job::Job;

impl Scheduler {
    /// Makes a sub-queue, of whose jobs at most `limit` run at once. Only one in the normal lane may
    /// have a limit.
    pub(crate) fn open_queue(&self, lane: Lane, limit: Option<usize>) -> QueueId {
        let expires = self.max_wait.is_some() && lane.is_outer();
        let mut queue = SubQueue::new(lane, expires, limit, KEPT);
        if limit.is_some() && self.is_steered() {
            queue.account = Some(Box::new(Account::new(None)));
        }
        self.lock().lists.queues.insert(queue)
    }

    /// Frees a sub-queue, all of whose jobs have ended.
    pub(crate) fn close_queue(&self, id: QueueId) {
        self.lock().remove_queue(id);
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
        let take = |_| {
            locked.count_dropped(of.queue, DropReason::Cancelled);
            locked.unlist(of.queue, 0).0
        };
        let jobs = (0..len).map(take).collect();
        locked.update_after_departure(of.queue);
        jobs
    }
}
