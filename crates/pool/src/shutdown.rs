//! Waiting for a pool, and ending it.
//!
//! A shutdown first closes every way in from outside. From then on only a running task can add
//! work, so once the pool is idle it stays idle. Whoever sees that first dismisses the workers.

use std::time::Instant;

use weir_queue::DropReason;
use weir_queue::raw::{Timeout, WaitList, earliest, has_passed};

use crate::crew::Phase;
use crate::error::Error;
use crate::registry::Registry;
use crate::sizing::RETRY;

impl Registry {
    /// Blocks until nothing is queued or running.
    pub(crate) fn wait(&self, timeout: Timeout) -> Result<(), Error> {
        self.check_outside()?;
        self.watch(&self.idle_watchers, timeout, || self.is_idle())
    }

    /// Shuts down by way of `phase`, and joins the threads.
    pub(crate) fn shutdown(&self, phase: Phase, timeout: Timeout) -> Result<(), Error> {
        self.check_outside()?;
        let timeout = timeout.started();
        self.begin_shutdown(phase);
        self.watch(&self.crew.changes, timeout, || self.crew.is_gone())?;
        self.crew.join();
        self.cancel_queued();
        Ok(())
    }

    /// Does all of a shutdown that needs no waiting. The workers do the rest.
    pub(crate) fn begin_shutdown(&self, phase: Phase) {
        // First, so that the pool cannot look idle while it has delayed tasks to drop.
        self.schedules.close(self);
        let stopping = phase == Phase::Stopping;
        // The late lane first, or a task could get in there after being refused elsewhere.
        let late = stopping.then_some(&self.lanes.late);
        for lane in late
            .into_iter()
            .chain(self.lanes.outer())
            .chain([&self.lanes.inner])
        {
            lane.close();
        }
        self.direct.close();
        self.advance(phase);
        self.schedules.stop(self);
        if stopping {
            // A task whose submitter is in mid-operation is left to the workers.
            self.cancel_queued();
        }
        self.check_idle();
    }

    /// For a pool that is shutting down and idle.
    pub(crate) fn dismiss_workers(&self) {
        self.lanes.late.close();
        self.advance(Phase::Over);
    }

    /// Discards what is in the lanes. In a pool that is over, that can only be the entries of
    /// tasks that were cancelled or run elsewhere, which may keep the pool itself alive.
    pub(crate) fn cancel_queued(&self) {
        while let Some(entry) = self.held.surrender() {
            entry.discard(self, DropReason::Cancelled);
        }
        while let Some(returned) = self.take_returned() {
            self.cancel_returned(returned);
        }
        self.lanes.all().for_each(|lane| lane.cancel_ready(self));
    }

    /// Waits on `list` for `done`, and meanwhile tries again to start a worker if nothing else will.
    fn watch(
        &self,
        list: &WaitList,
        timeout: Timeout,
        done: impl Fn() -> bool,
    ) -> Result<(), Error> {
        let deadline = timeout.deadline();
        let mut finished = false;
        loop {
            let stalled = self.crew.orders().stalled;
            let retry = stalled.then(|| Instant::now() + RETRY);
            list.wait_until(earliest(deadline, retry), || {
                finished = done();
                finished || (!stalled && self.crew.orders().stalled)
            });
            if finished {
                return Ok(());
            }
            if has_passed(deadline) {
                return Err(Error::Timeout);
            }
            self.offer_growth();
        }
    }
}
