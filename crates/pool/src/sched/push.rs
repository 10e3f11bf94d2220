//! The ways into the scheduler. What to do when one is refused, as `Full` or `Closed`, is for
//! admission to decide.

use std::sync::atomic::Ordering::Relaxed;

use weir_queue::raw::Miss;
use weir_queue::{DropReason, Refusal};

use super::limit::Shortage;
use super::lists::Locked;
use super::{Lane, Next, QueueId, Scheduler, unloaded_queue};
use crate::job::{Job, Locator, Phase};

/// Jobs that are made only as they are accepted, so that a refused task stays with its submitter.
/// It has as many as it says, at least one, and making one runs no user's code.
pub(crate) trait Jobs: ExactSizeIterator<Item = Job> {
    fn supply(&mut self) -> Job {
        self.next().expect("the iterator's length is exact")
    }
}

impl<I: ExactSizeIterator<Item = Job> + ?Sized> Jobs for I {}

/// Where a job is to wait.
#[derive(Clone, Copy, Default)]
pub(crate) struct Target<'a> {
    pub(crate) lane: Lane,
    pub(crate) queue: QueueId,
    /// Unless it is 0, the scheduler replaces `queue` with that of this key.
    pub(crate) key: u64,
    /// It is not to go in the ring.
    pub(crate) is_listed: bool,
    /// Where to note the job's whereabouts, so that it can be removed.
    pub(crate) locator: Option<&'a Locator>,
    /// No limit applies.
    pub(super) is_beyond_limit: bool,
    /// The submitter will wait and try again, so `Full` need not be exact. Measuring a ring that is
    /// nearly full would take from the workers the cache line that they write for every job.
    pub(crate) will_retry: bool,
    /// It comes from a task, and so is accepted during a drain.
    pub(crate) is_late: bool,
}

impl<'a> Target<'a> {
    /// For a job that has no group.
    #[inline(always)]
    pub(crate) fn lane(lane: Lane) -> Self {
        Self::queue(lane, lane as usize, false)
    }

    /// For a job of a group. Its owner must name the same [sub-queue](crate::job::Owner::sub_queue).
    #[inline(always)]
    pub(crate) fn queue(lane: Lane, queue: QueueId, is_listed: bool) -> Self {
        Self {
            lane,
            queue,
            is_listed: is_listed || lane == Lane::Turns,
            ..Self::default()
        }
    }

    /// Changes the lane, and returns true, unless the job has a group.
    #[inline]
    fn move_to(&mut self, lane: Lane) -> bool {
        let has_no_group = self.queue == self.lane as usize;
        if has_no_group {
            (self.lane, self.queue) = (lane, lane as usize);
        }
        has_no_group
    }

    /// Notes that the job has entered the ring.
    #[inline(always)]
    pub(crate) fn note_serial(self, serial: u64) {
        if let Some(locator) = self.locator {
            locator.set(unloaded_queue(self.lane), serial);
        }
    }
}

impl Scheduler {
    /// For a job that is accepted although there is no room. It goes ahead of the others, unless it has
    /// a group or a key in which to keep its order.
    pub(crate) fn beyond_limit<'a>(&self, mut to: Target<'a>) -> Target<'a> {
        to.is_beyond_limit = self.is_fair || !to.move_to(Lane::Inner);
        to
    }

    /// For a job that a task submits during a drain. It goes behind all others, in any lane, unless
    /// it has a group. It cannot starve there, since nothing more enters the other lanes.
    pub(crate) fn late<'a>(&self, mut to: Target<'a>) -> Target<'a> {
        to.move_to(self.order[self.order.len() - 1]);
        (to.is_beyond_limit, to.is_late) = (true, true);
        to
    }

    /// Whether `to` is one whose jobs wait in the ring whenever they can.
    #[inline(always)]
    pub(super) fn may_use_ring(&self, to: Target<'_>) -> bool {
        !to.is_listed && !self.lists_every_job
    }

    /// Whether this job goes in the ring, which never holds more than the limit.
    #[inline(always)]
    pub(crate) fn is_for_ring(&self, to: Target<'_>) -> bool {
        self.may_use_ring(to) && !to.is_beyond_limit
    }

    /// Like [`is_for_ring`](Self::is_for_ring) and as cheap, but false in a pool that carries.
    #[inline(always)]
    pub(crate) fn is_for_quick_push(&self, to: Target<'_>) -> bool {
        !to.is_listed && self.takes_quick_pushes && !to.is_beyond_limit
    }

    /// Accepts at least one of `jobs`.
    #[inline]
    pub(crate) fn push<I: Jobs + ?Sized>(
        &self,
        to: Target<'_>,
        mut jobs: &mut I,
    ) -> Result<(), Refusal> {
        let ring = self.ring(to.lane);
        if self.is_for_ring(to) {
            match self.put(to, jobs) {
                Ok(()) => return Ok(()),
                Err(Miss::NotYet) if to.will_retry || ring.room() == 0 => {
                    return Err(Refusal::Full);
                }
                // A worker has made room since.
                Err(Miss::NotYet) if self.put(to, jobs).is_ok() => return Ok(()),
                // The ring is suspended, or a worker has yet to empty its next slot.
                Err(_) => {}
            }
        }
        self.push_locked(to, &mut jobs)
    }

    /// Like [`push`](Self::push), for a submitter that spins for room in the lane, and must keep off
    /// the lock. Returns false if it is to go on waiting there.
    #[inline]
    pub(crate) fn push_again<I: Jobs + ?Sized>(&self, to: Target<'_>, jobs: &mut I) -> bool {
        let ring = self.ring(to.lane);
        match self.is_for_ring(to).then(|| self.put(to, jobs)) {
            Some(Ok(())) => true,
            Some(Err(Miss::NotYet)) => false,
            _ if ring.room() == 0 => false,
            _ => self.push(to, jobs) != Err(Refusal::Full) || self.may_have_own_limit(to),
        }
    }

    #[inline]
    fn put<I: Jobs + ?Sized>(&self, to: Target<'_>, jobs: &mut I) -> Result<(), Miss> {
        (self.ring(to.lane).put(jobs)).map(|serial| to.note_serial(serial))
    }

    /// Makes the peak exact for a lane that has refused a job. Its ring does that if nothing is listed.
    pub(crate) fn note_full(&self, lane: Lane) {
        if self.totals.listed[lane as usize].load(Relaxed) > 0 {
            let len = match self.is_fair || self.is_steered() {
                true => self.len(lane).min(self.limits.capacity),
                false => self.limit(lane).unwrap_or(0),
            };
            self.ring(lane).raise_peak(len);
        }
    }

    /// Locks, and unless the pool is closed to `to`, calls `enter` with the sub-queue of its key in place.
    #[inline(always)]
    pub(super) fn enter<R>(
        &self,
        mut to: Target<'_>,
        enter: impl FnOnce(&mut Locked<'_>, Target<'_>) -> Result<R, Refusal>,
    ) -> Result<R, Refusal> {
        let mut locked = self.lock();
        match locked.lists.phase {
            Phase::Running => {}
            Phase::Draining if to.is_late => {}
            _ => return Err(Refusal::Closed),
        }
        if to.key != 0 {
            to.queue = locked.open_key(to.key);
        }
        let outcome = enter(&mut locked, to);
        if to.key != 0 {
            locked.close_key(to.queue);
        }
        outcome
    }

    fn push_locked(&self, to: Target<'_>, jobs: &mut dyn Jobs) -> Result<(), Refusal> {
        self.enter(to, |locked, to| match locked.shortage(to) {
            Some(_) => Err(Refusal::Full),
            None => {
                locked.store(to, jobs);
                Ok(())
            }
        })
    }

    /// Like [`push`](Self::push), but if there is no room it takes out the oldest of the jobs that are
    /// in the way, and returns that. If more are, because a limit was lowered, it accepts nothing.
    ///
    /// The new job is in before the caller drops the old one. Otherwise a drop handler that submits
    /// its task again would find room, and be called again for ever.
    ///
    /// It says `Full` if the oldest job's submitter is still writing it.
    pub(crate) fn push_evicting(
        &self,
        to: Target<'_>,
        jobs: &mut dyn Jobs,
    ) -> Result<Option<Job>, Refusal> {
        self.enter(to, |locked, to| {
            locked.lists.keys.replacing = locked.key_of(to.queue);
            let outcome = locked.replace_oldest(to, jobs);
            if let Some(key) = locked.lists.keys.replacing.take() {
                locked.update(key);
            }
            outcome
        })
    }

    /// Accepts a job without queueing it, for a caller that will drop it for this reason.
    pub(crate) fn accept_to_drop(
        &self,
        to: Target<'_>,
        jobs: &mut dyn Jobs,
        reason: DropReason,
    ) -> Result<Job, Refusal> {
        self.enter(to, |locked, to| Ok(locked.accept_to_drop(to, jobs, reason)))
    }

    /// Accepts a job for a caller that will run one. For a key, or a group with a limit, that is the
    /// oldest, which keeps their order, and it says `Full` if no more may run.
    pub(crate) fn accept_to_run(
        &self,
        to: Target<'_>,
        jobs: &mut dyn Jobs,
    ) -> Result<Next, Refusal> {
        self.enter(to, |locked, to| {
            let queue = &locked.lists.queues[to.queue];
            if queue.headroom() == 0 {
                return Err(Refusal::Full);
            }
            if (queue.limit.is_some() || to.key != 0) && queue.len() > 0 {
                let oldest = locked.deliver(to.queue, 0);
                locked.store(to, jobs);
                return Ok(oldest);
            }
            locked.count_accepted(to.queue);
            let mut next = Next::new(to.lane, jobs.supply());
            let arrival = locked.lists.arrivals;
            locked.lists.arrivals += 1;
            let is_sample = self.meter.wants_sample(arrival);
            (next.waited, next.span) = (
                0,
                if is_sample {
                    self.meter.sample(arrival, self.now())
                } else {
                    0
                },
            );
            locked.count_running(to.queue, &mut next);
            locked.update(to.queue);
            Ok(next)
        })
    }
}

impl Locked<'_> {
    /// The work of [`push_evicting`](Scheduler::push_evicting).
    fn replace_oldest(
        &mut self,
        to: Target<'_>,
        jobs: &mut dyn Jobs,
    ) -> Result<Option<Job>, Refusal> {
        let (ring, mut evicted) = (self.sched.ring(to.lane), None);
        while evicted.is_none() {
            let oldest = ring.taken();
            let Some(shortage) = self.shortage(to) else {
                break;
            };
            evicted = self.evict(to.lane, shortage, oldest);
            // If the ring has moved on, a worker has taken that job and so made room.
            if evicted.is_none() && ring.taken() == oldest {
                // Either it is being written, or all that are in the way are due timers.
                let drop_new = || Some(self.accept_to_drop(to, jobs, DropReason::Overflow));
                return ring.is_empty().then(drop_new).ok_or(Refusal::Full);
            }
            // If the eviction has reduced the excess and there is still no room, the limit was
            // lowered, and the caller must evict again. If it has not reduced the excess, another
            // job has just come to count in its place, and the new job goes in for the evicted one.
            let is_nearer = |now: Shortage| now.excess < shortage.excess;
            if evicted.is_some() && self.shortage(to).is_some_and(is_nearer) {
                return Ok(evicted);
            }
        }
        self.store(to, jobs);
        Ok(evicted)
    }

    fn accept_to_drop(&mut self, to: Target<'_>, jobs: &mut dyn Jobs, reason: DropReason) -> Job {
        self.count_accepted(to.queue);
        self.count_dropped(to.queue, reason);
        jobs.supply()
    }

    /// Queues at least one of `jobs`, for which there is room.
    #[inline]
    fn store(&mut self, to: Target<'_>, jobs: &mut dyn Jobs) {
        let (sched, ring) = (self.sched, self.sched.ring(to.lane));
        let in_ring = sched.is_for_ring(to).then(|| ring.resume_with(jobs));
        if let Some(Some(serial)) = in_ring {
            to.note_serial(serial);
            self.lists.lanes[to.lane as usize].suspended_at = None;
            self.wake.worker = true;
            return;
        }
        // Even a job that was meant for the ring may have to be listed: it may be beyond the limit,
        // or a preempted worker may not have emptied its slot yet.
        if sched.may_use_ring(to) && to.queue != to.lane as usize {
            // The group's older jobs must not be unloaded into its sub-queue behind this one. Only
            // those that a preempted submitter keeps out of reach still can be.
            let end = self.suspend(to.lane);
            self.unload(to.lane, end);
        }
        let id = self.append(to.queue, jobs.supply(), None);
        to.locator.inspect(|locator| locator.set(to.queue, id));
        self.update(to.queue);
    }
}
