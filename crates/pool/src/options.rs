//! Submitting a task with options: a priority, a key, a deadline, a delay, a token or a handle.

use std::sync::Arc;
use std::time::{Duration, Instant};

use weir_queue::raw::Timeout;

use crate::admission::{self, Request, Waiter};
use crate::handle::spawn_with;
use crate::job::{Captured, Job, Owner, Signal, Work, is_large};
use crate::sched::{Delay, Lane, Target};
use crate::submitter::room_timeout;
use crate::workers::Core;
use crate::{CancelToken, Error, Handle, Refusal, SubmitError, Submitter};

/// A longer delay is cut to this, 136 years, which every clock can hold.
const LONGEST_DELAY: Duration = Duration::from_secs(u32::MAX as u64);

/// The time `delay` after `start`.
pub(crate) fn later(start: Instant, delay: Duration) -> Instant {
    start + delay.min(LONGEST_DELAY)
}

/// Which tasks start first, in a pool built with [`priorities`](crate::Builder::priorities).
///
/// A lower priority is not starved: each worker looks at it after at most 32 or so higher tasks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Priority {
    /// Before the others.
    High,
    /// That of a plain submit.
    #[default]
    Normal,
    /// After the others.
    Low,
}

/// Options for the tasks submitted through it. Made by [`Submitter::task`].
///
/// ```
/// use std::time::{Duration, Instant};
/// use weir_pool::{Pool, Priority};
///
/// let pool = Pool::builder().priorities(true).build()?;
/// let urgent = pool.task().priority(Priority::High)?;
/// urgent.deadline(Instant::now() + Duration::from_millis(50)).submit(|| println!("in time"))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct TaskOptions<'a> {
    pub(crate) core: &'a Arc<Core>,
    lane: Lane,
    pub(crate) key: u64,
    pub(crate) deadline: Option<Instant>,
    pub(crate) waiter: Waiter,
    pub(crate) delay: Duration,
    pub(crate) token: Option<&'a CancelToken>,
}

impl Submitter {
    /// Starts a submit with options.
    pub fn task(&self) -> TaskOptions<'_> {
        TaskOptions {
            core: &self.core,
            lane: Lane::Normal,
            key: 0,
            deadline: None,
            waiter: Waiter::Thread(Timeout::Forever),
            delay: Duration::ZERO,
            token: None,
        }
    }

    /// Like [`submit`](Self::submit), for a task whose outcome is wanted. It takes one allocation.
    ///
    /// # Errors
    ///
    /// As for `submit`.
    pub fn spawn<T, F>(&self, task: F) -> Result<Handle<T>, SubmitError<F>>
    where
        T: Send + 'static,
        F: FnOnce() -> T + Send + 'static,
    {
        self.task().spawn(task)
    }
}

impl<'a> TaskOptions<'a> {
    /// Queues the task at this priority.
    ///
    /// # Errors
    ///
    /// It is not `Normal`, and the pool was built without [`priorities`](crate::Builder::priorities).
    pub fn priority(mut self, priority: Priority) -> Result<Self, Error> {
        if priority != Priority::Normal && !self.core.sched.has_priorities() {
            let why = "priority: the pool was made without priorities";
            return Err(Error::Invalid(why));
        }
        self.lane = match priority {
            Priority::High => Lane::High,
            Priority::Normal => Lane::Normal,
            Priority::Low => Lane::Low,
        };
        Ok(self)
    }

    /// Gives the task to `key`, such as the number or the hash of a tenant, in a
    /// [fair](crate::Builder::fair) pool. A key needs no setting up. Tasks without one have key 0.
    ///
    /// Any other pool refuses the task as [`NotFair`](Refusal::NotFair), unless the key is 0.
    pub fn key(mut self, key: u64) -> Self {
        self.key = key;
        self
    }

    /// Drops the task as [`Expired`](crate::DropReason::Expired) if its turn comes after `deadline`.
    pub fn deadline(mut self, deadline: Instant) -> Self {
        self.deadline = Some(deadline);
        self
    }

    /// Waits at most `timeout` for room. Zero makes it a try call, like
    /// [`try_submit`](Submitter::try_submit).
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.waiter = Waiter::Thread(room_timeout(timeout));
        self
    }

    /// Holds the task back for `delay` from the submit. Zero is no delay.
    ///
    /// Until then it counts as [`scheduled`](crate::Stats::scheduled), takes no room, and nothing
    /// that waits for the pool waits for it. Once due it is accepted whatever the capacity, the
    /// policy and its priority, and starts ahead of other tasks, or in a fair pool goes behind
    /// its key's. If it is cancelled first, or the pool shuts down,
    /// it is accepted and dropped as [`Cancelled`](crate::DropReason::Cancelled).
    pub fn delay(mut self, delay: Duration) -> Self {
        self.delay = delay;
        self
    }

    /// Lets `token` cancel the task. A submit that is waiting for room goes on waiting. Once
    /// the token is cancelled the task is accepted and dropped, or from a drop handler refused as
    /// [`Cancelled`](crate::Refusal::Cancelled).
    pub fn token(mut self, token: &'a CancelToken) -> Self {
        self.token = Some(token);
        self
    }

    /// Queues the task, like [`Submitter::submit`].
    ///
    /// # Errors
    ///
    /// As for that, and the time ran out. A delayed task needs no room, but is refused as
    /// [`NoThread`](crate::Refusal::NoThread) if the timer thread could not be started.
    pub fn submit<F: FnOnce() + Send + 'static>(&self, task: F) -> Result<(), SubmitError<F>> {
        submit_with(self, task)
    }

    /// Queues the task and returns its handle, like [`Submitter::spawn`].
    ///
    /// # Errors
    ///
    /// As for [`submit`](Self::submit).
    pub fn spawn<T, F>(&self, task: F) -> Result<Handle<T>, SubmitError<F>>
    where
        T: Send + 'static,
        F: FnOnce() -> T + Send + 'static,
    {
        spawn_with(self, task)
    }

    #[inline]
    pub(crate) fn target(&self) -> Target<'static> {
        let mut to = Target::lane(self.lane);
        to.key = self.key;
        to
    }

    /// Refuses `task` if it has a key that the pool cannot honour.
    #[inline]
    pub(crate) fn check_key<F>(&self, task: F) -> Result<F, SubmitError<F>> {
        if self.key != 0 && !self.core.sched.is_fair {
            self.core.ledger.count_rejected();
            return Err(SubmitError::new(Refusal::NotFair, task));
        }
        Ok(task)
    }

    /// Submits `work` for `owner`.
    #[inline]
    pub(crate) fn queue<W: Work + 'static>(
        &self,
        work: W,
        owner: &(impl Owner<W::Output> + Clone),
    ) -> Result<(), SubmitError<W>> {
        if const { is_large::<W>() } {
            return admission::boxed(work, |work| self.queue_as_it_is(work, owner));
        }
        self.queue_as_it_is(work, owner)
    }

    #[inline]
    fn queue_as_it_is<W: Work + 'static>(
        &self,
        work: W,
        owner: &(impl Owner<W::Output> + Clone),
    ) -> Result<(), SubmitError<W>> {
        let (core, signal, locator) = (&**self.core, owner.signal(), owner.locator());
        let (work, mut to, waiter) = (self.check_key(work)?, self.target(), self.waiter);
        let make = |work, captured: Option<&Captured>| {
            Job::carrying(&core.ledger, work, owner.clone(), captured)
        };
        if !self.delay.is_zero() && !signal.is_some_and(Signal::is_cancelled) {
            let delay = Delay {
                due: later(Instant::now(), self.delay),
                key: self.key,
                is_periodic: false,
            };
            return admission::admit_later(core, to, delay, work, make);
        }
        to.locator = locator;
        // Two kinds of task skip the ring. One with a token could be cancelled before this call had
        // noted where it is in the ring. And a worker that spawns a task will most likely wait for
        // it, and so take it out of turn.
        to.is_listed = locator.is_some() && (self.token.is_some() || core.ledger.is_worker());
        admission::admit_one(core, Request { to, signal, waiter }, work, make)
    }
}

/// Like [`TaskOptions::submit`], for a task of any type.
pub fn submit_with<W>(options: &TaskOptions<'_>, task: W) -> Result<(), SubmitError<W>>
where
    W: Work<Output = ()> + 'static,
{
    match (options.token, options.deadline) {
        // A token finds its tasks in the way that a handle does.
        (Some(_), _) => spawn_with(options, task).map(drop),
        (None, Some(deadline)) => options.queue(task, &deadline),
        (None, None) => options.queue(task, &()),
    }
}
