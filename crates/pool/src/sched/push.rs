//! The ways into the scheduler. What to do when one is refused is for admission to decide.

use weir_queue::raw::Miss;

use super::lists::Locked;
use super::{Lane, Locator, Next, QueueId, Scheduler};
use crate::job::{Job, Phase};

/// Jobs that are made only as they are accepted, so that a refused task stays with its submitter.
/// It has as many as it says, at least one, and making one runs no user's code.
pub(crate) trait Jobs: ExactSizeIterator<Item = Job> {
    fn supply(&mut self) -> Job {
        self.next().expect("the iterator's length is exact")
    }
}

impl<I: ExactSizeIterator<Item = Job> + ?Sized> Jobs for I {}

/// Why the scheduler did not take a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refused {
    Full,
    Closed,
}

/// Where a job is to wait.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    pub(crate) lane: Lane,
    queue: QueueId,
    /// Where to note the job's whereabouts, so that it can be removed.
    locator: Option<&'a Locator>,
    /// The lane's limit does not apply.
    is_beyond_limit: bool,
    /// It comes from a task, and so is accepted during a drain.
    pub(crate) is_late: bool,
}

impl<'a> Target<'a> {
    /// A lane's ring or its own sub-queue.
    #[inline(always)]
    pub(crate) fn lane(lane: Lane, locator: Option<&'a Locator>) -> Self {
        Self {
            locator,
            ..Self::queue(lane, lane as usize)
        }
    }

    /// A sub-queue of `lane`.
    #[inline(always)]
    pub(crate) fn queue(lane: Lane, queue: QueueId) -> Self {
        Self {
            lane,
            queue,
            locator: None,
            is_beyond_limit: false,
            is_late: false,
        }
    }

    /// For a job that is accepted although its lane is full. It goes ahead of the others, unless it
    /// has a group in which to keep its order.
    pub(crate) fn beyond_limit(mut self) -> Self {
        if self.queue == self.lane as usize {
            return Self::lane(Lane::Inner, self.locator);
        }
        self.is_beyond_limit = true;
        self
    }
}

impl Scheduler {
    /// For a job that a task submits during a drain. It goes behind all others, in any lane, unless
    /// it has a group. It cannot starve there, since nothing more enters the other lanes.
    pub(crate) fn late<'a>(&self, mut to: Target<'a>) -> Target<'a> {
        if to.queue == to.lane as usize {
            to = Target::lane(self.order[self.order.len() - 1], to.locator);
        }
        (to.is_beyond_limit, to.is_late) = (true, true);
        to
    }

    /// Whether a job for `to` may go in the ring, which it cannot leave before its turn.
    #[inline(always)]
    fn is_plain(&self, to: Target<'_>) -> bool {
        let is_own = to.queue == to.lane as usize && to.lane != Lane::Turns;
        is_own && to.locator.is_none() && !to.is_late && self.max_wait.is_none()
    }

    /// One attempt to put `make(value)` in a ring. If it fails, go on with [`push`](Self::push).
    #[inline(always)]
    pub(crate) fn push_quickly<V>(
        &self,
        to: Target<'_>,
        value: V,
        make: impl FnOnce(V) -> Job,
    ) -> Result<(), V> {
        match self.is_plain(to) {
            true => self.ring(to.lane).put_quickly(value, make),
            false => Err(value),
        }
    }

    /// Accepts at least one of `jobs`.
    #[inline]
    pub(crate) fn push<I: Jobs + ?Sized>(
        &self,
        to: Target<'_>,
        mut jobs: &mut I,
    ) -> Result<(), Refused> {
        if self.is_plain(to) {
            let ring = self.ring(to.lane);
            match ring.put(jobs) {
                Ok(()) => return Ok(()),
                Err(Miss::NotYet) if ring.room() == 0 => return Err(self.note_full(to.lane)),
                // The ring is suspended, or a worker has yet to empty its next slot.
                Err(_) => {}
            }
        }
        self.push_locked(to, &mut jobs)
    }

    fn note_full(&self, lane: Lane) -> Refused {
        self.ring(lane).raise_peak(self.len(lane));
        Refused::Full
    }

    fn push_locked(&self, to: Target<'_>, jobs: &mut dyn Jobs) -> Result<(), Refused> {
        let mut locked = self.lock_if_open(to)?;
        if locked.oldest_if_full(to).is_some() {
            return Err(self.note_full(to.lane));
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
    ) -> Result<Option<Job>, Refused> {
        let mut locked = self.lock_if_open(to)?;
        let mut evicted = None;
        while let Some(oldest) = locked.oldest_if_full(to) {
            if evicted.is_some() {
                return Ok(evicted);
            }
            evicted = locked.evict(to.lane, oldest);
            // If the ring has moved on, a worker has taken that job and so made room.
            if evicted.is_none() && self.ring(to.lane).taken() == oldest {
                return Err(Refused::Full);
            }
        }
        locked.store(to, jobs);
        Ok(evicted)
    }

    /// Accepts a job without queueing it, for a caller that will drop it.
    pub(crate) fn accept(&self, to: Target<'_>, jobs: &mut dyn Jobs) -> Result<Job, Refused> {
        self.lock_if_open(to)?.count_accepted(to.queue);
        Ok(jobs.supply())
    }

    /// Accepts a job for a caller that will run one. In a sub-queue with a limit that is the oldest,
    /// which keeps their order, and it says `Full` if no more may run.
    pub(crate) fn accept_to_run(
        &self,
        to: Target<'_>,
        jobs: &mut dyn Jobs,
    ) -> Result<Next, Refused> {
        let mut locked = self.lock_if_open(to)?;
        let queue = &locked.lists.queues[to.queue];
        if queue.running == queue.limit {
            return Err(Refused::Full);
        }
        if queue.limit != usize::MAX && queue.len() > 0 {
            let oldest = locked.deliver(to.queue, 0);
            locked.store(to, jobs);
            return Ok(oldest);
        }
        locked.count_accepted(to.queue);
        locked.count_running(to.queue);
        locked.update(to.queue);
        Ok(Next::new(to.lane, jobs.supply(), 0))
    }

    #[inline]
    fn lock_if_open(&self, to: Target<'_>) -> Result<Locked<'_>, Refused> {
        let locked = self.lock();
        match locked.lists.phase {
            Phase::Running => Ok(locked),
            Phase::Draining if to.is_late => Ok(locked),
            _ => Err(Refused::Closed),
        }
    }
}

impl Locked<'_> {
    /// If there is no room for `to`, returns the serial of the oldest job in its lane's ring.
    #[inline]
    fn oldest_if_full(&mut self, to: Target<'_>) -> Option<u64> {
        self.suspend(to.lane);
        let is_limited = to.lane.is_outer() && !to.is_beyond_limit;
        let limit = self.sched.limit().filter(|_| is_limited)?;
        let ring = self.sched.ring(to.lane);
        let oldest = ring.taken();
        let len = (ring.sent() - oldest) as usize + self.lists.lanes[to.lane as usize].len;
        (len >= limit).then_some(oldest)
    }

    /// Queues at least one of `jobs`, for which there is room.
    #[inline]
    fn store(&mut self, to: Target<'_>, jobs: &mut dyn Jobs) {
        if self.sched.is_plain(to) && self.sched.ring(to.lane).resume_with(jobs) {
            self.lists.lanes[to.lane as usize].is_suspended = false;
            self.wake.worker = true;
            return;
        }
        // A plain job is listed too if a preempted worker still has its slot in the ring.
        let id = self.append(to.queue, jobs.supply(), None);
        if let Some(locator) = to.locator {
            locator.set(to.queue, id);
        }
        self.update(to.queue);
    }
}
