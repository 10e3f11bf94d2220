//! Starting and retiring workers: at creation, on a resize, and as an elastic pool needs.
//!
//! An elastic pool costs a submit nothing. While it has a free seat, the last in its list of idle
//! workers is the *grower*. A job that finds no real worker idle wakes that, and it starts one,
//! unless enough are starting already. The new worker lists the grower again.

use std::io;
use std::sync::atomic::Ordering::{AcqRel, Release};
use std::sync::{Arc, Weak};
use std::task::Waker;
use std::time::{Duration, Instant};

use waker_fn::waker_fn;
use weir_queue::raw::backoff::nap;
use weir_queue::raw::sync::{Mutex, lock};
use weir_queue::raw::sys::{available_cpus, notice_affinity};
use weir_queue::raw::{WaitList, contain, has_passed};

use super::orders::{Orders, Seat};
use super::{Core, worker};
use crate::error::Error;
use crate::job::Phase;

/// The most workers that a pool can have.
pub const MAX_WORKERS: usize = 4096;

/// How long an elastic pool waits after it failed to grow, so that failing is not all it does.
pub(crate) const RETRY: Duration = Duration::from_millis(100);

/// The range that the number of workers keeps to. In a fixed pool the two are equal.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Size {
    pub(super) min: usize,
    pub(super) max: usize,
}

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

fn or_cpus(workers: usize) -> usize {
    match workers {
        0 => available_cpus().min(MAX_WORKERS),
        workers => workers,
    }
}

impl Core {
    /// Sets the size, and starts the workers that the minimum calls for. If one fails to start, the
    /// size is again what it was.
    pub(crate) fn resize(&self, size: Size) -> Result<(), Error> {
        self.check_process()?;
        if self.setup.in_hook.is_entered() {
            return Err(Error::Deadlock);
        }
        notice_affinity();
        let workers = &self.workers;
        let resizing = lock(&workers.resizing);
        let mut orders = workers.orders();
        if self.ledger.phase() != Phase::Running {
            return Err(Error::Closed);
        }
        let before = std::mem::replace(&mut orders.size, size);
        let is_awaited = self.setup.has_start_hook();
        let spawned = (0..size.min).try_for_each(|index| self.seat(&mut orders, index, is_awaited));
        self.post(orders);
        let mut errors = Vec::new().into_iter();
        if is_awaited {
            (workers.changes).wait_until(None, || workers.orders().awaited == 0);
            errors = std::mem::take(&mut workers.orders().errors).into_iter();
        }
        let failure = spawned.err().map(Error::Spawn).or_else(|| errors.next());
        if failure.is_some() {
            let mut orders = workers.orders();
            orders.size = before;
            self.post(orders);
        }
        drop(resizing);

        // All the rest may run users' code: their wakers, and the destructors of the other errors.
        let mut noted = None;
        // Resizes may get here out of order, so each makes sure that the last size is the one noted.
        while let Some(max) = Some(workers.max()).filter(|&max| noted.replace(max) != Some(max)) {
            self.sched.note_workers(max);
        }
        // A new pool's workers have never known other orders.
        self.announce(before.max > 0 || failure.is_some());
        errors.for_each(|surplus| _ = contain(|| drop(surplus)));
        failure.map_or(Ok(()), Err)
    }

    /// Starts a worker at `index`, unless there is one.
    fn seat(&self, orders: &mut Orders, index: usize, is_awaited: bool) -> io::Result<()> {
        let len = orders.seats.len().max(index + 1);
        orders.seats.resize_with(len, Default::default);
        let seat = &mut orders.seats[index];
        let (false, Some(core)) = (seat.is_taken, self.this.upgrade()) else {
            return Ok(());
        };
        // Shared, so that it is not lost with the closure if the thread cannot start.
        let previous = Arc::new(Mutex::new(seat.thread.take()));
        let inherited = Arc::clone(&previous);
        let body = move |core: &Core| {
            // Hooks may be slow, and the workers that other jobs need should not have to wait for them.
            core.allow_growth();
            // The last worker with this index may still be in its stop hook.
            let previous = lock(&inherited).take();
            drop(previous.map(|thread| thread.join()));
            worker::main(core, index, is_awaited);
        };
        let main = move || (core.setup.around)(&|| core.setup.in_runtime(|| body(&core)));
        let spawned = (self.origin).spawn(&self.setup.name, index, self.setup.stack_size, main);
        let thread = spawned.inspect_err(|_| seat.thread = lock(&previous).take())?;
        (seat.is_taken, seat.thread) = (true, Some(thread));
        seat.alive += 1;
        orders.seated += 1;
        orders.starting += 1;
        orders.awaited += usize::from(is_awaited);
        Ok(())
    }

    /// Passes on how a new worker's start hook went, and returns whether the worker is to go on.
    pub(super) fn report_start(
        &self,
        index: usize,
        is_awaited: bool,
        started: Result<(), Error>,
    ) -> bool {
        let (mut orders, mut error) = (self.workers.orders(), started.err());
        let has_started = error.is_none();
        if !has_started {
            orders.vacate(index);
            orders.starting -= 1;
        }
        if is_awaited {
            orders.awaited -= 1;
            orders.errors.extend(error.take());
            drop(orders);
            self.workers.changes.notify_all();
        } else if !has_started {
            drop(orders);
            self.grow_later();
            self.setup.dispose(error);
        }
        has_started
    }

    /// Lists the grower if there is a seat to fill, and wakes someone if work is waiting.
    pub(crate) fn allow_growth(&self) {
        if self.vacancy(&self.workers.orders()).is_some() {
            self.sched.idle.enlist_last_resort(self.grower());
        }
        (self.sched.idle).pass_on(WaitList::URGENT, || self.has_work_for_idle().into());
    }

    /// Stands for a worker that does not exist yet.
    fn grower(&self) -> Waker {
        let core = Weak::clone(&self.this);
        waker_fn(move || core.upgrade().iter().for_each(|core| core.grow()))
    }

    /// A free seat, if a worker could start there now. It prefers one with no stop hook to wait for.
    fn vacancy(&self, orders: &Orders) -> Option<usize> {
        let could_start = !orders.is_paused
            && self.ledger.phase() != Phase::Over
            && orders.seated != orders.size.max.max(orders.seats.len());
        let first = |is_fit: fn(&Seat) -> bool| {
            (0..orders.size.max).find(|&index| orders.seats.get(index).is_none_or(is_fit))
        };
        could_start.then(|| first(|seat| seat.alive == 0).or_else(|| first(|s| !s.is_taken)))?
    }

    /// Starts one worker, if there are more jobs and offers than workers on their way to them.
    fn grow(&self) {
        let is_needed = |orders: &Orders| {
            let for_jobs = orders.starting.checked_sub(self.thieves_wanted());
            for_jobs.is_none_or(|starting| self.sched.has_more_work_than(starting))
        };
        let mut orders = self.workers.orders();
        // After a failure the alarm calls this again, so until then the grower need not be listed.
        let is_too_soon = orders.retry_at.is_some() && !has_passed(orders.retry_at);
        let Some(index) = self.vacancy(&orders).filter(|_| !is_too_soon) else {
            return;
        };
        let outcome = is_needed(&orders).then(|| self.seat(&mut orders, index, false));
        if let Some(Err(_)) = outcome {
            drop(orders);
            return self.grow_later();
        }
        self.workers.is_stalled.store(false, Release);
        drop(orders);
        if outcome.is_none() {
            self.sched.idle.enlist_last_resort(self.grower());
            // A job that came while the grower was off the list has woken nobody.
            let surplus = || is_needed(&self.workers.orders()).into();
            self.sched.idle.pass_on(WaitList::URGENT, surplus);
        }
    }

    /// After a failure to grow. If not even the timer can start, the next submit tries again, and
    /// so does anyone who waits for the pool or for room in it.
    fn grow_later(&self) {
        // What is queued needs only to be dropped, which must not wait for a thread that never comes.
        if self.ledger.phase() == Phase::Stopping {
            self.cancel_queued();
        }
        let mut orders = self.workers.orders();
        // The alarm may have been taken for good, and a new one would keep the timer thread.
        if self.ledger.phase() == Phase::Over {
            return;
        }
        let time = Instant::now() + RETRY;
        orders.retry_at = orders.retry.set(time, &self.grower()).ok().map(|()| time);
        let is_stalled = orders.retry_at.is_none();
        let was_stalled = self.workers.is_stalled.swap(is_stalled, AcqRel);
        let is_abandoned = is_stalled && orders.detached.is_some() && orders.seated == 0;
        drop(orders);
        if is_stalled {
            self.sched.idle.enlist_last_resort(self.grower());
            if !was_stalled {
                self.watchers.notify_all();
                self.sched.wake_submitters();
            }
        }
        if is_abandoned {
            // No thread is left that could ever try again.
            self.cancel_queued();
            while self.is_in_own_process() && self.sched.has_any_work() {
                // A submitter was preempted while writing a job, and may not see the grower.
                nap();
                self.cancel_queued();
            }
        }
    }

    /// Lets a worker go that has been idle for long, unless the orders keep it. A job that arrives
    /// meanwhile is seen when the worker offers its seat.
    pub(super) fn retire(&self, index: usize) -> bool {
        let mut orders = self.workers.orders();
        let retires = !self.workers.is_permanent(index);
        if retires {
            orders.vacate(index);
        }
        retires
    }
}
