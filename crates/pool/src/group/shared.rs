//! What the jobs of one group or scope share. It is the owner of each.

use std::any::Any;
use std::future::poll_fn;
use std::sync::{Arc, Weak};

use weir_queue::DropReason;
use weir_queue::raw::sync::{Mutex, MutexGuard, lock};
use weir_queue::raw::{Timeout, contain};

use super::count::Count;
use crate::admission::{self, Request, Waiter};
use crate::error::{Error, SubmitError};
use crate::future::within_budget;
use crate::job::current::worker_index;
use crate::job::{
    CancelToken, Captured, Job, Ledger, Outcome, Owner, Phase, Receipt, Signal, TaskError,
};
use crate::sched::{Lane, Target};
use crate::workers::Core;

/// What sets one group apart from another.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Rules {
    /// How many jobs may run at once.
    pub(crate) limit: Option<usize>,
    /// An error or a panic cancels nothing.
    pub(crate) carries_on: bool,
    /// The first panic is kept for the waiter, and not given to the pool's panic handler.
    pub(crate) keeps_panic: bool,
}

/// What has gone wrong so far. A job enters that here before its end is counted.
#[derive(Default)]
pub(crate) struct Record {
    /// The errors and the panic that were kept, oldest first, until a waiter takes them.
    pub(crate) errors: Vec<Box<dyn Any + Send>>,
    pub(crate) panic: Option<Box<dyn Any + Send>>,
    pub(crate) failed: bool,
    pub(crate) panicked: bool,
    /// The reason for the first drop of a job, if there has been one.
    pub(crate) lost: Option<DropReason>,
}

/// The state of one group or scope, which its handles and its jobs all hold.
pub(crate) struct Shared {
    core: Arc<Core>,
    /// Its sub-queue.
    target: Target<'static>,
    count: Count,
    rules: Rules,
    pub(super) signal: Signal,
    record: Mutex<Record>,
}

// As for the pool: users' code runs with no lock held, and its panics are contained.
impl std::panic::RefUnwindSafe for Shared {}

impl Shared {
    /// Fails if the pool would refuse this thread's jobs for good.
    pub(crate) fn new(
        core: &Arc<Core>,
        lane: Lane,
        rules: Rules,
        token: Option<&CancelToken>,
    ) -> Result<Arc<Self>, Error> {
        core.check_process()?;
        match core.ledger.phase() {
            Phase::Running => {}
            Phase::Draining if core.ledger.is_in_task() => {}
            _ => return Err(Error::Closed),
        }
        // The scheduler must see each job under a limit. And a worker that makes a group will most
        // likely wait for it, and take its jobs out of turn.
        let is_listed = rules.limit.is_some() || core.ledger.is_worker();
        let target = Target::queue(lane, core.sched.open_queue(lane, rules.limit), is_listed);
        Ok(Arc::new_cyclic(|group: &Weak<Self>| {
            let group = Weak::clone(group);
            let cancel = move || group.upgrade().iter().for_each(|group| group.cancel());
            Self {
                core: Arc::clone(core),
                target,
                count: Count::default(),
                rules,
                signal: Signal::new(token, None, cancel),
                record: Mutex::default(),
            }
        }))
    }

    /// Submits the job that `make` builds from `work`, with this group as its owner.
    #[inline]
    pub(crate) fn submit<W>(
        self: &Arc<Self>,
        work: W,
        timeout: Timeout,
        make: impl Fn(&Ledger, W, Arc<Self>, Option<&Captured>) -> Job,
    ) -> Result<(), SubmitError<W>> {
        let request = Request {
            to: self.target,
            signal: Some(&self.signal),
            waiter: Waiter::Thread(timeout),
        };
        let make = |work, captured: Option<&Captured>| {
            self.count.accept();
            make(&self.core.ledger, work, Arc::clone(self), captured)
        };
        admission::admit_one(&self.core, request, work, make)?;
        // A cancel during the submit may have come too early to find the job.
        if self.signal.is_cancelled() {
            self.cancel();
        } else if self.count.has_helpers() && self.core.is_in_own_process() {
            self.count.wake();
        }
        Ok(())
    }

    /// Signals the running jobs, and drops all others, now and from now on.
    pub(super) fn cancel(&self) {
        self.signal.raise();
        if self.core.is_in_own_process() {
            // All at once, so that a drop handler that cancels finds none and does not recurse.
            for job in self.core.sched.remove_all(self.target) {
                self.core.discard(job, DropReason::Cancelled);
            }
        }
    }

    /// Waits until every job has ended or been dropped, and returns the [`record`](Self::record).
    ///
    /// It does not unwind. Without a timeout it fails only inside one of the jobs, or in a forked
    /// child.
    pub(crate) fn wait(&self, timeout: Timeout) -> Result<MutexGuard<'_, Record>, Error> {
        self.check_waiter()?;
        self.count.wait(&self.core, self.target, timeout)?;
        self.record()
    }

    /// Like [`wait`](Self::wait), for a future. It runs no jobs.
    pub(super) async fn wait_async(&self) -> Result<MutexGuard<'_, Record>, Error> {
        // It begins even if the task's budget is used up, so as not to miss an idle moment.
        let mut wait = self.count.begin_wait(&self.core);
        let idle = poll_fn(move |cx| {
            self.check_waiter()?;
            wait.poll(cx.waker()).map(Ok)
        });
        within_budget(idle).await?;
        self.record()
    }

    /// Fails if a wait by this thread could never end.
    fn check_waiter(&self) -> Result<(), Error> {
        self.core.check_process()?;
        match self.signal.section.is_entered() {
            true => Err(Error::Deadlock),
            false => Ok(()),
        }
    }

    /// The record so far. No user's code may run while it is held.
    pub(crate) fn record(&self) -> Result<MutexGuard<'_, Record>, Error> {
        self.core.check_process().map(|()| lock(&self.record))
    }

    #[inline]
    fn count_end(&self, receipt: Receipt<'_>) {
        let has_news = match receipt.runner.filter(|_| self.rules.limit.is_some()) {
            // This may let another job start, which a helper must hear of.
            Some(runner) => {
                let may_start =
                    || worker_index().is_some_and(|index| self.core.workers.allows(index));
                let count = || self.count.end(receipt);
                (self.core.sched).finish_in_group(self.target.queue, runner, may_start, count)
                    || self.count.has_helpers()
            }
            None => self.count.end(receipt),
        };
        if has_news {
            self.count.wake();
        }
    }

    /// Records a job's error, or else its panic, and cancels the rest if the rules say so.
    #[cold]
    fn fail(&self, is_panic: bool, cause: Box<dyn Any + Send>) {
        let (mut record, mut unkept) = (lock(&self.record), Some(cause));
        if is_panic {
            if self.rules.keeps_panic && !record.panicked {
                record.panic = unkept.take();
            }
            record.panicked = true;
        } else if self.rules.carries_on || !(record.failed || record.panicked) {
            // Without `carries_on` only the first failure is kept. It has cancelled the group, so a
            // later error may only say that its job was cancelled.
            record.errors.extend(unkept.take());
            record.failed = true;
        }
        drop(record);
        self.signal.section.enter(|| {
            if !self.rules.carries_on {
                self.cancel();
            }
            match unkept {
                Some(payload) if is_panic => self.core.ledger.report_panic(payload),
                error => _ = contain(|| drop(error)),
            }
        });
    }
}

impl<E: Send + 'static> Owner<Result<(), E>> for Arc<Shared> {
    fn signal(&self) -> Option<&Signal> {
        Some(&self.signal)
    }

    fn sub_queue(&self) -> Option<usize> {
        Some(self.target.queue)
    }

    fn reason_to_drop(&self) -> Option<DropReason> {
        self.signal.is_cancelled().then_some(DropReason::Cancelled)
    }

    fn is_failure(output: &Result<(), E>) -> bool {
        output.is_err()
    }

    #[inline]
    fn end(self, outcome: Outcome<Result<(), E>>, receipt: Receipt<'_>) {
        match outcome {
            Ok(Err(error)) => self.fail(false, Box::new(error)),
            Err(TaskError::Panicked(panic)) => self.fail(true, panic.into_payload()),
            Err(TaskError::Dropped(reason)) => _ = lock(&self.record).lost.get_or_insert(reason),
            _ => {}
        }
        // The handlers that a failure calls may have forked.
        if self.core.is_in_own_process() {
            self.count_end(receipt);
        }
    }
}

impl Drop for Shared {
    /// Each job holds a reference, so all have ended.
    fn drop(&mut self) {
        if self.core.is_in_own_process() {
            self.core.sched.close_queue(self.target.queue);
        }
    }
}

impl Drop for Record {
    /// The last reference to a group may be a worker's, which an error's destructor must not end.
    fn drop(&mut self) {
        for unread in self.errors.drain(..).chain(self.panic.take()) {
            contain(|| drop(unread));
        }
    }
}
