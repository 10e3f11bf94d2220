//! The ways into the scheduler. What to do when one is refused, as `Full` or `Closed`, is for
//! admission to decide.

use std::sync::atomic::Ordering::Relaxed;

use weir_queue::Refusal;
use weir_queue::raw::Miss;

use super::lists::Locked;
use super::{Lane, Locator, Next, QueueId, Scheduler, unloaded_queue};
use crate::job::{Job, Phase};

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
    /// It is not to go in the ring.
    pub(crate) is_listed: bool,
    /// Where to note the job's whereabouts, so that it can be removed.
    pub(crate) locator: Option<&'a Locator>,
    /// The lane's limit does not apply.
    is_beyond_limit: bool,
    /// `Full` need not be exact, since its submitter will only wait and try again. Measuring a ring
    /// that is nearly full would take from the workers the cache line that they write for every job.
    pub(crate) is_patient: bool,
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

    /// For a job that is accepted although its lane is full. It goes ahead of the others, unless it
    /// has a group in which to keep its order.
    #[inline]
    pub(crate) fn beyond_limit(mut self) -> Self {
        self.is_beyond_limit = !self.move_to(Lane::Inner);
        self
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
        !to.is_listed && self.max_wait.is_none()
    }

    /// Whether this job goes in the ring, which never holds more than the limit.
    #[inline(always)]
    pub(crate) fn is_for_ring(&self, to: Target<'_>) -> bool {
        self.may_use_ring(to) && !to.is_beyond_limit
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
                Err(Miss::NotYet) if to.is_patient || ring.room() == 0 => {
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

    /// Like [`push`](Self::push), for a submitter that spins for room, and must keep off the lock.
    #[inline]
    pub(crate) fn push_again<I: Jobs + ?Sized>(&self, to: Target<'_>, jobs: &mut I) -> bool {
        let ring = self.ring(to.lane);
        match self.is_for_ring(to).then(|| self.put(to, jobs)) {
            Some(Ok(())) => true,
            Some(Err(Miss::NotYet)) => false,
            _ => ring.room() > 0 && self.push(to, jobs) != Err(Refusal::Full),
        }
    }

    #[inline]
    fn put<I: Jobs + ?Sized>(&self, to: Target<'_>, jobs: &mut I) -> Result<(), Miss> {
        (self.ring(to.lane).put(jobs)).map(|serial| to.note_serial(serial))
    }

    /// Makes the peak exact for a lane that is full. Its ring does that itself if nothing is listed.
    pub(crate) fn note_full(&self, lane: Lane) {
        if self.totals.listed[lane as usize].load(Relaxed) > 0 {
            self.ring(lane).raise_peak(self.limit().unwrap_or(0));
        }
    }

    fn push_locked(&self, to: Target<'_>, jobs: &mut dyn Jobs) -> Result<(), Refusal> {
        let mut locked = self.lock();
        locked.check_open(to)?;
        if locked.oldest_if_full(to).is_some() {
            return Err(Refusal::Full);
        }
        locked.store(to, jobs);
        Ok(())
    }

    /// Like [`push`](Self::push), but if the lane is full it takes out its oldest job, and returns
    /// that. If the lane is still full, because its limit was lowered, it accepts nothing.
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
        let mut locked = self.lock();
        locked.check_open(to)?;
        let mut evicted = None;
        while let Some(oldest) = locked.oldest_if_full(to) {
            if evicted.is_some() {
                return Ok(evicted);
            }
            evicted = locked.evict(to.lane, oldest);
            // If the ring has moved on, a worker has taken that job and so made room.
            if evicted.is_none() && self.ring(to.lane).taken() == oldest {
                return Err(Refusal::Full);
            }
        }
        locked.store(to, jobs);
        Ok(evicted)
    }

    /// Accepts a job without queueing it, for a caller that will drop it.
    pub(crate) fn accept(&self, to: Target<'_>, jobs: &mut dyn Jobs) -> Result<Job, Refusal> {
        let locked = self.lock();
        locked.check_open(to)?;
        locked.count_accepted();
        Ok(jobs.supply())
    }

    /// Accepts a job for a caller that will run one. In a sub-queue with a limit that is the oldest,
    /// which keeps their order, and it says `Full` if no more may run.
    pub(crate) fn accept_to_run(
        &self,
        to: Target<'_>,
        jobs: &mut dyn Jobs,
    ) -> Result<Next, Refusal> {
        let mut locked = self.lock();
        locked.check_open(to)?;
        let queue = &locked.lists.queues[to.queue];
        if queue.headroom() == 0 {
            return Err(Refusal::Full);
        }
        if queue.limit.is_some() && queue.len() > 0 {
            let oldest = locked.deliver(to.queue, 0);
            locked.store(to, jobs);
            return Ok(oldest);
        }
        locked.count_accepted();
        locked.count_running(to.queue);
        locked.update(to.queue);
        Ok(Next::new(to.lane, jobs.supply(), 0))
    }
}

impl Locked<'_> {
    #[inline]
    fn check_open(&self, to: Target<'_>) -> Result<(), Refusal> {
        match self.lists.phase {
            Phase::Running => Ok(()),
            Phase::Draining if to.is_late => Ok(()),
            _ => Err(Refusal::Closed),
        }
    }

    /// If there is no room for `to`, returns the serial of the oldest job in its lane's ring.
    #[inline(always)]
    fn oldest_if_full(&mut self, to: Target<'_>) -> Option<u64> {
        let sent = self.suspend(to.lane);
        let is_limited = to.lane.is_outer() && !to.is_beyond_limit;
        let limit = self.sched.limit().filter(|_| is_limited)?;
        let oldest = self.sched.ring(to.lane).taken();
        let len = (sent - oldest) as usize + self.lists.lanes[to.lane as usize].len;
        (len >= limit).then_some(oldest)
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
        // Any job may get here: it is beyond the limit, or a preempted worker still has its slot.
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
