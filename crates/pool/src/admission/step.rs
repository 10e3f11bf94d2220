//! The rules of admission, in one function that never waits.

use std::task::Poll;
use std::time::Instant;

use weir_queue::raw::backoff::{NAP, spin_until};
use weir_queue::raw::{Timeout, earliest};
use weir_queue::{DropReason, Overflow, Refusal};

use super::{Request, Waiter};
use crate::job::{Signal, current};
use crate::sched::{Jobs, Lane, Target};
use crate::workers::{Core, RETRY};

/// How deeply jobs nest on one thread under `CallerRuns`. A job that would nest deeper is queued
/// beyond the limit, so a chain of tasks that each submit the next needs little stack.
const MAX_CALLER_DEPTH: usize = 16;

/// Accepts `jobs` in order, for as long as it can. `Pending` means that the submitter is to wait for
/// room, or until [`retry_at`], and then take another step. It may run users' code.
#[inline]
pub(super) fn step<I: Jobs + ?Sized>(
    core: &Core,
    request: Request<'_>,
    mut jobs: &mut I,
) -> Poll<Result<(), Refusal>> {
    let (sched, mut to) = (&core.sched, request.to);
    // A drop handler may submit, but must not cause a drop, which would call it again without end.
    let is_in_handler = || core.ledger.drops.is_discarding();
    if sched.max_wait.is_some() && to.lane.is_outer() && jobs.len() > 0 && !is_in_handler() {
        // Jobs that will never start must not keep these out.
        let mut expired = sched.expired();
        core.discard_all(|| expired.next(), DropReason::Expired);
    }
    let may_wait = request.waiter != Waiter::Thread(Timeout::NoWait);
    let is_thread = request.waiter != Waiter::Future;
    to.will_retry = core.overflow == Overflow::Block && may_wait && is_thread && !is_in_handler();
    // Asked for each job, since users' code that ran for the last one may have forked.
    while core.is_in_own_process() {
        if jobs.len() == 0 {
            return Poll::Ready(Ok(()));
        }
        let drop_new = |jobs: &mut dyn Jobs, reason| {
            (sched.accept_to_drop(to, jobs, reason)).map(|job| core.discard(job, reason))
        };
        let mut outcome = match request.signal.is_some_and(Signal::is_cancelled) {
            true if is_in_handler() => Err(Refusal::Cancelled),
            // It should neither wait for room nor evict a job that is still wanted.
            true => drop_new(&mut jobs, DropReason::Cancelled),
            false => sched.push(to, jobs),
        };
        if outcome == Err(Refusal::Full) {
            sched.note_full(to.lane);
            if core.workers.is_stalled() {
                core.allow_growth();
            }
            outcome = match core.overflow {
                _ if is_in_handler() => return Poll::Ready(outcome),
                Overflow::DropNewest => drop_new(&mut jobs, DropReason::Overflow),
                Overflow::DropOldest => match drop_oldest(core, to, &mut jobs) {
                    // This policy never refuses, so a call that cannot wait gives up its own job.
                    Err(Refusal::Full) if !may_wait => drop_new(&mut jobs, DropReason::Overflow),
                    outcome => outcome,
                },
                Overflow::CallerRuns if may_wait && is_thread => run_on_caller(core, to, &mut jobs),
                Overflow::Block | Overflow::CallerRuns => outcome,
                _ => return Poll::Ready(outcome),
            };
        }
        match outcome {
            Ok(()) => {}
            // A drain accepts what running tasks submit: such a task keeps the pool from being
            // idle, so the workers are still there. By the time of a stop hook they may not be.
            Err(Refusal::Closed) if !to.is_late && may_add_to_drain(core) => to = sched.late(to),
            Err(Refusal::Full) if !may_wait => return Poll::Ready(outcome),
            // A task that waited for room might be the one that has to make it.
            Err(Refusal::Full) if is_thread && must_not_wait(core) => to = sched.beyond_limit(to),
            Err(Refusal::Full) => return Poll::Pending,
            Err(_) => return Poll::Ready(outcome),
        }
    }
    Poll::Ready(Err(Refusal::Closed))
}

fn may_add_to_drain(core: &Core) -> bool {
    core.ledger.is_in_task() && !core.setup.in_hook.is_entered()
}

/// Whether the submitter is one of the pool's tasks, for which waiting for room could deadlock.
/// Under `DropOldest` it may wait, since that is only for a preempted submitter to finish writing a
/// job.
fn must_not_wait(core: &Core) -> bool {
    core.overflow != Overflow::DropOldest && core.ledger.is_in_task()
}

/// When a submitter that is waiting must take another step, although there is no room.
pub(super) fn retry_at(core: &Core, lane: Lane, is_stalled: bool) -> Option<Instant> {
    let delay = match core.overflow {
        Overflow::DropOldest => Some(NAP),
        _ => is_stalled.then_some(RETRY),
    };
    let retry = delay.map(|delay| Instant::now() + delay);
    earliest(retry, core.sched.next_expiry(lane))
}

fn drop_oldest(core: &Core, to: Target<'_>, jobs: &mut dyn Jobs) -> Result<(), Refusal> {
    // It says `Full` while the oldest job is being written, which is usually for a moment.
    let attempt = || match core.sched.push_evicting(to, jobs) {
        Err(Refusal::Full) => None,
        outcome => Some(outcome),
    };
    if let Some(evicted) = spin_until(attempt).ok_or(Refusal::Full)?? {
        core.discard(evicted, DropReason::Overflow);
    }
    Ok(())
}

/// Accepts a job and runs one on this thread, for `CallerRuns`. Says `Full` if jobs are nested too
/// deeply here, or if the job's group or key is at its limit.
fn run_on_caller(core: &Core, to: Target<'_>, jobs: &mut dyn Jobs) -> Result<(), Refusal> {
    if current::caller_depth() >= MAX_CALLER_DEPTH && core.ledger.is_in_task() {
        return Err(Refusal::Full);
    }
    let next = core.sched.accept_to_run(to, jobs)?;
    (core.setup).in_runtime(|| current::as_caller(&core.ledger, || core.run_as_guest(next)));
    Ok(())
}
