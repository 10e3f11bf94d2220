//! The ways out of the scheduler other than a worker's turn: by locator, by age, and at a shutdown.

use std::time::{Duration, Instant};

use weir_queue::DropReason;

use super::keys::KEY_ZERO;
use super::limit::Shortage;
use super::lists::Locked;
use super::{DUE, Lane, Next, QueueId, Scheduler, unloaded_queue};
use crate::job::{Job, Locator, Phase};

/// How soon a waiter looks again at a job whose key is at its limit. Whoever ends the key's running job
/// mostly starts the next, so this matters only when every worker has turned to waiting.
const KEY_RETRY: Duration = Duration::from_millis(1);

/// Why a waiter cannot run the job that it waits for.
pub(crate) enum NotNow {
    /// Another thread has taken it.
    Gone,
    /// It may be able to at this time.
    Until(Instant),
    /// The job must follow one that this thread is in the middle of.
    Never,
}

impl Scheduler {
    /// Locks, and makes sure that a job is not in a ring. Returns its sub-queue and its id.
    fn locate(&self, locator: &Locator) -> Option<(Locked<'_>, QueueId, u64)> {
        let mut locked = self.lock();
        let (queue, id) = locator.get()?;
        // If it was a key's, the sub-queue may be gone or be another's, where no job has this id.
        let lane = locked.lists.queues.get(queue)?.lane;
        if queue == unloaded_queue(lane) {
            locked = locked.unload_all(lane, id + 1);
        }
        Some((locked, queue, id))
    }

    /// Takes a job out to be cancelled, if it is still waiting. Also returns whether it is accepted.
    pub(crate) fn remove(&self, locator: &Locator) -> Option<(Job, bool)> {
        let (mut locked, queue, id) = self.locate(locator)?;
        if let Some(index) = locked.lists.queues[queue].find(id) {
            return Some((locked.remove(queue, index, DropReason::Cancelled), true));
        }
        // The id of a timer is its time, which another may be given once it has gone.
        locator.clear();
        (queue == DUE).then(|| locked.withdraw(id))?
    }

    /// Takes a job out to be run by its waiter. If its key has a limit of one, this takes the key's
    /// first job instead, since the wanted one cannot start before that. Also returns whether the
    /// job is the one that was asked for.
    pub(crate) fn take(&self, locator: &Locator) -> Result<(Next, bool), NotNow> {
        let (mut locked, mut queue, mut id) = self.locate(locator).ok_or(NotNow::Gone)?;
        if queue == DUE {
            // The timer thread may be busy, and this waiter would then look again and again.
            locked.fire();
            if locked.lists.timers.pending.contains_key(&id) {
                return Err(NotNow::Until(self.time(id)));
            }
            (queue, id) = locator.get().ok_or(NotNow::Gone)?;
        }
        let waiting = &locked.lists.queues[queue];
        let index = waiting.find(id).ok_or(NotNow::Gone)?;
        if waiting.headroom() == 0 {
            return Err(match locked.is_held_by_caller(queue) {
                true => NotNow::Never,
                false => NotNow::Until(Instant::now() + KEY_RETRY),
            });
        }
        let taken = if waiting.limit == Some(1) { 0 } else { index };
        Ok((locked.deliver(queue, taken), taken == index))
    }

    /// Whether a job must follow one that this thread is in the middle of.
    pub(crate) fn is_behind_caller(&self, locator: &Locator) -> bool {
        let located = self.is_fair.then(|| self.locate(locator)).flatten();
        located.is_some_and(|(locked, queue, id)| {
            let lists = &*locked.lists;
            let key = match lists.timers.pending.get(&id).filter(|_| queue == DUE) {
                // It will join its key's jobs when it is due.
                Some((_, delay)) => lists.keys.ids.get(&delay.key).copied(),
                None => lists.queues[queue].find(id).map(|_| queue),
            };
            key.is_some_and(|key| locked.is_held_by_caller(key))
        })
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
            let index = locked.lists.queues[id].oldest();
            Some(locked.remove(id, index, DropReason::Expired))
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
        if phase == Phase::Stopping {
            locked.order_keys_by_age();
        }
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
                None => Some(locked.remove(listed?.0, 0, DropReason::Cancelled)),
            }
        })
    }
}

impl Locked<'_> {
    /// Unlists the job at `index`, which will be dropped.
    pub(super) fn remove(&mut self, id: QueueId, index: usize, reason: DropReason) -> Job {
        self.count_dropped(id, reason);
        let (job, ..) = self.unlist(id, index);
        self.update_after_departure(id);
        job
    }

    /// Takes out the oldest of the jobs that count towards a shortage. The oldest in the lane's ring has
    /// the serial `oldest`.
    pub(super) fn evict(&mut self, lane: Lane, shortage: Shortage, oldest: u64) -> Option<Job> {
        let (lists, is_fair) = (&mut *self.lists, self.sched.is_fair);
        // Find the oldest listed job that counts against the limit that was reached. Key 0's jobs
        // are not in its own sub-queue, but in all those that have no key.
        let listed = match (shortage.own, shortage.is_of_slots) {
            (Some(KEY_ZERO), true) if is_fair => lists.oldest_without_key(lane),
            (Some(KEY_ZERO), false) if is_fair => lists.oldest_ready(lane),
            (Some(own), _) => lists.queues[own].front().map(|entry| (own, entry)),
            (None, false) if !is_fair => lists.oldest_ready(lane),
            (None, _) => lists.oldest(lane),
        };
        // Under the lane's limit or its capacity, the ring's first job goes instead if it is older.
        match listed.filter(|(_, entry)| shortage.own.is_some() || entry.position() <= oldest) {
            Some((id, _)) => {
                let queue = &self.lists.queues[id];
                let index = Some(queue.oldest()).filter(|_| queue.len() > queue.timers)?;
                Some(self.remove(id, index, DropReason::Overflow))
            }
            None => Some(
                self.sched
                    .ring(lane)
                    .evict_if(&|serial| serial == oldest)?
                    .item,
            ),
        }
    }

    /// The sub-queue of a lane whose oldest job is the next to expire, and when that job came.
    fn first_to_expire(&mut self, lane: Lane) -> Option<(QueueId, u64)> {
        // In an outer lane every job expires. In the others only those of the lane's own can.
        let id = match lane.is_outer() {
            true => self.lists.oldest(lane)?.0,
            false => lane as usize,
        };
        let queue = &self.lists.queues[id];
        (queue.expires && queue.len() > queue.timers)
            .then(|| (id, queue.entry(queue.oldest()).queued_at))
    }
}
