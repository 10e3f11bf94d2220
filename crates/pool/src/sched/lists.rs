//! All that is under the scheduler's lock, and what is published from it.
//!
//! A job is listed by [`Locked::append`] and unlisted by [`Locked::unlist`]. Whoever changes a
//! sub-queue then calls [`Locked::update`], which brings everything that depends on it up to date.
//! Nobody is woken under the lock, since a waker may be a user's: [`Wakeups`] does that afterwards.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::task::Waker;

use slab::Slab;
use weir_queue::raw::backoff::lock_politely;
use weir_queue::raw::sync::{AtomicU64, MutexGuard};
use weir_queue::raw::{Alarm, Config, Pace, WaitList, nanos};

use super::subqueue::{Entry, SubQueue};
use super::timers::Timers;
use super::{DUE, LANES, Lane, NO_BARRIER, QueueId, Scheduler};
use crate::job::{Job, Phase};

pub(super) struct Lists {
    /// Which submits are accepted: all, only those of tasks, or none.
    pub(super) phase: Phase,
    /// How many jobs have ever been listed.
    pub(super) arrivals: u64,
    /// The lanes' own, then [`DUE`], then the tracked ones.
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
    pub(super) is_suspended: bool,
    /// The sub-queues that have a job that could start, oldest first. A key is the arrival of the
    /// sub-queue's first job, or of an earlier one: it is corrected only when it matters.
    pub(super) ready: BTreeMap<u64, QueueId>,
    /// Likewise, those whose jobs are held back by their limit.
    held: BTreeMap<u64, QueueId>,
}

impl LaneLists {
    fn filed(&mut self, is_ready: bool) -> &mut BTreeMap<u64, QueueId> {
        match is_ready {
            true => &mut self.ready,
            false => &mut self.held,
        }
    }
}

impl Lists {
    pub(super) fn new(config: &Config, alarm: Alarm, on_due: Waker) -> Self {
        use Lane::{High, Inner, Low, Normal, Turns};
        let mut queues = Slab::with_capacity(DUE + 2);
        for lane in [Inner, Turns, High, Low, Normal] {
            let expires = config.max_wait.is_some() && lane != Turns;
            queues.insert(SubQueue::new(lane, expires, usize::MAX));
        }
        queues.insert(SubQueue::new(Inner, false, usize::MAX));
        Self {
            phase: Phase::Running,
            arrivals: 0,
            queues,
            lanes: Default::default(),
            timers: Timers::new(alarm, on_due),
            pace: (config.target_wait).map(|target| Box::new(Pace::new(nanos(target)))),
        }
    }

    /// Of a lane's ready or held sub-queues, the one with the oldest job, and that job.
    #[inline]
    pub(super) fn first(&mut self, lane: Lane, is_ready: bool) -> Option<(QueueId, &Entry)> {
        let filed = self.lanes[lane as usize].filed(is_ready);
        loop {
            let (&key, &id) = filed.first_key_value()?;
            let arrival = self.queues[id].front()?.arrival;
            if filed.len() == 1 || key == arrival {
                return Some((id, self.queues[id].front()?));
            }
            // Its key is out of date, so another sub-queue may have an older job.
            filed.remove(&key);
            filed.insert(arrival, id);
            self.queues[id].filed = Some((is_ready, arrival));
        }
    }

    /// The sub-queue with the oldest of all a lane's listed jobs, and that job.
    pub(super) fn oldest(&mut self, lane: Lane) -> Option<(QueueId, &Entry)> {
        let firsts = [true, false].map(|is_ready| {
            let (id, entry) = self.first(lane, is_ready)?;
            Some((entry.arrival, id))
        });
        let (_, id) = firsts.into_iter().flatten().min()?;
        Some((id, self.queues[id].front()?))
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
    pub(super) waiters: Vec<Waker>,
}

impl Drop for Wakeups<'_> {
    #[inline]
    fn drop(&mut self) {
        let sched = self.sched;
        if self.worker {
            sched.idle.notify(WaitList::URGENT, 1);
        }
        self.waiters.iter().for_each(Waker::wake_by_ref);
        if let Some((lane, limit)) = self.room.zip(sched.limit()) {
            sched.ring(lane).announce_room(sched.len(lane), limit);
        }
    }
}

impl Scheduler {
    #[inline]
    pub(super) fn lock(&self) -> Locked<'_> {
        Locked {
            lists: lock_politely(&self.lists),
            wake: Wakeups {
                sched: self,
                worker: false,
                room: None,
                waiters: Vec::new(),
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
    /// Makes every submitter to `lane` come to the lock.
    #[inline]
    pub(super) fn suspend(&mut self, lane: Lane) {
        if !std::mem::replace(&mut self.lists.lanes[lane as usize].is_suspended, true) {
            self.sched.ring(lane).suspend();
        }
    }

    /// Counts a job of this sub-queue as accepted.
    #[inline]
    pub(super) fn count_accepted(&mut self, id: QueueId) {
        increment(&self.sched.totals.accepted);
        self.lists.queues[id].unfinished += usize::from(id > DUE);
    }

    /// Accepts a job and lists it, under `job_id` or else a new id, which is returned.
    #[inline]
    pub(super) fn append(&mut self, id: QueueId, job: Job, job_id: Option<u64>) -> u64 {
        let (sched, lane) = (self.sched, self.lists.queues[id].lane);
        self.suspend(lane);
        self.count_accepted(id);
        let lists = &mut *self.lists;
        let (queue, arrival) = (&mut lists.queues[id], lists.arrivals);
        let is_sample = sched.meter.wants_sample(arrival);
        let queued_at = match is_sample || queue.expires {
            true => sched.now(),
            false => 0,
        };
        let span = match is_sample {
            true => sched.meter.sample(arrival, queued_at),
            false => 0,
        };
        let job_id = job_id.unwrap_or(arrival);
        queue.push(Entry {
            id: job_id,
            arrival,
            position: sched.ring(lane).sent(),
            queued_at,
            span,
            job: Some(job),
        });
        lists.arrivals += 1;
        lists.lanes[lane as usize].len += 1;
        self.wake.worker |= queue.running < queue.limit;
        job_id
    }

    /// Takes the job at `index` out of a sub-queue. See [`SubQueue::remove`].
    #[inline]
    pub(super) fn unlist(&mut self, id: QueueId, index: usize) -> (Job, u64, u32) {
        let lists = &mut *self.lists;
        let lane = lists.queues[id].lane;
        let (len, ring) = (&mut lists.lanes[lane as usize].len, self.sched.ring(lane));
        // The lane is about to get shorter, so this may be its peak.
        ring.raise_peak(*len + ring.len());
        *len -= 1;
        if lane.is_outer() {
            self.wake.room = Some(lane);
        }
        lists.queues[id].remove(index)
    }

    /// Files a sub-queue that has changed as ready, held or neither, and publishes its lane.
    #[inline]
    pub(super) fn update(&mut self, id: QueueId) {
        let lists = &mut *self.lists;
        let queue = &mut lists.queues[id];
        let (lane, is_ready) = (queue.lane, queue.startable() > 0);
        let wanted = queue.front().map(|first| (is_ready, first.arrival));
        if wanted.map(|(is_ready, _)| is_ready) != queue.filed.map(|(was_ready, _)| was_ready) {
            let lane = &mut lists.lanes[lane as usize];
            if let Some((was_ready, key)) = std::mem::replace(&mut queue.filed, wanted) {
                lane.filed(was_ready).remove(&key);
            }
            if let Some((is_ready, key)) = wanted {
                lane.filed(is_ready).insert(key, id);
            }
        }
        if !queue.waiters.is_empty() && (queue.unfinished == 0 || (queue.has_helper && is_ready)) {
            queue.has_helper = false;
            self.wake.waiters.append(&mut queue.waiters);
        }
        self.publish(lane);
    }

    /// Shows the threads that do not lock what is listed in a lane.
    #[inline]
    pub(super) fn publish(&mut self, lane: Lane) {
        let sched = self.sched;
        let next = self.lists.first(lane, true);
        let barrier = next.map_or(NO_BARRIER, |(_, entry)| entry.position);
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
