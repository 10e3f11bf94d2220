//! The orders that a pool's workers are under: its size, its pause, and its phase.
//!
//! All of it is changed under one lock. A busy worker reads just one word of it, `allowed`, and comes
//! to the lock only if its index is not below that. It reads the word after it has found a job and
//! before it takes it. That is what makes an order binding: a task submitted after a pause or a
//! resize has returned carries the order with it, and stays where it is.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Instant;

use crossbeam_utils::CachePadded;
use weir_queue::raw::sync::thread::JoinHandle;
use weir_queue::raw::sync::{AtomicBool, AtomicUsize, Mutex, MutexGuard, lock};
use weir_queue::raw::{Alarm, WaitList};

use super::{Core, Size};
use crate::error::Error;
use crate::job::Phase;

/// One worker index.
#[derive(Default)]
pub(super) struct Seat {
    pub(super) is_taken: bool,
    /// How many of its workers have not finished their stop hooks, the present one included.
    pub(super) alive: usize,
    /// The last thread to have it, which the next one joins, or else the shutdown.
    pub(super) thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
pub(super) struct Orders {
    pub(super) size: Size,
    pub(super) is_paused: bool,
    pub(super) seats: Vec<Seat>,
    /// Workers that have a seat.
    pub(super) seated: usize,
    /// Of those, the ones that have yet to look for their first job.
    pub(super) starting: usize,
    /// The start hooks that a resize is waiting for, and the errors of those that failed.
    pub(super) awaited: usize,
    pub(super) errors: Vec<Error>,
    /// Tries again to grow after a failure, at `retry_at`.
    pub(super) retry: Alarm,
    pub(super) retry_at: Option<Instant>,
    /// A detached pool owns itself until it is over, since for a time it may have jobs and no worker.
    pub(super) detached: Option<Arc<Core>>,
}

impl Orders {
    pub(super) fn vacate(&mut self, index: usize) {
        self.seats[index].is_taken = false;
        self.seated -= 1;
    }
}

#[derive(Default)]
pub(crate) struct Workers {
    orders: Mutex<Orders>,
    /// This and the next three are what can be read of the orders without the lock. They are stored
    /// with Release and loaded with Acquire. Workers with an index below this may start jobs.
    allowed: CachePadded<AtomicUsize>,
    /// Changes with the orders, so that a sleeping worker can tell.
    version: AtomicUsize,
    /// Workers with a lower index never retire for being idle.
    permanent: AtomicUsize,
    /// A worker could not be started, and nor could the timer that would try again.
    pub(super) is_stalled: AtomicBool,
    /// Workers that wait for new orders, and a resize that waits for start hooks.
    pub(super) changes: WaitList,
    /// Held through a resize, and while joining the threads. Nobody is woken under either.
    pub(super) resizing: Mutex<()>,
    pub(super) joining: Mutex<()>,
}

impl Workers {
    pub(super) fn orders(&self) -> MutexGuard<'_, Orders> {
        lock(&self.orders)
    }

    /// Whether the worker with this index may start a job.
    #[inline(always)]
    pub(crate) fn allows(&self, index: usize) -> bool {
        index < self.allowed.load(Acquire)
    }

    pub(super) fn version(&self) -> usize {
        self.version.load(Acquire)
    }

    pub(super) fn is_permanent(&self, index: usize) -> bool {
        index < self.permanent.load(Acquire)
    }

    /// Whether it falls to those who wait for the pool to [try again](Core::allow_growth) to start
    /// a worker. They are woken when this becomes true.
    pub(crate) fn is_stalled(&self) -> bool {
        self.is_stalled.load(Acquire)
    }

    pub(crate) fn count(&self) -> usize {
        self.orders().seated
    }

    pub(crate) fn max(&self) -> usize {
        self.orders().size.max
    }
}

impl Core {
    /// Publishes changed orders to the busy workers, and unlocks them.
    pub(super) fn post(&self, orders: MutexGuard<'_, Orders>) {
        let (workers, phase) = (&self.workers, self.ledger.phase());
        let is_working = phase <= Phase::Draining && !orders.is_paused;
        let allowed = if is_working { orders.size.max } else { 0 };
        let permanent = match phase {
            Phase::Running => orders.size.min,
            _ => usize::MAX,
        };
        self.offers.note_workers(orders.size.max);
        workers.allowed.store(allowed, Release);
        workers.permanent.store(permanent, Release);
        workers.version.fetch_add(1, Release);
    }

    /// Has the sleeping workers read the orders that were posted, but those that wait for a job only if
    /// it `concerns_idle`. It may run users' wakers.
    pub(super) fn announce(&self, concerns_idle: bool) {
        self.workers.changes.notify_all();
        if concerns_idle {
            self.sched.idle.notify_all();
        }
        self.allow_growth();
    }

    pub(crate) fn set_paused(&self, is_paused: bool) -> Result<(), Error> {
        self.check_process()?;
        let mut orders = self.workers.orders();
        if self.ledger.phase() != Phase::Running {
            return Err(Error::Closed);
        }
        orders.is_paused = is_paused;
        self.post(orders);
        self.announce(true);
        Ok(())
    }

    /// Moves the pool on to `phase`, unless it is further already.
    pub(super) fn advance(&self, phase: Phase) {
        let mut orders = self.workers.orders();
        if self.ledger.phase() < phase {
            self.ledger.set_phase(phase);
            orders.is_paused = false;
            if phase == Phase::Over {
                // The caller is another owner.
                orders.detached = None;
            }
            self.post(orders);
            // In a drain an idle worker goes on waiting for a job, as before.
            self.announce(phase != Phase::Draining);
        }
    }
}
