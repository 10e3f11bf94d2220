//! Admission: whether a job gets in. It applies the limits and the policy, and waits for room.
//!
//! [`step`] makes every decision, and never waits. [`admit`] drives it for a thread, and
//! [`admit_async`] for a future. [`push_quickly`], [`admit_plain`] and [`admit_one`] try a ring
//! first, and so mostly spare a submit the call of `step`. Delayed jobs need no room, and come in
//! through [`admit_later`].

mod descriptor;
mod future;
mod step;

use std::task::Poll;
use std::time::Duration;

use weir_queue::raw::{Goal, Timeout, earliest, has_passed};
use weir_queue::{Overflow, Refusal};

use crate::error::SubmitError;
use crate::job::{Boxed, Captured, Job, Phase, Signal};
use crate::sched::{Delay, Jobs, Lane, Obstacle, Target};
use crate::workers::Core;
use descriptor::refuse;
#[cfg(unix)]
pub(crate) use descriptor::room_fd;
pub(crate) use future::{Listener, admit_async};
use step::{retry_at, step};

/// Who waits if there is no room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Waiter {
    /// The calling thread, for this long. Under `CallerRuns` it runs the job instead.
    Thread(Timeout),
    /// The future that made the call. If it has to wait, the call returns `Timeout` at once, and
    /// does not count that as a refusal.
    Future,
}

/// One call that submits jobs.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub(crate) to: Target<'a>,
    /// If it is cancelled, the jobs are accepted and dropped.
    pub(crate) signal: Option<&'a Signal>,
    pub(crate) waiter: Waiter,
}

impl Request<'_> {
    /// For tasks without options.
    #[inline(always)]
    pub(crate) fn plain(timeout: Timeout) -> Self {
        Self {
            to: Target::lane(Lane::Normal),
            signal: None,
            waiter: Waiter::Thread(timeout),
        }
    }
}

/// Accepts all of `jobs` in order, or counts a refusal and says why the next was refused.
pub(crate) fn admit<I: Jobs + ?Sized>(
    core: &Core,
    request: Request<'_>,
    jobs: &mut I,
) -> Result<(), Refusal> {
    let (sched, to, lane) = (&core.sched, request.to, request.to.lane);
    let mut started = None;
    let outcome = loop {
        if let Poll::Ready(outcome) = step(core, request, jobs) {
            break outcome;
        }
        let Waiter::Thread(timeout) = request.waiter else {
            return Err(Refusal::Timeout);
        };
        let deadline = *started.get_or_insert_with(|| timeout.deadline());
        let was_stalled = core.workers.is_stalled();
        // Each `attempt` below pushes the job as soon as it finds room. If it only reported the
        // room, the wait list would wake the next submitter for the same slot. An attempt must run
        // no user's code, so if the pool closes or stalls it just ends the wait, and `step` deals
        // with that.
        let needs_step =
            || core.ledger.phase() != Phase::Running || (core.workers.is_stalled() && !was_stalled);
        let wake_at = earliest(deadline, retry_at(core, lane, was_stalled));
        let obstacle = sched.obstacle(to);
        let has_news = match &obstacle {
            None => true,
            Some(Obstacle::Lane) => {
                let mut attempt = || needs_step() || sched.push_again(to, jobs);
                let (ring, since) = (sched.ring(lane), sched.begin_lane_wait());
                let has_news = ring.wait_for_room(&mut attempt, &|| sched.len(lane), wake_at);
                sched.end_lane_wait(to, since);
                has_news
            }
            Some(Obstacle::Own(list)) => {
                let has_gone = || sched.obstacle(to) != obstacle;
                let mut attempt =
                    || needs_step() || sched.push(to, jobs) != Err(Refusal::Full) || has_gone();
                let hold_off = sched.ring(lane).hold_off_time();
                list.wait(&mut OwnRoom(&mut attempt, &has_gone, hold_off), wake_at)
                    .is_some()
            }
        };
        if !has_news && has_passed(deadline) {
            break Err(Refusal::Timeout);
        }
    };
    outcome.inspect_err(|&refusal| refuse(core, to, refusal))
}

/// The goal of a submitter that waits under the limit of its own key or group. The fields are its
/// attempt to submit, a test of whether the next submitter could go on too, and how long it lets
/// room add up before it takes the scheduler's lock again.
struct OwnRoom<'a>(&'a mut dyn FnMut() -> bool, &'a dyn Fn() -> bool, Duration);

impl Goal for OwnRoom<'_> {
    type Output = ();

    fn attempt(&mut self) -> Option<()> {
        self.0().then_some(())
    }

    fn surplus(&self) -> usize {
        self.1().into()
    }

    fn hold_off(&self) -> Duration {
        self.2
    }
}

/// Like [`admit`] for the one job `make(value, captured)`. If it is refused it is not made.
#[inline]
pub(crate) fn admit_one<V>(
    core: &Core,
    request: Request<'_>,
    value: V,
    make: impl Fn(V, Option<&Captured>) -> Job,
) -> Result<(), SubmitError<V>> {
    let left = match request.signal.is_some_and(Signal::is_cancelled) {
        true => Some(value),
        false => push_quickly(core, request.to, value, |value| make(value, None)).err(),
    };
    if left.is_none() {
        return Ok(());
    }
    let (mut value, captured) = (left.into_iter(), core.ledger.capture());
    let make = |value| make(value, captured.as_ref());
    // One copy of `admit` serves every type of job.
    let jobs: &mut dyn Jobs = &mut value.by_ref().map(make);
    let outcome = admit(core, request, jobs);
    outcome.map_err(|refusal| SubmitError::new(refusal, value.next().expect("it was refused")))
}

/// One attempt to put `make(value)` in a ring. If it fails, go on with [`admit`].
#[inline(always)]
pub(crate) fn push_quickly<V>(
    core: &Core,
    to: Target<'_>,
    value: V,
    make: impl FnOnce(V) -> Job,
) -> Result<(), V> {
    if !core.is_in_own_process() || !core.sched.is_for_quick_push(to) {
        return Err(value);
    }
    let serial = core.sched.ring(to.lane).put_quickly(value, make)?;
    to.note_serial(serial);
    Ok(())
}

/// Like [`admit_one`] for a task without options, for which [`push_quickly`] has failed.
#[inline(never)]
pub(crate) fn admit_plain<V>(
    core: &Core,
    task: V,
    timeout: Timeout,
    make: impl Fn(V, Option<&Captured>) -> Job,
) -> Result<(), SubmitError<V>> {
    // Tasks that submit tasks soon keep a pool full all the time. So a worker's submit to a full
    // pool, which goes to the inner lane, has a fast path too.
    let is_beyond_limit = core.overflow == Overflow::Block
        && timeout != Timeout::NoWait
        && core.ledger.is_worker()
        && !core.ledger.drops.is_discarding()
        && core.sched.ring(Lane::Normal).has_no_free_slot();
    match is_beyond_limit {
        true => push_quickly(core, Target::lane(Lane::Inner), task, |task| {
            make(task, None)
        }),
        false => Err(task),
    }
    .or_else(|task| admit_one(core, Request::plain(timeout), task, make))
}

/// Keeps the job `make(value, captured)` until it is due. It needs no room, then or now.
pub(crate) fn admit_later<V>(
    core: &Core,
    to: Target<'_>,
    delay: Delay,
    value: V,
    make: impl Fn(V, Option<&Captured>) -> Job,
) -> Result<(), SubmitError<V>> {
    let (mut value, captured) = (Some(value), core.ledger.capture());
    let make = |value| make(value, captured.as_ref());
    let outcome = match core.is_in_own_process() {
        true => (core.sched).delay(delay, &mut || value.take().map(&make)),
        false => Err(Refusal::Closed),
    };
    outcome.map_err(|refusal| {
        core.count_rejected(to);
        SubmitError::new(refusal, value.expect("it was refused"))
    })
}

/// Calls `submit` with `work` in a box, and takes it out again if it is refused.
pub(crate) fn boxed<W>(
    work: W,
    submit: impl FnOnce(Boxed<W>) -> Result<(), SubmitError<Boxed<W>>>,
) -> Result<(), SubmitError<W>> {
    let outcome = submit(Boxed(Box::new(work)));
    outcome.map_err(|error| SubmitError::new(error.kind(), *error.into_inner().0))
}
