//! Which job a worker takes next.
//!
//! A worker takes from the first lane in the scheduler's order that has a job, with two exceptions.
//! A lane that it has passed over many times comes first, so that none is starved. And turns share
//! the worker's time equally with users' tasks: after a turn, tasks come first for as long as it took.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use weir_queue::DropReason;
use weir_queue::raw::{Delivery, Fifo, nanos};

use super::lists::Locked;
use super::{LANES, Lane, NO_BARRIER, Permit, QueueId, Scheduler};
use crate::job::{Job, Phase};

/// How many jobs a worker takes from earlier lanes before it looks at a later one out of turn.
pub(super) const MOST_PASSES: u8 = 32;

/// The wait of a job that was not timed when it came.
pub(crate) const UNKNOWN_WAIT: u64 = u64::MAX;

/// A job that has left the scheduler, to be run.
#[must_use]
pub(crate) struct Next {
    pub(crate) job: Job,
    pub(crate) lane: Lane,
    /// If its wait is a sample, how many jobs that stands for; else 0.
    pub(crate) span: u32,
    /// In nanoseconds.
    pub(crate) waited: u64,
    /// Its key or its group is charged for its time, so it must be timed.
    pub(crate) is_charged: bool,
    /// Whether its group's limit holds other jobs back as this one starts. It is set only in a pool
    /// that has a `target_wait` and is not fair.
    pub(crate) was_held: bool,
    pub(crate) permit: Option<Permit>,
    /// When the worker's previous job ended, if the worker got this job in the call that reported
    /// that end. That time can serve as this job's start.
    pub(crate) follows: Option<u64>,
    /// Why it must be dropped instead.
    pub(crate) reason_to_drop: Option<DropReason>,
}

impl Next {
    #[inline]
    pub(crate) fn new(lane: Lane, job: Job) -> Self {
        Self {
            job,
            lane,
            span: 0,
            waited: UNKNOWN_WAIT,
            is_charged: false,
            was_held: false,
            permit: None,
            follows: None,
            reason_to_drop: None,
        }
    }

    #[inline]
    fn from_ring(lane: Lane, Delivery { item, span, waited }: Delivery<Job>) -> Self {
        Self {
            span,
            waited,
            ..Self::new(lane, item)
        }
    }
}

/// What one worker remembers of its past choices.
#[derive(Default)]
pub(crate) struct Picker {
    /// For each lane, how many jobs it has taken from earlier ones since it last looked there.
    passes: [u8; LANES],
    /// The nanoseconds that it has spent on turns, less those on tasks, while there were both.
    balance: i64,
    /// How many listed jobs it has taken since it last found none.
    pub(crate) streak: u64,
}

impl Picker {
    /// Notes how long a job took for which [`Scheduler::is_sharing_time`] was true.
    pub(crate) fn charge(&mut self, lane: Lane, time: Duration) {
        let time = nanos(time) as i64;
        self.balance += if lane == Lane::Turns { time } else { -time };
    }
}

impl Scheduler {
    /// The loop in which a busy pool spends its time. It passes jobs from the rings to `run`, or to
    /// `start` if they need more than that, until it meets anything unusual or has passed `most`. Go on with
    /// [`pop`](Self::pop), which also explains `may_start`.
    #[inline(always)]
    pub(crate) fn pop_quickly(
        &self,
        picker: &mut Picker,
        mut most: u64,
        may_start: impl Fn() -> bool,
        run: impl Fn(Job),
        start: impl Fn(Next),
    ) {
        if self.has_priorities() {
            return;
        }
        let inner = self.ring(Lane::Inner);
        let passes = &mut picker.passes[Lane::Normal as usize];
        let is_clear = || self.barrier(Lane::Inner) & self.barrier(Lane::Turns) == NO_BARRIER;
        if is_clear() {
            picker.balance = 0;
        }
        while most > 0 && is_clear() {
            most -= 1;
            let took = if inner.is_empty() {
                self.take_quickly(Lane::Normal, &self.normal, &may_start, &run, &start)
            } else {
                *passes < MOST_PASSES && {
                    *passes += 1;
                    self.take_quickly(Lane::Inner, inner, &may_start, &run, &start)
                }
            };
            if !took {
                return;
            }
        }
    }

    #[inline(always)]
    fn take_quickly(
        &self,
        lane: Lane,
        ring: &Fifo<Job>,
        may_start: &impl Fn() -> bool,
        run: &impl Fn(Job),
        start: &impl Fn(Next),
    ) -> bool {
        ring.take_quickly(
            #[inline(always)]
            |serial| serial < self.barrier(lane) && may_start(),
            run,
            |delivery| start(Next::from_ring(lane, delivery)),
        )
    }

    /// Takes the job whose turn it is, if `may_start` says so. That is asked after the job is found
    /// and before it is taken, so it sees whatever the job's submitter had done before the submit.
    #[inline]
    pub(crate) fn pop(&self, picker: &mut Picker, may_start: &impl Fn() -> bool) -> Option<Next> {
        for lane in self.lanes() {
            if picker.passes[lane as usize] >= MOST_PASSES {
                picker.passes[lane as usize] = 0;
                if let Some(next) = self.pop_from(lane, picker, may_start) {
                    return Some(next);
                }
            }
        }
        if self.barrier(Lane::Turns) == NO_BARRIER {
            // With no turn waiting, neither side saves up time.
            picker.balance = 0;
        }
        let mut found = None;
        for lane in self.lanes() {
            if found.is_some() {
                picker.passes[lane as usize] += 1;
            } else if lane != Lane::Turns || picker.balance <= 0 {
                picker.passes[lane as usize] = 0;
                // An unbounded ring is cheaper to measure than to search.
                if lane.is_outer() || self.has_work(lane) {
                    found = self.pop_from(lane, picker, may_start);
                }
            }
        }
        if found.is_none() && picker.balance > 0 {
            // No task wants the time that tasks are owed.
            picker.balance = 0;
            return self.pop_from(Lane::Turns, picker, may_start);
        }
        found
    }

    /// Takes the oldest job of a lane that could start.
    fn pop_from(
        &self,
        lane: Lane,
        picker: &mut Picker,
        may_start: &impl Fn() -> bool,
    ) -> Option<Next> {
        let ring = self.ring(lane);
        loop {
            let barrier = self.barrier(lane);
            if barrier == NO_BARRIER || ring.taken() < barrier {
                let admits = |serial| serial < self.barrier(lane) && may_start();
                if let Some(delivery) = ring.take_if(admits) {
                    return Some(Next::from_ring(lane, delivery));
                }
                // Unless a listed job is next by now, there is none, or its submitter is writing it.
                if ring.taken() < self.barrier(lane) {
                    return None;
                }
            }
            let mut locked = self.lock();
            if !may_start() {
                return None;
            }
            // If there is none, another thread has taken or removed it, and the ring may be next again.
            if let Some(next) = locked.deliver_next(lane) {
                picker.streak += 1;
                return Some(next);
            }
        }
    }

    /// Whether a worker must time a job from `lane`, and [charge](Picker::charge) it.
    #[inline]
    pub(crate) fn is_sharing_time(&self, lane: Lane) -> bool {
        lane == Lane::Turns || (lane.is_outer() && self.barrier(Lane::Turns) != NO_BARRIER)
    }

    /// Whether more than `count` jobs could start now.
    pub(crate) fn has_more_work_than(&self, count: usize) -> bool {
        let lists = &self.lock().lists;
        let in_rings: usize = self.lanes().map(|lane| self.ring(lane).len()).sum();
        let ready = lists.lanes.iter().flat_map(|lane| lane.ready.iter());
        // Every ready sub-queue but that of key 0 has a job that could start, so `count + 2` of
        // them are enough to decide.
        let enough = ready
            .chain(lists.keys.ready.iter(&lists.queues))
            .take(count + 2);
        let listed: usize = enough.map(|id| lists.queues[id].startable()).sum();
        in_rings + listed > count
    }
}

/// For a worker that has found no job.
impl Scheduler {
    /// A count that rises as jobs come.
    pub(crate) fn traffic(&self) -> u64 {
        self.normal.sent() + self.totals.accepted.load(Relaxed)
    }

    /// Called once the worker is on the idle list. Returns when it must look again although nobody
    /// has woken it.
    pub(crate) fn before_sleep(&self) -> Option<Instant> {
        self.meter.pause();
        let look_at = |lane| {
            // A listed job may have waited for a job of the ring, which another worker has since taken.
            let listed = || (self.barrier(lane) != NO_BARRIER).then(Instant::now);
            self.ring(lane).before_sleep().or_else(listed)
        };
        self.lanes().filter_map(look_at).min()
    }
}

impl Locked<'_> {
    /// Delivers the oldest listed job of a lane that could start, unless the ring has an older one.
    #[inline(always)]
    pub(super) fn deliver_next(&mut self, lane: Lane) -> Option<Next> {
        let (id, entry) = self.lists.next(lane)?;
        (entry.position() <= self.sched.ring(lane).taken()).then(|| self.deliver(id, 0))
    }

    /// Unlists the job at `index` for a thread that will run it, unless it is too late for that.
    #[inline(always)]
    pub(super) fn deliver(&mut self, id: QueueId, index: usize) -> Next {
        let is_timer = self.lists.queues[id].entry(index).is_timer;
        let (job, queued_at, span) = self.unlist(id, index);
        let (sched, queue) = (self.sched, &self.lists.queues[id]);
        let max_wait = sched.max_wait.filter(|_| queue.expires && !is_timer);
        let mut next = Next::new(queue.lane, job);
        if queued_at > 0 || span > 0 {
            (next.span, next.waited) = (span, sched.now().saturating_sub(queued_at));
        }
        if self.lists.phase >= Phase::Stopping {
            next.reason_to_drop = Some(DropReason::Cancelled);
        } else if queued_at > 0 && max_wait.is_some_and(|max_wait| next.waited > max_wait) {
            next.reason_to_drop = Some(DropReason::Expired);
        }
        match next.reason_to_drop {
            Some(reason) => self.count_dropped(id, reason),
            None => self.count_running(id, &mut next),
        }
        self.update_after_departure(id);
        self.lists.keys.ready.look_ahead(&self.lists.queues);
        next
    }

    /// Counts a job that is starting against its group's limit and its key, where it has those.
    #[inline]
    pub(super) fn count_running(&mut self, id: QueueId, next: &mut Next) {
        let key = self.key_of(id);
        let queue = &mut self.lists.queues[id];
        if key != Some(id) {
            queue.running += usize::from(queue.limit.is_some());
        }
        next.is_charged = key.is_some() || queue.account.is_some();
        next.was_held = next.is_charged && key.is_none() && queue.is_backlogged();
        next.permit = key.map(|key| self.take_permit(key));
    }
}
