//! Starting and retiring workers: at creation, on a resize, and as an elastic pool needs.
//!
//! An elastic pool costs a submit nothing. While it has a free seat, the last in its list of idle
//! workers is a [`Grower`]. A task that finds no real worker idle wakes that, and it starts one.

use std::io;
use std::sync::{Arc, Weak};
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use weir_queue::raw::sync::{Mutex, lock};
use weir_queue::raw::sys::available_cpus;
use weir_queue::raw::{WaitList, contain};

use crate::crew::{Orders, Phase, Size};
use crate::error::Error;
use crate::registry::Registry;
use crate::reports::{Report, Reports};
use crate::worker;

/// The most workers that a pool can have.
pub const MAX_WORKERS: usize = 4096;

/// How long an elastic pool waits after it failed to grow, so that failing is not all it does.
pub(crate) const RETRY: Duration = Duration::from_millis(100);

impl Size {
    /// A fixed size. 0 is one worker per available CPU.
    pub(crate) fn fixed(workers: usize) -> Result<Self, Error> {
        let workers = or_cpus(workers);
        Self::elastic(workers, workers)
    }

    pub(crate) fn elastic(min: usize, max: usize) -> Result<Self, Error> {
        let max = or_cpus(max);
        if max > MAX_WORKERS {
            Err(Error::Invalid("workers must be at most 4096"))
        } else if min > max {
            Err(Error::Invalid(
                "the minimum number of workers must not be above the maximum",
            ))
        } else {
            Ok(Self { min, max })
        }
    }
}

/// Counts the CPUs even if it need not, since that also tells the workers whether to spin.
fn or_cpus(workers: usize) -> usize {
    let cpus = available_cpus().min(MAX_WORKERS);
    if workers == 0 { cpus } else { workers }
}

impl Registry {
    /// Sets the size, and starts the workers that the minimum calls for. If one fails to start, the
    /// size is again what it was.
    pub(crate) fn resize(&self, size: Size) -> Result<(), Error> {
        self.check_process()?;
        if self.setup.in_hook.is_entered() {
            return Err(Error::Deadlock);
        }
        let turn = lock(&self.crew.turn);
        let mut orders = self.crew.orders();
        if orders.phase != Phase::Running {
            return Err(Error::Closed);
        }
        let before = std::mem::replace(&mut orders.size, size);
        let reports = self.setup.can_fail().then(Reports::new);
        let spawned = (0..size.min).try_for_each(|index| {
            self.seat(&mut orders, index, reports.as_ref().map(Reports::expect))
        });
        self.announce(orders);
        let reported = reports.map_or_else(Vec::new, |reports| reports.wait());
        let mut errors = reported.into_iter();
        let failure = spawned.err().map(Error::Spawn).or_else(|| errors.next());
        let mut orders = self.crew.orders();
        if failure.is_some() {
            orders.size = before;
        }
        self.lanes.normal.set_consumers(orders.size.max);
        self.announce(orders);
        drop(turn);
        // The hooks' other errors have users' destructors.
        for surplus in errors {
            contain(|| drop(surplus));
        }
        failure.map_or(Ok(()), Err)
    }

    /// Starts a worker at `index`, unless there is one.
    fn seat(&self, orders: &mut Orders, index: usize, report: Option<Report>) -> io::Result<()> {
        let len = orders.seats.len().max(index + 1);
        orders.seats.resize_with(len, Default::default);
        let seat = &mut orders.seats[index];
        let (false, Some(pool)) = (seat.taken, self.this.upgrade()) else {
            return Ok(());
        };
        // Shared, so that it is not lost with the closure if the thread cannot start.
        let previous = Arc::new(Mutex::new(seat.thread.take()));
        let inherited = Arc::clone(&previous);
        let spawned = self.setup.spawn(index, move || {
            // The last worker with this index may still be in its stop hook.
            let previous = lock(&inherited).take();
            drop(previous.map(|thread| thread.join()));
            worker::main(&pool, index, report);
        });
        match spawned {
            Ok(thread) => {
                (seat.taken, seat.thread) = (true, Some(thread));
                orders.seated += 1;
                orders.alive += 1;
                Ok(())
            }
            Err(error) => {
                seat.thread = lock(&previous).take();
                Err(error)
            }
        }
    }

    /// How many tasks wait for a worker.
    pub(crate) fn backlog(&self) -> usize {
        self.lanes.len() + self.crew.returned()
    }

    /// Lists the grower if there is a seat to fill, and wakes someone if a task is waiting.
    pub(crate) fn offer_growth(&self) {
        if vacancy(&self.crew.orders()).is_some() {
            self.idle_workers.enlist_last_resort(self.grower());
        }
        self.idle_workers
            .pass_on(WaitList::URGENT, || self.backlog());
    }

    fn grower(&self) -> Waker {
        Waker::from(Arc::new(Grower(Weak::clone(&self.this))))
    }

    /// Starts one worker, if a task still needs it. That worker offers growth again.
    fn grow(&self) {
        let mut orders = self.crew.orders();
        orders.stalled = false;
        let Some(index) = vacancy(&orders) else {
            return;
        };
        if self.backlog() == 0 {
            drop(orders);
            self.offer_growth();
        } else if self.seat(&mut orders, index, None).is_err() {
            drop(orders);
            self.grow_later();
        }
    }

    /// After a failure to grow. If not even the timer can start, the next submit tries again, and
    /// so does anyone who waits for the pool.
    pub(crate) fn grow_later(&self) {
        // What is queued needs only to be dropped, which must not wait for a thread that never comes.
        if self.crew.phase() == Phase::Stopping {
            self.cancel_queued();
        }
        let mut orders = self.crew.orders();
        // The alarm may have been taken for good, and a new one would keep the timer thread.
        if orders.phase == Phase::Over {
            return;
        }
        if orders
            .retry
            .set(Instant::now() + RETRY, &self.grower())
            .is_err()
        {
            orders.stalled = true;
            drop(orders);
            self.idle_workers.enlist_last_resort(self.grower());
            self.crew.changes.notify_all();
            self.idle_watchers.notify_all();
        }
    }

    /// Lets a worker go that has been idle for long, unless the orders keep it. A task that arrives
    /// meanwhile is seen when the worker offers its seat.
    pub(crate) fn retire(&self, index: usize) -> bool {
        let mut orders = self.crew.orders();
        let retires = !self.crew.is_permanent(index);
        if retires {
            orders.vacate(index);
        }
        retires
    }
}

/// The lowest free seat, if a worker could start there now.
fn vacancy(orders: &Orders) -> Option<usize> {
    let is_free = |index: &usize| orders.seats.get(*index).is_none_or(|seat| !seat.taken);
    let could_start = !orders.paused
        && orders.phase != Phase::Over
        && orders.seated != orders.size.max.max(orders.seats.len());
    could_start
        .then(|| (0..orders.size.max).find(is_free))
        .flatten()
}

/// A worker that does not exist yet.
struct Grower(Weak<Registry>);

impl Wake for Grower {
    fn wake(self: Arc<Self>) {
        if let Some(pool) = self.0.upgrade() {
            pool.grow();
        }
    }
}
