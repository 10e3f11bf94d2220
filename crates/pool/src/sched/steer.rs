//! `target_wait`: what the workers report, and the limits that follow for lanes, groups and keys.
//!
//! [`Pace`] turns the service that some jobs have had, and the workers that they could have besides,
//! into a limit. This file says how many workers that is.
//!
//! | Jobs | May count on |
//! |---|---|
//! | A lane's | What they use, what is idle, and what lower lanes and turns would have to give up |
//! | A limited group's or a key's | The same, or else a part of their lane's workers by weight, up to their limit on running jobs |

use std::sync::atomic::Ordering::Relaxed;

use weir_queue::raw::{Config, Pace, Service, Share, Usage, nanos};

use super::limit::NONE;
use super::lists::Locked;
use super::pop::MOST_PASSES;
use super::{LANES, Lane, QueueId, Scheduler};

/// The total weight of the active groups or keys is averaged over this many jobs. A flood would fill
/// its queue up to the limit of the one moment in which it was alone.
const JOBS_PER_MEAN_WEIGHT: f64 = 32.0;

pub(super) struct Steering {
    pace: Pace,
    /// By lane.
    usage: [Usage; LANES],
    /// The service of groups' jobs that had others held back behind them. It is kept apart from
    /// their lane's usage.
    held: Usage,
    workers: usize,
    busy: usize,
    mean_weight: f64,
    /// The workers that the normal lane could have besides those that it uses, and in all.
    free: f64,
    available: f64,
}

impl Steering {
    pub(super) fn new(config: &Config) -> Option<Box<Self>> {
        Some(Box::new(Self {
            pace: Pace::new(nanos(config.target_wait?), config.initial_limit),
            usage: Default::default(),
            held: Usage::default(),
            workers: 1,
            busy: 0,
            mean_weight: 0.0,
            free: 0.0,
            available: 0.0,
        }))
    }

    fn idle(&self) -> usize {
        self.workers.saturating_sub(self.busy)
    }

    /// The limit of an outer lane.
    fn limit_of(&mut self, lane: Lane) -> usize {
        // Each measure is a pair: the rate at which jobs end, and how many workers they keep busy.
        let measure = |usage| self.pace.rate_and_consumers(usage);
        let [_, (_, turns), high, low, mut normal] = self.usage.each_ref().map(measure);
        let held = measure(&self.held);
        normal = (normal.0 + held.0, normal.1 + held.1);
        // `free` is how many more workers the lane could get. Turns share workers equally with
        // tasks, so they would give up whatever they use above half of what the two use together.
        let mut free = self.pace.spare() + (turns - high.1 - normal.1 - low.1).max(0.0) / 2.0;
        let (lanes, index) = match lane {
            Lane::High => ([high, normal, low], 0),
            Lane::Normal => ([high, normal, low], 1),
            _ => ([high, normal, low], 2),
        };
        // A lower lane gives up all but the jobs that keep it from being starved.
        let kept =
            lanes[..=index].iter().map(|(rate, _)| rate).sum::<f64>() / f64::from(MOST_PASSES);
        for &(rate, workers) in lanes[index + 1..].iter().filter(|(rate, _)| *rate > kept) {
            free += workers * (1.0 - kept / rate);
        }
        let mut least = 0.0;
        if lane == Lane::Normal {
            (self.free, self.available) = (free, free + normal.1);
            least = held.1 / self.mean_weight.max(1.0);
        }
        let ahead = lanes[..index]
            .iter()
            .map(|(_, workers)| workers)
            .sum::<f64>();
        let share = Share {
            free,
            least,
            most: f64::INFINITY,
            ahead,
        };
        // One job for each worker that the higher lanes leave.
        let floor = self
            .idle()
            .max((self.workers as f64 - ahead + 0.5) as usize)
            .max(1);
        as_limit(self.pace.limit(&self.usage[lane as usize], share)).max(floor)
    }
}

fn as_limit(limit: u64) -> usize {
    usize::try_from(limit).unwrap_or(NONE).min(NONE - 1)
}

impl Scheduler {
    /// Notes how many workers there may be.
    pub(crate) fn note_workers(&self, workers: usize) {
        self.change_workers(self.now(), |steering| {
            steering.workers = workers;
            steering.pace.set_consumers(workers);
        });
    }

    /// Notes that the calling worker has found a job after being idle, or has found none after being busy.
    #[inline]
    pub(crate) fn note_busy(&self, now: u64, is_busy: bool) {
        self.change_workers(now, |steering| match is_busy {
            true => steering.busy += 1,
            false => steering.busy -= 1,
        });
    }

    #[inline]
    fn change_workers(&self, now: u64, change: impl FnOnce(&mut Steering)) {
        if self.is_steered() {
            let mut locked = self.lock();
            if let Some(steering) = &mut locked.lists.steering {
                change(steering);
                steering.pace.set_idle(now, steering.idle() as f64);
            }
            locked.steer();
            locked.wake_blocked(Lane::Normal as QueueId);
        }
    }

    /// The limit that the samples of a worker's jobs must be able to follow: the lowest of a lane
    /// that has jobs waiting, or else the highest.
    pub(crate) fn limit_to_follow(&self) -> Option<usize> {
        let limits = || {
            self.lanes()
                .filter_map(|lane| Some((self.limit(lane)?, lane)))
        };
        let in_use = limits().filter(|&(_, lane)| self.has_priorities() && self.has_work(lane));
        let lowest = in_use.map(|(limit, _)| limit).min();
        lowest.or_else(|| limits().map(|(limit, _)| limit).max())
    }
}

impl Locked<'_> {
    /// Reports the service that a worker has given to a lane, and moves the limits.
    pub(super) fn served(&mut self, now: u64, lane: Lane, was_held: bool, service: Service) {
        let weight = self.active_weight(self.lists.weight);
        let Some(steering) = self.lists.steering.as_deref_mut() else {
            return;
        };
        let usage = match was_held {
            true => &mut steering.held,
            false => &mut steering.usage[lane as usize],
        };
        steering.pace.served(now, usage, service);
        steering.mean_weight += (weight - steering.mean_weight) / JOBS_PER_MEAN_WEIGHT;
        self.steer();
    }

    /// Reports the same to the account of a group or a key, if it has one.
    pub(super) fn served_own(&mut self, id: QueueId, service: Service) {
        let lists = &mut *self.lists;
        if let Some((steering, account)) = lists
            .steering
            .as_ref()
            .zip(lists.queues[id].account.as_mut())
        {
            steering.pace.add_to(&mut account.usage, service);
        }
    }

    /// Applies the limits that the controller wants for the lanes.
    fn steer(&mut self) {
        let limits = &self.sched.limits;
        for lane in self.sched.lanes().filter(|lane| lane.is_outer()) {
            let Some(steering) = &mut self.lists.steering else {
                return;
            };
            let limit = steering.limit_of(lane).min(limits.capacity);
            let before = limits.current[lane as usize].load(Relaxed);
            if limit != before {
                limits.current[lane as usize].store(limit, Relaxed);
                self.wake.room[lane as usize] |= limit > before;
                self.publish(lane);
            }
        }
    }

    /// The total weight that competes for the normal lane. It is `of_accounts`, plus one if jobs
    /// without an account are waiting. In a fair pool those belong to key 0, and are counted
    /// already.
    fn active_weight(&self, of_accounts: u64) -> f64 {
        let lane = Lane::Normal;
        let has_others =
            self.lists.queues[lane as usize].len() > 0 || !self.sched.ring(lane).is_empty();
        (of_accounts + u64::from(has_others && !self.sched.is_fair)) as f64
    }

    /// The limit that keeps the wait of a group or a key, if the pool has a `target_wait`.
    pub(super) fn own_limit(&mut self, id: QueueId) -> Option<usize> {
        self.lists.steering.as_ref()?;
        let weight = self.lists.weight_with(id);
        let weight = self.active_weight(weight);
        let (steering, queue) = (self.lists.steering.as_ref()?, &self.lists.queues[id]);
        let account = queue.account.as_ref()?;
        let share = Share {
            free: steering.free,
            least: steering.available * f64::from(account.weight)
                / weight.max(steering.mean_weight),
            most: queue.limit.map_or(f64::INFINITY, |limit| limit as f64),
            ahead: 0.0,
        };
        // One job for each worker that it may count on.
        let floor = (share.least.max(steering.idle() as f64).min(share.most) + 0.5) as usize;
        Some(
            as_limit(steering.pace.limit(&account.usage, share))
                .max(floor)
                .max(1),
        )
    }
}
