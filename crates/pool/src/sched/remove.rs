//! The ways out of the scheduler other than a worker's turn: by name, by age, and at a shutdown.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::lists::Locked;
use super::{DUE, Lane, Next, QueueId, Scheduler, unloaded_queue};
use crate::job::{Job, Phase};

/// Where one job is listed, or will be if it is unloaded. It may outlive the job, and then
/// finds nothing.
///
/// It is read under the scheduler's lock. It is set there too, or else before the job's handle exists,
/// so Relaxed is enough.
#[derive(Default)]
pub(crate) struct Locator {
    /// One more than the sub-queue, or 0 for none.
    queue: AtomicUsize,
    id: AtomicU64,
}

impl Locator {
    pub(super) fn set(&self, queue: QueueId, id: u64) {
        self.queue.store(queue + 1, Relaxed);
        self.id.store(id, Relaxed);
    }
}

impl Scheduler {
    /// Locks, and makes sure that a job is not in a ring. Returns its sub-queue and its id.
    fn locate(&self, locator: &Locator) -> Option<(Locked<'_>, QueueId, u64)> {
        let mut locked = self.lock();
        let queue = locator.queue.load(Relaxed).checked_sub(1)?;
        let (lane, id) = (locked.lists.queues[queue].lane, locator.id.load(Relaxed));
        if queue == unloaded_queue(lane) {
            locked = locked.unload_all(lane, id + 1);
        }
        Some((locked, queue, id))
    }

    /// Takes a job out to be dropped, if it is still waiting. Also returns whether it is accepted.
    pub(crate) fn remove(&self, locator: &Locator) -> Option<(Job, bool)> {
        let (mut locked, queue, id) = self.locate(locator)?;
        if let Some(index) = locked.lists.queues[queue].find(id) {
            return Some((locked.remove(queue, index), true));
        }
        // The id of a timer is its time, which another may be given once it has gone.
        locator.queue.store(0, Relaxed);
        (queue == DUE).then(|| locked.withdraw(id))?
    }

    /// Takes a job out to be run by its waiter. If it is not due, says when it will be.
    pub(crate) fn take(&self, locator: &Locator) -> Result<Next, Option<Instant>> {
        let (mut locked, queue, id) = self.locate(locator).ok_or(None)?;
        if queue == DUE {
            // The timer thread may be busy, and this waiter would then look again and again.
            locked.fire();
            if locked.lists.timers.pending.contains_key(&id) {
                return Err(Some(self.time(id)));
            }
        }
        let index = locked.lists.queues[queue].find(id).ok_or(None)?;
        Ok(locked.deliver(queue, index))
    }

    /// Takes out, one at a time, the jobs that have outstayed `max_wait` by now.
    pub(crate) fn expired(&self) -> impl Iterator<Item = Job> {
        let cutoff = (self.max_wait).and_then(|max_wait| self.now().checked_sub(max_wait));
        std::iter::from_fn(move || {
            let (cutoff, mut locked) = (cutoff?, self.lock());
            let id = self.lanes().find_map(|lane| {
                let (id, queued_at) = locked.first_to_expire(lane)?;
                (queued_at < cutoff).then_some(id)
            })?;
            Some(locked.remove(id, 0))
        })
    }

    /// When the next job of a lane will have outstayed `max_wait`.
    pub(crate) fn next_expiry(&self, lane: Lane) -> Option<Instant> {
        let max_wait = self.max_wait?;
        // If the lane has emptied since it was full, whatever fills it again comes later than now.
        let oldest = self.lock().first_to_expire(lane);
        let queued_at = oldest.map_or_else(|| self.now(), |(_, queued_at)| queued_at);
        let end = queued_at.checked_add(max_wait)?;
        self.epoch.checked_add(Duration::from_nanos(end))
    }

    /// Accepts only what `phase` allows from now on. Returns the jobs that were not due, as for
    /// [`remove`](Self::remove). They are counted already, so the pool is not idle until they end.
    pub(crate) fn close(&self, phase: Phase) -> Vec<(Job, bool)> {
        let mut locked = self.lock();
        locked.lists.phase = locked.lists.phase.max(phase);
        // No plain job is accepted any more, so nothing resumes the rings.
        self.lanes().for_each(|lane| _ = locked.suspend(lane));
        let (withdrawn, alarm) = locked.withdraw_all();
        drop(locked);
        // This may join the timer thread, which may want the lock first.
        drop(alarm);
        withdrawn
    }

    /// Accepts nothing more, if the pool is found idle while nothing can be accepted.
    pub(crate) fn close_if_idle(&self, is_idle: impl FnOnce() -> bool) -> bool {
        let mut locked = self.lock();
        let is_idle = is_idle();
        if is_idle {
            locked.lists.phase = Phase::Over;
        }
        is_idle
    }

    /// Takes out a job to be dropped, each lane's oldest first. It leaves only the jobs of a ring
    /// from the first one that a submitter is still writing.
    pub(crate) fn remove_any(&self) -> Option<Job> {
        let mut locked = self.lock();
        self.lanes().find_map(|lane| {
            let listed = locked.lists.oldest(lane).map(|(id, e)| (id, e.position()));
            let is_older = |serial| listed.is_none_or(|(_, position)| serial < position);
            match self.ring(lane).evict_if(&is_older) {
                Some(evicted) => Some(evicted.item),
                None => Some(locked.remove(listed?.0, 0)),
            }
        })
    }
}

impl Locked<'_> {
    /// Unlists the job at `index`, which will be dropped.
    pub(super) fn remove(&mut self, id: QueueId, index: usize) -> Job {
        let (job, ..) = self.unlist(id, index);
        self.update(id);
        job
    }

    /// Takes out the oldest job of a lane, in whose ring the oldest has the serial `oldest`.
    pub(super) fn evict(&mut self, lane: Lane, oldest: u64) -> Option<Job> {
        let ring = self.sched.ring(lane);
        match self.lists.oldest(lane) {
            Some((id, entry)) if entry.position() <= oldest => Some(self.remove(id, 0)),
            _ => Some(ring.evict_if(&|serial| serial == oldest)?.item),
        }
    }

    /// The sub-queue of a lane whose first job is the next to expire, and when that job came.
    fn first_to_expire(&mut self, lane: Lane) -> Option<(QueueId, u64)> {
        // In an outer lane every job expires. In the others only those of the lane's own can.
        let id = match lane.is_outer() {
            true => self.lists.oldest(lane)?.0,
            false => lane as usize,
        };
        let queue = Some(&self.lists.queues[id]).filter(|queue| queue.expires)?;
        Some((id, queue.front()?.queued_at))
    }
}
