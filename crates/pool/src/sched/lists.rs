//! All that is under the scheduler's lock, and what is published from it.
//!
//! A sub-queue that has changed must be [filed](Locked::file), and then its lane
//! [published](Locked::publish). [`Locked::update`] does both.
//! Nobody is woken under the lock, since a waker may be a user's: [`Wakeups`] does that afterwards.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::task::Waker;
use std::time::Duration;

use slab::Slab;
use weir_queue::DropReason;
use weir_queue::raw::backoff::lock_politely;
use weir_queue::raw::sync::{AtomicU64, MutexGuard};
use weir_queue::raw::{Alarm, Config, WaitList};

use super::by_age::ByAge;
use super::keys::{KEY_ZERO, Keys};
use super::steer::Steering;
use super::subqueue::{Entry, SubQueue, age};
use super::timers::Timers;
use super::{DUE, FIXED_QUEUES, KEPT, LANES, Lane, NO_BARRIER, QueueId, Scheduler};
use crate::job::{Job, KeyCounts, Phase};

pub(super) struct Lists {
    /// Which submits are accepted: all, only those of tasks, or none.
    pub(super) phase: Phase,
    /// How many jobs have ever been listed, or run by their submitters, without entering a ring.
    pub(super) arrivals: u64,
    /// By [`QueueId`].
    pub(super) queues: Slab<SubQueue>,
    pub(super) lanes: [LaneLists; LANES],
    pub(super) timers: Timers,
    pub(super) steering: Option<Box<Steering>>,
    /// Empty unless the pool is fair.
    pub(super) keys: Keys,
    /// The weights of the accounts that have a job waiting or running, added up.
    pub(super) weight: u64,
    /// The accounts that have a wait list, and the time spent on such lists that are gone.
    pub(super) blocked: VecDeque<QueueId>,
    pub(super) blocked_time: Duration,
}

#[derive(Default)]
pub(super) struct LaneLists {
    /// Listed jobs.
    pub(super) len: usize,
    /// Of those, the ones of groups whose limit holds any back, if the pool has a `target_wait`.
    pub(super) held_jobs: usize,
    /// While the ring is suspended, how many jobs have entered it.
    pub(super) suspended_at: Option<u64>,
    /// The sub-queues whose limit holds their jobs back, and those with a job that could start. Those
    /// of keys are in neither.
    held: ByAge,
    pub(super) ready: ByAge,
}

impl Lists {
    pub(super) fn new(config: &Config, alarm: Alarm, on_due: Waker) -> Self {
        use Lane::{High, Inner, Low, Normal, Turns};
        let mut queues = Slab::with_capacity(FIXED_QUEUES + 1);
        // A bounded lane that fills and empties all the time does not allocate.
        let kept = config.capacity.map_or(KEPT, |capacity| KEPT + 2 * capacity);
        for lane in [Inner, Turns, High, Low, Normal] {
            let expires = config.max_wait.is_some() && lane != Turns;
            queues.insert(SubQueue::new(lane, expires, None, kept));
        }
        // The one for due timers, and those for unloaded jobs.
        for lane in [Inner, Inner, Turns, High, Low, Normal] {
            queues.insert(SubQueue::new(lane, false, None, KEPT));
        }
        Self {
            phase: Phase::Running,
            arrivals: 0,
            queues,
            lanes: Default::default(),
            timers: Timers::new(alarm, on_due),
            steering: Steering::new(config),
            keys: Keys::default(),
            weight: 0,
            blocked: VecDeque::new(),
            blocked_time: Duration::ZERO,
        }
    }

    /// The sub-queue with the oldest of a lane's listed jobs that could start, and that job. This and
    /// the next leave out the jobs that have a key.
    #[inline(always)]
    pub(super) fn oldest_ready(&mut self, lane: Lane) -> Option<(QueueId, &Entry)> {
        let id = self.lanes[lane as usize].ready.oldest(&mut self.queues)?;
        Some((id, self.queues[id].front()?))
    }

    /// The same, among those that are held back too.
    pub(super) fn oldest_without_key(&mut self, lane: Lane) -> Option<(QueueId, &Entry)> {
        let (lane, queues) = (&mut self.lanes[lane as usize], &mut self.queues);
        let candidates = [lane.ready.oldest(queues), lane.held.oldest(queues)];
        self.oldest_of(candidates)
    }

    /// The same, among all the lane's listed jobs.
    pub(super) fn oldest(&mut self, lane: Lane) -> Option<(QueueId, &Entry)> {
        let without_key = self.oldest_without_key(lane).map(|(id, _)| id);
        let by_age = self.keys.by_age.as_mut().filter(|_| lane == Lane::Normal);
        let with_key = by_age.and_then(|by_age| by_age.oldest(&mut self.queues));
        self.oldest_of([without_key, with_key])
    }

    fn oldest_of(&self, candidates: [Option<QueueId>; 2]) -> Option<(QueueId, &Entry)> {
        // Timers are never dropped for their age, so one that has nothing else comes last.
        let rank = |queue: &SubQueue| (queue.len() == queue.timers, queue.age());
        let id = (candidates.into_iter().flatten()).min_by_key(|&id| rank(&self.queues[id]))?;
        Some((id, self.queues[id].front()?))
    }

    /// The sub-queue whose first job is the next of a lane's listed ones to start, and that job.
    #[inline(always)]
    pub(super) fn next(&mut self, lane: Lane) -> Option<(QueueId, &Entry)> {
        let key = (lane == Lane::Normal).then(|| self.keys.ready.first());
        match key.flatten() {
            None | Some(KEY_ZERO) => self.oldest_ready(lane),
            Some(id) => Some((id, self.queues[id].front()?)),
        }
    }
}

/// The scheduler, with its lock held. The fields are dropped in order, so the lock is released first.
pub(super) struct Locked<'a> {
    pub(super) lists: MutexGuard<'a, Lists>,
    pub(super) wake: Wakeups<'a>,
    pub(super) sched: &'a Scheduler,
}

/// Those to wake when this is dropped.
pub(super) struct Wakeups<'a> {
    sched: &'a Scheduler,
    pub(super) worker: bool,
    /// By lane, whether there is new room for submitters.
    pub(super) room: [bool; LANES],
    /// The wait lists of accounts, each with whether to wake all who are on it or only one.
    pub(super) own: Vec<(Arc<WaitList>, bool)>,
}

impl Drop for Wakeups<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        let sched = self.sched;
        if self.worker {
            sched.idle.notify(WaitList::URGENT, 1);
        }
        if self.room != [false; LANES] || !self.own.is_empty() {
            self.wake_submitters();
        }
    }
}

impl Wakeups<'_> {
    #[inline(never)]
    fn wake_submitters(&self) {
        let sched = self.sched;
        for lane in sched.lanes().filter(|&lane| self.room[lane as usize]) {
            if let Some(limit) = sched.limit(lane) {
                sched.ring(lane).announce_room(sched.len(lane), limit);
            }
        }
        for (list, is_for_all) in &self.own {
            match is_for_all {
                true => list.notify_all(),
                false => list.notify(WaitList::URGENT, 1),
            }
        }
    }
}

impl Scheduler {
    #[inline(always)]
    pub(super) fn lock(&self) -> Locked<'_> {
        Locked {
            lists: lock_politely(&self.lists),
            wake: Wakeups {
                sched: self,
                worker: false,
                room: [false; LANES],
                own: Vec::new(),
            },
            sched: self,
        }
    }
}

/// Adds one to a count that is only changed under the lock.
pub(super) fn increment(count: &AtomicU64) {
    count.store(count.load(Relaxed) + 1, Release);
}

impl Locked<'_> {
    /// Makes every submitter to `lane` come to the lock. Returns how many jobs have entered its ring.
    #[inline]
    pub(super) fn suspend(&mut self, lane: Lane) -> u64 {
        let ring = self.sched.ring(lane);
        let suspended_at = &mut self.lists.lanes[lane as usize].suspended_at;
        *suspended_at.get_or_insert_with(|| ring.suspend())
    }

    /// Counts a job for the sub-queue `id` as accepted.
    #[inline]
    pub(super) fn count_accepted(&self, id: QueueId) {
        KeyCounts::raise(self.counts_of(id), |key| &key.accepted);
        increment(&self.sched.totals.accepted);
    }

    /// Counts it against its key as dropped. The pool's own count comes when that has been done.
    #[inline]
    pub(super) fn count_dropped(&self, id: QueueId, reason: DropReason) {
        KeyCounts::raise(self.counts_of(id), |key| &key.dropped[reason as usize]);
    }

    /// Accepts a job and lists it, and returns its id. `timer` is the id that it had until it fell due.
    #[inline(always)]
    pub(super) fn append(&mut self, id: QueueId, job: Job, timer: Option<u64>) -> u64 {
        let (sched, lane) = (self.sched, self.lists.queues[id].lane);
        let position = self.suspend(lane);
        self.count_accepted(id);
        let named = self
            .key_of(id)
            .and_then(|key| Some((key, self.counts_of(key)?)));
        if let Some((key, counts)) = named {
            counts
                .peak
                .fetch_max(self.len_of_key(key) as u64 + 1, Release);
        }
        let is_named = named.is_some();
        let lists = &mut *self.lists;
        let (queue, arrival) = (&mut lists.queues[id], lists.arrivals);
        let is_sample = sched.meter.wants_sample(arrival);
        let now = (is_sample || queue.expires || is_named).then(|| sched.now().max(1));
        let span = is_sample.then(|| sched.meter.sample(arrival, now.unwrap_or(0)));
        let job_id = timer.filter(|_| id == DUE).unwrap_or(arrival);
        queue.push(Entry {
            id: job_id,
            age: age(position, arrival),
            queued_at: now.unwrap_or(0),
            span: span.unwrap_or(0),
            is_timer: timer.is_some() && id != DUE,
            job: Some(job),
        });
        lists.arrivals += 1;
        lists.lanes[lane as usize].len += 1;
        // If the lane already had a job that could start, a worker has been woken for that one, and
        // will wake the next. An elastic pool's grower passes no wake-up on, so we also wake a
        // worker whenever one is on the idle list and none is searching.
        self.wake.worker |= queue.headroom() > 0
            && (sched.barrier(lane) == NO_BARRIER || sched.idle.is_due(WaitList::URGENT));
        job_id
    }

    /// Takes the job at `index` out of a sub-queue. See [`SubQueue::remove`].
    #[inline(always)]
    pub(super) fn unlist(&mut self, id: QueueId, index: usize) -> (Job, u64, u32) {
        let lists = &mut *self.lists;
        let lane = lists.queues[id].lane;
        let (listed, ring) = (&mut lists.lanes[lane as usize], self.sched.ring(lane));
        // The lane is about to get shorter, so this may be its peak.
        let len = listed.len + ring.len();
        ring.raise_peak(len);
        listed.len -= 1;
        if let Some(limit) = self.sched.limit(lane) {
            // While the ring is suspended every submitter comes to the lock, so one can be about to
            // sleep only if the lane is full. Otherwise one may be at any time.
            let may_be_full = len >= limit || listed.suspended_at.is_none();
            self.wake.room[lane as usize] |= may_be_full || ring.senders().is_due(WaitList::URGENT);
        }
        lists.queues[id].remove(index)
    }

    /// Files a sub-queue that has changed, and publishes its lane.
    #[inline]
    pub(super) fn update(&mut self, id: QueueId) {
        self.file(id);
        self.publish(self.lists.queues[id].lane);
    }

    /// The same for one that a job has left. If it is that of a key it may then be gone.
    #[inline]
    pub(super) fn update_after_departure(&mut self, id: QueueId) {
        self.update(id);
        self.wake_blocked(id);
        if self.sched.is_fair {
            self.forget_if_unused(id);
        }
    }

    /// Enters a sub-queue that has changed wherever it is counted or ranked.
    #[inline]
    pub(super) fn file(&mut self, id: QueueId) {
        let queue = &self.lists.queues[id];
        let is_limited_group = queue.account.is_some();
        if !queue.is_keyed() {
            self.file_by_age(id);
            if is_limited_group {
                self.file_limited_group(id);
            }
        }
        if let Some(key) = self.key_of(id) {
            self.file_key(key);
        }
    }

    /// Puts a sub-queue among its lane's ready ones, its held ones, or neither.
    #[inline]
    fn file_by_age(&mut self, id: QueueId) {
        let lists = &mut *self.lists;
        let queue = &mut lists.queues[id];
        let (lane, is_ready) = (queue.lane, queue.startable() > 0);
        let wanted = (queue.len() > 0).then_some(is_ready);
        let before = std::mem::replace(&mut queue.is_ready, wanted);
        if wanted != before {
            let lane = &mut lists.lanes[lane as usize];
            let sets = [&mut lane.held, &mut lane.ready];
            if let Some(was_ready) = before {
                sets[usize::from(was_ready)].remove(id, &lists.queues);
            }
            if wanted.is_some() {
                sets[usize::from(is_ready)].insert(id, &mut lists.queues);
            }
        }
    }

    /// Updates what threads read about a lane without the lock: its barrier, its number of listed
    /// jobs, and the limit of its ring.
    #[inline]
    pub(super) fn publish(&mut self, lane: Lane) {
        let sched = self.sched;
        let barrier = match sched.is_fair && lane == Lane::Normal {
            true if self.lists.keys.ready.len() > 0 => 0,
            _ => (self.lists.oldest_ready(lane)).map_or(NO_BARRIER, |(_, entry)| entry.position()),
        };
        // Idle workers spin on the barriers, so one is written only if it changes.
        if barrier != sched.barrier(lane) {
            sched.barriers[lane as usize].store(barrier, Release);
        }
        let len = self.lists.lanes[lane as usize].len;
        sched.totals.listed[lane as usize].store(len as u64, Release);
        if let Some(limit) = sched.limit(lane) {
            let slots = sched.limits.capacity.saturating_sub(len);
            let room = limit.saturating_sub(self.listed_under_limit(lane));
            sched.ring(lane).set_limit(slots.min(room));
        }
    }
}
