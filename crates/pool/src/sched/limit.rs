//! The limit of the outer lanes: the capacity, or less if `target_wait` steers it.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use weir_queue::raw::{Config, Pace};

use super::{Lane, Scheduler};

/// The limit of a pool that has none.
const NONE: usize = usize::MAX;

/// Changed under the scheduler's lock. Read without it, these are hints, so Relaxed.
pub(super) struct Limit {
    capacity: usize,
    current: AtomicUsize,
    is_steered: bool,
    /// Whether the controller wants to hear of a worker that finds no job.
    is_timing: AtomicBool,
}

impl Limit {
    pub(super) fn new(config: &Config) -> Self {
        let capacity = config.capacity.unwrap_or(NONE);
        Self {
            capacity,
            current: AtomicUsize::new(capacity),
            is_steered: config.target_wait.is_some(),
            is_timing: AtomicBool::new(false),
        }
    }
}

impl Scheduler {
    /// The number of jobs in an outer lane at which the policy applies.
    #[inline]
    pub(crate) fn limit(&self) -> Option<usize> {
        Some(self.limit.current.load(Relaxed)).filter(|&limit| limit != NONE)
    }

    /// Notes how many workers share the work.
    pub(crate) fn note_workers(&self, workers: usize) {
        self.steer(&|pace, _, _| pace.set_consumers(workers));
    }

    /// Notes that the calling thread is starting a job that is a sample.
    pub(crate) fn note_sample(&self, lane: Lane) {
        if lane == Lane::Normal {
            self.steer(&|pace, now, count| pace.took(now, count, self.idle.is_attended()));
        }
    }

    /// Notes that the calling worker came for a job and found none.
    #[inline]
    pub(crate) fn note_empty(&self) {
        if self.limit.is_timing.load(Relaxed) {
            self.steer(&Pace::starved);
        }
    }

    /// Tells the controller of an event, with the time and the number of jobs delivered so far, and
    /// applies the limit that it then wants. A pool with `target_wait` has no priorities.
    fn steer(&self, event: &dyn Fn(&mut Pace, u64, u64)) {
        if !self.limit.is_steered {
            return;
        }
        let mut locked = self.lock();
        let lists = &mut *locked.lists;
        let Some(pace) = &mut lists.pace else { return };
        let delivered = self.normal.delivered() + lists.lanes[Lane::Normal as usize].delivered;
        let wanted = pace.report(|pace| event(pace, self.now(), delivered));
        self.limit.is_timing.store(pace.is_timing(), Relaxed);
        let limit = wanted.min(self.limit.capacity.min(NONE - 1) as u64);
        self.meter.follow_limit(limit);
        self.normal.meter().follow_limit(limit);
        if limit as usize > self.limit.current.swap(limit as usize, Relaxed) {
            locked.wake.room = Some(Lane::Normal);
        }
        locked.publish(Lane::Normal);
    }
}
