//! How every job ends. Whoever takes a job out of the scheduler has it to itself, so nothing races.
//!
//! | Step | [`run`] | [`discard`] |
//! |---|---|---|
//! | 1 | Asks the owner whether the job is still wanted, and discards it if not | |
//! | 2 | Counts it as started, and calls the work | Gives the work to the drop handler |
//! | 3 | Tells the owner, who counts it as completed | Tells the owner, who counts it as dropped |
//!
//! The count comes last, so a wait for the pool also waits for the handlers. The owner makes it,
//! through a [`Receipt`], under the same lock that shows the end to the owner's own waiters. Whoever
//! has seen either therefore finds the other.
//!
//! Users' code may fork. In the child the owner's locks may be held for ever, and the job is the
//! parent's to finish, so the protocol stops there.

use std::mem::forget;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use weir_queue::DropReason;

use super::{
    Dropped, KeyCounts, Ledger, Locator, Panic, Runner, Signal, TaskError, Work, cancel, current,
};

/// How a job ended: with its result, its panic, or the reason that it was dropped.
pub(crate) type Outcome<T> = Result<T, TaskError>;

/// Whoever hears how work that returns a `T` has ended. No method may unwind.
pub(crate) trait Owner<T>: Send + Sized + 'static {
    /// What asks the job to stop. An owner that has none takes no lock.
    fn signal(&self) -> Option<&Signal> {
        None
    }

    /// The scheduler's number for the sub-queue that the job belongs in, if its owner has one.
    fn sub_queue(&self) -> Option<usize> {
        None
    }

    /// Where the scheduler notes the job's whereabouts, if anyone may want it taken out.
    fn locator(&self) -> Option<&Locator> {
        None
    }

    /// Why the job is to be dropped, although its turn has come.
    fn reason_to_drop(&self) -> Option<DropReason> {
        None
    }

    /// Whether a job that returned `output` counts as failed.
    fn is_failure(_output: &T) -> bool {
        false
    }

    /// Takes the outcome, and [counts](Receipt::count) the job.
    #[inline(always)]
    fn end(self, outcome: Outcome<T>, receipt: Receipt<'_>) {
        if let Err(TaskError::Panicked(panic)) = outcome {
            receipt.ledger.report_panic(panic.into_payload());
        }
        receipt.count();
    }
}

/// A plain task belongs to nobody.
impl Owner<()> for () {}

/// A plain task's deadline.
impl Owner<()> for Instant {
    fn reason_to_drop(&self) -> Option<DropReason> {
        cancel::expiry(*self)
    }
}

/// The duty to count a job's end, once.
#[must_use]
pub(crate) struct Receipt<'a> {
    pub(crate) ledger: &'a Ledger,
    /// The thread that was given the job to run, if it got that far.
    pub(crate) runner: Option<&'a Runner<'a>>,
    /// `None` if it ran.
    pub(super) reason: Option<DropReason>,
    pub(super) is_accepted: bool,
}

impl Receipt<'_> {
    /// Counts the job. It runs no user's code and takes no lock.
    #[inline(always)]
    pub(crate) fn count(self) {
        match (self.reason, self.runner) {
            (None, Some(runner)) => runner.count_completed(),
            (Some(reason), runner) if self.is_accepted => {
                let key = runner.and_then(|runner| runner.key);
                KeyCounts::raise(key, |key| &key.dropped[reason as usize]);
                self.ledger.drops.count(reason);
            }
            _ => self.ledger.count_released(),
        }
    }
}

#[inline(always)]
pub(super) fn run<W: Work, O: Owner<W::Output>>(work: W, owner: O, runner: &Runner<'_>) {
    let ledger = runner.ledger;
    let receipt = Receipt {
        ledger,
        runner: Some(runner),
        reason: owner.reason_to_drop(),
        is_accepted: true,
    };
    if receipt.reason.is_some() {
        return discard(work, owner, receipt);
    }
    runner.count_started();
    let call = || catch_unwind(AssertUnwindSafe(|| work.call()));
    let result = match owner.signal() {
        Some(signal) => current::with_signal(ledger, signal, || signal.section.enter(call)),
        None => call(),
    };
    if result.as_ref().map_or(true, O::is_failure) {
        KeyCounts::raise(runner.key, |key| &key.failed);
        ledger.count_failed();
    }
    let outcome = result.map_err(|payload| TaskError::Panicked(Panic::new(payload)));
    end(owner, outcome, receipt);
}

pub(super) fn discard<W: Work, O: Owner<W::Output>>(work: W, owner: O, receipt: Receipt<'_>) {
    let ledger = receipt.ledger;
    // An earlier job's drop handler may have forked.
    let (Some(reason), true) = (receipt.reason, ledger.process.is_current()) else {
        return forget((work, owner));
    };
    let give_up = || (ledger.drops).as_handler(|| work.give_up(Dropped { ledger, reason }));
    match owner.signal() {
        Some(signal) => signal.section.enter(give_up),
        None => give_up(),
    }
    end(owner, Err(TaskError::Dropped(reason)), receipt);
}

#[inline(always)]
fn end<T, O: Owner<T>>(owner: O, outcome: Outcome<T>, receipt: Receipt<'_>) {
    if owner.signal().is_some() && !receipt.ledger.process.is_current() {
        return forget((owner, outcome));
    }
    owner.end(outcome, receipt);
}
