//! A pool's threads and the orders they work under: its size, pause, and the phases of shutdown.
//!
//! All of it is changed under one lock. A busy worker reads just one word of it, `allowed`, before
//! and after it takes a task, and comes to the lock only if its index is not below that. The reading
//! *after* is what makes an order binding: a task submitted after a pause or a resize returned
//! carries the order with it, and a worker that should not have taken that task hands it back.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Release};

use crossbeam_utils::CachePadded;
use weir_queue::raw::sync::thread::JoinHandle;
use weir_queue::raw::sync::{AtomicUsize, Mutex, MutexGuard, lock};
use weir_queue::raw::sys::Origin;
use weir_queue::raw::{Alarm, Claim, Order, WaitList};

use crate::entry::Entry;
use crate::error::Error;
use crate::registry::Registry;

/// A pool only ever moves down this list, perhaps skipping a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    Running,
    /// Shutting down, and running what was accepted.
    Draining,
    /// Shutting down, and dropping what has not started.
    Stopping,
    /// Nothing is queued or running, or ever will be. The workers leave.
    Over,
}

impl Phase {
    const ALL: [Self; 4] = [Self::Running, Self::Draining, Self::Stopping, Self::Over];

    pub(crate) fn is_ending(self) -> bool {
        matches!(self, Self::Draining | Self::Stopping)
    }
}

/// The range that the number of workers keeps to. In a fixed pool the two are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Size {
    pub(crate) min: usize,
    pub(crate) max: usize,
}

/// One worker index.
#[derive(Debug, Default)]
pub(crate) struct Seat {
    pub(crate) taken: bool,
    /// The last thread to have it, which the next one joins, or else the shutdown.
    pub(crate) thread: Option<JoinHandle<()>>,
}

/// A task that a worker took and may not run, and the place of its lane in `Lanes::all`.
pub(crate) type Returned = (usize, Claim<Entry>);

#[derive(Debug)]
pub(crate) struct Orders {
    pub(crate) phase: Phase,
    pub(crate) size: Size,
    pub(crate) paused: bool,
    pub(crate) seats: Vec<Seat>,
    /// Workers that have a seat.
    pub(crate) seated: usize,
    /// Workers that have not finished their stop hook, seated or not.
    pub(crate) alive: usize,
    /// These go before anything in the lanes.
    pub(crate) returned: VecDeque<Returned>,
    /// Tries again to grow after a failure.
    pub(crate) retry: Alarm,
    /// Growing failed, and so did setting `retry`.
    pub(crate) stalled: bool,
}

#[derive(Debug)]
pub(crate) struct Crew {
    orders: Mutex<Orders>,
    posted: CachePadded<Posted>,
    /// Paused workers, and those who wait for the threads to end.
    pub(crate) changes: WaitList,
    /// Held through a resize, and while joining.
    pub(crate) turn: Mutex<()>,
}

/// What can be read of the orders without the lock. Stored with Release and loaded with Acquire.
#[derive(Debug, Default)]
struct Posted {
    /// Workers with a lower index may start tasks without asking.
    allowed: AtomicUsize,
    /// Changes with the orders, so that a sleeping worker can tell.
    edition: AtomicUsize,
    phase: AtomicUsize,
    /// Workers with a lower index never retire for being idle.
    permanent: AtomicUsize,
    returned: AtomicUsize,
}

/// What a worker that came to the lock is to do.
pub(crate) enum Step {
    /// Look for a task.
    Search,
    /// Deal with a task that was handed back.
    Take(Returned),
    /// Sleep until there are new orders.
    Pause,
    Leave,
}

impl Crew {
    /// A crew with no threads yet.
    pub(crate) fn new(origin: Origin) -> Self {
        let orders = Orders {
            phase: Phase::Running,
            size: Size { min: 0, max: 0 },
            paused: false,
            seats: Vec::new(),
            seated: 0,
            alive: 0,
            returned: VecDeque::new(),
            retry: Alarm::new(origin),
            stalled: false,
        };
        Self {
            orders: Mutex::new(orders),
            posted: CachePadded::default(),
            changes: WaitList::new(Order::Oldest),
            turn: Mutex::default(),
        }
    }

    pub(crate) fn orders(&self) -> MutexGuard<'_, Orders> {
        lock(&self.orders)
    }

    #[inline(always)]
    pub(crate) fn allows(&self, index: usize) -> bool {
        index < self.posted.allowed.load(Acquire)
    }

    pub(crate) fn edition(&self) -> usize {
        self.posted.edition.load(Acquire)
    }

    pub(crate) fn phase(&self) -> Phase {
        Phase::ALL[self.posted.phase.load(Acquire)]
    }

    pub(crate) fn is_permanent(&self, index: usize) -> bool {
        index < self.posted.permanent.load(Acquire)
    }

    pub(crate) fn returned(&self) -> usize {
        self.posted.returned.load(Acquire)
    }

    /// Whether the pool is over, and every worker has finished its stop hook.
    pub(crate) fn is_gone(&self) -> bool {
        self.phase() == Phase::Over && self.orders().alive == 0
    }

    fn post(&self, orders: &Orders) {
        let ordinary =
            orders.phase <= Phase::Draining && !orders.paused && orders.returned.is_empty();
        let permanent = if orders.phase == Phase::Running {
            orders.size.min
        } else {
            usize::MAX
        };
        self.posted
            .allowed
            .store(if ordinary { orders.size.max } else { 0 }, Release);
        self.posted.phase.store(orders.phase as usize, Release);
        self.posted.permanent.store(permanent, Release);
        self.posted.returned.store(orders.returned.len(), Release);
        self.posted.edition.fetch_add(1, Release);
    }

    /// Joins every thread. The crew [is gone](Self::is_gone), so this is brief.
    pub(crate) fn join(&self) {
        // A second caller must not return while the first is still joining.
        let _turn = lock(&self.turn);
        let mut orders = self.orders();
        let leftovers = (
            std::mem::take(&mut orders.seats),
            std::mem::take(&mut orders.retry),
        );
        drop(orders);
        for thread in leftovers.0.into_iter().filter_map(|seat| seat.thread) {
            // Workers contain every panic, so there is none to pass on.
            let _ = thread.join();
        }
    }
}

impl Orders {
    pub(crate) fn vacate(&mut self, index: usize) {
        self.seats[index].taken = false;
        self.seated -= 1;
    }
}

impl Registry {
    /// Publishes changed orders, unlocks them, and has every worker read them.
    pub(crate) fn announce(&self, orders: MutexGuard<'_, Orders>) {
        self.crew.post(&orders);
        drop(orders);
        self.crew.changes.notify_all();
        self.idle_workers.notify_all();
        self.offer_growth();
    }

    pub(crate) fn set_paused(&self, paused: bool) -> Result<(), Error> {
        self.check_process()?;
        let mut orders = self.crew.orders();
        if orders.phase != Phase::Running {
            return Err(Error::Closed);
        }
        orders.paused = paused;
        self.announce(orders);
        Ok(())
    }

    /// Moves the pool on to `phase`, unless it is further already.
    pub(crate) fn advance(&self, phase: Phase) {
        let mut orders = self.crew.orders();
        if orders.phase < phase {
            (orders.phase, orders.paused) = (phase, false);
            self.announce(orders);
        }
    }

    /// Tells a worker that is not [allowed](Crew::allows) what to do, and takes back the task that
    /// it holds, if any. Also returns the edition of the orders that this follows from.
    #[cold]
    pub(crate) fn consult(&self, index: usize, held: Option<Returned>) -> (Step, usize) {
        let mut orders = self.crew.orders();
        let before = orders.returned.len();
        orders.returned.extend(held);
        let step = if orders.phase == Phase::Over || index >= orders.size.max {
            orders.vacate(index);
            Step::Leave
        } else if orders.paused {
            Step::Pause
        } else {
            orders.returned.pop_front().map_or(Step::Search, Step::Take)
        };
        let changed = orders.returned.len() != before;
        let edition = self.crew.edition().wrapping_add(usize::from(changed));
        if changed {
            self.announce(orders);
        }
        (step, edition)
    }

    /// Takes a task that was handed back, for an immediate shutdown.
    pub(crate) fn take_returned(&self) -> Option<Returned> {
        let mut orders = self.crew.orders();
        let returned = orders.returned.pop_front()?;
        self.announce(orders);
        Some(returned)
    }

    /// Gives up a task that was handed back with its place in the normal lane, and that place.
    pub(crate) fn surrender_returned(&self) -> Option<Entry> {
        let mut orders = self.crew.orders();
        let at = orders
            .returned
            .iter()
            .position(|(_, claim)| claim.holds_place())?;
        let (_, claim) = orders.returned.remove(at)?;
        self.announce(orders);
        self.lanes.normal.release();
        Some(claim.into_item())
    }

    /// Blocks until the orders are no longer those of `edition`.
    pub(crate) fn await_orders(&self, edition: usize) {
        self.crew
            .changes
            .wait_until(None, || self.crew.edition() != edition);
    }
}
