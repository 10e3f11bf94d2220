//! Knowing when a pool is idle, waiting for that, and ending the pool.
//!
//! A shutdown first closes every way in from outside. From then on only a running task can add
//! work, so once the pool is idle it stays idle. Whoever sees that first dismisses the workers.

use std::sync::Weak;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::time::Instant;

use weir_queue::DropReason;
use weir_queue::raw::sync::lock;
use weir_queue::raw::{Timeout, earliest, has_passed};

use super::orders::Seat;
use super::{Core, RETRY};
use crate::error::Error;
use crate::job::Phase;

impl Core {
    /// Whether, at some moment during the call, nothing was queued or running. The counts only
    /// rise, so if the ends read first equal the jobs read after, they were equal between.
    pub(crate) fn is_idle(&self) -> bool {
        let ended = self.ledger.ended();
        let is_idle = ended == self.sched.owed();
        if is_idle {
            self.idle_at.fetch_max(ended, AcqRel);
        }
        is_idle
    }

    /// Acts on the pool being idle, if it is and that matters. Whoever counts the end of a job calls
    /// this before it sleeps or leaves. Of two that do so at once, the fence lets one see both counts.
    pub(super) fn check_idle(&self) {
        if !self.is_in_own_process() {
            return;
        }
        // This fences even if nobody is watching, which also pairs with a shutdown's own call.
        self.watchers.notify_all_if(|| self.is_idle());
        let is_ending = matches!(self.ledger.phase(), Phase::Draining | Phase::Stopping);
        if is_ending && self.is_idle() && self.sched.close_if_idle(|| self.is_idle()) {
            self.advance(Phase::Over);
            // If there is no worker left to say so.
            self.watchers.notify_all_if(|| self.is_gone());
        }
    }

    /// Whether the pool is over, and every worker has finished its stop hook.
    pub(crate) fn is_gone(&self) -> bool {
        let is_empty = |seat: &Seat| seat.alive == 0;
        self.ledger.phase() == Phase::Over && self.workers.orders().seats.iter().all(is_empty)
    }

    /// Fails if this thread cannot wait for the whole pool, because the pool waits for it.
    pub(crate) fn check_outside(&self) -> Result<(), Error> {
        self.check_process()?;
        let ledger = &self.ledger;
        match ledger.started_this_thread() || ledger.is_in_task() || ledger.drops.is_discarding() {
            true => Err(Error::Deadlock),
            false => Ok(()),
        }
    }

    /// Blocks until there has been a moment at which nothing was queued or running.
    pub(crate) fn wait(&self, timeout: Timeout) -> Result<(), Error> {
        self.check_outside()?;
        // Another waiter may see that moment first, and submit again before this one looks. So this
        // also accepts an idle moment that another thread has recorded in `idle_at`.
        let jobs = self.sched.owed();
        self.watch(timeout, || {
            self.idle_at.load(Acquire) >= jobs || self.is_idle()
        })?;
        self.watchers.notify_all();
        Ok(())
    }

    /// Shuts down by way of `phase`, and joins the threads.
    pub(crate) fn shutdown(&self, phase: Phase, timeout: Timeout) -> Result<(), Error> {
        self.check_outside()?;
        let timeout = timeout.started();
        self.begin_shutdown(phase);
        // A drop handler may have forked.
        self.check_process()?;
        self.watch(timeout, || self.is_gone())?;
        // A second caller must not return while the first is still joining.
        let _joining = lock(&self.workers.joining);
        let mut orders = self.workers.orders();
        let seats = std::mem::take(&mut orders.seats);
        let _alarm = std::mem::take(&mut orders.retry);
        drop(orders);
        for thread in seats.into_iter().filter_map(|seat| seat.thread) {
            // Workers contain every panic, so there is none to pass on.
            let _ = thread.join();
        }
        Ok(())
    }

    /// Begins a shutdown that nobody will wait for.
    pub(crate) fn detach(&self) {
        let mut orders = self.workers.orders();
        if self.ledger.phase() != Phase::Over {
            orders.detached = self.this.upgrade();
        }
        drop(orders);
        self.begin_shutdown(Phase::Draining);
        if self.is_in_own_process() {
            self.allow_growth();
        }
    }

    /// Does all of a shutdown that needs no waiting. The workers do the rest.
    pub(crate) fn begin_shutdown(&self, phase: Phase) {
        *lock(&self.for_timer) = Weak::new();
        let not_due = self.sched.close(phase);
        self.advance(phase);
        self.sched.wake_submitters();
        self.room.drop_alarm();
        for (job, is_accepted) in not_due {
            job.discard(&self.ledger, DropReason::Cancelled, is_accepted);
        }
        if phase == Phase::Stopping {
            self.cancel_queued();
        }
        self.check_idle();
    }

    /// Drops the waiting jobs, for an immediate shutdown.
    pub(super) fn cancel_queued(&self) {
        self.discard_all(|| self.sched.remove_any(), DropReason::Cancelled);
    }

    /// Waits for `done`, and meanwhile tries again to start a worker if nothing else will.
    fn watch(&self, timeout: Timeout, done: impl Fn() -> bool) -> Result<(), Error> {
        let deadline = timeout.deadline();
        let mut is_done = false;
        loop {
            let was_stalled = self.workers.is_stalled();
            let retry = was_stalled.then(|| Instant::now() + RETRY);
            self.watchers.wait_until(earliest(deadline, retry), || {
                is_done = done();
                is_done || (!was_stalled && self.workers.is_stalled())
            });
            if is_done {
                return Ok(());
            }
            if has_passed(deadline) {
                return Err(Error::Timeout);
            }
            self.allow_growth();
        }
    }
}
