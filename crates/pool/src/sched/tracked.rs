//! Tracked sub-queues, which groups and scopes have. One counts each job from its acceptance until
//! its owner calls [`Scheduler::finish`], so it can limit how many run, and be waited for.

use std::task::Waker;

use super::subqueue::SubQueue;
use super::{DUE, Lane, Next, QueueId, Scheduler};
use crate::job::{Job, Receipt};

/// The room for sub-queues that a pool keeps after the last tracked one has gone.
const KEPT: usize = 64;

/// What a thread that waits for a sub-queue is to do.
pub(crate) enum Progress {
    /// Return: at some time since it began to wait, every job had ended.
    Idle,
    Run(Next),
    Wait,
}

impl Scheduler {
    /// Makes a tracked sub-queue, of whose jobs at most `limit` run at once.
    pub(crate) fn open_queue(&self, lane: Lane, limit: usize) -> QueueId {
        let expires = self.max_wait.is_some() && lane.is_outer();
        let queue = SubQueue::new(lane, expires, limit);
        self.lock().lists.queues.insert(queue)
    }

    /// Frees a tracked sub-queue, all of whose jobs have ended.
    pub(crate) fn close_queue(&self, id: QueueId) {
        let mut locked = self.lock();
        let queues = &mut locked.lists.queues;
        let queue = queues.remove(id);
        debug_assert_eq!(queue.unfinished, 0);
        if queues.len() == DUE + 1 && queues.capacity() > KEPT {
            queues.shrink_to_fit();
        }
        // Its memory is freed outside the lock.
        drop(locked);
    }

    /// Counts the end of one of a sub-queue's jobs, there and in the ledger at once.
    pub(crate) fn finish(&self, id: QueueId, receipt: Receipt<'_>) {
        let mut locked = self.lock();
        let queue = &mut locked.lists.queues[id];
        let was_held = queue.len() > 0 && queue.running == queue.limit;
        let has_work = queue.startable() < queue.len();
        queue.unfinished -= 1;
        queue.times_idle += u64::from(queue.unfinished == 0);
        queue.running -= usize::from(receipt.runner.is_some());
        match receipt.runner.filter(|_| has_work) {
            // Another job of the sub-queue can start now. A worker's loop will most likely take that
            // one next, and waking a second worker for each job of a serial group would be a waste.
            Some(runner) if runner.is_worker_loop => runner.owes_wake_up.set(true),
            Some(_) => locked.wake.worker = true,
            None => {}
        }
        receipt.count();
        if was_held || !locked.lists.queues[id].waiters.is_empty() {
            locked.update(id);
        }
    }

    /// Takes out all the waiting jobs of a sub-queue, to be dropped.
    pub(crate) fn remove_all(&self, id: QueueId) -> Vec<Job> {
        let mut locked = self.lock();
        let len = locked.lists.queues[id].len();
        let jobs = (0..len).map(|_| locked.unlist(id, 0).0).collect();
        locked.update(id);
        jobs
    }

    /// One step of a wait for a sub-queue. `since` starts as `None`, and is kept between the steps.
    /// A waiter that `helps` is given the jobs that can start. If it is to wait, `parker` is woken
    /// once there is a reason to ask again.
    pub(crate) fn poll_queue(
        &self,
        id: QueueId,
        since: &mut Option<u64>,
        helps: bool,
        parker: Option<&Waker>,
    ) -> Progress {
        let mut locked = self.lock();
        let queue = &mut locked.lists.queues[id];
        // Another waiter may have seen it idle, and added a job already.
        if queue.unfinished == 0 || *since.get_or_insert(queue.times_idle) != queue.times_idle {
            return Progress::Idle;
        }
        if helps && queue.startable() > 0 {
            return Progress::Run(locked.deliver(id, 0));
        }
        if let Some(parker) = parker {
            queue.waiters.push(parker.clone());
            queue.has_helper |= helps;
        }
        Progress::Wait
    }

    /// Takes back the parker of a waiter whose time ran out.
    pub(crate) fn stop_waiting(&self, id: QueueId, parker: &Waker) {
        let mut locked = self.lock();
        let waiters = &mut locked.lists.queues[id].waiters;
        waiters.retain(|waiter| waiter.data() != parker.data());
    }
}
