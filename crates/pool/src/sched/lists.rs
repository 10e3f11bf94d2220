//! All that is under the scheduler's lock, and what is published from it.
//!
//! A sub-queue that has changed must be [filed](Locked::file), and then its lane
//! [published](Locked::publish). [`Locked::update`] does both.
//! Nobody is woken under the lock, since a waker may be a user's: [`Wakeups`] does that afterwards.

use std::sync::atomic::Ordering::{Relaxed, Release};
use std::task::Waker;

use slab::Slab;
use weir_queue::raw::backoff::lock_politely;
use weir_queue::raw::sync::{AtomicU64, MutexGuard};
use weir_queue::raw::{Alarm, Config, Pace, WaitList, nanos};

use super::by_age::ByAge;
use super::subqueue::{Entry, SubQueue, age};
use super::timers::Timers;
use super::{FIXED_QUEUES, KEPT, LANES, Lane, NO_BARRIER, QueueId, Scheduler};
use crate::job::{Job, Phase};

pub(super) struct Lists {
    /// Which submits are accepted: all, only those of tasks, or none.
    pub(super) phase: Phase,
    /// How many jobs have ever been listed without entering a ring.
    pub(super) arrivals: u64,
    /// By [`QueueId`].
    pub(super) queues: Slab<SubQueue>,
    pub(super) lanes: [LaneLists; LANES],
    pub(super) timers: Timers,
    pub(super) pace: Option<Box<Pace>>,
}

#[derive(Default)]
pub(super) struct LaneLists {
    /// Listed jobs.
    pub(super) len: usize,
    /// Listed jobs that have been given to a thread to run.
    pub(super) delivered: u64,
    /// While the ring is suspended, how many jobs have entered it.
    pub(super) suspended_at: Option<u64>,
    /// The sub-queues whose limit holds their jobs back, and those with a job that could start.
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
            pace: (config.target_wait).map(|target| Box::new(Pace::new(nanos(target)))),
        }
    }

    /// The sub-queue with the oldest of a lane's listed jobs that could start, and that job.
    #[inline(always)]
    pub(super) fn next(&mut self, lane: Lane) -> Option<(QueueId, &Entry)> {
        let id = self.lanes[lane as usize].ready.oldest(&mut self.queues)?;
        Some((id, self.queues[id].front()?))
    }

    /// The same, among all its listed jobs.
    pub(super) fn oldest(&mut self, lane: Lane) -> Option<(QueueId, &Entry)> {
        let (lane, queues) = (&mut self.lanes[lane as usize], &mut self.queues);
        let candidates = [lane.ready.oldest(queues), lane.held.oldest(queues)];
        let id = (candidates.into_iter().flatten()).min_by_key(|&id| queues[id].first_age())?;
        Some((id, queues[id].front()?))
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
    /// The lane in which there is new room for submitters.
    pub(super) room: Option<Lane>,
}

impl Drop for Wakeups<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        let sched = self.sched;
        if self.worker {
            sched.idle.notify(WaitList::URGENT, 1);
        }
        if let Some((lane, limit)) = self.room.zip(sched.limit()) {
            sched.ring(lane).announce_room(sched.len(lane), limit);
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
                room: None,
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

    #[inline]
    pub(super) fn count_accepted(&self) {
        increment(&self.sched.totals.accepted);
    }

    /// Accepts a job and lists it, under `job_id` or else a new id, which is returned.
    #[inline(always)]
    pub(super) fn append(&mut self, id: QueueId, job: Job, job_id: Option<u64>) -> u64 {
        let (sched, lane) = (self.sched, self.lists.queues[id].lane);
        let position = self.suspend(lane);
        self.count_accepted();
        let lists = &mut *self.lists;
        let (queue, arrival) = (&mut lists.queues[id], lists.arrivals);
        let is_sample = sched.meter.wants_sample(arrival);
        let now = (is_sample || queue.expires).then(|| sched.now());
        let span = is_sample.then(|| sched.meter.sample(arrival, now.unwrap_or(0)));
        let job_id = job_id.unwrap_or(arrival);
        queue.push(Entry {
            id: job_id,
            age: age(position, arrival),
            queued_at: now.unwrap_or(0),
            span: span.unwrap_or(0),
            job: Some(job),
        });
        lists.arrivals += 1;
        lists.lanes[lane as usize].len += 1;
        // If the lane had a job that could start, a worker has been woken for that, and will wake the
        // next. An elastic pool's grower does not pass on, so whoever is listed is woken too.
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
        if let Some(limit) = self.sched.limit().filter(|_| lane.is_outer()) {
            // While every submitter comes to the lock, one can be going to sleep only on a full lane.
            let may_be_full = len >= limit || listed.suspended_at.is_none();
            if may_be_full || ring.senders().is_due(WaitList::URGENT) {
                self.wake.room = Some(lane);
            }
        }
        lists.queues[id].remove(index)
    }

    /// Files a sub-queue that has changed, and publishes its lane.
    #[inline]
    pub(super) fn update(&mut self, id: QueueId) {
        self.file(id);
        self.publish(self.lists.queues[id].lane);
    }

    /// Puts a sub-queue among its lane's ready ones, its held ones, or neither.
    #[inline]
    pub(super) fn file(&mut self, id: QueueId) {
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

    /// Shows the threads that do not lock what is listed in a lane.
    #[inline]
    pub(super) fn publish(&mut self, lane: Lane) {
        let sched = self.sched;
        let next = self.lists.next(lane);
        let barrier = next.map_or(NO_BARRIER, |(_, entry)| entry.position());
        // Idle workers spin on the barriers, so one is written only if it changes.
        if barrier != sched.barrier(lane) {
            sched.barriers[lane as usize].store(barrier, Release);
        }
        let len = self.lists.lanes[lane as usize].len;
        sched.totals.listed[lane as usize].store(len as u64, Release);
        if let Some(limit) = sched.limit().filter(|_| lane.is_outer()) {
            sched.ring(lane).set_limit(limit.saturating_sub(len));
        }
    }
}
