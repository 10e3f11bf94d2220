//! The scheduler: the only owner of waiting jobs, which says which is next. It runs no job and no
//! handler. It does call users' wakers, once its lock is released.
//!
//! # Lanes, rings and sub-queues
//!
//! A job waits in a [`Lane`]. Each lane has a *ring*, which takes no lock but lets only its oldest
//! job leave, and any number of *sub-queues* under the scheduler's one lock, from which any job can
//! be removed at once. Each group has a sub-queue, and each lane has two of its own.
//!
//! Most jobs only wait until they are the oldest, and go through the ring. A job is *listed* in a
//! sub-queue from the start if its group has a limit, if it is likely to leave early, if it is in
//! the lane for turns, or if the pool is fair or has a `max_wait`. To take any other job out of
//! order, the scheduler first *unloads* the ring, up to that job, into the sub-queues.
//!
//! # One capacity
//!
//! To list a job, the scheduler *suspends* the lane's ring. Until a submitter resumes it, under the
//! lock, the ring only shrinks, so the room is known exactly. By then the ring's limit is the lane's
//! limit less the listed jobs, which holds the lock-free submitters to the same total.
//!
//! # One order
//!
//! A listed job notes its *position*: how many jobs had entered the ring before it. The lane's
//! *barrier* is the position of its oldest listed job that could start. A worker takes from the ring
//! only below the barrier, and takes the listed job only once the ring has been emptied up to it. It
//! reads the barrier after it has seen the ring's job, and so knows of every job listed before that.
//!
//! A fair pool lists every job. The one order then holds within each key, and the keys take turns.
//!
//! | File | Holds |
//! |---|---|
//! | `subqueue`, `by_age`, `by_use` | One sub-queue, and several in order |
//! | `lists` | All that is under the lock, and what is published from it |
//! | `push`, `pop` | The ways in, and the choice of the next job |
//! | `remove`, `unload` | The other ways out |
//! | `finish` | What the end of a job changes |
//! | `groups`, `timers` | The sub-queues of groups, and jobs that are not due yet |
//! | `keys`, `named` | The turns of a fair pool's keys, and what users set and ask about them |
//! | `limit`, `steer` | Whether there is room, and how `target_wait` moves the limits |
//! | `account`, `blocked` | Groups and keys that have a limit of their own, and those who wait for it |

mod account;
mod blocked;
mod by_age;
mod by_use;
mod finish;
mod groups;
mod keys;
mod limit;
mod lists;
mod named;
mod pop;
mod push;
mod remove;
#[cfg(all(test, not(loom)))]
mod simulation;
mod steer;
mod subqueue;
mod timers;
mod unload;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::task::Waker;
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;
use weir_queue::raw::sync::{AtomicU64, Mutex};
use weir_queue::raw::{Alarm, Config, Fifo, Meter, Order, WaitList, nanos};
use weir_queue::{BuildError, Overflow};

use crate::job::Job;
pub(crate) use blocked::Obstacle;
pub(crate) use finish::Ended;
pub(crate) use keys::Permit;
use lists::Lists;
pub(crate) use named::Named;
pub(crate) use pop::{Next, Picker, UNKNOWN_WAIT};
pub(crate) use push::{Jobs, Target};
pub(crate) use remove::NotNow;
pub(crate) use timers::Delay;

/// Where a job waits for a worker.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Lane {
    /// Jobs of scopes, due timers, and what a task submits to its own full pool. It has no limit.
    Inner,
    /// Long work that comes in pieces: streams and parallel loops. It has no limit and uses no ring.
    Turns,
    /// Users' tasks. Each of these three has the pool's limit. High and low need priorities.
    High,
    Low,
    #[default]
    Normal,
}

const LANES: usize = 5;

impl Lane {
    /// Whether users submit to it, so that the limit, the policy and `max_wait` apply.
    pub(crate) fn is_outer(self) -> bool {
        !matches!(self, Self::Inner | Self::Turns)
    }
}

/// How a pool orders the tasks that users submit.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Discipline {
    pub(crate) has_priorities: bool,
    pub(crate) is_fair: bool,
    /// The most jobs of one key that run at once.
    pub(crate) key_limit: Option<usize>,
    /// Each submit must capture something before it makes its job.
    pub(crate) carries: bool,
}

/// The index of a sub-queue. A lane's own sub-queue, for listed jobs that have no group or key, has
/// the lane's number.
pub(crate) type QueueId = usize;

/// The sub-queue of the inner lane to which timers go when they are due.
const DUE: QueueId = LANES;

/// The sub-queue for the jobs that are unloaded from a lane's ring and have no group.
const fn unloaded_queue(lane: Lane) -> QueueId {
    DUE + 1 + lane as usize
}

/// The sub-queues that every pool has. Those of groups and keys come after them.
const FIXED_QUEUES: usize = 2 * LANES + 1;

/// The capacity that a collection keeps after it has emptied, in entries or sub-queues.
const KEPT: usize = 64;

/// The barrier of a lane in which no listed job can start.
const NO_BARRIER: u64 = u64::MAX;

/// Counts that are changed under the lock and read without it. Release pairs with Acquire.
#[derive(Default)]
struct Totals {
    /// Jobs that were accepted other than through a ring.
    accepted: AtomicU64,
    /// Periodic tasks that were taken out between two runs.
    withdrawn: AtomicU64,
    /// Listed jobs, by lane.
    listed: [AtomicU64; LANES],
}

pub(crate) struct Scheduler {
    /// The normal lane's ring, where a submit finds it without following a pointer.
    normal: Fifo<Job>,
    /// The rings of the other lanes in use, by their numbers.
    others: Box<[Fifo<Job>]>,
    /// The lanes in use, in the order in which they are served.
    order: &'static [Lane],
    /// By lane. Stored under the lock with Release, and loaded with Acquire.
    barriers: CachePadded<[AtomicU64; LANES]>,
    lists: CachePadded<Mutex<Lists>>,
    totals: CachePadded<Totals>,
    limits: limit::Limits,
    /// In nanoseconds.
    pub(crate) max_wait: Option<u64>,
    pub(crate) is_fair: bool,
    /// No job goes in a ring, since any may expire, or must wait for its key's turn.
    lists_every_job: bool,
    /// A submit may make its first attempt straight on a ring: jobs go there, and carry nothing.
    takes_quick_pushes: bool,
    /// Whether any key has a name. A hint, which spares a refused submitter the lock.
    has_names: AtomicBool,
    /// Time zero, for the times that are kept as nanoseconds.
    epoch: Instant,
    /// Chooses the listed jobs whose waits are measured.
    meter: CachePadded<Meter>,
    /// Workers that wait for a job.
    pub(crate) idle: Arc<WaitList>,
}

impl Scheduler {
    /// `alarm` wakes `on_due` when it is time to call [`fire`](Self::fire).
    pub(crate) fn new(
        config: &Config,
        discipline: Discipline,
        alarm: Alarm,
        on_due: Waker,
    ) -> Result<Self, BuildError> {
        use Lane::{High, Inner, Low, Normal, Turns};
        config.check()?;
        let order: &[Lane] = match discipline.has_priorities {
            true => &[Inner, Turns, High, Normal, Low],
            false => &[Inner, Turns, Normal],
        };
        let idle = Arc::new(WaitList::new(Order::Newest));
        let mut others = Vec::with_capacity(order.len() - 1);
        for &lane in order.iter().filter(|&&lane| lane != Normal) {
            let capacity = config.capacity.filter(|_| lane.is_outer());
            others.push(Fifo::new(capacity, Arc::clone(&idle))?);
        }
        let mut lists = Lists::new(config, alarm, on_due);
        if discipline.is_fair {
            let needs_oldest = config.max_wait.is_some() || config.overflow == Overflow::DropOldest;
            lists.make_fair(discipline.key_limit, needs_oldest);
        }
        let lists_every_job = discipline.is_fair || config.max_wait.is_some();
        Ok(Self {
            normal: Fifo::new(config.capacity, Arc::clone(&idle))?,
            others: others.into(),
            order,
            barriers: CachePadded::new([NO_BARRIER; LANES].map(AtomicU64::new)),
            lists: CachePadded::new(Mutex::new(lists)),
            totals: CachePadded::default(),
            limits: limit::Limits::new(config),
            is_fair: discipline.is_fair,
            lists_every_job,
            takes_quick_pushes: !lists_every_job && !discipline.carries,
            has_names: AtomicBool::new(false),
            max_wait: config.max_wait.map(nanos),
            epoch: Instant::now(),
            meter: CachePadded::new(Meter::thorough()),
            idle,
        })
    }

    /// The ring of a lane that is in use. Submitters wait for the lane's room on it.
    #[inline(always)]
    pub(crate) fn ring(&self, lane: Lane) -> &Fifo<Job> {
        match lane {
            Lane::Normal => &self.normal,
            _ => &self.others[lane as usize],
        }
    }

    #[inline(always)]
    pub(crate) fn has_priorities(&self) -> bool {
        self.order.len() == LANES
    }

    pub(crate) fn lanes(&self) -> impl Iterator<Item = Lane> + use<> {
        self.order.iter().copied()
    }

    #[inline(always)]
    fn barrier(&self, lane: Lane) -> u64 {
        self.barriers[lane as usize].load(Acquire)
    }

    /// In nanoseconds, like all the times that the scheduler keeps.
    pub(crate) fn now(&self) -> u64 {
        #[cfg(all(test, not(loom)))]
        if let Some(now) = simulation::NOW.get() {
            return now;
        }
        nanos(self.epoch.elapsed())
    }

    pub(crate) fn time(&self, nanos: u64) -> Instant {
        self.epoch + Duration::from_nanos(nanos)
    }

    /// How many jobs wait in a lane, including those that their group's limit holds back. Without
    /// the lock it is only an estimate.
    pub(crate) fn len(&self, lane: Lane) -> usize {
        self.ring(lane).len() + self.totals.listed[lane as usize].load(Relaxed) as usize
    }

    /// Whether a lane has a job that could start.
    #[inline]
    fn has_work(&self, lane: Lane) -> bool {
        // In this order, so as not to miss a job that is being unloaded.
        !self.ring(lane).is_empty() || self.barrier(lane) != NO_BARRIER
    }

    /// Whether a job could start in any lane but the one for turns.
    pub(crate) fn has_tasks(&self) -> bool {
        (self.lanes()).any(|lane| lane != Lane::Turns && self.has_work(lane))
    }

    /// Whether any job could start.
    pub(crate) fn has_any_work(&self) -> bool {
        self.lanes().any(|lane| self.has_work(lane))
    }

    /// How many jobs were ever accepted. Read it after any count of their ends.
    pub(crate) fn accepted(&self) -> u64 {
        let through_rings: u64 = self.lanes().map(|lane| self.ring(lane).sent()).sum();
        through_rings + self.totals.accepted.load(Acquire)
    }

    /// How many ends the ledger must count for the pool to be idle: one for each accepted job, and
    /// one for each periodic task that was withdrawn between two runs.
    pub(crate) fn owed(&self) -> u64 {
        self.accepted() + self.totals.withdrawn.load(Acquire)
    }

    /// How many jobs are not due yet, and the most that ever waited in one lane.
    pub(crate) fn scheduled_and_peak(&self) -> (u64, u64) {
        let lists = &self.lock().lists;
        let peak = |lane| self.ring(lane).raise_peak(self.len(lane));
        let peak = self.lanes().map(peak).max().unwrap_or(0);
        (lists.timers.pending.len() as u64, peak)
    }
}
