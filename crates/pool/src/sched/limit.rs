//! Whether there is room for a job. It must be within each of these limits that the pool has.
//!
//! | Limit | On | Set by |
//! |---|---|---|
//! | The capacity | All the waiting jobs of an outer lane | The user |
//! | The lane's limit | Its jobs, apart from those of groups whose limit holds any back. In a fair pool, the keys that have a job that could start | `target_wait` |
//! | A limited group's own | Its waiting jobs | `target_wait` |
//! | A key's own | Its waiting jobs | `target_wait`, and the rule that it leaves as many slots free as it holds |
//!
//! So a backlog that waits for its own group or key keeps nobody else out until it fills the capacity.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use weir_queue::raw::Config;

use super::keys::KEY_ZERO;
use super::lists::Locked;
use super::{LANES, Lane, QueueId, Scheduler, Target};

/// In place of a limit, where there is none.
pub(super) const NONE: usize = usize::MAX;

pub(super) struct Limits {
    pub(super) capacity: usize,
    /// By lane, and never above the capacity. Changed under the lock. Without it they are hints, so Relaxed.
    pub(super) current: [AtomicUsize; LANES],
    is_steered: bool,
}

impl Limits {
    pub(super) fn new(config: &Config) -> Self {
        let capacity = config.capacity.unwrap_or(NONE);
        Self {
            capacity,
            current: [capacity; LANES].map(AtomicUsize::new),
            is_steered: config.target_wait.is_some(),
        }
    }
}

/// Why there is no room for a job.
#[derive(Clone, Copy)]
pub(super) struct Shortage {
    /// The sub-queue whose own limit has been reached, or `None` if the limit is the lane's.
    pub(super) own: Option<QueueId>,
    /// Whether the limit comes from the capacity, and not from `target_wait`. Jobs that cannot
    /// start yet then count too.
    pub(super) is_of_slots: bool,
    /// How many jobs would have to leave.
    pub(super) excess: usize,
}

impl Shortage {
    fn of(own: Option<QueueId>, is_of_slots: bool, len: usize, limit: usize) -> Option<Self> {
        let excess = len.checked_sub(limit)? + 1;
        Some(Self {
            own,
            is_of_slots,
            excess,
        })
    }
}

impl Scheduler {
    /// The length of a lane at which the policy applies.
    #[inline]
    pub(crate) fn limit(&self, lane: Lane) -> Option<usize> {
        let limit = self.limits.current[lane as usize].load(Relaxed);
        (limit != NONE && lane.is_outer()).then_some(limit)
    }

    /// Whether the pool has a `target_wait`.
    #[inline]
    pub(crate) fn is_steered(&self) -> bool {
        self.limits.is_steered
    }
}

impl Locked<'_> {
    /// Suspends the ring, and says why there is no room for `to` if there is none.
    #[inline(always)]
    pub(super) fn shortage(&mut self, to: Target<'_>) -> Option<Shortage> {
        let (sched, sent) = (self.sched, self.suspend(to.lane));
        let limit = sched.limit(to.lane).filter(|_| !to.is_beyond_limit)?;
        let in_ring = (sent - sched.ring(to.lane).taken()) as usize;
        let len = in_ring + self.lists.lanes[to.lane as usize].len;
        let of_slots = Shortage::of(None, true, len, sched.limits.capacity);
        if !sched.is_steered() && !sched.is_fair {
            return of_slots;
        }
        // The narrowest limit is reported first: the sub-queue's own, then that of key 0 for a job
        // that has no key, then the capacity, and last the lane's limit.
        let key = self.key_of(to.queue);
        let own = self.own_shortage(to.queue);
        let own = own.or_else(|| self.own_shortage(key.filter(|&key| key != to.queue)?));
        own.or(of_slots).or_else(|| {
            let queue = &self.lists.queues[to.queue];
            let is_ready = key.is_some_and(|key| self.lists.account_is_ready(key));
            // The lane's limit only keeps out a job that it would count. That leaves out one that
            // its sub-queue will hold back, and one whose key is counted already.
            let adds_to_count = queue.len() < queue.headroom() && !is_ready;
            let len = in_ring + self.listed_under_limit(to.lane);
            Shortage::of(None, false, len, limit).filter(|_| adds_to_count)
        })
    }

    /// What a lane's limit counts, apart from the jobs in its ring.
    #[inline]
    pub(super) fn listed_under_limit(&self, lane: Lane) -> usize {
        let listed = &self.lists.lanes[lane as usize];
        match self.sched.is_fair {
            true => self.lists.keys.ready.len(),
            false => listed.len - listed.held_jobs,
        }
    }

    /// Says why a sub-queue is at a limit of its own, if it has one and is.
    pub(super) fn own_shortage(&mut self, id: QueueId) -> Option<Shortage> {
        let queue = &self.lists.queues[id];
        let (mut len, mut of_slots) = (queue.len(), None);
        if queue.account.as_ref()?.key.is_some() {
            len = self.len_of_key(id);
            of_slots = Shortage::of(Some(id), true, len, self.slots_of_key(id));
            if id == KEY_ZERO {
                len -= self.lists.lanes[Lane::Normal as usize].held_jobs;
            }
        }
        // No limit is below 1, so an empty one needs no arithmetic.
        let by_time = || Shortage::of(Some(id), false, len, self.own_limit(id)?);
        of_slots.or_else(|| (len > 0).then(by_time)?)
    }

    /// The most slots that a key may hold: no more than it leaves free, but at least one.
    fn slots_of_key(&self, id: QueueId) -> usize {
        let others = self.lists.lanes[Lane::Normal as usize].len - self.len_of_key(id);
        match self.sched.limits.capacity {
            NONE => NONE,
            capacity => (capacity.saturating_sub(others) / 2).max(1),
        }
    }

    /// The number of its waiting jobs at which the policy applies to a key.
    pub(super) fn limit_of_key(&mut self, id: QueueId) -> Option<usize> {
        let limit = self
            .slots_of_key(id)
            .min(self.own_limit(id).unwrap_or(NONE));
        (limit != NONE).then_some(limit)
    }
}
