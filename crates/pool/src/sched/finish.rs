//! What the scheduler hears when a job has ended: to free its group or its key for the next, and to
//! measure the service.

use weir_queue::raw::Service;

use super::lists::Locked;
use super::subqueue::Entry;
use super::{Lane, NO_BARRIER, Next, Permit, QueueId, Scheduler};
use crate::job::{Phase, Runner};

/// A job that has ended, and that the scheduler must hear of.
#[must_use]
#[derive(Clone, Copy)]
pub(crate) struct Ended {
    pub(crate) lane: Lane,
    pub(crate) was_held: bool,
    pub(crate) permit: Option<Permit>,
    /// If a worker's loop ran it: when it ended, and the service that it stands for.
    pub(crate) service: Option<(u64, Service)>,
}

impl Ended {
    /// For a job that has yet to be run, and so stands for no service.
    #[inline]
    pub(crate) fn of(next: &Next) -> Self {
        Self {
            lane: next.lane,
            was_held: next.was_held,
            permit: next.permit,
            service: None,
        }
    }
}

impl Scheduler {
    /// Ends a job that `runner` was given from a group with a limit. `count` is called under the
    /// lock, so the next job cannot start before it. `may_start` is as for [`pop`](Self::pop).
    pub(crate) fn finish_in_group<R>(
        &self,
        id: QueueId,
        runner: &Runner<'_>,
        may_start: impl FnOnce() -> bool,
        count: impl FnOnce() -> R,
    ) -> R {
        let nanos = runner
            .started_at
            .get()
            .map(|start| self.now().saturating_sub(start));
        let may_go_on = runner.is_worker_loop && !self.has_other_lanes();
        let mut locked = self.lock();
        if may_go_on && locked.is_successor_next(id) && may_start() {
            // It takes this job's place among the running ones, so the group stays as it is filed.
            runner.successor.set(Some(locked.unlist(id, 0).0));
            if locked.lists.queues[id].len() == 0 {
                locked.file(id);
            }
            locked.publish(Lane::Normal);
            return count();
        }
        if let Some(nanos) = nanos {
            locked.served_own(id, Service::one(nanos));
        }
        let queue = &mut locked.lists.queues[id];
        let (frees_a_job, has_account) = (queue.is_backlogged(), queue.account.is_some());
        queue.running -= 1;
        if frees_a_job && runner.is_worker_loop {
            // This worker will most likely take that job next. If the job were published now, the
            // jobs of a serial group would pass from one worker to another for nothing.
            runner.has_freed_job.set(true);
            locked.file(id);
            if has_account {
                // A group that has an account must publish all the same, because the lane's room
                // has changed. Otherwise a submitter would see room that it cannot have, and spin.
                locked.publish(Lane::Normal);
            }
        } else if frees_a_job || has_account {
            locked.wake.worker = frees_a_job;
            locked.update(id);
        }
        locked.wake_blocked(id);
        count()
    }

    /// Whether a worker may owe its next turn to another lane than the normal one.
    #[inline]
    fn has_other_lanes(&self) -> bool {
        self.has_priorities() || self.has_work(Lane::Inner) || self.has_work(Lane::Turns)
    }

    /// Takes note of a job's end, for a thread that is not looking for another.
    pub(crate) fn finish(&self, ended: Ended) {
        let mut locked = self.lock();
        locked.wake.worker = locked.finish(ended);
        locked.publish(Lane::Normal);
    }

    /// Takes note of a job's end for a worker, or of its [having freed a
    /// job](Runner::has_freed_job). Under the same hold of the lock it takes the next listed job,
    /// if nothing else could come first. If more can start, another worker is woken.
    pub(crate) fn finish_and_pop(
        &self,
        ended: Option<Ended>,
        mut has_freed_job: bool,
        may_start: impl Fn() -> bool,
    ) -> Option<Next> {
        let has_other_lanes = self.has_other_lanes();
        let mut locked = self.lock();
        has_freed_job |= ended.is_some_and(|ended| locked.finish(ended));
        let mut next = match !has_other_lanes && may_start() {
            true => locked.deliver_next(Lane::Normal),
            false => None,
        };
        match &mut next {
            Some(next) => next.follows = ended.and_then(|ended| Some(ended.service?.0)),
            None => locked.publish(Lane::Normal),
        }
        locked.wake.worker = has_freed_job && self.barrier(Lane::Normal) != NO_BARRIER;
        next
    }
}

impl Locked<'_> {
    /// Whether the first job of a group at its limit is the next to start, and needs nothing measured.
    #[inline]
    fn is_successor_next(&self, id: QueueId) -> bool {
        let (sched, lists, queue) = (self.sched, &*self.lists, &self.lists.queues[id]);
        let is_plain =
            !sched.lists_every_job && !sched.is_steered() && lists.phase < Phase::Stopping;
        let is_alone = queue.headroom() == 0 && lists.lanes[Lane::Normal as usize].ready.is_empty();
        let is_next = |entry: &Entry| entry.span == 0 && entry.position() <= sched.normal.taken();
        is_plain && is_alone && queue.front().is_some_and(is_next)
    }

    /// Returns whether the end lets another job start. The normal lane must then be published.
    fn finish(&mut self, ended: Ended) -> bool {
        if let Some((now, service)) = ended.service {
            self.served(now, ended.lane, ended.was_held, service);
        }
        let Some(permit) = ended.permit else {
            self.wake_blocked(Lane::Normal as QueueId);
            return false;
        };
        let (id, service) = (permit.queue, ended.service.map(|(_, service)| service));
        service.inspect(|&service| self.served_own(id, service));
        let frees_a_job = self.give_back(permit, service.map(|service| service.nanos));
        self.file_key(id);
        self.wake_blocked(id);
        self.forget_if_unused(id);
        frees_a_job
    }
}
