//! Submitting a task with options: a priority, a deadline, a delay, a token or a handle.

use std::sync::Arc;
use std::time::{Duration, Instant};

use weir_queue::raw::{Discard, Terms, Timeout};
use weir_queue::{DropReason, Refusal};

use crate::admit::Escort;
use crate::entry::{Entry, Job};
use crate::handle::{Returning, spawn_with};
use crate::lanes::Lane;
use crate::registry::Registry;
use crate::schedule::Key;
use crate::submitter::wait_for_room;
use crate::task::{Expiring, Plain, Runnable};
use crate::{CancelToken, Error, Handle, Priority, SubmitError, Submitter};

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
    pub(crate) pool: &'a Arc<Registry>,
    pub(crate) lane: &'a Lane,
    pub(crate) deadline: Option<Instant>,
    pub(crate) timeout: Timeout,
    pub(crate) delay: Duration,
    pub(crate) token: Option<&'a CancelToken>,
    /// A refusal is not counted, because the caller may wait and try again.
    pub(crate) tentative: bool,
}

impl Submitter {
    /// Starts a submit with options.
    pub fn task(&self) -> TaskOptions<'_> {
        let pool = &self.registry;
        TaskOptions {
            pool,
            lane: &pool.lanes.normal,
            deadline: None,
            timeout: Timeout::Forever,
            delay: Duration::ZERO,
            token: None,
            tentative: false,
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
        let lane = self.pool.lanes.of(priority);
        self.lane = lane.ok_or(Error::Invalid(
            "priority: the pool was made without priorities",
        ))?;
        Ok(self)
    }

    /// Drops the task as [`Expired`](crate::DropReason::Expired) if its turn comes after `deadline`.
    pub fn deadline(mut self, deadline: Instant) -> Self {
        self.deadline = Some(deadline);
        self
    }

    /// Waits at most `timeout` for room. Zero makes it a try call, like
    /// [`try_submit`](Submitter::try_submit).
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = wait_for_room(timeout);
        self
    }

    /// Holds the task back for `delay` from the submit. Zero is no delay.
    ///
    /// Until then it counts as [`scheduled`](crate::Stats::scheduled), takes no room, and nothing
    /// that waits for the pool waits for it. Once due it is accepted whatever the capacity, the
    /// policy and its priority, and starts ahead of other tasks. If it is cancelled first, or the
    /// pool shuts down, it is accepted and dropped as [`Cancelled`](DropReason::Cancelled).
    pub fn delay(mut self, delay: Duration) -> Self {
        self.delay = delay;
        self
    }

    /// Lets `token` cancel the task. A submit that is waiting for room goes on waiting. Once
    /// the token is cancelled the task is accepted and dropped, or from a drop handler refused as
    /// [`Cancelled`](Refusal::Cancelled).
    pub fn token(mut self, token: &'a CancelToken) -> Self {
        self.token = Some(token);
        self
    }

    /// Queues the task, like [`Submitter::submit`].
    ///
    /// # Errors
    ///
    /// As for that, and the time ran out. A delayed task needs no room, but is refused as
    /// [`NoThread`](Refusal::NoThread) if the timer thread could not be started.
    pub fn submit<F: FnOnce() + Send + 'static>(&self, task: F) -> Result<(), SubmitError<F>> {
        self.submit_runnable(task)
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
        spawn_with(self, Returning(task))
            .map_err(|(refusal, work)| SubmitError::new((refusal, work.0)))
    }

    pub(crate) fn submit_runnable<R: Runnable>(&self, task: R) -> Result<(), SubmitError<R>> {
        let outcome = match self.token {
            Some(_) => (spawn_with(self, Plain(task)).map(drop))
                .map_err(|(refusal, work)| (refusal, work.0)),
            None => self.submit_plain(task),
        };
        outcome.map_err(SubmitError::new)
    }

    /// Submits a task that has neither a handle nor a token.
    fn submit_plain<R: Runnable>(&self, task: R) -> Result<(), (Refusal, R)> {
        match self.deadline {
            Some(end) => self.place(
                self.key(),
                task,
                move |task| Expiring(Plain(task), end),
                &(),
            ),
            None => self.place(self.key(), task, Plain, &()),
        }
    }

    /// The place among the pool's schedules for a task submitted now, if it is delayed.
    pub(crate) fn key(&self) -> Option<Key> {
        (!self.delay.is_zero()).then(|| self.pool.schedules.key_after(self.delay))
    }

    /// Puts `job(value)` where it is to wait. `escort` follows it if the route decides whether it expires.
    #[inline]
    pub(crate) fn place<V, J: Job>(
        &self,
        key: Option<Key>,
        value: V,
        job: impl Fn(V) -> J + Copy,
        escort: &impl Escort,
    ) -> Result<(), (Refusal, V)> {
        let pool = &**self.pool;
        let entry = move |value| pool.pack(job(value));
        let cancelled = self.token.is_some_and(CancelToken::is_cancelled);
        let outcome = if cancelled && pool.drops.is_discarding() {
            // Dropping it would call the drop handler from inside itself, perhaps without end.
            Err((Refusal::Cancelled, value))
        } else if cancelled && pool.process.is_current() && pool.direct.admit() {
            // It should neither wait for room nor evict a task that is still wanted.
            job(value).discard(pool, DropReason::Cancelled);
            Ok(())
        } else if let Some(key) = key {
            pool.schedules.delay(pool, key, value, entry)
        } else if self.tentative {
            let mut value = Some(value).into_iter();
            let entries: &mut dyn ExactSizeIterator<Item = Entry> = &mut value.by_ref().map(entry);
            (pool.admit_escorted(self.lane, entries, Terms::default(), self.timeout, escort))
                .map_err(|refusal| (refusal, value.next().expect("it was not converted")))
        } else if self.lane.max_wait().is_some() {
            return pool.submit_on(
                self.lane,
                value,
                job,
                Terms::default(),
                self.timeout,
                escort,
            );
        } else {
            return pool.submit(self.lane, value, job, self.timeout);
        };
        if outcome.is_err() && !self.tentative {
            pool.ledger.reject();
        }
        outcome
    }
}
