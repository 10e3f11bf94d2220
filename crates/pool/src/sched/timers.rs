//! Jobs that are not due yet. They are kept in one ordered map, with one alarm for the earliest, and
//! are accepted when they move to the [`DUE`] sub-queue. In a fair pool each moves to the end of its
//! key's instead, and gets a new id there.
//!
//! A delayed job's id is the time at which it is due, in nanoseconds, and it keeps that id in the
//! `DUE` sub-queue. The time is put off by a nanosecond or so if need be, so that ids are unique
//! and rise along that sub-queue.

use std::collections::BTreeMap;
use std::task::Waker;
use std::time::Instant;

use weir_queue::raw::{Alarm, nanos};
use weir_queue::{DropReason, Refusal};

use super::lists::{Locked, increment};
use super::{DUE, Lane, QueueId, Scheduler};
use crate::job::{Job, Phase};

/// When and how a job is to run.
#[derive(Clone, Copy)]
pub(crate) struct Delay {
    pub(crate) due: Instant,
    pub(crate) key: u64,
    pub(crate) is_periodic: bool,
}

pub(super) struct Timers {
    pub(super) pending: BTreeMap<u64, (Job, Delay)>,
    /// The id of the last job that fell due.
    last_fired: u64,
    /// Set for the first of them, or for an earlier time.
    alarm: Alarm,
    on_due: Waker,
}

impl Timers {
    pub(super) fn new(alarm: Alarm, on_due: Waker) -> Self {
        Self {
            pending: BTreeMap::new(),
            last_fired: 0,
            alarm,
            on_due,
        }
    }

    fn first(&self) -> Option<u64> {
        self.pending.keys().next().copied()
    }

    /// Sets the alarm. That cannot fail once it has succeeded.
    fn arm(&mut self, time: Instant) -> Result<(), Refusal> {
        (self.alarm.set(time, &self.on_due)).map_err(|_| Refusal::NoThread)
    }
}

impl Scheduler {
    /// Keeps a job until it is due. `make` is called under the lock unless the job is refused, and may
    /// still decline.
    pub(crate) fn delay(
        &self,
        delay: Delay,
        make: &mut dyn FnMut() -> Option<Job>,
    ) -> Result<(), Refusal> {
        let mut locked = self.lock();
        if locked.lists.phase != Phase::Running {
            return Err(Refusal::Closed);
        }
        let timers = &mut locked.lists.timers;
        let mut id =
            nanos(delay.due.saturating_duration_since(self.epoch)).max(timers.last_fired + 1);
        while timers.pending.contains_key(&id) {
            id += 1;
        }
        if timers.first().is_none_or(|first| id < first) {
            timers.arm(self.time(id))?;
        }
        let job = make().ok_or(Refusal::Cancelled)?;
        job.facts().locator.inspect(|locator| locator.set(DUE, id));
        timers.pending.insert(id, (job, delay));
        Ok(())
    }

    /// How many jobs of a key are not due yet.
    pub(crate) fn scheduled_for(&self, key: u64) -> u64 {
        let lists = &self.lock().lists;
        (lists
            .timers
            .pending
            .values()
            .filter(|(_, delay)| delay.key == key))
        .count() as u64
    }

    /// Queues the jobs that are due, when the alarm has rung.
    pub(crate) fn fire(&self) {
        let mut locked = self.lock();
        locked.fire();
        if let Some(next) = locked.lists.timers.first() {
            let _has_succeeded_before = locked.lists.timers.arm(self.time(next));
        }
    }
}

impl Locked<'_> {
    pub(super) fn fire(&mut self) {
        let now = self.sched.now();
        while self.lists.timers.first().is_some_and(|id| id <= now) {
            let (id, (job, delay)) = self.lists.timers.pending.pop_first().expect("it has one");
            self.lists.timers.last_fired = id;
            if !self.sched.is_fair {
                self.append(DUE, job, Some(id));
                continue;
            }
            let key = self.open_key(delay.key);
            let queue = if delay.key == 0 {
                Lane::Normal as QueueId
            } else {
                key
            };
            (job.facts().locator).inspect(|locator| locator.set(queue, self.lists.arrivals));
            self.append(queue, job, Some(id));
            self.update(queue);
            self.close_key(key);
        }
        self.update(DUE);
    }

    /// Takes out a job that is not due, and returns whether it counts as accepted. One that runs once
    /// does, since it will reach the drop handler. A periodic one is counted apart.
    pub(super) fn withdraw(&mut self, id: u64) -> Option<(Job, bool)> {
        let timers = &mut self.lists.timers;
        let (
            job,
            Delay {
                key, is_periodic, ..
            },
        ) = timers.pending.remove(&id)?;
        if timers.pending.is_empty() {
            timers.alarm.cancel();
        }
        if is_periodic {
            increment(&self.sched.totals.withdrawn);
        } else {
            let queue = self.lists.keys.ids.get(&key).copied().unwrap_or(DUE);
            self.count_accepted(queue);
            self.count_dropped(queue, DropReason::Cancelled);
        }
        Some((job, !is_periodic))
    }

    /// Withdraws every job, and gives up the alarm, which keeps the timer thread alive.
    pub(super) fn withdraw_all(&mut self) -> (Vec<(Job, bool)>, Alarm) {
        let jobs = std::iter::from_fn(|| self.withdraw(self.lists.timers.first()?));
        (jobs.collect(), std::mem::take(&mut self.lists.timers.alarm))
    }
}
